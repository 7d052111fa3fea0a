package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
)

const salesOrderToRead = `{"order_number":"SO-1001"}`

func (w *world) readSalesOrder(who string) error {
	_, err := w.call(who, "get_sales_order_status", salesOrderToRead)
	return err
}

func TestAThrottledERPIsLeftAloneAndOthersCarryOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(fno.Fault{Fault: fno.Throttle, DelayMS: 240_000})
	refused(t, w.readSalesOrder("clerk"), fault.Unavailable, "throttling")
	seen := len(w.ERPs["acme"].Requests())

	contains(t, string(refused(t, w.readSalesOrder("viewer"), fault.Unavailable, "throttling").JSON), "retry_after_seconds")
	w.ok(w.readSalesOrder("gulf/clerk"))
	w.drain()
	w.expect("clerk", id, proposal.Approved, "throttling")
	equal(t, "requests to the throttled ERP", len(w.ERPs["acme"].Requests()), seen)

	w.pass(5 * time.Minute)
	w.ok(w.readSalesOrder("viewer"))
	w.expect("clerk", id, proposal.Committed)
	w.expectERP(1, 3)
}

func TestAHungERPDelaysNoOtherTenant(t *testing.T) {
	t.Parallel()
	const slots = 2
	w := newWorld(t, configured(func(c *config.Config) {
		for _, tenant := range c.Tenants {
			tenant.ERP.MaxConcurrent = slots
		}
	}))
	hung := w.ERPs["acme"]
	hung.Inject(fno.Fault{Fault: fno.Latency, Count: 100, DelayMS: never})
	ctx, giveUp := context.WithCancel(t.Context())
	var stuck sync.WaitGroup
	defer stuck.Wait()
	defer giveUp()
	var returned atomic.Int32
	for range 3 * slots {
		client := w.agent("clerk")
		stuck.Go(func() {
			_, _ = client.Call(ctx, "get_sales_order_status", jsontext.Value(salesOrderToRead))
			returned.Add(1)
		})
	}
	for len(hung.Requests()) < slots && returned.Load() == 0 {
		time.Sleep(time.Millisecond)
	}

	for range 2 * slots {
		w.ok(w.readSalesOrder("gulf/clerk"))
	}
	equal(t, "calls to the hung ERP that have ended", returned.Load(), 0)
	equal(t, "requests that it holds", len(hung.Requests()), slots)
}

func TestEachCallerHasARateOfItsOwn(t *testing.T) {
	t.Parallel()
	start := time.Now()
	var seconds atomic.Int64
	w := newWorld(t, configured(func(c *config.Config) { c.Limits.CallsPerSecond = 1 }), func(o *demo.Options) {
		o.Now = func() time.Time { return start.Add(time.Duration(seconds.Load()) * time.Second) }
	})
	for range 5 {
		w.ok(w.readSalesOrder("clerk"))
	}
	seen := len(w.ERPs["acme"].Requests())
	r := refused(t, w.readSalesOrder("clerk"), fault.Unavailable, "calls a second")
	contains(t, string(r.JSON), `"retry_after_seconds":1`)
	equal(t, "requests to the ERP", len(w.ERPs["acme"].Requests()), seen)
	w.ok(w.readSalesOrder("viewer"))
	w.ok(w.readSalesOrder("gulf/clerk"))

	seconds.Add(1)
	w.ok(w.readSalesOrder("clerk"))
	refused(t, w.readSalesOrder("clerk"), fault.Unavailable, "calls a second")

	// A large call counts as several, but never as more than a rested caller has.
	large := rpcCall("get_sales_order_status", "{"+strings.Repeat(" ", 100<<10)+salesOrder[1:])
	contains(t, w.post(w.agent("viewer").Token, large).body, "SO-1001")
	refused(t, w.readSalesOrder("viewer"), fault.Unavailable, "4 KiB")
	contains(t, w.post(w.agent("viewer").Token, large).body, `retry_after_seconds\":5`)
}

func TestOpenProposalsAreCappedPerCaller(t *testing.T) {
	t.Parallel()
	w := newWorld(t, configured(func(c *config.Config) { c.Limits.OpenProposals = 2 }))
	full := func(n int) {
		t.Helper()
		_, err := w.tryPropose("clerk", "propose_purchase_order", order(n))
		refused(t, err, fault.Unavailable, "2 open proposals")
	}
	first, second := w.propose("clerk", order(1)).ProposalID, w.propose("clerk", order(2)).ProposalID
	full(3)
	equal(t, "a repeat at the cap", w.propose("clerk", order(1)).ProposalID, first)
	w.propose("controller", order(3))

	_, err := w.call("clerk", "withdraw_proposal", fmt.Sprintf(`{"proposal_id":%q}`, first))
	w.ok(err)
	w.propose("clerk", order(4))
	w.approve("manager", second)
	full(5)
	w.drain()
	w.propose("clerk", order(5))
}
