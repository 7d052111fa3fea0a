package catalog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"countersign/internal/config"
	"countersign/internal/proposal"
	"countersign/internal/store"
	"countersign/internal/tool"
)

// maxProposalsSearched bounds a search, since each proposal that is read is verified.
const maxProposalsSearched = 1000

func searchProposals(book *proposal.Book) *tool.Tool {
	return tool.Local(tool.Info{
		Name: "search_proposals", Title: "Search proposals", Version: "1",
		Description: "List your own proposals, the newest first. Read-only.",
	}, func(ctx context.Context, env *tool.Env, in proposalSearchArguments) (*foundProposals, error) {
		return findProposals(ctx, book, env, in)
	})
}

type proposalSearchArguments struct {
	State    string `json:"state,omitzero" is:"enum,values=open|pending|approved|executing|unknown|committed|partial|failed|stale|rejected|expired|withdrawn" doc:"open means not yet ended."`
	Document string `json:"document_number,omitzero" is:"code" doc:"Of the ERP document."`
	tool.Paging
}

type foundProposals struct {
	Proposals []foundProposal `json:"proposals"`
	tool.Rest
	Unsearched bool `json:"older_not_searched,omitzero" doc:"Only the latest 1000 were; narrow by state or document_number."`
}

type foundProposal struct {
	ID       string           `json:"proposal_id"`
	State    proposal.State   `json:"state"`
	Company  config.CompanyID `json:"company"`
	Tool     string           `json:"tool"`
	Summary  string           `json:"summary"`
	Created  time.Time        `json:"created_at,omitzero"`
	Document string           `json:"document_number,omitempty"`
}

// states returns those asked for, or nil for all.
func (in proposalSearchArguments) states() []proposal.State {
	switch in.State {
	case "":
		return nil
	case "open":
		return proposal.OpenStates
	default:
		return []proposal.State{proposal.State(in.State)}
	}
}

func findProposals(ctx context.Context, book *proposal.Book, env *tool.Env, in proposalSearchArguments) (*foundProposals, error) {
	states := in.states()
	filter := store.ProposalFilter{Proposer: env.Caller.Principal.Key(), States: proposal.Names(states...), Limit: maxProposalsSearched}
	if slices.Contains(states, proposal.Expired) {
		// One that has just expired is stored as pending until it is swept.
		filter.States = append(filter.States, string(proposal.Pending))
	}
	if in.Document != "" {
		filter.Documents = []string{foldCode(in.Document)}
	}
	all, err := book.List(ctx, env.Caller.Tenant.ID, filter)
	if err != nil {
		return nil, err
	}
	out := &foundProposals{Unsearched: len(all) == filter.Limit}
	all = slices.DeleteFunc(all, func(p *proposal.Proposal) bool { return states != nil && !slices.Contains(states, p.StateAt(env.Now)) })
	slices.SortFunc(all, func(a, b *proposal.Proposal) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	all, out.Rest, err = tool.Page(in.Paging, all, tool.FirstResults, func(p *proposal.Proposal) string { return p.ID })
	for _, p := range all {
		status := book.Status(p)
		out.Proposals = append(out.Proposals, foundProposal{
			ID: p.ID, State: status.State, Company: p.Company, Tool: p.Tool, Summary: status.Summary,
			Created: p.CreatedAt, Document: p.Progress.Outcome.DocumentNumber,
		})
	}
	return out, err
}
