package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/evidence"
	"countersign/internal/fault"
	"countersign/internal/keyring"
	"countersign/internal/proposal"
)

// pastBound returns a value that is one over the schema's bound, or nil if it has none.
func (s *listedSchema) pastBound(now time.Time) any {
	switch {
	case s.MaxLength != nil:
		return strings.Repeat("7", *s.MaxLength+1)
	case s.Maximum != nil:
		return *s.Maximum + 1
	case s.MaxItems != nil:
		return slices.Repeat([]any{s.Items.example("", now)}, *s.MaxItems+1)
	}
	return nil
}

func TestEveryBoundInASchemaIsEnforcedByName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, declaring(t, guideTools(t)), configured(unthrottled))
	token, bounds := w.agent("clerk").Token, 0
	for _, l := range w.everyTool() {
		for i := range l.Input.slots(w.validArguments(l, "p")) {
			arguments := w.validArguments(l, "p")
			s := l.Input.slots(arguments)[i]
			if value := s.schema.pastBound(w.now()); value != nil {
				s.set(value)
				answer, _ := w.send(token, l.Name, arguments)
				contains(t, l.Name+": "+answer, string(fault.InvalidInput), s.name)
				bounds++
			}
		}
	}
	equal(t, "bounds were found", bounds > 100, true)
	equal(t, "requests to the ERP", len(w.ERPs["acme"].Requests()), 0)
}

// strayArguments returns a sales order's number among 50,000 arguments that no tool has.
func strayArguments() string {
	var stray strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&stray, `"a%d":1,`, i)
	}
	return "{" + stray.String() + `"order_number":"SO-1001"}`
}

func TestOversizedRequestsAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	token, read := w.agent("clerk").Token, rpcCall("get_sales_order_status", salesOrder)
	nested := func(depth int) httpReply {
		return w.post(token, rpcCall("get_sales_order_status", `{"order_number":`+strings.Repeat("[", depth)+strings.Repeat("]", depth)+"}"))
	}
	contains(t, nested(500).body, "invalid_input", "order_number", "wrong type")
	deep := nested(400_000)
	equal(t, "status of "+deep.body[:min(300, len(deep.body))], deep.status, http.StatusBadRequest)
	contains(t, deep.body, "depth")

	padded := func(n int) string { return `{"params":{"arguments":[` + strings.Repeat("0,", n) + `0]}}` }
	contains(t, w.post(token, rpcCall("get_sales_order_status", salesOrder+`,"_meta":`+padded(9_900))).body, "SO-1001")
	contains(t, w.post(token, rpcCall("get_sales_order_status", salesOrder+`,"_meta":`+padded(10_000))).body, "10000 JSON tokens")
	contains(t, w.post(token, "["+rpcCall("get_sales_order_status", padded(10_000))+"]").body, "is not an argument")

	equal(t, "headers within the limit", w.post(token, read, "X-Padding", strings.Repeat("x", 60<<10)).status, http.StatusOK)
	equal(t, "headers past it", w.post(token, read, "X-Padding", strings.Repeat("x", 80<<10)).status, http.StatusRequestHeaderFieldsTooLarge)
	equal(t, "a long token", w.post(token+strings.Repeat("A", 32<<10), read).status, http.StatusUnauthorized)

	answer := w.post(token, rpcCall("get_sales_order_status", strayArguments())).body
	contains(t, answer, "is not an argument")
	equal(t, "the refusal is short", len(answer) < 64<<10, true)
}

func TestWhatPeopleEnterIsBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id, manager := w.propose("clerk", order(1)).ProposalID, w.visit("manager")
	_, err := manager.Decide(t.Context(), id, proposal.Reject, strings.Repeat("é", 501))
	contains(t, fmt.Sprint(err), "more than 500 characters")
	must(manager.Decide(t.Context(), id, proposal.Reject, strings.Repeat("é", 500)))

	_, err = w.App.Book.BeginDelegation(t.Context(), w.App.Book.Config.Tenants["acme"], w.principal("manager"),
		proposal.Deputy{To: w.principal("controller").ObjectID, Starts: w.now(), Ends: w.now().Add(90*24*time.Hour + time.Hour)})
	contains(t, fmt.Sprint(err), "within the next 90 days")
}

func TestOversizedFilesAreRefused(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "large.yaml")
	must(0, os.WriteFile(path, []byte(strings.Repeat("#", 8<<20+1)), 0o600))
	_, err := config.Load(path)
	contains(t, fmt.Sprint(err), "large.yaml is larger than 8 MiB")
	_, err = audit.Verify(strings.NewReader(strings.Repeat("x", 32<<20+1)), keyring.Public{}, nil)
	contains(t, fmt.Sprint(err), "line 1", "long")
	_, err = evidence.Verify(io.MultiReader(strings.NewReader("<html>"), spaces{}), keyring.Public{}, nil)
	contains(t, fmt.Sprint(err), "larger than 256 MB")
}

// spaces never ends.
type spaces struct{}

func (spaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

func TestAnERPThatNeverEndsIsCutOff(t *testing.T) {
	t.Parallel()
	erp := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, io.MultiReader(strings.NewReader(`{"value":[`), spaces{}))
	}))
	t.Cleanup(erp.Close)
	w := newWorld(t, configured(func(c *config.Config) { c.Tenants["acme"].ERP.URL = erp.URL }))
	refused(t, w.readSalesOrder("clerk"), fault.BusinessRule, "32 MiB")
}

// stalling serves the start of an answer, and fails the test unless its caller gives up within limit.
func stalling(t *testing.T, limit time.Duration) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"value":[`)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-r.Context().Done():
		case <-time.After(limit):
			t.Errorf("the request was not given up within %s", limit)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// The limits on headers, bodies, answers and a whole call are tried together, so that their waits overlap.
func TestSlowClientsAndCallsAreCutOffAndHoldUpNobody(t *testing.T) {
	t.Parallel()
	erp := stalling(t, 80*time.Second)
	w := newWorld(t, configured(func(c *config.Config) { c.Tenants["gulf"].ERP.URL, c.Tenants["gulf"].ERP.Timeout = erp, time.Hour }))
	call := make(chan error, 1)
	go func() { call <- w.readSalesOrder("gulf/clerk") }()
	stall := func(start string) net.Conn {
		conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", w.opts.Listen))
		t.Cleanup(func() { _ = conn.Close() })
		must(io.WriteString(conn, start))
		return conn
	}
	const opening = "POST /mcp HTTP/1.1\r\nHost: localhost\r\n"
	token := w.agent("clerk").Token
	authorised := opening + "Authorization: Bearer " + token + "\r\nContent-Type: application/json\r\n"
	var inHeaders, inBodies []net.Conn
	for range 50 {
		inHeaders = append(inHeaders, stall(opening))
		inBodies = append(inBodies, stall(authorised+"Content-Length: 1000000\r\n\r\n{"))
	}
	start := time.Now()
	// This one asks and asks, and takes no answer. Only a write can tell it that it was cut off.
	deaf, cutOff := stall(""), make(chan error, 1)
	w.ok(deaf.SetDeadline(start.Add(3 * time.Minute)))
	go func() {
		const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
		var err error
		for err == nil {
			_, err = fmt.Fprintf(deaf, "%sContent-Length: %d\r\n\r\n%s", authorised, len(list), list)
		}
		cutOff <- err
	}()
	closedWithin := func(limit time.Duration, conns []net.Conn) {
		for _, conn := range conns {
			w.ok(conn.SetDeadline(start.Add(limit)))
			_, err := io.ReadAll(conn)
			w.ok(err)
		}
	}
	w.ok(w.readSalesOrder("clerk"))
	closedWithin(40*time.Second, inHeaders)
	refused(t, <-call, fault.Unavailable, "in time")
	closedWithin(2*time.Minute, inBodies)
	equal(t, "a client that takes no answer is still connected", errors.Is(<-cutOff, os.ErrDeadlineExceeded), false)
}

func TestStrangersLeaveNoRecordAndCostTheProviderLittle(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	token, read := w.agent("clerk").Token, rpcCall("get_my_access", "{}")
	equal(t, "a good token", w.post(token, read).status, http.StatusOK)
	records, fetches, start := len(w.log("acme", "tool.call")), w.Entra.KeyRequests(), time.Now()
	for i := range 300 {
		equal(t, "an unknown key", w.post(withKeyID(token, fmt.Sprint("key-", i)), read).status, http.StatusUnauthorized)
		equal(t, "a bad token", w.post(fmt.Sprint(token[:i], "."), read).status, http.StatusUnauthorized)
	}
	ration := 4 + int(time.Since(start)/(10*time.Second))
	equal(t, "fetches of the keys are within the ration", w.Entra.KeyRequests()-fetches <= ration, true)
	equal(t, "records", len(w.log("acme", "tool.call")), records)

	w.Entra.SetDown(true)
	w.pass(time.Minute)
	equal(t, "an unknown key while the provider is down", w.post(withKeyID(token, "new"), read).status, http.StatusServiceUnavailable)
	equal(t, "a known key while it is down", w.post(w.agent("viewer").Token, read).status, http.StatusOK)
	refused(t, w.readSalesOrder("viewer"), fault.Unavailable)
	equal(t, "requests to the ERP", len(w.ERPs["acme"].Requests()), 0)
	w.Entra.SetDown(false)
	w.pass(time.Minute)
	w.ok(w.readSalesOrder("viewer"))
}

func withKeyID(token, id string) string {
	_, rest, _ := strings.Cut(token, ".")
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"alg":"RS256","typ":"JWT","kid":%q}`, id)) + "." + rest
}

func TestNoToolBelievesAnERPThatSendsGarbage(t *testing.T) {
	t.Parallel()
	var garbage atomic.Pointer[string]
	erp := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, *garbage.Load())
	}))
	t.Cleanup(erp.Close)
	w := newWorld(t, configured(func(c *config.Config) {
		unthrottled(c)
		c.Tenants["acme"].ERP.URL = erp.URL
	}))
	token, tools := w.agent("clerk").Token, w.everyTool()
	for _, text := range []string{
		"", "<html>Sign in</html>", "\xff\x00\xfe", "null", `{"value":7}`, `{"value":[null]}`, `{"value":[{}]}`,
		`{"value":[{"dataAreaId":"usmf"}]}`, `{"value":[{"dataAreaId":"usmf"`, `{"value":[{"a":` + strings.Repeat("[", 20_000),
	} {
		garbage.Store(&text)
		for _, l := range tools {
			if len(w.App.Gate.Catalogue("acme").Find(l.Name).Reads) == 0 {
				continue
			}
			if answer, served := w.send(token, l.Name, w.validArguments(l, "p")); served || !strings.Contains(answer, "ERP") {
				t.Fatalf("%s made this of %.40q: %s", l.Name, text, answer)
			}
		}
	}
	equal(t, "proposals", len(w.log("acme", "proposal.created")), 0)
	w.ok(w.readSalesOrder("gulf/clerk"))
}

func TestAnERPOrAProviderThatStopsInMidAnswerIsGivenUp(t *testing.T) {
	t.Parallel()
	url := stalling(t, 30*time.Second) // Below the limit for the whole call.
	w := newWorld(t, configured(func(c *config.Config) {
		c.Tenants["acme"].ERP.URL, c.Tenants["acme"].ERP.Timeout, c.Tenants["gulf"].ERP.TokenURL = url, time.Second, url
	}))
	refused(t, w.readSalesOrder("clerk"), fault.Unavailable, "ERP")
	refused(t, w.readSalesOrder("gulf/clerk"), fault.Unavailable)
}
