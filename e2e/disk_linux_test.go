package e2e

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"countersign/internal/agent"
	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
)

// serveBeside runs `serve` on the world's database and simulators, and returns its process id.
func (w *world) serveBeside() (pid int, via balancer) {
	ln := must(new(net.ListenConfig).Listen(w.t.Context(), "tcp", "127.0.0.1:0"))
	w.ok(ln.Close())
	text, path := must(os.ReadFile(w.opts.Folder.Path(demo.ConfigFile))), w.opts.Folder.Path("beside.yaml")
	w.ok(os.WriteFile(path, regexp.MustCompile(`(?m)^listen: .*$`).ReplaceAll(text, []byte("listen: "+ln.Addr().String())), 0o600))
	cmd := binaryCommand(w.t, "serve", "--config", path)
	log := bufio.NewReader(must(cmd.StderrPipe()))
	w.ok(cmd.Start())
	w.t.Cleanup(func() { _ = cmd.Wait() }) // The test's end kills it.
	for !strings.Contains(must(log.ReadString('\n')), `"serving"`) {
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return cmd.Process.Pid, ln.Addr().String
}

// A limit on the size of files stands in for the disk: it fails every write of the process's.
func TestAFullDiskReleasesNothingAndNeedsNoRestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pid, via := w.serveBeside()
	ctx, clerk, manager := t.Context(), w.agentVia(via, "clerk"), w.managerVia(via)
	id := must(agent.Call[proposal.Status](ctx, clerk, "propose_purchase_order", order(1))).ProposalID
	signed := must(manager.Sign(ctx, id, proposal.Approve, ""))

	var room unix.Rlimit
	w.ok(unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &room))
	w.ok(unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: room.Max}, nil))
	for range 3 {
		result, err := clerk.Call(ctx, "get_sales_order_status", jsontext.Value(salesOrder))
		equal(t, "released", string(result), string(refused(t, err, fault.Unavailable).JSON))
	}
	_, err := clerk.Call(ctx, "propose_purchase_order", jsontext.Value(order(2)))
	refused(t, err, fault.Unavailable)
	_, err = manager.Submit(ctx, id, signed)
	refused(t, err, fault.Unavailable)
	equal(t, "writes", w.writes("acme"), 0)
	status, _ := bearerGet(t, "http://"+via()+"/readyz", "")
	equal(t, "readiness while full", status, http.StatusServiceUnavailable)

	w.ok(unix.Prlimit(pid, unix.RLIMIT_FSIZE, &room, nil))
	status, _ = bearerGet(t, "http://"+via()+"/readyz", "")
	equal(t, "readiness with room", status, http.StatusOK)
	contains(t, string(must(clerk.Call(ctx, "get_sales_order_status", jsontext.Value(salesOrder)))), "SO-1001")
	must(manager.Decide(ctx, id, proposal.Approve, ""))
	ended := must(agent.Call[proposal.Status](ctx, clerk, "get_proposal", `{"proposal_id":"`+id+`","wait_seconds":25}`))
	equal(t, "state", ended.State, proposal.Committed)
	equal(t, "orders", len(w.orders("acme")), 1)
	equal(t, "proposals in the verified log", len(w.log("acme", "proposal.created")), 1)
}
