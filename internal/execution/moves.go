package execution

import (
	"context"
	"errors"
	"slices"
	"time"

	"countersign/internal/audit"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/store"
	"countersign/internal/telemetry"
)

// errOvertaken means that someone else has changed the proposal, and has the say now.
var errOvertaken = errors.New("the proposal was changed by someone else")

type change func(*store.Tx, *proposal.Proposal) (*proposal.Move, error)

// update commits a change, with the look-ups that led to it in its record.
func (r *run) update(ctx context.Context, fn change) error {
	var recording bool
	p, err := r.Book.Update(ctx, r.tenant.ID, r.p.ID, func(tx *store.Tx, p *proposal.Proposal) (*proposal.Move, error) {
		move, err := fn(tx, p)
		recording = move != nil && err == nil
		if move != nil && len(r.reads) > 0 {
			move.Record.ERPRequests, r.reads = append(r.reads, move.Record.ERPRequests...), nil
			if move.Record.ERPIdentity == nil {
				move.Record.ERPIdentity = new(r.reader.Downstream())
			}
		}
		return move, err
	})
	if err != nil {
		if recording {
			telemetry.AuditFailed(ctx)
		}
		return err
	}
	if p.State != r.p.State && recording {
		telemetry.Moved(ctx, p.Tenant, string(p.State))
	}
	r.p = p
	return nil
}

// swap is update, if the proposal is still exactly as this worker knows it.
func (r *run) swap(ctx context.Context, fn change) error {
	return r.update(ctx, func(tx *store.Tx, p *proposal.Proposal) (*proposal.Move, error) {
		if p.Version != r.p.Version || p.State != r.p.State || p.Digest != r.p.Digest {
			return nil, errOvertaken
		}
		return fn(tx, p)
	})
}

func (r *run) move(ctx context.Context, fn func(*proposal.Proposal) proposal.Move) error {
	return r.swap(ctx, func(_ *store.Tx, p *proposal.Proposal) (*proposal.Move, error) { return new(fn(p)), nil })
}

// reschedule ends the turn, and changes nothing but the time of the next.
func (r *run) reschedule(ctx context.Context, at time.Time) error {
	return park(r.swap(ctx, func(tx *store.Tx, p *proposal.Proposal) (*proposal.Move, error) {
		return nil, tx.Schedule(proposal.WorkKind, p.ID, at)
	}))
}

// backOff returns the time of the next try. The pause grows with the time since
// approval, which needs no counter and is the same on every replica.
func (r *run) backOff(atLeast time.Duration) time.Time {
	now, since := r.Book.Now(), r.p.CreatedAt
	if n := len(r.p.Decisions); n > 0 {
		since = r.p.Decisions[n-1].Time
	}
	return now.Add(max(atLeast, time.Second, min(now.Sub(since)/4, 10*time.Minute)))
}

func (r *run) overdue() bool { return !r.Book.Now().Before(r.p.SendBy) }

// end ends the proposal, unless that would hide a request that is in doubt.
func (r *run) end(ctx context.Context, to proposal.State, outcome proposal.Outcome) error {
	if r.p.Progress.InFlight() != nil && slices.Contains([]proposal.State{proposal.Executing, proposal.Unknown}, r.p.State) {
		return r.doubt(ctx, outcome.Message)
	}
	return park(r.move(ctx, func(p *proposal.Proposal) proposal.Move {
		p.Progress.Outcome = r.outcome(to, outcome)
		return proposal.Move{To: to}
	}))
}

// outcome adds the document's number and, where they can differ, the steps' own outcomes.
func (r *run) outcome(to proposal.State, o proposal.Outcome) proposal.Outcome {
	if o.DocumentNumber = r.documentNumber(); to != proposal.Partial && !r.p.Plan.Independent {
		return o
	}
	o.Steps = r.p.StepOutcomes()
	for i, flaw := range r.flaws {
		if flaw != nil {
			o.Steps[i].Message = flaw.Message
		}
	}
	return o
}

const checkByHand = " A person must check the document in the ERP."

// partial ends a proposal of which the ERP holds something other than what was signed.
func (r *run) partial(ctx context.Context, why *fault.Error) error {
	return r.end(ctx, proposal.Partial, proposal.Outcome{Kind: why.Kind, Message: why.Message})
}

// giveUp ends a proposal that has no request in doubt.
func (r *run) giveUp(ctx context.Context, why *fault.Error) error {
	to := proposal.Failed
	switch state := r.p.State; {
	case state == proposal.Pending, state == proposal.Approved && why.Kind == fault.ApprovalExpired:
		to = proposal.Expired
	case state != proposal.Approved && !r.p.Progress.Untouched():
		return r.partial(ctx, fault.New(why.Kind, "%s%s", why.Message, checkByHand))
	}
	return r.end(ctx, to, proposal.Outcome{Kind: why.Kind, Message: why.Message + " Nothing was written."})
}

// doubt makes the proposal unknown, or leaves it so until the next look.
func (r *run) doubt(ctx context.Context, why string) error {
	if r.p.State == proposal.Unknown {
		return r.reschedule(ctx, r.backOff(0))
	}
	return park(r.move(ctx, func(p *proposal.Proposal) proposal.Move { return toUnknown(p, r.Book.Now(), why) }))
}

// hindered deals with whatever keeps the plan from going on: it waits if that
// may help, or if a doubt must stay visible, and otherwise ends the proposal.
func (r *run) hindered(ctx context.Context, cause error) error {
	why := fault.From(cause)
	if why.Kind == fault.Internal {
		r.Logger.Error("cannot execute a proposal", "tenant", r.tenant.ID, "proposal", r.p.ID, "trace_id", r.p.TraceID, "error", cause)
	}
	switch p := r.p; {
	case p.State == proposal.Unknown:
		return r.reschedule(ctx, r.backOff(why.RetryAfter))
	case p.State == proposal.Executing && (p.Progress.InFlight() != nil || p.Damage != ""):
		return r.doubt(ctx, why.Message)
	case !why.Retryable():
		return r.giveUp(ctx, why)
	case r.overdue() && (p.Progress.Untouched() || r.Book.Now().Sub(p.SendBy) > readBackPatience):
		return r.giveUp(ctx, fault.New(fault.ApprovalExpired, "It could not be sent by %s. %s", p.SendBy.Format(time.RFC3339), why.Message))
	}
	return r.wait(ctx, r.p.State, fault.Unavailable, waiting(why.Message), why.RetryAfter)
}

// wait ends the turn in the given state, and records each new reason once.
func (r *run) wait(ctx context.Context, in proposal.State, kind fault.Kind, message string, atLeast time.Duration) error {
	if r.p.State == in && r.p.Progress.Outcome.Message == message {
		return r.reschedule(ctx, r.backOff(atLeast))
	}
	return park(r.move(ctx, func(p *proposal.Proposal) proposal.Move {
		p.Progress.Outcome.Kind, p.Progress.Outcome.Message = kind, message
		return proposal.Move{To: in, Due: r.backOff(atLeast), Record: audit.Record{Event: "proposal.waiting"}}
	}))
}

// readBackPatience is how long after send_by a half-sent plan waits for an ERP
// that may yet show it to be complete.
const readBackPatience = 24 * time.Hour

func waiting(cause string) string {
	return "Countersign is waiting and will go on by itself; do not propose this again. The cause: " + cause
}

func toUnknown(p *proposal.Proposal, nextLook time.Time, why string) proposal.Move {
	p.Progress.Outcome.Kind = fault.Conflict
	p.Progress.Outcome.Message = why + " The ERP may or may not have made the change. Countersign keeps looking for it and will not make it twice; do not propose it again."
	return proposal.Move{To: proposal.Unknown, Due: nextLook}
}
