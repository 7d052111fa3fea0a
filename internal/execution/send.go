package execution

import (
	"context"
	"regexp"
	"time"

	"countersign/internal/audit"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// undoStep is the index that stands for the plan's clean-up request.
const undoStep = -1

// longNumber finds a bank number that the ERP quotes in a refusal, which the agent can read.
var longNumber = regexp.MustCompile(`\w*(\d[ -]?){6}[\w]*( \w*\d\w*)*`)

func attempt(p *proposal.Proposal, i int) (a *proposal.Attempt, name string) {
	if i == undoStep {
		return &p.Progress.Undo, "Remove the empty header"
	}
	return &p.Progress.Steps[i], p.Plan.Steps[i].Name
}

// send sends step i once. It returns nil if the ERP wrote or refused it and the
// plan goes on.
func (r *run) send(ctx context.Context, i int, changes []dynamics.Change) error {
	bound := make([]dynamics.Change, len(changes))
	for n, c := range changes {
		bound[n] = c.Bind(r.keys)
	}
	request, err := r.ERPs[r.tenant.ID].Prepare(ctx, r.sender, bound)
	if err != nil {
		return r.hindered(ctx, err)
	}
	// The deadline starts before the lease does, so a worker that stalls here
	// cannot begin to send after its lease has lapsed.
	sendCtx, cancel := context.WithTimeout(ctx, r.tenant.ERP.Timeout)
	defer cancel()
	obstacle, err := r.take(ctx, i, request.ID())
	if err != nil {
		// Nothing has left this process. If the commit went through after all,
		// its lease lapses and the proposal becomes unknown: we do not send.
		return err
	}
	if obstacle != nil {
		return r.hindered(ctx, obstacle)
	}
	// From here the ERP may hold the change. After a crash, or if the answer
	// cannot be stored, the lease lapses and the step's evidence settles it.
	result := request.Send(sendCtx)
	if result.Err != nil && i != undoStep && r.p.Plan.Steps[i].Evidence.Private {
		result.Err.Message = longNumber.ReplaceAllString(result.Err.Message, "****")
	}
	if err := r.note(ctx, i, result); err != nil {
		return err
	}
	if r.p.State != proposal.Executing || result.Verdict == dynamics.NotDelivered {
		return errParked
	}
	return nil
}

// take commits the intent to send step i. It succeeds for one worker only, and
// only if everything that permits the send holds inside the same transaction.
func (r *run) take(ctx context.Context, i int, requestID string) (obstacle, err error) {
	err = r.swap(ctx, func(tx *store.Tx, p *proposal.Proposal) (*proposal.Move, error) {
		var verdict audit.Policy
		if verdict, obstacle = r.permitted(tx, p); obstacle != nil {
			return nil, nil //nolint:nilerr // The caller deals with the obstacle.
		}
		a, name := attempt(p, i)
		*a = proposal.Attempt{State: proposal.Sending, RequestID: requestID, Lease: r.lease(r.tenant), Resent: a.State == proposal.Sending}
		p.Progress.Outcome = proposal.Outcome{DocumentNumber: r.documentNumber()}
		return &proposal.Move{To: proposal.Executing, Due: a.Lease, Record: audit.Record{
			Event: "proposal.sending", Detail: name, Policy: &verdict,
			ERPIdentity: new(r.sender.Downstream()), ERPRequests: []dynamics.Exchange{{RequestID: requestID}},
		}}, nil
	})
	return obstacle, err
}

func (r *run) permitted(tx *store.Tx, p *proposal.Proposal) (audit.Policy, error) {
	verdict, err := r.Book.Authorized(tx, p)
	if err != nil {
		return verdict, err
	}
	if r.overdue() {
		return verdict, fault.New(fault.ApprovalExpired, "The approval allowed sending until %s.", p.SendBy.Format(time.RFC3339))
	}
	if err := p.NoEquivalentInDoubt(tx); err != nil && p.Progress.Untouched() {
		return verdict, fault.New(fault.Unavailable, "%s", fault.From(err).Message)
	}
	return verdict, nil
}

// note stores the ERP's answer to step i. It asks only that the attempt is still
// ours, so an answer that comes after the lease has lapsed still settles the doubt.
func (r *run) note(ctx context.Context, i int, result dynamics.Result) error {
	return r.update(ctx, func(_ *store.Tx, p *proposal.Proposal) (*proposal.Move, error) {
		if p.Damage != "" {
			return nil, errOvertaken
		}
		a, name := attempt(p, i)
		if a.State != proposal.Sending || a.RequestID != result.Exchange.RequestID || !p.State.Open() {
			return nil, errOvertaken
		}
		move := r.answer(p, i, result)
		move.Record.Detail, move.Record.ERPIdentity = name, new(r.sender.Downstream())
		move.Record.ERPRequests = []dynamics.Exchange{result.Exchange}
		return &move, nil
	})
}

func (r *run) answer(p *proposal.Proposal, i int, result dynamics.Result) proposal.Move {
	a, _ := attempt(p, i)
	move := proposal.Move{To: proposal.Executing, Due: r.lease(r.tenant)}
	if a.Resent && result.Verdict != dynamics.Written && !result.Final {
		// This attempt's failure says nothing about the earlier one.
		return toUnknown(p, r.backOff(result.Err.RetryAfter), "The ERP's answer was lost.")
	}
	switch result.Verdict {
	case dynamics.Written:
		a.State, move.Record.Event = proposal.Written, "proposal.step_written"
		p.Progress.Outcome = proposal.Outcome{DocumentNumber: r.numberIn(i, result.Rows)}
	case dynamics.Refused:
		a.State, a.Kind, a.Message = proposal.Refused, result.Err.Kind, result.Err.Message
		p.Progress.Outcome.Kind, p.Progress.Outcome.Message = a.Kind, a.Message
		if move.Record.Event = "proposal.step_refused"; p.Progress.Untouched() && !p.Plan.Independent {
			move.To, move.Record.Event = proposal.Failed, ""
		}
	case dynamics.NotDelivered:
		*a = proposal.Attempt{State: proposal.NotSent}
		p.Progress.Outcome.Kind, p.Progress.Outcome.Message = fault.Unavailable, waiting(result.Err.Message)
		if p.Progress.Untouched() && p.State == proposal.Executing {
			move.To = proposal.Approved
		}
		move.Due, move.Record.Event = r.backOff(result.Err.RetryAfter), "proposal.step_not_delivered"
	case dynamics.InDoubt:
		return toUnknown(p, r.Book.Now(), "The ERP's answer was lost.")
	}
	return move
}

// numberIn returns the document number, given the rows that step i created.
func (r *run) numberIn(i int, rows []dynamics.Row) string {
	if i != undoStep && len(rows) > 0 {
		if key, err := rows[0].Value(r.p.Plan.Steps[i].Assigns); err == nil {
			return key.String()
		}
	}
	return r.documentNumber()
}

// documentNumber returns the first key that the ERP assigned, as far as it is known.
func (r *run) documentNumber() string {
	for _, step := range r.p.Plan.Steps {
		if key, ok := r.keys[step.Assigns]; ok {
			return key.String()
		}
	}
	return r.p.Progress.Outcome.DocumentNumber
}
