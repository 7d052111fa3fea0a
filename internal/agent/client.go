// Package agent is the host's side of MCP: a small client for Countersign.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/telemetry"
)

// Client calls tools with one bearer token.
type Client struct {
	URL, Token string
	// Model and RunID are passed on as the agent's claims.
	Model, RunID string
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
}

// Refusal is a call's failure as the server explained it.
type Refusal struct {
	Kind    fault.Kind `json:"kind"`
	Message string     `json:"message"`
	// JSON is the whole explanation.
	JSON jsontext.Value `json:"-"`
}

func (r *Refusal) Error() string { return string(r.Kind) + ": " + r.Message }

// RefusalIn returns the refusal that text holds, or text as a plain error.
func RefusalIn(text []byte) error {
	var body struct {
		Error *Refusal `json:"error"`
		// A scope challenge carries the tool's whole result.
		Result struct {
			Content []struct {
				Text string `json:"text"`
			} `json:"content"`
		} `json:"result"`
	}
	switch err := json.Unmarshal(text, &body); {
	case err == nil && len(body.Result.Content) > 0:
		return RefusalIn([]byte(body.Result.Content[0].Text))
	case err != nil || body.Error == nil:
		return fmt.Errorf("the server answered %.200q", text)
	}
	body.Error.JSON = text
	return body.Error
}

// bearer adds the token to requests, and keeps the body of a refusal that the SDK would drop.
type bearer struct {
	client  Client
	refusal atomic.Pointer[error]
}

// explain returns the cause of a failed request, without the SDK's account of its own layers.
func (b *bearer) explain(err error) error {
	if refusal := b.refusal.Swap(nil); refusal != nil {
		return *refusal
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return refusal
	}
	return err
}

func (b *bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.client.Token)
	if parent := telemetry.Traceparent(r.Context()); parent != "" {
		r.Header.Set("Traceparent", parent)
	}
	resp, err := cmp.Or(b.client.Transport, http.DefaultTransport).RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if s := resp.StatusCode; s != http.StatusUnauthorized && s != http.StatusForbidden && s != http.StatusServiceUnavailable {
		return resp, nil
	}
	text, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	refusal := RefusalIn(text)
	b.refusal.Store(&refusal)
	return nil, errors.Join(refusal, err, resp.Body.Close())
}

// CheckAddress refuses a URL to which a secret would travel in the clear.
func CheckAddress(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || !config.IsSecure(u) {
		return nil, fmt.Errorf("%q is no address to send a token to: use https, or http on loopback", address)
	}
	return u, nil
}

// NoRedirects is a CheckRedirect for a client whose requests carry a secret.
func NoRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Session is one connection for several calls, one after another.
type Session struct {
	sdk    *mcp.ClientSession
	bearer *bearer
}

// Connect opens a session, which the caller closes.
func (c Client) Connect(ctx context.Context) (*Session, error) {
	if _, err := CheckAddress(c.URL); err != nil {
		return nil, err
	}
	b := &bearer{client: c}
	sdk, err := mcp.NewClient(&mcp.Implementation{Name: "countersign", Version: "1"}, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: c.URL, HTTPClient: &http.Client{Transport: b, CheckRedirect: NoRedirects}, MaxRetries: -1, DisableStandaloneSSE: true,
	}, nil)
	if err != nil {
		return nil, b.explain(err)
	}
	return &Session{sdk, b}, nil
}

// Close ends the session.
func (s *Session) Close() { _ = s.sdk.Close() } // A stateless server has nothing to close.

// Tools returns the tools that the token may call.
func (s *Session) Tools(ctx context.Context) ([]*mcp.Tool, error) {
	list, err := s.sdk.ListTools(ctx, nil)
	if err != nil {
		return nil, s.bearer.explain(err)
	}
	return list.Tools, nil
}

// Call runs a tool and returns its result. If the server refuses, the error is a [*Refusal].
func (s *Session) Call(ctx context.Context, tool string, args jsontext.Value) (result jsontext.Value, err error) {
	meta := mcp.Meta{"countersign/model": s.bearer.client.Model, "countersign/run_id": s.bearer.client.RunID}
	if parent := telemetry.Traceparent(ctx); parent != "" {
		meta["traceparent"] = parent
	}
	reply, err := s.sdk.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args, Meta: meta})
	if err != nil {
		return nil, s.bearer.explain(err)
	}
	// The text is exact. The SDK reads structured content through float64.
	for _, content := range reply.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			result = jsontext.Value(text.Text)
		}
	}
	if reply.IsError {
		return result, RefusalIn(result)
	}
	return result, nil
}

// Tools is [Session.Tools] in a session of its own.
func (c Client) Tools(ctx context.Context) ([]*mcp.Tool, error) {
	s, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Tools(ctx)
}

// Call is [Session.Call] in a session of its own.
func (c Client) Call(ctx context.Context, tool string, args jsontext.Value) (jsontext.Value, error) {
	s, err := c.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Call(ctx, tool, args)
}

// Call runs a tool and decodes its result.
func Call[T any](ctx context.Context, c Client, tool, args string) (result T, err error) {
	text, err := c.Call(ctx, tool, jsontext.Value(args))
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}
