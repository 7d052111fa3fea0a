package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"countersign/internal/agent"
	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
)

// heapProbe is laid over cmd/countersign. It collects twice, which also empties
// the pools, so that what it reports is only what the server holds on to.
const heapProbe = `package main

import (
	"fmt"
	"net/http"
	"runtime"
	"runtime/pprof"
)

func init() {
	go http.ListenAndServe(%q, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		runtime.GC()
		runtime.GC()
		if r.URL.Path == "/profile" {
			pprof.WriteHeapProfile(w)
			return
		}
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		fmt.Fprintln(w, "live_heap_bytes", m.HeapAlloc)
	}))
	runtime.MemProfileRate = 4096
}
`

func soakCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "soak", Short: "Run mixed work at a fixed rate, and fail if the server grows", Args: cobra.NoArgs}
	length := cmd.Flags().Duration("for", 10*time.Minute, "how long to run")
	megabytes := cmd.Flags().Int("cap", 200, "the `MB` of writable memory that the kernel allows the server")
	profiles := cmd.Flags().String("profiles", "", "keep a profile of the heap from each half minute in this `folder`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *length < time.Minute || *megabytes < 1 {
			return errors.New("--for must be at least 1m, and --cap above zero")
		}
		return withLab(cmd.Context(), func(l *lab) error {
			s, err := l.startSoak(cmd.Context(), *megabytes)
			if err != nil {
				return err
			}
			s.profiles = cmp.Or(*profiles, l.dir)
			cmd.Printf("Mixed work for %s, under a cap of %d MB\n%s\n\n", *length, *megabytes, newReport(0, 0).Machine)
			return s.run(cmd.Context(), cmd.OutOrStdout(), *length)
		})
	}
	return cmd
}

// soak is a `countersign serve` on the database of a demo that runs in this process.
// The demo's own server only signs people in. Its simulators keep all that they are
// sent, and their growth is not in the process that is measured.
type soak struct {
	*process
	world   *demo.Demo
	metrics string
	probe   string
	// profiles is the folder for heap profiles.
	profiles string
	signers  []*demo.Visitor
	gauges   []*gauge
	// committed counts the orders that the server has reported as made.
	committed atomic.Int64
}

func (l *lab) startSoak(ctx context.Context, megabytes int) (*soak, error) {
	probe, probeErr := freeAddress(ctx)
	binary, buildErr := l.buildOverlaid(ctx, "probed", fmt.Sprintf(heapProbe, probe))
	addr, addrErr := freeAddress(ctx)
	metrics, err := freeAddress(ctx)
	if err := errors.Join(probeErr, buildErr, addrErr, err); err != nil {
		return nil, err
	}
	s, folder := &soak{metrics: "http://" + metrics + "/metrics", probe: "http://" + probe, gauges: soakGauges()}, demo.Folder(filepath.Join(l.dir, "soak"))
	s.world, err = demo.Start(ctx, demo.Options{Listen: anyLoopbackPort, Folder: folder, Manual: true, EmptyInbox: true, Now: time.Now, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	l.cleanups = append(l.cleanups, func() { _ = s.world.Close() }) // Its folder is thrown away.
	for _, role := range []string{"manager", "controller"} {
		v, err := folder.Visit(ctx, "acme", role)
		if err != nil {
			return nil, err
		}
		v.HTTP.Transport, s.signers = s, append(s.signers, v)
	}
	text, err := os.ReadFile(folder.Path(demo.ConfigFile))
	if err != nil {
		return nil, err
	}
	text = regexp.MustCompile(`(?m)^listen: .*$`).ReplaceAll(text, fmt.Appendf(nil, "listen: %s\nmetrics_listen: %s", addr, metrics))
	if err := os.WriteFile(folder.Path("soak.yaml"), text, 0o600); err != nil { //nolint:gosec // The lab's own folder.
		return nil, err
	}
	// RLIMIT_DATA counts SQLite's memory too, which Go's own limit does not see.
	capped := fmt.Sprintf(`ulimit -d %d && exec "$0" "$@"`, megabytes*1e6/1024)
	s.process, err = l.start(ctx, addr, nil, "sh", "-c", capped, binary, "serve", "--config", folder.Path("soak.yaml"))
	return s, err
}

// RoundTrip sends what is meant for the demo's server to the measured one.
func (s *soak) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Host, r.URL.Host = r.URL.Host, s.addr
	return http.DefaultTransport.RoundTrip(r)
}

func (s *soak) agent(token string) agent.Client {
	return agent.Client{URL: s.world.Info.MCPURL, Token: token, Transport: s}
}

// chore is one kind of work, done at a fixed rate unless its answers come late.
type chore struct {
	name  string
	every time.Duration
	// do makes the nth attempt, and checks the answer.
	do func(ctx context.Context, n int) error
	// done and unavailable count attempts. The second are those that an ERP fault ended.
	done, unavailable int
}

func (s *soak) chores() []*chore {
	acme, gulf := s.world.Info.Tenants["acme"].Tokens, s.world.Info.Tenants["gulf"].Tokens
	const order, ms = `{"order_number":"SO-1001"}`, time.Millisecond
	return []*chore{
		{name: "Order reads", every: 50 * ms, do: s.read(acme["viewer"], "get_sales_order_status", order, "usmf")},
		{name: "Order reads, second tenant", every: 50 * ms, do: s.read(gulf["viewer"], "get_sales_order_status", order, "bhmf")},
		{name: "Stock reads", every: 100 * ms, do: s.read(acme[demo.Workload], "check_inventory_availability", `{"item_number":"A0001"}`, "A0001")},
		{name: "Vendor searches", every: 100 * ms, do: s.read(gulf["clerk"], "search_vendors", `{"name":"cables"}`, "V-")},
		{name: "Other company", every: 100 * ms, do: s.refuse(acme["viewer"], `{"order_number":"SO-%d","company":"demf"}`, fault.Forbidden)},
		{name: "Bad arguments", every: 100 * ms, do: s.refuse(acme["clerk"], `{"order_%d":1}`, fault.InvalidInput)},
		{name: "Bad tokens", every: 100 * ms, do: s.forge},
		{name: "Console pages", every: 200 * ms, do: s.browse},
		{name: "Orders proposed, signed and sent", every: time.Second, do: s.purchase},
		{name: "ERP faults", every: 2 * time.Second, do: s.disturb},
		{name: "Measurements", every: 2 * time.Second, do: s.measure},
		{name: "Heap profiles", every: 30 * time.Second, do: s.saveProfile},
	}
}

func (s *soak) read(token, tool, args, want string) func(context.Context, int) error {
	return func(ctx context.Context, _ int) error {
		result, err := s.agent(token).Call(ctx, tool, jsontext.Value(args))
		if err == nil && !bytes.Contains(result, []byte(want)) {
			return fmt.Errorf("%q is missing from %s", want, result)
		}
		return err
	}
}

func (s *soak) refuse(token, format string, kind fault.Kind) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		_, err := s.agent(token).Call(ctx, "get_sales_order_status", fmt.Appendf(nil, format, n))
		if !refusedAs(err, kind) {
			return errors.Join(fmt.Errorf("not refused as %s", kind), err)
		}
		return nil
	}
}

func refusedAs(err error, kind fault.Kind) bool {
	r, ok := errors.AsType[*agent.Refusal](err)
	return ok && r.Kind == kind
}

// forge sends a token with a wrong signature, never the same one twice.
func (s *soak) forge(ctx context.Context, n int) error {
	token := s.world.Info.Tenants["acme"].Tokens["clerk"]
	return s.refuse(fmt.Sprintf("%s%012dAA", token[:len(token)-14], n), `{"order_number":"SO-%d"}`, fault.Unauthenticated)(ctx, n)
}

func (s *soak) browse(ctx context.Context, n int) error {
	pages := []string{"/inbox", "/mine", "/tools", "/passkeys", "/delegations"}
	page := pages[n%len(pages)]
	status, _, err := s.signers[n%len(s.signers)].Get(ctx, page)
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("%s gave HTTP %d", page, status)
	}
	return err
}

func (s *soak) purchase(ctx context.Context, n int) error {
	clerk, quantity := s.agent(s.world.Info.Tenants["acme"].Tokens["clerk"]), n%500+1
	status, err := agent.Call[proposal.Status](ctx, clerk, "propose_purchase_order", fmt.Sprintf(
		`{"vendor_account":"V-1001","total_amount":"%d","lines":[{"item_number":"A0001","quantity":%d,"unit_price":"40"}],"idempotency_key":"soak-%d"}`, quantity*40, quantity, n))
	for _, signer := range s.signers {
		if err == nil && status.State == proposal.Pending {
			status.State, err = signer.Decide(ctx, status.ProposalID, proposal.Approve, "Checked against the quote")
		}
	}
	if err != nil {
		return err
	}
	status, err = agent.Call[proposal.Status](ctx, clerk, "get_proposal", fmt.Sprintf(`{"proposal_id":%q,"wait_seconds":2}`, status.ProposalID))
	if status.State == proposal.Committed {
		s.committed.Add(1)
	}
	return err
}

func (s *soak) disturb(_ context.Context, n int) error {
	faults := []fno.Fault{
		{Fault: fno.Drop, Method: "GET"}, {Fault: fno.Unavailable, Method: "GET", Count: 4}, {Fault: fno.Unauthorized, Method: "GET"},
		{Fault: fno.Latency, Count: 3, DelayMS: 300}, {Fault: fno.Throttle}, {Fault: fno.Refuse, Method: "POST"}, {Fault: fno.CommitThenDrop, Method: "POST"},
	}
	s.world.ERPs["acme"].Inject(faults[n%len(faults)])
	return nil
}

func (c *chore) repeat(ctx context.Context, end time.Time) error {
	tick := time.NewTicker(c.every)
	defer tick.Stop()
	for ; time.Now().Before(end); c.done++ {
		if err := c.do(ctx, c.done); refusedAs(err, fault.Unavailable) {
			c.unavailable++
		} else if err != nil {
			return fmt.Errorf("%s, attempt %d: %w", c.name, c.done, err)
		}
		select {
		case <-tick.C:
		case <-time.After(time.Until(end)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if c.unavailable*10 > c.done {
		return fmt.Errorf("%s: %d of %d attempts were unavailable, which the ERP's faults do not explain", c.name, c.unavailable, c.done)
	}
	return nil
}

// gauge is a metric of the server's that must stay flat.
type gauge struct {
	name, metric string
	// slack is the growth, in units, that noise explains.
	unit, slack float64
	values      []float64
}

func soakGauges() []*gauge {
	return []*gauge{
		{name: "Resident MB", metric: "process_resident_memory_bytes", unit: 1e6, slack: 8},
		{name: "Live heap, kB", metric: "live_heap_bytes", unit: 1e3, slack: 500},
		{name: "Goroutines", metric: "go_goroutines", unit: 1, slack: 15},
		{name: "Open files", metric: "process_open_fds", unit: 1, slack: 15},
	}
}

func (s *soak) measure(ctx context.Context, _ int) error {
	var text bytes.Buffer
	if err := errors.Join(download(ctx, s.metrics, &text), download(ctx, s.probe, &text)); err != nil {
		return err
	}
	for _, g := range s.gauges {
		_, rest, _ := bytes.Cut(text.Bytes(), []byte("\n"+g.metric+" "))
		number, _, _ := bytes.Cut(rest, []byte("\n"))
		value, err := strconv.ParseFloat(string(number), 64)
		if err != nil {
			return fmt.Errorf("%s: %w", g.metric, err)
		}
		g.values = append(g.values, value/g.unit)
	}
	return nil
}

func (s *soak) saveProfile(ctx context.Context, n int) error {
	var profile bytes.Buffer
	if err := download(ctx, s.probe+"/profile", &profile); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.profiles, fmt.Sprintf("heap-%02d.prof", n)), profile.Bytes(), 0o600)
}

// report prints the median of each quarter of the run. The first is left for caches to fill.
func (g *gauge) report(w io.Writer) error {
	var m [4]float64
	for i := range m {
		m[i] = quantile(g.values[i*len(g.values)/4:(i+1)*len(g.values)/4], 0.5)
	}
	_, err := fmt.Fprintf(w, "%s\t%.1f\t%.1f\t%.1f\t%.1f\n", g.name, m[0], m[1], m[2], m[3])
	if growth := m[3] - m[1]; growth > g.slack {
		return fmt.Errorf("%s grew by %.1f from the second quarter to the last; %.0f is allowed", g.name, growth, g.slack)
	}
	return err
}

func (s *soak) run(ctx context.Context, out io.Writer, length time.Duration) error {
	bounded, cancel := context.WithTimeout(ctx, length+patience)
	defer cancel()
	group, bounded := errgroup.WithContext(bounded)
	chores, end := s.chores(), time.Now().Add(length)
	for _, c := range chores {
		group.Go(func() error { return c.repeat(bounded, end) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	peak, err := s.peakMegabytes()
	if s.committed.Load() == 0 {
		err = errors.Join(err, errors.New("no order reached the ERP"))
	}
	var text bytes.Buffer
	text.WriteString("Work\tDone\tA second\tUnavailable\n")
	for _, c := range chores {
		fmt.Fprintf(&text, "%s\t%d\t%.1f\t%d\n", c.name, c.done, float64(c.done)/length.Seconds(), c.unavailable)
	}
	text.WriteString("\nMedian by quarter\t1\t2\t3\t4\n")
	for _, g := range s.gauges {
		err = errors.Join(err, g.report(&text))
	}
	fmt.Fprintf(&text, "\nPeak memory %.0f MB; %d orders committed within the agent's wait\n", peak, s.committed.Load())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, writeErr := text.WriteTo(table)
	return errors.Join(err, writeErr, table.Flush())
}
