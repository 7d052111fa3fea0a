package console

import (
	"encoding/base64"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/freeze"
	"countersign/internal/gate"
	"countersign/internal/identity"
	"countersign/internal/keyring"
	"countersign/internal/passkey"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// These tests cover the console as serve runs it: on HTTPS and without the
// demo. The tests under e2e drive the demo's console through whole decisions.

const origin = "https://countersign.example"

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

type site struct {
	Options
	t       *testing.T
	handler http.Handler
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newSite(t *testing.T, tenants ...config.TenantID) *site {
	t.Parallel()
	cfg := &config.Config{Environment: "UAT", PublicURL: origin, Tenants: map[config.TenantID]*config.Tenant{}}
	for _, id := range tenants {
		cfg.Tenants[id] = &config.Tenant{ID: id, Grants: []config.Grant{{Role: "manager", AppRoles: []string{"Manager"}}}}
	}
	dir, now := t.TempDir(), func() time.Time { return noon }
	must(0, keyring.Create(filepath.Join(dir, "key")))
	ring, db := must(keyring.Open(filepath.Join(dir, "key"))), must(store.Open(t.Context(), filepath.Join(dir, "db")))
	t.Cleanup(func() { must(0, db.Close()) })
	log := audit.New(cfg, db, ring, "test", now)
	book := &proposal.Book{Config: cfg, DB: db, Log: log, Ring: ring, Now: now, Policy: must(policy.Load("")), Passkeys: must(passkey.New(cfg, db, log, ring, now))}
	book.Freezes = freeze.NewBoard(cfg, db, log, now)
	o := Options{Config: cfg, Gate: must(gate.New(gate.Parts{Book: book})), Ring: ring, Now: now, Logger: slog.Default()}
	return &site{o, t, must(New(o))}
}

// signIn returns the Cookie header of a manager of acme.
func (s *site) signIn() string {
	who := identity.Principal{Directory: "d", ObjectID: "oidc|it's me", Kind: identity.User, Name: "A Manager", AppRoles: []string{"Manager"}}
	return "__Host-countersign-session-acme=" + must(s.Gate.SignIn(s.t.Context(), s.Config.Tenants["acme"], identity.SignIn{Principal: who, AuthTime: s.Now()}))
}

// expect sends a request such as "GET /console" and checks the answer's status,
// and that its body or its Location has the given words.
func (s *site) expect(request, cookie, body string, status int, words string) *httptest.ResponseRecorder {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequestWithContext(s.t.Context(), method, origin+path, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Cookie", cookie)
	r.Header.Set("Content-Type", "application/json")
	s.handler.ServeHTTP(w, r)
	if got := w.Header().Get("Location") + w.Body.String(); w.Code != status || !strings.Contains(got, words) {
		s.t.Errorf("%s: got %d %s, want %d with %q", request, w.Code, got, status, words)
	}
	return w
}

func TestProductionHasNoTraceOfTheDemo(t *testing.T) {
	s := newSite(t, "acme", "gulf")
	cookie, trace := s.signIn(), regexp.MustCompile(`(?i)demo|software|persona\b|login_hint`)
	for _, path := range []string{"", "/gulf", "/acme/inbox", "/acme/passkeys", "/console.js", "/console.css"} {
		if found := trace.FindString(s.expect("GET /console"+path, cookie, "", 200, "").Body.String()); found != "" {
			t.Errorf("/console%s mentions %q", path, found)
		}
	}
	s.expect("GET /console/demo.js", cookie, "", 404, "UAT")
	s.expect("POST /console/acme/demo/code", cookie, "{}", 404, `"kind":"not_found"`)
	s.expect("POST /console/acme/demo/authenticator", cookie, "{}", 404, `"kind":"not_found"`)
}

func TestFrontPageNamesNoTenant(t *testing.T) {
	s := newSite(t, "acme", "gulf")
	if page := s.expect("GET /console", "", "", 200, "organisation").Body.String(); strings.Contains(page, "acme") || strings.Contains(page, "gulf") {
		t.Errorf("the front page names a tenant:\n%s", page)
	}
	s.expect("GET /console?organisation=+Gulf", "", "", 303, "/console/gulf")
	s.expect("GET /console?organisation=other", "", "", 200, "No organisation")
}

func TestSoleTenantNeedsNoChoosing(t *testing.T) {
	newSite(t, "acme").expect("GET /console", "", "", 303, "/console/acme/inbox")
}

func TestSessionServesOneTenantUntilSignOut(t *testing.T) {
	s := newSite(t, "acme", "gulf")
	cookie := s.signIn()
	s.expect("GET /console/acme/inbox", cookie, "", 200, "A Manager")
	s.expect("GET /console/gulf/inbox", strings.Replace(cookie, "acme", "gulf", 1), "", 303, "/console/gulf/sign-in")
	s.expect("GET /console/acme/inbox", strings.TrimPrefix(cookie, "__Host-"), "", 303, "/console/acme/sign-in")

	header := s.expect("POST /console/acme/sign-out", cookie, "", 303, "/console/acme").Header()
	if got, want := header.Get("Set-Cookie"), "__Host-countersign-session-acme=; Path=/; Max-Age=0; HttpOnly; Secure; SameSite=Lax"; got != want {
		t.Errorf("Set-Cookie is %q, want %q", got, want)
	}
	s.expect("GET /console/acme/inbox", cookie, "", 303, "/console/acme/sign-in")
}

func TestCallbackNeedsALiveAttempt(t *testing.T) {
	s := newSite(t, "acme")
	lapsed := must(json.Marshal(attempt{Attempt: identity.Attempt{Tenant: "acme"}, Expires: noon}))
	unsealed := must(json.Marshal(attempt{Attempt: identity.Attempt{Tenant: "acme"}, Expires: noon.Add(time.Hour)}))
	for _, value := range [][]byte{nil, unsealed, s.Ring.Seal(attemptCookie, lapsed)} {
		s.expect("GET /console/callback?code=c", "__Host-"+attemptCookie+"="+base64.RawURLEncoding.EncodeToString(value), "", 401, "took too long")
	}
}

func TestOperatorsCommandIsQuotedForTheShell(t *testing.T) {
	s := newSite(t, "acme")
	s.expect("GET /console/acme/passkeys", s.signIn(), "", 200,
		`countersign passkey code --config FILE --tenant acme --person &#39;oidc|it&#39;\&#39;&#39;s me&#39;`)
}

func TestBadRequestsAreExplained(t *testing.T) {
	s := newSite(t, "acme")
	const request = "POST /console/acme/passkeys/challenge"
	cookie := s.signIn()
	s.expect(request, "", `{}`, 401, `"kind":"unauthenticated"`)
	s.expect(request, cookie, `{"code":"WRONG"}`, 403, "mistyped")
	s.expect(request, cookie, `{"code":1}`, 400, "wrong type")
	s.expect(request, cookie, `{"person":"another"}`, 400, "person")
	s.expect(request, cookie, `{"code":"A","code":"B"}`, 400, "valid JSON")
	s.expect(request, cookie, `{"code":"`+strings.Repeat("A", maxBody)+`"}`, 400, "64 KiB")
}

func TestNextStaysInsideTheTenantsConsole(t *testing.T) {
	t.Parallel()
	acme := &config.Tenant{ID: "acme"}
	if next := "/console/acme/proposals/p_1-A"; within(acme, next) != next {
		t.Errorf("%s was refused", next)
	}
	for _, next := range []string{
		"", "https://other.example", "//other.example", `/\other.example`, "/mcp", "/inbox", "/console/gulf/inbox", "/console/acmeco/inbox",
		"/console/acme/../../mcp", "/console/acme/%2e%2e/%2e%2e", "/console/acme//other", `/console/acme/\other`, "/console/acme/inbox\n",
	} {
		if got := within(acme, next); got != "/console/acme/inbox" {
			t.Errorf("%q leads to %q", next, got)
		}
	}
}

func TestHiddenCharactersAreNamed(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"Müller شركة 株式会社 €\u00a05": "Müller شركة 株式会社 €\u00a05",
		"a\r\nb\tc\rd":                   "a\nb\tc[U+000D]d",
		"pay \u202e001\u202c":            "pay [U+202E]001[U+202C]",
		"V\u200b-1\u00ad\u2066":          "V[U+200B]-1[U+00AD][U+2066]",
		"\U000e0041\u3164\u2800\ufe0f.":  "[U+E0041][U+3164][U+2800][U+FE0F].",
		"\x00\u2028\u061c\ufeff\ue000 z": "[U+0000][U+2028][U+061C][U+FEFF][U+E000] z",
	} {
		var got strings.Builder
		for _, r := range reveal(text) {
			got.WriteString(r.Text)
			if r.Hidden != "" {
				got.WriteString("[" + r.Hidden + "]")
			}
		}
		if got.String() != want {
			t.Errorf("%+q is shown as %+q, want %+q", text, got.String(), want)
		}
	}
}
