package app

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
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
		current     = watch(a.Book.Config)
		last, tried = a.edition, a.edition
		told        = map[config.TenantID]edition{}
		retry       <-chan time.Time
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
		a.refuse(ctx, tried, err, told)
		retry = time.After(retryEvery)
	}
	<-ctx.Done()
	return nil
}

// refuse records that e did not load, once for each tenant. told has the edition that each one's log last took.
func (a *App) refuse(ctx context.Context, e edition, cause error, told map[config.TenantID]edition) {
	tell := sync.OnceFunc(func() {
		a.opts.Logger.ErrorContext(ctx, "the changed configuration is refused, and the old one stays in force", "error", cause)
	})
	for id := range a.Book.Config.Tenants {
		if told[id] == e {
			continue
		}
		tell()
		// The cause may be another tenant's business.
		r := &audit.Record{Event: "policy.refused", Outcome: "invalid_input", Detail: "A changed configuration did not load, and the old one stays in force. The server's log has the cause."}
		if err := a.Book.Log.Append(ctx, id, r); err != nil {
			a.opts.Logger.ErrorContext(ctx, "cannot write the audit log", "tenant", id, "error", err)
		} else {
			told[id] = e
		}
	}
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
	for id, t := range a.Book.Config.Tenants {
		text, err := yaml.Marshal(map[string]any{
			"grants": t.Grants, "agents": t.Agents, "write_tools": t.WriteTools,
			"approval_rules": t.ApprovalRules, "bank_change": t.BankChange, "split_window": t.SplitWindow,
		})
		r := &audit.Record{Event: "policy.loaded", Policy: &audit.Policy{Version: a.Book.Policy.Version()}, Detail: string(text)}
		r.Fail(err)
		if err := a.Book.Log.Append(ctx, id, r); err != nil {
			return err
		}
	}
	return nil
}
