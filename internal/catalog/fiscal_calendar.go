package catalog

import (
	"context"
	"slices"
	"time"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

// The entity sets that [readCalendar] reads.
const (
	ledgers        = "Ledgers"
	fiscalPeriods  = "FiscalPeriods"
	periodStatuses = "LedgerFiscalPeriods"
)

// ledger is how a company keeps its books.
type ledger struct {
	ID       int64  `json:"LedgerRecId"`
	Chart    string `json:"ChartOfAccounts"`
	Calendar string `json:"FiscalCalendar"`
}

func readLedger(ctx context.Context, env *tool.Env) (ledger, error) {
	rows, err := dynamics.Reference[ledger](ctx, env.ERP, ofLegalEntity(env, ledgers))
	switch {
	case err != nil:
		return ledger{}, err
	case len(rows) == 0:
		return ledger{}, fault.New(fault.BusinessRule, "Company %s has no ledger in the ERP, or the ERP hides it from you.", env.Company.ID)
	}
	return rows[0], nil
}

// periodDates is an operating period of a fiscal calendar, which companies may share.
type periodDates struct {
	Year  string       `json:"FiscalYear"`
	Name  string       `json:"PeriodName"`
	Start dynamics.Day `json:"StartDate"`
	End   dynamics.Day `json:"EndDate"`
}

func (p periodDates) covers(day dynamics.Day) bool { return p.Start <= day && day <= p.End }

// month names the period by the month of its middle, since not every calendar
// cuts its periods at month ends.
func (p periodDates) month() string {
	start, _ := time.Parse(time.DateOnly, string(p.Start))
	end, _ := time.Parse(time.DateOnly, string(p.End))
	return start.Add(end.Sub(start) / 2).Format("2006-01")
}

// middleOf returns the day by which a YYYY-MM month picks its fiscal period.
func middleOf(month string) dynamics.Day { return dynamics.Day(month + "-15") }

// readPeriods returns the company's operating periods, earliest first.
func readPeriods(ctx context.Context, env *tool.Env) (ledger, []periodDates, error) {
	l, err := readLedger(ctx, env)
	if err != nil {
		return l, nil, err
	}
	periods, err := dynamics.Reference[periodDates](ctx, env.ERP, dynamics.Query{
		Set: fiscalPeriods, OrderBy: []string{"StartDate"},
		Where: []dynamics.Condition{is("Calendar", l.Calendar), dynamics.Eq("Type", dynamics.Enum("FiscalPeriodType", "Operating"))},
	})
	return l, periods, err
}

// periodStatus is what one company allows in a period.
type periodStatus struct {
	Calendar string `json:"Calendar"`
	Year     string `json:"YearName"`
	Name     string `json:"PeriodName"`
	Status   string `json:"PeriodStatus"`
	// Access can bar the general ledger in an open period, or keep it to a user group.
	Access string `json:"LedgerAccessLevel"`
}

type fiscalPeriod struct {
	periodDates
	ledger periodStatus
}

func (p fiscalPeriod) open() bool { return p.ledger.Status == "Open" && p.ledger.Access != "None" }

// restricted reports whether only one user group may post.
func (p fiscalPeriod) restricted() bool { return p.open() && p.ledger.Access == "User" }

// state is open, closed or on_hold. A period that can be opened again is on hold.
func (p fiscalPeriod) state() string {
	if !p.open() && p.ledger.Status != "Closed" {
		return "on_hold"
	}
	return word(p.ledger.Status)
}

// fact returns a check that the period's status has not moved.
func (p fiscalPeriod) fact(env *tool.Env) proposal.Check {
	q := ofLegalEntity(env, periodStatuses, is("Calendar", p.ledger.Calendar), is("YearName", p.Year), is("PeriodName", p.Name))
	return tool.Expect("Fiscal period "+p.month(), q, dynamics.Fields{
		"PeriodStatus":      dynamics.Enum("FiscalPeriodStatus", p.ledger.Status),
		"LedgerAccessLevel": dynamics.Enum("ModulePeriodStat", p.ledger.Access),
	})
}

// fiscalCalendar is a company's periods, earliest first.
type fiscalCalendar []fiscalPeriod

// readCalendar joins the calendar, which is reference data, with each period's
// status, which is always read afresh.
func readCalendar(ctx context.Context, env *tool.Env) (fiscalCalendar, error) {
	var l ledger
	var periods []periodDates
	statuses := map[[3]string]periodStatus{}
	err := together(ctx,
		func(ctx context.Context) (err error) { l, periods, err = readPeriods(ctx, env); return err },
		func(ctx context.Context) error {
			q := ofLegalEntity(env, periodStatuses)
			q.OrderBy = []string{"Calendar", "YearName", "PeriodName"}
			return dynamics.Each(ctx, env.ERP, q, func(s periodStatus) { statuses[[3]string{s.Calendar, s.Year, s.Name}] = s })
		},
	)
	if err != nil {
		return nil, err
	}
	calendar := make(fiscalCalendar, len(periods))
	for i, p := range periods {
		calendar[i] = fiscalPeriod{p, statuses[[3]string{l.Calendar, p.Year, p.Name}]}
	}
	return calendar, nil
}

func (c fiscalCalendar) first(match func(fiscalPeriod) bool) *fiscalPeriod {
	if i := slices.IndexFunc(c, match); i >= 0 {
		return &c[i]
	}
	return nil
}

// covering returns the period of a day, or nil.
func (c fiscalCalendar) covering(day dynamics.Day) *fiscalPeriod {
	return c.first(func(p fiscalPeriod) bool { return p.covers(day) })
}

// nextOpen returns the first open period that starts after a day, or nil.
func (c fiscalCalendar) nextOpen(day dynamics.Day) *fiscalPeriod {
	return c.first(func(p fiscalPeriod) bool { return p.open() && p.Start > day })
}

// obstacle says in a sentence why nothing can be posted on a day, or is empty.
func (c fiscalCalendar) obstacle(day dynamics.Day) string {
	switch p := c.covering(day); {
	case p == nil:
		return "No fiscal period covers " + string(day) + "."
	case p.open():
		return ""
	case p.state() == "closed":
		return "Fiscal period " + p.month() + " is closed for posting."
	default:
		return "Fiscal period " + p.month() + " is on hold, so it is closed for posting."
	}
}

// openOn returns the period of a day, or the refusal to post on it.
func (c fiscalCalendar) openOn(day dynamics.Day) (*fiscalPeriod, error) {
	obstacle := c.obstacle(day)
	if obstacle == "" {
		return c.covering(day), nil
	}
	if next := c.nextOpen(day); next != nil {
		return nil, fault.New(fault.BusinessRule, "%s The next open period is %s, from %s.", obstacle, next.month(), next.Start)
	}
	return nil, fault.New(fault.BusinessRule, "%s No later period is open. Use an earlier date, or ask the controller to open one.", obstacle)
}
