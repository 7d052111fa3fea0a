package console

import (
	"errors"
	"mime"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/gate"
)

// maxBody leaves ample room for an authenticator's response.
const maxBody = 64 << 10

// open adapts a handler that needs neither a tenant nor a session.
func (c *console) open(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			c.fail(w, r, frame{}, err)
		}
	})
}

// inTenant adapts a handler that needs the tenant that the path names.
func (c *console) inTenant(serve func(http.ResponseWriter, *http.Request, *config.Tenant) error) http.Handler {
	return c.open(func(w http.ResponseWriter, r *http.Request) error {
		t := c.Config.Tenants[config.TenantID(r.PathValue("tenant"))]
		if t == nil {
			return fault.New(fault.NotFound, "No organisation has that name here. Check the link that brought you here.")
		}
		return serve(w, r, t)
	})
}

// signedIn adapts a GET for signed-in people. Others sign in, and then go where back says.
func (c *console) signedIn(back func(*http.Request, *config.Tenant) string, serve func(http.ResponseWriter, *http.Request, frame) error) http.Handler {
	return c.inTenant(func(w http.ResponseWriter, r *http.Request, t *config.Tenant) error {
		who, err := c.person(r, t)
		f := frame{Tenant: t, Who: who, Here: back(r, t)}
		switch {
		case fault.Is(err, fault.Unauthenticated):
			return redirect(w, r, pathOf(t, "/sign-in?next="+url.QueryEscape(f.Here)))
		case err == nil:
			err = serve(w, r, f)
		}
		if err != nil {
			c.fail(w, r, f, err)
		}
		return nil
	})
}

// page adapts a page for signed-in people. Others sign in and come back to it.
func (c *console) page(show func(*http.Request, *gate.Person) (view, error)) http.Handler {
	itself := func(r *http.Request, _ *config.Tenant) string { return r.URL.EscapedPath() }
	return c.signedIn(itself, func(w http.ResponseWriter, r *http.Request, f frame) error {
		v, err := show(r, f.Who)
		if err == nil {
			c.render(w, r, http.StatusOK, f, v)
		}
		return err
	})
}

// action adapts a JSON endpoint for signed-in people.
func action[In, Out any](c *console, do func(*http.Request, *gate.Person, In) (Out, error)) http.Handler {
	return c.inTenant(func(w http.ResponseWriter, r *http.Request, t *config.Tenant) error {
		who, err := c.person(r, t)
		if err != nil {
			return err
		}
		var in In
		if err := readJSON(w, r, &in); err != nil {
			return err
		}
		out, err := do(r, who, in)
		if err == nil {
			writeJSON(w, http.StatusOK, out)
		}
		return err
	})
}

func readJSON(w http.ResponseWriter, r *http.Request, in any) error {
	// No form on another site can send this type, whatever the browser's age.
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/json" {
		return fault.New(fault.InvalidInput, "Send the request as application/json.")
	}
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, maxBody), in, json.RejectUnknownMembers(true))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fault.New(fault.InvalidInput, "The request is larger than %d KiB.", maxBody>>10)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok && e.JSONPointer != "" {
		return fault.New(fault.InvalidInput, "The request's member %.40q is unknown or has the wrong type.", e.JSONPointer.LastToken())
	}
	if err != nil {
		return fault.New(fault.InvalidInput, "The request is not one valid JSON object.")
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // Fails only when the client has gone.
}

func redirect(w http.ResponseWriter, r *http.Request, to string) error {
	http.Redirect(w, r, to, http.StatusSeeOther) //nolint:gosec // Callers pass our own addresses, the provider's, or what within admits.
	return nil
}
