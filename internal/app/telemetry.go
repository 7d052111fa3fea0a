package app

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"countersign/internal/config"
	"countersign/internal/proposal"
	"countersign/internal/store"
	"countersign/internal/telemetry"
)

func startTelemetry(ctx context.Context, cfg *config.Config, o Options) (*telemetry.Telemetry, error) {
	return telemetry.Start(ctx, telemetry.Options{
		Service: "countersign", Version: Version(), Prometheus: cmp.Or(cfg.MetricsListen, telemetry.PrometheusAddress()), Logger: o.Logger,
	})
}

func traced(next http.RoundTripper, t *config.Tenant) http.RoundTripper {
	transport := telemetry.ERPTransport{Next: next}
	for _, api := range t.APIs {
		if root, err := url.Parse(api.URL); err == nil { // No request can be made to any other.
			transport.APIs = append(transport.APIs, root)
		}
	}
	return transport
}

// wireTelemetry comes after all that adds background work. The gauges follow a
// new configuration only once it is in force, which is when its work starts.
func (a *App) wireTelemetry() {
	t := a.opts.telemetry
	for i, work := range a.work {
		a.work[i] = func(ctx context.Context) { work(t.In(ctx)) }
	}
	a.work = append(a.work, a.watchBacklog)
}

func (a *App) watchBacklog(ctx context.Context) { a.opts.telemetry.Watch(ctx, a.backlog) }

// backlog includes the states that nothing is in, so that their gauges fall to zero.
func (a *App) backlog(ctx context.Context) (all []telemetry.Backlog, err error) {
	states := proposal.Names(proposal.OpenStates...)
	for tenant := range a.Book.Config.Tenants {
		err = errors.Join(err, a.Book.DB.Read(ctx, tenant, func(tx *store.Tx) error {
			stored, err := tx.Backlogs(states)
			if err != nil {
				return err
			}
			for _, state := range states {
				b := telemetry.Backlog{Tenant: tenant, State: state}
				if i := slices.IndexFunc(stored, func(s store.Backlog) bool { return s.State == state }); i >= 0 {
					b.Count, b.Age = stored[i].Count, a.opts.Now().Sub(stored[i].Oldest)
				}
				all = append(all, b)
			}
			return nil
		}))
	}
	return all, err
}
