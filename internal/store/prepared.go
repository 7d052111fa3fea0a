package store

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"modernc.org/sqlite"
)

// preparingSQLite names SQLite's driver with each connection keeping its
// statements, as pgx's do. Parsing them again took a quarter of a commit.
const preparingSQLite = "countersign-sqlite"

// maxPrepared is more than all the fixed queries. Filters make others without number.
const maxPrepared = 128

func init() {
	sql.Register(preparingSQLite, preparingDriver{})
	// As durable as fsync, which is kept where this is refused, but it leaves the file's times unwritten.
	_, _ = sqlite.Fdatasync(true)
}

type preparingDriver struct{}

func (preparingDriver) Open(dsn string) (driver.Conn, error) {
	conn, err := new(sqlite.Driver).Open(dsn)
	if err != nil {
		return nil, err
	}
	return &preparingConn{sqliteConn: conn.(sqliteConn), prepared: map[string]statement{}}, nil
}

// sqliteConn is what the driver documents of its connections.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// preparingConn relies on a query's rows being closed before the next
// statement runs, which [scanAll] sees to.
type preparingConn struct {
	sqliteConn
	prepared map[string]statement
}

func (c *preparingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	s, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return s.ExecContext(ctx, args)
}

func (c *preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return s.QueryContext(ctx, args)
}

func (c *preparingConn) statement(ctx context.Context, query string) (statement, error) {
	if s, ok := c.prepared[query]; ok {
		return s, nil
	}
	if len(c.prepared) == maxPrepared {
		c.forget()
	}
	s, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	c.prepared[query] = s.(statement)
	return c.prepared[query], nil
}

func (c *preparingConn) forget() {
	for _, s := range c.prepared {
		_ = s.Close() // It would only repeat the error of its last run.
	}
	clear(c.prepared)
}

func (c *preparingConn) Close() error {
	c.forget()
	return c.sqliteConn.Close()
}
