package diagnose

import (
	"context"
	"maps"
	"slices"

	"countersign/internal/fault"
	"countersign/internal/identity"
)

// operations checks what the tools call besides entity sets, without running any of it.
func (v visit) operations(ctx context.Context, credential identity.Credential) {
	var apis, untried []string
	for _, operation := range slices.Sorted(maps.Keys(v.tenant.ERP.Services)) {
		v.service(ctx, v.tenant.ERP.Services[operation], operation, "Deploy it as docs/services.md describes, or correct erp.services."+operation+".")
	}
	for _, o := range v.tools {
		if o.Declared == nil {
			continue
		}
		for _, e := range o.Declared.Endpoints {
			if e.Service != "" {
				v.service(ctx, e.Service, o.Name, "Deploy it, or correct service.name in the tool's file; /api/services lists what there is.")
				continue
			}
			if untried = append(untried, o.Name); e.API != "" {
				apis = append(apis, e.API)
			}
		}
	}
	for _, name := range distinct(apis) {
		_, err := credential.For(v.tenant.APIs[name].Audience).Token(ctx)
		if v.passed(v.subject, err, "Set apis."+name+".audience to that API's Application ID URI, and give this app permission to it.") {
			v.ok(v.subject, "Entra issues a token for the %s API", name)
		}
	}
	if len(untried) > 0 {
		v.warn(v.subject, "only a call can try the action or API behind "+join(distinct(untried)), "Call each once in a test environment.")
	}
}

func (v visit) service(ctx context.Context, path, user, whenMissing string) {
	switch err := v.reader.FindService(ctx, path); {
	case err == nil:
		v.ok(v.subject, "the service for %s is deployed at %s", user, path)
	case fault.Is(err, fault.Forbidden):
		v.fault(v.subject, "this user may not reach the service "+path, "Give the user a role with the privilege for that service operation.")
	case fault.Is(err, fault.Internal):
		v.fault(v.subject, "the ERP has no service "+path, whenMissing)
	default:
		v.passed(v.subject, err, "Check again once the ERP answers.")
	}
}
