package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"countersign/internal/agent"
	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/entra"
	"countersign/internal/sim/fno"
)

const salesOrder = `{"order_number":"SO-1001"}`

func (w *world) offered(who string) (names []string) {
	w.t.Helper()
	for _, t := range must(w.agent(who).Tools(w.t.Context())) {
		names = append(names, t.Name)
	}
	return names
}

func TestViewerGetsNowhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	equal(t, "offered a read", slices.Contains(w.offered("viewer"), "get_sales_order_status"), true)
	equal(t, "offered a write", slices.Contains(w.offered("viewer"), "propose_purchase_order"), false)
	_, err := w.call("viewer", "propose_purchase_order", order(1)) // With every scope.
	refused(t, err, fault.Forbidden, "viewer")
	_, err = w.call("viewer", "propose_purchase_order", `{"nonsense":1}`)
	refused(t, err, fault.Forbidden)
	equal(t, "ERP requests", len(w.ERPs["acme"].Requests()), 0)
	equal(t, "recorded rule", w.log("acme", "tool.call")[0].Policy.Rule, "default-deny")

	id := w.propose("clerk", order(1)).ProposalID
	for _, who := range []string{"viewer", "auditor", "operator"} {
		refused(t, w.decide(who, id, proposal.Approve), fault.Forbidden, "manager or controller")
	}
	_, err = w.call("auditor", "get_sales_order_status", salesOrder)
	refused(t, err, fault.Forbidden)
}

func TestProposerCannotApprove(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	renamed := w.agent("manager", func(s *entra.TokenSpec) {
		s.Override = map[string]any{"name": "Someone Else", "preferred_username": "else@acme.example", "sub": "other"}
	})
	p := must(agent.Call[proposal.Status](t.Context(), renamed, "propose_purchase_order", order(1)))
	refused(t, w.decide("manager", p.ProposalID, proposal.Approve), fault.Forbidden, "You proposed this")
	equal(t, "recorded refusals", len(w.log("acme", "proposal.decision_refused")), 1)
	w.drain()
	equal(t, "writes", w.writes("acme"), 0)
}

func TestAnotherCompanyGetsNowhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, configured(func(c *config.Config) { c.Tenants["acme"].Grants[2].Companies = []config.CompanyID{"usmf"} }))
	for _, company := range []string{"demf", "DEMF", "bhmf", "dat"} {
		_, err := w.call("viewer", "get_sales_order_status", `{"order_number":"SO-1001","company":"`+company+`"}`)
		refused(t, err, fault.Forbidden, "no access to company")
	}
	_, err := w.call("viewer", "get_sales_order_status", `{"order_number":"SO-1001","company":"*"}`)
	refused(t, err, fault.InvalidInput)
	equal(t, "ERP requests", len(w.ERPs["acme"].Requests()), 0)

	id := w.propose("clerk", order(1, `"company":"demf"`)).ProposalID
	refused(t, w.decide("manager", id, proposal.Approve), fault.NotFound)
	_, inbox, _ := w.visit("manager").Get(t.Context(), "/inbox")
	equal(t, "in the inbox", strings.Contains(string(inbox), id), false)

	w.ERPs["acme"].Inject(fno.Fault{Fault: "ignore_filter", Count: 100})
	result, _ := w.call("clerk", "get_sales_order_status", salesOrder)
	equal(t, "euros in "+result, strings.Contains(result, "EUR"), false)
}

func TestAnotherTenantGetsNowhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.propose("clerk", order(1)).ProposalID
	for _, who := range []string{"gulf/clerk", "controller"} {
		for _, name := range []string{"get_proposal", "withdraw_proposal"} {
			_, err := w.call(who, name, fmt.Sprintf(`{"proposal_id":%q}`, id))
			refused(t, err, fault.NotFound)
		}
	}
	refused(t, w.decide("gulf/manager", id, proposal.Approve), fault.NotFound)
	stranger := w.visit("gulf/manager")
	stranger.Home = w.Info.ConsoleURL + "/acme"
	_, err := stranger.Decide(t.Context(), id, proposal.Approve, "")
	refused(t, err, fault.Unauthenticated)

	gulfSpeaksForAcme := w.agent("gulf/clerk", func(s *entra.TokenSpec) { s.Override = map[string]any{"tid": organisation("acme").Directory} })
	_, err = gulfSpeaksForAcme.Call(t.Context(), "get_sales_order_status", []byte(salesOrder))
	refused(t, err, fault.Unauthenticated)
	w.expect("clerk", id, proposal.Pending)

	w.approve("manager", id)
	w.drain()
	equal(t, "orders and writes in the other tenant's ERP", len(w.orders("gulf"))+w.writes("gulf"), 0)
}

func TestTenantsCallingAtOnceDoNotCross(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var wg sync.WaitGroup
	for who, currency := range map[string]string{"acme/clerk": "USD", "gulf/clerk": "BHD"} {
		client := w.agent(who)
		for range 25 { // Each session numbers its requests alike.
			wg.Go(func() {
				if result, err := client.Call(t.Context(), "get_sales_order_status", []byte(salesOrder)); !strings.Contains(string(result), currency) {
					t.Errorf("%s got %s, %v", who, result, err)
				}
			})
		}
	}
	wg.Wait()
	for _, o := range demo.Organisations {
		records := w.log(o.ID, "tool.call")
		equal(t, "records", len(records), 25)
		for _, r := range records {
			equal(t, "directory", r.Actor.Directory, o.Directory)
		}
	}
}

func TestTenantIsReadOnlyUntilWritesAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, configured(func(c *config.Config) { c.Tenants["acme"].WriteTools = []string{"prepare_purchase_requisition"} }))
	equal(t, "offered", slices.Contains(w.offered("clerk"), "propose_purchase_order"), false)
	equal(t, "offered to gulf", slices.Contains(w.offered("gulf/clerk"), "propose_purchase_order"), true)
	_, err := w.call("clerk", "propose_purchase_order", order(1))
	refused(t, err, fault.Forbidden, "write_tools")
}

func TestUnregisteredAgentIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	client := w.agent("clerk", func(s *entra.TokenSpec) { s.Client = demo.ConsoleClient })
	equal(t, "tools", len(must(client.Tools(t.Context()))), 0)
	_, err := client.Call(t.Context(), "get_my_access", []byte(`{}`))
	refused(t, err, fault.Forbidden, "not a registered agent")
}

func TestOwnPolicyCanNarrowButNotLiftTheGuarantees(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "policy.cedar")
	if err := os.WriteFile(path, []byte(`@id("all") permit (principal, action, resource);
		@id("no-stock-for-demo-agent") forbid (principal, action, resource) when { resource.name like "check_*" && context.host == "Demo agent" };
		@id("typo") forbid (principal, action, resource) when { resource.name like "get_vendor*" && context.compnay == "demf" };`), 0o600); err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, configured(func(c *config.Config) { c.PolicyFile, c.Tenants["gulf"].WriteTools = path, nil }))
	must(w.call("auditor", "get_sales_order_status", salesOrder))
	_, err := w.call("clerk", "check_inventory_availability", `{"item_number":"A0001"}`)
	refused(t, err, fault.Forbidden, "no-stock-for-demo-agent")
	_, err = w.call("clerk", "get_vendor_account_summary", `{"vendor_account":"V-1001"}`)
	refused(t, err, fault.Forbidden, "cannot be evaluated")
	_, err = w.call("gulf/clerk", "propose_purchase_order", order(1))
	refused(t, err, fault.Forbidden, "write_tools")
	_, err = w.call("viewer", "get_sales_order_status", `{"order_number":"SO-1001","company":"demf"}`)
	refused(t, err, fault.Forbidden, "no access")
	refused(t, w.decide("manager", w.propose("manager", order(1)).ProposalID, proposal.Approve), fault.Forbidden, "You proposed")
}

func TestRecordOfACall(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	client := w.agent("clerk")
	client.Model, client.RunID = "some-model", "run-7"
	must(client.Call(t.Context(), "get_sales_order_status", []byte(`{"order_number":" so-1001 ","company":""}`)))
	_, err := client.Call(t.Context(), "get_sales_order_status", []byte(`{"order":1}`))
	equal(t, "bad fields", strings.Count(string(refused(t, err, fault.InvalidInput).JSON), `"problem":`), 2)

	records, sent := w.log("acme", "tool.call"), w.ERPs["acme"].Requests()
	r := records[0]
	equal(t, "ERP round trips", len(sent), 1)
	equal(t, "record", fmt.Sprintln(r.Actor.Username, r.Agent.ClientID, r.Agent.Registered.Host, r.Agent.Claimed.Model, r.Agent.Claimed.RunID, r.Agent.Claimed.Host,
		r.Tool, r.ToolVersion, r.Company, r.RawArguments, r.Arguments, r.Validation, r.Policy.Rule, r.ERPIdentity.Mode, r.ERPRequests[0].RequestID, r.ERPRequests[0].ActivityID, r.Outcome),
		fmt.Sprintln("clerk@acme.example", demo.AgentClient, "Demo agent some-model run-7 countersign 1",
			`get_sales_order_status 1 usmf {"order_number":" so-1001 ","company":""} {"order_number":"so-1001"} passed read caller`, sent[0].ClientRequestID, sent[0].ActivityID, "ok"))
	equal(t, "stamped", len(r.TraceID) == 32 && r.Instance != "" && r.Policy.Version != "" && len(r.Salt) > 0 && r.Agent.Claimed.UserAgent != "", true)
	equal(t, "refusal", records[1].Validation+" "+records[1].Outcome, "failed invalid_input")
}

func TestMyAccess(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	viewer := must(w.call("viewer", "get_my_access", `{}`))
	contains(t, viewer, `"name":"Vic Viewer"`, `"company":"usmf"`, `"default":true`)
	equal(t, "demf in "+viewer, strings.Contains(viewer, "demf"), false)
	contains(t, must(w.call("gulf/workload", "get_my_access", `{}`)), `"kind":"workload"`, `"currency":"BHD"`)
}
