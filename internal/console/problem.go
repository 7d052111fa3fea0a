package console

import (
	"net/http"

	"countersign/internal/fault"
	"countersign/internal/telemetry"
)

// problem is a fault as a page or as JSON.
type problem struct {
	Kind    fault.Kind `json:"kind"`
	Message string     `json:"message"`
	// TraceID finds the cause in the server's log.
	TraceID string `json:"trace_id,omitzero"`
	Heading string `json:"-"`
}

// translations has a row for each kind of fault.
var translations = map[fault.Kind]struct {
	status  int
	heading string
}{
	fault.InvalidInput:     {http.StatusBadRequest, "That request is not valid"},
	fault.Unauthenticated:  {http.StatusUnauthorized, "You are not signed in"},
	fault.Forbidden:        {http.StatusForbidden, "You do not have access"},
	fault.NotFound:         {http.StatusNotFound, "Nothing here"},
	fault.BusinessRule:     {http.StatusUnprocessableEntity, "That is not allowed"},
	fault.Unavailable:      {http.StatusServiceUnavailable, "Try again shortly"},
	fault.Conflict:         {http.StatusConflict, "Something has changed"},
	fault.ApprovalRejected: {http.StatusConflict, "The proposal was rejected"},
	fault.ApprovalExpired:  {http.StatusGone, "The proposal has expired"},
	fault.Internal:         {http.StatusInternalServerError, "Something went wrong"},
}

// fail answers a GET with a page, and anything else with JSON.
func (c *console) fail(w http.ResponseWriter, r *http.Request, f frame, err error) {
	e := fault.From(err)
	as := translations[e.Kind]
	p := problem{Kind: e.Kind, Message: e.Message, Heading: as.heading}
	if as.status >= http.StatusInternalServerError {
		p.TraceID = c.logFault(r, err)
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		c.render(w, r, as.status, f, view{Template: "problem", Title: p.Heading, Data: p})
		return
	}
	writeJSON(w, as.status, map[string]problem{"error": p})
}

func (c *console) logFault(r *http.Request, err error) (traceID string) {
	traceID = telemetry.NewTraceID()
	c.Logger.ErrorContext(r.Context(), "console request failed", "route", r.Pattern, "trace_id", traceID, "error", err)
	return traceID
}
