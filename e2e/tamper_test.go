package e2e

import (
	"testing"
	"time"

	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
)

func replacing(table, column, old, replacement string) string {
	return "UPDATE " + table + " SET " + column + " = CAST(replace(CAST(" + column + " AS TEXT), '" + old + "', '" + replacement + "') AS BLOB)"
}

func TestTamperingAfterApprovalSendsNothing(t *testing.T) {
	t.Parallel()
	for name, statement := range map[string]string{
		"amount":    replacing("proposals", "content", `"PurchasePrice":10`, `"PurchasePrice":99`),
		"vendor":    replacing("proposals", "content", "V-1001", "V-1002"),
		"tool":      replacing("proposals", "content", "propose_purchase_order", "prepare_purchase_requisition"),
		"company":   "UPDATE proposals SET company = 'demf'",
		"token":     "UPDATE proposals SET token = ''",
		"approver":  replacing("decisions", "body", "Morgan", "Connie"),
		"no signer": "DELETE FROM decisions",
		"no key":    "DELETE FROM passkeys",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			id := w.approved()
			w.sql(statement)
			w.pass(time.Minute)
			w.expect("clerk", id, proposal.Failed)
			equal(t, "recorded attempts", len(w.log("acme", "proposal.failed")), 1)
			equal(t, "writes", w.writes("acme"), 0)
		})
	}
}

func TestTamperedProposalCannotBeSigned(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.propose("clerk", threeLines).ProposalID
	manager := w.visit("manager")
	answer := must(manager.Sign(t.Context(), id, proposal.Approve, ""))
	w.sql(replacing("proposals", "content", "V-1001", "V-1002"))
	_, err := manager.Submit(t.Context(), id, answer)
	refused(t, err, fault.Conflict, "altered")
	refused(t, w.decide("controller", id, proposal.Approve), fault.Conflict, "altered")
	equal(t, "recorded attempts", len(w.log("acme", "proposal.decision_refused")), 2)
	w.pass(time.Hour)
	equal(t, "writes", w.writes("acme"), 0)
}

func TestSignaturesDoNotTravel(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	small, large := w.propose("clerk", order(1)).ProposalID, w.propose("clerk", order(200)).ProposalID
	manager := w.visit("manager")
	answer := must(manager.Sign(t.Context(), small, proposal.Approve, ""))
	_, err := manager.Submit(t.Context(), large, answer)
	refused(t, err, fault.Forbidden)
	_, err = w.visit("controller").Submit(t.Context(), small, answer)
	refused(t, err, fault.Forbidden)

	// An answer to "reject" is no answer to "approve", and another person's key signs nothing.
	rejection := must(manager.Sign(t.Context(), small, proposal.Reject, "No"))
	rejection.Ceremony = answer.Ceremony
	_, err = manager.Submit(t.Context(), small, rejection)
	refused(t, err, fault.Forbidden)

	must(manager.Submit(t.Context(), small, answer))
	w.sql("INSERT INTO decisions SELECT tenant, $1, position, body, signature FROM decisions", large)
	w.sql("UPDATE proposals SET state = 'approved'")
	w.pass(time.Hour)
	w.expect("clerk", large, proposal.Failed, "another proposal")
	w.expectERP(1, 1)
}

func TestRewoundProposalIsNotSentAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved()
	w.sql("CREATE TABLE kept AS SELECT * FROM proposals")
	w.sql("CREATE TABLE kept_due AS SELECT * FROM due")
	w.drain()
	sent := w.writes("acme")
	w.sql("DELETE FROM proposals")
	w.sql("DELETE FROM due")
	w.sql("INSERT INTO proposals SELECT * FROM kept")
	w.sql("INSERT INTO due SELECT * FROM kept_due")
	w.expect("clerk", id, proposal.Approved)
	w.drain()
	w.expect("clerk", id, proposal.Committed)
	equal(t, "writes", w.writes("acme"), sent)
}

// breakAudit makes the database refuse the audit records that hold the given text.
func (w *world) breakAudit(holding string) (mend func()) {
	w.sql("CREATE TRIGGER broken BEFORE INSERT ON audit_batches WHEN instr(CAST(NEW.records AS TEXT), '" + holding + "') BEGIN SELECT RAISE(ABORT, 'disk failure'); END")
	return func() { w.sql("DROP TRIGGER broken") }
}

func TestNoRecordNoAction(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	approved, pending := w.approved(), w.propose("clerk", order(1)).ProposalID
	manager := w.visit("manager")
	answer := must(manager.Sign(t.Context(), pending, proposal.Approve, ""))
	mend := w.breakAudit("seq")

	result, err := w.call("clerk", "get_sales_order_status", `{"order_number":"SO-1001"}`)
	contains(t, string(refused(t, err, fault.Unavailable).JSON), `"retryable":true`)
	equal(t, "released", result, string(refused(t, err, fault.Unavailable).JSON))
	_, err = w.tryPropose("clerk", "propose_purchase_order", order(2))
	refused(t, err, fault.Unavailable)
	_, err = manager.Submit(t.Context(), pending, answer)
	refused(t, err, fault.Unavailable)
	status, _, _ := manager.Get(t.Context(), "/proposals/"+pending)
	equal(t, "the proposal's page", status, 503)
	w.drain()
	equal(t, "writes", w.writes("acme"), 0)

	mend()
	w.pass(time.Minute)
	w.expect("clerk", approved, proposal.Committed)
	w.expect("clerk", pending, proposal.Pending)
	equal(t, "proposals", len(w.log("acme", "proposal.created")), 2)
}

func TestAnswerThatCannotBeStoredIsFoundAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved()
	mend := w.breakAudit("proposal.step_written")
	w.drain()
	w.expect("clerk", id, proposal.Executing)
	mend()
	w.restart()
	w.pass(time.Minute)
	w.expect("clerk", id, proposal.Committed)
	equal(t, "doubts", len(w.log("acme", "proposal.unknown")), 1)
	w.expectERP(1, 3)
}

func TestTamperingDoesNotHideADoubt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(fno.Fault{Set: orderHeaders, Method: "POST", Fault: "drop"})
	w.drain()
	w.sql(replacing("proposals", "progress", "sending", "not_sent"))
	w.pass(time.Hour)
	w.expect("clerk", id, proposal.Unknown)
	equal(t, "writes", w.writes("acme"), 1)
}
