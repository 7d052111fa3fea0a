// Package gate is the one path that every request takes: authenticate,
// authorize, validate, run, record.
//
// Only the gate decides. The MCP and web edges translate its verdicts, and hold
// nothing with which they could reach the ERP or the store.
package gate

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/telemetry"
	"countersign/internal/tool"
)

// Parts are what a gate works with.
type Parts struct {
	Book      *proposal.Book
	Providers *identity.Providers
	Broker    *identity.Broker
	ERPs      map[config.TenantID]*dynamics.Client
	// Tools are for every tenant, and Declared for one.
	Tools    []*tool.Tool
	Declared map[config.TenantID][]*tool.Tool
	Logger   *slog.Logger
}

// Gate is safe for concurrent use.
type Gate struct {
	book      *proposal.Book
	providers *identity.Providers
	broker    *identity.Broker
	erps      map[config.TenantID]*dynamics.Client
	logger    *slog.Logger
	toolboxes map[config.TenantID]Toolbox
	rates     *rates
	// strangers counts the requests that had no valid token.
	strangers atomic.Int64
}

// New returns a gate. It refuses a configuration that names unknown tools.
func New(p Parts) (*Gate, error) {
	cfg := p.Book.Config
	g := &Gate{book: p.Book, providers: p.Providers, broker: p.Broker, erps: p.ERPs, logger: p.Logger, rates: newRates(cfg.Limits)}
	var err error
	g.toolboxes, err = NewToolboxes(cfg, p.Tools, p.Declared)
	return g, err
}

// Authenticate returns the caller that a bearer token stands for.
func (g *Gate) Authenticate(ctx context.Context, bearer string) (c *identity.Caller, err error) {
	if bearer == "" {
		err = fault.New(fault.Unauthenticated, "This server needs a bearer token.")
	} else if c, err = g.providers.Verify(ctx, bearer); err == nil {
		return c, nil
	}
	telemetry.Unauthenticated(ctx)
	// With no tenant there is no audit log to write to. A flood is thinned out
	// so that it cannot fill the disk.
	if n := g.strangers.Add(1); n <= 100 || n%100 == 0 {
		g.logger.InfoContext(ctx, "request without a valid token", "count", n, "reason", err)
	}
	return nil, err
}

// Catalogue returns a tenant's tools, whoever may call them.
func (g *Gate) Catalogue(tenant config.TenantID) Toolbox { return g.toolboxes[tenant] }

// KnownTool returns name if the tenant has such a tool. Any other name is a
// caller's text, and must not become a label.
func (g *Gate) KnownTool(tenant config.TenantID, name string) string {
	if g.toolboxes[tenant].Find(name) == nil {
		return ""
	}
	return name
}

// Offers returns the tools that policy lets c call in some company. It ignores
// scopes, since a client can only ask for a scope once it has seen the tool.
func (g *Gate) Offers(c *identity.Caller) []*Offer {
	companies := policy.Companies(c.Tenant, c.Principal)
	return slices.DeleteFunc(slices.Clone(g.toolboxes[c.Tenant.ID]), func(o *Offer) bool {
		_, err := g.permitsAnywhere(c, o, companies)
		return err != nil
	})
}

func permits(p *policy.Policy, c *identity.Caller, o *Offer, company config.CompanyID) (audit.Policy, error) {
	verdict, err := p.Decide(policy.Request{
		Tenant: c.Tenant, Principal: c.Principal, Action: policy.Call, Tool: o.Subject(), Company: company, ClientID: c.ClientID,
	})
	if key := o.Unbound(&c.Tenant.ERP); err == nil && key != "" {
		verdict.Rule, err = "unbound", fault.New(fault.Forbidden, "%s is not set up for this ERP. An administrator can set %s.", o.Name, key)
	}
	return verdict, err
}

func (g *Gate) permitsAnywhere(c *identity.Caller, o *Offer, companies []config.CompanyID) (verdict audit.Policy, err error) {
	if o.Local {
		return permits(g.book.Policy, c, o, "")
	}
	if len(companies) == 0 {
		return permits(g.book.Policy, c, o, c.Tenant.DefaultCompany)
	}
	for _, company := range companies {
		if verdict, err = permits(g.book.Policy, c, o, company); err == nil {
			break
		}
	}
	return verdict, err
}

// record makes r durable with err as its outcome. It returns the fault to give
// the caller: err's, or its own if the record cannot be written.
func (g *Gate) record(ctx context.Context, tenant config.TenantID, r *audit.Record, err error) error {
	r.Fail(err)
	if logErr := g.book.Log.Append(ctx, tenant, r); logErr != nil {
		telemetry.AuditFailed(ctx)
		g.logger.ErrorContext(ctx, "cannot write the audit log", "tenant", tenant, "trace_id", r.TraceID, "error", logErr)
		return fault.From(logErr)
	}
	if err == nil {
		return nil
	}
	f := fault.From(err)
	telemetry.Refused(ctx, tenant, r.Event, f.Kind)
	// Limits and freezes are ordinary refusals. A fault with a cause is the operator's business.
	if f.Kind == fault.Internal || f.Kind == fault.Unavailable && f.Unwrap() != nil {
		g.logger.ErrorContext(ctx, "request failed", "tenant", tenant, "event", r.Event, "tool", r.Tool, "trace_id", r.TraceID, "error", err)
	}
	return f
}
