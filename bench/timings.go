package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/demo"
)

// timings times everything that a person or an agent waits for, one thing at a time, on the demo.
type timings struct {
	lab        *lab
	demo       *office
	info       demo.Info
	binary     string
	runs, size int
}

func timingsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "timings", Short: "Time every tool, an approval, the other console pages and the CLI", Args: cobra.NoArgs}
	var t timings
	cmd.Flags().IntVar(&t.runs, "runs", 25, "how often each call is timed; a command or an approval runs a fifth as often")
	cmd.Flags().IntVar(&t.size, "size", 100, "the lines or matches of a large case, which has ten times as many transactions")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if t.runs < 1 || t.runs > 99 || t.size < 2 || t.size > 200 {
			return errors.New("--runs must be from 1 to 99, and --size from 2 to 200")
		}
		ctx := cmd.Context()
		return withLab(ctx, func(l *lab) (err error) {
			t.lab = l
			if t.demo, err = l.openOffice(ctx); err != nil {
				return err
			}
			if t.binary, err = l.build(ctx, product); err != nil {
				return err
			}
			if t.info, err = t.demo.folder.Info(); err != nil {
				return err
			}
			cmd.Printf("The demo on SQLite, %d runs of each call, %d of each approval and command\n%s\n", t.runs, t.fewRuns(), newReport(0, 0).Machine)
			// A part that fails does not hide the figures of the others.
			for _, part := range []func(context.Context, *bytes.Buffer) error{t.approvals, t.tools, t.pages, t.commands} {
				rows := bytes.NewBufferString("\n")
				err = errors.Join(err, part(ctx, rows), align(cmd.OutOrStdout(), rows))
			}
			return err
		})
	}
	return cmd
}

func (t *timings) fewRuns() int { return (t.runs + 4) / 5 }

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

// pages times those that `bench console` leaves out, once the tools have made their proposals and records.
func (t *timings) pages(ctx context.Context, rows *bytes.Buffer) error {
	rows.WriteString("page\tfirst ms\tp50 ms\tCPU ms\tbytes\n")
	var failures error
	today := time.Now().UTC().Format(time.DateOnly)
	for _, v := range []visit{
		{name: "choice of organisation", path: "/console"},
		{name: "welcome", path: "/console/" + toolTenant},
		{name: "tools", who: "controller", path: "/tools"},
		{name: "passkeys", who: "manager", path: "/passkeys"},
		{name: "passkeys, the operator's", who: "operator", path: "/passkeys"},
		{name: "delegations", who: "manager", path: "/delegations"},
		{name: "operations", who: "operator", path: "/operations"},
		{name: "audit search", who: "auditor", path: "/audit"},
		{name: "audit search, one tool", who: "auditor", path: "/audit?tool=propose_journal_entry"},
		{name: "audit record", who: "auditor", path: "/audit/records/1"},
		{name: "audit download, CSV", who: "auditor", path: "/audit/export/records.csv?tool=get_sales_order_status"},
		{name: "evidence pack, all made so far", who: "auditor", path: "/audit/pack?from=" + today + "&to=" + today},
	} {
		if err := t.page(ctx, rows, v); err != nil {
			failures = errors.Join(failures, fmt.Errorf("page %s: %w", v.name, err))
		}
	}
	return failures
}

func (t *timings) page(ctx context.Context, rows *bytes.Buffer, v visit) (err error) {
	t.demo.people[v.who] = &demo.Visitor{HTTP: http.DefaultClient, Home: strings.TrimSuffix(t.info.ConsoleURL, "/console")}
	if v.who != "" {
		if t.demo.people[v.who], err = t.demo.folder.Visit(ctx, toolTenant, v.who); err != nil {
			return err
		}
	}
	times, cpu, err := t.demo.time(ctx, v, t.runs)
	if err != nil {
		return err
	}
	_, page, err := t.demo.people[v.who].Get(ctx, v.path)
	fmt.Fprintf(rows, "%s\t%.1f\t%.1f\t%.1f\t%d\n", v.name, millis(times[0]), median(times), millis(cpu), len(page))
	return err
}

// median is in milliseconds.
func median(times []time.Duration) float64 {
	return summarise([]sample{{elapsed: time.Second, latencies: times}}).P50Millis
}
