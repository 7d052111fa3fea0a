package console

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/gate"
	"countersign/internal/identity"
)

const (
	attemptCookie   = "countersign-sign-in"
	attemptLifetime = 15 * time.Minute
)

// attempt is a sign-in in progress. It lives in a sealed cookie, so a visitor
// who never signs in costs the server no storage.
type attempt struct {
	identity.Attempt
	Next    string
	Expires time.Time
}

// front leads to a tenant without telling strangers which ones exist.
func (c *console) front(w http.ResponseWriter, r *http.Request) error {
	if len(c.Config.Tenants) == 1 {
		for _, t := range c.Config.Tenants {
			return redirect(w, r, pathOf(t, "/inbox"))
		}
	}
	asked := strings.TrimSpace(r.URL.Query().Get("organisation"))
	for id, t := range c.Config.Tenants {
		if strings.EqualFold(string(id), asked) {
			return redirect(w, r, pathOf(t, ""))
		}
	}
	c.render(w, r, http.StatusOK, frame{}, view{Template: "front", Title: "Sign in", Data: asked})
	return nil
}

// welcome waits for a click. Forms end here because the content security policy
// stops them at our own origin, and because going on to the identity provider
// would undo a sign-out.
func (c *console) welcome(w http.ResponseWriter, r *http.Request, t *config.Tenant) error {
	if who, _ := c.person(r, t); who != nil {
		return redirect(w, r, pathOf(t, "/inbox"))
	}
	c.render(w, r, http.StatusOK, frame{Tenant: t}, view{Template: "welcome", Title: "Sign in"})
	return nil
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request, t *config.Tenant) error {
	query := r.URL.Query()
	provider, begun, err := c.Providers.BeginSignIn(r.Context(), t, c.callbackURL(), identity.SignInOptions{
		LoginHint: query.Get("login_hint"), Fresh: query.Has("fresh"),
	})
	if err != nil {
		return err
	}
	body, err := json.Marshal(attempt{begun, within(t, query.Get("next")), c.Now().Add(attemptLifetime)})
	if err != nil {
		return err
	}
	c.setCookie(w, attemptCookie, base64.RawURLEncoding.EncodeToString(c.Ring.Seal(attemptCookie, body)), attemptLifetime)
	return redirect(w, r, provider)
}

// plainPath admits nothing that a browser could read as a way out: no dot, no
// backslash, no escape and no empty segment.
var plainPath = regexp.MustCompile(`^(/[\w-]{1,80}){1,4}$`)

// within returns next if it is one of the tenant's pages, and the inbox otherwise.
func within(t *config.Tenant, next string) string {
	if page, ok := strings.CutPrefix(next, pathOf(t, "")); ok && plainPath.MatchString(page) {
		return next
	}
	return pathOf(t, "/inbox")
}

func (c *console) callback(w http.ResponseWriter, r *http.Request) error {
	a, ok := c.attempt(r)
	t := c.Config.Tenants[a.Tenant]
	if !ok || t == nil {
		return fault.New(fault.Unauthenticated, "This sign-in took too long, or was begun in another browser. Open your link again.")
	}
	secret, err := c.startSession(r, t, a)
	if err != nil {
		c.fail(w, r, frame{Tenant: t, Here: a.Next}, err)
		return nil
	}
	c.setCookie(w, attemptCookie, "", -time.Second)
	c.setCookie(w, sessionCookie(t), secret, gate.SessionLifetime)
	return redirect(w, r, a.Next)
}

func (c *console) attempt(r *http.Request) (a attempt, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(c.cookie(r, attemptCookie))
	if err != nil {
		return a, false
	}
	body, err := c.Ring.Unseal(attemptCookie, sealed)
	return a, err == nil && json.Unmarshal(body, &a) == nil && c.Now().Before(a.Expires)
}

// startSession replaces the session that this browser had, if any.
func (c *console) startSession(r *http.Request, t *config.Tenant, a attempt) (secret string, err error) {
	signedIn, err := c.Providers.FinishSignIn(r.Context(), t, c.callbackURL(), a.Attempt, r.URL.Query())
	if err != nil {
		return "", err
	}
	if err := c.endSession(r, t); err != nil {
		return "", err
	}
	return c.Gate.SignIn(r.Context(), t, signedIn)
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request, t *config.Tenant) error {
	c.setCookie(w, sessionCookie(t), "", -time.Second)
	if err := c.endSession(r, t); err != nil {
		return err
	}
	return redirect(w, r, pathOf(t, ""))
}

func (c *console) endSession(r *http.Request, t *config.Tenant) error {
	return c.Gate.SignOut(r.Context(), t, c.cookie(r, sessionCookie(t)))
}

func (c *console) person(r *http.Request, t *config.Tenant) (*gate.Person, error) {
	return c.Gate.Session(r.Context(), t, c.cookie(r, sessionCookie(t)), r.Method+" "+r.URL.EscapedPath())
}

func (c *console) callbackURL() string { return c.Config.ConsoleURL() + "/callback" }

func sessionCookie(t *config.Tenant) string { return "countersign-session-" + string(t.ID) }

// cookieName adds the prefix that keeps sibling domains from planting a cookie.
func (c *console) cookieName(name string) string {
	if c.https {
		return "__Host-" + name
	}
	return name
}

func (c *console) cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(c.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie removes the cookie if lifetime is negative. Cookies are Lax so that
// a link in a chat or an e-mail finds the person signed in.
func (c *console) setCookie(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure is off only for a public_url on plain HTTP.
		Name: c.cookieName(name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		Secure: c.https, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
