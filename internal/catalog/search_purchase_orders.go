package catalog

import (
	"context"

	"countersign/internal/dynamics"
	"countersign/internal/money"
	"countersign/internal/tool"
)

func searchPurchaseOrders() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "search_purchase_orders", Title: "Search purchase orders", Version: "1", Area: "purchasing",
		Description: "Find purchase orders, with their count and totals. Without dates: the last year, or any age for an unfinished state. Read-only.",
		Reads:       []string{purchaseOrders, purchaseOrderLines},
	}, findPurchaseOrders)
}

type purchaseSearchArguments struct {
	State  string `json:"state,omitzero" is:"enum,values=unposted|awaiting_approval|in_review|draft|rejected|approved|confirmed|open|received|invoiced|canceled" doc:"The first three all mean awaiting approval in the ERP."`
	Vendor string `json:"vendor_account,omitzero" is:"code,max=20" doc:"The vendor's account."`
	orderFilter
}

type foundPurchaseOrders struct {
	orderTotals
	Orders []purchaseOrderHead `json:"orders" doc:"Highest number first."`
	tool.Rest
}

type purchaseOrderHead struct {
	Number     string         `json:"order_number"`
	Vendor     string         `json:"vendor_account"`
	VendorName string         `json:"vendor_name,omitempty"`
	Date       dynamics.Day   `json:"date,omitempty" doc:"The accounting date."`
	Approval   string         `json:"approval" doc:"Such as draft, in_review, rejected, approved or confirmed."`
	Status     string         `json:"status" doc:"open, received, invoiced or canceled."`
	Currency   money.Currency `json:"currency"`
	Total      string         `json:"total" doc:"Sum of all lines that are not canceled, without charges or added tax."`
}

type purchaseHeadRow struct {
	Number     string         `json:"PurchaseOrderNumber"`
	Vendor     string         `json:"OrderVendorAccountNumber"`
	VendorName string         `json:"PurchaseOrderName"`
	Date       dynamics.Day   `json:"AccountingDate"`
	Approval   string         `json:"DocumentApprovalStatus"`
	Status     string         `json:"PurchaseOrderStatus"`
	Currency   money.Currency `json:"CurrencyCode"`
}

func (r purchaseHeadRow) head(total money.Decimal) purchaseOrderHead {
	return purchaseOrderHead{
		Number: r.Number, Vendor: r.Vendor, VendorName: r.VendorName, Date: r.Date,
		Approval: word(r.Approval), Status: word(r.Status), Currency: r.Currency, Total: r.Currency.Format(total),
	}
}

// purchaseAmountRow is the part of a line that its order's total depends on.
type purchaseAmountRow struct {
	Amount money.Decimal `json:"LineAmount"`
	Status string        `json:"PurchaseOrderLineStatus"`
	// Under change management, a line that is removed stays, with this flag.
	Deleted string `json:"IsDeleted"`
}

// counted is what the line adds to its order's total.
func (l purchaseAmountRow) counted() money.Decimal {
	if stillOrdered(l.Status, l.Deleted) {
		return l.Amount
	}
	return money.Decimal{}
}

func stillOrdered(status, deleted string) bool { return status != "Canceled" && deleted != "Yes" }

type purchaseMatchRow struct {
	purchaseHeadRow
	Lines []purchaseAmountRow `json:"PurchaseOrderLinesV2" expand:"company"`
}

// purchaseStates maps a state to F&O's two: approval and fulfilment. Empty means any.
var purchaseStates = map[string]struct{ approval, status string }{
	"unposted": {approval: "InReview"}, "awaiting_approval": {approval: "InReview"}, "in_review": {approval: "InReview"},
	"draft": {approval: "Draft"}, "rejected": {approval: "Rejected"},
	"approved": {"Approved", "Backorder"}, "confirmed": {"Confirmed", "Backorder"},
	"open": {status: "Backorder"}, "received": {status: "Received"}, "invoiced": {status: "Invoiced"}, "canceled": {status: "Canceled"},
}

func (in purchaseSearchArguments) query(env *tool.Env) dynamics.Query {
	q := dynamics.Query{Set: purchaseOrders, Company: env.Company.ID, OrderBy: []string{"PurchaseOrderNumber desc"}}
	state := purchaseStates[in.State]
	if state.approval != "" {
		q.Where = append(q.Where, dynamics.Eq("DocumentApprovalStatus", dynamics.Enum("VersioningDocumentState", state.approval)))
	}
	if state.status != "" {
		q.Where = append(q.Where, dynamics.Eq("PurchaseOrderStatus", dynamics.Enum("PurchStatus", state.status)))
	} else if state.approval != "" {
		q.Where = append(q.Where, dynamics.Ne("PurchaseOrderStatus", dynamics.Enum("PurchStatus", "Canceled")))
	}
	if in.Vendor != "" {
		q.Where = append(q.Where, is("OrderVendorAccountNumber", in.Vendor))
	}
	return q
}

func findPurchaseOrders(ctx context.Context, env *tool.Env, in purchaseSearchArguments) (*foundPurchaseOrders, error) {
	search, err := in.start(env, in.query(env), "AccountingDate", unfinishedState(in.State))
	if err != nil {
		return nil, err
	}
	var all []purchaseOrderHead
	err = dynamics.Each(ctx, env.ERP, search.query, func(order purchaseMatchRow) {
		if total := sumOf(order.Lines, purchaseAmountRow.counted); search.admit(order.Currency, total) {
			all = append(all, order.head(total))
		}
	})
	if err != nil {
		return nil, err
	}
	out := &foundPurchaseOrders{orderTotals: search.totals()}
	out.Orders, out.Rest, err = tool.Page(in.Paging, all, tool.FirstResults, func(o purchaseOrderHead) string { return o.Number })
	return out, err
}
