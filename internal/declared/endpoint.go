package declared

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
)

var (
	actionName  = regexp.MustCompile(`^\w+/\w+$`)
	serviceName = regexp.MustCompile(`^\w+/\w+/\w+$`)
	apiName     = regexp.MustCompile(`^[\w-]+$`)
	// segment is what may stand in a path, written or given. No server can take it for two.
	segment = regexp.MustCompile(`^[\w@~-]([\w@~. -]*[\w@~-])?$`)
)

// endpoint is a checked operation.
type endpoint struct {
	*operation
	dynamics.Endpoint
	// segments are the parts of an API's path.
	segments mapping
}

// endpoint checks an operation of the given kind: action, service or api.
func (c *compiler) endpoint(key, kind string, op *operation, reads bool, u use) endpoint {
	e := endpoint{operation: op}
	switch kind {
	case "action":
		c.fixed(key+".name", op.Name, actionName, "RebateClaims/submit")
		e.Action = op.Name
	case "service":
		c.fixed(key+".name", op.Name, serviceName, "Rebates/RebateService/closeAgreement")
		e.Service = op.Name
	default:
		c.api(key, &e, reads, u)
	}
	if e.API == "" {
		c.Require(op.Method == "" && op.Path == "", key, "takes no method or path; those are for an api")
		c.Require(op.Company != shared, key+".company", "cannot be shared: the ERP runs every operation in some company")
		c.vouched(key+".name", op.Name, reads)
	}
	c.Require(op.Key == nil || e.Action != "", key+".key", "is for an action on one record")
	c.mapping(key+".key", op.Key, use{always: true})
	c.ownCompany(key+".key", op.Key)
	u.names = memberPath
	c.mapping(key+".parameters", op.Parameters, u)
	c.ownCompany(key+".parameters", op.Parameters)
	for _, p := range op.Parameters {
		c.parameter(key+".parameters."+p.name, p, op.Parameters)
	}
	named := len(op.Key) > 0 || refers(op.Parameters, companyRef) || refers(e.segments, companyRef)
	c.Require(named || reads && op.Company == shared, key, "must send $company, or it would act in whichever company the other side assumes")
	if reads {
		c.answer(key, op)
	} else {
		c.Require(op.Company+op.Items+op.More == "", key, "takes company, items and more only in a read")
	}
	c.tool.Declared.Endpoints = append(c.tool.Declared.Endpoints, e.Endpoint)
	return e
}

func (c *compiler) parameter(key string, p entry[term], all mapping) {
	_, isInput := c.input(p.value.ref)
	c.Require(!isInput || !generic.in(lastMember(p.name)), key, "would let the caller choose an entity, a field or a filter, which makes a generic tool")
	c.Require(!slices.ContainsFunc(all, func(other entry[term]) bool { return strings.HasPrefix(other.name, p.name+".") }), key, "cannot have both a value and members")
}

const notTheCompany = "must be $company, which is checked against the caller's grants"

// ownCompany refuses a second company beside the call's.
func (c *compiler) ownCompany(key string, m mapping) {
	for _, e := range m {
		c.Require(!owner.in(e.name) || e.value.ref == companyRef, key+"."+e.name, notTheCompany)
	}
}

// vouched holds an action or a service against what the operator says of it.
func (c *compiler) vouched(key, name string, reads bool) {
	if c.tenant == nil {
		return
	}
	erp := c.tenant.ERP
	listed := slices.Contains(erp.ReadOnlyOperations, name)
	c.Require(listed || !reads, key, "is called with POST, so it could write; a read may call it only if the operator lists it in erp.read_only_operations")
	c.Require(!listed || reads, key, "is a write here, but is listed in erp.read_only_operations")
	c.Require(!slices.ContainsFunc(slices.Collect(maps.Values(erp.Services)), func(bound string) bool { return strings.EqualFold(bound, name) }),
		key, "is bound in erp.services, and would bypass the checks of the built-in tool that calls it")
}

func (c *compiler) api(key string, e *endpoint, reads bool, u use) {
	c.fixed(key+".name", e.Name, apiName, "freight, from the tenant's apis")
	if e.API = e.Name; c.tenant != nil {
		api := c.tenant.APIs[e.Name]
		if c.Require(api != nil, key+".name", "is not among the tenant's apis"); api != nil {
			e.Root = api.URL
		}
	}
	if e.Method = strings.ToUpper(cmp.Or(e.Method, http.MethodGet)); reads {
		c.Require(e.Method == http.MethodGet, key+".method", "must be GET, since a read must be unable to write")
	} else {
		c.Require(slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch}, e.Method), key+".method", "of a write must be POST, PUT or PATCH")
	}
	key += ".path"
	path, rooted := strings.CutPrefix(e.operation.Path, "/")
	c.Require(rooted, key, "must start with /, as in /companies/$company/shipments")
	afterName, u := false, use{always: true, aside: u.aside, marker: u.marker}
	previous := ""
	for part := range strings.SplitSeq(path, "/") {
		ref, isRef := strings.CutPrefix(part, "$")
		isCompany := afterName && owners.in(previous) || isRef && owner.in(ref)
		c.Require(!isCompany || part == "$"+companyRef, key, "has %q for a company; that "+notTheCompany, part)
		previous = part
		if !isRef {
			c.Require(segment.MatchString(part) || !rooted, key, "has the part %q; each is a plain word or one $input, and a query goes in parameters", part)
			e.segments, afterName = append(e.segments, entry[term]{part, term{constant: dynamics.Text(part)}}), true
			continue
		}
		c.reference(key, ref, u)
		c.sameCurrency(key, entry[term]{ref, term{ref: ref}}, u)
		c.Require(ref != "" && (afterName || ref == companyRef), key, "would let the caller choose the resource, which makes a generic tool; put $%s after a fixed name", ref)
		e.segments, afterName = append(e.segments, entry[term]{ref, term{ref: ref}}), false
	}
}

// answer checks what a read says of its answer.
func (c *compiler) answer(key string, op *operation) {
	if op.Company == "" {
		c.Require(len(op.Key) > 0, key+".company", "is required: the member in which each record names its company, or shared")
	} else {
		c.fixed(key+".company", op.Company, memberPath, "legalEntity")
	}
	if op.Items != "" && op.Items != dynamics.WholeAnswer {
		c.fixed(key+".items", op.Items, memberPath, "value")
	}
	if op.More != "" {
		c.fixed(key+".more", op.More, memberPath, "hasMore")
	}
}

// resolve returns the endpoint with its path filled in.
func (e endpoint) resolve(s scope) (dynamics.Endpoint, error) {
	resolved := e.Endpoint
	for _, part := range e.segments {
		v, _ := s.value(part.value)
		if !segment.MatchString(v.String()) {
			return resolved, fault.Invalid(fault.Field{Name: part.name, Problem: "may hold only letters, digits and _ - @ ~, with spaces and dots between them"})
		}
		resolved.Path += "/" + url.PathEscape(v.String())
	}
	return resolved, s.literals(e.Key)
}

// query returns the read of e.
func (c *call) query(e endpoint, selected []string) (dynamics.Query, error) {
	resolved, err := e.resolve(c.scope)
	q := dynamics.Query{Company: c.env.Company.ID, Select: selected, Call: &dynamics.Call{
		Endpoint: resolved, Key: c.properties(e.Key), Parameters: c.parameters(e.Parameters), Items: e.Items, More: e.More,
	}}
	if e.Company != shared {
		q.CompanyProperty = e.Company
	}
	return q, err
}
