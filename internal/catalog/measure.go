package catalog

import (
	"context"
	"fmt"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

const exchangeRates = "ExchangeRates"

// Measure returns a proposal's amount in its company's currency, or nil if that
// is unknown. For a foreign amount it tells the approver the ERP's rate, or that
// there is none.
func Measure(ctx context.Context, env *tool.Env, s *proposal.Summary) (*money.Decimal, error) {
	switch {
	case s.Amount == nil:
		return nil, nil
	case s.Amount.Currency == env.Company.Currency:
		return new(s.Amount.Value.Abs()), nil
	}
	rates, err := todaysRates(ctx, env, s.Amount.Currency)
	// A proposer who may not read rates is no worse off than one whose ERP has none.
	if err != nil && !fault.Is(err, fault.Forbidden) {
		return nil, err
	}
	var largest *money.Decimal
	for _, rate := range rates {
		if x, ok := rate.convert(*s.Amount, env.Company.Currency); ok && (largest == nil || x.Cmp(*largest) > 0) {
			largest = &x
		}
	}
	if largest == nil {
		s.Warnings = append(s.Warnings, fmt.Sprintf("The ERP gives no rate from %s to %s for today, so the strictest approval rule applies.", s.Amount.Currency, env.Company.Currency))
		return nil, nil
	}
	s.Details = append(s.Details, proposal.Detail{Label: "At the ERP's rate today", Value: money.Amount{Value: *largest, Currency: env.Company.Currency}.String()})
	return largest, nil
}

// exchangeRate says that Factor units of From buy Rate units of To.
type exchangeRate struct {
	From   money.Currency `json:"FromCurrency"`
	To     money.Currency `json:"ToCurrency"`
	Rate   money.Decimal  `json:"Rate"`
	Factor string         `json:"ConversionFactor"`
}

var conversionFactors = map[string]int64{"One": 1, "Ten": 10, "Hundred": 100, "Thousand": 1000, "TenThousand": 10_000}

// convert uses the rate in either direction, since F&O keeps one for each pair.
func (r exchangeRate) convert(a money.Amount, to money.Currency) (money.Decimal, bool) {
	factor := money.Int(conversionFactors[r.Factor])
	switch {
	case factor.Sign() == 0 || r.Rate.Sign() <= 0:
	case r.From == a.Currency && r.To == to:
		return a.Value.Abs().Mul(r.Rate).Div(factor, to.Places()), true
	case r.From == to && r.To == a.Currency:
		return a.Value.Abs().Mul(factor).Div(r.Rate, to.Places()), true
	}
	return money.Decimal{}, false
}

func todaysRates(ctx context.Context, env *tool.Env, foreign money.Currency) ([]exchangeRate, error) {
	rows, err := dynamics.Reference[struct {
		RateType string `json:"ExchangeRateType"`
	}](ctx, env.ERP, ofLegalEntity(env, ledgers))
	if err != nil || len(rows) != 1 || rows[0].RateType == "" {
		return nil, err
	}
	pair, day := []dynamics.Value{dynamics.Text(string(foreign)), dynamics.Text(string(env.Company.Currency))}, today(env).Value()
	return dynamics.Reference[exchangeRate](ctx, env.ERP, dynamics.Query{Set: exchangeRates, Where: []dynamics.Condition{
		is("RateTypeName", rows[0].RateType),
		dynamics.OneOf("FromCurrency", pair...), dynamics.OneOf("ToCurrency", pair...),
		dynamics.Le("StartDate", day), dynamics.Ge("EndDate", day),
	}})
}
