package freeze

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/store"
)

// maxAge is how stale the copy that calls consult may be.
const maxAge = time.Second

var objectID = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// CouldBeObjectID reports whether what an operator typed could name one of t's
// users. Entra's ids are GUIDs; another provider's may be anything.
func CouldBeObjectID(t *config.Tenant, typed string) bool {
	return t.Identity.Provider != config.Entra || objectID.MatchString(strings.TrimSpace(typed))
}

// Board sets, lifts and consults the tenants' freezes. It is safe for concurrent use.
type Board struct {
	cfg    *config.Config
	db     *store.DB
	log    *audit.Log
	now    func() time.Time
	copies map[config.TenantID]*snapshot
}

type snapshot struct {
	mu      sync.Mutex
	freezes []Freeze
	readAt  time.Time
}

// NewBoard returns the board of cfg's tenants.
func NewBoard(cfg *config.Config, db *store.DB, log *audit.Log, now func() time.Time) *Board {
	b := &Board{cfg: cfg, db: db, log: log, now: now, copies: map[config.TenantID]*snapshot{}}
	for id := range cfg.Tenants {
		b.copies[id] = new(snapshot)
	}
	return b
}

// List returns the freezes that are in force.
func (b *Board) List(ctx context.Context, tenant config.TenantID) (list []Freeze, err error) {
	err = b.db.Read(ctx, tenant, func(tx *store.Tx) error {
		list, err = read(tx)
		return err
	})
	return list, err
}

// Admit is [Check] on a recent copy of the freezes.
func (b *Board) Admit(ctx context.Context, tenant config.TenantID, a Act) error {
	s, now := b.copies[tenant], b.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.readAt).Abs() >= maxAge {
		list, err := b.List(ctx, tenant)
		if err != nil {
			return err
		}
		s.freezes, s.readAt = list, now
	}
	return refusal(s.freezes, a)
}

// Operator is whoever sets or lifts a freeze.
type Operator struct {
	// Person is nil on the command line, where Name says what is known.
	Person *audit.Person
	Name   string
}

// Set freezes a target, and records that.
func (b *Board) Set(ctx context.Context, tenant config.TenantID, by Operator, t Target, reason string) error {
	t.Value, reason = strings.TrimSpace(t.Value), strings.TrimSpace(reason)
	known := b.cfg.Tenants[tenant]
	switch {
	case t.Scope != Tenant && t.Scope != Agent && t.Scope != User && t.Scope != Tool:
		return fault.Invalid(fault.Field{Name: "scope", Problem: "must be tenant, agent, user or tool"})
	case (t.Scope == Tenant) != (t.Value == "") || len(t.Value) > 200:
		return fault.Invalid(fault.Field{Name: "value", Problem: "must name the agent, user or tool, and is empty for a tenant"})
	// A freeze that can match nobody would only seem to stop something.
	case t.Scope == Agent && !slices.ContainsFunc(known.Agents, func(a config.Agent) bool { return strings.EqualFold(a.ClientID, t.Value) }):
		return fault.New(fault.InvalidInput, "Nothing was frozen: that is not the client id of a registered agent.")
	case t.Scope == User && !CouldBeObjectID(known, t.Value):
		return fault.New(fault.InvalidInput, "Nothing was frozen: a user is named by object id, not by name or address.")
	case reason == "" || len(reason) > 1000:
		return fault.Invalid(fault.Field{Name: "reason", Problem: "is required, and has at most 1000 bytes"})
	}
	return b.change(ctx, tenant, by, "freeze.set", t.String()+": "+reason, func(tx *store.Tx) error {
		return Put(tx, Freeze{Target: t, Reason: reason, By: by.Name, Since: b.now().UTC()})
	})
}

// Lift ends a freeze, and records that. The work that it held goes on at once.
func (b *Board) Lift(ctx context.Context, tenant config.TenantID, by Operator, t Target) error {
	return b.change(ctx, tenant, by, "freeze.lifted", t.String(), func(tx *store.Tx) error {
		if found, err := tx.DeleteFreeze(t.id()); err != nil {
			return err
		} else if !found {
			return fault.New(fault.NotFound, "There is no freeze on %s.", t)
		}
		return tx.Hasten(b.now())
	})
}

func (b *Board) change(ctx context.Context, tenant config.TenantID, by Operator, event, detail string, fn func(*store.Tx) error) error {
	err := b.log.Change(ctx, tenant, func(tx *store.Tx) (*audit.Record, error) {
		if by.Person != nil {
			if err := CheckPerson(tx, by.Person.ObjectID); err != nil {
				return nil, err
			}
		}
		return &audit.Record{Event: event, Actor: by.Person, Detail: detail + " (" + by.Name + ")"}, fn(tx)
	})
	s := b.copies[tenant]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readAt = time.Time{}
	return err
}
