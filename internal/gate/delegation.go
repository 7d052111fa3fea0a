package gate

import (
	"context"
	"slices"
	"strings"

	"countersign/internal/config"
	"countersign/internal/identity"
	"countersign/internal/passkey"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// Delegations is what a person sees of who stands in for whom.
type Delegations struct {
	// List has those that they have given or hold, or all for an operator.
	List []proposal.Delegation
	// MayGive means that they can approve something, and so have authority to lend.
	MayGive    bool
	HasPasskey bool
	// People are the others who have a passkey, under the name that they enrolled
	// it with. Only someone who may give, or an operator, is told of them.
	People []identity.Principal
}

// Delegations returns the delegations that have not ended.
func (g *Gate) Delegations(ctx context.Context, who *Person) (Delegations, error) {
	return disclose(ctx, g, who, who.record("console.delegations"), func() (Delegations, error) { return g.delegations(ctx, who) })
}

func (g *Gate) delegations(ctx context.Context, who *Person) (d Delegations, err error) {
	if d.List, err = g.book.Delegations(ctx, who.Tenant.ID); err != nil {
		return d, err
	}
	operator := g.MayOperate(who)
	d.List = slices.DeleteFunc(d.List, func(d proposal.Delegation) bool {
		return !operator && d.Person != who.Principal.Key() && d.To != who.Principal.ObjectID
	})
	if d.MayGive = g.approvesSomething(who); !d.MayGive && !operator {
		return d, nil
	}
	people, err := g.keyHolders(ctx, who)
	d.People = slices.DeleteFunc(slices.Clone(people), func(p identity.Principal) bool { return p.Key() == who.Principal.Key() })
	d.HasPasskey = len(d.People) < len(people)
	return d, err
}

// approvesSomething reports whether who could approve any proposal at all.
func (g *Gate) approvesSomething(who *Person) bool {
	return slices.ContainsFunc(policy.Companies(who.Tenant, who.Principal), func(company config.CompanyID) bool {
		return slices.ContainsFunc(g.Catalogue(who.Tenant.ID), func(o *Offer) bool {
			return o.Plan != nil && g.throughSomeAgent(who.Tenant, who.Principal, policy.Approve, o, company)
		})
	})
}

// keyHolders returns the people of who's directory who can sign. Their names
// come from enrolments that the server signed.
func (g *Gate) keyHolders(ctx context.Context, who *Person) (people []identity.Principal, err error) {
	var holders []string
	err = g.book.DB.Read(ctx, who.Tenant.ID, func(tx *store.Tx) error {
		holders, err = tx.KeyHolders()
		return err
	})
	for _, holder := range holders {
		p := identity.Principal{Directory: who.Principal.Directory}
		p.ObjectID = strings.TrimPrefix(holder, p.Key())
		keys, err := g.book.Passkeys.Keys(ctx, who.Tenant, p)
		if err != nil {
			return nil, err
		}
		if len(keys) > 0 {
			p.Name = keys[len(keys)-1].Name
			people = append(people, p)
		}
	}
	slices.SortFunc(people, func(a, b identity.Principal) int { return strings.Compare(a.Label(), b.Label()) })
	return people, err
}

// BeginDelegation returns the passkey challenge with which who names a deputy.
func (g *Gate) BeginDelegation(ctx context.Context, who *Person, d proposal.Deputy) (passkey.Ceremony, error) {
	c, err := g.book.BeginDelegation(ctx, who.Tenant, who.Principal, d)
	return c, g.refused(ctx, who, who.record("delegation.refused"), err)
}

// FinishDelegation takes the passkey's answer to [Gate.BeginDelegation].
func (g *Gate) FinishDelegation(ctx context.Context, who *Person, ceremonyID string, response []byte) error {
	return g.refused(ctx, who, who.record("delegation.refused"), g.book.FinishDelegation(ctx, who.Tenant.ID, who.Principal, ceremonyID, response))
}

// RevokeDelegation ends a delegation.
func (g *Gate) RevokeDelegation(ctx context.Context, who *Person, id string) error {
	return g.refused(ctx, who, who.record("delegation.refused"), g.book.RevokeDelegation(ctx, who.Tenant.ID, who.Principal, g.MayOperate(who), id))
}
