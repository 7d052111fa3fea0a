package proposal

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/freeze"
	"countersign/internal/identity"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// lateCommitWatch is how long a change that a person found absent is still looked for.
const lateCommitWatch = 7 * 24 * time.Hour

// MaySettle returns the deciding rule, and a fault unless who may close p's doubt.
func (b *Book) MaySettle(p *Proposal, who identity.Principal) (audit.Policy, error) {
	verdict, err := b.Permits(p, who, policy.Settle)
	switch {
	case err != nil:
		return verdict, err
	case p.State != Unknown:
		return verdict, fault.New(fault.Conflict, "This proposal is %s, so there is no doubt to close.", p.State)
	case p.ProposedBy(who.Key()):
		return verdict, fault.New(fault.Forbidden, "You proposed this, so another operator must close its doubt.")
	}
	return verdict, nil
}

// closeDoubt ends p on a person's word. Nothing more is sent for it.
func (b *Book) closeDoubt(p *Proposal, d Decision) Move {
	by := fmt.Sprintf("%s checked the ERP and closed the doubt: %q.", d.Approver.Label(), d.Reason)
	outcome := &p.Progress.Outcome
	if d.Verdict == Present {
		*outcome = Outcome{DocumentNumber: d.DocumentNumber, Message: by + " Countersign has not read the document back."}
		if !slices.ContainsFunc(p.Progress.Steps, func(a Attempt) bool { return a.State == NotSent || a.State == Refused }) {
			return Move{To: Committed}
		}
		outcome.Kind, outcome.Message, outcome.Steps = fault.Conflict, outcome.Message+" Other steps were never sent, or were refused.", p.StepOutcomes()
		return Move{To: Partial}
	}
	outcome.Kind, outcome.Message, outcome.Steps = fault.Conflict, by+" The change was not there.", p.StepOutcomes()
	if slices.ContainsFunc(p.Progress.Steps, func(a Attempt) bool { return a.State == Written }) {
		outcome.Message += " What the earlier steps wrote is left in the ERP."
	}
	if p.Damage == "" && slices.ContainsFunc(p.Progress.Steps, func(a Attempt) bool { return a.State == Sending }) {
		p.Progress.WatchUntil = b.Now().Add(lateCommitWatch)
	}
	return Move{To: Failed, Due: b.Now()}
}

// StepOutcomes returns where each step stands, and what was left out of the plan.
func (p *Proposal) StepOutcomes() (outcomes []StepOutcome) {
	for i, step := range p.Plan.Steps {
		outcomes = append(outcomes, StepOutcome{Name: step.Name, State: p.Progress.Steps[i].State, Message: p.Progress.Steps[i].Message})
	}
	return append(outcomes, p.Plan.LeftOut...)
}

// Restored says that the tenant's rows have been put back to an earlier time.
// Anything that was open then may have been sent since, so every step that was
// still to do is now in doubt. Writes are frozen first, so that a failure halfway
// leaves nothing able to send, and Restored can be run again.
func (b *Book) Restored(ctx context.Context, tenant config.TenantID, detail string) (doubts int, err error) {
	var open []store.Proposal
	err = b.Log.Change(ctx, tenant, func(tx *store.Tx) (_ *audit.Record, err error) {
		if open, err = tx.Proposals(store.ProposalFilter{States: Names(OpenStates...), Limit: math.MaxInt32}); err != nil {
			return nil, err
		}
		// Sign-ins, challenges and codes that were spent since would work again.
		if err := tx.DeleteTickets(); err != nil {
			return nil, err
		}
		record := &audit.Record{Event: "log.forked", Detail: detail + " Any records that followed the one before this are not in this log."}
		return record, freeze.Put(tx, freeze.Freeze{Target: freeze.Target{Scope: freeze.Tenant, WritesOnly: true}, Reason: detail, By: "restore", Since: b.Now().UTC()})
	})
	for ; err == nil && doubts < len(open); doubts++ {
		err = b.Log.Change(ctx, tenant, func(tx *store.Tx) (*audit.Record, error) {
			p, err := b.load(tx, open[doubts].ID)
			if err != nil {
				return nil, err
			}
			for i, a := range p.Progress.Steps {
				if a.State == NotSent {
					p.Progress.Steps[i].State = Sending
				}
			}
			p.Progress.Outcome.Kind, p.Progress.Outcome.Message = fault.Conflict,
				"The database was restored from a backup, and this may have been sent since that was taken. Countersign looks for it in the ERP; do not propose it again."
			return b.apply(tx, p, &Move{To: Unknown, Due: b.Now()}, tx.UpdateProposal)
		})
	}
	return doubts, err
}

// Event is a business event from the ERP. It is only a hint to read again.
type Event struct {
	// ID is the same each time that the event is delivered.
	ID   string
	Name string
	// Company may be empty. Documents are the numbers that the event mentions.
	Company   config.CompanyID
	Documents []string
}

// eventMemory is how long a delivered event is recognised.
const eventMemory = 7 * 24 * time.Hour

// Hint records an event, and has the proposals that it may concern looked at
// now. It does nothing for an event that it has seen.
func (b *Book) Hint(ctx context.Context, tenant config.TenantID, e Event) error {
	err := b.Log.Change(ctx, tenant, func(tx *store.Tx) (*audit.Record, error) {
		id, now := "event:"+digestOf([]byte(e.ID)), b.Now()
		if seen, err := tx.Ticket(id); seen != nil || err != nil {
			return nil, err
		}
		if err := tx.InsertTicket(id, store.Ticket{ExpiresAt: now.Add(eventMemory), Sealed: []byte{0}}, now); err != nil {
			return nil, err
		}
		return &audit.Record{Event: "erp.event", Company: e.Company, DocumentNumber: strings.Join(e.Documents, " "), Detail: e.Name + " " + e.ID}, b.nudge(tx, e)
	})
	b.announce()
	return err
}

func (b *Book) nudge(tx *store.Tx, e Event) error {
	filters := []store.ProposalFilter{{States: Names(Unknown)}}
	if len(e.Documents) > 0 {
		f := store.ProposalFilter{States: Names(Committed, Failed)}
		for _, number := range e.Documents {
			f.Documents = append(f.Documents, strings.ToUpper(number))
		}
		filters = append(filters, f)
	}
	for _, f := range filters {
		if f.Limit = 100; e.Company != "" {
			f.Companies = []config.CompanyID{e.Company}
		}
		rows, err := tx.Proposals(f)
		for i := 0; err == nil && i < len(rows); i++ {
			// A new version overtakes any worker whose read began before the event.
			rows[i].Version++
			if err = tx.UpdateProposal(&rows[i]); err == nil {
				err = tx.Schedule(WorkKind, rows[i].ID, b.Now())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
