package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"countersign/internal/audit"
	"countersign/internal/config"
)

// watchEvery is how often the configuration's files are read for changes.
const watchEvery = 500 * time.Millisecond

// sources returns a digest of the files that a reload reads.
func sources(cfg *config.Config) [sha256.Size]byte { return watch(cfg)() }

// watch returns [sources] as a function that is cheap enough to poll. It leaves out
// the server's certificate and federated tokens, which are followed as they are used.
func watch(cfg *config.Config) func() [sha256.Size]byte {
	named := append(cfg.SecretFiles(), cfg.Path, cfg.PolicyFile, cfg.KeyFile, cfg.Outbound.CAFile)
	return func() [sha256.Size]byte {
		paths := slices.Clone(named)
		for _, t := range cfg.Tenants {
			for _, pattern := range t.ToolFiles {
				matches, _ := filepath.Glob(pattern) // Loading has refused a bad pattern.
				paths = append(paths, matches...)
			}
		}
		slices.Sort(paths)
		digest := sha256.New()
		for _, path := range slices.Compact(paths) {
			// Size and time, since a large installation's files are not worth reading twice a second.
			_, _ = fmt.Fprintln(digest, path, stampOf(path))
		}
		return [sha256.Size]byte(digest.Sum(nil))
	}
}

// awaitSuccessor returns an app built from changed files, or nil once ctx ends.
// Files that do not load leave a in force.
func (a *App) awaitSuccessor(ctx context.Context) *App {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	current := watch(a.Book.Config)
	for tried, last := a.sources, a.sources; a.opts.Reload != nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		// Half a file can be valid and lack the strictest rule, so it must have stopped changing.
		if now := current(); now != last {
			last = now
		} else if now != tried {
			tried = now
			next, err := a.successor(ctx)
			if err == nil {
				return next
			}
			a.opts.Logger.ErrorContext(ctx, "the changed configuration is refused, and the old one stays in force", "error", err)
			a.report(ctx, a.recordAll(ctx, func(*config.Tenant) *audit.Record {
				// The cause may be another tenant's business.
				return &audit.Record{Event: "policy.refused", Outcome: "invalid_input", Detail: "A changed configuration did not load, and the old one stays in force. The server's log has the cause."}
			}))
		}
	}
	<-ctx.Done()
	return nil
}

// successor builds everything anew but the database connections.
func (a *App) successor(ctx context.Context) (*App, error) {
	cfg, err := a.opts.Reload()
	if err != nil {
		return nil, err
	}
	if old := a.Book.Config; cfg.Listen != old.Listen || cfg.MetricsListen != old.MetricsListen || cfg.Database != old.Database {
		return nil, errors.New("listen, metrics_listen and database change only with a restart")
	}
	book, err := bookOn(a.Book.DB, cfg, a.opts.Now)
	if err != nil {
		return nil, err
	}
	book.Log.Succeed(a.Book.Log)
	next, err := assemble(ctx, book, a.opts)
	if err != nil {
		return nil, err
	}
	return next, next.recordPolicy(ctx)
}

// recordPolicy puts in each tenant's log who may do what from now on.
func (a *App) recordPolicy(ctx context.Context) error {
	return a.recordAll(ctx, func(t *config.Tenant) *audit.Record {
		text, err := yaml.Marshal(map[string]any{
			"grants": t.Grants, "agents": t.Agents, "write_tools": t.WriteTools,
			"approval_rules": t.ApprovalRules, "bank_change": t.BankChange, "split_window": t.SplitWindow,
		})
		r := &audit.Record{Event: "policy.loaded", Policy: &audit.Policy{Version: a.Book.Policy.Version()}, Detail: string(text)}
		r.Fail(err)
		return r
	})
}

func (a *App) recordAll(ctx context.Context, record func(*config.Tenant) *audit.Record) error {
	for id, t := range a.Book.Config.Tenants {
		if err := a.Book.Log.Append(ctx, id, record(t)); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) report(ctx context.Context, err error) {
	if err != nil {
		a.opts.Logger.ErrorContext(ctx, "cannot write the audit log", "error", err)
	}
}
