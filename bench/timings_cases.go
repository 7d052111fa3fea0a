package main

import (
	"fmt"
	"strings"
	"time"
)

// toolCase is a tool's arguments in the demo's tenant gulf.
type toolCase struct {
	tool string
	// grows says what the large case has more of. It is empty where size does not matter.
	grows string
	// In arguments, $PROPOSAL is a new one that is pending, and $KEY differs on each call.
	arguments string
}

const (
	toolTenant = "gulf"
	// toolList stands among the tools for the request of that name.
	toolList = "tools/list"
)

// repeated joins n copies of a line, in which # is a number that differs.
func repeated(n int, line string) string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = strings.ReplaceAll(line, "#", fmt.Sprint(firstCopy+i))
	}
	return strings.Join(lines, ",")
}

// orderOf returns the members of a purchase order's arguments. It is so cheap that
// a day's orders together, as the control on splitting adds them up, need one signature.
func orderOf(lines int, item string) string {
	return fmt.Sprintf(`"vendor_account":"V-1001","total_amount":"%d","lines":[%s]`, lines, repeated(lines, `{"item_number":"`+item+`","quantity":1,"unit_price":"1"}`))
}

// toolCases have documents of so many lines. The item B# is a different one on each line.
func toolCases(lines int, item string) []toolCase {
	today := time.Now().UTC()
	month := fmt.Sprintf(`{"period":%q}`, today.Format("2006-01"))
	journal := fmt.Sprintf(`"date":%q,"description":"Supplies","lines":[%s]`, today.Format(time.DateOnly),
		repeated(lines/2, `{"account":"600120","debit":"12.50","dimensions":[{"name":"Department","value":"024"}]},{"account":"110110","credit":"12.50"}`))
	write := func(members string) string { return `{"idempotency_key":"$KEY",` + members + `}` }
	return []toolCase{
		{toolList, "", `{}`},
		{"get_my_access", "", `{}`},
		{"get_proposal", "", `{"proposal_id":"$PROPOSAL"}`},
		{"search_proposals", "proposals", `{}`},
		{"withdraw_proposal", "", `{"proposal_id":"$PROPOSAL"}`},
		{"calculate_journal_entry", "lines", "{" + journal + "}"},
		{"check_inventory_availability", "warehouses", `{"item_number":"A0001","quantity":5}`},
		{"get_account_balance", "transactions", `{"account":"600120"}`},
		{"get_customer_balance", "transactions", `{"customer_account":"C-1001"}`},
		{"get_fiscal_period_status", "", month},
		{"get_purchase_order", "lines", `{"order_number":"PO-000016"}`},
		{"get_purchase_requisition", "lines", `{"requisition_number":"000004"}`},
		{"get_sales_invoice", "lines", `{"invoice_number":"INV-1004"}`},
		{"get_sales_order_status", "lines", `{"order_number":"SO-1001"}`},
		{"get_vendor_account_summary", "transactions", `{"vendor_account":"V-1001"}`},
		{"get_voucher_exceptions", "vouchers", month},
		{"search_customers", "matches", `{"name":"retail"}`},
		{"search_products", "matches", `{"name":"valve"}`},
		{"search_purchase_orders", "matches", `{"vendor_account":"V-1001"}`},
		{"search_sales_orders", "matches", `{"state":"open"}`},
		{"search_vendors", "matches", `{"name":"cables"}`},
		{"get_order_shipments", "", `{"order_number":"SO-1001"}`},
		{"search_vendor_invoices", "", `{"vendor_account":"V-1001"}`},
		{"propose_customer_terms_change", "", write(`"customer_account":"C-1001","payment_terms":"Net60"`)},
		{"prepare_purchase_requisition", "lines", write(`"title":"Valves","lines":[` + repeated(lines, `{"item_number":"`+item+`","quantity":2}`) + `]`)},
		{"propose_customer_credit_change", "transactions", write(`"customer_account":"C-1001","credit_limit":"40000"`)},
		{"propose_invoice_cancellation", "lines", write(`"invoice_number":"INV-1004","reason":"Billed twice"`)},
		{"propose_journal_entry", "lines", write(journal)},
		{"propose_journal_posting", "lines", write(`"journal_number":"JN-000002"`)},
		{"propose_purchase_order", "lines", write(orderOf(lines, item))},
		{"propose_purchase_order_approval", "lines", write(`"order_numbers":["PO-000016","PO-000018"]`)},
		{"propose_vendor_bank_change", "", write(`"vendor_account":"V-1001","bank_account_id":"MAIN","iban":"DE89370400440532013000"`)},
		{"propose_workflow_submission", "lines", write(`"document_type":"requisition","document_number":"000004"`)},
	}
}
