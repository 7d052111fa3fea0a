package gate

import (
	"cmp"
	"fmt"
	"strings"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/proposal"
)

// Question is a call that someone might make.
type Question struct {
	Tenant    *config.Tenant
	Principal identity.Principal
	ClientID  string
	Tool      string
	Company   config.CompanyID
	// Amount is in the company's currency. Nil means unknown.
	Amount *money.Decimal
}

// Explain answers q from the same rules that a real call meets. It reads nothing
// stored, so it leaves out freezes, running totals and delegations.
func Explain(p *policy.Policy, tools Toolbox, q Question) ([]proposal.Detail, error) {
	o := tools.Find(q.Tool)
	if o == nil {
		return nil, fmt.Errorf("tenant %s has no tool %q", q.Tenant.ID, q.Tool)
	}
	var lines []proposal.Detail
	say := func(label, format string, args ...any) {
		lines = append(lines, proposal.Detail{Label: label, Value: fmt.Sprintf(format, args...)})
	}
	if q.Tenant.Identity.Provider == config.Entra {
		q.Principal.ObjectID, q.ClientID = strings.ToLower(q.Principal.ObjectID), strings.ToLower(q.ClientID)
	}
	caller := &identity.Caller{Tenant: q.Tenant, Principal: q.Principal, ClientID: cmp.Or(q.ClientID, q.Tenant.Agents[0].ClientID)}
	if !o.Local {
		q.Company = cmp.Or(q.Company, policy.DefaultCompany(q.Tenant, q.Principal))
	}
	verdict, err := permits(p, caller, o, q.Company)
	say("Call", "%s (effect %s) in %s, through agent %s", o.Name, o.Effect, cmp.Or(string(q.Company), "no company"), caller.ClientID)
	say("Roles", "%v", verdict.Roles)
	if err != nil {
		say("Refused", "by the rule %q of policy %s: %s", verdict.Rule, verdict.Version, fault.From(err).Message)
		return lines, nil
	}
	say("Allowed", "by the rule %q of policy %s, with the scope %s", verdict.Rule, verdict.Version, cmp.Or(o.Scope(), "of any token"))
	if o.Plan == nil {
		return lines, nil
	}
	if o.NoAmount {
		q.Amount = nil
	}
	which := policy.Case{Tenant: q.Tenant, Tool: o.Subject(), Company: q.Company, Proposer: q.Principal.Kind, Amount: q.Amount}
	rule, err := which.Signable()
	switch {
	case err != nil:
		say("Refused", "%s", fault.From(err).Message)
	case len(rule.Approvers) == 0:
		say("Approval", "waived by the rule %q", rule.Name)
	default:
		say("Approval", "%s, by the rule %q", policy.Quorum(rule.Approvers), rule.Name)
		say("Times", "%s to sign, then %s of cooling off", rule.SignWithin, *rule.CoolingOff)
	}
	if which.NeedsCallBack() {
		say("Call-back", "an approver must ring the vendor on the number on file")
	}
	say("Note", "Running totals over %s can raise the rule, and a freeze stops everything.", q.Tenant.SplitWindow)
	return lines, nil
}
