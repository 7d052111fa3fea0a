package e2e

import (
	"fmt"
	"testing"
	"time"

	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
)

const (
	orderHeaders = "PurchaseOrderHeadersV2"
	orderLines   = "PurchaseOrderLinesV2"
	// never is a delay after which no test is still running. Flush cuts it short.
	never = int(time.Hour / time.Millisecond)

	threeLines = `{"vendor_account":"V-1001","total_amount":"60","lines":[{"item_number":"A0001","quantity":1,"unit_price":"10"},
		{"item_number":"A0002","quantity":1,"unit_price":"20"},{"item_number":"A0003","quantity":1,"unit_price":"30"}]}`
)

// approved returns the id of an approved order of three lines, with faults waiting for it.
func (w *world) approved(faults ...fno.Fault) string {
	w.t.Helper()
	id := w.propose("clerk", threeLines).ProposalID
	w.approve("manager", id)
	for _, f := range faults {
		w.ERPs["acme"].Inject(f)
	}
	return id
}

// expectERP checks how many of our order headers and lines the ERP holds.
func (w *world) expectERP(headers, lines int) {
	w.t.Helper()
	orders, n := w.orders("acme"), 0
	for _, o := range orders {
		n += len(w.lines("acme", o))
	}
	equal(w.t, "headers and lines", fmt.Sprint(len(orders), n), fmt.Sprint(headers, lines))
}

func TestEachFaultAtEachStep(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		set, fault     string
		first, last    proposal.State
		headers, lines int
	}{
		{orderHeaders, "refuse", proposal.Failed, proposal.Failed, 0, 0},
		{orderLines, "refuse", proposal.Failed, proposal.Failed, 0, 0},
		{orderHeaders, "throttle", proposal.Approved, proposal.Committed, 1, 3},
		{orderLines, "throttle", proposal.Executing, proposal.Committed, 1, 3},
		{orderHeaders, "unauthorized", proposal.Approved, proposal.Committed, 1, 3},
		{orderHeaders, "drop", proposal.Unknown, proposal.Unknown, 0, 0},
		{orderLines, "drop", proposal.Unknown, proposal.Unknown, 1, 0},
		{orderHeaders, "commit_then_drop", proposal.Committed, proposal.Committed, 1, 3},
		{orderLines, "commit_then_drop", proposal.Committed, proposal.Committed, 1, 3},
		{orderHeaders, "commit_then_504", proposal.Committed, proposal.Committed, 1, 3},
		{orderLines, "commit_then_504", proposal.Committed, proposal.Committed, 1, 3},
		{orderHeaders, "commit_late", proposal.Unknown, proposal.Committed, 1, 3},
		{orderLines, "commit_late", proposal.Unknown, proposal.Committed, 1, 3},
	} {
		t.Run(c.set+"/"+c.fault, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			f := fno.Fault{Set: c.set, Method: "POST", Fault: c.fault, DelayMS: 60_000}
			if c.fault == "commit_late" {
				f.DelayMS = never
			}
			id := w.approved(f)
			w.pass(2 * time.Minute) // The pause before another try grows with the wait so far, and is then far longer than this step.
			w.expect("clerk", id, c.first)
			w.ERPs["acme"].Flush()
			w.restart()
			for range 3 {
				w.pass(11 * time.Minute)
			}
			w.expect("clerk", id, c.last)
			w.expectERP(c.headers, c.lines)
		})
	}
}

func TestNoKeyGetsPastADoubt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	twin := w.propose("controller", threeLines).ProposalID
	id := w.approved(fno.Fault{Set: orderHeaders, Method: "POST", Fault: "commit_late", DelayMS: never})
	w.drain()
	equal(t, "a plain repeat", w.propose("clerk", threeLines).ProposalID, id)
	_, err := w.tryPropose("manager", "propose_purchase_order", threeLines[:len(threeLines)-1]+`,"idempotency_key":"fresh"}`)
	refused(t, err, fault.Conflict, id)

	_, err = w.tryPropose("clerk", "propose_purchase_order", threeLines[:len(threeLines)-1]+`,"currency":"USD"}`)
	refused(t, err, fault.Conflict, id)

	w.approve("manager", twin)
	w.pass(time.Minute)
	w.expect("controller", twin, proposal.Approved, id)
	w.expectERP(0, 0)
}

func TestHeaderThatDiffersGetsNoLines(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(fno.Fault{Set: orderLines, Method: "POST", Fault: "throttle", DelayMS: 60_000})
	w.drain()
	w.ok(w.ERPs["acme"].Put(orderHeaders, fno.Row{"dataAreaId": "usmf", "PurchaseOrderNumber": w.orders("acme")[0]["PurchaseOrderNumber"], "CurrencyCode": "EUR"}))
	w.pass(2 * time.Minute)
	equal(t, "step outcomes", len(w.expect("clerk", id, proposal.Partial, "CurrencyCode").Outcome.Steps), 2)
	w.expectERP(1, 0)
}

func TestHeaderThatSomeoneHasUsedIsNotRemoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(
		fno.Fault{Set: orderLines, Method: "POST", Fault: "refuse"},
		fno.Fault{Set: orderHeaders, Method: "DELETE", Fault: "throttle", DelayMS: 60_000},
	)
	w.drain()
	w.ok(w.ERPs["acme"].Put(orderLines, fno.Row{"dataAreaId": "usmf", "PurchaseOrderNumber": w.orders("acme")[0]["PurchaseOrderNumber"], "LineNumber": 9, "ItemNumber": "A0004"}))
	w.pass(2 * time.Minute)
	w.expect("clerk", id, proposal.Partial)
	w.expectERP(1, 1)
}

func TestEditedHeaderDoesNotHideLinesInDoubt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(fno.Fault{Set: orderLines, Method: "POST", Fault: "commit_late", DelayMS: never})
	w.drain()
	w.ok(w.ERPs["acme"].Put(orderHeaders, fno.Row{"dataAreaId": "usmf", "PurchaseOrderNumber": w.orders("acme")[0]["PurchaseOrderNumber"], "CurrencyCode": "EUR"}))
	w.pass(11 * time.Minute)
	w.expect("clerk", id, proposal.Unknown)
	w.ERPs["acme"].Flush()
	w.pass(11 * time.Minute)
	w.expect("clerk", id, proposal.Partial, "CurrencyCode")
}

func TestFactsAreReadAgainAfterAPause(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(fno.Fault{Set: orderLines, Method: "POST", Fault: "throttle", DelayMS: 60_000})
	w.drain()
	w.ok(w.ERPs["acme"].Put("VendorsV2", fno.Row{"dataAreaId": "usmf", "VendorAccountNumber": "V-1001", "OnHoldStatus": "All"}))
	w.pass(2 * time.Minute)
	w.expect("clerk", id, proposal.Partial, "OnHoldStatus")
	w.expectERP(1, 0)
}

func TestOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(fno.Fault{Fault: "unavailable", Count: 1_000_000})
	for range 3 {
		w.pass(20 * time.Minute)
	}
	w.expect("clerk", id, proposal.Approved, "unavailable")
	w.ERPs["acme"].ClearFaults()
	w.pass(20 * time.Minute)
	w.expect("clerk", id, proposal.Committed)
	equal(t, "records of waiting", len(w.log("acme", "proposal.waiting")), 1)
}

func TestDoubtIsSettledAfterTheProposerHasLeft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(fno.Fault{Set: orderLines, Method: "POST", Fault: "commit_late", DelayMS: never})
	w.drain()
	w.ERPs["acme"].Flush()
	w.Entra.Revoke("clerk@acme.example")
	w.pass(11 * time.Minute)
	w.expect("clerk", id, proposal.Committed)
	for _, r := range w.ERPs["acme"].Requests() {
		if r.Method != "GET" {
			equal(t, "writer", r.User, "clerk")
		}
	}
}
