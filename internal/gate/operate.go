package gate

import (
	"context"
	"slices"
	"time"

	"countersign/internal/audit"
	"countersign/internal/fault"
	"countersign/internal/freeze"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// MayOperate reports whether who may watch over the tenant and freeze it.
func (g *Gate) MayOperate(who *Person) bool {
	_, err := g.operator(who)
	return err == nil
}

func (g *Gate) operator(who *Person) (audit.Policy, error) {
	return g.book.Policy.Decide(policy.Request{
		Tenant: who.Tenant, Principal: who.Principal, Action: policy.Operate, Tool: policy.Tool{Name: "countersign", Effect: policy.Read, Local: true},
	})
}

// operate runs fn if who is an operator, and notes the deciding rule in r.
func (g *Gate) operate(who *Person, r *audit.Record, fn func() error) error {
	verdict, err := g.operator(who)
	if r.Policy = &verdict; err != nil {
		return err
	}
	return fn()
}

// Operations is what needs an operator's attention.
type Operations struct {
	// Doubts are those in the operator's companies. More means that there are older ones.
	Doubts  []*proposal.Proposal
	More    bool
	Freezes []freeze.Freeze
	// Tools are those that a freeze can stop.
	Tools []string
	// Activity is the whole tenant's, for the [ActivityHours] from Since.
	Activity []audit.Hour
	Since    time.Time
	// ApprovalTimes run from proposal to last signature, the shortest first.
	ApprovalTimes []time.Duration
}

// How much the operator's overview covers. Approval times are those of the
// latest proposals in the operator's companies, within a week.
const (
	ActivityHours  = 24
	ApprovalSample = 200
)

// Operations returns the tenant's open doubts, its freezes and its recent activity.
func (g *Gate) Operations(ctx context.Context, who *Person) (Operations, error) {
	r := who.record("console.operations")
	return disclose(ctx, g, who, r, func() (o Operations, err error) {
		err = g.operate(who, r, func() error { return g.overview(ctx, who, &o) })
		return o, err
	})
}

func (g *Gate) overview(ctx context.Context, who *Person, o *Operations) (err error) {
	o.Tools = g.Catalogue(who.Tenant.ID).Freezable()
	o.Since = g.book.Now().Truncate(time.Hour).Add((1 - ActivityHours) * time.Hour)
	if o.Doubts, o.More, err = g.visible(ctx, who, store.ProposalFilter{States: proposal.Names(proposal.Unknown), Limit: inboxOpen}); err != nil {
		return err
	}
	if o.Freezes, err = g.book.Freezes.List(ctx, who.Tenant.ID); err != nil {
		return err
	}
	if o.Activity, err = g.book.Log.Activity(ctx, who.Tenant.ID, o.Since); err != nil {
		return err
	}
	o.ApprovalTimes, err = g.approvalTimes(ctx, who)
	return err
}

func (g *Gate) approvalTimes(ctx context.Context, who *Person) (times []time.Duration, _ error) {
	approved, _, err := g.visible(ctx, who, store.ProposalFilter{
		NotStates: proposal.Names(proposal.Pending, proposal.Rejected, proposal.Expired, proposal.Withdrawn),
		Since:     g.book.Now().AddDate(0, 0, -7), Limit: ApprovalSample,
	})
	for _, p := range approved {
		if len(p.Decisions) > 0 && !p.Waived() {
			times = append(times, p.ApprovalTime())
		}
	}
	slices.Sort(times)
	return times, err
}

// Freeze stops a target until it is lifted.
func (g *Gate) Freeze(ctx context.Context, who *Person, t freeze.Target, reason string) error {
	return g.changeFreeze(ctx, who, "set "+t.String(), func(by freeze.Operator) error {
		if t.Scope == freeze.Tool && !slices.Contains(g.Catalogue(who.Tenant.ID).Freezable(), t.Value) {
			return fault.Invalid(fault.Field{Name: "value", Problem: "must name a tool that reaches the ERP"})
		}
		return g.book.Freezes.Set(ctx, who.Tenant.ID, by, t, reason)
	})
}

// Lift ends a freeze.
func (g *Gate) Lift(ctx context.Context, who *Person, t freeze.Target) error {
	return g.changeFreeze(ctx, who, "lift "+t.String(), func(by freeze.Operator) error {
		return g.book.Freezes.Lift(ctx, who.Tenant.ID, by, t)
	})
}

func (g *Gate) changeFreeze(ctx context.Context, who *Person, attempt string, change func(freeze.Operator) error) error {
	r := who.recordOf("freeze.refused", clip(attempt))
	return g.refused(ctx, who, r, g.operate(who, r, func() error {
		return change(freeze.Operator{Person: r.Actor, Name: who.Principal.Label()})
	}))
}

// Hold returns the freeze, if any, that stops the sending of a proposal that
// [Gate.Review] has given to who. It leaves out the operator's reason.
func (g *Gate) Hold(ctx context.Context, who *Person, p *proposal.Proposal) (hold *fault.Error, err error) {
	if !p.StateAt(g.book.Now()).Open() {
		return nil, nil
	}
	err = g.book.DB.Read(ctx, who.Tenant.ID, func(tx *store.Tx) error {
		if hold = fault.From(freeze.Check(tx, p.Act())); hold != nil && hold.Kind != fault.Unavailable {
			return hold
		}
		return nil
	})
	return hold, err
}
