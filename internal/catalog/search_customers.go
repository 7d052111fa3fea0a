package catalog

import (
	"context"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/tool"
)

func searchCustomers() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "search_customers", Title: "Search customers", Version: "1", Area: "customers",
		Description: "Find customers' accounts by name. Read-only.",
		Reads:       []string{customers},
	}, findCustomers)
}

type foundCustomers struct {
	Company   config.CompanyID `json:"company"`
	Customers []foundCustomer  `json:"customers"`
	tool.Rest
}

type foundCustomer struct {
	Account string `json:"customer_account"`
	party
}

type customerMatchRow struct {
	Account  string `json:"CustomerAccount"`
	Name     string `json:"OrganizationName"`
	City     string `json:"AddressCity"`
	Currency string `json:"SalesCurrencyCode"`
	Hold     string `json:"OnHoldStatus"`
}

func findCustomers(ctx context.Context, env *tool.Env, in nameArguments) (*foundCustomers, error) {
	q := dynamics.Query{Set: customers, Company: env.Company.ID, OrderBy: []string{"CustomerAccount"}}
	rows, err := named(ctx, env, in, q, "OrganizationName", in.Needed(), func(c customerMatchRow) string { return c.Name })
	if err != nil {
		return nil, err
	}
	out := &foundCustomers{Company: env.Company.ID}
	rows, out.Rest, err = tool.Page(in.Paging, rows, tool.FirstResults, func(c customerMatchRow) string { return c.Account })
	for _, c := range rows {
		out.Customers = append(out.Customers, foundCustomer{c.Account, party{Name: c.Name, City: c.City, Currency: c.Currency, Hold: customerBlocks(env, c.Hold)}})
	}
	return out, err
}
