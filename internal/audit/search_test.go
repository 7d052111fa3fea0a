package audit_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/store"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// busy returns a log of n calls, ten seconds apart, in commits of many sizes.
func busy(t *testing.T, n int) fixture {
	f := newFixture(t, newRing(t))
	var ticks atomic.Int64
	f.Log = audit.New(&config.Config{Tenants: map[config.TenantID]*config.Tenant{"a": nil, "b": nil}}, f.db, f.ring, "test",
		func() time.Time { return epoch.Add(time.Duration(ticks.Add(1)-1) * 10 * time.Second) })
	var wg sync.WaitGroup
	for writer := range 100 {
		wg.Go(func() {
			for i := writer; i < n; i += 100 {
				must(0, f.Append(t.Context(), "a", &audit.Record{
					Event: "tool.call", Actor: &audit.Person{Name: fmt.Sprint("Élan ", i%7)}, Tool: fmt.Sprint("tool", i%41), TraceID: fmt.Sprint("t", i),
					Company: []config.CompanyID{"usmf", "demf", ""}[i%3], Outcome: map[bool]string{true: "forbidden"}[i%10 == 0],
					Agent:    &audit.Agent{ClientID: fmt.Sprint("c", i%2), Claimed: audit.Description{Model: fmt.Sprint("m", i%5)}},
					Proposal: &audit.Proposal{ID: fmt.Sprint("p", i/9)}, DocumentNumber: fmt.Sprintf("PO-%d INV-%d", i/9, i),
				}))
			}
		})
	}
	wg.Wait()
	return f
}

func TestSearchAnswersTheSameWithAndWithoutTheIndex(t *testing.T) {
	t.Parallel()
	const n = 4500
	f := busy(t, n)
	hour := func(h int) time.Time { return epoch.Add(time.Duration(h) * time.Hour) }
	cases := []struct {
		audit.Query
		want int
	}{
		{audit.Query{}, n},
		{audit.Query{Before: 2050}, 2050},
		{audit.Query{Person: "éLAN 3"}, 643},
		{audit.Query{Person: "Élan 0", Tool: "tool0"}, 16},
		{audit.Query{Agent: "c1", Model: "m1"}, 450},
		{audit.Query{Outcome: audit.NotOK}, 450},
		{audit.Query{Outcome: "forbidden", Agent: "c1"}, 0},
		{audit.Query{Trace: "t17"}, 1},
		{audit.Query{Trace: "p17"}, 0},
		{audit.Query{Proposal: "p227"}, 9},
		{audit.Query{Document: "inv-4499"}, 1},
		{audit.Query{Companies: []config.CompanyID{"demf"}}, 1500}, // A call with no company may hold any company's data.
		{audit.Query{Companies: []config.CompanyID{}}, 0},
		{audit.Query{Since: hour(5), Until: hour(7)}, 720},
	}
	for _, state := range []string{"unindexed", "indexed", "indexed twice"} {
		for _, c := range cases {
			found := must(f.Search(t.Context(), "a", c.Query, n))
			if len(found) != c.want || !slices.IsSortedFunc(found, func(a, b audit.Entry) int { return int(b.Seq - a.Seq) }) {
				t.Errorf("%s: %+v finds %d records, want %d, the newest first", state, c.Query, len(found), c.want)
			}
		}
		hours, calls, refusals := must(f.Activity(t.Context(), "a", epoch)), 0, 0
		for _, h := range hours {
			calls, refusals = calls+h.Calls, refusals+h.Refusals
		}
		late := must(f.Activity(t.Context(), "a", hour(5).Add(time.Minute)))
		if calls != n || refusals != 450 || !slices.Equal(late, hours[5:]) || late[0].Calls != 360 {
			t.Errorf("%s: activity is %v, and from the sixth hour %v", state, hours, late)
		}
		must(0, f.Index(t.Context(), "a"))
	}
	if found := must(f.Search(t.Context(), "b", audit.Query{Trace: "t17"}, 1)); len(found) > 0 {
		t.Error("another tenant finds the record")
	}
}

func TestBlocksAreIndexedFromBeforeTheStartAndAsTheyFill(t *testing.T) {
	t.Parallel()
	const block = 2048
	f := busy(t, block)
	ctx, stop := context.WithCancel(t.Context())
	var work sync.WaitGroup
	defer work.Wait()
	defer stop()
	work.Go(func() { f.KeepIndexed(ctx, func(_ config.TenantID, err error) { t.Error(err) }) })
	await := func(want int64) {
		for blocks, giveUp := int64(0), time.Now().Add(time.Minute); blocks != want; time.Sleep(time.Millisecond) {
			must(0, f.db.Read(ctx, "a", func(tx *store.Tx) (err error) {
				blocks, err = tx.NextAuditBlock()
				return err
			}))
			if time.Now().After(giveUp) {
				t.Fatalf("%d blocks are indexed, want %d", blocks, want)
			}
		}
	}
	await(1)
	for range block / 16 {
		work.Go(func() { f.add(16) })
	}
	await(2)
}
