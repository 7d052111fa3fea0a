package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/proposal"
)

// pick chooses the option of a menu whose text has the given words.
func (b *browser) pick(menu, words string) {
	b.w.t.Helper()
	inBrowser(b, chromedp.Evaluate[bool](fmt.Sprintf(`[...document.querySelector("[name=%s]").options].find((o) => o.text.includes(%q)).selected = true`, menu, words)))
}

// arriveAt waits until a page has loaded and its script has run.
func (b *browser) arriveAt(address string) {
	b.w.t.Helper()
	for giveUp := time.Now().Add(patience); time.Now().Before(giveUp); {
		// A question that meets the change of page fails, and is asked again.
		if there, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf(`location.href === %q && document.readyState === "complete"`, address))); there {
			return
		}
	}
	b.w.t.Fatalf("the browser is at %s, not at %s", b.location(), address)
}

func TestBrowserQuorumOfTwoAfterASplit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.propose("clerk", order(200))
	b, p := w.browser(), w.propose("clerk", order(100))
	b.signIn("manager")
	b.enrol()
	b.approve(p.ApprovalURL)
	b.inspect("proposal-split", "Possible split", "counts as 12,000.00 USD", "1 of 2 signed", "already signed")
	w.drain()
	equal(t, "writes after one signature", w.writes("acme"), 0)

	b.signIn("controller")
	b.enrol()
	b.approve(p.ApprovalURL)
	w.drain()
	number := b.documentNumber()
	contains(t, b.text("#history"), "Approved by Morgan Manager", "Approved by Connie Controller", number)
	w.expect("clerk", p.ProposalID, proposal.Committed, number)
}

func TestBrowserCountsDownToExpiry(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b, p := w.browser(), w.propose("clerk", order(1))
	b.signIn("manager")
	w.pass(14 * time.Minute)
	b.open(p.ApprovalURL)
	shown := b.text("[data-deadline].urgent")
	contains(t, shown, " s left")
	inBrowser(b, chromedp.Poll[bool](fmt.Sprintf(`document.querySelector("[data-deadline]").innerText !== %q`, shown), chromedp.WithPollingTimeout(patience)))

	w.pass(time.Minute)
	contains(t, b.outcome(proposal.Expired), "Nothing was sent")
	lacks(t, b.text("main"), "Approve with passkey")
	equal(t, "writes", w.writes("acme"), 0)
}

func TestBrowserDelegation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withPasskeys("viewer")
	b, p := w.browser(), w.propose("clerk", order(30))
	b.signIn("manager")
	b.enrol()
	b.follow(`nav [href$="/delegations"]`)
	// Until tomorrow, so that midnight cannot end it.
	tomorrow := `document.querySelector("[name=last]").stepUp(); true`
	inBrowser(b, chromedp.Evaluate[bool](tomorrow))
	b.pick("person", "viewer")
	b.fill("[name=limit]", "5,000")
	b.click("#delegate")
	contains(t, b.text("form [role=alert]"), "limit")
	inBrowser(b, chromedp.Evaluate[string](`document.querySelector("[name=limit]").value = "5000"`))
	b.follow("#delegate")
	b.pick("person", "by object id")
	b.fill("[name=object_id]", w.principal("auditor").ObjectID)
	inBrowser(b, chromedp.Evaluate[bool](tomorrow))
	b.follow("#delegate")
	b.inspect("delegations", "viewer stands in for Morgan Manager", "In force", "Up to 5000", w.principal("auditor").ObjectID)

	b.signIn("viewer")
	b.follow(".row")
	b.inspect("proposal-deputy", "You sign as deputy for Morgan Manager")
	b.click(".software")
	b.outcome(proposal.Approved)
	w.drain()
	b.documentNumber()
	contains(t, b.text("#history"), "as deputy for Morgan Manager")
	w.expect("clerk", p.ProposalID, proposal.Committed)

	b.inspectAt(b.home+"/delegations", "delegations-held", "no authority to lend")
	b.follow("#delegations button")
	contains(t, b.text("#delegations"), "No delegations")
	refused(t, w.decide("viewer", w.propose("clerk", order(1)).ProposalID, proposal.Approve), fault.Forbidden)
}

func TestBrowserBankChangeFromCallBackToReadBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, acme(func(t *config.Tenant) { t.BankChange.CoolingOff = new(20 * time.Minute) }))
	b, p := w.browser(), must(w.tryPropose("clerk", "propose_vendor_bank_change", newIBAN))
	phone := must(w.App.Book.Get(t.Context(), "acme", p.ProposalID)).Summary.PhoneOnFile
	b.signIn("manager")
	b.enrol()
	b.approve(p.ApprovalURL)

	b.signIn("controller")
	b.enrol()
	b.inspectAt(p.ApprovalURL, "bank-call-back", phone, "the call is required", "GB82WEST12345698765432")
	b.click("#approve")
	equal(t, "the form asks who confirmed", b.focusIsOn("[name=spoke_to]:invalid"), true)
	b.fill("[name=spoke_to]", "Their treasurer")
	b.click("#approve")
	contains(t, b.outcome(proposal.Approved), "cooling off", "19 min left")
	b.inspect("bank-cooling-off", "Rang "+phone, "Confirmed by Their treasurer", "Stop it")
	w.drain()
	equal(t, "writes while cooling off", w.writes("acme"), 0)
	w.pass(20 * time.Minute)
	contains(t, b.outcome(proposal.Committed), "read back")
	contains(t, fmt.Sprint(w.ERPs["acme"].Rows("VendorBankAccounts")), "GB82WEST12345698765432")

	again := must(w.tryPropose("clerk", "propose_vendor_bank_change", strings.Replace(newIBAN, "GB82WEST12345698765432", "GB29NWBK60161331926819", 1)))
	w.approve("manager", again.ProposalID)
	w.approve("controller", again.ProposalID)
	refused(t, w.visit("auditor").Post(t.Context(), "/proposals/"+again.ProposalID+"/stop", map[string]string{"reason": "No"}, nil), fault.Forbidden)
	b.open(again.ApprovalURL)
	b.fill("[name=reason]", "The vendor rang back to deny it")
	b.click("#stop")
	b.outcome(proposal.Withdrawn)
	b.inspect("bank-stopped", "Stopped. Nothing was sent", "rang back to deny it")
	w.pass(20 * time.Minute)
	equal(t, "writes", w.writes("acme"), 1)
}

func TestConsolePagesOfWaiversListsAndTools(t *testing.T) {
	t.Parallel()
	const requisition = "prepare_purchase_requisition"
	w := newWorld(t, acme(func(t *config.Tenant) {
		waived, confirmed := t.ApprovalRules[0], t.ApprovalRules[0]
		waived.Name, waived.Tools, waived.UpTo, waived.Waiver, waived.Approvers = "petty", []string{requisition}, amount(100), config.NoApproval, nil
		confirmed.Name, confirmed.Tools, confirmed.UpTo, confirmed.Waiver = "small", waived.Tools, amount(1000), config.RequesterConfirms
		confirmed.Approvers = []config.Approvers{{Count: 1, Roles: []config.Role{config.Requester}}}
		t.ApprovalRules = append([]config.ApprovalRule{waived, confirmed}, t.ApprovalRules...)
	}))
	w.withPasskeys("clerk")
	draft := func(quantity int) string {
		return must(w.tryPropose("clerk", requisition, fmt.Sprintf(`{"title":"Stock","lines":[{"item_number":"A0001","quantity":%d,"unit_price":"40"}]}`, quantity))).ApprovalURL
	}
	b := w.browser()
	b.signIn("clerk")
	b.inspectAt(draft(1), "proposal-waived", "No approval is needed", "“petty” waives approval")
	b.inspectAt(draft(10), "proposal-confirm", "Confirm with passkey")
	b.click(".software")
	b.outcome(proposal.Approved)
	contains(t, b.text("#history"), "Confirmed by Cleo Clerk")

	w.propose("clerk", order(3))
	w.propose("manager", order(4))
	b.inspectAt(b.home+"/mine", "mine", "120.00", "400.00")
	lacks(t, b.text("main"), "160.00")
	b.pick("tool", "Propose a purchase order")
	b.follow(".filters button")
	contains(t, b.text("#proposals"), "120.00")
	lacks(t, b.text("#proposals"), "400.00")

	b.inspectAt(b.home+"/tools", "tools")
	contains(t, b.text("#"+requisition), "You may", "For clerk, manager, controller", "Up to 100.00 USD", "no approval", "own confirmation", "Above that", "2 people")
	contains(t, b.text("#propose_vendor_bank_change"), "call-back", "72 hours to sign", "cooling off")
	b.signIn("viewer")
	b.open(b.home + "/tools")
	contains(t, b.text("#"+requisition), "Not for you")
	contains(t, b.text("#search_vendors"), "You may")
}

func TestConsoleFiltersAndPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	oldest := w.propose("clerk", order(1, `"company":"demf"`)).ProposalID
	w.ok(w.decide("manager", oldest, proposal.Reject))
	for n := range 50 {
		w.propose("clerk", order(n+1))
	}
	clerk, viewer := w.visit("clerk"), w.visit("viewer")
	for path, want := range map[string]int{
		"/inbox": 51, "/inbox?company=demf": 1, "/inbox?state=rejected": 1, "/inbox?state=pending": 50, "/inbox?tool=propose_journal_entry": 0,
		"/mine": 50, "/mine?page=2": 1, "/mine?state=rejected&company=usmf": 0,
	} {
		_, page, err := clerk.Get(t.Context(), path)
		w.ok(err)
		equal(t, "rows of "+path, strings.Count(string(page), `class="row"`), want)
		equal(t, "a link to older ones on "+path, strings.Contains(string(page), `rel="next"`), path == "/mine")
	}
	for path, want := range map[string]int{
		"/inbox?company=demf": http.StatusBadRequest, "/mine?page=0": http.StatusBadRequest, "/inbox?state=odd": http.StatusBadRequest, "/tools?company=demf": http.StatusForbidden,
	} {
		status, _, err := viewer.Get(t.Context(), path)
		w.ok(err)
		equal(t, "status of "+path, status, want)
	}
}

func TestPulseMovesOnlyForThoseConcerned(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database option) {
		w := newWorld(t, database)
		id := w.propose("clerk", order(1)).ProposalID
		pulses := func() (all []string) {
			for _, q := range [][2]string{{"manager", ""}, {"clerk", id}, {"viewer", ""}, {"viewer", id}, {"gulf/manager", id}} {
				var answer map[string]string
				w.ok(w.visit(q[0]).Post(t.Context(), "/pulse", map[string]string{"proposal": q[1]}, &answer))
				all = append(all, answer["pulse"])
			}
			return all
		}
		before := pulses()
		w.restart()
		equal(t, "pulses from another process", fmt.Sprint(pulses()), fmt.Sprint(before))
		w.approve("manager", id)
		for i, after := range pulses() {
			equal(t, fmt.Sprint("pulse ", i, " moved"), after != before[i], i < 2)
		}
	})
}

func TestConsoleOverviewCounts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.propose("clerk", order(1)).ProposalID
	w.pass(10 * time.Minute)
	w.approve("manager", id)
	_, err := w.tryPropose("viewer", "propose_purchase_order", order(1))
	refused(t, err, fault.Forbidden)
	page := w.pageFor("operator", w.Info.ConsoleURL+"/acme/operations").body
	total := func(title, figure string) string { return title + "</h3>\n  <p class=\"total\">" + figure + "</p>" }
	contains(t, page, total("Calls in the last 24 hours", "2"), total("Refusals in the last 24 hours", "1"), "Median 10 minutes", "<title>≤ 15 min: 1</title>")
}

func TestToolsPageGivesOneRuleForAToolWithNoAmount(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, entry, _ := strings.Cut(w.pageFor("clerk", w.Info.ConsoleURL+"/acme/tools").body, `id="propose_customer_terms_change"`)
	entry, _, _ = strings.Cut(entry, "</li>")
	contains(t, entry, "Always", "2 people")
	lacks(t, entry, "Up to")
}
