package catalog

import (
	"context"

	"countersign/internal/dynamics"
	"countersign/internal/money"
	"countersign/internal/tool"
)

func searchSalesOrders() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "search_sales_orders", Title: "Search sales orders", Version: "1", Area: "sales",
		Description: "Find sales orders, with their count and totals. Without dates: the last year, or any age for an unfinished state. Read-only.",
		Reads:       []string{salesOrders, salesOrderLines},
	}, findSalesOrders)
}

type salesSearchArguments struct {
	State    string `json:"state,omitzero" is:"enum,values=open|delivered|invoiced|canceled" doc:"The order's status."`
	Customer string `json:"customer_account,omitzero" is:"code,max=20" doc:"The customer's account."`
	orderFilter
}

type foundSalesOrders struct {
	orderTotals
	Orders []salesOrderHead `json:"orders" doc:"Highest number first."`
	tool.Rest
}

type salesOrderHead struct {
	Number       string         `json:"order_number"`
	Customer     string         `json:"customer_account"`
	CustomerName string         `json:"customer_name,omitempty"`
	Date         dynamics.Day   `json:"date,omitempty" doc:"When it was created, in UTC."`
	Status       string         `json:"status"`
	OnHold       bool           `json:"on_hold,omitzero"`
	Currency     money.Currency `json:"currency"`
	Total        string         `json:"total"`
}

type salesMatchRow struct {
	Number       string           `json:"SalesOrderNumber"`
	Customer     string           `json:"OrderingCustomerAccountNumber"`
	CustomerName string           `json:"SalesOrderName"`
	Date         dynamics.Day     `json:"OrderCreationDateTime"`
	Status       string           `json:"SalesOrderStatus"`
	Stopped      string           `json:"IsSalesProcessingStopped"`
	Currency     money.Currency   `json:"CurrencyCode"`
	Lines        []salesAmountRow `json:"SalesOrderLines" expand:"company"`
}

type salesAmountRow struct {
	Amount money.Decimal `json:"LineAmount"`
	Status string        `json:"SalesOrderLineStatus"`
}

// counted is what the line adds to its order's total.
func (l salesAmountRow) counted() money.Decimal {
	if l.Status == "Canceled" {
		return money.Decimal{}
	}
	return l.Amount
}

var salesStates = map[string]string{"open": "Backorder", "delivered": "Delivered", "invoiced": "Invoiced", "canceled": "Canceled"}

func (in salesSearchArguments) query(env *tool.Env) dynamics.Query {
	q := dynamics.Query{Set: salesOrders, Company: env.Company.ID, OrderBy: []string{"SalesOrderNumber desc"}}
	if in.State != "" {
		q.Where = append(q.Where, dynamics.Eq("SalesOrderStatus", dynamics.Enum("SalesStatus", salesStates[in.State])))
	}
	if in.Customer != "" {
		q.Where = append(q.Where, is("OrderingCustomerAccountNumber", in.Customer))
	}
	return q
}

func findSalesOrders(ctx context.Context, env *tool.Env, in salesSearchArguments) (*foundSalesOrders, error) {
	search, err := in.start(env, in.query(env), "OrderCreationDateTime", unfinishedState(in.State))
	if err != nil {
		return nil, err
	}
	var all []salesOrderHead
	err = dynamics.Each(ctx, env.ERP, search.query, func(o salesMatchRow) {
		if total := sumOf(o.Lines, salesAmountRow.counted); search.admit(o.Currency, total) {
			all = append(all, salesOrderHead{
				Number: o.Number, Customer: o.Customer, CustomerName: o.CustomerName, Date: o.Date,
				Status: word(o.Status), OnHold: o.Stopped == "Yes", Currency: o.Currency, Total: o.Currency.Format(total),
			})
		}
	})
	if err != nil {
		return nil, err
	}
	out := &foundSalesOrders{orderTotals: search.totals()}
	out.Orders, out.Rest, err = tool.Page(in.Paging, all, tool.FirstResults, func(o salesOrderHead) string { return o.Number })
	return out, err
}
