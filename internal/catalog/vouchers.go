package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/money"
	"countersign/internal/tool"
)

type unpostedJournal struct {
	Number      string        `json:"JournalBatchNumber"`
	Description string        `json:"Description"`
	Lines       []voucherLine `json:"LedgerJournalLine" expand:"company"`
}

type voucherLine struct {
	Number        money.Decimal `json:"LineNumber"`
	Voucher       string        `json:"Voucher"`
	Date          dynamics.Day  `json:"TransDate"`
	Currency      string        `json:"CurrencyCode"`
	Rate          money.Decimal `json:"ExchRate"` // For 100 units.
	Debit         money.Decimal `json:"DebitAmount"`
	Credit        money.Decimal `json:"CreditAmount"`
	TaxCode       string        `json:"SalesTaxCode"`
	TaxGroup      string        `json:"SalesTaxGroup"`
	Company       string        `json:"Company"`
	Type          string        `json:"AccountType"`
	Account       string        `json:"AccountDisplayValue"`
	OffsetCompany string        `json:"OffsetCompany"`
	OffsetType    string        `json:"OffsetAccountType"`
	Offset        string        `json:"OffsetAccountDisplayValue"`
}

// voucher is the lines of a journal that share a voucher number and a date.
type voucher struct {
	voucherException
	lines []voucherLine
}

func (j unpostedJournal) vouchersIn(month string) (vouchers []*voucher) {
	slices.SortFunc(j.Lines, func(a, b voucherLine) int { return a.Number.Cmp(b.Number) })
	byKey := map[string]*voucher{}
	for _, line := range j.Lines {
		if !strings.HasPrefix(string(line.Date), month) {
			continue
		}
		key := string(line.Date) + foldCode(line.Voucher)
		if byKey[key] == nil {
			byKey[key] = &voucher{voucherException: voucherException{Journal: j.Number, Voucher: line.Voucher, Date: line.Date, Description: j.Description}}
			vouchers = append(vouchers, byKey[key])
		}
		byKey[key].lines = append(byKey[key].lines, line)
	}
	return vouchers
}

// voucherRules is what a voucher is checked against.
type voucherRules struct {
	company  *config.Company
	calendar fiscalCalendar
	chart    chart
	format   accountFormat
}

func readVoucherRules(ctx context.Context, env *tool.Env) (rules voucherRules, err error) {
	rules.company = env.Company
	err = together(ctx,
		func(ctx context.Context) (err error) { rules.calendar, err = readCalendar(ctx, env); return err },
		func(ctx context.Context) (err error) { rules.chart, err = readChart(ctx, env); return err },
		func(ctx context.Context) (err error) { rules.format, err = readAccountFormat(ctx, env); return err },
	)
	return rules, err
}

func (r voucherRules) reasons(v *voucher) []string {
	reasons := append([]string{r.imbalance(v.lines), r.calendar.obstacle(v.Date)}, r.badAccounts(v.lines)...)
	return slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
}

// badAccounts has an entry for each side of each line, which is empty if the account is sound.
func (r voucherRules) badAccounts(lines []voucherLine) (reasons []string) {
	for _, line := range lines {
		reasons = append(reasons, r.badAccount(line, line.Company, line.Type, line.Account))
		if line.Offset != "" {
			reasons = append(reasons, r.badAccount(line, line.OffsetCompany, line.OffsetType, line.Offset))
		}
	}
	return reasons
}

// imbalance compares debits with credits. Currencies that do not each balance
// are compared in the company's, at the lines' own rates.
func (r voucherRules) imbalance(lines []voucherLine) string {
	own := r.company.Currency
	net := map[money.Currency]money.Decimal{}
	converted := money.Amount{Currency: own}
	for _, line := range lines {
		if line.Offset != "" { // The line balances itself.
			continue
		}
		currency, amount := cmp.Or(money.Currency(foldCode(line.Currency)), own), line.Debit.Sub(line.Credit)
		if net[currency] = net[currency].Add(amount); currency != own {
			amount = amount.Mul(line.Rate).Div(money.Int(100), own.Places())
		}
		converted.Value = converted.Value.Add(amount)
	}
	var excess []money.Amount
	for currency, amount := range net {
		if amount.Sign() != 0 {
			excess = append(excess, money.Amount{Value: amount, Currency: currency})
		}
	}
	if len(excess) > 1 {
		excess = []money.Amount{converted}
	}
	if len(excess) == 0 || excess[0].Value.Sign() == 0 {
		return ""
	}
	sides := "debits exceed credits"
	if excess[0].Value.Sign() < 0 {
		sides, excess[0].Value = "credits exceed debits", excess[0].Value.Neg()
	}
	reason := fmt.Sprintf("Out of balance: %s by %s.", sides, excess[0])
	if slices.ContainsFunc(lines, func(l voucherLine) bool { return l.TaxCode+l.TaxGroup != "" }) {
		reason += " Sales tax that the ERP adds at posting may account for that."
	}
	return reason
}

// foreign reports whether one side of a line is in another company. A blank one is the journal's own.
func (r voucherRules) foreign(company string) bool {
	return company != "" && !dynamics.SameText(company, string(r.company.ID))
}

// badAccount checks one side of a line. Another company's account is in another chart, and is left to the ERP.
func (r voucherRules) badAccount(line voucherLine, company, accountType, account string) string {
	if account == "" {
		return fmt.Sprintf("Line %s has no account.", line.Number)
	}
	if accountType != "Ledger" || r.foreign(company) {
		return ""
	}
	id := r.format.split(account)[r.format.main]
	if obstacle := r.chart.obstacle(id, line.Date); obstacle != "" {
		return fmt.Sprintf("Line %s: main account %s %s.", line.Number, id, obstacle)
	}
	return ""
}
