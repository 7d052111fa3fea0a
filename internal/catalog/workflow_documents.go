package catalog

import (
	"strings"

	"countersign/internal/dynamics"
	"countersign/internal/money"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

// workflowOrder is a purchase order's header, as far as a decision on it depends on that.
type workflowOrder struct {
	Number         string         `json:"PurchaseOrderNumber"`
	Vendor         string         `json:"OrderVendorAccountNumber"`
	InvoiceAccount string         `json:"InvoiceVendorAccountNumber"`
	Name           string         `json:"PurchaseOrderName"`
	Currency       money.Currency `json:"CurrencyCode"`
	Status         string         `json:"PurchaseOrderStatus"`
	Approval       string         `json:"DocumentApprovalStatus"`
	Managed        string         `json:"IsChangeManagementActive"`
}

type workflowOrderLine struct {
	Order       string        `json:"PurchaseOrderNumber"`
	Number      money.Decimal `json:"LineNumber"`
	Item        string        `json:"ItemNumber"`
	Description string        `json:"LineDescription"`
	Quantity    money.Decimal `json:"OrderedPurchaseQuantity"`
	Unit        string        `json:"PurchaseUnitSymbol"`
	Price       money.Decimal `json:"PurchasePrice"`
	Amount      money.Decimal `json:"LineAmount"`
	Status      string        `json:"PurchaseOrderLineStatus"`
	Deleted     string        `json:"IsDeleted"`
}

// counts reports whether the line is still ordered.
func (l workflowOrderLine) counts() bool { return stillOrdered(l.Status, l.Deleted) }

// ofOrders returns the query for the rows of set that belong to any of the orders.
func ofOrders(env *tool.Env, set string, numbers ...string) dynamics.Query {
	values := make([]dynamics.Value, len(numbers))
	for i, number := range numbers {
		values[i] = dynamics.Text(number)
	}
	return dynamics.Query{
		Set: set, Company: env.Company.ID, OrderBy: []string{"PurchaseOrderNumber"},
		Where: []dynamics.Condition{dynamics.OneOf("PurchaseOrderNumber", values...)},
	}
}

func linesOfOrders(env *tool.Env, numbers ...string) dynamics.Query {
	q := ofOrders(env, purchaseOrderLines, numbers...)
	q.OrderBy = append(q.OrderBy, "LineNumber")
	return q
}

func (o workflowOrder) label() string { return "Purchase order " + o.Number }

func (o workflowOrder) vendor() string {
	return o.Name + " (" + strings.Join(o.vendors(), ", paid to ") + ")"
}

func (o workflowOrder) vendors() []string { return concerned(o.Vendor, o.InvoiceAccount) }

// step returns a step that relies on the order and its lines staying as they
// are, and is shown to be done by one of the approval states.
func (o workflowOrder) step(env *tool.Env, verb string, lines []workflowOrderLine, states ...string) proposal.Step {
	header := ofOrders(env, purchaseOrders, o.Number)
	return proposal.Step{
		Name:     verb + " " + o.Number,
		Facts:    []proposal.Check{unchanged(o.label(), header, o), unchanged(o.label()+"'s lines", linesOfOrders(env, o.Number), lines...)},
		Evidence: inState(o.label(), header, "DocumentApprovalStatus", "VersioningDocumentState", states...),
		Unmarked: true,
	}
}

// approvedStates are those of an order that its workflow has approved.
func approvedStates() []string {
	return []string{"Approved", "InExternalReview", "Confirmed", "Finalized"}
}
