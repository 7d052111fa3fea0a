package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/fault"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
)

const newIBAN = `{"vendor_account":"V-1001","bank_account_id":"MAIN","iban":"GB82WEST12345698765432"}`

func TestBankChangeControl(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := must(w.tryPropose("clerk", "propose_vendor_bank_change", newIBAN))
	equal(t, "time to sign", p.ExpiresAt.Sub(w.now()).Round(time.Hour), 72*time.Hour)
	stored := must(w.App.Book.Get(t.Context(), "acme", p.ProposalID))
	// sign signs exactly the given choice, where a Visitor would add the call-back.
	sign := func(who string, call *proposal.CallBack) error {
		v, path := w.visit(who), "/proposals/"+p.ProposalID
		var c passkey.Ceremony
		if err := v.Post(t.Context(), path+"/challenge", map[string]any{"digest": stored.Digest, "verdict": "approve", "call_back": call}, &c); err != nil {
			return err
		}
		return v.Post(t.Context(), path+"/decision", map[string]any{"ceremony": c.ID, "response": jsontext.Value(must(v.Key.Get(v.Origin, c.Options)))}, nil)
	}
	w.ok(sign("manager", nil))
	refused(t, sign("controller", nil), fault.BusinessRule, stored.Summary.PhoneOnFile)
	refused(t, sign("controller", &proposal.CallBack{Number: "+1 202 555 0199", SpokeTo: "Their treasurer"}), fault.InvalidInput, "number on file")
	w.ok(sign("controller", &proposal.CallBack{Number: stored.Summary.PhoneOnFile, SpokeTo: "Their treasurer"}))
	same, other := w.propose("clerk", order(1)).ProposalID, w.propose("clerk", strings.Replace(order(1), "V-1001", "V-1002", 1)).ProposalID
	refused(t, w.decide("manager", same, proposal.Approve), fault.Forbidden, "while that change is open")
	w.pass(20 * time.Second)
	contains(t, w.expect("clerk", p.ProposalID, proposal.Approved).Awaiting, "cooling off")
	equal(t, "writes while cooling off", w.writes("acme"), 0)
	w.pass(50 * time.Second)
	w.expect("clerk", p.ProposalID, proposal.Committed)

	// Those who had a hand in it cannot approve that vendor's documents for a time.
	until := must(w.App.Book.Get(t.Context(), "acme", p.ProposalID)).Progress.EndedAt.Add(10 * time.Minute).UTC().Format("until 2 Jan 2006 15:04:05 UTC")
	refused(t, w.decide("manager", same, proposal.Approve), fault.Forbidden, "bank account", p.ProposalID, until)
	contains(t, w.pageFor("controller", w.App.Book.Config.ApprovalURL("acme", same)).body, until)
	w.approve("manager", other)
	w.pass(11 * time.Minute)
	w.approve("manager", same)
}

func TestSignerCanStopAPendingBankChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := must(w.tryPropose("clerk", "propose_vendor_bank_change", newIBAN)).ProposalID
	w.approve("manager", id)
	must(w.App.Book.Stop(t.Context(), "acme", w.principal("manager"), id, "The vendor knows nothing of it"))
	refused(t, w.decide("controller", id, proposal.Approve), fault.Conflict)
	_, err := w.tryPropose("clerk", "propose_vendor_bank_change", newIBAN)
	refused(t, err, fault.ApprovalRejected, "knows nothing")
}

func TestBankChangeNeedsANumberOnFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok(w.ERPs["acme"].Put("VendorsV2", fno.Row{"dataAreaId": "usmf", "VendorAccountNumber": "V-1001", "PrimaryPhoneNumber": ""}))
	_, err := w.tryPropose("clerk", "propose_vendor_bank_change", newIBAN)
	refused(t, err, fault.BusinessRule, "no phone number")
}
