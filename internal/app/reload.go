package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/declared"
)

const (
	// watchEvery is how often the configuration's files are read for changes.
	watchEvery = 500 * time.Millisecond
	// retryEvery is how often refused files are tried again, since the cause may have been the database.
	retryEvery = 5 * time.Second
)

// edition tells one state of the configuration's files from another.
type edition struct {
	// own stamps the configuration itself, and named the files that it names.
	own   string
	named [sha256.Size]byte
}

// editionOf must be called before any file that cfg names is read. An edit that
// is saved while they are loaded then counts as a change, and is not missed.
func editionOf(cfg *config.Config) edition {
	e := watch(cfg)()
	e.own = cfg.Stamp
	return e
}

// watch returns a function that gives the edition on disk, and is cheap enough to poll. It
// leaves out the server's certificate and federated tokens, which are followed as they are used.
func watch(cfg *config.Config) func() edition {
	named := append(cfg.SecretFiles(), cfg.PolicyFile, cfg.KeyFile, cfg.Outbound.CAFile)
	return func() edition {
		paths := slices.Clone(named)
		for _, t := range cfg.Tenants {
			files, _ := declared.Files(t.ToolFiles) // Loading reports a bad pattern.
			paths = append(paths, files...)
		}
		slices.Sort(paths)
		digest := sha256.New()
		for _, path := range slices.Compact(paths) {
			// Stamps, since a large installation's files are not worth reading twice a second.
			_, _ = fmt.Fprintln(digest, path, config.StampOf(path))
		}
		return edition{config.StampOf(cfg.Path), [sha256.Size]byte(digest.Sum(nil))}
	}
}

// awaitSuccessor returns an app built from changed files, or nil once ctx ends.
// Files that do not load leave a in force.
func (a *App) awaitSuccessor(ctx context.Context) *App {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	var (
		current               = watch(a.Book.Config)
		last, tried, recorded = a.edition, a.edition, a.edition
		retry                 <-chan time.Time
	)
	for a.opts.Reload != nil {
		select {
		case <-ctx.Done():
			return nil
		case <-retry:
			tried = edition{}
			continue
		case <-tick.C:
		}
		// Half a file can be valid and lack the strictest rule, so it must have stopped changing.
		if now := current(); now != last || now == tried {
			last = now
			continue
		}
		tried = last
		cfg, err := a.opts.Reload()
		if err == nil {
			// Should one of the files that cfg names be refused, it is those that will be mended.
			current, tried = watch(cfg), editionOf(cfg)
			var next *App
			if next, err = a.successor(ctx, cfg, tried); err == nil {
				return next
			}
		}
		if retry = time.After(retryEvery); tried != recorded && a.refuse(ctx, err) {
			recorded = tried
		}
	}
	<-ctx.Done()
	return nil
}

// refuse tells of files that did not load, and reports whether the audit log has it.
func (a *App) refuse(ctx context.Context, cause error) bool {
	a.opts.Logger.ErrorContext(ctx, "the changed configuration is refused, and the old one stays in force", "error", cause)
	err := a.recordAll(ctx, func(*config.Tenant) *audit.Record {
		// The cause may be another tenant's business.
		return &audit.Record{Event: "policy.refused", Outcome: "invalid_input", Detail: "A changed configuration did not load, and the old one stays in force. The server's log has the cause."}
	})
	a.report(ctx, err)
	return err == nil
}

// successor builds everything anew but the database connections.
func (a *App) successor(ctx context.Context, cfg *config.Config, e edition) (*App, error) {
	if old := a.Book.Config; cfg.Listen != old.Listen || cfg.MetricsListen != old.MetricsListen || cfg.Database != old.Database {
		return nil, errors.New("listen, metrics_listen and database change only with a restart")
	}
	book, err := bookOn(a.Book.DB, cfg, a.opts.Now)
	if err != nil {
		return nil, err
	}
	book.Log.Succeed(a.Book.Log)
	next, err := assemble(ctx, book, e, a.opts)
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
