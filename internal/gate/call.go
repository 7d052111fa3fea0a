package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/audit"
	"countersign/internal/catalog"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/freeze"
	"countersign/internal/identity"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/telemetry"
	"countersign/internal/tool"
)

// callTimeout is below the 50 seconds after which the least patient hosts give up.
const callTimeout = 45 * time.Second

// ErrUnknownTool is in the chain of the fault for a tool that does not exist.
var ErrUnknownTool = errors.New("unknown tool")

// Call is an agent's request to run a tool.
type Call struct {
	Caller    *identity.Caller
	Tool      string
	Arguments []byte
	// Claimed is what the agent says of itself.
	Claimed audit.Description
	TraceID string
}

// Call runs a tool and returns its result as JSON. It returns only after the
// call's record is durable, whether the call was served or refused. Any error
// is a [*fault.Error].
func (g *Gate) Call(ctx context.Context, c Call) (jsontext.Value, error) {
	r := &audit.Record{
		Event: "tool.call", Actor: audit.PersonOf(c.Caller.Principal), Agent: agentOf(c),
		Tool: clip(c.Tool), RawArguments: string(c.Arguments), TraceID: c.TraceID,
	}
	finished := g.book.Log.Expect()
	result, err := g.call(ctx, c, r)
	finished()
	tenant := c.Caller.Tenant.ID
	err = g.record(ctx, tenant, r, err)
	telemetry.ToolCalled(ctx, tenant, g.KnownTool(tenant, c.Tool), err)
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (g *Gate) call(ctx context.Context, c Call, r *audit.Record) (_ jsontext.Value, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %s\n%s", telemetry.Panic(v), debug.Stack())
		}
	}()
	if err := g.rates.admit(c.Caller, len(c.Arguments), g.book.Now()); err != nil {
		r.RawArguments = clip(r.RawArguments) // A flood must not fill the log with its bodies.
		return nil, err
	}
	o := g.toolboxes[c.Caller.Tenant.ID].Find(c.Tool)
	if o == nil {
		return nil, fault.New(fault.NotFound, "There is no tool %q.", r.Tool).Because(ErrUnknownTool)
	}
	args, err := g.admit(c, o, r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result, err := g.run(ctx, c, o, args, r)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// admit authorizes and validates a call. The company is an argument, so the
// arguments are read first; but someone who may not call the tool is told only that.
func (g *Gate) admit(c Call, o *Offer, r *audit.Record) (tool.Arguments, error) {
	caller := c.Caller
	args, invalid := o.Input.Validate(c.Arguments)
	r.ToolVersion, r.Arguments, r.Validation, r.Policy = o.Version, args.JSON, "passed", new(audit.Policy)
	var err error
	if invalid != nil {
		r.Validation = "failed"
		*r.Policy, err = g.permitsAnywhere(caller, o, policy.Companies(caller.Tenant, caller.Principal))
	} else {
		if r.Company = args.Company; r.Company == "" && !o.Local {
			r.Company = policy.DefaultCompany(caller.Tenant, caller.Principal)
		}
		*r.Policy, err = permits(g.book.Policy, caller, o, r.Company)
	}
	if scope := o.Scope(); err == nil && scope != "" && !slices.Contains(caller.Scopes, scope) {
		r.Policy.Rule = "missing-scope"
		err = &fault.Error{Kind: fault.Forbidden, Scope: scope, Message: fmt.Sprintf("%s needs the scope %s. Sign in again and ask for it.", o.Name, scope)}
	}
	return args, cmp.Or(err, invalid)
}

func (g *Gate) run(ctx context.Context, c Call, o *Offer, args tool.Arguments, r *audit.Record) (any, error) {
	tenant := c.Caller.Tenant
	env := &tool.Env{Caller: c.Caller, Now: g.book.Now()}
	if o.Local {
		env.Record = r
		return o.Run(ctx, env, args)
	}
	act := freeze.Act{Agent: c.Caller.ClientID, Tool: o.Name, People: []string{c.Caller.Principal.ObjectID}, Write: o.Plan != nil}
	if err := g.book.Freezes.Admit(ctx, tenant.ID, act); err != nil {
		return nil, err
	}
	credential, err := g.credential(c.Caller, o)
	if err != nil {
		return nil, err
	}
	env.Company, env.ERP = tenant.Companies[r.Company], g.erps[tenant.ID].Reader(credential)
	env.Permitted = func(company config.CompanyID) bool {
		_, err := permits(g.book.Policy, c.Caller, o, company)
		return err == nil
	}
	r.ERPIdentity = new(credential.Downstream())
	defer func() { r.ERPRequests = env.ERP.Exchanges() }()
	if o.Plan == nil {
		return o.Run(ctx, env, args)
	}
	p, created, err := g.propose(ctx, env, o, args, r)
	if err != nil {
		return nil, err
	}
	p.NameIn(r)
	telemetry.Proposed(ctx, p.ID)
	return tool.Receipt{Status: g.book.Status(p), ApprovalToken: p.Token, Duplicate: !created}, nil
}

// credential picks the identity toward the ERP. The service identity is never
// a fallback: the configuration must have chosen it.
func (g *Gate) credential(c *identity.Caller, o *Offer) (identity.Credential, error) {
	erp := &c.Tenant.ERP
	if c.Principal.Kind == identity.Workload || erp.Identity == config.AsService || slices.Contains(erp.ServiceTools, o.Name) {
		return g.broker.Service(c.Tenant)
	}
	return g.broker.OnBehalfOf(c), nil
}

func (g *Gate) propose(ctx context.Context, env *tool.Env, o *Offer, args tool.Arguments, r *audit.Record) (_ *proposal.Proposal, created bool, err error) {
	intent := proposal.Intent{Tenant: env.Caller.Tenant, Proposer: env.Caller.Principal, Key: args.IdempotencyKey}
	if intent.Fingerprint, err = o.Input.Fingerprint(r.Company, args); err != nil {
		return nil, false, err
	}
	if p, err := g.book.Earlier(ctx, intent); p != nil || err != nil {
		return p, false, err
	}
	content := proposal.Content{
		Company: r.Company, Tool: o.Name, ToolVersion: o.Version, Effect: o.Effect, Arguments: args.JSON,
		Agent: *r.Agent, Justification: args.Justification, SendAs: r.ERPIdentity.Mode, TraceID: r.TraceID,
	}
	_, content.SpanID = telemetry.IDs(ctx)
	if o.AsApprover {
		content.SendAs = config.AsApprover
	}
	env.Marker = proposal.NewMarker()
	if content.Draft, err = o.Plan(ctx, env, args); err != nil {
		return nil, false, err
	}
	if content.Measure.Amount, err = catalog.Measure(ctx, env, &content.Summary); err != nil {
		return nil, false, err
	}
	var refreshToken string
	if content.SendAs == config.AsCaller {
		if refreshToken, err = g.broker.Delegate(ctx, env.Caller); err != nil {
			return nil, false, err
		}
	}
	return g.book.Propose(ctx, intent, content, refreshToken)
}

func agentOf(c Call) *audit.Agent {
	a := &audit.Agent{ClientID: c.Caller.ClientID, ParentAppID: c.Caller.ParentAppID, Claimed: audit.Description{
		Host: clip(c.Claimed.Host), Model: clip(c.Claimed.Model), RunID: clip(c.Claimed.RunID), UserAgent: clip(c.Claimed.UserAgent),
	}}
	if registered := policy.Agent(c.Caller.Tenant, c.Caller.ClientID); registered != nil {
		a.Registered = audit.Description{Host: registered.Host, Model: registered.Model}
	}
	return a
}

// clip makes a label that nobody has validated fit to be kept.
func clip(label string) string {
	const most = 200
	return strings.ToValidUTF8(label[:min(len(label), most)], "\uFFFD")
}
