package catalog

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

const orderTool = "propose_purchase_order"

func proposePurchaseOrder() *tool.Tool {
	return tool.Write(tool.Info{
		Name: orderTool, Title: "Propose a purchase order", Version: "1",
		Area: "purchasing", Effect: policy.Submit, Markable: true,
		Description: "Propose a purchase order, written only once a person approves. It is then no draft: without change management, the ERP counts it as approved at once.",
		Reads:       []string{vendors, currencies, releasedProducts, products, purchaseOrders, purchaseOrderLines},
		Writes:      []string{purchaseOrders, purchaseOrderLines},
	}, planOrder)
}

type orderArguments struct {
	Vendor   string         `json:"vendor_account" is:"code,max=20"`
	Total    money.Decimal  `json:"total_amount" is:"amount" doc:"Must equal the sum of the rounded lines."`
	Currency money.Currency `json:"currency,omitzero" is:"currency" doc:"Omit for the vendor's."`
	Lines    []struct {
		Item     string        `json:"item_number" is:"code"`
		Quantity money.Decimal `json:"quantity" is:"quantity" doc:"In the item's purchase unit."`
		Price    money.Decimal `json:"unit_price" is:"amount"`
	} `json:"lines" is:"list,max=200"`
}

// supplier is what ordering from a vendor depends on.
type supplier struct {
	vendorHold
	Account        string `json:"VendorAccountNumber"`
	Name           string `json:"VendorOrganizationName"`
	Currency       string `json:"CurrencyCode"`
	InvoiceAccount string `json:"InvoiceVendorAccountNumber"`
	Site           string `json:"DefaultPurchaseSiteId"`
	Warehouse      string `json:"DefaultProcumentWarehouseId"` // F&O's own spelling.
}

// order is a purchase order with nothing left to default.
type order struct {
	vendor   *supplier
	currency money.Currency
	date     dynamics.Value
	lines    []purchaseLine
}

func planOrder(ctx context.Context, env *tool.Env, in orderArguments) (proposal.Draft, error) {
	o, items, err := resolveOrder(ctx, env, in)
	if err != nil {
		return proposal.Draft{}, err
	}
	summary := o.summary(env)
	if err := checkTotal(in.Total, *summary.Amount); err != nil {
		return proposal.Draft{}, err
	}
	facts := append([]proposal.Check{o.vendor.fact(env)}, items.facts(o.lines)...)
	return o.document(env).Draft(env, facts, summary)
}

func resolveOrder(ctx context.Context, env *tool.Env, in orderArguments) (o order, items itemSet, err error) {
	numbers := make([]string, len(in.Lines))
	for i, line := range in.Lines {
		numbers[i] = line.Item
	}
	// A bad vendor is reported before bad items, whichever answer comes first.
	var itemsErr error
	err = together(ctx,
		func(ctx context.Context) (err error) { o.vendor, err = readSupplier(ctx, env, in.Vendor); return err },
		func(ctx context.Context) error { items, itemsErr = readItems(ctx, env, numbers); return nil },
		func(ctx context.Context) error { return checkCurrency(ctx, env, in.Currency) },
	)
	if err = cmp.Or(err, itemsErr); err != nil {
		return o, nil, err
	}
	o.currency, err = money.ParseCurrency(cmp.Or(string(in.Currency), o.vendor.Currency, string(env.Company.Currency)))
	if err != nil {
		return o, nil, fault.Invalid(fault.Field{Name: "currency", Problem: fmt.Sprintf("is required, since the vendor's %q is not an ISO 4217 code", o.vendor.Currency)})
	}
	o.date = today(env).Value()
	for _, line := range in.Lines {
		o.lines = append(o.lines, purchaseLine{item: items.get(line.Item), quantity: line.Quantity, price: line.Price, priceUnits: money.Int(1)})
	}
	return o, items, nil
}

// readSupplier returns a vendor that may be ordered from.
func readSupplier(ctx context.Context, env *tool.Env, account string) (*supplier, error) {
	vendor, err := find[supplier](ctx, env, "Vendor", lookup(env, vendors, "VendorAccountNumber", account))
	if err != nil {
		return nil, err
	}
	switch hold := vendor.blocks(env); hold {
	case noHold, "invoice", "payment", "requisition":
		return vendor, nil
	default:
		return nil, fault.New(fault.BusinessRule, "Vendor %s is on hold (%s), so nothing can be ordered from it. Ask accounts payable to release it, or choose another vendor.", vendor.Account, hold)
	}
}

// checkCurrency refuses a stated currency that the ERP has not been set up for.
func checkCurrency(ctx context.Context, env *tool.Env, c money.Currency) error {
	if c == "" || c == env.Company.Currency {
		return nil
	}
	q := dynamics.Query{Set: currencies, Where: []dynamics.Condition{is("CurrencyCode", string(c))}}
	rows, err := dynamics.Reference[struct{ CurrencyCode string }](ctx, env.ERP, q)
	if err == nil && len(rows) == 0 {
		return fault.Invalid(fault.Field{Name: "currency", Problem: "is not set up in the ERP; omit it to use the default"})
	}
	return err
}

// fact returns a check on all that the order or its summary took from the vendor.
func (v *supplier) fact(env *tool.Env) proposal.Check {
	row := dynamics.Fields{
		"VendorOrganizationName":      dynamics.Text(v.Name),
		"CurrencyCode":                dynamics.Text(v.Currency),
		"InvoiceVendorAccountNumber":  dynamics.Text(v.InvoiceAccount),
		"DefaultPurchaseSiteId":       dynamics.Text(v.Site),
		"DefaultProcumentWarehouseId": dynamics.Text(v.Warehouse),
		"OnHoldStatus":                dynamics.Enum("CustVendorBlocked", v.Status),
		"VendorHoldReleaseDate":       v.Release.Value(),
	}
	return tool.Expect("Vendor "+v.Account, lookup(env, vendors, "VendorAccountNumber", v.Account), row)
}

// concerned returns a vendor's account, and that of another whom its invoices are paid to.
func concerned(account, invoiceAccount string) []string {
	if invoiceAccount == "" || dynamics.SameText(invoiceAccount, account) {
		return []string{account}
	}
	return []string{account, invoiceAccount}
}

// checkTotal catches a caller whose idea of the order differs from its lines.
func checkTotal(stated money.Decimal, total money.Amount) error {
	amount, err := total.Currency.Exact(stated)
	if err != nil {
		return fault.Invalid(fault.Field{Name: "total_amount", Problem: err.Error()})
	}
	if stated.Cmp(total.Value) == 0 {
		return nil
	}
	refusal := fault.New(fault.BusinessRule, "total_amount is %s, but the lines add up to %s, each rounded to %d decimals. Correct the total or the lines.", amount, total, total.Currency.Places())
	refusal.Fields = []fault.Field{{Name: "total_amount", Problem: "must equal the lines' sum, " + total.Currency.Format(total.Value)}}
	return refusal
}

func (o order) document(env *tool.Env) tool.Document {
	doc := tool.Document{
		Tool: orderTool, Noun: "order", Company: env.Company.ID, HeaderSet: purchaseOrders, LineSet: purchaseOrderLines,
		Key: "PurchaseOrderNumber", LineKey: "LineNumber", Marked: "VendorOrderReference", Printed: true,
		Status: []string{"DocumentApprovalStatus", "PurchaseOrderStatus"},
		Header: o.received("DefaultReceivingSiteId", "DefaultReceivingWarehouseId", dynamics.Fields{
			"OrderVendorAccountNumber": dynamics.Text(o.vendor.Account),
			"CurrencyCode":             dynamics.Text(string(o.currency)),
			"AccountingDate":           o.date,
			"RequestedDeliveryDate":    o.date,
		}),
	}
	namePreparer(env, "OrdererPersonnelNumber", doc.Header)
	for _, line := range o.lines {
		doc.Lines = append(doc.Lines, line.plan(o.currency, o.received("ReceivingSiteId", "ReceivingWarehouseId", dynamics.Fields{
			"OrderedPurchaseQuantity": dynamics.Number(line.quantity),
			"RequestedDeliveryDate":   o.date,
		})))
	}
	return doc
}

// received adds the vendor's default site and warehouse to f, where it has them.
func (o order) received(site, warehouse string, f dynamics.Fields) dynamics.Fields {
	if o.vendor.Site != "" {
		f[site] = dynamics.Text(o.vendor.Site)
	}
	if o.vendor.Warehouse != "" {
		f[warehouse] = dynamics.Text(o.vendor.Warehouse)
	}
	return f
}

func (o order) summary(env *tool.Env) proposal.Summary {
	table, total := tabulate(o.lines, o.currency)
	const itemsOwn = "Not sent: the ERP takes each item's default"
	return proposal.Summary{
		Title: fmt.Sprintf("Purchase order to %s (%s)", o.vendor.Name, o.vendor.Account), Amount: &total, Lines: table,
		Consequence: "Creates the purchase order. Unless change management applies to it, the ERP treats it as approved at once, with no further review.",
		Details: []proposal.Detail{
			{Label: "Delivery and accounting date", Value: o.date.String()},
			{Label: "Site", Value: cmp.Or(o.vendor.Site, itemsOwn)},
			{Label: "Warehouse", Value: cmp.Or(o.vendor.Warehouse, itemsOwn)},
			preparerDetail(env),
		},
		Vendors: concerned(o.vendor.Account, o.vendor.InvoiceAccount), Warnings: o.warnings(env),
	}
}

func (o order) warnings(env *tool.Env) []string {
	var warnings []string
	v := o.vendor
	if hold := v.blocks(env); hold != noHold {
		warnings = append(warnings, fmt.Sprintf("The vendor is on hold for %ss.", hold))
	}
	if v.Currency != "" && !strings.EqualFold(v.Currency, string(o.currency)) {
		warnings = append(warnings, fmt.Sprintf("The order is in %s, but the vendor normally trades in %s.", o.currency, v.Currency))
	}
	if len(concerned(v.Account, v.InvoiceAccount)) > 1 {
		warnings = append(warnings, fmt.Sprintf("Invoices for this order will be paid to another vendor, %s.", v.InvoiceAccount))
	}
	return warnings
}
