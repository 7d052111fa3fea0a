package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/sim/fno"
)

// requisitionFor stores a requisition with a line for each company, and returns the arguments that read it.
func (w *world) requisitionFor(number string, companies ...string) string {
	erp := w.ERPs["acme"]
	w.ok(erp.Put("PurchaseRequisitionHeaders", fno.Row{"RequisitionNumber": number}))
	for i, company := range companies {
		w.ok(erp.Put("PurchaseRequisitionLines", fno.Row{
			"RequisitionNumber": number, "RequisitionLineNumber": i + 1, "BuyingLegalEntityId": company, "CurrencyCode": "USD", "LineAmount": 10,
		}))
	}
	return fmt.Sprintf(`{"requisition_number":%q}`, number)
}

func TestARequisitionIsVisibleOnlyWithAllItsCompanies(t *testing.T) {
	t.Parallel()
	const get = "get_purchase_requisition"
	w := newWorld(t)
	contains(t, must(w.call("viewer", get, `{"requisition_number":"000003"}`)),
		`"title":"Laptops and chairs for finance, Columbus","status":"in_review"`, `"totals":[{"currency":"USD","total":"4017.00"}],"line_count":2`)
	equal(t, "requests", len(w.ERPs["acme"].Requests()), 1)

	both, german := w.requisitionFor("BOTH", "USMF", "DEMF"), w.requisitionFor("GERMAN", "DEMF")
	contains(t, must(w.call("clerk", get, both)), `"total":"20.00"`, `"company":"demf"`)
	w.ok(w.ERPs["acme"].Put("PurchaseRequisitionLines", fno.Row{"RequisitionNumber": "BOTH", "RequisitionLineNumber": 2, "LineStatus": "Cancelled"}))
	contains(t, must(w.call("clerk", get, both)), `"total":"10.00"`, `"status":"canceled"`)
	_, err := w.call("clerk", get, german)
	refused(t, err, fault.InvalidInput, "company", "demf")
	contains(t, must(w.call("clerk", get, `{"requisition_number":"german","company":"demf"}`)), `{"company":"demf"`)

	hidden := func(who, arguments string) {
		t.Helper()
		_, err := w.call(who, get, arguments)
		refused(t, err, fault.NotFound, "There is no requisition")
	}
	hidden("viewer", both)
	hidden("viewer", german)
	hidden("gulf/clerk", both)
	hidden("clerk", w.requisitionFor("EMPTY"))
	hidden("clerk", w.requisitionFor("BLANK", "USMF", ""))
	hidden("clerk", `{"requisition_number":"NONE"}`)

	w.ERPs["acme"].Inject(fno.Fault{Fault: fno.IgnoreFilter})
	_, err = w.call("viewer", get, `{"requisition_number":"000003"}`)
	refused(t, err, fault.Unavailable, "discarded")

	// A grant is not enough where the policy refuses.
	rules := filepath.Join(t.TempDir(), "policy.cedar")
	w.ok(os.WriteFile(rules, []byte(`@id("usa") permit (principal, action, resource) when { context.company == "usmf" };`), 0o600))
	w.restart(configured(func(c *config.Config) { c.PolicyFile = rules }))
	contains(t, must(w.call("clerk", get, `{"requisition_number":"000003"}`)), "Laptops")
	hidden("clerk", both)
}

func TestSearchProposalsFindsOnlyOnesOwn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	search := func(who, arguments string) (ids, cursor string) {
		var found struct {
			Proposals []struct {
				ID string `json:"proposal_id"`
			} `json:"proposals"`
			Cursor string `json:"cursor"`
		}
		w.ok(json.Unmarshal([]byte(must(w.call(who, "search_proposals", arguments))), &found))
		for _, p := range found.Proposals {
			ids += p.ID + " "
		}
		return strings.TrimSpace(ids), found.Cursor
	}
	finds := func(who, arguments string, want ...string) {
		t.Helper()
		got, _ := search(who, arguments)
		equal(t, who+" "+arguments, got, strings.Join(want, " "))
	}
	done := w.propose("clerk", order(1)).ProposalID
	w.approve("manager", done)
	w.pass(time.Second)
	waiting := w.propose("clerk", order(2)).ProposalID

	finds("clerk", `{}`, waiting, done)
	finds("clerk", `{"state":"open"}`, waiting)
	finds("clerk", `{"state":"committed"}`, done)
	finds("clerk", `{"state":"expired"}`)
	finds("clerk", fmt.Sprintf(`{"document_number":%q}`, w.orders("acme")[0]["PurchaseOrderNumber"]), done)
	finds("clerk", strings.ToLower(fmt.Sprintf(`{"document_number":%q}`, w.orders("acme")[0]["PurchaseOrderNumber"])), done)
	finds("manager", `{}`)
	finds("gulf/clerk", `{}`)

	w.skew.Add(int64(16 * time.Minute)) // With no sweep.
	finds("clerk", `{"state":"open"}`)
	finds("clerk", `{"state":"expired"}`, waiting)

	for n := range 19 {
		w.pass(time.Minute)
		w.propose("clerk", order(3+n))
	}
	_, cursor := search("clerk", `{}`)
	finds("clerk", fmt.Sprintf(`{"cursor":%q}`, cursor), done)
}
