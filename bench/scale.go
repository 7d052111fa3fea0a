package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/proposal"
)

// scale measures the governed read in harder settings, each beside a new server on SQLite.
type scale struct {
	*lab
	rounds, tenants, records int
	duration                 time.Duration
	binary                   string
}

func scaleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "scale", Short: "Load a governed read on a slow disk, PostgreSQL, many tenants and a full log", Args: cobra.NoArgs}
	var (
		s     scale
		names []string
	)
	for _, each := range settings {
		names = append(names, each.name)
	}
	cmd.Flags().IntVar(&s.rounds, "rounds", 7, "how often each server is measured")
	cmd.Flags().DurationVar(&s.duration, "duration", time.Second, "how long each server is loaded in a round")
	cmd.Flags().IntVar(&s.tenants, "tenants", 1000, "how many tenants many_tenants has")
	cmd.Flags().IntVar(&s.records, "records", 1_000_000, "how many records full_log starts with")
	only := cmd.Flags().StringSlice("only", names, "the settings to measure")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if min(s.rounds, s.tenants, s.records) < 1 || s.duration <= 0 {
			return errors.New("--rounds, --duration, --tenants and --records must be above zero")
		}
		if slices.ContainsFunc(*only, func(name string) bool { return !slices.Contains(names, name) }) {
			return fmt.Errorf("--only takes %s", strings.Join(names, ", "))
		}
		return withLab(cmd.Context(), func(l *lab) error {
			s.lab = l
			return s.run(cmd.Context(), cmd.OutOrStdout(), *only)
		})
	}
	return cmd
}

func (s *scale) run(ctx context.Context, out io.Writer, only []string) (err error) {
	if s.binary, err = s.build(ctx, product); err != nil {
		return err
	}
	rows := bytes.NewBufferString("setting\tcalls/s\trange\tratio\tCPU µs/call\tp50 ms\tp99 ms\t1-conn p50 ms\tpeak MB\tstart-up ms\tidle CPU %\n")
	for _, each := range settings {
		if !slices.Contains(only, each.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, each.name)
		started := len(s.cleanups)
		err := s.compare(ctx, each, rows)
		s.cleanUpFrom(started)
		if errors.Is(err, errNoPostgreSQL) {
			fmt.Fprintf(os.Stderr, "skipped %s: %v\n", each.name, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", each.name, err)
		}
	}
	if _, err := fmt.Fprintf(out, "get_sales_order_status: %d connections, %d rounds of %s; %d tenants in many_tenants, %d records in full_log\n%s\n\n",
		connections, s.rounds, s.duration, s.tenants, s.records, newReport(0, 0).Machine); err != nil {
		return err
	}
	return align(out, rows)
}

// compare adds a row for the setting, and one for its baseline.
func (s *scale) compare(ctx context.Context, each setting, rows *bytes.Buffer) error {
	varied, err := each.start(s, ctx)
	if err != nil {
		return err
	}
	baseline, err := contend(s.deploy(ctx, s.binary))
	if err != nil {
		return err
	}
	varied.name, baseline.name = each.name, "  baseline"
	c := comparison{rounds: s.rounds, duration: s.duration, contenders: []*contender{varied, baseline}}
	var before [2]int64
	for i, server := range c.contenders {
		if before[i], err = server.deployment.records(ctx); err != nil {
			return err
		}
	}
	if err := c.measure(ctx, s.lab); err != nil {
		return err
	}
	if p50 := summarise(varied.quiet).P50Millis; p50 < each.delay.Seconds()*1e3 {
		return fmt.Errorf("a call took %.2f ms, so commits were not delayed", p50)
	}
	for i, server := range c.contenders {
		after, err := server.deployment.records(ctx)
		if answers := server.load.sent.Load(); err == nil && after-before[i] != answers {
			err = fmt.Errorf("%s: the audit log grew by %d records for %d answers", server.name, after-before[i], answers)
		}
		if err := errors.Join(err, server.writeRow(rows, summarise(baseline.busy))); err != nil {
			return err
		}
	}
	return nil
}

// contend gives a deployment that has just started the comparison's load.
func contend(d *deployment, err error) (*contender, error) {
	if err != nil {
		return nil, err
	}
	return &contender{protocol: mcp2025, deployment: d, load: newLoad(d.process, orderCalls(mcp2025), d.entra.userTokens)}, nil
}

// records counts the audit records of all tenants.
func (d *deployment) records(ctx context.Context) (sum int64, _ error) {
	err := d.withBook(ctx, func(book *proposal.Book) error {
		for id := range book.Config.Tenants {
			n, err := book.Log.Size(ctx, id)
			if err != nil {
				return err
			}
			sum += n
		}
		return nil
	})
	return sum, err
}

// writeRow gives the CPU time of all replicas, and the memory of the first.
func (s *contender) writeRow(rows *bytes.Buffer, baseline figures) error {
	const rest = time.Second
	before, beforeErr := s.load.cpu()
	time.Sleep(rest)
	after, afterErr := s.load.cpu()
	peak, err := s.load.server.peakMegabytes()
	b := summarise(s.busy)
	fmt.Fprintf(rows, "%s\t%.0f\t%.0f-%.0f\t%.2f×\t%.0f\t%.2f\t%.2f\t%.3f\t%.0f\t%d\t%d\n", s.name, b.CallsPerSecond, slices.Min(b.Rounds), slices.Max(b.Rounds),
		b.over(baseline), b.CPUMicros, b.P50Millis, b.P99Millis, summarise(s.quiet).P50Millis,
		peak, s.deployment.startUp.Milliseconds(), 100*(after-before)/rest)
	return errors.Join(beforeErr, afterErr, err)
}
