package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"

	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/dynamics"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
	"countersign/internal/store"
)

// choose picks an option of the form for a new freeze.
func (b *browser) choose(name, value string) {
	b.w.t.Helper()
	inBrowser(b, chromedp.Evaluate[string](`document.querySelector("#new-freeze").elements.`+name+`.value = "`+value+`"`))
}

func TestConsolePagesOfAFreeze(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b := w.browser()
	b.signIn("operator")
	b.follow(`nav [href$="/operations"]`)
	b.inspect("operations-empty", "Nothing is frozen", "Nothing is in doubt")
	w.inDoubt(orderHeaders)
	p := w.propose("clerk", order(30))

	b.choose("scope", "user")
	b.fill("[name=user]", "clerk@acme.example")
	b.fill("[name=reason]", "The laptop was reported stolen")
	b.click("#freeze")
	b.text("[role=alert]")
	b.inspect("operations-refused", "named by object id")
	b.choose("scope", "agent")
	b.choose("writes_only", "yes")
	b.follow("#freeze")
	equal(t, "reads stopped", w.readIsFrozen("clerk"), false)
	w.ok(w.freeze("operator", personTarget("controller")))
	b.inspectAt(b.home+"/operations", "operations", demo.AgentClient, "Demo agent", "Writes only", "reported stolen", "In doubt")

	b.signIn("controller")
	b.inspectAt(p.ApprovalURL, "proposal-signer-frozen", "frozen your account")
	b.signIn("manager")
	b.inspectAt(p.ApprovalURL, "proposal-frozen", "Sending is frozen", "Approve with passkey")
	b.click(".software")
	b.outcome(proposal.Approved)
	w.drain()
	b.inspectAt(p.ApprovalURL, "proposal-held", "has frozen", "do not propose this again")

	b.signIn("operator")
	b.open(b.home + "/operations")
	b.follow(`[aria-label*="writes of agent"]`)
	lacks(t, b.text("#freezes"), demo.AgentClient)
	w.drain()
	w.ok(w.ERPs["acme"].ConfirmOrder("usmf", w.expect("clerk", p.ProposalID, proposal.Committed).Outcome.DocumentNumber))
	w.drain()
	b.inspectAt(p.ApprovalURL, "proposal-confirmed", "Latest status", "Confirmed")
}

func TestConsolePagesOfADoubt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b, quantity := w.browser(), 0
	b.signIn("operator")
	openDoubt := func() *proposal.Proposal {
		quantity++
		p := w.propose("clerk", order(quantity))
		w.approve("manager", p.ProposalID)
		w.ERPs["acme"].Inject(fno.Fault{Set: orderHeaders, Method: "POST", Fault: "drop"})
		w.drain()
		b.open(p.ApprovalURL)
		return must(w.App.Book.Get(t.Context(), "acme", p.ProposalID))
	}
	p := openDoubt()
	contains(t, b.text(".doubt"), p.Plan.Marker, "USMF", p.Progress.Steps[0].RequestID)
	b.inspect("doubt")
	b.click("#absent summary")
	b.fill("#absent [name=reason]", "No order has this marker")
	b.click("#absent .software")
	b.outcome(proposal.Failed)
	b.inspect("doubt-absent", "Doubt closed by Otto Operator: not there", "No order has this marker")

	b.enrol()
	openDoubt()
	b.click("#present summary")
	b.fill("[name=document_number]", "PO-000777")
	b.fill("#present [name=reason]", "The header is there")
	b.inspect("doubt-closing", "Never sent")
	b.click("#present .primary")
	b.outcome(proposal.Partial)
	b.inspect("doubt-present", "there as PO-000777")

	p = openDoubt()
	w.sql(`UPDATE proposals SET content = CAST('{}' AS BLOB) WHERE id = $1`, p.ID)
	b.inspectAt(b.location(), "doubt-damaged", "cannot be trusted", p.Progress.Steps[0].RequestID)
	b.click("#absent summary")
	b.fill("#absent [name=reason]", "No order has the marker from the audit log")
	b.click("#absent .software")
	b.text("#ended")
	b.inspect("doubt-damaged-closed")
}

// The plan is made by hand, so that one page shows every part that a plan can have.
func TestConsolePagesOfAPlanWithEveryPart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b, book := w.browser(), w.App.Book
	c := must(book.Get(t.Context(), "acme", w.propose("clerk", order(1)).ProposalID)).Content
	step := proposal.Step{Name: "Approve item 1", Actor: "manager", Changes: []dynamics.Change{
		{Method: "POST", Service: "Group/Items/complete", Company: "usmf", Body: dynamics.Fields{"Outcome": dynamics.Text("Approve")}},
	}}
	c.SendAs, c.Summary.Lines = config.AsApprover, nil
	c.Summary.Changes = []proposal.Change{{Label: "IBAN", Before: "DE89370400440532013000", After: "GB29NWBK60161331926819"}, {Label: "SWIFT code", After: "NWBKGB2L"}}
	c.Plan = proposal.Plan{Marker: c.Plan.Marker, Independent: true, Steps: []proposal.Step{step}, LeftOut: []proposal.StepOutcome{
		{Name: "Approve item 3", State: proposal.NotSent, Message: "It is above the limit."},
	}}
	p, _, err := book.Propose(t.Context(), proposal.Intent{Tenant: book.Config.Tenants["acme"], Proposer: c.Proposer, Fingerprint: "by hand"}, c, "")
	w.ok(err)
	b.signIn("manager")
	b.open(book.Config.ApprovalURL("acme", p.ID))
	b.click(".exact summary")
	b.inspect("plan", "DE89370400440532013000", "GB29NWBK60161331926819", "Empty", "Approve item 3: It is above the limit.",
		"approver's own act", "The approver who signs it", "knows as manager", "POST service Group/Items/complete")

	for _, state := range []proposal.State{proposal.Approved, proposal.Executing, proposal.Partial} {
		must(book.Update(t.Context(), "acme", p.ID, func(_ *store.Tx, p *proposal.Proposal) (*proposal.Move, error) {
			p.Progress.Outcome = proposal.Outcome{Message: "Only some steps were done.", Steps: append([]proposal.StepOutcome{
				{Name: step.Name, State: proposal.Written}, {Name: "Approve item 2", State: proposal.Refused, Message: "It was recalled."},
			}, c.Plan.LeftOut...)}
			return &proposal.Move{To: state}, nil
		}))
	}
	b.inspectAt(b.location(), "plan-outcomes", "Written", "Not done", "Approve item 2: It was recalled.", "Not sent")
}
