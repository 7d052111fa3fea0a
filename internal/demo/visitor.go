package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/agent"
	"countersign/internal/config"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
	"countersign/internal/sim/softkey"
)

// Visitor is a persona who uses the console as a browser would: the same
// sign-in, pages and endpoints, with a software passkey.
type Visitor struct {
	HTTP *http.Client
	// Home is the address of the tenant's part of the console.
	Home   string
	Key    *softkey.Key
	Origin string
}

// Visit signs a persona in to the console of the demo that runs in the folder.
func (f Folder) Visit(ctx context.Context, tenant config.TenantID, role string) (*Visitor, error) {
	info, err := f.Info()
	if err != nil {
		return nil, err
	}
	if _, ok := info.Tenants[tenant]; !ok || !slices.ContainsFunc(personas, func(p persona) bool { return p.Role == role }) {
		return nil, fmt.Errorf("%s/%s is no person in the demo, and only people can sign in; try acme/manager", tenant, role)
	}
	jar, _ := cookiejar.New(nil) // It cannot fail.
	v := &Visitor{HTTP: &http.Client{Jar: jar}, Home: info.ConsoleURL + "/" + string(tenant), Origin: info.origin()}
	if v.Key, err = f.softKey(v.Origin, Username(tenant, role)); err != nil {
		return nil, err
	}
	status, page, err := v.Get(ctx, "/sign-in?login_hint="+url.QueryEscape(Username(tenant, role)))
	// A frozen person is signed in, though the inbox refuses them.
	if err == nil && !bytes.Contains(page, []byte("/sign-out")) {
		err = fmt.Errorf("signing in ended with HTTP %d", status)
	}
	return v, err
}

// Get fetches a page below the visitor's home.
func (v *Visitor) Get(ctx context.Context, path string) (status int, body []byte, err error) {
	return v.do(ctx, http.MethodGet, path, nil)
}

// Post sends JSON to an endpoint below the visitor's home, and decodes the
// answer. If the console refuses, the error is an [*agent.Refusal].
func (v *Visitor) Post(ctx context.Context, path string, request, reply any) error {
	text, err := json.Marshal(request)
	if err != nil {
		return err
	}
	status, body, err := v.do(ctx, http.MethodPost, path, text)
	switch {
	case err != nil:
		return err
	case status >= http.StatusBadRequest:
		return agent.RefusalIn(body)
	case reply == nil:
		return nil
	}
	return json.Unmarshal(body, reply)
}

func (v *Visitor) do(ctx context.Context, method, path string, body []byte) (int, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, v.Home+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
		req.Header.Set("Origin", v.Origin)
	}
	resp, err := v.HTTP.Do(req)
	if err != nil {
		return 0, nil, err
	}
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, text, errors.Join(err, resp.Body.Close())
}

var shownDigest = regexp.MustCompile(`data-digest="([0-9a-f]+)"`)

// shownPhone is on the page while a call-back is still to be recorded.
var shownPhone = regexp.MustCompile(`data-call-back="([^"]+)"`)

// Answer is a passkey's response to a ceremony.
type Answer struct {
	Ceremony string         `json:"ceremony"`
	Response jsontext.Value `json:"response"`
}

// Sign reads a proposal's page and signs a decision on it, without submitting it.
func (v *Visitor) Sign(ctx context.Context, id string, verdict proposal.Verdict, reason string) (Answer, error) {
	return v.SignChoice(ctx, id, proposal.Choice{Verdict: verdict, Reason: reason})
}

// SignChoice is [Visitor.Sign] for a choice that may name a document.
func (v *Visitor) SignChoice(ctx context.Context, id string, choice proposal.Choice) (Answer, error) {
	path := "/proposals/" + url.PathEscape(id)
	_, page, err := v.Get(ctx, path)
	if err != nil {
		return Answer{}, err
	}
	request := struct {
		proposal.Choice `json:",inline"`
		Digest          string `json:"digest"`
	}{Choice: choice}
	// A page that refuses shows no digest. The request is made anyway, for the reason.
	if m := shownDigest.FindSubmatch(page); m != nil {
		request.Digest = string(m[1])
	}
	if m := shownPhone.FindSubmatch(page); m != nil && choice.Verdict == proposal.Approve && choice.CallBack == nil {
		request.CallBack = &proposal.CallBack{Number: html.UnescapeString(string(m[1])), SpokeTo: "Nobody: this is the demo"}
	}
	var c passkey.Ceremony
	if err := v.Post(ctx, path+"/challenge", request, &c); err != nil {
		return Answer{}, err
	}
	response, err := v.Key.Get(v.Origin, c.Options)
	return Answer{c.ID, response}, err
}

// Submit hands in a signed decision, and returns the proposal's new state.
func (v *Visitor) Submit(ctx context.Context, id string, a Answer) (proposal.State, error) {
	var reply struct {
		State proposal.State `json:"state"`
	}
	err := v.Post(ctx, "/proposals/"+url.PathEscape(id)+"/decision", a, &reply)
	return reply.State, err
}

// Decide signs and submits a decision.
func (v *Visitor) Decide(ctx context.Context, id string, verdict proposal.Verdict, reason string) (proposal.State, error) {
	answer, err := v.Sign(ctx, id, verdict, reason)
	if err != nil {
		return "", err
	}
	return v.Submit(ctx, id, answer)
}
