package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"countersign/internal/agent"
	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
	"countersign/internal/store"
	"countersign/internal/suite"
)

var (
	scheduleCount = flag.Int("schedules", len(singleFaults())+100, "how many schedules the fault run tries on each database")
	firstSeed     = flag.Int("seed", 0, "the seed of the fault run's first schedule")
)

// schedulesPerWorld spreads the cost of a world, and keeps its ERP small.
const schedulesPerWorld = 100

// stall holds a request while the clock jumps past its lease and the executors go on.
const stall = "stall"

var (
	writeFaults = []string{
		fno.Refuse, fno.Throttle, fno.ThrottleInBatch, fno.Drop, fno.CommitThenDrop, fno.CommitThen504,
		fno.CommitLate, fno.Latency, fno.Unavailable, fno.Unauthorized, stall,
	}
	readFaults = []string{fno.Refuse, fno.Throttle, fno.Drop, fno.Latency, fno.IgnoreFilter, fno.Unavailable, fno.Unauthorized, stall}
)

// moment is the nth "write" or "read" that the ERP receives after the decision,
// or the nth "commit" since the schedule began.
type moment struct {
	kind string
	n    int
}

// schedule is one proposal's life, and what goes wrong in it.
type schedule struct {
	scenario writeScenario
	faults   map[moment]string
	// verdict is empty if nobody decides.
	verdict             proposal.Verdict
	withdraws, restarts bool
}

// singleFaults are the first schedules: each fault alone, at each write of each scenario,
// and at each read and commit of the first.
func singleFaults() (all []schedule) {
	add := func(s writeScenario, faults map[moment]string) {
		all = append(all, schedule{scenario: s, faults: faults, verdict: proposal.Approve})
	}
	for _, s := range writeScenarios {
		for _, f := range writeFaults {
			add(s, map[moment]string{{"write", 1}: f})
			add(s, map[moment]string{{"write", 2}: f})
			add(s, map[moment]string{{"write", 2}: fno.Refuse, {"write", 3}: f}) // The third removes the empty header.
		}
	}
	for n := 1; n <= 10; n++ {
		add(writeScenarios[0], map[moment]string{{"commit", n}: string(failsBefore)})
		add(writeScenarios[0], map[moment]string{{"commit", n}: string(failsAfter)})
	}
	for n := 1; n <= 5; n++ {
		for _, f := range readFaults {
			add(writeScenarios[0], map[moment]string{{"read", n}: f})
		}
	}
	return all
}

func randomSchedule(r *rand.Rand) schedule {
	s := schedule{
		scenario: writeScenarios[r.IntN(len(writeScenarios))], faults: map[moment]string{},
		verdict: proposal.Approve, withdraws: r.IntN(8) == 0, restarts: r.IntN(8) == 0,
	}
	if r.IntN(10) == 0 {
		s.verdict = []proposal.Verdict{"", proposal.Reject}[r.IntN(2)]
	}
	draw := func(kind string, most, moments int, faults ...string) {
		for range r.IntN(most + 1) {
			s.faults[moment{kind, 1 + r.IntN(moments)}] = faults[r.IntN(len(faults))]
		}
	}
	draw("write", 3, 3, writeFaults...)
	draw("read", 1, 10, readFaults...)
	draw("commit", 3, 16, string(failsBefore), string(failsAfter))
	return s
}

// faultRun is a world with two replicas, whose executors race.
type faultRun struct {
	*world
	witness
	erp      http.Handler
	replicas [2]*replica
	requests atomic.Int64
	clerk    agent.Client
	manager  *demo.Visitor
	signedIn time.Time
	aside    []store.Work

	mu      sync.Mutex
	waiting map[moment]string
	// seen counts the moments of each kind. A kind that is absent is not counted yet.
	seen  map[string]int
	tally map[string]int
}

func newFaultRun(t *testing.T, database option) *faultRun {
	t.Helper()
	quiet := func(o *demo.Options) { o.Logger = slog.New(slog.DiscardHandler) }
	w := newWorld(t, database, quiet, declaring(t, guideTools(t)), configured(func(c *config.Config) { c.Limits.OpenProposals = 2 * schedulesPerWorld }))
	f := &faultRun{world: w, erp: w.ERPs["acme"], tally: map[string]int{}}
	commitFaults.Store(w.App.Book.Config.Database, func() commitFault { return commitFault(f.strike("commit")) })
	t.Cleanup(func() { commitFaults.Delete(w.App.Book.Config.Database) })
	f.replicas = [2]*replica{w.replica(), w.replica()}
	w.front(f.disturb)
	return f
}

// strike counts a moment, and returns the fault that waits for it, if any.
func (f *faultRun) strike(kind string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, counted := f.seen[kind]; !counted {
		return ""
	}
	f.seen[kind]++
	now := moment{kind, f.seen[kind]}
	fault := f.waiting[now]
	if delete(f.waiting, now); fault != "" {
		f.tally["faults at a "+kind]++
	}
	return fault
}

func (f *faultRun) arm(faults map[moment]string, seen map[string]int) (left map[moment]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	left, f.waiting, f.seen = f.waiting, maps.Clone(faults), seen
	return left
}

func (f *faultRun) disturb(w http.ResponseWriter, r *http.Request) {
	kind := "write"
	if r.Method == http.MethodGet {
		kind = "read"
	}
	switch fault := f.strike(kind); fault {
	case "":
	case stall:
		f.race(time.Minute)
	default:
		delay := map[string]int{fno.Throttle: 60_000, fno.ThrottleInBatch: 60_000, fno.CommitLate: never, fno.Latency: 5}[fault]
		f.ERPs["acme"].Inject(fno.Fault{Method: r.Method, Fault: fault, DelayMS: delay})
	}
	f.erp.ServeHTTP(w, r)
}

// race moves the clock on, and lets both executors work at once, beside anything else.
func (f *faultRun) race(d time.Duration, beside ...func()) {
	f.skew.Add(int64(d))
	var all sync.WaitGroup
	for _, r := range f.replicas {
		all.Go(func() { _ = r.Executor.Drain(f.t.Context()) }) // It reports the store's faults.
	}
	for _, fn := range beside {
		all.Go(fn)
	}
	all.Wait()
}

func (f *faultRun) signIn() {
	if f.now().Sub(f.signedIn) > 4*time.Hour {
		inTurn := func() string { return f.replicas[f.requests.Add(1)%2].address() }
		f.clerk, f.manager, f.signedIn = f.agentVia(inTurn, "clerk"), f.managerVia(inTurn), f.now()
	}
}

func (f *faultRun) play(seed int) {
	ctx, r, single := f.t.Context(), rand.New(rand.NewPCG(uint64(seed), 0)), singleFaults()
	s := randomSchedule(r)
	if seed < len(single) {
		s = single[seed]
	}
	name := fmt.Sprintf("seed %d, %s with %v", seed, s.scenario.tool, s.faults)
	f.signIn()
	f.arm(s.faults, map[string]int{"commit": 0})
	id := f.witness.propose(ctx, f.clerk, name, s.scenario, seed%schedulesPerWorld)
	if id != "" && s.verdict != "" {
		f.witness.decide(ctx, f.manager, id, s.verdict)
	}
	f.mu.Lock()
	f.seen["read"], f.seen["write"] = 0, 0
	f.mu.Unlock()
	const rounds = 4
	withdrawAt, restartAt, landAt := r.IntN(2), r.IntN(2), r.IntN(rounds)
	for round := range rounds {
		if s.withdraws && round == withdrawAt && id != "" {
			f.race(0, func() { f.withdraw(ctx, f.clerk, id) })
		}
		f.race(time.Duration(r.IntN(60)) * time.Second)
		if i := r.IntN(2); s.restarts && round == restartAt {
			f.replicas[i].stop()
			f.replicas[i] = f.replica()
		}
		if round == landAt {
			f.ERPs["acme"].Flush()
		}
		f.skew.Add(int64(time.Minute))
	}
	f.ERPs["acme"].ClearFaults()
	if left := f.arm(nil, nil); seed < len(single) && len(left) > 0 {
		f.t.Errorf("%s: the moment of %v never came", name, left)
	}
	f.setAside()
}

// setAside keeps what is still to do for the end, or it would use up the next schedule's faults.
func (f *faultRun) setAside() {
	due, err := f.App.Book.DB.Due(f.t.Context(), proposal.WorkKind, f.now().AddDate(1, 0, 0), schedulesPerWorld)
	f.ok(err)
	for _, work := range due {
		f.setDue(work.ID, time.Time{})
	}
	f.aside = append(f.aside, due...)
}

func (f *faultRun) setDue(id string, at time.Time) {
	f.ok(f.App.Book.DB.Write(f.t.Context(), "acme", func(tx *store.Tx) error { return tx.Schedule(proposal.WorkKind, id, at) }))
}

// settle lets what is open run its course without faults, and returns the breaches.
func (f *faultRun) settle() []string {
	for _, work := range f.aside {
		f.setDue(work.ID, work.At)
	}
	for range 3 {
		f.race(20 * time.Minute)
	}
	for _, p := range f.proposals() {
		f.tally["proposals "+string(p.State)]++
	}
	return f.breaches(f.world)
}

func TestFaultRun(t *testing.T) {
	t.Parallel()
	for _, database := range []string{"SQLite", "PostgreSQL"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			var (
				pg    *suite.PostgreSQL
				mu    sync.Mutex
				tally = map[string]int{}
			)
			if database == "PostgreSQL" {
				pg = suite.StartPostgreSQL(t)
			}
			t.Cleanup(func() { t.Log(tally) })
			for from, end := *firstSeed, *firstSeed+*scheduleCount; from < end; from += schedulesPerWorld {
				t.Run(fmt.Sprint("from seed ", from), func(t *testing.T) {
					t.Parallel()
					f := newFaultRun(t, func(o *demo.Options) {
						if pg != nil {
							o.Database = pg.NewDatabase(t)
						}
					})
					for seed := from; seed < min(from+schedulesPerWorld, end); seed++ {
						f.play(seed)
						f.tally["schedules"]++
					}
					for _, breach := range f.settle() {
						t.Error(breach)
					}
					mu.Lock()
					defer mu.Unlock()
					for what, n := range f.tally {
						tally[what] += n
					}
				})
			}
		})
	}
}

// resending is the well-meant proxy that tries again when an answer is lost.
func resending(erp http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, first := must(io.ReadAll(r.Body)), httptest.NewRecorder()
		send := func(w http.ResponseWriter) {
			again := r.Clone(r.Context())
			again.Body = io.NopCloser(bytes.NewReader(body))
			erp.ServeHTTP(w, again)
		}
		defer func() {
			if dropped := recover(); dropped != nil || first.Code == http.StatusGatewayTimeout {
				send(w)
				return
			}
			maps.Copy(w.Header(), first.Header())
			w.WriteHeader(first.Code)
			_, _ = first.Body.WriteTo(w)
		}()
		send(first)
	}
}

func TestFaultRunCatchesAResend(t *testing.T) {
	t.Parallel()
	f := newFaultRun(t, func(*demo.Options) {})
	f.erp = resending(f.erp)
	for seed := range 3 * len(writeFaults) {
		f.play(seed)
	}
	breaches := f.settle()
	for _, fault := range []string{fno.CommitThenDrop, fno.CommitThen504, fno.CommitLate} {
		if !slices.ContainsFunc(breaches, func(b string) bool { return strings.Contains(b, fault+"]: written twice") }) {
			t.Errorf("the resend after %s went unnoticed: %q", fault, breaches)
		}
	}
}
