package identity_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/sim/entra"
)

func TestV1AndV2TokensGiveOnePerson(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(w *world) {
		w.acme.Identity.TenantID = strings.ToUpper(acmeDir)
		w.acme.Identity.Audiences[0] = strings.ToUpper(apiID)
	})
	wantEqual(t, "requests made by construction", w.requests.Load(), 0)
	for _, token := range []string{w.token(), w.token(v1), w.token(claim("oid", "CLERK"))} {
		c := w.verify(t, token)
		wantEqual(t, "principal", string(must(json.Marshal(c.Principal))), `{"directory":"`+acmeDir+
			`","object_id":"clerk","kind":"user","name":"Clerk","username":"clerk@example.test","app_roles":["Clerk"],"groups":["payables"]}`)
		wantEqual(t, "tenant", c.Tenant, w.acme)
		wantEqual(t, "client", c.ClientID, agentID)
		wantEqual(t, "expiry", c.Expiry, w.now().Add(time.Hour))
	}
}

func TestKindsAndScopes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	read, sales := []string{"erp.ledger.read"}, []string{"erp.sales.read"}
	for name, tc := range map[string]struct {
		edits  []edit
		kind   identity.Kind
		scopes []string
	}{
		"a user's roles are not scopes": {nil, identity.User, read},
		"scopes as full URIs":           {[]edit{claim("scp", apiURI+"/erp.ledger.read b")}, identity.User, []string{"erp.ledger.read", "b"}},
		"scopes as an array":            {[]edit{claim("scp", read)}, identity.User, read},
		"an agent acting for a user":    {[]edit{claim("xms_act_fct", "3 11")}, identity.User, read},
		"a facet that only contains 11": {[]edit{claim("xms_sub_fct", "111 113")}, identity.User, read},
		"an agent's user account":       {[]edit{asUser("bot")}, identity.AgentUser, read},
		"an agent as subject":           {[]edit{claim("xms_sub_fct", "11")}, identity.AgentUser, read},
		"app-only":                      {[]edit{appOnly}, identity.Workload, sales},
		"app-only without idtyp":        {[]edit{appOnly, claim("idtyp", nil)}, identity.Workload, sales},
		"an app-only agent": {
			[]edit{appOnly, claim("idtyp", nil), claim("scp", "/"), claim("xms_sub_fct", "11"), claim("xms_act_fct", "11")},
			identity.Workload, sales,
		},
	} {
		c := w.verify(t, w.token(tc.edits...))
		if c.Principal.Kind != tc.kind || !reflect.DeepEqual(c.Scopes, tc.scopes) {
			t.Errorf("%s: got %s with %q", name, c.Principal.Kind, c.Scopes)
		}
	}
	wantEqual(t, "parent", w.verify(t, w.token(claim("xms_par_app_azp", "blueprint"))).ParentAppID, "blueprint")
}

// replacePart swaps a JWT's header (0) or payload (1) and keeps its signature.
func replacePart(token string, part int, text string) string {
	parts := strings.Split(token, ".")
	parts[part] = base64.RawURLEncoding.EncodeToString([]byte(text))
	return strings.Join(parts, ".")
}

func payload(token string) string {
	return string(must(base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])))
}

func TestRefusalsGiveTheReason(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	good := w.token()
	for name, tc := range map[string]struct{ token, reason string }{
		"empty":             {"", "not a signed JWT"},
		"opaque":            {"abc.def.ghi", "not a signed JWT"},
		"huge":              {strings.Repeat("a", 1<<20), "larger than 32 KiB"},
		"unsigned":          {replacePart(good, 0, `{"alg":"none"}`), "public-key signatures"},
		"symmetric":         {replacePart(good, 0, `{"alg":"HS256"}`), "public-key signatures"},
		"edited":            {replacePart(good, 1, payload(w.token(asUser("manager")))), "signature is not valid"},
		"repeated claim":    {replacePart(good, 1, `{"tid":"x",`+payload(good)[1:]), "distinct names"},
		"null claims":       {replacePart(good, 1, `null`), "unknown tenant"},
		"mistyped claim":    {w.token(claim("tid", 7)), "'tid' has the wrong type"},
		"another API":       {w.token(func(s *entra.TokenSpec) { s.Audience = erpURL }), "audience is '" + erpURL},
		"no audience":       {w.token(claim("aud", nil)), "audience"},
		"v1 not configured": {w.token(inDirectory(gulfDir), v1), "requestedAccessTokenVersion"},
		"unknown tenant":    {w.token(inDirectory(strangerDir)), "unknown tenant"},
		"no tenant claim":   {w.token(claim("tid", nil), claim("tenant_id", acmeDir)), "no tenant claim (tid)"},
		"TID is not tid":    {w.token(claim("tid", nil), claim("TID", acmeDir)), "no tenant claim"},
		"v1, other's tid":   {w.token(v1, claim("tid", gulfDir)), "does not match its issuer"},
		"v2, other's tid":   {w.token(claim("tid", gulfDir)), "does not match its issuer"},
		"expired":           {w.token(lasting(-time.Second)), "expired"},
		"no expiry":         {w.token(claim("exp", nil)), "no expiry"},
		"not yet valid":     {w.token(claim("nbf", w.now().Add(10*time.Minute).Unix())), "not valid before"},
		"no client":         {w.token(claim("azp", nil)), "no client id"},
		"no subject":        {w.token(claim("oid", nil)), "no oid"},
		"ID token":          {w.token(claim("scp", nil), claim("nonce", "n")), "ID token"},
		"hostile issuer":    {w.token(claim("iss", "\"\r\nSet-Cookie: \\é"+strings.Repeat("x", 5000))), "unknown tenant"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := w.refuses(t, tc.token, fault.Unauthenticated, tc.reason)
			if len(f.Message) > 400 || strings.ContainsAny(f.Message, "\"\\\r\né") {
				t.Errorf("%q is not fit for a header", f.Message)
			}
		})
	}
}

func TestNoAddressInATokenIsFetched(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.verify(t, w.token())
	before, bait := w.requests.Load(), w.entra.Issuer(strangerDir)

	sources := map[string]any{"src1": map[string]string{"endpoint": bait}}
	p := w.verify(t, w.token(asUser("joiner"), claim("_claim_sources", sources))).Principal
	if !p.GroupOverage || p.Groups != nil || p.AppRoles[0] != "Viewer" || p.Label() != "joiner@example.test" {
		t.Errorf("got %+v, want overage with the roles kept", p)
	}
	w.refuses(t, w.token(inDirectory(strangerDir)), fault.Unauthenticated, "unknown tenant")
	w.refuses(t, replacePart(w.token(), 0, `{"alg":"RS256","jku":"`+bait+`"}`), fault.Unauthenticated, "signature")
	wantEqual(t, "requests", w.requests.Load(), before)
}

func TestACachedTokenStillExpires(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	token := w.token(lasting(time.Minute))
	first := w.verify(t, token)
	w.advance(time.Minute - time.Nanosecond)
	wantEqual(t, "cached caller", w.verify(t, token), first)
	w.advance(time.Nanosecond)
	w.refuses(t, token, fault.Unauthenticated, "expired")
}

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.token(lasting(24 * time.Hour))
	w.verify(t, old)
	if err := w.entra.RotateKey(); err != nil {
		t.Fatal(err)
	}
	current := w.token(lasting(24 * time.Hour))
	w.verify(t, current)
	w.verify(t, old)

	w.entra.RetireKeys()
	w.advance(time.Hour)
	w.refuses(t, old, fault.Unauthenticated, "does not publish")
	w.verify(t, current)
}

func TestUnknownKeyIDsDoNotFloodTheProvider(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	good := w.token()
	for n := range 200 {
		w.refuses(t, replacePart(good, 0, fmt.Sprintf(`{"alg":"RS256","kid":"%d"}`, n)), fault.Unauthenticated, "does not publish")
	}
	wantEqual(t, "key requests", w.entra.KeyRequests(), 4)
	w.verify(t, good)

	if err := w.entra.RotateKey(); err != nil {
		t.Fatal(err)
	}
	w.advance(10 * time.Second)
	w.verify(t, w.token())
}

func TestProviderOutage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.verify(t, w.token())
	w.entra.SetDown(true)
	before, unseen := w.requests.Load(), w.token(inDirectory(gulfDir))
	for range 50 {
		w.refuses(t, unseen, fault.Unavailable, "not answering")
	}
	wantEqual(t, "requests to a provider that is down", w.requests.Load()-before, 4)

	w.advance(2 * time.Hour)
	w.verify(t, w.token()) // Keys already held serve for a day.
	w.advance(22 * time.Hour)
	w.refuses(t, w.token(), fault.Unavailable, "not answering")

	w.entra.SetDown(false)
	w.verify(t, w.token())
}

func TestTenantsAtOnceShareOneFetchEachAndNeverCross(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var wg sync.WaitGroup
	for _, tenant := range []*config.Tenant{w.acme, w.gulf} {
		dir := tenant.Identity.TenantID
		token := w.token(inDirectory(dir), claim("uti", "same"))
		for range 20 {
			wg.Go(func() {
				c, err := w.providers.Verify(t.Context(), token)
				if err != nil || c.Tenant != tenant || c.Principal.Key() != dir+"/clerk" {
					t.Errorf("%s: got %+v, %v", tenant.ID, c, err)
					return
				}
				erpToken, _ := w.broker.OnBehalfOf(c).Token(t.Context())
				if _, err := w.entra.Check(erpToken, dir, erpURL); err != nil {
					t.Errorf("%s: %v", tenant.ID, err)
				}
			})
		}
	}
	wg.Wait()
	wantEqual(t, "key requests", w.entra.KeyRequests(), 2)
	wantEqual(t, "exchanges", w.entra.TokenRequests(entra.GrantOnBehalfOf), 2)
}

func TestSecretsCannotBePrinted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	token := w.token()
	c := w.verify(t, token)
	var out strings.Builder
	for _, value := range []any{c, *c, w.broker.OnBehalfOf(c), w.broker.Resume(w.acme, c.Principal, config.AsCaller, token), w.broker, w.providers} {
		fmt.Fprintf(&out, "%v %+v %#v %s", value, value, value, value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
	}
	if text := out.String(); strings.Contains(text, token[len(token)-40:]) || strings.Contains(text, awkwardSecret) {
		t.Error("a token or client secret was printed")
	}
}

func TestBadConfigurationIsNamed(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*world){
		"tenants.gulf.identity: tenant acme":          func(w *world) { w.gulf.Identity = w.acme.Identity },
		"tenants.gulf.identity.provider":              func(w *world) { w.gulf.Identity = w.acme.Identity; w.gulf.Identity.Provider = config.OIDC },
		"tenants.acme.identity.console.client_secret": func(w *world) { w.acme.Identity.Console.Secret = secretFile(t, "") },
		"tenants.gulf.erp.service.client_secret":      func(w *world) { w.gulf.ERP.Service.Secret = secretFile(t, "") },
	} {
		w := newWorld(t)
		spoil(w)
		_, inward := identity.NewProviders(w.cfg, http.DefaultClient, w.now)
		_, outward := identity.NewBroker(w.cfg, http.DefaultClient, w.now)
		if got := fmt.Sprint(inward, outward); !strings.Contains(got, want) {
			t.Errorf("got %s, want an error about %s", got, want)
		}
	}
}

func BenchmarkVerifyCached(b *testing.B) {
	w := newWorld(b)
	token := w.token()
	w.verify(b, strings.Clone(token))
	for b.Loop() {
		if _, err := w.providers.Verify(b.Context(), token); err != nil {
			b.Fatal(err)
		}
	}
}
