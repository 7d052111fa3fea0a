package telemetry

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// ERPTransport reports each request to the ERP, and passes the trace on.
type ERPTransport struct {
	Next http.RoundTripper
	// APIs are the roots of REST APIs. Any part of a path below one may be an argument, so none is reported.
	APIs []*url.URL
}

// RoundTrip never records the URL, whose keys and filters are business data.
func (e ERPTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	t := from(r.Context())
	if t == nil {
		return e.Next.RoundTrip(r)
	}
	var target string
	if !slices.ContainsFunc(e.APIs, func(api *url.URL) bool { return r.URL.Host == api.Host && strings.HasPrefix(r.URL.Path, api.Path+"/") }) {
		target = targetOf(r.URL.Path)
	}
	ctx, s := t.begin(r.Context(), strings.TrimSpace(r.Method+" "+target), t.erp,
		[]attribute.KeyValue{attribute.String("http.request.method", r.Method), attribute.String("server.address", r.URL.Hostname())},
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
			attribute.String("countersign.erp.target", target), attribute.String("countersign.erp.request_id", r.Header.Get("X-Ms-Client-Request-Id"))))
	if parent := Traceparent(ctx); parent != "" {
		r = r.Clone(ctx)
		r.Header.Set("Traceparent", parent)
	}
	resp, err := e.Next.RoundTrip(r)
	if err != nil {
		s.End(TransportError(err))
		return nil, err
	}
	s.label(attribute.Int("http.response.status_code", resp.StatusCode))
	if id, err := uuid.Parse(resp.Header.Get("Ms-Dyn-Aid")); err == nil {
		annotate(ctx, attribute.String("countersign.erp.activity_id", id.String()))
	}
	body := &timedBody{ReadCloser: resp.Body, span: s}
	if resp.StatusCode >= http.StatusBadRequest {
		body.errorType = strconv.Itoa(resp.StatusCode)
	}
	resp.Body = body
	return resp, nil
}

// targetOf returns the entity set or the service's operation, without any key.
func targetOf(path string) string {
	path, _, _ = strings.Cut(path, "(")
	if _, rest, ok := strings.Cut(path, "/data/"); ok {
		set, _, _ := strings.Cut(rest, "/")
		return set
	}
	_, operation, _ := strings.Cut(path, "/api/services/")
	return operation
}

// TransportError returns the error type of a request that got no complete answer.
func TransportError(err error) string {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	}
	return "connection"
}

// timedBody ends a request's span once its answer has been read.
type timedBody struct {
	io.ReadCloser
	span      *Span
	errorType string
	closed    sync.Once
}

func (b *timedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		b.errorType = TransportError(err)
	}
	return n, err
}

func (b *timedBody) Close() error {
	b.closed.Do(func() { b.span.End(b.errorType) })
	return b.ReadCloser.Close()
}
