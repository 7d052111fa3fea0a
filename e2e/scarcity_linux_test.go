package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"countersign/internal/agent"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/proposal"
)

// A limit on the size of files stands in for the disk: it fails every write of the process's.
func TestAFullDiskReleasesNothingAndNeedsNoRestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := startProcess(t, w.configBeside())
	ctx, clerk, manager := t.Context(), w.agentVia(p.via, "clerk"), w.managerVia(p.via)
	id := must(agent.Call[proposal.Status](ctx, clerk, "propose_purchase_order", order(1))).ProposalID
	signed := must(manager.Sign(ctx, id, proposal.Approve, ""))

	var room unix.Rlimit
	w.ok(unix.Prlimit(p.id, unix.RLIMIT_FSIZE, nil, &room))
	w.ok(unix.Prlimit(p.id, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: room.Max}, nil))
	for range 3 {
		result, err := clerk.Call(ctx, "get_sales_order_status", jsontext.Value(salesOrder))
		equal(t, "released", string(result), string(refused(t, err, fault.Unavailable).JSON))
	}
	loaded := len(w.log("acme", "policy.loaded"))
	w.configBeside("up_to: 10000", "up_to: 9000")
	time.Sleep(3 * time.Second) // For the reload to fail.
	_, err := clerk.Call(ctx, "propose_purchase_order", jsontext.Value(order(2)))
	refused(t, err, fault.Unavailable)
	_, err = manager.Submit(ctx, id, signed)
	refused(t, err, fault.Unavailable)
	equal(t, "writes", w.writes("acme"), 0)
	status, _ := bearerGet(t, "http://"+p.address+"/readyz", "")
	equal(t, "readiness while full", status, http.StatusServiceUnavailable)

	w.ok(unix.Prlimit(p.id, unix.RLIMIT_FSIZE, &room, nil))
	status, _ = bearerGet(t, "http://"+p.address+"/readyz", "")
	equal(t, "readiness with room", status, http.StatusOK)
	contains(t, string(must(clerk.Call(ctx, "get_sales_order_status", jsontext.Value(salesOrder)))), "SO-1001")
	must(manager.Decide(ctx, id, proposal.Approve, ""))
	ended := must(agent.Call[proposal.Status](ctx, clerk, "get_proposal", `{"proposal_id":"`+id+`","wait_seconds":25}`))
	equal(t, "state", ended.State, proposal.Committed)
	equal(t, "orders", len(w.orders("acme")), 1)
	equal(t, "proposals in the verified log", len(w.log("acme", "proposal.created")), 1)
	w.awaitRecords("policy.loaded", loaded+1) // The edit was not lost.
}

func TestFloodsAreRefusedUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	large := `{"x":[` + strings.Repeat(`{"a":1},`, 31<<17) + `1]}`
	erp := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.RawQuery, "ENDLESS") {
			_, _ = io.Copy(w, spaces{})
		} else {
			_, _ = io.WriteString(w, large)
		}
	}))
	t.Cleanup(erp.Close)
	var simulated string
	w := newWorld(t, configured(func(c *config.Config) { simulated, c.Tenants["gulf"].ERP.URL = c.Tenants["gulf"].ERP.URL, erp.URL }))
	p := startProcess(t, w.configBeside(simulated, erp.URL, "\ntenants:", "\nlimits: {calls_per_second: 100000}\ntenants:"), "GOMAXPROCS=2") // Threads' stacks count toward the cap.
	w.ok(unix.Prlimit(p.id, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 1 << 30, Max: 1 << 30}, nil))

	acme, gulf := w.agent("clerk").Token, w.agent("gulf/clerk").Token
	read := func(args string) string { return rpcCall("get_sales_order_status", args) }
	for _, c := range []struct{ path, token, body, want string }{
		{"/mcp", acme, read(strayArguments()), "is not an argument"},
		{"/mcp", acme, read(strings.Repeat("[", 400_000) + strings.Repeat("]", 400_000)), "depth"},
		{"/mcp", acme, read(salesOrder + `,"_meta":{"x":[` + strings.Repeat(`{"":0},`, 140_000) + `0]}`), "10000 JSON tokens"},
		{"/mcp", acme, "[" + strings.Repeat("1,", 500_000) + "1]", "10000 JSON tokens"},
		{"/mcp", acme + strings.Repeat("A", 30<<10), read(salesOrder), "unauthenticated"},
		{"/mcp", gulf, read(`{"order_number":"ENDLESS"}`), "32 MiB|96 MiB"},
		{"/mcp", gulf, read(salesOrder), "not OData|96 MiB"},
		{must(url.Parse(w.eventURL("acme", "acme"))).RequestURI(), "", "[" + strings.Repeat("1,", 500_000) + "1]", "more than 5000"},
	} {
		answers := make([]string, 32)
		var flood sync.WaitGroup
		for i := range answers {
			flood.Go(func() {
				answers[i] = w.fetch(http.MethodPost, "http://"+p.address+c.path, c.body, "Authorization", "Bearer "+c.token, "Content-Type", "application/json").body
			})
		}
		flood.Wait()
		for _, answer := range answers {
			equal(t, "refused with "+c.want+" in "+answer, regexp.MustCompile(c.want).MatchString(answer), true)
		}
	}
	contains(t, string(must(w.agentVia(p.via, "clerk").Call(t.Context(), "get_sales_order_status", jsontext.Value(salesOrder)))), "SO-1001")
}
