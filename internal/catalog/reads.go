package catalog

import (
	"context"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/tool"
)

// The entity sets of trade. Those of the ledger are named where they are read.
const (
	salesOrders          = "SalesOrderHeadersV2"
	salesOrderLines      = "SalesOrderLines"
	postedInvoices       = "SalesInvoiceHeadersV2"
	postedInvoiceLines   = "SalesInvoiceV3Lines"
	releasedProducts     = "ReleasedProductsV2"
	products             = "ProductsV2"
	stockByWarehouse     = "WarehousesOnHandV2"
	sites                = "OperationalSites"
	warehouses           = "Warehouses"
	currencies           = "Currencies"
	customers            = "CustomersV3"
	customerOpenItems    = "CustTransOpens"
	customerTransactions = "CustTransactions"
	vendors              = "VendorsV2"
	vendorBankAccounts   = "VendorBankAccounts"
	vendorTransactions   = "VendTransBiEntities"
	requisitions         = "PurchaseRequisitionHeaders"
	requisitionLines     = "PurchaseRequisitionLines"
	purchaseOrders       = "PurchaseOrderHeadersV2"
	purchaseOrderLines   = "PurchaseOrderLinesV2"
)

// lookup returns the query for the rows of the call's company whose property is code.
func lookup(env *tool.Env, set, property, code string) dynamics.Query {
	return dynamics.Query{Set: set, Company: env.Company.ID, Where: []dynamics.Condition{is(property, code)}}
}

// ofLegalEntity returns the query for the company's rows of a set that has no dataAreaId.
func ofLegalEntity(env *tool.Env, set string, where ...dynamics.Condition) dynamics.Query {
	return dynamics.Query{Set: set, Company: env.Company.ID, CompanyProperty: "LegalEntityId", Where: where}
}

// is returns the condition that a property holds a text.
func is(property, text string) dynamics.Condition { return dynamics.Eq(property, dynamics.Text(text)) }

// find returns the record that a [lookup] by key names. what is its name for people.
func find[T any](ctx context.Context, env *tool.Env, what string, q dynamics.Query) (*T, error) {
	row, err := dynamics.One[T](ctx, env.ERP, q)
	if err == nil && row == nil {
		return nil, missing(what, q)
	}
	return row, err
}

// missing is the refusal for a [lookup] that found nothing.
func missing(what string, q dynamics.Query) error {
	return fault.New(fault.NotFound, "%s %q does not exist in company %s, or the ERP hides it from you. Check the code and the company.", what, q.Where[0].Values[0], q.Company)
}

// together runs reads at once. The first failure cancels the rest.
func together(ctx context.Context, reads ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, read := range reads {
		group.Go(func() error { return read(ctx) })
	}
	return group.Wait()
}

// listing returns a read, for [together], that puts the rows of q in rows.
func listing[T any](env *tool.Env, rows *[]T, q dynamics.Query) func(context.Context) error {
	return func(ctx context.Context) (err error) {
		*rows, err = dynamics.List[T](ctx, env.ERP, q)
		return err
	}
}

// today is the day of the call in UTC, since nothing says where a company is.
func today(env *tool.Env) dynamics.Day { return dynamics.Day(env.Now.UTC().Format(time.DateOnly)) }

// word turns a member of an ERP enumeration into a result's lower-case word. It
// also serves members that a later release of F&O adds.
func word(member string) string {
	switch member {
	case "Backorder": // F&O's name for any order that is not yet delivered.
		return "open"
	case "Cancelled": // Requisitions spell it so, and orders do not.
		return "canceled"
	case "PurchOrder":
		return "purchase_order"
	}
	var b strings.Builder
	for i, r := range member {
		if i > 0 && unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}
