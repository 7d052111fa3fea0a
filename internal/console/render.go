package console

import (
	"bytes"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/gate"
	"countersign/internal/policy"
	"countersign/internal/proposal"
)

// view is what a handler wants shown.
type view struct {
	// Template names a file under templates/pages.
	Template string
	Title    string
	// Section is the entry of the navigation that the page belongs to.
	Section string
	Data    any
	// Watch is set on a page that keeps itself current.
	Watch *watch
}

// frame is what is known of the visitor. Tenant and Who may be nil.
type frame struct {
	Tenant *config.Tenant
	Who    *gate.Person
	// Here is where to come back to after signing in.
	Here string
}

// screen is what the layout is given.
type screen struct {
	view
	frame
	Environment string
	Now         time.Time
}

// parsePages gives each page its own copy of the layout, since all of them define "content".
func (c *console) parsePages() error {
	layout := template.New("layout.html").Funcs(template.FuncMap{
		"path":          pathOf,
		"text":          textMarkup,
		"lineRows":      lineRows,
		"requests":      requests,
		"request":       func(c dynamics.Change) template.HTML { return requests([]dynamics.Change{c}) },
		"standingOf":    c.standingOf,
		"coolingOff":    c.coolingOff,
		"span":          span,
		"coolingPeriod": func(p *proposal.Proposal) time.Duration { return time.Duration(p.CoolingOffSeconds) * time.Second },
		"upper":         strings.ToUpper,
		"spelt":         spelt,
		"inCurrency":    inCurrency,
		"quorum":        func(a []config.Approvers) policy.Quorum { return a },
		"effect":        func(e policy.Effect) string { return effects[e] },
		"stateOf":       stateOf,
		"timeLeft":      c.timeLeft,
		"roles":         roles,
		"endOf":         endOf,
		"operates":      c.Gate.MayOperate,
		"audits":        c.Gate.MayAudit,
		"stepState":     stepState,
		"maxReason":     func() int { return proposal.MaxReason },
	})
	shared := []string{"templates/layout.html", "templates/parts.html", "templates/doubt.html"}
	if c.Demo != nil {
		layout.Funcs(c.demoFuncs())
		shared = append(shared, "templates/demo.html")
	}
	names, err := fs.Glob(files, "templates/pages/*.html")
	if err != nil {
		return err
	}
	c.pages = map[string]*template.Template{}
	for _, name := range names {
		page, err := layout.Clone()
		if err != nil {
			return err
		}
		// The demo's file comes last, to fill the blocks that pages leave for it.
		if _, err := page.ParseFS(files, append([]string{name}, shared...)...); err != nil {
			return err
		}
		c.pages[strings.TrimSuffix(path.Base(name), ".html")] = page
	}
	return nil
}

// render sends a whole page or none of it: half a proposal must never be signed.
func (c *console) render(w http.ResponseWriter, r *http.Request, status int, f frame, v view) {
	var page bytes.Buffer
	if err := c.pages[v.Template].Execute(&page, screen{v, f, c.Config.Environment, c.Now()}); err != nil {
		http.Error(w, "Countersign could not show this page. Give its operator the trace id "+c.logFault(r, err)+".", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // Fails only when the client has gone.
}
