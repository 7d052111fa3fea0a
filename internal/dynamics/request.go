package dynamics

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
)

// maxChanges is F&O's limit on the operations in one batch.
const maxChanges = 5000

// Verdict says what is known about a write after sending it.
type Verdict string

// The verdicts.
const (
	// Written means that the ERP confirmed every change.
	Written Verdict = "written"
	// Refused is a recognised refusal: nothing was written, and a resend would fare no better.
	Refused Verdict = "refused"
	// NotDelivered is proof that the ERP did not act: the request was held back,
	// no connection was made, or it answered 429 or 401. The changes may be
	// prepared and sent again.
	NotDelivered Verdict = "not_delivered"
	// InDoubt is everything else. The changes may have been written, or may yet be.
	InDoubt Verdict = "in_doubt"
)

// Result is the outcome of sending a request.
type Result struct {
	Verdict Verdict
	// Rows are the records created, or a service's answer, if the verdict is Written.
	Rows []Row
	// Err is set unless the verdict is Written.
	Err      *fault.Error
	Exchange Exchange
	// Final means that a service has stored this refusal under the request's
	// receipt key, so that no earlier attempt with that key can succeed either.
	Final bool
}

// Request is a write that is ready to send.
type Request struct {
	client  *Client
	cred    identity.Credential
	call    call
	company config.CompanyID
	target  string // For messages.
	changes int
	creates int
	// receiptKey is set for a call to a service.
	receiptKey *Value
	endpoint   *Endpoint

	once   sync.Once
	result Result
}

// Prepare encodes changes, all in one company, and gets the token to send them
// with. Several changes form one changeset, which is applied wholly or not at
// all. Nothing is sent, so any error means that nothing was written.
func (c *Client) Prepare(ctx context.Context, cred identity.Credential, changes []Change) (*Request, error) {
	if len(changes) == 0 || len(changes) > maxChanges {
		return nil, fmt.Errorf("a request takes 1 to %d changes, not %d", maxChanges, len(changes))
	}
	r := &Request{client: c, cred: cred, company: changes[0].Company, changes: len(changes)}
	var err error
	if len(changes) == 1 && changes[0].Endpoint != nil {
		err = r.encodeCall(changes[0])
	} else {
		err = r.encode(changes)
	}
	if err != nil {
		return nil, err
	}
	r.call.id = uuid.NewString()
	if r.call.token, err = r.cred.Token(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Request) encode(changes []Change) (err error) {
	root := r.client.root
	if len(changes) > 1 {
		root = r.client.environment // A gateway does not rewrite the URLs inside a batch.
	}
	calls := make([]call, len(changes))
	var sets []string
	for i, change := range changes {
		switch {
		case change.Company != r.company:
			return errors.New("the changes of one request must be in one company")
		case len(changes) > 1 && (change.Service != "" || change.Endpoint != nil):
			return errors.New("a call to a service cannot be part of a changeset")
		case change.Service != "":
			r.receiptKey = new(change.Body[receiptProperty])
		}
		if calls[i], err = change.encode(root); err != nil {
			return fmt.Errorf("encode change %d: %w", i+1, err)
		}
		if change.Method == http.MethodPost {
			r.creates++
		}
		if !slices.Contains(sets, change.Target()) {
			sets = append(sets, change.Target())
		}
	}
	r.target, r.call = strings.Join(sets, " or "), calls[0]
	if len(calls) > 1 {
		r.call = changeset(r.client.root, calls)
	}
	return nil
}

// ID returns the request's x-ms-client-request-id, to be recorded before sending.
func (r *Request) ID() string { return r.call.id }

// Send sends the request exactly once, with no redirect, retry or replay by the
// transport. Calling it again sends nothing and returns the same result.
func (r *Request) Send(ctx context.Context) Result {
	r.once.Do(func() {
		if r.result = r.send(ctx); r.endpoint != nil && r.result.Err != nil {
			r.result.Err = r.endpoint.blame(r.result.Err)
		}
	})
	return r.result
}

func (r *Request) send(ctx context.Context) Result {
	if err := ctx.Err(); err != nil {
		return r.heldBack(unreachable(err))
	}
	who := r.cred.Downstream()
	if held := r.client.guard.admitWrite(ctx, who, r.client.timeout); held != nil {
		return r.heldBack(held)
	}
	// Asking for a connection and never getting one proves that nothing left.
	// A transport that reports neither proves nothing.
	var asked, connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	buf := borrowBuffer(r.client.writing)
	defer buf.release()
	in, exchange, err := r.client.do(ctx, r.call, buf)
	r.client.finish(ctx, who, in, err)
	var result Result
	switch {
	case err == nil:
		result = r.judge(in)
	case asked.Load() && !connected.Load():
		result = Result{Verdict: NotDelivered, Err: unreachable(err)}
	default:
		result = Result{Verdict: InDoubt, Err: unreachable(err)}
	}
	result.Exchange = exchange
	return result
}

func (r *Request) heldBack(why *fault.Error) Result {
	return Result{Verdict: NotDelivered, Err: why, Exchange: Exchange{RequestID: r.ID()}}
}

// judge reads the ERP's answer. A changeset that failed still answers 200, with one failed part.
func (r *Request) judge(in reply) Result {
	switch {
	case r.receiptKey != nil:
		return r.judgeService(in)
	case r.endpoint != nil:
		return r.judgeCall(in)
	}
	replies := []reply{in}
	if r.changes > 1 && in.status/100 == 2 {
		var err error
		if replies, err = unpack(in.header.Get("Content-Type"), bytes.NewReader(in.body), 2); err != nil {
			return unclear(err)
		}
	}
	if len(replies) == 1 && replies[0].status/100 != 2 {
		r.client.heed(replies[0]) // A 429 may be inside a batch.
		return r.failure(replies[0])
	}
	rows, err := r.created(replies)
	if err != nil {
		return unclear(err)
	}
	return Result{Verdict: Written, Rows: rows}
}

func (r *Request) failure(in reply) Result {
	if in.status == http.StatusUnauthorized {
		r.cred.Discard(r.call.token)
		return Result{Verdict: NotDelivered, Err: r.client.rejected(r.cred)}
	}
	verdict, err := r.client.classify(in, r.target, "change")
	return Result{Verdict: verdict, Err: err}
}

// created returns the new records, if the replies confirm every change.
func (r *Request) created(replies []reply) ([]Row, error) {
	var rows []Row
	for _, in := range replies {
		if in.status == http.StatusNoContent {
			continue
		}
		var row Row
		if in.status != http.StatusCreated || json.Unmarshal(in.body, &row) != nil || len(row) == 0 {
			return nil, fmt.Errorf("HTTP %d with no created record", in.status)
		}
		if r.company != "" && !Text(string(r.company)).equals(row[areaProperty]) {
			return nil, fmt.Errorf("the created record is not in company %s", r.company)
		}
		rows = append(rows, row)
	}
	if len(replies) != r.changes || len(rows) != r.creates {
		return nil, fmt.Errorf("%d answers with %d records, for %d changes that create %d", len(replies), len(rows), r.changes, r.creates)
	}
	return rows, nil
}

func unclear(cause error) Result {
	return Result{Verdict: InDoubt, Err: fault.New(fault.Unavailable, "The ERP's answer neither confirms nor refuses the change.").Because(cause)}
}
