package console

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/gate"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
)

// showExpiry spares the reader from waiting for the sweep to notice a deadline.
func (c *console) showExpiry(list ...*proposal.Proposal) {
	for _, p := range list {
		if state := p.StateAt(c.Now()); state != p.State {
			p.State, p.UpdatedAt = state, p.ExpiresAt
		}
	}
}

// proposalView is what the proposal page shows.
type proposalView struct {
	gate.Review
	// Company is nil if it has left the configuration.
	Company *config.Company
	Hold    *fault.Error
	Doubt   *doubt
}

// Signed returns how many of the signatures that the rule asks for are there and still count.
func (v proposalView) Signed() int { return v.Proposal.Quorum.Size() - v.Awaiting.Size() }

// SelfConfirmed reports whether the rule asks only for the requester's own signature.
func (v proposalView) SelfConfirmed() bool { return v.Proposal.Quorum.AsksFor(config.Requester) }

// RunningTotal returns the total that the proposal counts as, if that is more than its own amount.
func (v proposalView) RunningTotal() string {
	m := v.Proposal.Measure
	if v.Company == nil || m.Amount == nil || m.Total == nil || m.Total.Cmp(*m.Amount) <= 0 {
		return ""
	}
	return inCurrency(*m.Total, v.Company)
}

// damagedView has none of a damaged proposal's content, so its page cannot show any.
type damagedView struct {
	ID, Digest string
	Open       bool
	Hold       *fault.Error
	Doubt      *doubt
}

func (c *console) proposal(r *http.Request, who *gate.Person) (view, error) {
	review, err := c.Gate.Review(r.Context(), who, r.PathValue("id"))
	if err != nil {
		return view{}, err
	}
	p := review.Proposal
	hold, err := c.Gate.Hold(r.Context(), who, p)
	if err != nil {
		return view{}, err
	}
	if p.Damage != "" {
		data := damagedView{ID: p.ID, Digest: p.Digest, Open: p.State.Open(), Hold: hold, Doubt: doubtIn(review)}
		return view{Template: "damaged", Title: "Damaged proposal", Section: "inbox", Data: data}, nil
	}
	c.showExpiry(append(review.Equivalents, p)...)
	data := proposalView{Review: review, Company: who.Tenant.Companies[p.Company], Hold: hold, Doubt: doubtIn(review)}
	return view{Template: "proposal", Title: "Proposal", Section: "inbox", Data: data}, nil
}

type decisionStart struct {
	// Digest is that of the content which the person was shown.
	Digest          string `json:"digest"`
	proposal.Choice `json:",inline"`
}

func (c *console) beginDecision(r *http.Request, who *gate.Person, in decisionStart) (passkey.Ceremony, error) {
	return c.Gate.BeginDecision(r.Context(), who, r.PathValue("id"), in.Digest, in.Choice)
}

// answer is an authenticator's response to a ceremony.
type answer struct {
	Ceremony string         `json:"ceremony"`
	Response jsontext.Value `json:"response"`
}

type decided struct {
	State proposal.State `json:"state"`
}

func (c *console) finishDecision(r *http.Request, who *gate.Person, in answer) (decided, error) {
	p, err := c.Gate.FinishDecision(r.Context(), who, r.PathValue("id"), in.Ceremony, in.Response)
	if err != nil {
		return decided{}, err
	}
	return decided{p.State}, nil
}

type stopOrder struct {
	Reason string `json:"reason"`
}

func (c *console) stop(r *http.Request, who *gate.Person, in stopOrder) (struct{}, error) {
	return struct{}{}, c.Gate.Stop(r.Context(), who, r.PathValue("id"), in.Reason)
}
