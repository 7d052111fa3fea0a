package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"countersign/internal/audit"
	"countersign/internal/proposal"
)

// setting is a deployment that differs from the default in one way.
type setting struct {
	name  string
	start func(*scale, context.Context) (*contender, error)
	// delay is the least that a call can take if the setting is in force.
	delay time.Duration
}

const commitDelay = 2 * time.Millisecond

var settings = []setting{
	{"commit_2ms", (*scale).slowCommits, commitDelay},
	{"postgres", (*scale).onPostgreSQL, 0},
	{"postgres_2_replicas", (*scale).twoReplicas, 0},
	{"many_tenants", (*scale).manyTenants, 0},
	{"full_log", (*scale).fullLog, 0},
}

// slowDisk is laid over cmd/countersign. It waits while the write lock is held, as a sync would.
const slowDisk = `package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"time"

	"countersign/internal/store"
)

func init() {
	store.OpenPool = func(name, dsn string) (*sql.DB, error) {
		db, err := sql.Open(name, dsn)
		if err != nil {
			return nil, err
		}
		return sql.OpenDB(slowConnector{db.Driver(), dsn}), db.Close()
	}
}

type slowConnector struct {
	driver driver.Driver
	dsn    string
}

func (c slowConnector) Driver() driver.Driver { return c.driver }

func (c slowConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.driver.Open(c.dsn)
	if err != nil {
		return nil, err
	}
	return &slowConn{realConn: conn.(realConn)}, nil
}

type realConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
}

type slowConn struct {
	realConn
	writes bool
}

func (c *slowConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	if c.writes = c.writes || statement == "BEGIN IMMEDIATE"; c.writes && statement == "COMMIT" {
		time.Sleep(%d)
	}
	return c.realConn.ExecContext(ctx, statement, args)
}
`

func (s *scale) slowCommits(ctx context.Context) (*contender, error) {
	binary, err := s.buildOverlaid(ctx, "slowdisk", fmt.Sprintf(slowDisk, commitDelay))
	if err != nil {
		return nil, err
	}
	return contend(s.deploy(ctx, binary))
}

func (s *scale) onPostgreSQL(ctx context.Context) (*contender, error) {
	address, err := s.startPostgreSQL(ctx)
	if err != nil {
		return nil, err
	}
	return contend(s.deployFor(ctx, s.binary, s.entra, fmt.Sprintf("database: %q", address)))
}

func (s *scale) twoReplicas(ctx context.Context) (*contender, error) {
	c, err := s.onPostgreSQL(ctx)
	if err != nil {
		return nil, err
	}
	replica, err := s.replicate(ctx, c.deployment)
	if err != nil {
		return nil, err
	}
	// Each replica exchanges tokens for itself, so each must meet every user before the rounds.
	for _, server := range []*process{c.load.server, replica} {
		first := &load{server: server, calls: c.load.calls, openings: c.load.openings}
		for first.sent.Load() < userCount {
			if _, err := first.run(ctx, connections, s.duration/quietShare); err != nil {
				return nil, err
			}
		}
	}
	c.load.replicas = []*process{replica}
	return c, nil
}

// manyTenants has at least as many users as the baseline, and calls each tenant in turn.
func (s *scale) manyTenants(ctx context.Context) (*contender, error) {
	entra, err := s.startEntra(ctx, s.tenants, (userCount+s.tenants-1)/s.tenants)
	if err != nil {
		return nil, err
	}
	return contend(s.deployFor(ctx, s.binary, entra, fmt.Sprintf("oauth: {authorization_servers: [%q]}", entra.Issuer(directoryID))))
}

// fullLog makes real calls, stops the server, multiplies their records, and starts it again.
func (s *scale) fullLog(ctx context.Context) (*contender, error) {
	c, err := contend(s.deploy(ctx, s.binary))
	if err != nil {
		return nil, err
	}
	if _, err := c.load.run(ctx, connections, s.duration/quietShare); err != nil {
		return nil, err
	}
	d := c.deployment
	d.stop()
	if err := d.withBook(ctx, func(book *proposal.Book) error { return fillLog(ctx, book.Log, int64(s.records)) }); err != nil {
		return nil, err
	}
	return contend(d, s.serve(ctx, d, d.addr))
}

// fillLog appends copies of the log's calls, in commits as large as the load's, and indexes them.
func fillLog(ctx context.Context, log *audit.Log, records int64) error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU()))
	calls, searchErr := log.Search(ctx, tenant, audit.Query{Event: "tool.call"}, userCount)
	size, err := log.Size(ctx, tenant)
	if err := errors.Join(searchErr, err); err != nil {
		return err
	}
	var (
		writers errgroup.Group
		added   atomic.Int64
	)
	for range connections {
		writers.Go(func() error {
			for n := added.Add(1); size+n <= records; n = added.Add(1) {
				r := *calls[n%int64(len(calls))].Record
				r.TraceID = fmt.Sprintf("%032x", n)
				if err := errors.Join(ctx.Err(), log.Append(ctx, tenant, &r)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	return log.Index(ctx, tenant)
}
