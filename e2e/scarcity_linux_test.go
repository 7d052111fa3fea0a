package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"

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
}

func TestFloodsAreRefusedUnderACapOnMemory(t *testing.T) {
	t.Parallel()
	var simulated string
	erp := endless(t)
	w := newWorld(t, configured(func(c *config.Config) { simulated, c.Tenants["gulf"].ERP.URL = c.Tenants["gulf"].ERP.URL, erp }))
	p := startProcess(t, w.configBeside(simulated, erp), "GOMAXPROCS=2") // Threads' stacks count toward the cap.
	w.ok(unix.Prlimit(p.id, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 1 << 30, Max: 1 << 30}, nil))

	token, read := w.agent("clerk").Token, func(args string) string { return rpcCall("get_sales_order_status", args) }
	for _, c := range []struct{ token, body, want string }{
		{token, read(strayArguments()), "is not an argument"},
		{token, read(strings.Repeat("[", 400_000) + strings.Repeat("]", 400_000)), "depth"},
		{token + strings.Repeat("A", 30<<10), read(salesOrder), "unauthenticated"},
		{w.agent("gulf/clerk").Token, read(salesOrder), "32 MiB"},
	} {
		answers := make([]string, 32)
		var flood sync.WaitGroup
		for i := range answers {
			flood.Go(func() {
				answers[i] = w.fetch(http.MethodPost, "http://"+p.address+"/mcp", c.body, "Authorization", "Bearer "+c.token, "Content-Type", "application/json").body
			})
		}
		flood.Wait()
		for _, answer := range answers {
			contains(t, answer, c.want)
		}
	}
	contains(t, string(must(w.agentVia(p.via, "clerk").Call(t.Context(), "get_sales_order_status", jsontext.Value(salesOrder)))), "SO-1001")
}
