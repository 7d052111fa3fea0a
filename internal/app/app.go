// Package app wires Countersign's parts together, by hand, and runs them.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"countersign/internal/config"
	"countersign/internal/console"
	"countersign/internal/events"
	"countersign/internal/execution"
	"countersign/internal/gate"
	"countersign/internal/mcpserver"
	"countersign/internal/proposal"
	"countersign/internal/telemetry"
)

// Options are what a configuration file cannot say.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// Reload reads the configuration again after its files have changed.
	Reload func() (*config.Config, error)
	// Manual leaves background work undone until a test drains it.
	Manual bool
	// Demo adds the demo's conveniences to the console, and Mount its simulators
	// to the routes. `serve` sets neither.
	Demo  *console.Demo
	Mount func(*http.ServeMux)

	// telemetry is started once, and handed from each app to its successor.
	telemetry *telemetry.Telemetry
}

// App is Countersign under one version of its configuration. A reload replaces
// it whole, so nothing in it needs to cope with change.
type App struct {
	Book     *proposal.Book
	Executor *execution.Executor
	Gate     *gate.Gate
	// Mux serves MCP, the console, business events and the health endpoints.
	Mux *http.ServeMux

	opts    Options
	edition edition
	// logger is for the parts that meet business data, which their errors may quote.
	logger *slog.Logger

	transport *http.Transport
	// work runs in the background until its context ends.
	work []func(context.Context)
}

// Open assembles a server. It reaches no network, and refuses to start without
// an audit log that it can extend.
func Open(ctx context.Context, cfg *config.Config, o Options) (*App, error) {
	e := editionOf(cfg)
	book, err := openBook(ctx, cfg, o.Now)
	if err != nil {
		return nil, err
	}
	var a *App
	if err = checkRole(ctx, book.DB, o); err == nil {
		o.telemetry, err = startTelemetry(ctx, cfg, o)
	}
	if err == nil {
		a, err = assemble(ctx, book, e, o)
	}
	if err == nil {
		err = a.recordPolicy(ctx)
	}
	if err != nil {
		o.telemetry.Close()
		return nil, errors.Join(err, book.DB.Close())
	}
	a.watchBacklog(ctx)
	return a, nil
}

func assemble(ctx context.Context, book *proposal.Book, e edition, o Options) (*App, error) {
	cfg := book.Config
	for id := range cfg.Tenants {
		if err := book.Log.Check(ctx, id); err != nil {
			return nil, fmt.Errorf("check that %s belongs to this database: %w", cfg.KeyFile, err)
		}
	}
	out, err := Connect(cfg, o.Now)
	if err != nil {
		return nil, err
	}
	a := &App{Book: book, opts: o, logger: telemetry.Redacting(o.Logger), edition: e, Mux: http.NewServeMux(), transport: out.transport}
	parts := gate.Parts{Book: book, Providers: out.Providers, Broker: out.Broker, ERPs: out.ERPs, Logger: a.logger}
	if parts.Tools, parts.Declared, err = Tools(book); err != nil {
		return nil, err
	}
	if a.Gate, err = gate.New(parts); err != nil {
		return nil, err
	}
	a.Executor = &execution.Executor{Book: book, Broker: out.Broker, ERPs: out.ERPs, Logger: a.logger}
	a.work = append(a.work, a.Executor.Run)
	a.wireEvidence(out)
	err = errors.Join(a.route(out), a.wireNotices(out))
	a.wireTelemetry()
	return a, err
}

func (a *App) route(out *Outside) error {
	cfg, o := a.Book.Config, a.opts
	pages, err := console.New(console.Options{Config: cfg, Gate: a.Gate, Providers: out.Providers, Ring: a.Book.Ring, Now: o.Now, Logger: a.logger, Demo: o.Demo})
	if err != nil {
		return err
	}
	mcpserver.Mount(a.Mux, cfg, a.Gate, Version(), a.logger, o.telemetry)
	a.Mux.Handle("/console", o.telemetry.Handler(pages))
	a.Mux.Handle("/console/", o.telemetry.Handler(pages))
	a.Mux.Handle("GET /{$}", http.RedirectHandler("/console", http.StatusSeeOther))
	a.Mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { plain(w, http.StatusOK, "alive") })
	a.Mux.HandleFunc("GET /readyz", a.ready)
	if o.Mount != nil {
		o.Mount(a.Mux)
	}
	return events.Mount(a.Mux, a.Gate, a.logger)
}

// Close releases what Open took.
func (a *App) Close() error {
	a.opts.telemetry.Close()
	a.transport.CloseIdleConnections()
	return a.Book.DB.Close()
}
