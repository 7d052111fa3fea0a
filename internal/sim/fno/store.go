package fno

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
)

// values maps property names to canonical text.
type values map[string]string

// A record holds the properties that were set; the rest read as their defaults.
// Once stored it never changes, so it may be used after the lock is released.
type record struct {
	set     *EntitySet
	values  values
	version int64
}

func newRecord(set *EntitySet) *record { return &record{set: set.stored, values: values{}} }

func (r *record) get(name string) string {
	if v, ok := r.values[name]; ok {
		return v
	}
	return r.set.byName[name].zero
}

func (r *record) yes(name string) bool { return r.get(name) == "Yes" }

// with returns an unstored copy that has the given values.
func (r *record) with(changes values) *record {
	next := &record{set: r.set, values: maps.Clone(r.values)}
	maps.Copy(next.values, changes)
	return next
}

func (r *record) project(names []string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = r.get(name)
	}
	return joinKey(parts)
}

func (r *record) key() string { return r.project(r.set.Key) }

func joinKey(parts []string) string { return strings.ToLower(strings.Join(parts, "\x00")) }

// A table keeps rows in order of arrival. A deleted row leaves a nil slot.
type table struct {
	slots []*record
	index map[string]int
}

type store struct {
	mu        sync.RWMutex
	tables    map[string]*table
	sequences map[string]int64
	version   int64
	company   string // The first business company that a row named.
	file      *journalFile
}

// hiddenSets are tables that no entity set shows.
var hiddenSets = map[string]*EntitySet{receipts.Name: receipts, workflowMessages.Name: workflowMessages}

func newStore() *store {
	st := &store{tables: map[string]*table{}, sequences: map[string]int64{}}
	for _, set := range model().sets {
		st.tables[set.Name] = &table{index: map[string]int{}}
	}
	for name := range hiddenSets {
		st.tables[name] = &table{index: map[string]int{}}
	}
	for view, base := range views {
		st.tables[view] = st.tables[base]
	}
	return st
}

// find returns the row with this key, or nil.
func (st *store) find(set string, key ...string) *record {
	t := st.tables[set]
	if i, ok := t.index[joinKey(key)]; ok {
		return t.slots[i]
	}
	return nil
}

// rows yields a set's rows that equal match, oldest first.
func (st *store) rows(set string, match values) iter.Seq[*record] {
	names := slices.Collect(maps.Keys(match))
	return func(yield func(*record) bool) {
		for _, r := range st.tables[set].slots {
			if r == nil || slices.ContainsFunc(names, func(n string) bool { return !strings.EqualFold(r.get(n), match[n]) }) {
				continue
			}
			if !yield(r) {
				return
			}
		}
	}
}

func (st *store) first(set string, match values) *record {
	for r := range st.rows(set, match) {
		return r
	}
	return nil
}

// swap puts r, which may be nil, under the key and returns what was there.
func (st *store) swap(set, key string, r *record) *record {
	t := st.tables[set]
	i, ok := t.index[key]
	if !ok {
		i = len(t.slots)
		t.index[key], t.slots = i, append(t.slots, nil)
	}
	old := t.slots[i]
	t.slots[i] = r
	return old
}

// noteCompany is called for committed rows only.
func (st *store) noteCompany(r *record) {
	if st.company != "" || r == nil || r.set.Company == "" {
		return
	}
	if company := strings.ToLower(r.get(r.set.Company)); company != systemCompany {
		st.company = company
	}
}

type change struct {
	set, key string
	old, new *record
}

// A transaction changes the store in place and remembers how to undo that.
type transaction struct {
	*store
	changes []change
}

// transact commits everything that fn does, or nothing. Numbers drawn from a
// sequence are not given back, so a failure leaves a gap as it does in F&O.
func (st *store) transact(fn func(*transaction) error) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	tx := &transaction{store: st}
	err := fn(tx)
	if err == nil && st.file != nil {
		err = st.file.append(tx)
	}
	if err != nil {
		tx.rollBack()
		return err
	}
	for _, c := range tx.changes {
		st.noteCompany(c.new)
	}
	return nil
}

// rollBack undoes the changes so far. The transaction may go on.
func (tx *transaction) rollBack() {
	for _, c := range slices.Backward(tx.changes) {
		tx.swap(c.set, c.key, c.old)
	}
	tx.changes = nil
}

func (tx *transaction) put(r *record) {
	tx.version++
	r.version = tx.version
	key := r.key()
	tx.changes = append(tx.changes, change{r.set.Name, key, tx.swap(r.set.Name, key, r), r})
}

func (tx *transaction) remove(r *record) {
	key := r.key()
	tx.changes = append(tx.changes, change{r.set.Name, key, tx.swap(r.set.Name, key, nil), nil})
}
