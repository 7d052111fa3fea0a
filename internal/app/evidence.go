package app

import (
	"context"
	"time"

	"countersign/internal/config"
	"countersign/internal/evidence"
)

func (a *App) wireEvidence(out *Outside) {
	a.work = append(a.work, func(ctx context.Context) {
		a.Book.Log.KeepIndexed(ctx, func(tenant config.TenantID, err error) {
			a.logger.ErrorContext(ctx, "cannot index the audit log", "tenant", tenant, "error", err)
		})
	})
	publisher := &evidence.Publisher{Book: a.Book, HTTP: out.HTTP, Logger: a.logger}
	for _, t := range a.Book.Config.Tenants {
		if t.Checkpoints != nil {
			a.work = append(a.work, func(ctx context.Context) { a.publish(ctx, publisher, t) })
		}
	}
}

// publish pauses between its turns, and for longer after a failure.
func (a *App) publish(ctx context.Context, publisher *evidence.Publisher, t *config.Tenant) {
	for ctx.Err() == nil {
		wait := min(t.Checkpoints.Every/10, time.Minute)
		if err := publisher.Publish(ctx, t); err != nil && ctx.Err() == nil {
			a.logger.ErrorContext(ctx, "cannot publish a checkpoint", "tenant", t.ID, "error", err)
			wait = time.Minute
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}
