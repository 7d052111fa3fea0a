package catalog

import (
	"cmp"
	"fmt"
	"time"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/tool"
)

// maxSearchDays bounds a search through orders that have ended, which pile up for ever.
const maxSearchDays = 366

// orderFilter holds the arguments that the searches for sales and purchase orders share.
type orderFilter struct {
	MinTotal *money.Decimal `json:"min_total,omitzero" is:"amount" doc:"In currency, or else the company's. Nothing is converted."`
	Currency money.Currency `json:"currency,omitzero" is:"currency" doc:"Only orders in it."`
	From     string         `json:"from_date,omitzero" is:"date" doc:"At most 366 days before to_date."`
	To       string         `json:"to_date,omitzero" is:"date" doc:"Inclusive."`
	tool.Paging
}

// orderTotals describes everything that a search found, whichever page is shown.
type orderTotals struct {
	Company config.CompanyID `json:"company"`
	From    dynamics.Day     `json:"from_date,omitempty" doc:"Earlier orders were not searched."`
	To      dynamics.Day     `json:"to_date,omitempty"`
	Count   int              `json:"count" doc:"All matches, listed or not."`
	Totals  []currencyTotal  `json:"totals" doc:"Of all matches' lines that are not canceled, without charges or added tax."`
	Others  int              `json:"not_compared,omitzero" doc:"Orders left out because their currency is not that of min_total."`
}

// orderSearch is one search under way. An order's total is known only once its
// lines are read, so min_total is applied here and not by the ERP.
type orderSearch struct {
	filter orderFilter
	query  dynamics.Query
	found  orderTotals
	sums   currencySums
}

// start adds f to a query, whose orders are dated by the given property. Orders
// that are unfinished are searched whatever their age, unless dates are given.
func (f orderFilter) start(env *tool.Env, q dynamics.Query, dated string, unfinished bool) (*orderSearch, error) {
	s := &orderSearch{filter: f, query: q, found: orderTotals{Company: env.Company.ID}, sums: currencySums{}}
	if f.MinTotal != nil {
		s.filter.Currency = cmp.Or(f.Currency, env.Company.Currency)
	} else if f.Currency != "" {
		s.query.Where = append(s.query.Where, is("CurrencyCode", string(f.Currency)))
	}
	if unfinished && f.From == "" && f.To == "" {
		return s, nil
	}
	last, err := time.Parse(time.DateOnly, cmp.Or(f.To, string(today(env))))
	if err != nil {
		return nil, err
	}
	earliest := last.AddDate(0, 0, -maxSearchDays).Format(time.DateOnly)
	switch s.found.From, s.found.To = dynamics.Day(cmp.Or(f.From, earliest)), dynamics.Day(f.To); {
	case f.To != "" && f.From > f.To:
		return nil, fault.Invalid(fault.Field{Name: "from_date", Problem: "is after to_date"})
	case string(s.found.From) < earliest:
		return nil, fault.Invalid(fault.Field{Name: "from_date", Problem: fmt.Sprintf("is more than %d days before %s; give a nearer to_date", maxSearchDays, last.Format(time.DateOnly))})
	case f.To != "":
		s.query.Where = append(s.query.Where, dynamics.Le(dated, s.found.To.Value()))
	}
	s.query.Where = append(s.query.Where, dynamics.Ge(dated, s.found.From.Value()))
	return s, nil
}

// admit reports whether an order is a match, and counts it if so.
func (s *orderSearch) admit(c money.Currency, total money.Decimal) bool {
	switch least := s.filter.MinTotal; {
	case least != nil && !dynamics.SameText(string(c), string(s.filter.Currency)):
		s.found.Others++
		return false
	case least != nil && total.Cmp(*least) < 0:
		return false
	}
	s.found.Count++
	s.sums.add(c, total)
	return true
}

func (s *orderSearch) totals() orderTotals {
	found := s.found
	found.Totals = s.sums.totals()
	return found
}

// unfinishedState reports whether orders leave a state in time, so that it holds few.
func unfinishedState(state string) bool {
	return state != "" && state != "invoiced" && state != "canceled"
}
