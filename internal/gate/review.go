package gate

import (
	"context"
	"slices"

	"countersign/internal/audit"
	"countersign/internal/fault"
	"countersign/internal/passkey"
	"countersign/internal/policy"
	"countersign/internal/proposal"
)

func (g *Gate) sift(who *Person, list []*proposal.Proposal) []*proposal.Proposal {
	return slices.DeleteFunc(list, func(p *proposal.Proposal) bool { return !g.maySee(who, p) })
}

func (g *Gate) maySee(who *Person, p *proposal.Proposal) bool {
	if p.ProposedBy(who.Principal.Key()) {
		return true
	}
	_, err := g.book.Permits(p, who.Principal, policy.Review)
	return err == nil || g.book.Deputises(p, who.Principal)
}

// open returns a proposal that who may see, and names it in r.
func (g *Gate) open(ctx context.Context, who *Person, id string, r *audit.Record) (*proposal.Proposal, error) {
	r.Proposal = &audit.Proposal{ID: clip(id)}
	p, err := g.book.Get(ctx, who.Tenant.ID, id)
	if err != nil {
		return nil, err
	}
	p.NameIn(r)
	r.Tool = p.Tool
	switch {
	case g.maySee(who, p):
		return p, nil
	case p.Damage != "" || len(policy.Roles(who.Tenant, who.Principal, p.Company)) == 0:
		return nil, proposal.NotFound(id)
	}
	// A colleague in the same company has been sent the link by mistake.
	return nil, fault.New(fault.Forbidden, "Your roles do not let you open or decide other people's proposals. This one is for %s in %s.", p.Quorum, p.Company)
}

// Review is a proposal as one person sees it.
type Review struct {
	Proposal    *proposal.Proposal
	Equivalents []*proposal.Proposal
	Awaiting    policy.Quorum
	// Refusal says why this person may not decide. It is nil if they may.
	Refusal *fault.Error
	// MaySettle means that the proposal is in doubt, and this person may close that.
	MaySettle bool
	// MayStop means that it is approved and unsent, and this person may stop it.
	MayStop bool
	// Delegation is set if this person would sign with someone else's authority.
	Delegation *proposal.Delegation
	HasPasskey bool
}

// Review returns a proposal for who to read. It decides nothing.
func (g *Gate) Review(ctx context.Context, who *Person, id string) (Review, error) {
	r := who.record("console.review")
	return disclose(ctx, g, who, r, func() (Review, error) { return g.review(ctx, who, id, r) })
}

func (g *Gate) review(ctx context.Context, who *Person, id string, r *audit.Record) (Review, error) {
	p, err := g.open(ctx, who, id, r)
	if err != nil {
		return Review{}, err
	}
	r.Fail(p.Intact())
	equivalents, err := g.book.Equivalents(ctx, p)
	if err != nil {
		return Review{}, err
	}
	keys, err := g.book.Passkeys.Keys(ctx, who.Tenant, who.Principal)
	seat, refusal := g.book.MayDecide(p, who.Principal)
	_, settleRefusal := g.book.MaySettle(p, who.Principal)
	return Review{
		MaySettle: settleRefusal == nil, MayStop: g.book.MayStop(p, who.Principal) == nil, Delegation: seat.Delegation,
		Proposal: p, Equivalents: g.sift(who, equivalents), Awaiting: g.book.Awaiting(p), Refusal: fault.From(refusal), HasPasskey: len(keys) > 0,
	}, err
}

// BeginDecision returns the passkey challenge for a decision on the proposal
// whose page showed the given digest.
func (g *Gate) BeginDecision(ctx context.Context, who *Person, id, digest string, choice proposal.Choice) (c passkey.Ceremony, err error) {
	r := who.record("proposal.decision_refused")
	if _, err = g.open(ctx, who, id, r); err == nil {
		c, err = g.book.Challenge(ctx, who.Tenant.ID, who.signer(), id, digest, choice)
	}
	return c, g.refused(ctx, who, r, err)
}

// FinishDecision takes the passkey's answer to [Gate.BeginDecision].
func (g *Gate) FinishDecision(ctx context.Context, who *Person, id, ceremonyID string, response []byte) (p *proposal.Proposal, err error) {
	r := who.record("proposal.decision_refused")
	if _, err = g.open(ctx, who, id, r); err == nil {
		p, err = g.book.Decide(ctx, who.Tenant.ID, who.signer(), id, ceremonyID, response)
	}
	return p, g.refused(ctx, who, r, err)
}

// Stop ends an approved proposal before it is sent.
func (g *Gate) Stop(ctx context.Context, who *Person, id, reason string) (err error) {
	r := who.record("proposal.decision_refused")
	if _, err = g.open(ctx, who, id, r); err == nil {
		_, err = g.book.Stop(ctx, who.Tenant.ID, who.Principal, id, reason)
	}
	return g.refused(ctx, who, r, err)
}
