package fno_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"countersign/internal/sim/fno"
)

const contract = "/api/services/Countersign/CountersignService/"

func (e erp) call(operation, key, members string) reply {
	return e.post(contract+operation, fmt.Sprintf(`{"_request":{"ReceiptKey":%q,"Company":"usmf",%s}}`, key, members))
}

// draft adds an order of 2.50 under change management.
func (e erp) draft() erp {
	e.post(orders, `{"OrderVendorAccountNumber":"A&B/3"}`).want(201)
	e.changeset(addLine("A1")).want(200, "201 Created")
	return e
}

func submitting(total string) string {
	return `"DocumentType":"PurchaseOrder","DocumentNumber":"PO-000001","ExpectedLineCount":1,"ExpectedTotal":` + total + `,"Comment":"x"`
}

func TestReceiptsOutliveTheirCauseAndARestart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "erp.jsonl")
	e := open(t, file).seed().as("clerk")
	early := e.call("submitToWorkflow", "K1", submitting("2.5")).want(200, `"Refused"`, "does not exist")
	e.as("admin").draft()
	e.call("submitToWorkflow", "K2", submitting("2.6")).want(200, `"Refused"`, "expected lines")
	done := e.call("submitToWorkflow", "K3", submitting("2.50")).want(200, `"Done"`, `"$id"`, `"DocumentNumber":"PO-000001"`)
	equal(t, e.Close(), nil)

	e = open(t, file).as("clerk")
	equal(t, e.call("submitToWorkflow", "K1", submitting("2.5")).body, early.body)
	equal(t, e.call("submitToWorkflow", "K3", submitting("2.5")).body, done.body)
	e.call("submitToWorkflow", "K3", submitting("9")).want(500, "another request", "ExceptionType", "ActivityId")
	e.call("submitToWorkflow", "K4", submitting("2.5")).want(200, `"Refused"`, "only a draft")
	equal(t, column(e.Rows("WorkflowWorkItems"), "UserId"), "Admin")
}

func TestOnlyTheAssigneeApproves(t *testing.T) {
	e := start(t).draft()
	e.as("clerk").call("submitToWorkflow", "K1", submitting("2.5")).want(200, `"Done"`)
	item := `"PurchaseOrderNumber":"PO-000001","Comment":"x","WorkItemRecId":` + column(e.Rows("PurchaseOrderApprovalHeaders"), "WorkItemRecId")
	e.as("viewer").call("approveWorkItem", "K2", item).want(403)
	e.as("clerk").call("approveWorkItem", "K2", item).want(200, `"Refused"`, "assigned to user Admin")
	e.call("approveWorkItem", "K3", item+"0").want(200, `"Refused"`, "no pending work item")
	e.as("clerk").post(contract+"approveWorkItem", `{"_request":{"ReceiptKey":"K4","Company":"demf",`+item+`}}`).want(200, "no access")
	equal(t, column(e.Rows(orders), "DocumentApprovalStatus"), "InReview")
	e.call("approveWorkItem", "K5", item).want(200, `"Done"`)
	equal(t, column(e.Rows(orders), "DocumentApprovalStatus"), "Approved")
	equal(t, column(e.Rows("WorkflowWorkItems"), "Status"), "Completed")
}

func TestPostingChecksTotalsPeriodAndBalance(t *testing.T) {
	e := start(t)
	e.put("Ledgers", fno.Row{"LegalEntityId": "USMF", "FiscalCalendar": "F"})
	e.put("FiscalPeriods", fno.Row{"Calendar": "F", "FiscalYear": "2026", "PeriodName": "1", "Type": "Operating", "StartDate": "2026-01-01", "EndDate": "2026-01-31"})
	period := func(status string) {
		e.put("LedgerFiscalPeriods", fno.Row{"LegalEntityId": "USMF", "LedgerName": "USMF", "Calendar": "F", "YearName": "2026", "PeriodName": "1", "PeriodStatus": status, "LedgerAccessLevel": "All"})
	}
	line := func(n int, side string, amount int) {
		e.put("LedgerJournalLines", fno.Row{
			"JournalBatchNumber": "J", "LineNumber": n, side: amount, "Voucher": "V", "TransDate": "2026-01-15",
			"AccountType": "Vend", "AccountDisplayValue": "V-1", "CurrencyCode": "USD",
		})
	}
	post := func(key string, credit int) reply {
		return e.call("postJournal", key, fmt.Sprintf(`"JournalBatchNumber":"J","ExpectedLineCount":2,"ExpectedTotalDebit":5,"ExpectedTotalCredit":%d`, credit))
	}
	e.put("LedgerJournalHeaders", fno.Row{"JournalBatchNumber": "J"})
	line(1, "DebitAmount", 5)
	line(2, "CreditAmount", 4)
	period("Closed")
	post("K1", 5).want(200, "expected lines")
	post("K2", 4).want(200, "2026-01-15 is not open")
	period("Open")
	post("K3", 4).want(200, "do not balance")
	line(2, "CreditAmount", 5)
	post("K4", 5).want(200, `"Done"`)
	post("K5", 5).want(200, "already posted")
}

func TestServicesDescribeThemselvesAndRefuseBadRequests(t *testing.T) {
	e := start(t)
	e.get("/api/services").want(200, "ServiceGroups", "Countersign", "UserSessionService", "Rebates")
	e.get("/api/services/Rebates/RebateService/closeAgreement").want(200, "_request")
	e.get("/api/services/Countersign").want(200, "CountersignService")
	e.get(contract).want(200, "Operations", "cancelInvoice")
	e.get(contract+"postJournal").want(200, "_request")
	e.post(contract+"post", "{}").want(404, "No HTTP resource")
	e.as("viewer").post("/api/services/UserSessionService/AifUserSessionService/GetUserSessionInfo", "").want(200, `"UserId":"viewer"`)
	e.post(contract+"postJournal", `{"request":{}}`).want(500, "_request")
	e.call("submitToWorkflow", "", submitting("1")).want(500, "ReceiptKey")
	e.call("submitToWorkflow", "K", submitting(`"1"`)).want(500, "ExpectedTotal")
	e.call("submitToWorkflow", "K", submitting("1")+`,"Force":true`).want(500, "Force")
	e.call("submitToWorkflow", "K", strings.Replace(submitting("1"), "PurchaseOrder", "Memo", 1)).want(200, `"Refused"`)
}
