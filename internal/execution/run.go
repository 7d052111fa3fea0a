package execution

import (
	"cmp"
	"context"
	"errors"
	"time"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/proposal"
	"countersign/internal/telemetry"
)

// run is one worker's turn on one proposal. This file is the protocol, in order.
type run struct {
	*Executor
	tenant *config.Tenant
	p      *proposal.Proposal
	// sender is the identity that the step at hand is sent as. It is nil if
	// that no longer works, and a doubt is being settled as the service.
	sender identity.Credential
	// signers are the approvers' identities, by the ERP's name for them.
	signers map[string]identity.Credential
	// keys are those that the ERP has assigned, as read from it in this turn.
	keys dynamics.Keys
	// flaws say, by step, how what the ERP holds differs from what was signed.
	flaws []*fault.Error
	// checked says which steps' facts have been read in this turn.
	checked map[int]bool
	// deferred means that an accepted step's evidence is still to come.
	deferred bool
	// reads are the look-ups that no audit record names yet, and reader made them.
	reads  []dynamics.Exchange
	reader identity.Credential
}

// errParked ends a turn in which the proposal has been ended or set to wait.
var errParked = errors.New("the proposal needs nothing more now")

// park is for a turn's last move.
func park(err error) error {
	if err != nil {
		return err
	}
	return errParked
}

// advance takes the turn, in a span that links to the proposing call.
func (r *run) advance(ctx context.Context) error {
	ctx, span := telemetry.StartOnProposal(ctx, "execute")
	err := r.turn(ctx)
	span.Concerns(r.p.Traced())
	if errors.Is(err, errParked) || errors.Is(err, errOvertaken) {
		span.End(string(r.p.Progress.Outcome.Kind))
	} else {
		span.End(telemetry.KindOf(err))
	}
	return err
}

func (r *run) turn(ctx context.Context) error {
	p, now := r.p, r.Book.Now()
	flight := p.Progress.InFlight()
	switch {
	case !p.State.Open():
		return r.watch(ctx)
	case p.Damage != "":
		return r.hindered(ctx, p.Intact())
	case p.StateAt(now) == proposal.Expired:
		return r.end(ctx, proposal.Expired, p.Lapsed())
	case p.State == proposal.Pending:
		return r.reschedule(ctx, p.ExpiresAt)
	case flight != nil && p.State == proposal.Executing && now.Before(flight.Lease):
		return r.reschedule(ctx, flight.Lease)
	case flight != nil && p.State == proposal.Executing:
		return r.doubt(ctx, "The server stopped, or lost its database, while the request was under way.")
	}
	for i := range p.Plan.Steps {
		if err := r.step(ctx, i); err != nil {
			return err
		}
		if err := r.stopAtFlaw(ctx); err != nil {
			return err
		}
	}
	return r.finish(ctx)
}

// step returns nil once the plan may go on past step i, having sent it if need be.
func (r *run) step(ctx context.Context, i int) error {
	step := r.p.Plan.Steps[i]
	for {
		state := r.p.Progress.Steps[i].State
		if state == proposal.Refused && r.p.Plan.Independent {
			return nil
		}
		rows, err := r.look(ctx, step, step.Evidence.Query)
		switch {
		case errors.Is(err, errNoSigner) && state == proposal.NotSent:
			return r.forgo(ctx, i, proposal.Failed, fault.From(err))
		case err != nil:
			return r.hindered(ctx, err)
		case i == 0 && r.p.Progress.Undo.State != proposal.NotSent:
			return r.settleUndo(ctx, len(rows) == 0)
		case len(rows) > 0 && step.Unmarked && state == proposal.NotSent:
			return r.forgo(ctx, i, proposal.Stale, fault.New(fault.Conflict, "%s has been dealt with in the ERP since this was proposed.", step.Evidence.What))
		case len(rows) > 0 && step.Unmarked && step.Repeatable && state == proposal.Sending && r.mayResend():
			// Only the receipt tells our lost request from someone else's doing.
			if err := r.send(ctx, i, step.Changes); err != nil {
				return err
			}
			continue
		case len(rows) > 0:
			return r.found(ctx, i, rows)
		case state == proposal.Written:
			return r.missing(ctx, i)
		case state == proposal.Refused:
			return r.cleanUp(ctx, i)
		case state == proposal.Sending && (!step.Repeatable || r.p.State != proposal.Unknown):
			// An empty look-up proves nothing: the ERP may yet commit.
			return r.doubt(ctx, "A request has no known answer.")
		}
		moved, err := r.movedFact(ctx, r.factsFor(i))
		switch {
		case err != nil:
			return r.hindered(ctx, err)
		case moved != nil && state == proposal.Sending:
			return r.hindered(ctx, moved)
		case moved != nil:
			return r.forgo(ctx, i, proposal.Stale, moved)
		}
		if err := r.send(ctx, i, step.Changes); err != nil {
			return err
		}
	}
}

// mayResend reports whether a request in doubt can still be sent as it was signed.
func (r *run) mayResend() bool {
	return r.p.State == proposal.Unknown && r.sender != nil && !r.overdue()
}

// factsFor returns the facts to read before step i is sent: its own, and those of
// the steps that it builds on, if they were sent in an earlier turn.
func (r *run) factsFor(i int) (facts []proposal.Check) {
	for j := range i + 1 {
		if j == i || !r.p.Plan.Independent && !r.checked[j] {
			facts, r.checked[j] = append(facts, r.p.Plan.Steps[j].Facts...), true
		}
	}
	return facts
}

// forgo leaves step i unsent. Unless the steps are independent, that ends the
// proposal: in the given state, if nothing of it has been written.
func (r *run) forgo(ctx context.Context, i int, to proposal.State, why *fault.Error) error {
	switch {
	case r.p.Plan.Independent:
		return r.move(ctx, func(p *proposal.Proposal) proposal.Move {
			p.Progress.Steps[i] = proposal.Attempt{State: proposal.Refused, Kind: why.Kind, Message: why.Message}
			return proposal.Move{Due: r.lease(r.tenant), Record: audit.Record{Event: "proposal.step_left_out", Detail: p.Plan.Steps[i].Name + ": " + why.Message}}
		})
	case r.p.State != proposal.Approved:
		return r.giveUp(ctx, why)
	}
	return r.end(ctx, to, proposal.Outcome{Kind: why.Kind, Message: why.Message + " Nothing was sent. Propose it again if it is still wanted."})
}

// found notes that the ERP holds step i, and compares it with what was signed.
func (r *run) found(ctx context.Context, i int, rows []dynamics.Row) error {
	step := r.p.Plan.Steps[i]
	if err := r.learnKey(step, rows); err != nil {
		return r.hindered(ctx, err)
	}
	// Evidence of a step that we have no record of sending means that the
	// database was restored, or that someone made that part by hand.
	if before := r.p.Progress.Steps[i].State; before == proposal.Sending || before == proposal.NotSent {
		err := r.move(ctx, func(p *proposal.Proposal) proposal.Move {
			p.Progress.Steps[i].State = proposal.Written
			p.Progress.Outcome = proposal.Outcome{DocumentNumber: r.documentNumber()}
			return proposal.Move{To: proposal.Executing, Due: r.lease(r.tenant), Record: audit.Record{Event: "proposal.step_found", Detail: step.Name}}
		})
		if err != nil {
			return err
		}
	}
	if differences := r.differences(step.Evidence, rows); differences != "" {
		r.flaws[i] = fault.New(fault.Conflict, "%s in the ERP is not what was signed: %s.%s", step.Evidence.What, differences, checkByHand)
	}
	return nil
}

// batchPatience is how long the ERP's batch job is given to show a deferred step.
const batchPatience = time.Hour

// missing deals with a step that the ERP accepted and does not show. Since a
// flaw is final, it is none while the ERP's batch job may yet show the step.
func (r *run) missing(ctx context.Context, i int) error {
	step := r.p.Plan.Steps[i]
	if step.Deferred != nil && r.Book.Now().Sub(r.p.Progress.Steps[i].Lease) < batchPatience {
		otherwise, err := r.look(ctx, step, *step.Deferred)
		if err != nil {
			return r.hindered(ctx, err)
		}
		if len(otherwise) == 0 {
			r.deferred = true
			return nil
		}
	}
	r.flaws[i] = fault.New(fault.Conflict, "The ERP accepted the step %q, but shows no trace of it.%s", step.Name, checkByHand)
	if step.Held != "" {
		r.flaws[i] = fault.New(fault.BusinessRule, "%s", step.Held)
	}
	return nil
}

// stopAtFlaw ends a plan whose steps depend on each other once the ERP holds one
// of them otherwise than as signed. A request in doubt is settled first.
func (r *run) stopAtFlaw(ctx context.Context) error {
	for _, flaw := range r.flaws {
		if flaw != nil && !r.p.Plan.Independent && r.p.Progress.InFlight() == nil {
			return r.partial(ctx, flaw)
		}
	}
	return nil
}

// cleanUp follows the refusal of step i, whose evidence has just been read as
// empty. If all that we made is a header, it removes that.
func (r *run) cleanUp(ctx context.Context, i int) error {
	undo := r.p.Plan.Steps[0].Undo
	if i != 1 || undo == nil {
		return r.giveUp(ctx, r.refusal())
	}
	if err := r.send(ctx, undoStep, []dynamics.Change{*undo}); err != nil {
		return err
	}
	return r.step(ctx, 0)
}

// settleUndo ends a proposal whose header we tried to remove.
func (r *run) settleUndo(ctx context.Context, gone bool) error {
	refusal := r.refusal()
	switch undo := r.p.Progress.Undo; {
	case gone:
		return park(r.move(ctx, func(p *proposal.Proposal) proposal.Move {
			p.Progress.Undo.State = proposal.Written
			p.Progress.Outcome = proposal.Outcome{Kind: refusal.Kind, Message: refusal.Message + " The empty header was removed, so nothing is left in the ERP."}
			return proposal.Move{To: proposal.Failed}
		}))
	case undo.State == proposal.Sending:
		return r.doubt(ctx, "The removal of the empty header has no known answer.")
	default:
		return r.partial(ctx, fault.New(refusal.Kind, "%s The empty header could not be removed. %s%s", refusal.Message, undo.Message, checkByHand))
	}
}

// refusal returns why the first refused step was refused, or nil if none was.
func (r *run) refusal() *fault.Error {
	for _, a := range r.p.Progress.Steps {
		if a.State == proposal.Refused {
			return fault.New(a.Kind, "%s", a.Message)
		}
	}
	return nil
}

// statusWatch is how long a committed document's status is followed.
const statusWatch = 30 * 24 * time.Hour

// finish ends a proposal whose steps have all been dealt with, once the ERP shows their results.
func (r *run) finish(ctx context.Context) error {
	switch refusal := r.refusal(); {
	case r.deferred:
		return r.wait(ctx, proposal.Executing, "", waiting("The ERP has accepted the change, and its batch job has yet to show the result."), 0)
	case !r.p.Plan.Independent:
	case r.p.Progress.Untouched():
		return r.giveUp(ctx, fault.New(refusal.Kind, "No step could be done; each one says why."))
	case refusal != nil || cmp.Or(r.flaws...) != nil:
		return r.partial(ctx, fault.New(fault.BusinessRule, "Only some steps were done; each of the others says why."))
	}
	return park(r.move(ctx, func(p *proposal.Proposal) proposal.Move {
		p.Progress.Outcome = r.outcome(proposal.Committed, proposal.Outcome{})
		if p.Plan.Follow != nil && r.tenant.Events != nil {
			p.Progress.WatchUntil = r.Book.Now().Add(statusWatch)
		}
		return proposal.Move{To: proposal.Committed, Due: p.Progress.WatchUntil}
	}))
}
