package dynamics

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/fault"
	"countersign/internal/identity"
)

const (
	nextLink = "@odata.nextLink"
	// maxPages stops an answer that never ends. F&O's pages hold up to 10,000 rows.
	maxPages = 1000
)

var errNotOData = errors.New("not an OData collection")

// Reader reads from the ERP under one identity, for one tool call. It cannot
// write, caches nothing unless asked to by [Reference], and is safe for concurrent use.
type Reader struct {
	client *Client
	cred   identity.Credential

	mu        sync.Mutex
	exchanges []Exchange

	tokenMu   sync.Mutex
	token     string
	refreshed bool
}

// Reader returns a reader that acts as cred. It makes no request.
func (c *Client) Reader(cred identity.Credential) *Reader { return &Reader{client: c, cred: cred} }

// Exchanges returns every request made so far.
func (r *Reader) Exchanges() []Exchange {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.exchanges)
}

func (r *Reader) note(exchanges ...Exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.exchanges = append(r.exchanges, exchanges...)
}

// Rows returns the rows of every page, up to [MaxListRows], or an error.
func (r *Reader) Rows(ctx context.Context, q Query) ([]Row, error) {
	if q.Call != nil {
		return r.called(ctx, q)
	}
	return collect[Row](ctx, r, q)
}

// scan hands each checked row of every page to visit, which must not keep it.
func (r *Reader) scan(ctx context.Context, q Query, limit int, visit func(jsontext.Value) error) error {
	s, err := newShape(q)
	if err != nil {
		return err
	}
	address, err := q.url(r.client.root, s)
	if err != nil {
		return err
	}
	buf := borrowBuffer(r.client.reading)
	defer buf.release()
	p := pager{shape: s, top: q.Top, limit: limit, visit: visit}
	for range maxPages {
		body, err := r.fetch(ctx, http.MethodGet, q.Set, address, buf)
		if err != nil {
			return err
		}
		link, err := p.page(body)
		if err != nil || link == "" {
			return err
		}
		if address, err = r.client.follow(link, q.Set); err != nil {
			return err
		}
	}
	return fault.New(fault.BusinessRule, "The answer needs more than %d pages of %s, which is the limit. Narrow the question, or use a report in the ERP.", maxPages, q.Set)
}

// fetch returns the body of a successful answer, which lives in buf.
func (r *Reader) fetch(ctx context.Context, method, set, address string, buf *replyBuffer) ([]byte, error) {
	in, err := r.signedIn(ctx, call{method: method, url: address}, buf)
	if err == nil && in.status != http.StatusOK {
		_, err = r.client.classify(in, set, "read")
	}
	return in.body, err
}

// signedIn asks with the reader's token, and once more with a new one after a 401.
func (r *Reader) signedIn(ctx context.Context, out call, buf *replyBuffer) (in reply, err error) {
	for rejected := ""; ; rejected = out.token {
		if out.token, err = r.tokenOtherThan(ctx, rejected); err != nil {
			return in, err
		}
		if in, err = r.ask(ctx, out, buf); err != nil || in.status != http.StatusUnauthorized {
			return in, err
		}
		if rejected != "" {
			return in, r.client.rejected(r.cred)
		}
	}
}

// tokenOtherThan returns the reader's token, replacing it if it is the one that
// the ERP rejected. However many reads meet a 401, it is replaced only once.
func (r *Reader) tokenOtherThan(ctx context.Context, rejected string) (token string, err error) {
	r.tokenMu.Lock()
	defer r.tokenMu.Unlock()
	if rejected != "" && rejected == r.token {
		if r.refreshed {
			return "", r.client.rejected(r.cred)
		}
		r.cred.Discard(rejected)
		r.token, r.refreshed = "", true
	}
	if r.token == "" {
		r.token, err = r.cred.Token(ctx)
	}
	return r.token, err
}

// pager reads the pages of one answer.
type pager struct {
	shape      *shape
	top, limit int
	visit      func(jsontext.Value) error
	rows       int
	// boundary is the position of the previous page's last row. F&O pages by
	// $skip, so a row added meanwhile brings that one back, to be counted twice.
	boundary string
}

// page visits the rows in body, and returns the link to the next page if more are wanted.
func (p *pager) page(body []byte) (link string, err error) {
	dec := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(dec)
	dec.Reset(bytes.NewBuffer(body))
	before, found := p.rows, false
	err = eachMember(dec, func(name []byte) error {
		switch string(name) {
		case "value":
			found = true
			return eachElement(dec, func() error { return p.row(dec, body) })
		case nextLink:
			raw, err := dec.ReadValue()
			if err != nil || raw.Kind() == 'n' {
				return err
			}
			if link, _ = textOf(raw); link == "" {
				return errNotOData
			}
			return nil
		default:
			return dec.SkipValue()
		}
	})
	if err == nil && len(bytes.TrimSpace(body[dec.InputOffset():])) > 0 {
		err = errNotOData
	}
	_, malformed := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case malformed, errors.Is(err, errNotOData), err == nil && !found:
		return "", fault.New(fault.Unavailable, "The ERP's answer for %s is not OData. It may be starting up, or its URL may be wrong.", p.shape.set).After(outageWait).Because(err)
	case err != nil, link == "", p.top > 0 && p.rows >= p.top:
		return "", err
	case len(p.shape.order) == 0:
		return "", misconfigured("The answer for %s has several pages but no order, so it could be incomplete.", p.shape.set)
	case p.rows == before:
		return "", fault.New(fault.Unavailable, "The ERP announced more %s rows but sent none. Try again.", p.shape.set)
	}
	p.boundary = string(p.shape.position)
	return link, nil
}

func (p *pager) row(dec *jsontext.Decoder, body []byte) error {
	start := dec.InputOffset()
	if err := p.shape.check(dec); err != nil {
		return err
	}
	switch p.rows++; {
	case p.top > 0 && p.rows > p.top:
		return nil
	case p.rows > p.limit:
		return fault.New(fault.BusinessRule, "The answer needs more than %d rows of %s, which is the limit. Narrow the question, or use a report in the ERP.", p.limit, p.shape.set)
	case p.boundary != "" && p.boundary == string(p.shape.position):
		return fault.New(fault.Unavailable, "%s changed in the ERP while its pages were being read. Try again.", p.shape.set)
	}
	return p.visit(bytes.TrimLeft(body[start:dec.InputOffset()], ", \t\r\n"))
}
