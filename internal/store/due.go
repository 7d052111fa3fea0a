package store

import (
	"context"
	"errors"
	"time"

	"countersign/internal/config"
)

// Work says that something needs attention from a given time on.
type Work struct {
	Tenant config.TenantID
	Kind   string
	ID     string
	At     time.Time
}

func (w *Work) fields() []any { return []any{&w.Tenant, &w.Kind, &w.ID, (*millis)(&w.At)} }

// Schedule says when something is next due. The zero time means never.
func (t *Tx) Schedule(kind, id string, at time.Time) (err error) {
	if at.IsZero() {
		_, err = t.exec(`DELETE FROM due WHERE tenant = $1 AND kind = $2 AND id = $3`, kind, id)
		return err
	}
	_, err = t.exec(`INSERT INTO due (tenant, kind, id, due_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, kind, id) DO UPDATE SET due_at = excluded.due_at`, kind, id, at.UnixMilli())
	return err
}

// Lease puts w off until the given time, and reports false if someone else
// has moved it first. Work whose holder dies simply falls due again.
func (t *Tx) Lease(w Work, until time.Time) (bool, error) {
	return t.exec(`UPDATE due SET due_at = $5 WHERE tenant = $1 AND kind = $2 AND id = $3 AND due_at = $4`,
		w.Kind, w.ID, w.At.UnixMilli(), until.UnixMilli())
}

// Due returns the work that is due by now, of one kind and of the kinds below
// it, as "notice/mail" is below "notice". It takes the oldest perLane items of
// each tenant and kind, so that one backlog hides nobody else's.
func (db *DB) Due(ctx context.Context, kind string, now time.Time, perLane int) ([]Work, error) {
	ctx, cancel := db.reader.limit(ctx)
	defer cancel()
	return scanAll[Work](db.reader.QueryContext(ctx, `SELECT tenant, kind, id, due_at FROM (
			SELECT *, row_number() OVER (PARTITION BY tenant, kind ORDER BY due_at) AS place FROM due
			WHERE (kind = $1 OR kind LIKE $4) AND due_at <= $2
		) AS ranked WHERE place <= $3 ORDER BY due_at`, kind, now.UnixMilli(), perLane, kind+"/%"))
}

// Ping reports whether the database answers. After a write that it failed, as on
// a full disk, it must also have taken one again.
func (db *DB) Ping(ctx context.Context) error {
	if db.unwritable.Load() {
		// No tenant can have this id, so the trial waits behind no tenant's writes.
		err := db.Write(ctx, "_ping", func(tx *Tx) error {
			return errors.Join(tx.Schedule("ping", "", time.UnixMilli(0)), tx.Schedule("ping", "", time.Time{}))
		})
		if err == nil {
			db.unwritable.Store(false)
		}
		return err
	}
	_, err := db.Due(ctx, "", time.Time{}, 0)
	return err
}

// Hasten makes the tenant's approved and half-sent proposals due now.
func (t *Tx) Hasten(now time.Time) error {
	_, err := t.exec(`UPDATE due SET due_at = $2 WHERE tenant = $1 AND due_at > $2 AND id IN (
		SELECT id FROM proposals WHERE tenant = $1 AND state IN ('approved', 'executing', 'unknown'))`, now.UnixMilli())
	return err
}
