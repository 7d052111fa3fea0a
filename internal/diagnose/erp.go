package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/gate"
	"countersign/internal/identity"
	"countersign/internal/policy"
)

// visit is a look at one tenant's ERP under one identity.
type visit struct {
	*checker
	tenant    *config.Tenant
	subject   string
	reader    *dynamics.Reader
	companies []config.CompanyID
	tools     gate.Toolbox
	// unknownUser is the fix for an identity that F&O does not know.
	unknownUser string
}

// erp visits as the caller, if that is one of the tenant's people, and as the service.
func (c *checker) erp(ctx context.Context, t *config.Tenant, caller *identity.Caller) {
	tools := c.offered(t)
	asUser := t.ERP.Identity == config.AsCaller && caller != nil && caller.Tenant == t && caller.Principal.Kind != identity.Workload
	if asUser {
		byService := func(o *gate.Offer) bool { return slices.Contains(t.ERP.ServiceTools, o.Name) }
		v := visit{
			checker: c, tenant: t, subject: about(t, "ERP as "+caller.Principal.Label()),
			companies: policy.Companies(t, caller.Principal), tools: slices.DeleteFunc(slices.Clone(tools), byService),
			unknownUser: "Add this person under System administration > Users, and enable them.",
		}
		v.run(ctx, c.out.Broker.OnBehalfOf(caller))
		tools = slices.DeleteFunc(tools, func(o *gate.Offer) bool { return !byService(o) })
	}
	service, err := c.out.Broker.Service(t)
	if err == nil {
		v := visit{
			checker: c, tenant: t, subject: about(t, "ERP as the service"), companies: slices.Sorted(maps.Keys(t.Companies)), tools: tools,
			unknownUser: "Map the client id " + t.ERP.Service.ID + " to an enabled user under System administration > Setup > Microsoft Entra applications.",
		}
		v.run(ctx, service)
	}
	const signIn = "Run `countersign login`, or give --token, and check again."
	switch {
	case asUser || t.ERP.Identity == config.AsService:
	case err != nil:
		c.warn(about(t, "ERP"), "it was not checked: there is neither a person's token nor a service identity", signIn)
	default:
		c.warn(about(t, "ERP"), "the on-behalf-of exchange and a person's own rights were not checked", signIn)
	}
}

func (v visit) run(ctx context.Context, credential identity.Credential) {
	_, err := credential.Token(ctx)
	if !v.passed(v.subject, err, "Set erp.url to the environment's root, or erp.gateway.audience to the gateway's, exactly as Entra knows it; and check erp.token_url.") {
		return
	}
	v.reader = v.out.ERPs[v.tenant.ID].Reader(credential)
	// Anyone whom F&O knows may read the service document, whatever their roles.
	if err := v.reader.Ping(ctx); !v.passed(v.subject, err, v.entryFix(err)) {
		return
	}
	v.ok(v.subject, "Entra issues a token, and the ERP accepts it")
	if len(v.tools) > 0 {
		v.ledgers(ctx)
		v.entities(ctx)
		v.markers(ctx)
		v.operations(ctx, credential)
	}
}

func (v visit) entryFix(err error) string {
	gateway := ""
	if v.tenant.ERP.Gateway != nil {
		gateway = " Check erp.gateway too: its url, audience and headers."
	}
	switch {
	case fault.Is(err, fault.Forbidden):
		return v.unknownUser + gateway
	case fault.Is(err, fault.Unauthenticated):
		return "Check that erp.url is the environment's own address, and that erp.token_url names the environment's directory. " + v.unknownUser + gateway
	default:
		return "Check erp.url, and that the environment is running and reachable from this machine." + gateway
	}
}

// ledgers compares each company's currency with the configured one, which approval limits are in.
func (v visit) ledgers(ctx context.Context) {
	type ledger struct {
		Currency string `json:"AccountingCurrency"`
	}
	for _, id := range v.companies {
		key, want := fmt.Sprintf("tenants.%s.companies.%s", v.tenant.ID, id), string(v.tenant.Companies[id].Currency)
		l, err := dynamics.One[ledger](ctx, v.reader, dynamics.Query{Set: "Ledgers", Company: id, CompanyProperty: "LegalEntityId"})
		switch {
		case !v.passed(v.subject, err, "Give this user a role that reads Ledgers."):
			return
		case l == nil:
			v.fault(v.subject, fmt.Sprintf("the ERP shows no ledger for company %s", id), "Correct the id in "+key+", or give this user's roles access to that legal entity.")
		case !dynamics.SameText(l.Currency, want):
			v.fault(v.subject, fmt.Sprintf("company %s keeps its books in %s, not %s", id, l.Currency, want), fmt.Sprintf("Set %s.currency to %s, and review the approval limits, which are in it.", key, l.Currency))
		default:
			v.ok(v.subject, "company %s keeps its books in %s", id, want)
		}
	}
}

// markers makes the search by which a write in doubt is settled.
func (v visit) markers(ctx context.Context) {
	for _, o := range v.tools {
		marker := needsOf(o).Marker
		if marker.Set == "" {
			continue
		}
		key := "marker_fields." + o.Name
		if !o.Markable {
			key = "confirm.marker in the tool's file"
		}
		marker.Property = cmp.Or(v.tenant.MarkerFields[o.Name], marker.Property)
		err := v.probe(ctx, marker.Set, []string{marker.Property}, dynamics.StartsWith(marker.Property, "CS0"))
		switch {
		case err == nil:
			v.ok(v.subject, "the marker of %s can be searched for in %s.%s", o.Name, marker.Set, marker.Property)
		case v.probe(ctx, marker.Set, nil) == nil: // Otherwise the set itself has been reported.
			v.fault(v.subject, fmt.Sprintf("the marker of %s cannot be searched for in %s.%s: %v", o.Name, marker.Set, marker.Property, err),
				fmt.Sprintf("Set %s to a text property of %s that can be written and filtered.", key, marker.Set))
		}
	}
}
