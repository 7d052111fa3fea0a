// Package store is the database. It knows rows, and nothing of their meaning.
//
// Queries are methods on a [Tx], which is bound to one tenant and supplies that
// tenant as parameter $1, so a query cannot leave it out by accident. Each
// query is written once, in SQL that SQLite and PostgreSQL share.
//
// The write transactions of one tenant run one at a time. A read followed by a
// write inside [DB.Write] is therefore a compare-and-swap.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"

	"countersign/internal/config"
	"countersign/internal/fault"
)

//go:embed migrations
var migrations embed.FS

// OpenPool is how the store reaches a driver. Tests replace it, to make commits fail.
var OpenPool = sql.Open

// DB is an open database. It is safe for concurrent use.
type DB struct {
	writer, reader *pool
	postgres       bool
	// write runs a write transaction, once it is the tenant's turn.
	write func(context.Context, config.TenantID, func(*Tx) error) error
	// turns holds, for each tenant, a channel that is full while this process writes.
	turns sync.Map
	// unwritable is set by a write that found something unavailable, until [DB.Ping] has written again.
	unwritable atomic.Bool
}

// pool is the connections for one kind of transaction.
type pool struct {
	*sql.DB
	// begin returns the statements that start a tenant's transaction.
	begin func(config.TenantID) string
	// patience bounds each wait for the database. Zero means no bound.
	patience time.Duration
}

// Open opens the database at a PostgreSQL URL, which [Migrate] must have set up,
// or the SQLite file at a path, which it creates and migrates if need be.
func Open(ctx context.Context, where string) (*DB, error) {
	if config.IsPostgreSQL(where) {
		return openPostgreSQL(ctx, where)
	}
	return openSQLite(ctx, where)
}

func (p *pool) open(driverName, dsn string, size int) (err error) {
	if p.DB, err = OpenPool(driverName, dsn); err == nil {
		p.SetMaxOpenConns(size)
		p.SetMaxIdleConns(size)
	}
	return err
}

func (p *pool) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if p.patience == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, p.patience)
}

func migrator(dialect goose.Dialect, db *sql.DB, options ...goose.ProviderOption) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(dialect, db, files, options...)
}

func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB, options ...goose.ProviderOption) error {
	p, err := migrator(dialect, db, options...)
	if err != nil {
		return err
	}
	if _, err := p.Up(ctx); err != nil {
		return err
	}
	have, know, err := p.GetVersions(ctx)
	if err != nil {
		return err
	}
	return checkVersion(have, know)
}

// ErrNotMigrated is in the chain of the error for a database that needs [Migrate].
var ErrNotMigrated = errors.New("run `countersign migrate`")

func checkVersion(have, know int64) error {
	switch {
	case have > know:
		return fmt.Errorf("its schema is version %d, and this release knows only %d; run a newer Countersign", have, know)
	case have < know:
		return fmt.Errorf("its schema is version %d, and this release needs %d; %w", have, know, ErrNotMigrated)
	}
	return nil
}

// Close closes the database.
func (db *DB) Close() error { return errors.Join(db.reader.Close(), db.writer.Close()) }

// Read runs fn on a consistent snapshot of the tenant's rows.
func (db *DB) Read(ctx context.Context, tenant config.TenantID, fn func(*Tx) error) error {
	return db.reader.transact(ctx, tenant, fn)
}

// Write runs fn and commits what it did, durably, unless it or one of its
// statements fails. If Write itself fails, the commit may or may not have happened.
//
// A caller that goes away does not interrupt it, since that could only turn a
// known outcome into an unknown one.
func (db *DB) Write(ctx context.Context, tenant config.TenantID, fn func(*Tx) error) error {
	err := db.writeInTurn(context.WithoutCancel(ctx), tenant, fn)
	if fault.Is(err, fault.Unavailable) {
		db.unwritable.Store(true)
	}
	return err
}

func (db *DB) writeInTurn(ctx context.Context, tenant config.TenantID, fn func(*Tx) error) error {
	// Writers queue here and not in the database, so that one tenant's queue
	// cannot hold every connection.
	stored, _ := db.turns.LoadOrStore(tenant, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	waiting, cancel := db.writer.limit(ctx)
	defer cancel()
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		return db.write(ctx, tenant, fn)
	case <-waiting.Done():
		return unavailable(waiting.Err())
	}
}

// transact spells out BEGIN and COMMIT, since [sql.Tx] would cost PostgreSQL a
// further round trip to name the tenant.
func (p *pool) transact(ctx context.Context, tenant config.TenantID, fn func(*Tx) error) error {
	waiting, cancel := p.limit(ctx)
	defer cancel()
	conn, err := p.Conn(waiting)
	if err != nil {
		return unavailable(err)
	}
	committed := false
	defer func() { p.release(ctx, conn, committed) }()
	t := &Tx{ctx: ctx, pool: p, conn: conn, tenant: tenant}
	if _, err := t.run(p.begin(tenant)); err != nil {
		return err
	}
	if err := fn(t); err != nil {
		return err
	}
	// PostgreSQL would answer COMMIT with success, and roll back.
	if t.failure != nil {
		return t.failure
	}
	_, err = t.run("COMMIT")
	committed = err == nil
	return err
}

// release gives a connection back, or drops it if a transaction may still be open on it.
func (p *pool) release(ctx context.Context, conn *sql.Conn, committed bool) {
	if !committed {
		ctx, cancel := p.limit(context.WithoutCancel(ctx))
		defer cancel()
		if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn })
		}
	}
	_ = conn.Close() // Fails only if it has been dropped.
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.Unavailable,
		"Countersign cannot use its database, and does nothing that it cannot record. Try again shortly.").Because(err)
}
