package identity

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"countersign/internal/config"
	"countersign/internal/fault"
)

// Broker gets tokens for each tenant's ERP from Entra. It is safe for concurrent use.
type Broker struct {
	tenants  map[config.TenantID]erpApplications
	tokens   *otter.Cache[cacheKey, *held]
	renewals singleflight.Group
	client   *http.Client
	now      func() time.Time
}

// erpApplications are a tenant's clients. Either may be nil.
type erpApplications struct{ onBehalfOf, service *application }

// NewBroker reads the ERP clients' credentials. It contacts nobody.
func NewBroker(cfg *config.Config, client *http.Client, now func() time.Time) (*Broker, error) {
	b := &Broker{
		tenants: map[config.TenantID]erpApplications{},
		tokens:  newCache[cacheKey, *held](now),
		client:  withoutRedirects(client),
		now:     now,
	}
	for _, t := range cfg.Tenants {
		onBehalfOf, err1 := newApplication(t, "erp.on_behalf_of", t.ERP.OnBehalfOf)
		service, err2 := newApplication(t, "erp.service", t.ERP.Service)
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		b.tenants[t.ID] = erpApplications{onBehalfOf: onBehalfOf, service: service}
	}
	return b, nil
}

// OnBehalfOf returns the caller's own identity in the ERP. Nothing is fetched until it is used.
func (b *Broker) OnBehalfOf(c *Caller) Credential {
	return b.asUser(c.Tenant, c.Principal, onBehalfOf, c.token)
}

// Service returns the tenant's service identity, or [fault.Forbidden] if it has none.
func (b *Broker) Service(t *config.Tenant) (Credential, error) {
	app := b.tenants[t.ID].service
	if app == nil {
		return nil, fault.New(fault.Forbidden,
			"This call needs a service identity in the ERP, and the operator has not set tenants.%s.erp.service.", t.ID)
	}
	return &credential{broker: b, tenant: t, app: app, grant: clientCredentials,
		downstream: Downstream{Mode: config.AsService, Subject: app.id}}, nil
}

// Delegate returns a refresh token with which [Broker.Resume] can act as the
// caller after their access token has expired. Keep it sealed.
func (b *Broker) Delegate(ctx context.Context, c *Caller) (refreshToken string, err error) {
	answer, err := b.asUser(c.Tenant, c.Principal, onBehalfOf, c.token).exchange(ctx, "offline_access")
	if err != nil {
		return "", err
	}
	if answer.RefreshToken == "" {
		return "", refuse("Entra gave no refresh token, so an approved change could not be sent in this user's name. "+
			"An administrator must grant offline_access to the application in tenants.%s.erp.on_behalf_of.", c.Tenant.ID)
	}
	return answer.RefreshToken, nil
}

// Resume returns the identity that p delegated, as the caller or the approver. Entra leaves a refresh token
// valid after use, so the replacements that it offers need not be stored.
func (b *Broker) Resume(t *config.Tenant, p Principal, as config.Mode, refreshToken string) Credential {
	var proof secret
	if refreshToken != "" {
		proof = conceal(refreshToken)
	}
	c := b.asUser(t, p, refresh, proof)
	c.downstream.Mode = as
	return c
}

func (b *Broker) asUser(t *config.Tenant, p Principal, g grant, proof secret) *credential {
	return &credential{broker: b, tenant: t, app: b.tenants[t.ID].onBehalfOf, grant: g, proof: proof,
		workload: p.Kind == Workload, downstream: Downstream{Mode: config.AsCaller, Subject: p.Key()}}
}

// grant is an OAuth grant type.
type grant string

const (
	clientCredentials grant = "client_credentials"
	onBehalfOf        grant = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	refresh           grant = "refresh_token"
)

// exchange asks Entra for a token, once.
func (c *credential) exchange(ctx context.Context, extraScopes ...string) (*oauth2.Token, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	params := url.Values{"grant_type": {string(c.grant)}}
	attempt, advice := "Signing in to the ERP as this user", "Sign in again; if that does not help, give the operator this code."
	switch c.grant {
	case onBehalfOf:
		params.Set("requested_token_use", "on_behalf_of")
		params.Set("assertion", c.proof.reveal())
	case refresh:
		params.Set("refresh_token", c.proof.reveal())
		attempt, advice = "Signing in to the ERP as the person it is sent for", "They must sign in again, and it must be proposed again."
	case clientCredentials:
		attempt, advice = "Signing in to the ERP as the service", "The operator must check "+c.app.key+" and erp.url."
	}
	if c.audience != "" {
		attempt = strings.Replace(attempt, "the ERP", c.audience, 1)
	}
	scope := strings.TrimRight(cmp.Or(c.audience, c.tenant.ERP.Audience()), "/") + "/.default"
	answer, err := c.app.request(ctx, c.broker.client, c.broker.now(), erpEndpoint(c.tenant), params, append([]string{scope}, extraScopes...)...)
	if err != nil {
		return nil, c.app.explain(err, attempt, advice)
	}
	return answer, nil
}

// check refuses an exchange that cannot succeed.
func (c *credential) check() error {
	switch {
	case c.workload:
		return fault.New(fault.Forbidden, "A workload has no user to act for in the ERP. It needs tenants.%s.erp.service.", c.tenant.ID)
	case c.app == nil:
		return fault.New(fault.Forbidden,
			"Calls cannot reach the ERP in a user's name until the operator sets tenants.%s.erp.on_behalf_of.", c.tenant.ID)
	case c.grant != clientCredentials && !c.proof.isSet():
		return refuse("Countersign holds no sign-in of this user to present to the ERP. Sign in and ask again.")
	}
	return nil
}
