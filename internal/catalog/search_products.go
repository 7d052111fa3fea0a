package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/tool"
)

// maxProductMatches bounds the requests that one search sends at once to ten.
const maxProductMatches = 10 * codesPerQuery

func searchProducts() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "search_products", Title: "Search products", Version: "1", Area: "inventory",
		Description: "Find the company's item numbers by product name, with units and base prices. Read-only.",
		Reads:       []string{products, releasedProducts},
	}, findProducts)
}

type foundProducts struct {
	Company  config.CompanyID `json:"company"`
	Currency money.Currency   `json:"currency"`
	Products []foundProduct   `json:"products"`
	tool.Rest
}

type foundProduct struct {
	Item     string    `json:"item_number"`
	Name     string    `json:"name"`
	State    string    `json:"state,omitempty" doc:"The lifecycle state, as the company names it."`
	Variants bool      `json:"has_variants,omitzero"`
	Purchase basePrice `json:"purchase" doc:"Before any trade agreement."`
	Sales    basePrice `json:"sales" doc:"Before any trade agreement."`
}

type basePrice struct {
	Unit       string `json:"unit,omitempty"`
	Price      string `json:"price"`
	PriceUnits string `json:"price_per,omitempty" doc:"The number of units that the price buys, if not one."`
}

type productNameRow struct {
	Number string `json:"ProductNumber"`
	Name   string `json:"ProductName"`
}

type releasedRow struct {
	Item          string        `json:"ItemNumber"`
	Product       string        `json:"ProductNumber"`
	State         string        `json:"ProductLifecycleStateId"`
	Subtype       string        `json:"ProductSubType"`
	PurchaseUnit  string        `json:"PurchaseUnitSymbol"`
	PurchasePrice money.Decimal `json:"PurchasePrice"`
	PurchasePer   money.Decimal `json:"PurchasePriceQuantity"`
	SalesUnit     string        `json:"SalesUnitSymbol"`
	SalesPrice    money.Decimal `json:"SalesPrice"`
	SalesPer      money.Decimal `json:"SalesPriceQuantity"`
}

// findProducts takes two round trips. A name belongs to the product, which all
// companies share, and only those released to this company are shown.
func findProducts(ctx context.Context, env *tool.Env, in nameArguments) (*foundProducts, error) {
	q := dynamics.Query{Set: products, OrderBy: []string{"ProductNumber"}}
	matches, err := named(ctx, env, in, q, "ProductName", maxProductMatches+1, func(p productNameRow) string { return p.Name })
	if err != nil {
		return nil, err
	}
	if len(matches) > maxProductMatches {
		return nil, fault.Invalid(fault.Field{Name: "name", Problem: fmt.Sprintf("matches more than %d products; give more of the name", maxProductMatches)})
	}
	names, numbers := map[string]string{}, []string{}
	for _, p := range matches {
		names[foldCode(p.Number)], numbers = p.Name, append(numbers, p.Number)
	}
	q = dynamics.Query{Set: releasedProducts, Company: env.Company.ID, OrderBy: []string{"ItemNumber"}}
	released, err := readCodes[releasedRow](ctx, env.ERP, q, "ProductNumber", numbers)
	if err != nil {
		return nil, err
	}
	rows := released.all()
	slices.SortFunc(rows, func(a, b releasedRow) int { return cmp.Compare(a.Item, b.Item) })
	c := env.Company.Currency
	out := &foundProducts{Company: env.Company.ID, Currency: c}
	rows, out.Rest, err = tool.Page(in.Paging, rows, tool.FirstResults, func(r releasedRow) string { return r.Item })
	for _, r := range rows {
		out.Products = append(out.Products, foundProduct{
			Item: r.Item, Name: names[foldCode(r.Product)], State: r.State, Variants: r.Subtype == productMaster,
			Purchase: basePrice{r.PurchaseUnit, c.Format(r.PurchasePrice), pricePer(r.PurchasePer)},
			Sales:    basePrice{r.SalesUnit, c.Format(r.SalesPrice), pricePer(r.SalesPer)},
		})
	}
	return out, err
}
