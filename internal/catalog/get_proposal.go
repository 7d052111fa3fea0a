package catalog

import (
	"context"
	"strings"
	"time"

	"countersign/internal/proposal"
	"countersign/internal/tool"
)

type proposalArgs struct {
	ProposalID string `json:"proposal_id" is:"code" doc:"As returned when it was proposed."`
}

func (a proposalArgs) id() string { return strings.ToLower(a.ProposalID) }

type getProposalArgs struct {
	proposalArgs
	WaitSeconds int `json:"wait_seconds,omitzero" is:"integer,max=25" doc:"Wait this long for it to end, instead of polling."`
}

func getProposal(book *proposal.Book) *tool.Tool {
	return tool.Local(tool.Info{
		Name: "get_proposal", Title: "Get a proposal", Version: "1",
		Description: "Reads the state of one of your proposals, who is still to approve it, and its outcome. " +
			"Only committed means done as signed; partial may have left a document in the ERP. Never propose again while it is unknown.",
	}, func(ctx context.Context, env *tool.Env, in getProposalArgs) (proposal.Status, error) {
		p, err := book.Get(ctx, env.Caller.Tenant.ID, in.id())
		if err == nil && !p.ProposedBy(env.Caller.Principal.Key()) {
			err = proposal.NotFound(in.id())
		}
		if err == nil && in.WaitSeconds > 0 {
			p, err = book.Await(ctx, p, time.Duration(in.WaitSeconds)*time.Second)
		}
		if err != nil {
			return proposal.Status{}, err
		}
		p.NameIn(env.Record)
		return book.Status(p), nil
	})
}
