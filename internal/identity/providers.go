package identity

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/maypok86/otter/v2"

	"countersign/internal/config"
	"countersign/internal/fault"
)

const (
	maxTokenBytes = 32 << 10
	// recheckAfter is how long a cached token may outlive its withdrawn key.
	recheckAfter = 5 * time.Minute
	// clockSkew forgives an issuer whose clock is ahead. Expiry gets no grace.
	clockSkew = 2 * time.Minute
)

var asymmetric = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Providers is every tenant's identity provider. It is safe for concurrent use.
type Providers struct {
	issuers  map[string]*issuer
	consoles map[config.TenantID]*application
	verified *otter.Cache[string, verified]
	client   *http.Client
	now      func() time.Time
}

type verified struct {
	caller *Caller
	until  time.Time
}

// size counts the token twice, since its claims take about as much again.
func (v verified) size() int            { return 2 * len(v.caller.token.reveal()) }
func (v verified) keepUntil() time.Time { return v.until }

// NewProviders reads the console's client secrets. It contacts no issuer until one is needed.
func NewProviders(cfg *config.Config, client *http.Client, now func() time.Time) (*Providers, error) {
	p := &Providers{
		issuers:  map[string]*issuer{},
		consoles: map[config.TenantID]*application{},
		verified: newCache[string, verified](now),
		client:   withoutRedirects(client),
		now:      now,
	}
	for _, id := range slices.Sorted(maps.Keys(cfg.Tenants)) {
		t := cfg.Tenants[id]
		console, err := newApplication(t, "identity.console", t.Identity.Console)
		if err = errors.Join(err, p.bind(t)); err != nil {
			return nil, err
		}
		p.consoles[t.ID] = console
	}
	return p, nil
}

// bind lets each of t's issuers speak for t.
func (p *Providers) bind(t *config.Tenant) error {
	provider := t.Identity.Provider
	claim := canonical(provider, t.Identity.TenantID)
	for _, url := range t.Identity.Issuers {
		i := p.issuers[url]
		if i == nil {
			i = newIssuer(url, provider, p.client, p.now)
			p.issuers[url] = i
		}
		if i.provider != provider {
			return fmt.Errorf("tenants.%s.identity.provider: another tenant has issuer %s as provider %s", t.ID, url, i.provider)
		}
		if other := i.tenants[claim]; other != nil && other != t {
			return fmt.Errorf("tenants.%s.identity: tenant %s has the same issuer and tenant_id, so their tokens cannot be told apart", t.ID, other.ID)
		}
		i.tenants[claim] = t
	}
	return nil
}

// Verify returns the caller that an access token stands for. It fails with
// [fault.Unauthenticated] and the reason, or with [fault.Unavailable] when the
// issuer's keys cannot be had.
func (p *Providers) Verify(ctx context.Context, bearer string) (*Caller, error) {
	now := p.now()
	if v, ok := p.verified.GetIfPresent(bearer); ok && now.Before(v.until) && now.Before(v.caller.Expiry) {
		return v.caller, nil
	}
	c, t, err := p.open(ctx, bearer)
	if err != nil {
		return nil, err
	}
	bearer = strings.Clone(bearer) // It may be a small part of a long header.
	caller, err := newCaller(t, c, bearer)
	if err != nil {
		return nil, err
	}
	p.verified.Set(bearer, verified{caller: caller, until: now.Add(recheckAfter)})
	return caller, nil
}

func newCaller(t *config.Tenant, c *claims, bearer string) (*Caller, error) {
	provider := t.Identity.Provider
	switch {
	case c.isIDToken():
		return nil, refuse("This is an ID token. Send an access token for this server.")
	case !c.addressedTo(provider, t.Identity.Audiences...):
		return nil, refuse("The token's audience is %s, which is not in identity.audiences. Get a token for this server.",
			quoted(strings.Join(c.Audience, " "))).Because(ErrAudience)
	case c.client() == "":
		return nil, refuse("The token has no client id (azp, appid or client_id), so it may be an ID token. Send an access token for this server.")
	}
	principal, err := c.principal(provider, c.appOnly(provider))
	if err != nil {
		return nil, err
	}
	principal.PersonnelNumber = c.personnelNumber(t, principal.ObjectID)
	scopes := c.scopes()
	if principal.Kind == Workload {
		scopes = append(scopes, c.Roles...)
	}
	return &Caller{
		Tenant:      t,
		Principal:   principal,
		ClientID:    canonical(provider, c.client()),
		ParentAppID: c.ParentAppID,
		Scopes:      slices.Clip(scopes),
		Expiry:      c.Expiry.time(),
		token:       conceal(bearer),
	}, nil
}

// open makes the checks that access tokens and ID tokens share: issuer,
// signature, tenant and lifetime. The audience is left to its caller.
func (p *Providers) open(ctx context.Context, raw string) (*claims, *config.Tenant, error) {
	token, c, err := parse(raw)
	if err != nil {
		return nil, nil, err
	}
	i := p.issuers[c.Issuer]
	if i == nil {
		return nil, nil, unknownIssuer(c)
	}
	if err := i.checkSignature(ctx, token); err != nil {
		return nil, nil, err
	}
	t, err := i.tenantOf(c)
	if err != nil {
		return nil, nil, err
	}
	return c, t, checkLifetime(c, p.now())
}

// parse returns claims that nobody has vouched for yet.
func parse(raw string) (*jose.JSONWebSignature, *claims, error) {
	if len(raw) > maxTokenBytes {
		return nil, nil, refuse("The token is larger than %d KiB.", maxTokenBytes>>10)
	}
	token, err := jose.ParseSignedCompact(raw, asymmetric)
	if e, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, nil, refuse("The token's algorithm is %s. Only public-key signatures are accepted.", quoted(string(e.Got)))
	}
	if err != nil {
		return nil, nil, refuse("The token is not a signed JWT. Get an access token for this server.")
	}
	c := claims{payload: token.UnsafePayloadWithoutVerification()}
	if err := json.Unmarshal(c.payload, &c); err != nil {
		if e, ok := errors.AsType[*json.SemanticError](err); ok && e.JSONPointer != "" {
			return nil, nil, refuse("The token's claim %s has the wrong type.", quoted(string(e.JSONPointer[1:])))
		}
		return nil, nil, refuse("The token's claims are not a JSON object with distinct names.")
	}
	return token, &c, nil
}

func unknownIssuer(c *claims) error {
	if c.Version == "1.0" {
		return refuse("This is an Entra v1 token, and its issuer %s is not in identity.issuers. "+
			"Set requestedAccessTokenVersion to 2 in the API's app registration, or add that issuer.", quoted(c.Issuer)).Because(ErrV1Token)
	}
	return refuse("The token is from an unknown tenant: its issuer %s is not in any identity.issuers.", quoted(c.Issuer)).Because(ErrIssuer)
}

func (i *issuer) tenantOf(c *claims) (*config.Tenant, error) {
	name, value := c.tenant(i.provider)
	switch {
	case value == "":
		return nil, refuse("The token has no tenant claim (%s).", name).Because(ErrTenant)
	case i.provider == config.Entra && !slices.Contains(strings.Split(i.url, "/"), value):
		return nil, refuse("The token's tid %s does not match its issuer.", quoted(value))
	case i.tenants[value] == nil:
		return nil, refuse("The token is from an unknown tenant: its issuer does not speak for %s %s here.", name, quoted(value)).Because(ErrTenant)
	}
	return i.tenants[value], nil
}

func checkLifetime(c *claims, now time.Time) error {
	switch expiry, start := c.Expiry.time(), c.NotBefore.time(); {
	case expiry.IsZero():
		return refuse("The token has no expiry (exp).")
	case !now.Before(expiry):
		return refuse("The token expired at %s. Get a new token.", expiry.Format(time.RFC3339))
	case now.Add(clockSkew).Before(start):
		return refuse("The token is not valid before %s. Check the server's clock.", start.Format(time.RFC3339))
	}
	return nil
}

func refuse(format string, args ...any) *fault.Error {
	return fault.New(fault.Unauthenticated, format, args...)
}

// quoted makes outside text fit for a message that may travel in a
// WWW-Authenticate header: short, and within RFC 6750's characters.
func quoted(text string) string {
	return fmt.Sprintf("'%.120s'", strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' || r == '\'' {
			return '?'
		}
		return r
	}, text))
}
