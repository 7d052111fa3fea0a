package e2e

import (
	"strings"
	"testing"
	"time"

	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/freeze"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
)

const incident = "Suspected misuse"

var wholeTenant = freeze.Target{Scope: freeze.Tenant}

func personTarget(role string) freeze.Target {
	return freeze.Target{Scope: freeze.User, Value: organisation("acme").ObjectID(role)}
}

func (w *world) freeze(who string, t freeze.Target) error {
	return w.visit(who).Post(w.t.Context(), "/freezes", struct {
		freeze.Target `json:",inline"`
		Reason        string `json:"reason"`
	}{t, incident}, nil)
}

func (w *world) lift(who string, t freeze.Target) error {
	return w.visit(who).Post(w.t.Context(), "/freezes/lift", t, nil)
}

// frozenOut reports whether a freeze stops a call. Any other failure fails the test.
func (w *world) frozenOut(who, name, args string) bool {
	w.t.Helper()
	_, err := w.call(who, name, args)
	if err != nil {
		lacks(w.t, refused(w.t, err, fault.Unavailable, "frozen").Message, incident)
	}
	return err != nil
}

func (w *world) readIsFrozen(who string) bool {
	w.t.Helper()
	return w.frozenOut(who, "check_inventory_availability", `{"item_number":"A0001"}`)
}

func TestEachFreezeStopsCallsAndApprovedWork(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		target freeze.Target
		// What it stops: the clerk's reads and writes, and another person's writes.
		reads, writes, others bool
	}{
		"tenant":   {wholeTenant, true, true, true},
		"writes":   {freeze.Target{Scope: freeze.Tenant, WritesOnly: true}, false, true, true},
		"agent":    {freeze.Target{Scope: freeze.Agent, Value: strings.ToUpper(demo.AgentClient)}, true, true, true},
		"tool":     {freeze.Target{Scope: freeze.Tool, Value: "propose_purchase_order"}, false, true, true},
		"proposer": {personTarget("clerk"), true, true, false},
		"approver": {personTarget("manager"), false, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			id := w.approved()
			w.ok(w.freeze("operator", c.target))
			equal(t, "reads stopped", w.readIsFrozen("clerk"), c.reads)
			equal(t, "writes stopped", w.frozenOut("clerk", "propose_purchase_order", order(1)), c.writes)
			equal(t, "others stopped", w.frozenOut("controller", "propose_purchase_order", order(2)), c.others)
			w.pass(time.Hour)
			w.restart()
			w.pass(time.Hour)
			w.expect("clerk", id, proposal.Approved, "frozen")
			w.expectERP(0, 0)

			w.ok(w.lift("operator", c.target))
			w.drain()
			w.expect("clerk", id, proposal.Committed)
			w.expectERP(1, 3)
			equal(t, "reads stopped afterwards", w.readIsFrozen("clerk"), false)
			records := w.log("acme", "freeze.set", "proposal.waiting", "freeze.lifted")
			equal(t, "records", len(records), 3)
			contains(t, records[0].Detail, c.target.String(), incident)
			equal(t, "who lifted it", records[2].Actor.Name, "Otto Operator")
		})
	}
}

func TestFreezeStopsNothingElse(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok(w.freeze("gulf/operator", wholeTenant))
	w.ok(w.freeze("operator", freeze.Target{Scope: freeze.Agent, Value: demo.WorkloadClient}))
	w.ok(w.freeze("operator", freeze.Target{Scope: freeze.Tool, Value: "get_sales_order_status"}))
	w.ok(w.freeze("operator", personTarget("controller")))
	id := w.approved()
	w.drain()
	w.expect("clerk", id, proposal.Committed)
	equal(t, "the workload is stopped", w.readIsFrozen("workload"), true)
}

func TestFrozenWorkExpiresAtItsDeadline(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved()
	w.ok(w.freeze("operator", wholeTenant))
	w.pass(8 * time.Hour)
	w.expect("clerk", id, proposal.Approved)
	w.pass(time.Hour)
	w.expect("clerk", id, proposal.Expired, "frozen", "Nothing was written")
	w.ok(w.lift("operator", wholeTenant))
	w.drain()
	w.expectERP(0, 0)
}

func TestFreezeHoldsAPlanBetweenItsSteps(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approved(fno.Fault{Set: orderLines, Method: "POST", Fault: "throttle", DelayMS: 60_000})
	w.drain()
	w.ok(w.freeze("operator", wholeTenant))
	w.pass(time.Hour)
	w.expectERP(1, 0)
	w.expect("clerk", id, proposal.Executing, "frozen")
	w.ok(w.lift("operator", wholeTenant))
	w.drain()
	w.expect("clerk", id, proposal.Committed)
	w.expectERP(1, 3)
}

func TestFrozenPersonCannotSignOrLift(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	doubt, p, manager := w.inDoubt(orderHeaders), w.propose("clerk", order(1)), w.visit("manager")
	begun := must(manager.Sign(t.Context(), p.ProposalID, proposal.Approve, ""))
	w.ok(w.freeze("operator", personTarget("manager")))
	_, err := manager.Submit(t.Context(), p.ProposalID, begun)
	refused(t, err, fault.Forbidden, "frozen")
	refused(t, w.decide("manager", p.ProposalID, proposal.Reject), fault.Forbidden, "frozen")
	lacks(t, w.pageFor("manager", p.ApprovalURL).body, `id="approve"`, incident)
	w.approve("controller", p.ProposalID)

	w.ok(w.freeze("operator", personTarget("operator")))
	refused(t, w.lift("operator", personTarget("operator")), fault.Forbidden, "frozen")
	refused(t, w.lift("operator", personTarget("manager")), fault.Forbidden, "frozen")
	refused(t, w.decide("operator", doubt, proposal.Absent), fault.Forbidden, "frozen")
}

func TestFrozenPersonCanOnlySignOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, alsoOperator("auditor", "usmf"))
	id, v := w.approved(), w.visit("auditor")
	key := must(w.App.Book.Passkeys.Keys(t.Context(), w.App.Book.Config.Tenants["acme"], w.principal("manager")))[0].Fingerprint()
	w.ok(w.freeze("operator", personTarget("auditor")))

	pages := []string{"/inbox", "/proposals/" + id, "/operations", "/passkeys", "/audit", "/audit/export/records.csv", "/audit/pack"}
	for _, path := range pages {
		page := w.ask(v.HTTP.Jar, "GET", v.Home+path, "")
		equal(t, "status of "+path, page.status, 403)
		contains(t, page.body, "frozen your account", "Sign out")
		lacks(t, page.body, incident)
	}
	actions := []string{"/proposals/" + id + "/stop", "/passkeys/" + key + "/revocation", "/delegations/any/revoke"}
	for _, path := range actions {
		refused(t, v.Post(t.Context(), path, struct{}{}, nil), fault.Forbidden, "frozen")
	}
	records := w.log("acme", "console.refused")
	equal(t, "refusals recorded", len(records), len(pages)+len(actions))
	equal(t, "the first", records[0].Detail, "GET /console/acme/inbox")
	w.drain()
	w.expect("clerk", id, proposal.Committed)

	equal(t, "signing out", w.ask(v.HTTP.Jar, "POST", v.Home+"/sign-out", "").status, 303)
	equal(t, "sign-outs", len(w.log("acme", "console.sign_out")), 1)
	w.ok(w.lift("operator", personTarget("auditor")))
	equal(t, "status once lifted", w.pageFor("auditor", v.Home+"/audit").status, 200)
}

func TestOnlyOperatorsFreeze(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok(w.freeze("operator", wholeTenant))
	for _, who := range []string{"controller", "auditor"} {
		refused(t, w.freeze(who, personTarget("clerk")), fault.Forbidden)
		refused(t, w.lift(who, wholeTenant), fault.Forbidden)
		page := w.pageFor(who, w.Info.ConsoleURL+"/acme/operations")
		equal(t, "status", page.status, 403)
		lacks(t, page.body, incident, ">Operations</a>")
	}
	refused(t, w.lift("gulf/operator", wholeTenant), fault.NotFound)
	records := w.log("acme", "freeze.refused", "console.operations")
	equal(t, "refusals recorded", len(records), 6)
	for _, r := range records {
		equal(t, "outcome and rule", r.Outcome+" "+r.Policy.Rule, "forbidden default-deny")
	}
	equal(t, "still frozen", w.readIsFrozen("clerk"), true)
}

func TestOperatorSeesDoubtsOfTheirOwnCompanies(t *testing.T) {
	t.Parallel()
	w := newWorld(t, alsoOperator("viewer", "demf"))
	id, address := w.inDoubt(orderHeaders), w.Info.ConsoleURL+"/acme/operations"
	contains(t, w.pageFor("operator", address).body, id)
	contains(t, w.pageFor("viewer", address).body, "Nothing is in doubt")
}

func TestFreezeThatWouldStopNothingIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	operator := w.visit("operator")
	for words, target := range map[string]freeze.Target{
		"object id":        {Scope: freeze.User, Value: "clerk@acme.example"},
		"registered agent": {Scope: freeze.Agent, Value: "Demo agent"},
		"reaches the ERP":  {Scope: freeze.Tool, Value: "get_proposal"},
		"must name":        {Scope: freeze.User},
		"scope":            {Scope: "company", Value: "usmf"},
	} {
		refused(t, w.freeze("operator", target), fault.InvalidInput, words)
	}
	refused(t, operator.Post(t.Context(), "/freezes", wholeTenant, nil), fault.InvalidInput, "reason")

	pasted := personTarget("clerk")
	pasted.Value += " "
	w.ok(w.freeze("operator", pasted))
	equal(t, "stopped by an id with a stray space", w.readIsFrozen("clerk"), true)
}

func TestFreezeCommandReachesARunningServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	run := func(args ...string) ended {
		return cli(t, append(append([]string{"freeze"}, args...), "--config", w.opts.Folder.Path(demo.ConfigFile), "--tenant", "acme")...)
	}
	contains(t, run("list").succeeds(), "Nothing is frozen")
	id := w.approved()
	equal(t, "stopped before", w.readIsFrozen("clerk"), false)
	contains(t, run("set", "--agent", demo.AgentClient, "--reason", incident).succeeds(), "agent "+demo.AgentClient, incident)
	w.drain()
	w.expect("clerk", id, proposal.Approved, "frozen")
	w.pass(time.Second)
	equal(t, "stopped a second later", w.readIsFrozen("clerk"), true)

	run("lift").fails("no freeze")
	run("set").fails("reason")
	run("set", "--user", "", "--reason", incident).fails("must name")
	run("set", "--tool", "withdraw_proposal", "--reason", incident).fails("reaches the ERP")
	contains(t, run("lift", "--agent", demo.AgentClient).succeeds(), "Nothing is frozen")
	w.pass(time.Second)
	w.expect("clerk", id, proposal.Committed)
	contains(t, w.log("acme", "freeze.lifted")[0].Detail, "command line")
}
