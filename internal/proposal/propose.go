package proposal

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/store"
)

// repeatWindow is how long an ended proposal still answers for a repeat without a key.
const repeatWindow = 24 * time.Hour

// Intent identifies a write for the purpose of spotting repeats.
type Intent struct {
	Tenant   *config.Tenant
	Proposer identity.Principal
	// Key is the caller's idempotency key, if any.
	Key string
	// Fingerprint is equal for equivalent writes.
	Fingerprint string
}

// Earlier returns the proposal that already answers for in, or nil if a new one
// may be made. It fails if in must not be proposed again.
func (b *Book) Earlier(ctx context.Context, in Intent) (p *Proposal, err error) {
	err = b.DB.Read(ctx, in.Tenant.ID, func(tx *store.Tx) error {
		p, err = b.earlier(tx, in)
		return err
	})
	return p, err
}

func (b *Book) earlier(tx *store.Tx, in Intent) (*Proposal, error) {
	f := store.ProposalFilter{Proposer: in.Proposer.Key(), IdempotencyKey: in.Key, Limit: 1}
	if in.Key == "" {
		f.Fingerprint, f.Limit = in.Fingerprint, 20
		f.States = Names(Pending, Approved, Executing, Unknown, Committed, Partial, Rejected, Withdrawn)
	}
	candidates, err := b.list(tx, f)
	if err != nil {
		return nil, err
	}
	now := b.Now()
	for _, p := range candidates {
		state := p.StateAt(now)
		if state == Withdrawn && p.Progress.Outcome.Kind == fault.ApprovalRejected {
			state = Rejected // A person stopped it.
		}
		switch {
		case p.row.Fingerprint != in.Fingerprint:
			return nil, fault.New(fault.Conflict, "This idempotency_key belongs to proposal %s, which has different arguments. Use a new key for a new write.", p.ID)
		case in.Key == "" && !state.Open() && (state == Expired || state == Withdrawn || now.Sub(p.Progress.EndedAt) >= repeatWindow):
			continue
		case state == Rejected:
			return nil, fault.New(fault.ApprovalRejected, "%s Do not propose it again unless the user asks you to; that takes a new idempotency_key.", p.Progress.Outcome.Message)
		case state == Expired:
			return nil, fault.New(fault.ApprovalExpired, "%s", b.Status(p).Outcome.Message)
		}
		return p, p.Intact()
	}
	return nil, cmp.Or(noDoubt(tx, store.ProposalFilter{Fingerprint: in.Fingerprint}), b.room(tx, in))
}

// room keeps one caller from burying the approvers in proposals.
func (b *Book) room(tx *store.Tx, in Intent) error {
	open, err := tx.CountProposals(store.ProposalFilter{Proposer: in.Proposer.Key(), States: Names(OpenStates...)})
	if limit := b.Config.Limits.OpenProposals; err == nil && open >= int64(limit) {
		return fault.New(fault.Unavailable, "You have %d open proposals, which is the limit. Wait until some are decided, or withdraw some.", open).After(time.Minute)
	}
	return err
}

// noDoubt fails while a proposal that matches f is in doubt.
func noDoubt(tx *store.Tx, f store.ProposalFilter) error {
	f.States, f.Limit = Names(Unknown), 1
	doubts, err := tx.Proposals(f)
	if len(doubts) == 0 {
		return err
	}
	return fault.New(fault.Conflict, "An equivalent write, proposal %s, may already be in the ERP. This one must wait until that doubt is settled.", doubts[0].ID)
}

// NoEquivalentInDoubt fails while a write equivalent to p is in doubt.
func (p *Proposal) NoEquivalentInDoubt(tx *store.Tx) error {
	return cmp.Or(noDoubt(tx, store.ProposalFilter{Fingerprint: p.row.Fingerprint}), noDoubt(tx, store.ProposalFilter{Likeness: p.row.Likeness}))
}

// likeness is equal for proposals that a person would take for the same. It sees
// through what a retrying model changes: a default spelt out, or the lines' order.
func (c *Content) likeness() string {
	return digestOf(fmt.Appendf(nil, "%s\n%s\n%s", c.Company, c.Tool, c.Summary))
}

// Equivalents returns the latest other proposals that ask for the same as p,
// within a month before it or since.
func (b *Book) Equivalents(ctx context.Context, p *Proposal) ([]*Proposal, error) {
	var others []*Proposal
	err := b.DB.Read(ctx, p.Tenant, func(tx *store.Tx) error {
		rows, err := tx.Proposals(store.ProposalFilter{Likeness: p.row.Likeness, Limit: 6})
		if err == nil {
			others, err = b.openAll(tx, slices.DeleteFunc(rows, func(row store.Proposal) bool { return row.ID == p.ID }), b.glance)
		}
		return err
	})
	return slices.DeleteFunc(others, func(other *Proposal) bool { return other.CreatedAt.Before(p.CreatedAt.AddDate(0, -1, 0)) }), err
}

// Propose completes, signs and stores c, unless a concurrent call got there
// first: then it returns that call's proposal, and created is false.
// refreshToken is kept sealed for as long as the proposal needs it.
func (b *Book) Propose(ctx context.Context, in Intent, c Content, refreshToken string) (p *Proposal, created bool, err error) {
	err = b.Log.Change(ctx, in.Tenant.ID, func(tx *store.Tx) (_ *audit.Record, err error) {
		if p, err = b.earlier(tx, in); p != nil || err != nil {
			return nil, err
		}
		c.Proposer = in.Proposer
		// Inside the transaction, so that concurrent proposals see each other's amounts.
		if err := b.setTerms(tx, in.Tenant, &c); err != nil {
			return nil, err
		}
		if p, err = b.issue(in, c, refreshToken); err != nil {
			return nil, err
		}
		if err := p.NoEquivalentInDoubt(tx); err != nil {
			return nil, err
		}
		created = true
		move := &Move{To: Pending, Due: p.ExpiresAt, Record: audit.Record{
			Event: "proposal.created", Signed: &audit.Signed{Body: p.row.Content, Signature: p.Token},
		}}
		if p.Waived() {
			move.To, move.Due, move.Record.Detail = Approved, p.NotBefore(), "Approval is waived by the rule "+p.Rule
		}
		return b.apply(tx, p, move, tx.InsertProposal)
	})
	if err != nil {
		return nil, false, err
	}
	b.announce()
	return p, created, nil
}

func (b *Book) issue(in Intent, c Content, refreshToken string) (*Proposal, error) {
	c.Format, c.ID = format, "p_"+strings.ToLower(rand.Text()[:20])
	c.Tenant, c.Environment, c.ERPURL = in.Tenant.ID, b.Config.Environment, in.Tenant.ERP.URL
	content, err := json.Marshal(c, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	p := &Proposal{Content: c, Digest: digestOf(content), Progress: Progress{
		Steps: slices.Repeat([]Attempt{{State: NotSent}}, len(c.Plan.Steps)), Undo: Attempt{State: NotSent},
	}}
	p.Token = b.Ring.Sign(tokenPurpose, tokenMessage(c.Tenant, c.ID, p.Digest, c.ExpiresAt))
	p.row = store.Proposal{
		ID: c.ID, Spend: c.spend(), Company: c.Company, Tool: c.Tool, Fingerprint: in.Fingerprint,
		Likeness: c.likeness(), IdempotencyKey: in.Key, CreatedAt: b.Now(), Token: p.Token, Content: content,
	}
	if refreshToken != "" {
		err = b.keepRefreshToken(p, in.Proposer, refreshToken)
	}
	return p, err
}

// Withdraw ends a proposal at its proposer's wish, if sending has not begun.
// call is the record of the call that asks for it.
func (b *Book) Withdraw(ctx context.Context, c *identity.Caller, id string, call *audit.Record) (*Proposal, error) {
	return b.Update(ctx, c.Tenant.ID, id, func(_ *store.Tx, p *Proposal) (*Move, error) {
		switch state := p.StateAt(b.Now()); {
		case !p.ProposedBy(c.Principal.Key()):
			return nil, NotFound(id)
		case state == Withdrawn:
			return nil, nil
		case state != Pending && state != Approved:
			return nil, fault.New(fault.Conflict, "Proposal %s is %s. Only one that is pending, or approved and not yet sent, can be withdrawn.", id, state)
		}
		p.Progress.Outcome = Outcome{}
		return &Move{To: Withdrawn, Record: audit.Record{Agent: call.Agent, TraceID: call.TraceID}}, nil
	})
}
