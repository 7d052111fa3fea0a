package console

import (
	"fmt"
	"html/template"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/audit"
	"countersign/internal/evidence"
	"countersign/internal/fault"
	"countersign/internal/gate"
)

func (c *console) auditRoutes(mux *http.ServeMux) {
	mux.Handle("GET /console/{tenant}/audit", c.page(c.auditSearch))
	mux.Handle("GET /console/{tenant}/audit/records/{seq}", c.page(c.auditChain))
	mux.Handle("GET /console/{tenant}/audit/export/{format}", c.download(c.auditExport))
	mux.Handle("GET /console/{tenant}/audit/pack", c.download(c.auditPack))
}

func auditQuery(form url.Values) (q audit.Query, err error) {
	get := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	q = audit.Query{
		Person: get("person"), Agent: get("agent"), Model: get("model"), Tool: get("tool"), Outcome: get("outcome"),
		Event: get("event"), Proposal: get("proposal"), Trace: get("trace"), Document: get("document"),
	}
	if text := get("before"); text != "" {
		if q.Before, err = strconv.ParseInt(text, 10, 64); err != nil || q.Before < 1 {
			return q, fault.Invalid(fault.Field{Name: "before", Problem: "must be a record's number"})
		}
	}
	q.Since, q.Until, err = evidence.Period(get("from"), get("to"))
	return q, err
}

type auditView struct {
	gate.AuditPage
	Form     url.Values
	Tools    []string
	Outcomes []string
	// Search is the form as a query string, and Older the same for the next page.
	Search, Older template.URL
}

func (c *console) auditSearch(r *http.Request, who *gate.Person) (view, error) {
	v := auditView{Form: r.URL.Query(), Outcomes: []string{"ok", audit.NotOK}}
	q, err := auditQuery(v.Form)
	if err != nil {
		return view{}, err
	}
	if v.AuditPage, err = c.Gate.SearchAudit(r.Context(), who, q); err != nil {
		return view{}, err
	}
	for _, kind := range slices.Sorted(maps.Keys(translations)) {
		v.Outcomes = append(v.Outcomes, string(kind))
	}
	for _, o := range c.Gate.Catalogue(who.Tenant.ID) {
		v.Tools = append(v.Tools, o.Name)
	}
	maps.DeleteFunc(v.Form, func(name string, values []string) bool { return name == "before" || values[0] == "" })
	if v.Search = template.URL(v.Form.Encode()); v.More { //nolint:gosec // It has just been encoded.
		v.Older = v.Search + template.URL(fmt.Sprint("&before=", v.Rows[len(v.Rows)-1].Seq)) //nolint:gosec // A number.
	}
	return view{Template: "audit", Title: "Audit", Section: "audit", Data: v}, nil
}

type chainView struct {
	*evidence.Chain
	// Asked is the record that the reader came by.
	Asked int64
}

// Indented returns a record's JSON laid out for reading.
func (chainView) Indented(line []byte) string {
	text := jsontext.Value(slices.Clone(line))
	_ = text.Indent(jsontext.WithIndent("  ")) // What is not JSON is shown as it is.
	return string(text)
}

func (c *console) auditChain(r *http.Request, who *gate.Person) (view, error) {
	seq, err := strconv.ParseUint(r.PathValue("seq"), 10, 62)
	if err != nil {
		return view{}, fault.New(fault.NotFound, "There is no such record.")
	}
	chain, err := c.Gate.AuditChain(r.Context(), who, int64(seq))
	return view{Template: "audit_chain", Title: "Audit trail", Section: "audit", Data: chainView{chain, int64(seq)}}, err
}

func (c *console) auditExport(r *http.Request, who *gate.Person) (attachment, error) {
	q, err := auditQuery(r.URL.Query())
	if err != nil {
		return attachment{}, err
	}
	write, err := c.Gate.ExportAudit(r.Context(), who, gate.ExportFormat(r.PathValue("format")), q)
	return attachment{r.PathValue("format"), write}, err
}

func (c *console) auditPack(r *http.Request, who *gate.Person) (attachment, error) {
	q, err := auditQuery(r.URL.Query())
	if err != nil {
		return attachment{}, err
	}
	scope, name := evidence.Scope{Proposal: q.Proposal}, q.Proposal
	if q.Proposal == "" {
		if scope, name = (evidence.Scope{Since: q.Since, Until: q.Until}), q.Since.Format(time.DateOnly); q.Since.IsZero() || q.Until.IsZero() {
			return attachment{}, fault.New(fault.InvalidInput, "A pack needs a proposal, or a first and a last day.")
		}
	}
	pack, err := c.Gate.AuditPack(r.Context(), who, scope)
	return attachment{"evidence-" + name + ".html", func(w io.Writer) error {
		_, err := w.Write(pack)
		return err
	}}, err
}
