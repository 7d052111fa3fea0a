// Package dynamics is the OData client for Dynamics 365 Finance and Supply
// Chain Management (F&O).
//
// Reading and writing are separate types. A [Reader] has no write method, and a
// [Request] is one write that can be sent once. What they carry, a [Query] or a
// [Change], is plain data made of typed values, so that it can be stored in a
// signed plan and no caller ever builds a URL or a filter.
//
// The client assumes little good of the other side. F&O reads wildcards inside
// "eq", falls back silently to the user's default company, answers a failed
// changeset with 200 and a refusal with 500. So every request names its
// company, every row that comes back is checked against what was asked, errors
// are classified by exception type before status, and a write whose outcome is
// not proven is [InDoubt].
//
// A [Client] also protects its environment: it caps the requests under way,
// shares them fairly among callers, and holds all of them back while the ERP is
// throttling or down. Reads are retried. Writes never are.
//
// The same types reach an [Endpoint]: an action, a custom service or a tenant's
// REST API. Each API has a client of its own inside the ERP's, with its own
// limits and its own tokens.
package dynamics

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"countersign/internal/config"
	"countersign/internal/fault"
)

const (
	defaultTimeout = 30 * time.Second
	dataPath       = "/data/"
	// Without this option F&O sees only the calling user's default company.
	crossCompany = "cross-company=true"
	areaProperty = "dataAreaId"
)

// Client talks to one F&O environment. It is safe for concurrent use.
type Client struct {
	route
	// environment is the ERP's own root, which differs from the route's behind a gateway.
	environment string
	readOnly    []string
	apis        map[string]*Client
	timeout     time.Duration
	transport   http.RoundTripper
	now         func() time.Time
	references  *references
	guard       *guard
	// reading and writing are the allowances for large replies. They are apart, so that reads put no write in doubt.
	reading, writing *semaphore.Weighted
}

// NewClient returns the client for one tenant's environment and APIs. It reads
// their secret headers, and contacts nobody.
func NewClient(t *config.Tenant, transport http.RoundTripper, now func() time.Time) (*Client, error) {
	open := func(key string, g *config.Gateway) (*Client, error) {
		r, err := newRoute(g)
		if err != nil {
			return nil, fmt.Errorf("tenants.%s.%s: %w", t.ID, key, err)
		}
		return &Client{
			route: r, timeout: cmp.Or(t.ERP.Timeout, defaultTimeout), transport: transport, now: now,
			guard:   &guard{slots: newSlots(cmp.Or(t.ERP.MaxConcurrent, defaultConcurrency)), now: now},
			reading: semaphore.NewWeighted(allowanceBytes), writing: semaphore.NewWeighted(allowanceBytes),
		}, nil
	}
	c, err := open("erp.gateway", cmp.Or(t.ERP.Gateway, &config.Gateway{URL: t.ERP.URL}))
	if err != nil {
		return nil, err
	}
	c.environment, c.readOnly, c.references, c.apis = t.ERP.URL, t.ERP.ReadOnlyOperations, newReferences(), map[string]*Client{}
	for name, api := range t.APIs {
		if c.apis[name], err = open("apis."+name, api); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// NewTransport returns a transport for many parallel keep-alive requests.
//
// It speaks HTTP/1.1 only, so that a broken connection puts one write in doubt
// and not every write that shared it.
func NewTransport() *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Protocols:           &protocols,
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 256,
		// Below the two minutes after which IIS closes an idle connection: a
		// write that meets such a close cannot be told from one that arrived.
		IdleConnTimeout:        60 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
}

// Exchange identifies one request, in the terms that Microsoft's support asks for.
type Exchange struct {
	// RequestID is the x-ms-client-request-id that was sent.
	RequestID string `json:"request_id"`
	// ActivityID is the ERP's own id for the request.
	ActivityID string `json:"activity_id,omitempty"`
	// Status is the HTTP status, or 0 if no answer came.
	Status int `json:"status,omitzero"`
}

// call is one HTTP request.
type call struct {
	id, method, url, token string
	contentType            string
	body                   []byte
}

// reply is an HTTP answer, or one part of the answer to a batch.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// do sends a request once and reads the answer into buf.
// Using the transport directly means that no redirect is ever followed.
func (c *Client) do(ctx context.Context, out call, buf *replyBuffer) (reply, Exchange, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	exchange := Exchange{RequestID: out.id}
	req, err := c.request(ctx, out)
	if err != nil {
		return reply{}, exchange, err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return reply{}, exchange, err
	}
	defer resp.Body.Close()
	exchange.Status, exchange.ActivityID = resp.StatusCode, activityID(resp.Header)
	err = buf.receive(resp.Body)
	return reply{status: resp.StatusCode, header: resp.Header, body: buf.Bytes()}, exchange, err
}

// activityID is bounded and valid text whatever the ERP sent, since it enters the audit log.
func activityID(header http.Header) string {
	id := header.Get("Ms-Dyn-Aid")
	return strings.ToValidUTF8(id[:min(len(id), 64)], "")
}

func (r route) request(ctx context.Context, out call) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, out.method, out.url, nil)
	if err != nil {
		return nil, errors.New("the ERP's URL is malformed") // The parser's error would quote the filter.
	}
	req.Header = http.Header{
		"Accept":                 {"application/json"},
		"Authorization":          {"Bearer " + out.token},
		"Odata-Version":          {"4.0"},
		"User-Agent":             {"Countersign"},
		"X-Ms-Client-Request-Id": {out.id},
	}
	maps.Copy(req.Header, r.headers)
	if out.method != http.MethodGet {
		// net/http replays only requests whose body is absent or can be had
		// again through GetBody. Every write gets a body, even an empty one,
		// and none gets GetBody.
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(out.body)), int64(len(out.body))
	}
	if out.contentType != "" {
		req.Header.Set("Content-Type", out.contentType)
	}
	return req, nil
}

// unreachable explains a request that got no complete answer.
func unreachable(err error) *fault.Error {
	switch {
	case errors.Is(err, errTooLarge):
		return fault.New(fault.BusinessRule, "The ERP's answer is larger than the limit of %d MiB. Ask for less.", MaxReplyBytes>>20)
	case errors.Is(err, errNoRoom):
		return fault.New(fault.Unavailable, "The ERP's large answers to all callers have reached the limit of %d MiB at once. Try again shortly, or ask for less.", allowanceBytes>>20).After(outageWait)
	case errors.Is(err, context.DeadlineExceeded):
		return fault.New(fault.Unavailable, "The ERP did not answer in time.").After(outageWait).Because(err)
	default:
		return fault.New(fault.Unavailable, "The connection to the ERP failed.").After(outageWait).Because(err)
	}
}
