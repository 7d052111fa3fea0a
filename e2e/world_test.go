// Package e2e tests Countersign from outside: the real server, a real database
// and the simulators, over HTTP.
package e2e

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/agent"
	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/entra"
	"countersign/internal/sim/fno"
	"countersign/internal/suite"
	"countersign/internal/tool"
)

// world is one demo on a database of its own. People are named as in
// "acme/clerk"; a bare "clerk" is acme's.
type world struct {
	*demo.Demo
	t    *testing.T
	opts demo.Options
	// skew is how far the world's clock is ahead of the real one.
	skew atomic.Int64
}

type option func(*demo.Options)

// live lets the executor run by itself. Otherwise nothing is sent until drain.
func live(o *demo.Options) { o.Manual = false }

func configured(fn func(*config.Config)) option {
	return func(o *demo.Options) { o.Configure = fn }
}

// onPostgreSQL gives the world a PostgreSQL server of its own. [world.sql] is for SQLite only.
func onPostgreSQL(t *testing.T) option {
	database := suite.StartPostgreSQL(t).NewDatabase(t)
	return func(o *demo.Options) { o.Database = database }
}

// onEachDatabase runs a test on SQLite and on PostgreSQL. It passes its option to newWorld.
func onEachDatabase(t *testing.T, test func(*testing.T, option)) {
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		test(t, func(*demo.Options) {})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		test(t, onPostgreSQL(t))
	})
}

func newWorld(t *testing.T, options ...option) *world {
	t.Helper()
	w := &world{t: t}
	w.opts = demo.Options{
		Listen: suite.FreeAddress(t), Folder: demo.Folder(t.TempDir()), Manual: true, EmptyInbox: true, Now: w.now,
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	w.start(options...)
	t.Cleanup(func() { w.ok(w.Close()) })
	return w
}

func (w *world) start(options ...option) {
	w.t.Helper()
	for _, apply := range options {
		apply(&w.opts)
	}
	d, err := demo.Start(w.t.Context(), w.opts)
	w.ok(err)
	w.Demo = d
}

// restart stops the server and the simulators, and starts them on what they stored.
func (w *world) restart(options ...option) {
	w.t.Helper()
	w.ok(w.Close())
	w.start(options...)
}

func (w *world) now() time.Time { return time.Now().Add(time.Duration(w.skew.Load())) }

// pass moves the clock on, and lets the executor do what is then due.
func (w *world) pass(d time.Duration) {
	w.t.Helper()
	w.skew.Add(int64(d))
	w.drain()
}

func (w *world) drain() {
	w.t.Helper()
	w.ok(w.App.Executor.Drain(w.t.Context()))
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from: %s", part, text)
		}
	}
}

// refused checks that err is the server's refusal, with the given words in its message.
func refused(t *testing.T, err error, kind fault.Kind, words ...string) agent.Refusal {
	t.Helper()
	r, ok := errors.AsType[*agent.Refusal](err)
	if !ok || r.Kind != kind {
		t.Fatalf("got %v, want a refusal of kind %s", err, kind)
	}
	contains(t, r.Message, words...)
	return *r
}

func split(who string) (config.TenantID, string) {
	if tenant, role, ok := strings.Cut(who, "/"); ok {
		return config.TenantID(tenant), role
	}
	return "acme", who
}

func organisation(tenant config.TenantID) demo.Organisation {
	for _, o := range demo.Organisations {
		if o.ID == tenant {
			return o
		}
	}
	panic("no tenant " + tenant)
}

// agent returns a client with a fresh token that has every scope, as changed by edits.
func (w *world) agent(who string, edits ...func(*entra.TokenSpec)) agent.Client {
	tenant, role := split(who)
	spec := w.TokenSpec(organisation(tenant), role)
	for _, edit := range edits {
		edit(&spec)
	}
	return agent.Client{URL: w.Info.MCPURL, Token: must(w.Entra.Mint(spec))}
}

func (w *world) call(who, name, args string) (string, error) {
	result, err := w.agent(who).Call(w.t.Context(), name, jsontext.Value(args))
	return string(result), err
}

// order returns the arguments for n of item A0001 at 40 each, and any further members.
func order(n int, more ...string) string {
	return fmt.Sprintf(`{"vendor_account":"V-1001","total_amount":"%d","lines":[{"item_number":"A0001","quantity":%d,"unit_price":"40"}]%s}`,
		n*40, n, strings.Join(append([]string{""}, more...), ","))
}

func (w *world) tryPropose(who, name, args string) (tool.Receipt, error) {
	return agent.Call[tool.Receipt](w.t.Context(), w.agent(who), name, args)
}

// propose proposes a purchase order.
func (w *world) propose(who, args string) tool.Receipt {
	w.t.Helper()
	r, err := w.tryPropose(who, "propose_purchase_order", args)
	w.ok(err)
	return r
}

func (w *world) visit(who string) *demo.Visitor {
	w.t.Helper()
	tenant, role := split(who)
	v, err := w.opts.Folder.Visit(w.t.Context(), tenant, role)
	w.ok(err)
	return v
}

func (w *world) decide(who, id string, v proposal.Verdict) error {
	w.t.Helper()
	_, err := w.visit(who).Decide(w.t.Context(), id, v, "Checked against the quote")
	return err
}

func (w *world) approve(who, id string) {
	w.t.Helper()
	w.ok(w.decide(who, id, proposal.Approve))
}

// expect checks a proposal's state, as its proposer is told it, and words in its outcome.
func (w *world) expect(who, id string, state proposal.State, words ...string) proposal.Status {
	w.t.Helper()
	s, err := agent.Call[proposal.Status](w.t.Context(), w.agent(who), "get_proposal", fmt.Sprintf(`{"proposal_id":%q}`, id))
	w.ok(err)
	outcome := string(must(json.Marshal(s.Outcome)))
	equal(w.t, "state, with outcome "+outcome, s.State, state)
	contains(w.t, outcome, words...)
	return s
}

// written returns the rows of a set whose property starts with one of our markers.
func (w *world) written(tenant config.TenantID, set, property string) (rows []fno.Row) {
	for _, row := range w.ERPs[tenant].Rows(set) {
		if text, _ := row[property].(string); strings.HasPrefix(text, "CS") {
			rows = append(rows, row)
		}
	}
	return rows
}

// orders returns the purchase orders that Countersign made in a tenant's ERP.
func (w *world) orders(tenant config.TenantID) []fno.Row {
	return w.written(tenant, "PurchaseOrderHeadersV2", "VendorOrderReference")
}

// lines returns the lines of a purchase order.
func (w *world) lines(tenant config.TenantID, header fno.Row) (rows []fno.Row) {
	for _, row := range w.ERPs[tenant].Rows("PurchaseOrderLinesV2") {
		if row["PurchaseOrderNumber"] == header["PurchaseOrderNumber"] && row["dataAreaId"] == header["dataAreaId"] {
			rows = append(rows, row)
		}
	}
	return rows
}

// writes counts the requests that could have changed a tenant's ERP since the last start.
func (w *world) writes(tenant config.TenantID) (n int) {
	for _, r := range w.ERPs[tenant].Requests() {
		if r.Method != "GET" {
			n++
		}
	}
	return n
}

// log exports and verifies a tenant's audit log, and returns the records of the given events.
func (w *world) log(tenant config.TenantID, events ...string) (records []audit.Record) {
	w.t.Helper()
	var export bytes.Buffer
	w.ok(w.App.Book.Log.Export(w.t.Context(), tenant, &export))
	_, err := audit.Verify(bytes.NewReader(export.Bytes()), w.App.Book.Ring.Public(), nil)
	w.ok(err)
	for line := range bytes.Lines(export.Bytes()) {
		var r audit.Record
		w.ok(json.Unmarshal(line, &r))
		for _, event := range events {
			if r.Event == event {
				records = append(records, r)
			}
		}
	}
	return records
}

// sql runs a statement on the database behind the server's back.
func (w *world) sql(statement string, args ...any) {
	w.t.Helper()
	db, err := sql.Open("sqlite", "file:"+w.App.Book.Config.Database+"?_pragma=busy_timeout(10000)")
	w.ok(err)
	_, err = db.ExecContext(w.t.Context(), statement, args...)
	w.ok(errors.Join(err, db.Close()))
}
