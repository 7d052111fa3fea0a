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

func getSalesInvoice() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "get_sales_invoice", Title: "Sales invoice", Version: "1", Area: "sales",
		Description: "Get a posted sales invoice: customer, total, tax, what is unpaid, and lines. Read-only.",
		Reads:       []string{postedInvoices, postedInvoiceLines, customerTransactions},
	}, readPostedInvoice)
}

type postedInvoiceArguments struct {
	Number  string `json:"invoice_number" is:"code,max=20" doc:"The invoice's number."`
	Voucher string `json:"voucher,omitzero" is:"code,max=20" doc:"Only if invoices share the number."`
	tool.Paging
}

type postedInvoice struct {
	Company   config.CompanyID `json:"company"`
	Number    string           `json:"invoice_number"`
	Date      dynamics.Day     `json:"date"`
	Voucher   string           `json:"voucher"`
	Customer  string           `json:"customer_account"`
	Order     string           `json:"order_number,omitempty"`
	Currency  money.Currency   `json:"currency"`
	Total     string           `json:"total" doc:"As posted, with charges and tax."`
	Tax       string           `json:"tax"`
	Net       string           `json:"lines_total"`
	Open      string           `json:"open_amount,omitempty" doc:"Not yet settled. Absent if the customer's account has no transaction for it."`
	Due       dynamics.Day     `json:"due_date,omitempty"`
	LineCount int              `json:"line_count"`
	Lines     []invoicedLine   `json:"lines"`
	tool.Rest
}

type invoicedLine struct {
	Product     string        `json:"product_number,omitempty"`
	Description string        `json:"description,omitempty"`
	Quantity    money.Decimal `json:"quantity"`
	Unit        string        `json:"unit,omitempty"`
	Amount      string        `json:"amount"`
}

type postedInvoiceRow struct {
	Number   string            `json:"InvoiceNumber"`
	Date     dynamics.Day      `json:"InvoiceDate"`
	Voucher  string            `json:"LedgerVoucher"`
	Customer string            `json:"InvoiceCustomerAccountNumber"`
	Order    string            `json:"SalesOrderNumber"`
	Currency money.Currency    `json:"CurrencyCode"`
	Total    money.Decimal     `json:"TotalInvoiceAmount"`
	Tax      money.Decimal     `json:"TotalTaxAmount"`
	Lines    []invoicedLineRow `json:"SalesInvoiceLinesV3" expand:"company"`
}

type invoicedLineRow struct {
	Number   money.Decimal `json:"LineCreationSequenceNumber"`
	Product  string        `json:"ProductNumber"`
	Name     string        `json:"ProductName"`
	Quantity money.Decimal `json:"InvoicedQuantity"`
	Unit     string        `json:"SalesUnitSymbol"`
	Amount   money.Decimal `json:"LineAmount"`
}

type receivableRow struct {
	Customer string        `json:"AccountNum"`
	Voucher  string        `json:"Voucher"`
	Date     dynamics.Day  `json:"TransDate"`
	Due      dynamics.Day  `json:"DueDate"`
	Amount   money.Decimal `json:"AmountCur"`
	Settled  money.Decimal `json:"SettleAmountCur"`
}

// receivablesOf returns the query for the customers' transactions that bear an invoice's number.
func receivablesOf(env *tool.Env, number string) dynamics.Query {
	q := lookup(env, customerTransactions, "Invoice", number)
	q.OrderBy = []string{"SysRecId"}
	return q
}

func readPostedInvoice(ctx context.Context, env *tool.Env, in postedInvoiceArguments) (*postedInvoice, error) {
	var invoice *postedInvoiceRow
	var receivables []receivableRow
	err := together(ctx,
		func(ctx context.Context) (err error) { invoice, err = in.find(ctx, env); return err },
		listing(env, &receivables, receivablesOf(env, in.Number)),
	)
	if err != nil {
		return nil, err
	}
	c := invoice.Currency
	out := &postedInvoice{
		Company: env.Company.ID, Number: invoice.Number, Date: invoice.Date, Voucher: invoice.Voucher, Customer: invoice.Customer, Order: invoice.Order,
		Currency: c, Total: c.Format(invoice.Total), Tax: c.Format(invoice.Tax), LineCount: len(invoice.Lines),
		Net: c.Format(sumOf(invoice.Lines, func(l invoicedLineRow) money.Decimal { return l.Amount })),
	}
	if own := invoice.own(receivables); len(own) > 0 {
		out.Open, out.Due = c.Format(sumOf(own, func(t receivableRow) money.Decimal { return t.Amount.Sub(t.Settled) })), own[0].Due
	}
	slices.SortFunc(invoice.Lines, func(a, b invoicedLineRow) int { return a.Number.Cmp(b.Number) })
	shown, more, err := tool.Page(in.Paging, invoice.Lines, tool.FirstResults, func(l invoicedLineRow) string { return invoice.Voucher + "/" + l.Number.String() })
	out.Rest = more
	for _, l := range shown {
		out.Lines = append(out.Lines, invoicedLine{Product: l.Product, Description: l.Name, Quantity: l.Quantity, Unit: l.Unit, Amount: c.Format(l.Amount)})
	}
	return out, err
}

// own returns the invoice's own transactions. A payment may carry its number too.
func (inv *postedInvoiceRow) own(receivables []receivableRow) []receivableRow {
	return slices.DeleteFunc(slices.Clone(receivables), func(t receivableRow) bool {
		return t.Date != inv.Date || !dynamics.SameText(t.Voucher, inv.Voucher) || !dynamics.SameText(t.Customer, inv.Customer)
	})
}

// find never guesses between invoices: F&O lets a number be used again.
func (in postedInvoiceArguments) find(ctx context.Context, env *tool.Env) (*postedInvoiceRow, error) {
	const mostNamed = 10
	q := lookup(env, postedInvoices, "InvoiceNumber", in.Number)
	q.OrderBy, q.Top = []string{"InvoiceDate desc", "LedgerVoucher"}, mostNamed
	if in.Voucher != "" {
		q.Where = append(q.Where, is("LedgerVoucher", in.Voucher))
	}
	rows, err := dynamics.List[postedInvoiceRow](ctx, env.ERP, q)
	switch {
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, missing("Sales invoice", q)
	case len(rows) == 1:
		return &rows[0], nil
	}
	var choices []string
	for _, row := range rows {
		choices = append(choices, row.Voucher+" of "+string(row.Date))
	}
	return nil, fault.Invalid(fault.Field{Name: "voucher", Problem: "must tell apart the invoices with this number; the latest are " + strings.Join(choices, ", ")})
}
