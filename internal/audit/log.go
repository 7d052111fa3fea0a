package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/keyring"
	"countersign/internal/store"
)

// Log writes and reads the tenants' logs. It is safe for concurrent use, and
// several processes may share one database.
type Log struct {
	db          *store.DB
	ring        *keyring.Ring
	environment string
	instance    string
	now         func() time.Time
	tenants     map[config.TenantID]*tenantLog
	pace        pacer
	filled      chan config.TenantID
}

// tenantLog is what this process knows of one tenant's log.
type tenantLog struct {
	mu sync.Mutex
	// known is the newest tree that this process has committed, and checkpoint
	// its signed form. They save verifying our own signature on each commit.
	known      tree
	checkpoint []byte
	// waiting collects records until its commit starts.
	waiting *group
	// committing is held for a group's commit.
	committing sync.Mutex
	// listed says that the tenant is in the log's filled channel.
	listed atomic.Bool
}

// group is the records that share one commit.
type group struct {
	bodies [][]byte
	done   chan struct{}
	err    error
}

var errAbandoned = errors.New("the commit of audit records panicked")

// New returns the log of cfg's tenants. Records name this process as instance.
func New(cfg *config.Config, db *store.DB, ring *keyring.Ring, instance string, now func() time.Time) *Log {
	l := &Log{db: db, ring: ring, environment: cfg.Environment, instance: instance, now: now, tenants: map[config.TenantID]*tenantLog{}}
	l.filled = make(chan config.TenantID, len(cfg.Tenants))
	for id := range cfg.Tenants {
		l.tenants[id] = new(tenantLog)
	}
	return l
}

// Succeed tells a log that is not yet in use how long the one before it knew
// each tenant's to be, so that it too refuses one that has been cut short.
func (l *Log) Succeed(earlier *Log) {
	for id, old := range earlier.tenants {
		if t := l.tenants[id]; t != nil {
			old.mu.Lock()
			t.known.size = old.known.size
			old.mu.Unlock()
		}
	}
}

// Append returns nil only once r is durable. Concurrent calls share a commit.
func (l *Log) Append(ctx context.Context, tenant config.TenantID, r *Record) error {
	body, err := l.encode(tenant, r)
	if err != nil {
		return err
	}
	t := l.tenants[tenant]
	t.mu.Lock()
	first := t.waiting == nil
	if first {
		t.waiting = &group{done: make(chan struct{}), err: errAbandoned}
	}
	g := t.waiting
	g.bodies = append(g.bodies, body)
	t.mu.Unlock()
	if turn := l.pace.arrive(); first {
		<-turn
		l.commitGroup(ctx, tenant, g)
	}
	<-g.done
	return g.err
}

// Expect says that a call is running whose record will follow once finished
// has been called. It only helps records to share commits.
func (l *Log) Expect() (finished func()) { return l.pace.expect() }

// commitGroup closes g to further records once the previous group is done, and commits it.
func (l *Log) commitGroup(ctx context.Context, tenant config.TenantID, g *group) {
	defer close(g.done)
	t := l.tenants[tenant]
	t.committing.Lock()
	defer t.committing.Unlock()
	t.mu.Lock()
	t.waiting = nil
	t.mu.Unlock()
	g.err = l.commit(ctx, tenant, func(*store.Tx) ([][]byte, error) { return g.bodies, nil })
}

// Change runs fn and appends the record that it returns in the same
// transaction, so that both are durable or neither is. A nil record adds none.
func (l *Log) Change(ctx context.Context, tenant config.TenantID, fn func(*store.Tx) (*Record, error)) error {
	return l.commit(ctx, tenant, func(tx *store.Tx) ([][]byte, error) {
		r, err := fn(tx)
		if r == nil || err != nil {
			return nil, err
		}
		body, err := l.encode(tenant, r)
		return [][]byte{body}, err
	})
}

func (l *Log) encode(tenant config.TenantID, r *Record) ([]byte, error) {
	r.Stamp = Stamp{Salt: make([]byte, 15), Time: l.now().UTC(), Tenant: tenant, Environment: l.environment, Instance: l.instance}
	rand.Read(r.Salt)
	r.Outcome = cmp.Or(r.Outcome, "ok")
	// What an agent sent is recorded even if it is not text.
	return json.Marshal(r, jsontext.AllowInvalidUTF8(true))
}

func (l *Log) commit(ctx context.Context, tenant config.TenantID, fn func(*store.Tx) ([][]byte, error)) error {
	var (
		next  tree
		batch store.AuditBatch
	)
	err := l.db.Write(ctx, tenant, func(tx *store.Tx) error {
		bodies, err := fn(tx)
		if len(bodies) == 0 || err != nil {
			return err
		}
		if next, err = l.head(tx); err != nil {
			return err
		}
		batch.FirstSeq = next.size
		batch.Records = link(&next, bodies)
		batch.Edge = next.edge()
		if batch.Checkpoint, err = next.checkpoint(l.ring, tenant); err != nil {
			return err
		}
		return tx.AppendAudit(batch)
	})
	if err != nil {
		return err
	}
	if next.size/blockSize > batch.FirstSeq/blockSize {
		l.noteFilled(tenant)
	}
	t := l.tenants[tenant]
	t.mu.Lock()
	defer t.mu.Unlock()
	if next.size > t.known.size {
		t.known, t.checkpoint = next, batch.Checkpoint
	}
	return nil
}

// link gives each body its place in the log, adds it to t, and returns the lines.
func link(t *tree, bodies [][]byte) []byte {
	size := 0
	for _, body := range bodies {
		size += len(body) + maxPlaceLength
	}
	lines := make([]byte, 0, size)
	for _, body := range bodies {
		start := len(lines)
		lines = append(t.appendPlace(lines), body[1:]...)
		t.add(tlog.RecordHash(lines[start:]))
		lines = append(lines, '\n')
	}
	return lines
}

const maxPlaceLength = 84

// appendPlace appends the text with which the tree's next record starts.
func (t *tree) appendPlace(line []byte) []byte {
	line = strconv.AppendInt(append(line, `{"seq":`...), t.size, 10)
	line = base64.StdEncoding.AppendEncode(append(line, `,"prev":"`...), t.last[:])
	return append(line, `",`...)
}

// head returns the stored tree. It refuses one that the server did not sign,
// since extending it would put our signature on someone else's history.
func (l *Log) head(tx *store.Tx) (tree, error) {
	t := l.tenants[tx.Tenant()]
	// Taken before the read, so that a commit in between cannot look like a loss.
	t.mu.Lock()
	known, checkpoint := t.known, t.checkpoint
	t.mu.Unlock()
	head, err := tx.AuditHead()
	if err != nil {
		return tree{}, err
	}
	if head != nil && checkpoint != nil && bytes.Equal(head.Checkpoint, checkpoint) {
		known.peaks = slices.Clone(known.peaks)
		return known, nil
	}
	stored, err := l.open(tx.Tenant(), head)
	if err == nil && stored.size < known.size {
		err = fmt.Errorf("it has shrunk from %d records to %d", known.size, stored.size)
	}
	if err != nil {
		return tree{}, fault.New(fault.Unavailable, "The audit log cannot be trusted, so nothing is done. Tell Countersign's operator.").
			Because(fmt.Errorf("log of tenant %s: %w", tx.Tenant(), err))
	}
	return stored, nil
}

func (l *Log) open(tenant config.TenantID, head *store.AuditHead) (tree, error) {
	if head == nil {
		return tree{}, nil
	}
	c, err := OpenCheckpoint(head.Checkpoint, l.ring.Public())
	if err != nil {
		return tree{}, err
	}
	if c.Tenant != tenant {
		return tree{}, fmt.Errorf("its checkpoint belongs to tenant %s", c.Tenant)
	}
	return treeAt(c, head.Edge)
}

// Check reports whether the tenant's log can be extended with the server's keys.
func (l *Log) Check(ctx context.Context, tenant config.TenantID) error {
	return l.db.Read(ctx, tenant, func(tx *store.Tx) error {
		_, err := l.head(tx)
		return err
	})
}
