// Package mcpserver is the edge for agents: MCP over stateless Streamable HTTP.
//
// The official SDK speaks the protocol. This package closes the SDK's unsafe
// defaults, and translates the gate's verdicts into tool results and HTTP
// challenges. It decides nothing itself.
package mcpserver

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/gate"
	"countersign/internal/identity"
	"countersign/internal/policy"
	"countersign/internal/telemetry"
)

const metadataPath = "/.well-known/oauth-protected-resource"

type server struct {
	cfg       *config.Config
	gate      *gate.Gate
	logger    *slog.Logger
	telemetry *telemetry.Telemetry
	sdk       http.Handler
	host      string
	// baseline is the scopes that a client should ask for first: the reads.
	baseline []string
}

// Mount adds the MCP endpoint and its OAuth metadata to mux.
func Mount(mux *http.ServeMux, cfg *config.Config, g *gate.Gate, version string, logger *slog.Logger, t *telemetry.Telemetry) {
	_, host, _ := strings.Cut(cfg.PublicURL, "://")
	s := &server{cfg: cfg, gate: g, logger: logger, telemetry: t, host: host}
	reads := map[string]bool{}
	for tenant := range cfg.Tenants {
		for _, o := range g.Catalogue(tenant) {
			if !o.Local && o.Effect == policy.Read {
				reads[cfg.OAuth.ScopePrefix+o.Scope()] = true
			}
		}
	}
	s.baseline = slices.Sorted(maps.Keys(reads))
	shared := s.protocol(version)
	s.sdk = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return shared }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: MaxBodyBytes,
		DisableLocalhostProtection: true, // It would refuse a proxy on the same host; see rebound.
	})
	metadata := auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: cfg.MCPURL(), ResourceName: "Countersign " + cfg.Environment, AuthorizationServers: cfg.OAuth.AuthorizationServers,
		ScopesSupported: s.baseline, BearerMethodsSupported: []string{"header"},
	})
	mux.Handle("/mcp", http.NewCrossOriginProtection().Handler(t.Handler(s)))
	mux.Handle(metadataPath, metadata)
	mux.Handle(metadataPath+"/mcp", metadata)
}

// exchange is one HTTP request, as the handlers inside the SDK see it.
type exchange struct {
	http.ResponseWriter
	server  *server
	request *http.Request
	caller  *identity.Caller
	// messages counts the JSON-RPC messages, since old revisions allow batches.
	messages atomic.Int32
	// refusal is a verdict that a new token could change.
	refusal atomic.Pointer[fault.Error]
}

type exchangeKey struct{}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.rebound(r) {
		http.Error(w, "Forbidden: the Host header is not this server's public_url", http.StatusForbidden)
		return
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	caller, err := s.gate.Authenticate(r.Context(), strings.TrimSpace(token))
	if err != nil {
		s.turnAway(w, fault.From(err), token != "")
		return
	}
	if err := screen(r); err != nil {
		http.Error(w, "Bad Request: "+err.Error(), http.StatusBadRequest)
		return
	}
	// Answers are always JSON, so a client need not accept event streams too.
	if accept := r.Header.Get("Accept"); accept == "" || strings.Contains(accept, "application/json") {
		r.Header.Set("Accept", "application/json, text/event-stream")
	}
	x := &exchange{ResponseWriter: w, server: s, request: r, caller: caller}
	s.sdk.ServeHTTP(x, r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x)))
}

// rebound reports whether a web page has reached loopback under its own name.
func (s *server) rebound(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.IsLoopback() && !strings.EqualFold(r.Host, s.host) && !config.IsLoopback((&url.URL{Host: r.Host}).Hostname())
}

// turnAway answers a request whose token was not accepted.
func (s *server) turnAway(w http.ResponseWriter, f *fault.Error, hadToken bool) {
	status := http.StatusUnauthorized
	switch {
	case f.Kind != fault.Unauthenticated:
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", strconv.Itoa(max(1, seconds(f.RetryAfter))))
	case hadToken:
		s.challenge(w, s.baseline, "error", "invalid_token", "error_description", f.Message)
	default:
		s.challenge(w, s.baseline)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, failureOf(f, "")) // The client has gone.
}

// challenge sets WWW-Authenticate, with further parameters as names and values.
func (s *server) challenge(w http.ResponseWriter, scopes []string, params ...string) {
	params = append(params, "resource_metadata", s.cfg.PublicURL+metadataPath+"/mcp", "scope", strings.Join(scopes, " "))
	var parts []string
	for pair := range slices.Chunk(params, 2) {
		parts = append(parts, fmt.Sprintf("%s=%+q", pair[0], pair[1]))
	}
	w.Header().Set("WWW-Authenticate", "Bearer "+strings.Join(parts, ", "))
}

// Write turns the gate's refusal into an HTTP challenge. The body stays the
// tool's error, for clients that do not understand challenges.
func (x *exchange) Write(body []byte) (int, error) {
	if f := x.refusal.Swap(nil); f != nil && x.messages.Load() == 1 {
		s := x.server
		if f.Scope != "" {
			s.challenge(x, x.scopesWith(f.Scope), "error", "insufficient_scope")
			x.WriteHeader(http.StatusForbidden)
		} else {
			s.challenge(x, x.scopesWith(), "error", "insufficient_claims", "claims", base64.StdEncoding.EncodeToString([]byte(f.Claims)))
			x.WriteHeader(http.StatusUnauthorized)
		}
	}
	return x.ResponseWriter.Write(body)
}

// scopesWith returns the caller's scopes and more. Older clients replace their
// scopes with those in a challenge, and would otherwise lose what they had.
func (x *exchange) scopesWith(more ...string) []string {
	var scopes []string
	for _, scope := range append(more, x.caller.Scopes...) {
		if strings.HasPrefix(scope, "erp.") {
			scopes = append(scopes, x.server.cfg.OAuth.ScopePrefix+scope)
		}
	}
	return scopes
}

// Unwrap lets the SDK flush.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }
