// Package policy decides who may call a tool and who must approve its proposals.
//
// The configuration grants roles in companies, and Cedar policies say what a
// role may do. The limits that the guarantees rest on are checked in Go before
// Cedar is asked, so no policy file can lift them.
package policy

import (
	"crypto/sha256"
	_ "embed" // The default policy.
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/cedar-policy/cedar-go"
	"github.com/maypok86/otter/v2"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
)

//go:embed default.cedar
var defaultPolicy string

// Effect is the strongest thing that a tool can do to the ERP.
type Effect string

// The effects.
const (
	Read       Effect = "read"
	Draft      Effect = "draft" // The ERP's own workflow still follows.
	Submit     Effect = "submit"
	Post       Effect = "post"
	MasterData Effect = "master_data"
)

// Action is something that a principal wants to do with a tool or its proposals.
type Action string

// The actions.
const (
	Call    Action = "call"
	Approve Action = "approve"
	Review  Action = "review"
	// Settle is closing a doubt, and Operate is freezing and watching over a tenant.
	Settle  Action = "settle"
	Operate Action = "operate"
	// Audit is reading the log.
	Audit Action = "audit"
)

// Tool is a tool as policies see it.
type Tool struct {
	Name   string
	Effect Effect
	// Local tools touch only Countersign's own store, and have no company.
	Local bool
}

// Request is a question to the policy.
type Request struct {
	Tenant    *config.Tenant
	Principal identity.Principal
	Action    Action
	Tool      Tool
	Company   config.CompanyID
	// ClientID is the calling agent, or the one that made the proposal.
	ClientID string
}

// deed words what is asked, to follow "let you".
func (r Request) deed() string {
	switch r.Action {
	case Audit:
		return "read the audit log"
	case Operate:
		return "operate Countersign"
	default:
		return string(r.Action) + " " + r.Tool.Name
	}
}

// Policy is an immutable set of Cedar policies.
type Policy struct {
	set     *cedar.PolicySet
	version string
	// permitted remembers the rule that allowed a question. Cedar sees nothing but
	// the question, and a reload makes a new Policy, so an answer cannot go stale.
	permitted *otter.Cache[question, string]
}

// question is everything that Cedar is told.
type question struct {
	tenant                    config.TenantID
	objectID, clientID, roles string
	kind                      identity.Kind
	action                    Action
	tool                      Tool
	company                   config.CompanyID
}

// Load reads the Cedar policies in a file, or the shipped ones if path is empty.
func Load(path string) (*Policy, error) {
	source := defaultPolicy
	if path != "" {
		var err error
		if source, err = config.ReadText(path); err != nil {
			return nil, err
		}
	}
	list, err := cedar.NewPolicyListFromBytes(path, []byte(source))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(list) == 0 {
		return nil, fmt.Errorf("%s holds no policy, so it would deny every call; note that a // comment ends only at a line feed", path)
	}
	set, digest := cedar.NewPolicySet(), sha256.New()
	for _, p := range list {
		id := cedar.PolicyID(p.Annotations()["id"])
		if id == "" || !set.Add(id, p) {
			return nil, fmt.Errorf(`%s:%d: give each policy its own @id("name"), which the audit log cites`, path, p.Position().Line)
		}
		digest.Write(p.MarshalCedar()) // Comments and layout are no part of the version.
	}
	return &Policy{set: set, version: hex.EncodeToString(digest.Sum(nil)[:8]), permitted: otter.Must(&otter.Options[question, string]{MaximumSize: 20_000})}, nil
}

// Version identifies the policies, whatever their comments and layout.
func (p *Policy) Version() string { return p.version }

// Decide returns the deciding rule, and a forbidden fault unless r is allowed.
func (p *Policy) Decide(r Request) (audit.Policy, error) {
	verdict := audit.Policy{Version: p.version, Roles: Roles(r.Tenant, r.Principal, r.Company)}
	var err error
	if verdict.Rule, err = fixedRules(r, verdict.Roles); err != nil {
		return verdict, err
	}
	q := question{r.Tenant.ID, r.Principal.ObjectID, r.ClientID, join(verdict.Roles, "\x00"), r.Principal.Kind, r.Action, r.Tool, r.Company}
	if rule, ok := p.permitted.GetIfPresent(q); ok {
		verdict.Rule = rule
		return verdict, nil
	}
	decision, why := p.ask(r, verdict.Roles)
	switch {
	case len(why.Errors) > 0:
		// Cedar skips a policy that fails, and that policy may have been a forbid.
		verdict.Rule = string(why.Errors[0].PolicyID)
		return verdict, forbidden("Policy %q cannot be evaluated, so the request is refused. Tell Countersign's operator.", verdict.Rule).
			Because(fmt.Errorf("cedar: %s", why.Errors[0].Message))
	case len(why.Reasons) == 0:
		verdict.Rule = "default-deny"
		return verdict, forbidden("Your roles%s %v do not let you %s. Ask an administrator for a role that does.%s",
			in(r.Company), verdict.Roles, r.deed(), overageHint(r.Principal))
	}
	first := slices.MinFunc(why.Reasons, func(a, b cedar.DiagnosticReason) int { return a.Position.Offset - b.Position.Offset })
	verdict.Rule = string(first.PolicyID)
	if decision != cedar.Allow {
		return verdict, forbidden("Policy %q does not let you %s%s.", verdict.Rule, r.deed(), in(r.Company))
	}
	p.permitted.Set(q, verdict.Rule)
	return verdict, nil
}

// fixedRules returns the name of the built-in rule that r breaks, and the refusal.
func fixedRules(r Request, roles []config.Role) (string, error) {
	switch {
	case r.Action == Call && Agent(r.Tenant, r.ClientID) == nil:
		return "unregistered-agent", forbidden("Client %s is not a registered agent. An administrator can add it under agents.", r.ClientID)
	case (r.Action == Call || r.Action == Approve) && r.Tool.Effect != Read && !slices.Contains(r.Tenant.WriteTools, r.Tool.Name):
		return "write-tool-off", forbidden("%s is not switched on. An administrator can add it under write_tools.", r.Tool.Name)
	case r.Action != Call && r.Principal.Kind != identity.User:
		return "people-only", forbidden("Only a person can %s, never a workload or an agent's account.", r.Action)
	case !r.Tool.Local && (r.Company == "" || len(roles) == 0):
		return "company-not-granted", forbidden("You have no access to company %q. get_my_access lists your companies.%s", r.Company, overageHint(r.Principal))
	}
	return "", nil
}

func (p *Policy) ask(r Request, roles []config.Role) (cedar.Decision, cedar.Diagnostic) {
	roleValues := make([]cedar.Value, len(roles))
	for i, role := range roles {
		roleValues[i] = cedar.String(role)
	}
	var host string
	if agent := Agent(r.Tenant, r.ClientID); agent != nil {
		host = agent.Host
	}
	principal := cedar.Entity{UID: cedar.NewEntityUID("Principal", cedar.String(r.Principal.ObjectID)), Attributes: cedar.NewRecord(cedar.RecordMap{
		"id": cedar.String(r.Principal.ObjectID), "kind": cedar.String(r.Principal.Kind), "roles": cedar.NewSet(roleValues...),
	})}
	tool := cedar.Entity{UID: cedar.NewEntityUID("Tool", cedar.String(r.Tool.Name)), Attributes: cedar.NewRecord(cedar.RecordMap{
		"name": cedar.String(r.Tool.Name), "effect": cedar.String(r.Tool.Effect), "erp": cedar.Boolean(!r.Tool.Local),
	})}
	return cedar.Authorize(p.set, cedar.EntityMap{principal.UID: principal, tool.UID: tool}, cedar.Request{
		Principal: principal.UID, Action: cedar.NewEntityUID("Action", cedar.String(r.Action)), Resource: tool.UID,
		Context: cedar.NewRecord(cedar.RecordMap{
			"tenant": cedar.String(r.Tenant.ID), "company": cedar.String(r.Company), "agent": cedar.String(r.ClientID), "host": cedar.String(host),
		}),
	})
}

func forbidden(format string, args ...any) *fault.Error {
	return fault.New(fault.Forbidden, format, args...)
}

func in(company config.CompanyID) string {
	if company == "" {
		return ""
	}
	return " in " + string(company)
}

func overageHint(p identity.Principal) string {
	if !p.GroupOverage {
		return ""
	}
	return " Your token lists no groups because you are in too many, so only app roles and object ids count."
}
