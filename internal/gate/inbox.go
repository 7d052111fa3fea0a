package gate

import (
	"context"
	"slices"
	"time"

	"countersign/internal/config"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// How many proposals a page lists.
const (
	inboxOpen  = 150
	inboxEnded = 20
	minePage   = 50
)

// recent is how far back an inbox looks for ended proposals.
const recent = 30 * 24 * time.Hour

// Filter narrows a list of proposals. A zero field selects all.
type Filter struct {
	Company config.CompanyID
	Tool    string
	State   proposal.State
}

// narrow returns the part of q that f selects, and false if there is none.
func (f Filter) narrow(q store.ProposalFilter) (store.ProposalFilter, bool) {
	if q.Tool = f.Tool; f.Company != "" {
		q.Companies = []config.CompanyID{f.Company}
	}
	if f.State == "" {
		return q, true
	}
	state := string(f.State)
	some := q.States == nil || slices.Contains(q.States, state)
	q.States = []string{state}
	return q, some
}

// Inbox is the proposals that a person may see.
type Inbox struct {
	// ToDecide await this person, the most urgent first. Open are the others that
	// have not ended. They and Ended have the newest first.
	ToDecide, Open, Ended []*proposal.Proposal
	// More means that there are older open proposals than those listed.
	More bool
}

// Inbox returns who's inbox.
func (g *Gate) Inbox(ctx context.Context, who *Person, f Filter) (Inbox, error) {
	return disclose(ctx, g, who, who.record("console.inbox"), func() (Inbox, error) { return g.inbox(ctx, who, f) })
}

// inboxParts lists doubts on their own, so that new proposals cannot crowd them out.
func (g *Gate) inboxParts() []store.ProposalFilter {
	return []store.ProposalFilter{
		{States: proposal.Names(proposal.Unknown), Limit: inboxOpen},
		{States: proposal.Names(proposal.Pending, proposal.Approved, proposal.Executing), Limit: inboxOpen},
		{States: proposal.Names(proposal.EndedStates...), Since: g.book.Now().Add(-recent), Limit: inboxEnded},
	}
}

func (g *Gate) inbox(ctx context.Context, who *Person, f Filter) (inbox Inbox, err error) {
	var all []*proposal.Proposal
	for _, part := range g.inboxParts() {
		part, some := f.narrow(part)
		if !some {
			continue
		}
		list, full, err := g.visible(ctx, who, part)
		if err != nil {
			return inbox, err
		}
		all, inbox.More = append(all, list...), inbox.More || full && part.Limit == inboxOpen
	}
	for _, p := range all {
		if _, refusal := g.book.MayDecide(p, who.Principal); refusal == nil {
			inbox.ToDecide = append(inbox.ToDecide, p)
		} else if p.StateAt(g.book.Now()).Open() {
			inbox.Open = append(inbox.Open, p)
		} else {
			inbox.Ended = append(inbox.Ended, p)
		}
	}
	slices.SortStableFunc(inbox.ToDecide, func(a, b *proposal.Proposal) int { return a.ExpiresAt.Compare(b.ExpiresAt) })
	return inbox, nil
}

// confine limits f to who's companies, and reports whether any is left.
func confine(f *store.ProposalFilter, who *Person) bool {
	asked := f.Companies
	f.Companies = slices.DeleteFunc(policy.Companies(who.Tenant, who.Principal), func(c config.CompanyID) bool {
		return asked != nil && !slices.Contains(asked, c)
	})
	return len(f.Companies) > 0
}

// visible returns the proposals that match f and that who may see, and whether
// f's limit cut them short.
func (g *Gate) visible(ctx context.Context, who *Person, f store.ProposalFilter) (_ []*proposal.Proposal, full bool, _ error) {
	if !confine(&f, who) {
		return nil, false, nil
	}
	list, err := g.book.List(ctx, who.Tenant.ID, f)
	if err != nil {
		return nil, false, err
	}
	full = len(list) == f.Limit
	list = g.sift(who, list)
	if !full || len(list) == f.Limit {
		return list, full, nil
	}
	// Other people's proposals filled the page, and must not hide who's own.
	f.Proposer = who.Principal.Key()
	own, err := g.book.List(ctx, who.Tenant.ID, f)
	others := slices.DeleteFunc(list, func(p *proposal.Proposal) bool { return p.ProposedBy(f.Proposer) })
	return append(others, own...), len(others) > 0 || len(own) == f.Limit, err
}

// Mine returns one page of who's own proposals, the newest first, and whether
// there are older ones. The first page is 0.
func (g *Gate) Mine(ctx context.Context, who *Person, f Filter, page int) (_ []*proposal.Proposal, more bool, _ error) {
	q, _ := f.narrow(store.ProposalFilter{Proposer: who.Principal.Key(), Offset: page * minePage, Limit: minePage + 1})
	list, more, err := g.visible(ctx, who, q)
	if err := g.record(ctx, who.Tenant.ID, who.record("console.mine"), err); err != nil {
		return nil, false, err
	}
	return list[:min(len(list), minePage)], more, nil
}
