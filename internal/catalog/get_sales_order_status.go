package catalog

import (
	"context"
	"slices"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/money"
	"countersign/internal/tool"
)

const maxSalesLinesShown = 50

func getSalesOrderStatus() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "get_sales_order_status", Title: "Sales order status", Version: "1", Area: "sales",
		Description: "Get a sales order's status, customer, dates, total and lines. Read-only.",
		Reads:       []string{salesOrders, salesOrderLines},
	}, readSalesOrder)
}

type salesOrderArguments struct {
	Number string `json:"order_number" is:"code,max=20" doc:"The sales order's number."`
}

type salesOrderStatus struct {
	Company          config.CompanyID `json:"company"`
	Number           string           `json:"order_number"`
	Customer         string           `json:"customer_account"`
	CustomerName     string           `json:"customer_name,omitempty"`
	Status           string           `json:"status" doc:"open, delivered, invoiced or canceled."`
	Progress         string           `json:"progress,omitempty" doc:"The latest step, such as confirmed or partially_delivered."`
	OnHold           bool             `json:"on_hold"`
	RequestedShip    dynamics.Day     `json:"requested_ship_date,omitempty"`
	ConfirmedShip    dynamics.Day     `json:"confirmed_ship_date,omitempty"`
	RequestedReceipt dynamics.Day     `json:"requested_receipt_date,omitempty"`
	ConfirmedReceipt dynamics.Day     `json:"confirmed_receipt_date,omitempty"`
	Currency         money.Currency   `json:"currency"`
	Total            string           `json:"total" doc:"Sum of all lines that are not canceled, without charges or added tax."`
	Lines            []salesLine      `json:"lines"`
	MoreLines        int              `json:"more_lines,omitzero" doc:"Lines counted in the total but not listed."`
}

type salesLine struct {
	Item        string        `json:"item_number"`
	Description string        `json:"description,omitempty"`
	Quantity    money.Decimal `json:"quantity"`
	Unit        string        `json:"unit,omitempty"`
	Amount      string        `json:"amount"`
	Status      string        `json:"status"`
}

type salesOrderRow struct {
	Number           string         `json:"SalesOrderNumber"`
	Customer         string         `json:"OrderingCustomerAccountNumber"`
	CustomerName     string         `json:"SalesOrderName"`
	Status           string         `json:"SalesOrderStatus"`
	Progress         string         `json:"SalesOrderProcessingStatus"`
	Stopped          string         `json:"IsSalesProcessingStopped"`
	RequestedShip    dynamics.Day   `json:"RequestedShippingDate"`
	ConfirmedShip    dynamics.Day   `json:"ConfirmedShippingDate"`
	RequestedReceipt dynamics.Day   `json:"RequestedReceiptDate"`
	ConfirmedReceipt dynamics.Day   `json:"ConfirmedReceiptDate"`
	Currency         money.Currency `json:"CurrencyCode"`
	Lines            []salesLineRow `json:"SalesOrderLines" expand:"company"`
}

type salesLineRow struct {
	Number      money.Decimal `json:"LineNumber"`
	Item        string        `json:"ItemNumber"`
	Description string        `json:"LineDescription"`
	Quantity    money.Decimal `json:"OrderedSalesQuantity"`
	Unit        string        `json:"SalesUnitSymbol"`
	salesAmountRow
}

func readSalesOrder(ctx context.Context, env *tool.Env, in salesOrderArguments) (*salesOrderStatus, error) {
	order, err := find[salesOrderRow](ctx, env, "Sales order", lookup(env, salesOrders, "SalesOrderNumber", in.Number))
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(order.Lines, func(a, b salesLineRow) int { return a.Number.Cmp(b.Number) })

	// The header's own total may be stale or zero, so the lines are added up.
	total := sumOf(order.Lines, salesLineRow.counted)
	lines := make([]salesLine, min(len(order.Lines), maxSalesLinesShown))
	for i, line := range order.Lines[:len(lines)] {
		lines[i] = salesLine{
			Item: line.Item, Description: line.Description, Quantity: line.Quantity, Unit: line.Unit,
			Amount: order.Currency.Format(line.Amount), Status: word(line.Status),
		}
	}
	return &salesOrderStatus{
		Company: env.Company.ID, Number: order.Number, Customer: order.Customer, CustomerName: order.CustomerName,
		Status: word(order.Status), Progress: word(order.Progress), OnHold: order.Stopped == "Yes",
		RequestedShip: order.RequestedShip, ConfirmedShip: order.ConfirmedShip,
		RequestedReceipt: order.RequestedReceipt, ConfirmedReceipt: order.ConfirmedReceipt,
		Currency: order.Currency, Total: order.Currency.Format(total),
		Lines: lines, MoreLines: len(order.Lines) - len(lines),
	}, nil
}
