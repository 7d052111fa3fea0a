package catalog

import (
	"context"
	"slices"
	"strings"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/tool"
)

func getPurchaseRequisition() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "get_purchase_requisition", Title: "Purchase requisition", Version: "1", Area: "purchasing",
		Description: "Get a purchase requisition's status, totals and lines. Read-only.",
		Reads:       []string{requisitions, requisitionLines},
	}, readRequisition)
}

type requisitionNumberArguments struct {
	Number string `json:"requisition_number" is:"code,max=20" doc:"The requisition's number."`
	tool.Paging
}

type requisitionDetail struct {
	Company   config.CompanyID `json:"company"`
	Number    string           `json:"requisition_number"`
	Title     string           `json:"title"`
	Status    string           `json:"status" doc:"Such as draft, in_review, rejected, approved, canceled or closed."`
	OnHold    bool             `json:"on_hold,omitzero"`
	Preparer  string           `json:"preparer,omitempty" doc:"A personnel number."`
	Requested dynamics.Day     `json:"requested_date,omitempty"`
	Totals    []currencyTotal  `json:"totals" doc:"Of all lines that are not canceled."`
	LineCount int              `json:"line_count"`
	Lines     []requestedLine  `json:"lines"`
	tool.Rest
}

type requestedLine struct {
	boughtLine
	Currency money.Currency   `json:"currency"`
	Vendor   string           `json:"vendor_account,omitempty"`
	Company  config.CompanyID `json:"company,omitempty" doc:"Only if it is not the result's."`
}

type requisitionDetailRow struct {
	Number    string             `json:"RequisitionNumber"`
	Title     string             `json:"RequisitionName"`
	Status    string             `json:"RequisitionStatus"`
	OnHold    string             `json:"IsPurchaseRequisitionOnHold"`
	Preparer  string             `json:"PreparerPersonnelNumber"`
	Requested dynamics.Day       `json:"DefaultRequestedDate"`
	Lines     []requestedLineRow `json:"PurchaseRequisitionLines" expand:"shared"`
}

type requestedLineRow struct {
	boughtRow
	Number   money.Decimal  `json:"RequisitionLineNumber"`
	Entity   string         `json:"BuyingLegalEntityId"`
	Vendor   string         `json:"VendorAccountNumber"`
	Quantity money.Decimal  `json:"RequestedPurchaseQuantity"`
	Currency money.Currency `json:"CurrencyCode"`
	Amount   money.Decimal  `json:"LineAmount"`
	Status   string         `json:"LineStatus"`
}

func (l requestedLineRow) company() config.CompanyID {
	return config.CompanyID(strings.ToLower(l.Entity))
}

func readRequisition(ctx context.Context, env *tool.Env, in requisitionNumberArguments) (*requisitionDetail, error) {
	row, err := findVisibleRequisition(ctx, env, in.Number)
	if err != nil {
		return nil, err
	}
	return row.detail(env, in.Paging)
}

// findVisibleRequisition answers alike for a requisition that does not exist, one
// with no lines and one with any line for a company that is not permitted.
func findVisibleRequisition(ctx context.Context, env *tool.Env, number string) (*requisitionDetailRow, error) {
	q := dynamics.Query{Set: requisitions, Where: []dynamics.Condition{is("RequisitionNumber", number)}}
	row, err := dynamics.One[requisitionDetailRow](ctx, env.ERP, q)
	if err != nil {
		return nil, err
	}
	var companies []config.CompanyID
	if row != nil {
		for _, line := range row.Lines {
			companies = append(companies, line.company())
		}
	}
	slices.Sort(companies)
	switch companies = slices.Compact(companies); {
	case len(companies) == 0, slices.ContainsFunc(companies, func(c config.CompanyID) bool { return !env.Permitted(c) }):
		return nil, fault.New(fault.NotFound, "There is no requisition %q that you may see. It must have lines, all for companies of yours. Check the number.", number)
	case !slices.Contains(companies, env.Company.ID):
		// The call's audit record names its company, which must be one that was read.
		return nil, fault.Invalid(fault.Field{Name: "company", Problem: "must be one that the requisition buys for, such as " + string(companies[0])})
	}
	return row, nil
}

func (r *requisitionDetailRow) detail(env *tool.Env, p tool.Paging) (*requisitionDetail, error) {
	sums := currencySums{}
	for _, l := range r.Lines {
		if word(l.Status) != "canceled" {
			sums.add(l.Currency, l.Amount)
		}
	}
	slices.SortFunc(r.Lines, func(a, b requestedLineRow) int { return a.Number.Cmp(b.Number) })
	shown, more, err := tool.Page(p, r.Lines, tool.FirstResults, func(l requestedLineRow) string { return r.Number + "/" + l.Number.String() })
	out := &requisitionDetail{
		Company: env.Company.ID, Number: r.Number, Title: r.Title, Status: word(r.Status), OnHold: r.OnHold == "Yes",
		Preparer: r.Preparer, Requested: r.Requested, Totals: sums.totals(), LineCount: len(r.Lines), Rest: more,
	}
	for _, l := range shown {
		line := requestedLine{boughtLine: l.line(l.Currency, l.Number, l.Quantity, l.Amount, l.Status), Currency: l.Currency, Vendor: l.Vendor}
		if l.company() != env.Company.ID {
			line.Company = l.company()
		}
		out.Lines = append(out.Lines, line)
	}
	return out, err
}
