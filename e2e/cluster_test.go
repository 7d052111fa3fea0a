package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"countersign/internal/demo"
	"countersign/internal/proposal"
	"countersign/internal/suite"
)

// process is `countersign serve`, on a port of its own choice.
type process struct {
	id      int
	address string
	kill    func()
}

// via is a [balancer].
func (p *process) via() string { return p.address }

// configBeside writes a configuration for `serve` on the world's database and
// simulators, and returns its path. The edits are pairs of old and new text.
func (w *world) configBeside(edits ...string) string {
	text, path := string(must(os.ReadFile(w.opts.Folder.Path(demo.ConfigFile)))), w.opts.Folder.Path("beside.yaml")
	text = regexp.MustCompile(`(?m)^listen: .*`).ReplaceAllString(text, "listen: 127.0.0.1:0")
	w.ok(os.WriteFile(path, []byte(strings.NewReplacer(edits...).Replace(text)), 0o600))
	return path
}

var listening = regexp.MustCompile(`"listen":"([^"]+)"`)

func startProcess(t *testing.T, configFile string, env ...string) *process {
	t.Helper()
	cmd := binaryCommand(t, "serve", "--config", configFile)
	cmd.Env = append(cmd.Environ(), env...)
	log := bufio.NewReader(must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &process{id: cmd.Process.Pid, kill: sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })}
	t.Cleanup(p.kill)
	for printed := ""; p.address == ""; {
		line, err := log.ReadString('\n')
		if printed += line; err != nil {
			t.Fatalf("serve ended before it was ready: %s", printed)
		}
		if m := listening.FindStringSubmatch(line); m != nil {
			p.address = m[1]
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return p
}

// The world supplies the simulators. Its own server only signs the approver in.
func TestThreeProcessesUnderKillsAndDatabaseCrashes(t *testing.T) {
	t.Parallel()
	const kills, killsPerCrash = 12, 4
	pg := suite.StartPostgreSQL(t)
	w := newWorld(t, declaring(t, guideTools(t)), func(o *demo.Options) { o.Database = pg.NewDatabase(t) })
	configFile := w.configBeside(
		"      token_url:", "      timeout: 5s\n      token_url:", // For short leases.
		"\ntenants:", "\nlimits: {open_proposals: 100000}\ntenants:", // However long the kills take, the traffic goes on.
	)

	var processes [3]atomic.Pointer[process]
	for i := range processes {
		processes[i].Store(startProcess(t, configFile))
	}
	var requests atomic.Int64
	inTurn := func() string { return processes[requests.Add(1)%3].Load().address }

	// The ERP takes a write and then withholds its answer, so that each blow lands while one is under way.
	erp, underWay := w.ERPs["acme"], make(chan chan struct{})
	w.front(func(rw http.ResponseWriter, r *http.Request) {
		erp.ServeHTTP(rw, r)
		if struck := make(chan struct{}); r.Method != http.MethodGet {
			select {
			case underWay <- struck:
				select {
				case <-struck:
				case <-t.Context().Done():
				}
			default:
			}
		}
	})
	duringAWrite := func(blow func()) {
		select {
		case struck := <-underWay:
			blow()
			close(struck)
		case <-time.After(time.Minute):
			t.Fatal("nothing has been sent for a minute")
		}
	}

	var (
		s       witness
		traffic sync.WaitGroup
	)
	running, stop := context.WithCancel(t.Context())
	defer func() { stop(); traffic.Wait() }()
	clerk, manager := w.agentVia(inTurn, "clerk"), w.managerVia(inTurn)
	traffic.Go(func() {
		for n := 0; running.Err() == nil; n++ {
			id := s.propose(t.Context(), clerk, fmt.Sprint("proposal ", n), writeScenarios[n%len(writeScenarios)], n)
			if id == "" {
				time.Sleep(50 * time.Millisecond)
				continue
			}
			if n%7 != 0 {
				s.decide(t.Context(), manager, id, proposal.Approve)
			}
			if n%5 == 0 {
				s.withdraw(t.Context(), clerk, id)
			}
		}
	})
	for n := 1; n <= kills; n++ {
		duringAWrite(processes[0].Load().kill)
		processes[0].Store(processes[1].Load()) // The load balancer notices.
		processes[0].Store(startProcess(t, configFile))
		if n%killsPerCrash == 0 {
			duringAWrite(func() { pg.Crash(t) })
			pg.Start(t)
		}
	}
	duringAWrite(func() {}) // The survivors have recovered.
	stop()
	traffic.Wait()

	// The processes must finish what the dead left behind, once its leases lapse.
	unsettled := func(p *proposal.Proposal) bool {
		return p.State.Open() && p.State != proposal.Pending && (p.State != proposal.Unknown || time.Since(p.UpdatedAt) < 3*time.Second)
	}
	for deadline := time.Now().Add(2 * time.Minute); slices.ContainsFunc(w.proposals(), unsettled); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			t.Fatal("the processes left approved work undone")
		}
	}
	for i := range processes {
		processes[i].Load().kill()
	}
	w.pass(time.Hour) // What nobody signed expires.
	for _, breach := range s.breaches(w) {
		t.Error(breach)
	}
	states, doubts := map[proposal.State]int{}, len(w.log("acme", "proposal.unknown"))
	for _, p := range w.proposals() {
		states[p.State]++
	}
	t.Logf("%v, after %d doubts", states, doubts)
	equal(t, "some writes were put in doubt, and some committed", doubts > 0 && states[proposal.Committed] > 0, true)
}
