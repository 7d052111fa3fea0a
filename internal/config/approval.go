package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"countersign/internal/money"
)

// ApprovalRule says who must sign the proposals that it covers.
type ApprovalRule struct {
	Name string `yaml:"name"`
	// Tools and Companies narrow the rule. Left out, they mean all.
	Tools     []string    `yaml:"tools,omitempty"`
	Companies []CompanyID `yaml:"companies,omitempty"`
	// UpTo is the largest amount covered, in the company's currency.
	UpTo *Amount `yaml:"up_to,omitempty"`
	// Waiver takes the place of Approvers, for small drafts.
	Waiver Waiver `yaml:"waiver,omitempty"`
	Terms  `yaml:",inline"`
}

// Terms are the people and times that a rule asks for.
type Terms struct {
	Approvers []Approvers `yaml:"approvers,omitempty"`
	// SignWithin limits signing, counted from the proposal. CoolingOff is a pause
	// after the last signature. SendWithin limits sending, counted from the latest
	// time at which that pause could end.
	SignWithin time.Duration  `yaml:"sign_within,omitempty"`
	CoolingOff *time.Duration `yaml:"cooling_off,omitempty"`
	SendWithin time.Duration  `yaml:"send_within,omitempty"`
}

// Approvers asks for a number of distinct people, each with one of the roles.
type Approvers struct {
	Count int    `yaml:"count" json:"count"`
	Roles []Role `yaml:"roles" json:"roles"`
}

// Waiver is a way for a small draft to go without a second person.
type Waiver string

// The waivers.
const (
	NoApproval        Waiver = "no_approval"
	RequesterConfirms Waiver = "requester_confirms"
)

// Requester is the role that a proposer has toward their own proposal under
// [RequesterConfirms]. No grant can give it.
const Requester Role = "requester"

// BankChangeTool is the tool that [BankChange] governs.
const BankChangeTool = "propose_vendor_bank_change"

// BankChange is the control on changes to vendors' bank accounts. It takes the
// place of the approval rules for that tool.
type BankChange struct {
	Terms `yaml:",inline"`
	// SkipCallBack drops the call to the number on file.
	SkipCallBack bool `yaml:"skip_call_back,omitempty"`
	// Separation is how long whoever had a hand in a vendor's bank change cannot
	// approve that vendor's documents.
	Separation time.Duration `yaml:"separation,omitempty"`
}

// Rule returns the control as a rule.
func (b BankChange) Rule() ApprovalRule {
	return ApprovalRule{Name: "bank change", Tools: []string{BankChangeTool}, Terms: b.Terms}
}

// Amount is a sum as it was typed. It never passes through floating point.
type Amount struct{ money.Decimal }

// UnmarshalYAML implements [yaml.Unmarshaler].
func (a *Amount) UnmarshalYAML(node *yaml.Node) error {
	if err := a.UnmarshalText([]byte(node.Value)); err != nil {
		return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: the amount %v", node.Line, err)}}
	}
	return nil
}

// Reaches reports whether x is within a ceiling, where nil is no ceiling and an
// unknown x. Only no ceiling reaches an unknown amount.
func (a *Amount) Reaches(x *money.Decimal) bool { return a == nil || x != nil && x.Cmp(a.Decimal) <= 0 }

func (a *Amount) value() *money.Decimal {
	if a == nil {
		return nil
	}
	return &a.Decimal
}

// maxApprovers is far above any real quorum.
const maxApprovers = 10

var defaultApprovers = []Role{"manager", "controller"}

func (c *checker) approval(key string, t *Tenant) {
	positive(c, key+".split_window", &t.SplitWindow, 24*time.Hour)
	written, rulesKey := len(t.ApprovalRules) > 0, key+".approval_rules"
	if !written {
		t.ApprovalRules = []ApprovalRule{{Name: "default", Terms: Terms{Approvers: []Approvers{{Count: 1, Roles: slices.Clone(defaultApprovers)}}}}}
	}
	for i := range t.ApprovalRules {
		r, key := &t.ApprovalRules[i], fmt.Sprintf("%s[%d]", rulesKey, i)
		c.rule(key, t, r)
		for _, earlier := range t.ApprovalRules[:i] {
			c.Require(!earlier.shadows(r), key, "can never apply, because the rule %q comes first and covers all that it does", earlier.Name)
		}
		if r.Waiver == "" && (written || len(t.WriteTools) > 0) {
			c.satisfiable(key, t, *r, written)
		}
	}
	bank, key := &t.BankChange, key+".bank_change"
	written = len(bank.Approvers) > 0
	if !written {
		bank.Approvers = []Approvers{{Count: 2, Roles: slices.Clone(defaultApprovers)}}
	}
	c.terms(key, &bank.Terms, 72*time.Hour, 24*time.Hour)
	positive(c, key+".separation", &bank.Separation, 30*24*time.Hour)
	if slices.Contains(t.WriteTools, BankChangeTool) {
		c.satisfiable(key, t, bank.Rule(), written)
	}
}

func (c *checker) rule(key string, t *Tenant, r *ApprovalRule) {
	c.Require(r.Name != "", key+".name", "is required")
	const meansAll = "is empty; leave it out if the rule is for all"
	c.Require(r.Tools == nil || len(r.Tools) > 0, key+".tools", meansAll)
	c.Require(r.Companies == nil || len(r.Companies) > 0, key+".companies", meansAll)
	lowerAll(r.Tools)
	lower(&r.Waiver)
	c.knownCompanies(key+".companies", t, r.Companies)
	c.Require(!slices.Contains(r.Tools, BankChangeTool), key+".tools", "cannot name %s, which bank_change governs", BankChangeTool)
	c.Require(r.UpTo == nil || r.UpTo.Sign() > 0, key+".up_to", "must be above 0")
	c.Require((r.Waiver == "") != (len(r.Approvers) == 0), key, "needs either approvers or a waiver")
	c.Require(r.Waiver == "" || r.Waiver == NoApproval || r.Waiver == RequesterConfirms, key+".waiver", "must be %s or %s", NoApproval, RequesterConfirms)
	c.Require(r.Waiver == "" || r.UpTo != nil && len(r.Tools) > 0, key+".waiver", "needs up_to and tools: only named draft tools, under an amount, can go without a second person")
	c.terms(key, &r.Terms, 15*time.Minute, 0)
	if r.Waiver == RequesterConfirms {
		r.Approvers = []Approvers{{Count: 1, Roles: []Role{Requester}}}
	}
}

func (c *checker) terms(key string, t *Terms, signWithin, coolingOff time.Duration) {
	positive(c, key+".sign_within", &t.SignWithin, signWithin)
	positive(c, key+".send_within", &t.SendWithin, 8*time.Hour)
	t.CoolingOff = cmp.Or(t.CoolingOff, &coolingOff)
	c.Require(*t.CoolingOff >= 0, key+".cooling_off", "cannot be negative")
	for i := range t.Approvers {
		a := &t.Approvers[i]
		lowerAll(a.Roles)
		c.Require(a.Count >= 1 && a.Count <= maxApprovers && len(a.Roles) > 0, fmt.Sprintf("%s.approvers[%d]", key, i), "needs roles, and a count from 1 to %d", maxApprovers)
	}
}

// shadows reports whether r covers every proposal that later does.
func (r *ApprovalRule) shadows(later *ApprovalRule) bool {
	return includes(r.Tools, later.Tools) && includes(r.Companies, later.Companies) && r.UpTo.Reaches(later.UpTo.value())
}

// includes compares two lists in which empty means all.
func includes[T comparable](wide, narrow []T) bool {
	return len(wide) == 0 || len(narrow) > 0 && !slices.ContainsFunc(narrow, func(x T) bool { return !slices.Contains(wide, x) })
}

// satisfiable refuses a rule that the grants leave nobody to sign. Under a rule
// with no ceiling, signing limits are checked with each proposal.
func (c *checker) satisfiable(key string, t *Tenant, r ApprovalRule, written bool) {
	for _, group := range r.Approvers {
		for _, role := range group.Roles {
			granted := slices.ContainsFunc(t.Grants, func(g Grant) bool { return g.Role == role })
			c.Require(granted || !written, key, "asks for the role %q, which no grant gives", role)
		}
	}
	for _, company := range slices.Sorted(maps.Keys(t.Companies)) {
		if includes(r.Companies, []CompanyID{company}) {
			c.Require(t.CanSeat(r.Approvers, company, cmp.Or(r.UpTo.value(), new(money.Decimal))), key,
				"cannot be satisfied in %s: too few people are granted its roles there with a signing limit that reaches up_to", company)
		}
	}
}

// CanSeat reports whether the grants allow for enough people to sign an amount,
// where nil is unknown. An app role or a group may hold any number of people.
func (t *Tenant) CanSeat(approvers []Approvers, company CompanyID, amount *money.Decimal) bool {
	// By Hall's theorem, every set of groups needs as many people as it has seats.
	for set := 1; set < 1<<min(len(approvers), maxApprovers); set++ {
		seats, people, open := 0, map[string]bool{}, false
		for i, group := range approvers {
			if set&(1<<i) == 0 {
				continue
			}
			seats += group.Count
			for _, g := range t.Grants {
				if slices.Contains(group.Roles, g.Role) && slices.Contains(g.Companies, company) && g.SigningLimit.Reaches(amount) {
					open = open || len(g.AppRoles)+len(g.Groups) > 0
					for _, id := range g.ObjectIDs {
						people[id] = true
					}
				}
			}
		}
		if !open && len(people) < seats {
			return false
		}
	}
	return true
}
