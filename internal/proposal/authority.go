package proposal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/freeze"
	"countersign/internal/identity"
	"countersign/internal/policy"
	"countersign/internal/store"
)

// setting is what, beside the configuration, bears on who may approve.
type setting struct {
	delegations []Delegation
	// bankChanges are those that still keep their people from approving the vendor's documents.
	bankChanges []*Proposal
	separation  time.Duration
}

func (b *Book) readSetting(tx *store.Tx) (s *setting, err error) {
	s = new(setting)
	// One that has ended still stands behind the signatures made under it.
	if s.delegations, err = b.readDelegations(tx, b.Now().Add(-maxDelegation)); err != nil {
		return nil, err
	}
	control := b.Config.Tenants[tx.Tenant()].BankChange
	s.separation = control.Separation
	longest := control.SignWithin + *control.CoolingOff + control.SendWithin + control.Separation
	rows, err := tx.Proposals(store.ProposalFilter{Tool: config.BankChangeTool, States: live, Since: b.Now().Add(-longest), Limit: 10_000})
	for i := 0; err == nil && i < len(rows); i++ {
		var change *Proposal
		if change, err = b.open(tx, rows[i], b.heading); err == nil && (change.State.Open() || b.Now().Sub(change.Progress.EndedAt) < control.Separation) {
			s.bankChanges = append(s.bankChanges, change)
		}
	}
	return s, err
}

// involves reports whether a person proposed p, signed it, or lent their authority to it.
func (p *Proposal) involves(person string) bool {
	return p.ProposedBy(person) || slices.ContainsFunc(p.Decisions, func(d Decision) bool {
		return d.Person == person || d.Delegation != nil && d.Delegation.From.Key() == person
	})
}

// separated refuses someone who had a hand in a bank change of one of p's vendors.
func (p *Proposal) separated(who identity.Principal) error {
	if p.setting == nil || p.Tool == config.BankChangeTool {
		return nil
	}
	for _, change := range p.setting.bankChanges {
		for _, vendor := range p.Summary.Vendors {
			if change.Company == p.Company && strings.EqualFold(change.row.Vendors, vendor) && change.involves(who.Key()) {
				until := "while that change is open, nor for some time after it is made"
				if !change.State.Open() {
					until = "until " + change.Progress.EndedAt.Add(p.setting.separation).UTC().Format("2 Jan 2006 15:04:05 MST")
				}
				return fault.New(fault.Forbidden, "%s had a hand in a change of vendor %s's bank account (proposal %s), and so cannot approve that vendor's documents %s. Someone who had no hand in it can.", who.Label(), vendor, change.ID, until)
			}
		}
	}
	return nil
}

// Permits asks today's policy whether who may act on p.
func (b *Book) Permits(p *Proposal, who identity.Principal, action policy.Action) (audit.Policy, error) {
	return b.Policy.Decide(policy.Request{
		Tenant: b.Config.Tenants[p.Tenant], Principal: who, Action: action, Tool: p.Subject(), Company: p.Company, ClientID: p.Agent.ClientID,
	})
}

// Seat is the authority with which a person signs.
type Seat struct {
	// Policy's roles are those whose signing limit reaches the proposal.
	Policy audit.Policy
	// Delegation is nil if the authority is their own.
	Delegation *Delegation
}

// authority returns the roles in which who can sign p, on their own or under a delegation.
func (b *Book) authority(p *Proposal, who identity.Principal, via *Delegation) (seat Seat, err error) {
	which, source := p.asCase(b.Config.Tenants[p.Tenant]), who
	if via != nil {
		seat.Delegation, source = via, via.From
	}
	if p.ProposedBy(who.Key()) && via == nil && p.Quorum.AsksFor(config.Requester) {
		seat.Policy, err = b.Permits(p, who, policy.Call)
		seat.Policy.Roles = []config.Role{config.Requester}
		return seat, err
	}
	if p.ProposedBy(who.Key()) || p.ProposedBy(source.Key()) {
		return seat, fault.New(fault.Forbidden, "You proposed this, so someone else must decide it.")
	}
	if seat.Policy, err = b.Permits(p, source, policy.Approve); err != nil {
		return seat, err
	}
	roles, limited := which.SigningRoles(source)
	if via != nil {
		// A delegation raises no limit: not the giver's, and not the deputy's own.
		_, deputyLimited := which.SigningRoles(who)
		if deputyLimited || via.Limit != nil && p.Tool == config.BankChangeTool || !via.limit().Reaches(which.Exposure()) || who.Kind != identity.User || len(policy.Roles(which.Tenant, who, p.Company)) == 0 {
			roles, limited = nil, true
		}
	}
	if seat.Policy.Roles = roles; limited && !slices.ContainsFunc(roles, p.Quorum.AsksFor) {
		return seat, fault.New(fault.Forbidden, "This is above your signing limit.")
	}
	return seat, nil
}

// signers returns the roles of each approver whose authority still holds today.
func (b *Book) signers(p *Proposal) (signers [][]config.Role) {
	for _, d := range p.Decisions {
		revoked := d.Delegation != nil && p.setting != nil && !slices.ContainsFunc(p.setting.delegations, func(other Delegation) bool { return other.ID == d.Delegation.ID })
		if seat, err := b.authority(p, d.Approver, d.Delegation); err == nil && d.Verdict == Approve && !revoked {
			signers = append(signers, seat.Policy.Roles)
		}
	}
	return signers
}

// Awaiting returns who is still to approve p.
func (b *Book) Awaiting(p *Proposal) policy.Quorum { return p.Quorum.Missing(b.signers(p)) }

// heldBy returns the delegations to who that are in force and bear on p.
func (b *Book) heldBy(p *Proposal, who identity.Principal) (held []*Delegation) {
	if p.setting != nil {
		for _, d := range p.setting.delegations {
			if d.To == who.ObjectID && d.InForce(b.Now()) {
				held = append(held, &d)
			}
		}
	}
	return held
}

// Deputises reports whether who has signed p, or stands in for someone who may approve it.
func (b *Book) Deputises(p *Proposal, who identity.Principal) bool {
	return p.involves(who.Key()) || slices.ContainsFunc(b.heldBy(p, who), func(d *Delegation) bool {
		_, err := b.authority(p, who, d)
		return err == nil
	})
}

// MayDecide returns the seat that who would fill, or a fault unless they may decide p now.
func (b *Book) MayDecide(p *Proposal, who identity.Principal) (Seat, error) {
	signers := b.signers(p)
	awaiting := p.Quorum.Missing(signers)
	switch state := p.StateAt(b.Now()); {
	case p.Damage != "":
		return Seat{}, p.Intact()
	case state == Expired:
		return Seat{}, fault.New(fault.ApprovalExpired, "This proposal has expired. The proposer can make a new one.")
	case state != Pending:
		return Seat{}, fault.New(fault.Conflict, "This proposal is %s, and takes no further decision.", state)
	case p.involves(who.Key()) && !p.ProposedBy(who.Key()):
		return Seat{}, fault.New(fault.Forbidden, "You have already signed, or your deputy has. It still needs %s.", awaiting)
	}
	why := ""
	for _, via := range append([]*Delegation{nil}, b.heldBy(p, who)...) {
		seat, err := b.authority(p, who, via)
		// Only when signing: a bank change that comes later does not undo a signature.
		if err = cmp.Or(err, p.separated(who)); err == nil && via != nil {
			err = p.separated(via.From)
		}
		// One authority gives one signature, whoever uses it.
		used := via != nil && p.involves(via.From.Key())
		if err == nil && !used && p.Quorum.Missing(append(slices.Clip(signers), seat.Policy.Roles)).Size() < awaiting.Size() {
			return seat, nil
		}
		if f := fault.From(err); f != nil && via == nil && seat.Policy.Rule != "default-deny" {
			why = f.Message
		}
	}
	return Seat{}, fault.New(fault.Forbidden, "%s It needs %s in %s.", cmp.Or(why, "Your roles do not let you decide this."), awaiting, p.Company)
}

// Authorized returns nil only if p may be sent now. Its passkey signatures must
// hold and their keys be still enrolled. Today's policy must still let the
// proposer propose it. Its signers must satisfy both the signed rule and
// today's. Nobody involved may be frozen.
func (b *Book) Authorized(tx *store.Tx, p *Proposal) (audit.Policy, error) {
	if err := p.Intact(); err != nil {
		return audit.Policy{}, err
	}
	if b.retired.Load() {
		return audit.Policy{}, fault.New(fault.Unavailable, "The configuration has just changed.")
	}
	verdict, err := b.Permits(p, p.Proposer, policy.Call)
	if err != nil {
		return verdict, fault.New(fault.Forbidden, "The proposer may no longer make this change: %s", fault.From(err).Message)
	}
	for _, d := range p.Decisions {
		if d.Verdict != Approve {
			return verdict, fault.New(fault.Forbidden, "%s has ended this proposal.", d.Approver.Label())
		}
		err := b.checkProof(tx, d.Person, d.Statement, d.Proof)
		if via := d.Delegation; via != nil && err == nil {
			err = b.checkProof(tx, via.From.Key(), via.Mandate, via.Proof)
		}
		if err != nil {
			return verdict, err
		}
	}
	return verdict, cmp.Or(b.rulesMet(p), freeze.Check(tx, p.Act()))
}

// Act returns the sending of p as freezes see it.
func (p *Proposal) Act() freeze.Act {
	act := freeze.Act{Agent: p.Agent.ClientID, Tool: p.Tool, People: []string{p.Proposer.ObjectID}, Write: true}
	for _, d := range p.Decisions {
		if act.People = append(act.People, d.Approver.ObjectID); d.Delegation != nil {
			act.People = append(act.People, d.Delegation.From.ObjectID)
		}
	}
	return act
}

func (b *Book) rulesMet(p *Proposal) error {
	signers, which := b.signers(p), p.asCase(b.Config.Tenants[p.Tenant])
	today, err := which.Rule()
	if err != nil {
		return err
	}
	if missing := p.Quorum.Missing(signers); len(missing) > 0 {
		return fault.New(fault.Forbidden, "The proposal lacks a valid signature from %s.", missing)
	}
	// Another person's approval is worth more than the requester's own confirmation.
	secondPerson := today.Waiver == config.RequesterConfirms && !p.Waived()
	if missing := policy.Quorum(today.Approvers).Missing(signers); len(missing) > 0 && !secondPerson {
		return fault.New(fault.Forbidden, "The rule %q has become stricter since this was proposed, and also asks for %s. Propose it again.", today.Name, missing)
	}
	if (p.CallBack || which.NeedsCallBack()) && !p.calledBack() {
		return fault.New(fault.Forbidden, "No call-back to the vendor is recorded.")
	}
	if wait := max(p.NotBefore().Sub(b.Now()), p.approvedAt().Add(*today.CoolingOff).Sub(b.Now())); wait > 0 {
		return &fault.Error{Kind: fault.Unavailable, RetryAfter: wait, Message: fmt.Sprintf("It is cooling off until %s.", b.Now().Add(wait).UTC().Format(time.RFC3339))}
	}
	return nil
}
