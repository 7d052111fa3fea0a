package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"countersign/internal/agent"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
	"countersign/internal/tool"
)

const (
	posting      = "propose_journal_posting"
	submission   = "propose_workflow_submission"
	approval     = "propose_purchase_order_approval"
	cancellation = "propose_invoice_cancellation"
)

// proposed makes a proposal as who, which must be accepted.
func (w *world) proposed(who, name, args string) tool.Receipt {
	w.t.Helper()
	r, err := w.tryPropose(who, name, args)
	w.ok(err)
	return r
}

// signed makes a proposal as a tenant's clerk, and has as many sign it as it needs.
func (w *world) signed(tenant, name, args string) string {
	w.t.Helper()
	r := w.proposed(tenant+"/clerk", name, args)
	w.approve(tenant+"/manager", r.ProposalID)
	if strings.HasPrefix(r.Awaiting, "2 ") {
		w.approve(tenant+"/controller", r.ProposalID)
	}
	return r.ProposalID
}

// held returns a property of the rows of set that have the given names and values.
func (w *world) held(tenant config.TenantID, set, property string, pairs ...string) string {
	var found []string
	for _, row := range w.ERPs[tenant].Rows(set) {
		matches := true
		for pair := range slices.Chunk(pairs, 2) {
			matches = matches && row[pair[0]] == pair[1]
		}
		if matches {
			found = append(found, fmt.Sprint(row[property]))
		}
	}
	return strings.Join(found, " ")
}

// approvals returns the approval state of each of gulf's orders.
func (w *world) approvals(numbers ...string) string {
	states := make([]string, len(numbers))
	for i, number := range numbers {
		states[i] = w.held("gulf", "PurchaseOrderHeadersV2", "DocumentApprovalStatus", "PurchaseOrderNumber", number)
	}
	return strings.Join(states, " ")
}

// callers returns the ERP user of each call to the contract's services since the last start.
func (w *world) callers(tenant config.TenantID) string {
	var users []string
	for _, r := range w.ERPs[tenant].Requests() {
		if strings.Contains(r.URL, "/CountersignService/") {
			users = append(users, r.User)
		}
	}
	return strings.Join(users, " ")
}

func orderList(numbers ...string) string {
	return `{"order_numbers":["` + strings.Join(numbers, `","`) + `"]}`
}

// serviceCases name records that acme has in both its companies.
var serviceCases = []struct {
	tool, operation, args string
	// sender is the ERP user of the call, and document the outcome's number.
	sender, document string
	// effect reads what the operation changes in a company.
	effect        func(w *world, company string) string
	before, after string
	// moved changes a fact in usmf.
	movedSet string
	moved    fno.Row
}{
	{
		posting, "post_journal", `{"journal_number":"jn-000002"}`, "clerk", "JN-000002",
		func(w *world, company string) string {
			return w.held("acme", "LedgerJournalHeaders", "IsPosted", "dataAreaId", company, "JournalBatchNumber", "JN-000002")
		},
		"No", "Yes",
		// The count and totals stay, so only the facts can tell.
		"LedgerJournalLines", fno.Row{"JournalBatchNumber": "JN-000002", "LineNumber": 1, "AccountDisplayValue": "601500-001-024-007"},
	},
	{
		submission, "submit_to_workflow", `{"document_type":"purchase_order","document_number":"PO-000015"}`, "clerk", "PO-000015",
		func(w *world, company string) string {
			return w.held("acme", "PurchaseOrderApprovalHeaders", "ApprovalUser", "LegalEntity", company, "PurchaseOrderNumber", "PO-000015")
		},
		"", "manager",
		"PurchaseOrderLinesV2", fno.Row{"PurchaseOrderNumber": "PO-000015", "LineNumber": 1, "ItemNumber": "A0001"},
	},
	{
		approval, "approve_work_item", orderList("PO-000017"), "manager", "",
		func(w *world, company string) string {
			return w.held("acme", "PurchaseOrderHeadersV2", "DocumentApprovalStatus", "dataAreaId", company, "PurchaseOrderNumber", "PO-000017")
		},
		"InReview", "Approved",
		"PurchaseOrderLinesV2", fno.Row{"PurchaseOrderNumber": "PO-000017", "LineNumber": 2, "LineAmount": 90000},
	},
	{
		cancellation, "cancel_invoice", `{"invoice_number":"INV-1002","reason":"Billed to the wrong customer"}`, "clerk", "CN-000001",
		func(w *world, company string) string {
			return w.held("acme", "CustTransactions", "Invoice", "dataAreaId", company, "Txt", "Billed to the wrong customer")
		},
		"", "CN-000001",
		"CustTransactions", fno.Row{"Invoice": "INV-1002", "AmountCur": -100, "SettleAmountCur": -100},
	},
}

func TestServiceToolsTakeEffectOnceWhateverIsLost(t *testing.T) {
	t.Parallel()
	for _, c := range serviceCases {
		for _, lost := range []string{"", fno.Drop, fno.CommitThenDrop, fno.CommitLate, fno.Throw} {
			t.Run(c.operation+"/"+lost, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				id := w.signed("acme", c.tool, c.args)
				equal(t, "writes before sending", w.writes("acme"), 0)
				if lost != "" {
					w.ERPs["acme"].Inject(fno.Fault{Set: c.operation, Fault: lost, DelayMS: 3_600_000})
				}
				w.drain()
				w.pass(time.Minute)
				w.ERPs["acme"].Flush()
				w.pass(time.Minute) // For the workflow.
				equal(t, "document", w.expect("clerk", id, proposal.Committed).Outcome.DocumentNumber, c.document)
				equal(t, "usmf", c.effect(w, "usmf"), c.after)
				equal(t, "demf", c.effect(w, "demf"), c.before)
				equal(t, "sent as", strings.Join(slices.Compact(strings.Fields(w.callers("acme"))), " "), c.sender)
			})
		}
	}
}

func TestServiceToolsSendNothingOnceAFactHasMoved(t *testing.T) {
	t.Parallel()
	for _, c := range serviceCases {
		t.Run(c.operation, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			id := w.signed("acme", c.tool, c.args)
			w.ok(w.ERPs["acme"].Put(c.movedSet, c.moved))
			w.drain()
			state := proposal.Stale
			if c.tool == approval { // Each order has an outcome of its own.
				state = proposal.Failed
			}
			w.expect("clerk", id, state, "changed in the ERP after this was proposed")
			equal(t, "calls", w.callers("acme"), "")
		})
	}
}

func TestServiceRefusalOfAResendEndsTheDoubt(t *testing.T) {
	t.Parallel()
	for _, c := range serviceCases {
		t.Run(c.operation, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			id := w.signed("acme", c.tool, c.args)
			w.ERPs["acme"].Inject(fno.Fault{Set: c.operation, Fault: fno.CommitLate, DelayMS: 3_600_000})
			w.ERPs["acme"].Inject(fno.Fault{Set: c.operation, Fault: fno.Refuse})
			w.drain()
			w.pass(time.Minute)
			w.expect("clerk", id, proposal.Failed, "stopped by a business rule")
			w.ERPs["acme"].Flush() // The first request arrives last, and meets the refusal's receipt.
			equal(t, "effect", c.effect(w, "usmf"), c.before)
		})
	}
}

func TestServiceReceiptTellsOurPostingFromSomeoneElses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.signed("acme", posting, `{"journal_number":"JN-000002"}`)
	w.ERPs["acme"].Inject(fno.Fault{Set: "post_journal", Fault: fno.Drop, Count: 100})
	w.drain()
	w.expect("clerk", id, proposal.Unknown)
	w.ok(w.ERPs["acme"].Put("LedgerJournalHeaders", fno.Row{"JournalBatchNumber": "JN-000002", "IsPosted": "Yes"}))
	w.restart()
	w.pass(time.Minute)
	w.expect("clerk", id, proposal.Failed, "already posted")
}

func TestServiceToolsKeepToTheCallersCompanies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, c := range serviceCases {
		in := func(company string) string { return `{"company":"` + company + `",` + c.args[1:] }
		_, err := w.tryPropose("viewer", c.tool, c.args)
		refused(t, err, fault.Forbidden)
		_, err = w.tryPropose("gulf/clerk", c.tool, in("usmf"))
		refused(t, err, fault.Forbidden)

		id := w.signed("acme", c.tool, in("demf"))
		w.drain()
		w.pass(time.Minute)
		w.expect("clerk", id, proposal.Committed)
		equal(t, c.tool+" in demf", c.effect(w, "demf"), c.after)
		equal(t, c.tool+" in usmf", c.effect(w, "usmf"), c.before)

		w.ERPs["acme"].Inject(fno.Fault{Fault: fno.IgnoreFilter, Count: 100})
		_, err = w.tryPropose("clerk", c.tool, c.args)
		refused(t, err, fault.Unavailable, "do not match the filter")
		w.ERPs["acme"].ClearFaults()
	}
	equal(t, "gulf's writes", w.writes("gulf"), 0)
}

func TestServiceToolsRefuseWhatCannotBeDone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	item := func(order, user, kind string, id int) fno.Row {
		return fno.Row{"PurchaseOrderNumber": order, "LegalEntity": "usmf", "WorkItemRecId": id, "ApprovalUser": user, "WorkItemType": kind}
	}
	inReview := func(order string) fno.Row {
		return fno.Row{"PurchaseOrderNumber": order, "DocumentApprovalStatus": "InReview", "PurchaseOrderStatus": "Backorder"}
	}
	w.ok(w.ERPs["acme"].Load(map[string][]fno.Row{
		"LedgerJournalHeaders": {{"JournalBatchNumber": "EMPTY"}},
		"LedgerJournalLines":   {{"JournalBatchNumber": "JN-000003", "LineNumber": 2, "Company": "demf"}},
		"PurchaseOrderHeadersV2": {
			inReview("UNASSIGNED"), inReview("QUEUED"), inReview("RETURNED"),
			{"PurchaseOrderNumber": "BARE", "PurchaseOrderStatus": "Backorder", "IsChangeManagementActive": "Yes"},
		},
		"PurchaseOrderApprovalHeaders": {item("PO-000016", "controller", "WorkItem", 1), item("QUEUED", "", "WorkItem", 2), item("RETURNED", "clerk", "Return", 3)},
		"PurchaseRequisitionHeaders":   {{"RequisitionNumber": "000004", "IsPurchaseRequisitionOnHold": "Yes"}, {"RequisitionNumber": "MIXED"}},
		"PurchaseRequisitionLines": {
			{"RequisitionNumber": "MIXED", "RequisitionLineNumber": 1, "BuyingLegalEntityId": "USMF"},
			{"RequisitionNumber": "MIXED", "RequisitionLineNumber": 2, "BuyingLegalEntityId": "DEMF"},
		},
		"SalesInvoiceHeadersV2": {
			{"InvoiceNumber": "CREDIT", "TotalInvoiceAmount": -5},
			{"InvoiceNumber": "UNSEEN", "TotalInvoiceAmount": 5},
			{"InvoiceNumber": "AHEAD", "TotalInvoiceAmount": 5, "InvoiceDate": w.now().AddDate(0, 0, 3)},
			{"InvoiceNumber": "INV-1004", "LedgerVoucher": "OTHER"},
		},
	}))
	args := map[string]string{
		posting: `{"journal_number":%q}`, approval: `{"order_numbers":[%q]}`, cancellation: `{"invoice_number":%q,"reason":"Wrong"}`,
		"purchase_order": `{"document_type":"purchase_order","document_number":%q}`, "requisition": `{"document_type":"requisition","document_number":%q}`,
	}
	for _, c := range []struct {
		form, number string
		kind         fault.Kind
		words        string
	}{
		{posting, "JN-9", fault.NotFound, "does not exist"},
		{posting, "JN-*", fault.InvalidInput, ""},
		{posting, "JN-000001", fault.BusinessRule, "already posted"},
		{posting, "EMPTY", fault.BusinessRule, "no lines"},
		{posting, "JN-000003", fault.BusinessRule, "another company"},
		{posting, "JN-000004", fault.BusinessRule, "360.00 USD"},
		{posting, "JN-000005", fault.BusinessRule, "609900 is suspended"},
		{posting, "JN-000006", fault.BusinessRule, "600999"},
		{posting, "JN-000007", fault.BusinessRule, "closed for posting. The next open period"},
		{"purchase_order", "PO-9", fault.NotFound, "does not exist"},
		{"purchase_order", "PO-000012", fault.BusinessRule, "not under change management"},
		{"purchase_order", "PO-000013", fault.BusinessRule, "canceled"},
		{"purchase_order", "PO-000016", fault.BusinessRule, "in_review"},
		{"purchase_order", "BARE", fault.BusinessRule, "no lines"},
		{"requisition", "000003", fault.BusinessRule, "in_review"},
		{"requisition", "000004", fault.BusinessRule, "on hold"},
		{"requisition", "000008", fault.NotFound, "company usmf"}, // It is demf's.
		{"requisition", "MIXED", fault.NotFound, "company usmf"},
		{approval, "PO-9", fault.NotFound, "does not exist"},
		{approval, "PO-000012", fault.BusinessRule, "already approved"},
		{approval, "PO-000013", fault.BusinessRule, "canceled"},
		{approval, "PO-000014", fault.BusinessRule, "rejected"},
		{approval, "PO-000015", fault.BusinessRule, "never submitted"},
		{approval, "PO-000016", fault.BusinessRule, "2 open work items"},
		{approval, "UNASSIGNED", fault.BusinessRule, "no open work item"},
		{approval, "QUEUED", fault.BusinessRule, "queue"},
		{approval, "RETURNED", fault.BusinessRule, "no approval"},
		{cancellation, "INV-9", fault.NotFound, "does not exist"},
		{cancellation, "INV-1001", fault.BusinessRule, "paid or credited"},
		{cancellation, "INV-1003", fault.BusinessRule, "paid or credited"},
		{cancellation, "INV-1004", fault.InvalidInput, ""}, // Two invoices have this number.
		{cancellation, "CREDIT", fault.BusinessRule, "credit note"},
		{cancellation, "UNSEEN", fault.BusinessRule, "no entry"},
		{cancellation, "AHEAD", fault.BusinessRule, "cannot come before"},
	} {
		name := c.form
		if !strings.HasPrefix(name, "propose_") {
			name = submission
		}
		t.Log(name, c.number)
		_, err := w.tryPropose("clerk", name, fmt.Sprintf(args[c.form], c.number))
		refused(t, err, c.kind, c.words)
	}
	w.skew.Add(int64(130 * 24 * time.Hour))
	_, err := w.tryPropose("clerk", cancellation, fmt.Sprintf(args[cancellation], "INV-1002"))
	refused(t, err, fault.BusinessRule, "dated today", "closed for posting")
	equal(t, "writes", w.writes("acme"), 0)
}

func TestServiceToolsNeedTheirBinding(t *testing.T) {
	t.Parallel()
	w := newWorld(t, configured(func(c *config.Config) {
		acme := c.Tenants["acme"]
		delete(acme.ERP.Services, "post_journal")
		acme.WriteTools = slices.DeleteFunc(acme.WriteTools, func(name string) bool { return name == posting })
		acme.ERP.Services["cancel_invoice"] = "Countersign/NotDeployed/cancelInvoice"
	}))
	if _, err := w.tryPropose("clerk", posting, `{"journal_number":"JN-000002"}`); err == nil {
		t.Fatal("an unbound tool was served")
	}
	w.proposed("gulf/clerk", posting, `{"journal_number":"JN-000002"}`)
	id := w.signed("acme", cancellation, `{"invoice_number":"INV-1002","reason":"Wrong"}`)
	w.drain()
	w.expect("clerk", id, proposal.Failed, "may not be deployed")
}

func TestServicePostingOfAnAccountSuspendedSinceIsRefusedByTheERP(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.signed("acme", posting, `{"journal_number":"JN-000002"}`)
	w.ok(w.ERPs["acme"].Put("MainAccounts", fno.Row{"ChartOfAccounts": "Shared", "MainAccountId": "601200", "IsSuspended": "Yes"}))
	w.drain()
	w.expect("clerk", id, proposal.Failed, "601200 is suspended")
}

// balance returns a main account's balance in gulf for today's period.
func (w *world) balance(account string) money.Decimal {
	w.t.Helper()
	result, err := agent.Call[struct {
		Balance money.Decimal `json:"balance"`
	}](w.t.Context(), w.agent("gulf/clerk"), "get_account_balance", `{"account":"`+account+`"}`)
	w.ok(err)
	return result.Balance
}

func TestServicePostsAJournalThatWasProposedBefore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	before := w.balance("601500")
	id := w.signed("gulf", "propose_journal_entry", fmt.Sprintf(
		`{"date":%q,"description":"Taxi","lines":[{"account":"601500","debit":"12.345"},{"account":"110110","credit":"12.345"}]}`, w.now().UTC().Format(time.DateOnly)))
	w.drain()
	id = w.signed("gulf", posting, fmt.Sprintf(`{"journal_number":%q}`, w.expect("gulf/clerk", id, proposal.Committed).Outcome.DocumentNumber))
	w.drain()
	contains(t, w.expect("gulf/clerk", id, proposal.Committed).Summary, "12.345 BHD")
	equal(t, "change in the balance", w.balance("601500").Sub(before).String(), "12.345")
}

func TestServiceSubmitsARequisition(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.signed("acme", submission, `{"document_type":"requisition","document_number":"000004"}`)
	w.drain()
	w.pass(time.Minute)
	contains(t, w.expect("clerk", id, proposal.Committed, "000004").Summary, "Gauges for the test bench", "225.00 USD")
	equal(t, "status", w.held("acme", "PurchaseRequisitionHeaders", "RequisitionStatus", "RequisitionNumber", "000004"), "InReview")
	equal(t, "assignee", w.held("acme", "PurchaseRequisitionApprovalHeaders", "ApprovalUser", "RequisitionNumber", "000004"), "manager")
}

func TestServiceCancellationReversesTheInvoice(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	total := w.held("gulf", "SalesInvoiceHeadersV2", "TotalInvoiceAmount", "InvoiceNumber", "INV-1002")
	receivable := w.balance("130100")
	id := w.signed("gulf", cancellation, `{"invoice_number":"INV-1002","reason":"Billed twice"}`)
	w.drain()
	w.expect("gulf/clerk", id, proposal.Committed, "CN-000001")
	equal(t, "credit note", w.held("gulf", "SalesInvoiceHeadersV2", "TotalInvoiceAmount", "InvoiceNumber", "CN-000001"), "-"+total)
	equal(t, "fall in receivables", receivable.Sub(w.balance("130100")).String(), total)
	invoice, err := w.call("gulf/clerk", "get_sales_invoice", `{"invoice_number":"INV-1002"}`)
	w.ok(err)
	contains(t, invoice, `"open_amount":"0.000"`)
	_, err = w.tryPropose("gulf/clerk", cancellation, `{"invoice_number":"INV-1002","reason":"Once more"}`)
	refused(t, err, fault.BusinessRule, "paid or credited")
}

func TestApprovalOfAListActsAsEachAssigneeAcrossARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	numbers := []string{"PO-000018", "PO-000021", "PO-000019"}
	before := len(w.ERPs["gulf"].Requests())
	r := w.proposed("gulf/clerk", approval, orderList(append(numbers, "po-000018")...))
	equal(t, "requests to propose", len(w.ERPs["gulf"].Requests())-before, 3)
	equal(t, "summary", r.Summary, "Approve 3 purchase orders, 16,426.052 BHD")
	contains(t, strings.Join(r.Warnings, " "), "different ERP users (controller, manager)")
	w.approve("gulf/manager", r.ProposalID)
	w.drain()
	equal(t, "writes after one signature", w.writes("gulf"), 0)
	w.restart()
	w.approve("gulf/controller", r.ProposalID)
	w.pass(2 * time.Minute)
	w.pass(time.Minute)
	equal(t, "outcomes", len(w.expect("gulf/clerk", r.ProposalID, proposal.Committed).Outcome.Steps), 3)
	equal(t, "orders", w.approvals(numbers...), "Approved Approved Approved")
	equal(t, "sent as", w.callers("gulf"), "manager controller manager")
}

func TestApprovalGivesEachOrderItsOwnOutcome(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	numbers := []string{"PO-000017", "PO-000021", "PO-000020", "PO-000015"}
	r := w.proposed("gulf/clerk", approval, orderList(append(numbers, "PO-9")...))
	contains(t, strings.Join(r.Warnings, " "), "Left out: PO-000015 was never submitted", "Left out: PO-9 does not exist")
	w.approve("gulf/manager", r.ProposalID)
	w.ERPs["gulf"].Inject(fno.Fault{Set: "approve_work_item", Fault: fno.Refuse})
	w.ERPs["gulf"].Inject(fno.Fault{Set: "approve_work_item", Fault: fno.Drop})
	w.drain()
	w.pass(time.Minute)
	w.pass(time.Minute)
	steps := w.expect("gulf/clerk", r.ProposalID, proposal.Partial).Outcome.Steps
	equal(t, "outcomes", len(steps), 5)
	for i, want := range [][]string{
		{"PO-000017", "refused", "business rule"},
		{"PO-000021", "refused", "waits for user controller"},
		{"PO-000020", "written"},
		{"PO-000015", "not_sent", "never submitted"},
		{"PO-9", "not_sent", "does not exist"},
	} {
		contains(t, fmt.Sprint(steps[i]), want...)
	}
	equal(t, "orders", w.approvals(numbers...), "InReview InReview Approved Draft")
}

func TestApprovalIsNeverDoneForAnAssigneeWhoDidNotSign(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.signed("gulf", approval, orderList("PO-000021"))
	w.drain()
	w.expect("gulf/clerk", id, proposal.Failed, "waits for user controller")
	equal(t, "calls", w.callers("gulf"), "")

	id = w.signed("gulf", approval, orderList("PO-000017"))
	item := w.held("gulf", "PurchaseOrderApprovalHeaders", "WorkItemRecId", "PurchaseOrderNumber", "PO-000017")
	w.ok(w.ERPs["gulf"].Put("PurchaseOrderApprovalHeaders", fno.Row{"PurchaseOrderNumber": "PO-000017", "LegalEntity": "bhmf", "WorkItemRecId": item, "ApprovalUser": "controller"}))
	w.drain()
	w.expect("gulf/clerk", id, proposal.Failed, "assigned to user controller")
	equal(t, "orders", w.approvals("PO-000021", "PO-000017"), "InReview InReview")
}

func TestApprovalLeavesTheWorkflowsLaterStepsToIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ERPs["gulf"].Configure(fno.Settings{FinalApprover: "controller"})
	w.ERPs["gulf"].Inject(fno.Fault{Set: "approve_work_item", Fault: fno.CommitThenDrop})
	id := w.signed("gulf", approval, orderList("PO-000017"))
	w.drain()
	w.pass(time.Minute)
	w.pass(time.Minute)
	w.expect("gulf/clerk", id, proposal.Partial, "further steps")
	equal(t, "waits for", w.held("gulf", "PurchaseOrderApprovalHeaders", "ApprovalUser", "PurchaseOrderNumber", "PO-000017"), "controller")
}

func TestServiceToolsOutwaitTheWorkflowsBatchJob(t *testing.T) {
	t.Parallel()
	for _, c := range serviceCases {
		t.Run(c.operation, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.ERPs["acme"].Configure(fno.Settings{WorkflowDelayMS: 1_800_000})
			id := w.signed("acme", c.tool, c.args)
			w.drain()
			equal(t, "calls", w.callers("acme"), c.sender)
			w.restart()
			w.pass(10 * time.Minute)
			w.pass(10 * time.Minute)
			if c.tool == approval {
				w.expect("clerk", id, proposal.Executing, "batch job has yet to show", "do not propose this again")
				equal(t, "order", c.effect(w, "usmf"), c.before)
				equal(t, "records of the wait", len(w.log("acme", "proposal.waiting")), 1)
			} else { // The contract has the call itself make what is read back.
				w.expect("clerk", id, proposal.Committed)
			}
			w.pass(11 * time.Minute)
			w.expect("clerk", id, proposal.Committed)
			equal(t, "effect", c.effect(w, "usmf"), c.after)
			equal(t, "further calls", w.callers("acme"), "")
		})
	}
}

func TestApprovalGivesAStalledWorkflowAnHour(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ERPs["gulf"].Configure(fno.Settings{WorkflowDelayMS: 86_400_000})
	id := w.signed("gulf", approval, orderList("PO-000017", "PO-000020"))
	w.drain()
	equal(t, "calls, neither of which waits for the other's result", w.callers("gulf"), "manager manager")
	w.pass(59 * time.Minute)
	w.expect("gulf/clerk", id, proposal.Executing)
	w.pass(11 * time.Minute)
	w.expect("gulf/clerk", id, proposal.Partial, "recorded the approval", "stalled")
	equal(t, "calls", w.callers("gulf"), "manager manager")
}

func TestApprovalInMixedCurrenciesTakesTheStrictestRule(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	contains(t, w.proposed("gulf/clerk", approval, orderList("PO-000017")).Awaiting, "1 person")
	r := w.proposed("gulf/clerk", approval, orderList("PO-000017", "PO-000022"))
	contains(t, r.Awaiting, "2 people")
	contains(t, r.Summary, "637.130 BHD and 7,510.26 USD")
}
