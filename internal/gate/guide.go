package gate

import (
	"cmp"
	"context"
	"slices"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/money"
	"countersign/internal/policy"
)

// Guide says who may do what in one company, and who must approve.
type Guide struct {
	Company *config.Company
	Tools   []ToolGuide
	// Limits are the grants that have a signing limit there.
	Limits []config.Grant
}

// ToolGuide is one tool of a [Guide].
type ToolGuide struct {
	*Offer
	// Off means that the tenant has not switched the tool on, or not set it up.
	Off bool
	// Roles may call it through some agent, and so may the reader if Yours is set.
	Roles []config.Role
	Yours bool
	// Rules are those that some amount would meet, from the smallest up.
	Rules    []config.ApprovalRule
	CallBack bool
}

// Guide asks the policy about every tool, in one of who's companies.
func (g *Gate) Guide(ctx context.Context, who *Person, company config.CompanyID) (guide Guide, err error) {
	r, companies := who.record("console.tools"), policy.Companies(who.Tenant, who.Principal)
	if usual := policy.DefaultCompany(who.Tenant, who.Principal); slices.Contains(companies, usual) {
		company = cmp.Or(company, usual)
	} else if len(companies) > 0 {
		company = cmp.Or(company, companies[0])
	}
	if !slices.Contains(companies, company) {
		err = fault.New(fault.Forbidden, "You have no role in the company %.40q.", company)
	}
	if err := g.record(ctx, who.Tenant.ID, r, err); err != nil {
		return guide, err
	}
	guide.Company = who.Tenant.Companies[company]
	grants := slices.DeleteFunc(slices.Clone(who.Tenant.Grants), func(grant config.Grant) bool { return !slices.Contains(grant.Companies, company) })
	for _, o := range g.Catalogue(who.Tenant.ID) {
		guide.Tools = append(guide.Tools, g.toolGuide(who, o, company, grants))
	}
	guide.Limits = slices.DeleteFunc(grants, func(grant config.Grant) bool { return grant.SigningLimit == nil })
	return guide, nil
}

func (g *Gate) toolGuide(who *Person, o *Offer, company config.CompanyID, grants []config.Grant) ToolGuide {
	t := ToolGuide{Offer: o, Off: !o.OnFor(who.Tenant)}
	if t.Off {
		return t
	}
	t.Yours = g.throughSomeAgent(who.Tenant, who.Principal, policy.Call, o, company)
	// The policy is asked about a person who has one role and nothing else.
	alone, somebody := *who.Tenant, identity.Principal{Kind: identity.User, ObjectID: "somebody"}
	for _, grant := range grants {
		alone.Grants = []config.Grant{{Role: grant.Role, Companies: grant.Companies, ObjectIDs: []string{somebody.ObjectID}}}
		if !slices.Contains(t.Roles, grant.Role) && g.throughSomeAgent(&alone, somebody, policy.Call, o, company) {
			t.Roles = append(t.Roles, grant.Role)
		}
	}
	if o.Plan != nil {
		which := policy.Case{Tenant: who.Tenant, Tool: o.Subject(), Company: company, Proposer: identity.User}
		t.Rules, t.CallBack = ladder(which, o.NoAmount), which.NeedsCallBack()
	}
	return t
}

// ladder returns the rule at each ceiling, and the one for any amount above them.
// A tool with no amount has one rule.
func ladder(which policy.Case, noAmount bool) (rules []config.ApprovalRule) {
	if noAmount {
		if rule, err := which.Rule(); err == nil {
			rules = append(rules, rule)
		}
		return rules
	}
	amounts := append(which.Ceilings(), money.Decimal{})
	slices.SortFunc(amounts, money.Decimal.Cmp)
	for _, amount := range append(amounts, amounts[len(amounts)-1].Add(money.Int(1))) {
		which.Amount = &amount
		if rule, err := which.Rule(); err == nil && (rules == nil || rules[len(rules)-1].UpTo != rule.UpTo) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// throughSomeAgent reports whether the policy allows an action for at least one registered agent.
func (g *Gate) throughSomeAgent(t *config.Tenant, who identity.Principal, action policy.Action, o *Offer, company config.CompanyID) bool {
	if o.Local {
		company = ""
	}
	return slices.ContainsFunc(t.Agents, func(agent config.Agent) bool {
		_, err := g.book.Policy.Decide(policy.Request{Tenant: t, Principal: who, Action: action, Tool: o.Subject(), Company: company, ClientID: agent.ClientID})
		return err == nil
	})
}
