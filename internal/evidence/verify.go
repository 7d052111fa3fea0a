// Package evidence turns the audit log into what an auditor takes away: packs,
// lists, published checkpoints, and a reconciliation with the ERP.
//
// Verification needs the public key and nothing else. The log's checkpoint
// shows that the server wrote a record. The passkey signatures inside the
// records show, apart from that, what each approver agreed to.
package evidence

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/keyring"
	"countersign/internal/proposal"
)

// Report is what verifying an export or a pack has shown.
type Report struct {
	audit.Checkpoint
	// Pack is nil for an export.
	Pack                  *Manifest
	Proposals, Signatures int
	// Earlier are the checkpoints that the log was shown to extend.
	Earlier []audit.Checkpoint
}

// Verify checks an export or a pack. An error names the place.
func Verify(r io.Reader, keys keyring.Public, earlier []audit.Checkpoint) (Report, error) {
	text := bufio.NewReader(config.Text(r))
	if start, _ := text.Peek(1); string(start) == "<" { // A read error comes up again below.
		return verifyPack(text, keys, earlier)
	}
	w := newWitness(keys)
	c, err := audit.Verifier{Keys: keys, Earlier: earlier, Inspect: w.skim}.Verify(text)
	return w.report(c, earlier), err
}

// Explain says in plain words what was proved, and what cannot be.
func (r Report) Explain() []string {
	lines := []string{fmt.Sprintf("Verified: the %d records of tenant %s are as the server signed them, in order and with none missing between.", r.Size, r.Tenant)}
	if r.Pack != nil {
		lines = []string{
			fmt.Sprintf("Verified: this pack's %d records are in tenant %s's signed log of %d, and none was changed, added or removed since the pack was made.", len(r.Pack.Records), r.Tenant, r.Size),
			"The printable summary says exactly what those records say.",
		}
	}
	lines = append(lines, fmt.Sprintf("Proposals: %d, each as the server signed it. Passkey signatures: %d, each over its proposal's exact content and by a key that the server enrolled for the signer.", r.Proposals, r.Signatures),
		"No proposal is recorded as sent with fewer approvals than its rule asks for.")
	if len(r.Earlier) > 0 {
		newest := slices.MaxFunc(r.Earlier, func(a, b audit.Checkpoint) int { return int(a.Size - b.Size) })
		lines = append(lines, fmt.Sprintf("The log has only grown since the earlier checkpoint of %d records. What came after that rests on the server's key alone.", newest.Size))
	} else {
		lines = append(lines, "Without --checkpoint this cannot rule out that the newest records, or all, were removed, or that the key's holder rewrote the log.")
	}
	if r.Pack != nil && r.Pack.Abridged {
		lines = append(lines, "The pack is abridged: agents' calls, people's views and refused decisions are left out.")
	}
	if r.Pack != nil {
		lines = append(lines, "A pack cannot show that the log has no other record on its subject. A verified export can.")
	}
	return append(lines,
		"This cannot show who held a passkey, what their screen showed, or that the server's clock and its account of roles were true.",
		"Nor can it show what the ERP holds today: `countersign audit reconcile` does that.")
}

// witness follows the records of proposals in order, and checks their signatures.
type witness struct {
	keys       keyring.Public
	standings  map[string]*standing
	proposals  int
	signatures int
}

// standing is the little that must be remembered of a proposal, in a log of millions.
type standing struct {
	token     string
	needed    int
	approvers []string
}

const (
	created  = "proposal.created"
	decided  = "proposal.decided"
	sending  = "proposal.sending"
	reviewed = "console.review"
)

func newWitness(keys keyring.Public) *witness {
	return &witness{keys: keys, standings: map[string]*standing{}}
}

func (w *witness) report(c audit.Checkpoint, earlier []audit.Checkpoint) Report {
	return Report{Checkpoint: c, Proposals: w.proposals, Signatures: w.signatures, Earlier: earlier}
}

// skim spares most records the cost of being decoded.
func (w *witness) skim(seq int64, line []byte) (err error) {
	_, rest, _ := bytes.Cut(line, []byte(`"event":"`))
	switch event, _, _ := bytes.Cut(rest, []byte(`"`)); string(event) {
	case created, decided, sending:
		_, _, err = w.see(audit.ReadEntry(seq, line))
	}
	return err
}

// see checks a record, and returns the proposal or the decision that it created.
func (w *witness) see(e audit.Entry) (*proposal.Proposal, *proposal.Decision, error) {
	switch {
	case e.Event != created && e.Event != decided && e.Event != sending && e.Event != audit.Unreadable:
		return nil, nil, nil
	case e.Event == audit.Unreadable || e.Proposal == nil || e.Signed == nil && e.Event != sending:
		return nil, nil, errors.New("it lacks what a record of a proposal holds")
	case e.Event == created:
		p, err := w.content(e)
		return p, nil, err
	}
	s := w.standings[e.Proposal.ID]
	switch {
	case s == nil:
		return nil, nil, fmt.Errorf("no earlier record creates proposal %q", e.Proposal.ID)
	case e.Event == decided:
		d, err := w.decision(e, s)
		return nil, d, err
	case len(s.approvers) < s.needed:
		return nil, nil, fmt.Errorf("proposal %q is sent with %d of the %d approvals that its rule asks for", e.Proposal.ID, len(s.approvers), s.needed)
	}
	return nil, nil, nil
}

func (w *witness) content(e audit.Entry) (*proposal.Proposal, error) {
	p, err := proposal.VerifyContent(w.keys, e.Tenant, *e.Signed)
	if err != nil {
		return nil, err
	}
	if p.ID != e.Proposal.ID {
		return nil, errors.New("it holds the content of another proposal")
	}
	w.standings[p.ID] = &standing{token: p.Token, needed: p.Quorum.Size()}
	w.proposals++
	return p, nil
}

func (w *witness) decision(e audit.Entry, s *standing) (*proposal.Decision, error) {
	d, err := proposal.VerifyDecision(w.keys, e.Tenant, s.token, *e.Signed)
	if err != nil {
		return nil, err
	}
	if w.signatures++; d.Delegation != nil {
		w.signatures++
	}
	if d.Verdict == proposal.Approve && !slices.Contains(s.approvers, d.Person) {
		s.approvers = append(s.approvers, d.Person)
	}
	return d, nil
}
