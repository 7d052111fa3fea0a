package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

const (
	connections = 32
	// warmUp is enough for Node's compiler and for every user's first token exchange.
	warmUp = 3 * time.Second
	// quietShare divides a round's duration, for its run on one connection.
	quietShare = 4
)

// contender is one server in the comparison.
type contender struct {
	name     string
	protocol protocol
	load     *load
	// deployment is nil for a peer.
	deployment  *deployment
	busy, quiet []sample
}

// comparison sets get_sales_order_status beside the peers.
type comparison struct {
	rounds     int
	duration   time.Duration
	contenders []*contender
}

func compareCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "bench", Short: "Compare a governed read with ungoverned servers", Args: cobra.NoArgs}
	var c comparison
	cmd.Flags().IntVar(&c.rounds, "rounds", 9, "how often each server is measured")
	cmd.Flags().DurationVar(&c.duration, "duration", 2*time.Second, "how long each server is loaded in a round")
	names := cmd.Flags().StringSlice("peers", peerNames(), "the peers to compare with")
	asJSON := cmd.Flags().Bool("json", false, "print JSON, not a table")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		chosen, err := choosePeers(*names)
		if err != nil {
			return err
		}
		if c.rounds < 1 || c.duration <= 0 {
			return errors.New("--rounds and --duration must be above zero")
		}
		return withLab(cmd.Context(), func(l *lab) error {
			r, err := c.run(cmd.Context(), l, chosen)
			if err != nil {
				return err
			}
			if *asJSON {
				return r.writeJSON(cmd.OutOrStdout())
			}
			return r.writeTable(cmd.OutOrStdout())
		})
	}
	return cmd
}

func (c *comparison) run(ctx context.Context, l *lab, chosen []peer) (*report, error) {
	r := newReport(c.rounds, c.duration)
	chosen = slices.DeleteFunc(chosen, func(p peer) bool {
		why := l.missing(p)
		if why != "" {
			r.Skipped[p.name] = why
		}
		return why != ""
	})
	if slices.ContainsFunc(chosen, func(p peer) bool { return p.script != "" }) {
		version, err := output(exec.CommandContext(ctx, "node", "--version"))
		if err != nil {
			return nil, err
		}
		r.Machine += ", Node " + version
	}
	if err := c.start(ctx, l, chosen); err != nil {
		return nil, err
	}
	if err := c.measure(ctx, l); err != nil {
		return nil, err
	}
	for _, s := range c.contenders {
		result, err := s.finish(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		r.Servers = append(r.Servers, result)
	}
	for _, p := range chosen {
		r.compare(governedName(p.rival()), p.name)
	}
	return r, nil
}

func governedName(p protocol) string {
	if p == mcp2026 {
		return "countersign_2026"
	}
	return "countersign"
}

// start runs the peers, and one Countersign for each revision that is needed.
func (c *comparison) start(ctx context.Context, l *lab, chosen []peer) error {
	binary, err := l.build(ctx, product)
	if err != nil {
		return err
	}
	revisions := []protocol{mcp2025}
	if slices.ContainsFunc(chosen, func(p peer) bool { return p.rival() == mcp2026 }) {
		revisions = append(revisions, mcp2026)
	}
	for _, p := range revisions {
		d, err := l.deploy(ctx, binary)
		if err != nil {
			return err
		}
		c.contenders = append(c.contenders, &contender{name: governedName(p), protocol: p, deployment: d, load: newLoad(d.process, orderCalls(p), l.entra.userTokens)})
	}
	for _, p := range chosen {
		server, err := l.startPeer(ctx, p)
		if err != nil {
			return err
		}
		callers := newLoad(server, orderCalls(p.protocol), nil)
		if p.mode == withSessions {
			if err := callers.openSessions(ctx); err != nil {
				return err
			}
		}
		c.contenders = append(c.contenders, &contender{name: p.name, protocol: p.protocol, load: callers})
	}
	return nil
}

// measure loads one server at a time. Each round starts with another, so that
// drift in the machine's speed falls on all alike.
func (c *comparison) measure(ctx context.Context, l *lab) error {
	for _, s := range c.contenders {
		// The warm-up goes on until every user and every order has been seen.
		for s.load.sent.Load() < orderCount {
			if _, err := s.sample(ctx, l, connections, warmUp); err != nil {
				return err
			}
		}
	}
	for round := range c.rounds {
		fmt.Fprintf(os.Stderr, "round %d of %d\n", round+1, c.rounds)
		for i := range c.contenders {
			s := c.contenders[(round+i)%len(c.contenders)]
			busy, err := s.sample(ctx, l, connections, c.duration)
			if err != nil {
				return err
			}
			quiet, err := s.sample(ctx, l, 1, c.duration/quietShare)
			if err != nil {
				return err
			}
			s.busy, s.quiet = append(s.busy, busy), append(s.quiet, quiet)
		}
	}
	return nil
}

// sample fails unless each answer took exactly one request to the ERP.
func (s *contender) sample(ctx context.Context, l *lab, connections int, d time.Duration) (sample, error) {
	before, err := l.erpRequests(ctx)
	if err != nil {
		return sample{}, err
	}
	result, err := s.load.run(ctx, connections, d)
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w", s.name, err)
	}
	after, err := l.erpRequests(ctx)
	if err == nil && after-before != len(result.latencies) {
		err = fmt.Errorf("%s gave %d answers from %d ERP requests", s.name, len(result.latencies), after-before)
	}
	return result, err
}

// finish stops the server, and fails unless a governed one has recorded every answer.
func (s *contender) finish(ctx context.Context) (r serverResult, err error) {
	r = serverResult{Name: s.name, Protocol: s.protocol, Busy: summarise(s.busy), Quiet: summarise(s.quiet), Answers: int(s.load.sent.Load())}
	if r.PeakMegabytes, err = s.load.server.peakMegabytes(); err != nil {
		return r, err
	}
	if s.load.server.stop(); s.deployment == nil {
		return r, nil
	}
	if r.AuditRecords, err = s.deployment.auditedCalls(ctx); err == nil && r.AuditRecords != r.Answers {
		err = fmt.Errorf("the audit log has %d records for %d answers", r.AuditRecords, r.Answers)
	}
	return r, err
}
