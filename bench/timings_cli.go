package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"countersign/internal/demo"
)

// shell runs commands, and keeps their times by name. After a failure it does nothing.
type shell struct {
	binary    string
	names     []string
	wall, cpu map[string][]time.Duration
	err       error
}

func (s *shell) note(name string, wall, cpu time.Duration) {
	if s.wall[name] == nil {
		s.names = append(s.names, name)
	}
	s.wall[name], s.cpu[name] = append(s.wall[name], wall), append(s.cpu[name], cpu)
}

// run runs the words of name and then args, and returns the output.
func (s *shell) run(ctx context.Context, name string, args ...string) (out string) {
	if s.err != nil {
		return ""
	}
	cmd, start := exec.CommandContext(ctx, s.binary, append(strings.Fields(name), args...)...), time.Now() //nolint:gosec // Our own program.
	if out, s.err = output(cmd); s.err == nil {
		s.note(name, time.Since(start), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	}
	return out
}

// commands times each that needs no browser and no language model.
func (t *timings) commands(ctx context.Context, rows *bytes.Buffer) error {
	s := &shell{binary: t.binary, wall: map[string][]time.Duration{}, cpu: map[string][]time.Duration{}}
	database, err := t.lab.startPostgreSQL(ctx)
	if errors.Is(err, errNoPostgreSQL) {
		fmt.Fprintln(os.Stderr, "skipped migrate:", err)
	} else if err != nil {
		return err
	}
	for run := range t.fewRuns() {
		scratch := filepath.Join(t.lab.dir, fmt.Sprint("cli-", run))
		if err := os.Mkdir(scratch, 0o700); err != nil {
			return err
		}
		t.besideDemo(ctx, s, scratch)
		t.onNewDemo(ctx, s, demo.Folder(filepath.Join(scratch, "demo")))
		s.run(ctx, "init", "--dir", scratch, "--public-url", "https://countersign.example", "--erp-url", "https://erp.example", "--company", "usmf=USD",
			"--tenant-id", directoryID, "--operator", directoryOf(1), "--api-client-id", apiClient, "--console-client-id", demo.ConsoleClient, "--cli-client-id", agentClient)
		if database != "" {
			s.run(ctx, "migrate", "--owner", strings.Replace(database, applicationRole, ownerRole, 1))
		}
		s.run(ctx, "demo tour")
	}
	rows.WriteString("command\tp50 ms\tCPU ms\n")
	for _, name := range s.names {
		fmt.Fprintf(rows, "%s\t%.0f\t%.0f\n", name, median(s.wall[name]), median(s.cpu[name]))
	}
	return s.err
}

// besideDemo runs commands on the demo whose tools have been timed.
func (t *timings) besideDemo(ctx context.Context, s *shell, scratch string) {
	config, gulf := "--config="+t.demo.folder.Path(demo.ConfigFile), "--tenant="+toolTenant
	token, export := "--token="+t.info.Tenants[toolTenant].Tokens["controller"], filepath.Join(scratch, "audit.jsonl")
	s.run(ctx, "version")
	s.run(ctx, "call", "--url", t.info.MCPURL, token)
	s.run(ctx, "call get_sales_order_status", "order_number=SO-1002", "--url", t.info.MCPURL, token)
	s.run(ctx, "check", config)
	s.run(ctx, "check --live", config, token)
	s.run(ctx, "policy explain", config, gulf, "--app-role=clerk", "--tool=propose_purchase_order", "--amount=12000")
	s.run(ctx, "tools lint", config)
	s.run(ctx, "tools new", "RebateAgreements", config, gulf)
	key := s.run(ctx, "audit key", config)
	log := s.run(ctx, "audit export", config, gulf)
	s.err = errors.Join(s.err, os.WriteFile(export, []byte(log+"\n"), 0o600))
	s.run(ctx, "audit verify", export, "--key", key)
	today := time.Now().UTC().Format(time.DateOnly)
	s.run(ctx, "audit pack", config, gulf, "--from", today, "--to", today)
	s.run(ctx, "audit reconcile", config, gulf, token)
	s.run(ctx, "freeze set", config, gulf, "--reason=Timing")
	s.run(ctx, "freeze list", config, gulf)
	s.run(ctx, "freeze lift", config, gulf)
	s.run(ctx, "backup", filepath.Join(scratch, "backup.db"), config)
	for _, verdict := range []string{"approve", "reject"} {
		// A rejected order cannot be proposed again, so each has its own number of lines.
		id, err := t.pendingOrder(ctx, 3+len(s.wall["demo approve"])+len(s.wall["demo reject"]))
		s.err = errors.Join(s.err, err)
		s.run(ctx, "demo "+verdict, id, "--as=acme/manager", "--data", string(t.demo.folder))
	}
}

// onNewDemo times a demo's start, and then the commands that would spoil a running one.
func (t *timings) onNewDemo(ctx context.Context, s *shell, folder demo.Folder) {
	for _, name := range []string{"demo, until ready", "demo, until ready again"} {
		if s.err == nil {
			s.err = t.startDemo(ctx, s, name, folder)
		}
	}
	config, acme := "--config="+folder.Path(demo.ConfigFile), "--tenant=acme"
	person, backup := "--person="+demo.Organisations[0].ObjectID("manager"), folder.Path("backup.db")
	s.run(ctx, "passkey list", config, acme)
	s.run(ctx, "passkey code", config, acme, person)
	s.run(ctx, "passkey revoke", config, acme, person)
	if s.err == nil {
		_, s.err = output(exec.CommandContext(ctx, t.binary, "backup", backup, config)) //nolint:gosec // Our own program.
	}
	s.run(ctx, "restore", backup, config)
	s.run(ctx, "key promote", s.run(ctx, "key add", config), config)
	if s.err == nil {
		s.err = os.Remove(folder.Path("countersign.key"))
	}
	s.run(ctx, "key new", config)
}

// startDemo waits for demo.json, which a demo writes last, and stops the demo again.
func (t *timings) startDemo(ctx context.Context, s *shell, name string, folder demo.Folder) error {
	addr, err := freeAddress(ctx)
	if err := errors.Join(err, os.RemoveAll(folder.Path("demo.json"))); err != nil {
		return err
	}
	start := time.Now()
	p, err := t.lab.start(ctx, addr, nil, t.binary, "demo", "--listen", addr, "--data", string(folder))
	if err != nil {
		return err
	}
	defer p.stop()
	err = eventually(ctx, func() error { _, err := folder.Info(); return err })
	wall := time.Since(start)
	cpu, cpuErr := p.cpu()
	s.note(name, wall, cpu)
	return errors.Join(err, cpuErr)
}
