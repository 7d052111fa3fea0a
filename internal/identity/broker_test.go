package identity_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/sim/entra"
)

var asClerk = entra.Subject{ObjectID: "clerk", ClientID: apiID}

// erpSees returns c's token, having checked whom acme's ERP would take it for.
func (w *world) erpSees(t *testing.T, c identity.Credential, want entra.Subject) string {
	t.Helper()
	token, err := c.Token(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := w.entra.Check(token, acmeDir, erpURL); err != nil || got != want {
		t.Fatalf("the ERP sees %+v, %v; want %+v", got, err, want)
	}
	return token
}

func tokenFails(t *testing.T, c identity.Credential, kind fault.Kind, reason string) fault.Error {
	t.Helper()
	token, err := c.Token(t.Context())
	wantEqual(t, "token", token, "")
	return wantFault(t, err, kind, reason)
}

func TestOnBehalfOfIsLazyAndCachedByIncomingToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	clerk := w.verify(t, w.token())
	c := w.broker.OnBehalfOf(clerk)
	wantEqual(t, "downstream", c.Downstream(), identity.Downstream{Mode: config.AsCaller, Subject: acmeDir + "/clerk"})
	wantEqual(t, "exchanges before use", w.entra.TokenRequests(entra.GrantOnBehalfOf), 0)

	first := w.erpSees(t, c, asClerk)
	wantEqual(t, "cached token", w.erpSees(t, w.broker.OnBehalfOf(clerk), asClerk), first)
	w.erpSees(t, w.broker.OnBehalfOf(w.verify(t, w.token(v1))), asClerk)
	w.erpSees(t, w.broker.OnBehalfOf(w.verify(t, w.token(asUser("manager")))), entra.Subject{ObjectID: "manager", ClientID: apiID})
	wantEqual(t, "exchanges", w.entra.TokenRequests(entra.GrantOnBehalfOf), 3)

	tokenFails(t, w.broker.OnBehalfOf(&identity.Caller{Tenant: w.acme, Principal: clerk.Principal}), fault.Unauthenticated, "no sign-in")
}

func TestServiceTokensAreRenewedAndDiscarded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c, service := must(w.broker.Service(w.acme)), entra.Subject{ObjectID: "service", ClientID: serviceID, App: true}
	wantEqual(t, "downstream", c.Downstream(), identity.Downstream{Mode: config.AsService, Subject: serviceID})
	first := w.erpSees(t, c, service)
	if _, err := w.entra.Check(must(must(w.broker.Service(w.gulf)).Token(t.Context())), gulfDir, erpURL); err != nil {
		t.Errorf("the other tenant, with the same client id: %v", err)
	}

	w.advance(50 * time.Minute)
	wantEqual(t, "token before renewal", w.erpSees(t, c, service), first)
	w.advance(6 * time.Minute)
	second := w.erpSees(t, c, service)
	wantEqual(t, "renewed", second != first, true)

	c.Discard(first)
	wantEqual(t, "token after a late discard", w.erpSees(t, c, service), second)
	c.Discard(second)
	wantEqual(t, "replaced", w.erpSees(t, c, service) != second, true)
}

func TestOneCallersCancellationSparesTheOthers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.broker.OnBehalfOf(w.verify(t, w.token()))
	ctx, cancel := context.WithCancel(t.Context())
	release := make(chan struct{})
	w.intercept.Store(new(func(http.ResponseWriter, *http.Request) bool {
		cancel()
		<-release
		return false
	}))
	_, err := c.Token(ctx)
	close(release)
	wantFault(t, err, fault.Unavailable, "")
	w.erpSees(t, c, asClerk)
	wantEqual(t, "exchanges", w.entra.TokenRequests(entra.GrantOnBehalfOf), 1)
}

func TestDelegationOutlivesTheAccessTokenButNotTheUser(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	clerk := w.verify(t, w.token())
	refreshToken := must(w.broker.Delegate(t.Context(), clerk))
	w.advance(2 * time.Hour)
	tokenFails(t, w.broker.OnBehalfOf(clerk), fault.Unauthenticated, "AADSTS500133")

	restarted := must(identity.NewBroker(w.cfg, http.DefaultClient, w.now))
	c := restarted.Resume(w.acme, clerk.Principal, config.AsCaller, refreshToken)
	wantEqual(t, "downstream", c.Downstream(), w.broker.OnBehalfOf(clerk).Downstream())
	first := w.erpSees(t, c, asClerk)
	wantEqual(t, "token for the next step", w.erpSees(t, c, asClerk), first)
	w.advance(2 * time.Minute)
	wantEqual(t, "the token is kept after two minutes", w.erpSees(t, c, asClerk) == first, false)
	tokenFails(t, restarted.Resume(w.gulf, clerk.Principal, config.AsCaller, refreshToken), fault.Unauthenticated, "proposed again")
	tokenFails(t, restarted.Resume(w.acme, clerk.Principal, config.AsCaller, ""), fault.Unauthenticated, "no sign-in")

	w.entra.Revoke("clerk")
	w.advance(90 * time.Second) // The old token is due for renewal and has not expired.
	tokenFails(t, c, fault.Unauthenticated, "AADSTS50057")
	wantEqual(t, "service sign-ins", w.entra.TokenRequests(entra.GrantClientCredentials), 0)
}

func TestAClaimsChallengeReachesTheCaller(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.entra.RequireClaims("clerk")
	clerk := w.verify(t, w.token())
	read := tokenFails(t, w.broker.OnBehalfOf(clerk), fault.Unauthenticated, "Conditional Access")
	_, err := w.broker.Delegate(t.Context(), clerk)
	for _, f := range []fault.Error{read, wantFault(t, err, fault.Unauthenticated, "AADSTS50076")} {
		wantEqual(t, "claims", f.Claims, `{"access_token":{"acrs":{"essential":true,"value":"c1"}}}`)
	}
	wantEqual(t, "exchanges", w.entra.TokenRequests(entra.GrantOnBehalfOf), 2)
	wantEqual(t, "service sign-ins", w.entra.TokenRequests(entra.GrantClientCredentials), 0)

	w.erpSees(t, w.broker.OnBehalfOf(w.verify(t, w.token(claim("acrs", []string{"c1"})))), asClerk)
}

func TestERPClientFaultsNameTheSetting(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(w *world) {
		w.acme.ERP.OnBehalfOf.Secret = secretFile(t, "stale-secret")
		w.acme.ERP.Service.ID = "mistyped"
		w.gulf.ERP.OnBehalfOf, w.gulf.ERP.Service = nil, nil
	})
	f := tokenFails(t, w.broker.OnBehalfOf(w.verify(t, w.token())), fault.Unauthenticated, "tenants.acme.erp.on_behalf_of.client_secret")
	wantEqual(t, "secret in the error", strings.Contains(f.Error(), "stale-secret"), false)
	wantEqual(t, "exchanges", w.entra.TokenRequests(entra.GrantOnBehalfOf), 1)

	tokenFails(t, must(w.broker.Service(w.acme)), fault.Unauthenticated, "tenants.acme.erp.service.client_id")
	tokenFails(t, w.broker.OnBehalfOf(w.verify(t, w.token(appOnly))), fault.Forbidden, "tenants.acme.erp.service")
	tokenFails(t, w.broker.OnBehalfOf(w.verify(t, w.token(inDirectory(gulfDir)))), fault.Forbidden, "tenants.gulf.erp.on_behalf_of")
	_, err := w.broker.Service(w.gulf)
	wantFault(t, err, fault.Forbidden, "tenants.gulf.erp.service")
}

func TestAnOutageIsRiddenOutUntilTheTokenExpires(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.broker.OnBehalfOf(w.verify(t, w.token(lasting(24*time.Hour))))
	first := w.erpSees(t, c, asClerk)
	w.entra.SetDown(true)
	w.advance(56 * time.Minute)
	before := w.requests.Load()
	for range 10 {
		wantEqual(t, "token", w.erpSees(t, c, asClerk), first)
	}
	wantEqual(t, "attempts to renew", w.requests.Load()-before, 1)

	w.advance(4 * time.Minute)
	tokenFails(t, c, fault.Unavailable, "not answering")
	w.entra.SetDown(false)
	w.erpSees(t, c, asClerk)
}

func TestRetryAfterIsObeyed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.broker.OnBehalfOf(w.verify(t, w.token()))
	w.entra.Throttle(30 * time.Second)
	for range 10 {
		wantEqual(t, "wait", tokenFails(t, c, fault.Unavailable, "throttling").RetryAfter, 30*time.Second)
	}
	wantEqual(t, "exchanges", w.entra.TokenRequests(entra.GrantOnBehalfOf), 1)
	w.entra.Throttle(0)
	w.advance(30 * time.Second)
	w.erpSees(t, c, asClerk)
}

func TestSecretsDoNotFollowARedirect(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.intercept.Store(new(func(rw http.ResponseWriter, r *http.Request) bool {
		http.Redirect(rw, r, "/elsewhere", http.StatusTemporaryRedirect)
		return true
	}))
	tokenFails(t, must(w.broker.Service(w.acme)), fault.Unavailable, "HTTP 307")
	wantEqual(t, "requests", w.requests.Load(), 1)
}
