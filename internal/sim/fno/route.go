package fno

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

type resource int

const (
	serviceResource resource = iota + 1
	metadataResource
	batchResource
	collectionResource
	countResource
	entityResource
	listingResource   // A level of /api/services.
	operationResource // An operation of a custom service.
	routineResource
)

// An operation is one request, alone or inside a batch.
type operation struct {
	method    string
	url       *url.URL
	header    http.Header
	body      []byte
	user      *User
	entry     *Request
	contentID string

	resource resource
	set      *EntitySet
	service  *service
	routine  *routine
	listing  Row
	key      values
	options  url.Values
	groups   []group // The contents of a batch.
	err      error   // Why the request cannot run; a fault may set it too.

	ignoreFilter bool
	objection    error // A fault's refusal, which a service stores like any other.
}

func (op *operation) writes() bool {
	if op.routine != nil {
		return op.routine.writes
	}
	return op.method != http.MethodGet && op.resource != batchResource && (op.service == nil || op.service.run != nil)
}

// sees reports whether the row's company is within the request's reach.
func (op *operation) sees(r *record) bool {
	switch {
	case !r.set.scoped() || op.ignoreFilter:
		return true
	case strings.EqualFold(op.options.Get("cross-company"), "true"):
		return op.user.mayReach(r.get(areaID))
	default:
		return r.get(areaID) == op.user.company()
	}
}

// route works out what op addresses, or sets op.err.
func (s *Server) route(op *operation) *operation {
	op.err = s.resolve(op)
	if op.err == nil && !slices.Contains(methods[op.resource], op.method) {
		op.err = methodNotAllowed(op.method)
	}
	return op
}

var methods = map[resource][]string{
	serviceResource:    {http.MethodGet},
	metadataResource:   {http.MethodGet},
	countResource:      {http.MethodGet},
	batchResource:      {http.MethodPost},
	routineResource:    {http.MethodPost},
	listingResource:    {http.MethodGet},
	operationResource:  {http.MethodGet, http.MethodPost},
	collectionResource: {http.MethodGet, http.MethodPost},
	entityResource:     {http.MethodGet, http.MethodPatch, http.MethodDelete},
}

var documents = map[string]resource{"": serviceResource, "$metadata": metadataResource, "$batch": batchResource}

func (s *Server) resolve(op *operation) (err error) {
	// A bare semicolon separates the options inside $expand; net/url would refuse it.
	if op.options, err = url.ParseQuery(strings.ReplaceAll(op.url.RawQuery, ";", "%3B")); err != nil {
		return badRequest("The query string is not valid: %v.", err)
	}
	noRoute := unknownRoute(s.root.ResolveReference(op.url).String())
	if path, ok := strings.CutPrefix(op.url.Path, s.root.Path); ok && op.resolveRoutine(path) {
		return nil
	}
	if path, ok := strings.CutPrefix(strings.TrimRight(op.url.Path, "/")+"/", s.root.Path+"/api/services/"); ok && op.resolveService(path) {
		return nil
	}
	path, ok := strings.CutPrefix(op.url.Path+"/", s.root.Path+"/data/")
	if !ok {
		return noRoute
	}
	path = strings.TrimRight(path, "/")
	if op.resource, ok = documents[path]; ok {
		return nil
	}
	name, rest := path, ""
	if i := strings.IndexAny(path, "(/"); i >= 0 {
		name, rest = path[:i], path[i:]
	}
	if op.set, ok = Lookup(name); !ok {
		return noRoute
	}
	switch {
	case rest == "":
		op.resource = collectionResource
	case rest == "/$count":
		op.resource = countResource
	case rest[0] == '(' && strings.HasSuffix(rest, ")"):
		op.resource = entityResource
		if op.key, ok = parseKey(op.set, rest[1:len(rest)-1]); !ok {
			return noRoute
		}
	default:
		return noRoute
	}
	return nil
}

// parseKey needs every part of the key, each in the literal form of its type.
// The web server in front of F&O loses a key that holds certain characters.
func parseKey(set *EntitySet, text string) (values, bool) {
	key := values{}
	parts := splitOutside(text, ',')
	for _, part := range parts {
		name, literal, named := strings.Cut(part, "=")
		if len(set.Key) == 1 && (!named || strings.HasPrefix(part, "'")) {
			name, literal = set.Key[0], part
		}
		name = strings.TrimSpace(name)
		if !slices.Contains(set.Key, name) {
			return nil, false
		}
		p := set.byName[name]
		lit, err := parseLiteral(strings.TrimSpace(literal))
		if err != nil || lit.kind == kindNull || !compatible(propertyTerm(p), lit) {
			return nil, false
		}
		value, ok := p.canonical(lit.text)
		if !ok || p.kind == kindString && strings.ContainsAny(value, `&:+/\`) {
			return nil, false
		}
		key[name] = value
	}
	return key, len(key) == len(set.Key) && len(parts) == len(key)
}

// splitOutside splits at each sep that is outside quotes and parentheses.
func splitOutside(text string, sep byte) []string {
	var parts []string
	start, depth, quoted := 0, 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\'':
			quoted = !quoted
		case quoted:
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == sep && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// locate returns the row that op's key names, if the request can see it.
func (op *operation) locate(st *store) *record {
	r := st.find(op.set.Name, newRecord(op.set).with(op.key).key())
	if r == nil || !op.sees(r) {
		return nil
	}
	for name, value := range op.key { // A view's key may have more parts than the stored one.
		if !strings.EqualFold(r.get(name), value) {
			return nil
		}
	}
	return r
}

// execute runs an operation that has passed the faults.
func (s *Server) execute(op *operation) response {
	switch {
	case op.err != nil:
		return errorResponse(op.err)
	case op.resource == serviceResource:
		return s.serviceDocument()
	case op.resource == metadataResource:
		return metadataDocument()
	case op.resource == listingResource:
		return plainJSON(http.StatusOK, op.listing)
	case op.resource == operationResource:
		return s.invoke(op)
	case op.resource == routineResource:
		return s.runRoutine(op)
	case op.resource == batchResource:
		return s.runBatch(op)
	case op.writes():
		return s.commit([]*operation{op})[0]
	}
	res, err := s.read(op)
	if err != nil {
		return errorResponse(err)
	}
	return res
}
