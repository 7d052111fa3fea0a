// Package console is the edge for people: sign-in, the inbox, the proposal page,
// the tool catalogue, delegation, passkey enrolment, and the operator's and
// auditor's pages.
//
// It decides nothing. Every question goes to the gate, and the answer is turned
// into a page or into JSON. Only a session cookie says who is asking, so an
// agent's bearer token opens nothing, and only a POST from the console's own
// pages changes anything.
//
// A page is a handler, a view type and a file under templates. Text from agents,
// people and the ERP goes through the "text" function, which isolates its
// direction and shows its hidden characters. A page brings a script or a style
// sheet of its own by putting it under assets and defining the template "head".
package console

import (
	"embed"
	"html/template"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/gate"
	"countersign/internal/identity"
	"countersign/internal/keyring"
)

//go:embed templates assets
var files embed.FS

const root = "/console"

// Options is what the console is made of.
type Options struct {
	Config    *config.Config
	Gate      *gate.Gate
	Providers *identity.Providers
	Ring      *keyring.Ring
	Now       func() time.Time
	// Logger gets the causes of internal errors.
	Logger *slog.Logger
	// Demo is nil in production.
	Demo *Demo
}

type console struct {
	Options
	https bool
	pages map[string]*template.Template
}

// New returns the handler for everything under /console.
func New(o Options) (http.Handler, error) {
	c := &console{Options: o, https: strings.HasPrefix(o.Config.PublicURL, "https://")}
	if err := c.parsePages(); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	assets, err := files.ReadDir("assets")
	if err != nil {
		return nil, err
	}
	for _, asset := range assets {
		if c.Demo != nil || !strings.HasPrefix(asset.Name(), "demo.") {
			serveAsset(mux, asset.Name())
		}
	}
	mux.Handle("GET /console", c.open(c.front))
	mux.Handle("GET /console/{$}", c.open(c.front))
	mux.Handle("GET /console/callback", c.open(c.callback))
	mux.Handle("GET /console/{tenant}", c.inTenant(c.welcome))
	mux.Handle("GET /console/{tenant}/sign-in", c.inTenant(c.signIn))
	mux.Handle("POST /console/{tenant}/sign-out", c.inTenant(c.signOut))
	mux.Handle("GET /console/{tenant}/inbox", c.livePage(c.inbox))
	mux.Handle("GET /console/{tenant}/mine", c.livePage(c.mine))
	mux.Handle("GET /console/{tenant}/tools", c.page(c.tools))
	mux.Handle("POST /console/{tenant}/pulse", action(c, c.pulse))
	mux.Handle("GET /console/{tenant}/proposals/{id}", c.livePage(c.proposal))
	mux.Handle("POST /console/{tenant}/proposals/{id}/stop", action(c, c.stop))
	mux.Handle("POST /console/{tenant}/proposals/{id}/challenge", action(c, c.beginDecision))
	mux.Handle("POST /console/{tenant}/proposals/{id}/decision", action(c, c.finishDecision))
	mux.Handle("GET /console/{tenant}/operations", c.page(c.operations))
	mux.Handle("POST /console/{tenant}/freezes", action(c, c.freeze))
	mux.Handle("POST /console/{tenant}/freezes/lift", action(c, c.lift))
	c.delegationRoutes(mux)
	c.auditRoutes(mux)
	c.passkeyRoutes(mux)
	mux.Handle("/", c.open(func(http.ResponseWriter, *http.Request) error {
		return fault.New(fault.NotFound, "There is no such page. Check the link that brought you here.")
	}))
	if c.Demo != nil {
		return c.protect(c.withDemo(mux)), nil
	}
	return c.protect(mux), nil
}

func serveAsset(mux *http.ServeMux, name string) {
	mux.HandleFunc("GET "+root+"/"+name, func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "assets/"+name)
	})
}

// protect sets the headers of every answer, and refuses what another site asks
// a browser to send.
func (c *console) protect(next http.Handler) http.Handler {
	sameOrigin := http.NewCrossOriginProtection()
	return c.open(func(w http.ResponseWriter, r *http.Request) error {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if c.https {
			h.Set("Strict-Transport-Security", "max-age=31536000")
		}
		if err := sameOrigin.Check(r); err != nil {
			return fault.New(fault.Forbidden, "This request came from another site, so it was ignored. Use the console's own pages.").Because(err)
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// pathOf returns the path of one of a tenant's pages.
func pathOf(t *config.Tenant, page string) string { return root + "/" + string(t.ID) + page }
