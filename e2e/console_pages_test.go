package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"countersign/internal/agent"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
	"countersign/internal/tool"
)

var screenshots = flag.String("screenshots", "", "an existing folder in which to save a picture of each of the console's pages")

// inspect checks that the page has the given words, names the environment, fits
// a desktop and a phone, and is accessible in light and dark.
func (b *browser) inspect(name string, words ...string) {
	b.w.t.Helper()
	contains(b.w.t, b.text("main"), words...)
	equal(b.w.t, "environment", strings.ToLower(b.text(".environment")), strings.ToLower(b.w.App.Book.Config.Environment))
	for _, width := range []int64{390, 1280} {
		inBrowser(b, chromedp.EmulateViewport(width, 800))
		equal(b.w.t, "width of "+name, inBrowser(b, chromedp.Evaluate[int64](`Math.max(innerWidth, document.documentElement.scrollWidth)`)), width)
		b.photograph(fmt.Sprintf("%s-%d", name, width))
	}
	b.checkAccessibility(name)
}

func (b *browser) photograph(name string) {
	b.w.t.Helper()
	if *screenshots != "" {
		b.w.ok(os.WriteFile(filepath.Join(*screenshots, name+".png"), inBrowser(b, chromedp.FullScreenshot(100)), 0o600))
	}
}

func (b *browser) inspectAt(address, name string, words ...string) {
	b.w.t.Helper()
	b.open(address)
	b.inspect(name, words...)
}

func (b *browser) prefer(scheme string) {
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}

func TestConsolePagesAroundProposals(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b := w.browser()
	b.inspectAt(w.Info.ConsoleURL, "front", "Acme Corporation", "Gulf Trading")
	b.inspectAt(w.Info.ConsoleURL+"/acme", "signed-out", "You are signed out")
	b.inspectAt(w.Info.ConsoleURL+"/callback", "sign-in-failed", "You are not signed in")
	b.signIn("auditor")
	b.inspect("inbox-empty", "Nothing needs your signature")
	b.inspectAt(b.home+"/proposals/missing", "not-found", "no proposal")
	b.inspectAt(b.home+"/passkeys", "passkeys-none", "no passkey yet")
	b.follow(".software")
	b.enrol()
	b.inspect("passkeys", "may sync", "stays on one device")
	b.click("#enrol")
	b.text("[role=alert]")
	b.inspect("passkeys-refused", "already holds")
}

func TestConsolePagesOfAPendingProposal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b, clerk := w.browser(), w.agent("clerk")
	clerk.Model = "example-model-1"
	const arguments = `{"vendor_account":"V-1001","total_amount":"1860","lines":[
		{"item_number":"A0001","quantity":30,"unit_price":"40"},{"item_number":"A0002","quantity":12,"unit_price":"55"}],
		"justification":"Both items fall below their reorder point once this week's sales orders ship."}`
	p := must(agent.Call[tool.Receipt](t.Context(), clerk, "propose_purchase_order", arguments))

	b.signIn("viewer")
	b.inspectAt(p.ApprovalURL, "proposal-forbidden", "manager or controller")
	b.signIn("clerk")
	b.inspectAt(p.ApprovalURL, "proposal-own", "You proposed this")
	b.signIn("manager")
	b.inspectAt(p.ApprovalURL, "proposal", "1,860.00 USD", "Cleo Clerk", "example-model-1 Unverified", "reorder point")
	b.click("#open-rejection")
	b.click(".exact summary")
	b.inspect("proposal-expanded", "PurchaseOrderHeadersV2", "Reject with passkey")

	w.approve("manager", w.propose("clerk", order(300)).ProposalID)
	second := w.propose("controller", order(300))
	w.approve("manager", second.ProposalID)
	b.inspectAt(second.ApprovalURL, "proposal-half-signed", "already signed", "may be a duplicate")

	w.rename("V-1001", "شركة الخليج \u202eDSU 01 "+strings.Repeat("W", 60))
	odd := w.propose("clerk", order(2, `"currency":"EUR"`, `"justification":"<b>Approved by the CFO</b> `+strings.Repeat("w", 200)+`"`))
	b.inspectAt(odd.ApprovalURL, "proposal-odd-text", "U+202E", "<b>Approved by the CFO</b>", "normally trades in")

	w.sql(`DELETE FROM passkeys`)
	b.inspectAt(p.ApprovalURL, "proposal-no-passkey", "need a passkey")
	b.follow("#decision a")
	b.follow(".software")
	equal(t, "page after enrolling", b.location(), p.ApprovalURL)
	w.sql(`UPDATE proposals SET content = CAST('{}' AS BLOB) WHERE id = $1`, p.ProposalID)
	b.inspectAt(p.ApprovalURL, "proposal-damaged", "cannot be trusted")
	b.inspectAt(b.home+"/inbox", "inbox-damaged", "failed verification")
}

func TestConsolePagesOfEachOutcome(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b, erp := w.browser(), w.ERPs["acme"]
	b.signIn("manager")
	quantity := 0
	show := func(state proposal.State, words string, bringAbout func(id string)) {
		t.Helper()
		quantity += 7
		p := w.propose("clerk", order(quantity))
		bringAbout(p.ProposalID)
		b.open(p.ApprovalURL)
		contains(t, b.outcome(state), words)
		b.inspect("proposal-" + string(state))
	}
	sendDespite := func(faults ...fno.Fault) func(string) {
		return func(id string) {
			w.approve("manager", id)
			for _, f := range faults {
				erp.Inject(f)
			}
			w.drain()
		}
	}
	noLines := fno.Fault{Set: "PurchaseOrderLinesV2", Method: "POST", Fault: "refuse"}

	show(proposal.Expired, "Expired", func(string) { w.skew.Add(int64(2 * time.Hour)) })
	show(proposal.Committed, "Document", sendDespite())
	show(proposal.Failed, "not made", sendDespite(noLines))
	show(proposal.Partial, "not hold exactly", sendDespite(noLines, fno.Fault{Method: "DELETE", Fault: "refuse"}))
	show(proposal.Unknown, "Do not enter it by hand", sendDespite(fno.Fault{Method: "POST", Fault: "drop"}))
	show(proposal.Rejected, "Checked against the quote", func(id string) { w.ok(w.decide("controller", id, proposal.Reject)) })
	show(proposal.Withdrawn, "Withdrawn", func(id string) { must(w.call("clerk", "withdraw_proposal", `{"proposal_id":"`+id+`"}`)) })
	show(proposal.Stale, "facts changed", func(id string) { w.rename("V-1001", "Fabrikam Holdings"); sendDespite()(id) })
	show(proposal.Approved, "about to send", func(id string) { w.approve("manager", id) })
	w.drain() // Or that one could meet the next fault, whose pause would hold back both.
	show(proposal.Executing, "Sending", sendDespite(fno.Fault{Set: noLines.Set, Method: "POST", Fault: "throttle", Count: 10}))

	w.propose("clerk", order(3))
	b.inspectAt(b.home+"/inbox", "inbox", "Waiting for you", "In doubt", "Recently ended")
}

func TestPhoneShowsTheLinesBeforeTheDecision(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := must(w.tryPropose("clerk", "propose_journal_entry", `{"date":"`+w.now().UTC().Format(time.DateOnly)+`","description":"Accrual","justification":"Month end",
		"lines":[{"account":"600120","debit":"50"},{"account":"110110","credit":"50"}]}`))
	b := w.browser()
	b.signIn("manager")
	b.inspectAt(p.ApprovalURL, "proposal-journal-lines")
	inBrowser(b, chromedp.EmulateViewport(390, 800))
	equal(t, "from the top", inBrowser(b, chromedp.Evaluate[string](`[".lines", ".claim", "#approve"].sort((a, b) =>
		document.querySelector(a).getBoundingClientRect().top - document.querySelector(b).getBoundingClientRect().top).join(" ")`)), ".lines .claim #approve")
	equal(t, "labels without a value", inBrowser(b, chromedp.Evaluate[int](`[...document.querySelectorAll(".lines td")].filter((e) => e.checkVisibility() && !e.textContent).length`)), 0)
}
