package e2e

import (
	"encoding/csv"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/proposal"
)

func (w *world) auditPage(who, path string, status int) string {
	w.t.Helper()
	got, body, err := w.visit(who).Get(w.t.Context(), "/audit"+path)
	w.ok(err)
	equal(w.t, "status of "+path, got, status)
	return string(body)
}

// recordPath returns the explorer's path to the newest record that matches q.
func (w *world) recordPath(q audit.Query) string {
	return fmt.Sprint("/records/", must(w.App.Book.Log.Search(w.t.Context(), "acme", q, 1))[0].Seq)
}

func TestExplorerIsForAuditorsAndTheirCompanies(t *testing.T) {
	t.Parallel()
	w := newWorld(t, configured(func(c *config.Config) {
		for i, g := range c.Tenants["acme"].Grants {
			if g.Role == "auditor" {
				c.Tenants["acme"].Grants[i].Companies = []config.CompanyID{"demf"}
			}
		}
	}))
	hidden, shown := w.sent(1), w.propose("clerk", order(2, `"company":"demf"`)).ProposalID
	_, err := w.call("clerk", "get_sales_order_status", `{"company":"usmf","about":"`+hidden+`"}`)
	refused(t, err, "invalid_input")
	record, period := w.recordPath(audit.Query{Proposal: hidden}), "/pack?from=2000-01-01&to=2999-01-01"
	for _, path := range []string{"", record, "/export/records.csv", "/export/log.jsonl", period} {
		w.auditPage("operator", path, 403)
	}
	for _, path := range []string{"/export/records.csv", "/export/records.jsonl", period} {
		file := w.auditPage("auditor", path, 200)
		contains(t, file, shown)
		lacks(t, file, hidden)
		lacks(t, w.auditPage("gulf/auditor", path, 200), shown)
	}
	contains(t, w.auditPage("auditor", "?proposal="+hidden, 200), "No record matches")
	w.auditPage("auditor", record, 404)
	w.auditPage("auditor", "/pack?proposal="+hidden, 404)
	w.auditPage("auditor", "/export/log.jsonl", 403)
	w.auditPage("auditor", "?from=yesterday", 400)
	outcomes := map[string]int{}
	for _, r := range w.log("acme", "audit.search", "audit.chain", "audit.export", "audit.pack") {
		outcomes[r.Outcome]++
	}
	equal(t, "readings", fmt.Sprint(outcomes), "map[forbidden:6 not_found:2 ok:4]")
}

func TestExplorerListsAreSafeAndChainsVerified(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	number := w.expect("clerk", w.sent(1), proposal.Committed).Outcome.DocumentNumber
	must(w.tryPropose("clerk", "propose_vendor_bank_change", newIBAN))
	w.ok(w.App.Book.Log.Append(t.Context(), "acme", &audit.Record{Event: "tool.call", Tool: "=SUM(A1)<b>", Detail: "Pay DE89 3704 0044 0532 0130 00"}))
	list, sheet := w.auditPage("auditor", "", 200), w.auditPage("auditor", "/export/records.csv", 200)
	contains(t, list, "****")
	lacks(t, list+sheet, "3704 0044", "0532 0130", "WEST1234") // Longer than a time or an id could hold by chance.
	lacks(t, list, "<b>")
	contains(t, fmt.Sprintf("%q", must(csv.NewReader(strings.NewReader(sheet)).ReadAll())), `"'=SUM(A1)<b>"`)
	w.ok(w.verifyEvidence(w.auditPage("auditor", "/export/log.jsonl", 200)))

	record := w.recordPath(audit.Query{Document: number})
	contains(t, w.auditPage("auditor", "?document="+url.QueryEscape(number), 200), record, "proposal.committed")
	contains(t, w.auditPage("auditor", record, 200), "proposal.created", "proposal.decided", "proposal.sending", "passkey signatures (1)")
	w.sql(`UPDATE audit_batches SET records = CAST(replace(CAST(records AS TEXT), 'A0001', 'A0002') AS BLOB)`)
	contains(t, w.auditPage("auditor", record, 200), "fail verification")
}

func TestExplorerInABrowser(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.sent(12)
	number := w.expect("clerk", id, proposal.Committed).Outcome.DocumentNumber
	_, err := w.tryPropose("viewer", "propose_purchase_order", order(1))
	refused(t, err, "forbidden")
	b := w.browser()
	b.signIn("auditor")
	b.open(b.home + "/audit")
	b.inspect("audit")
	b.fill("[name=document]", number)
	b.follow("#search")
	b.follow("#records a")
	contains(t, b.text("#verdict"), "passkey signatures")
	b.inspect("audit-chain")
	pack := filepath.Join(t.TempDir(), "pack.html")
	w.ok(os.WriteFile(pack, []byte(w.auditPage("auditor", "/pack?proposal="+id, 200)), 0o600))
	b.open("file://" + pack)
	contains(t, b.text("body"), number)
	lacks(t, b.text("body"), `"manifest"`)
	for _, width := range []int64{390, 1280} {
		inBrowser(b, chromedp.EmulateViewport(width, 800))
		equal(t, "width of the pack", inBrowser(b, chromedp.Evaluate[int64](`Math.max(innerWidth, document.documentElement.scrollWidth)`)), width)
		b.photograph(fmt.Sprint("audit-pack-", width))
	}
}
