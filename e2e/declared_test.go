package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/entra"
	"countersign/internal/sim/fno"
	"countersign/internal/sim/gateway"
	"countersign/internal/suite"
)

func guideTools(t *testing.T) map[string]string {
	return suite.Declarations(t, "../docs/declared-tools.md")
}

func saveTools(t *testing.T, folder demo.Folder, tools map[string]string) {
	t.Helper()
	equal(t, "making the folder", os.MkdirAll(folder.Path(demo.ToolFolder), 0o700), nil)
	for name, text := range tools {
		equal(t, "saving "+name, os.WriteFile(filepath.Join(folder.Path(demo.ToolFolder), name+".yaml"), []byte(text), 0o600), nil)
	}
}

// declaring saves tools where the guide says to.
func declaring(t *testing.T, tools map[string]string) option {
	return func(o *demo.Options) { saveTools(t, o.Folder, tools) }
}

func claimArguments(n int) string {
	return fmt.Sprintf(`{"agreement_id":"RA-1001","reference":"Quarter","lines":[{"invoice_number":"VI-1","amount":"%d.50"},{"invoice_number":"VI-2","amount":"20"}]}`, n+1)
}

// answers checks that a call's result holds the given parts, and returns it.
func (w *world) answers(who, name, args string, parts ...string) string {
	w.t.Helper()
	result, err := w.call(who, name, args)
	w.ok(err)
	contains(w.t, result, parts...)
	return result
}

func (w *world) turnsDown(who, name, args string, kind fault.Kind, words ...string) {
	w.t.Helper()
	_, err := w.call(who, name, args)
	refused(w.t, err, kind, words...)
}

// signedBy proposes as the clerk, and has it approved without sending it yet.
func (w *world) signedBy(name, args string, approvers ...string) string {
	w.t.Helper()
	r, err := w.tryPropose("clerk", name, args)
	w.ok(err)
	for _, who := range approvers {
		w.expect("clerk", r.ProposalID, proposal.Pending)
		w.approve(who, r.ProposalID)
	}
	return r.ProposalID
}

// concludes sends what is due, and checks how a proposal ended.
func (w *world) concludes(id string, state proposal.State, words ...string) {
	w.t.Helper()
	w.drain()
	w.pass(time.Minute)
	w.expect("clerk", id, state, words...)
}

func TestDeclaredReads(t *testing.T) {
	t.Parallel()
	w := newWorld(t, declaring(t, guideTools(t)))
	const agreement = `{"agreement_id":"ra-1001"}`
	got := w.answers("viewer", "get_rebate_agreement", agreement, `"company":"usmf"`, "for USMF", `"vendor_tax_number":"****`, `"percent":"2.5"`,
		`"annual_cap":"20000.00","annual_cap_currency":"USD"`, `"renews":true`)
	equal(t, "what is not listed is returned", strings.Contains(got, "Active") || strings.Contains(got, "41820"), false)
	w.answers("gulf/viewer", "get_rebate_agreement", agreement, "for BHMF", `"BHD"`)
	w.turnsDown("viewer", "get_rebate_agreement", `{"agreement_id":"RA-9"}`, fault.NotFound, "RA-9")
	w.turnsDown("viewer", "get_rebate_agreement", `{"agreement_id":"RA-1..RA-9"}`, fault.InvalidInput, "agreement_id")
	w.turnsDown("viewer", "get_rebate_agreement", `{"agreement_id":"RA-1001","company":"demf"}`, fault.Forbidden)

	w.answers("viewer", "search_vendor_invoices", `{"vendor_account":"V-1001","from_date":"2000-01-01"}`, `"vendor_account":"V-1001"`, `"amount_currency":"USD"`)
	w.answers("viewer", "search_vendor_invoices", `{"to_date":"2000-01-01"}`, `"results":[]`)
	got = w.answers("viewer", "get_order_shipments", `{"order_number":"SO-1001"}`, `"tracking_number":"USMF-77001"`, `"carrier":"Example Freight"`)
	equal(t, "the carrier's rate is returned", strings.Contains(got, "0.82"), false)
	equal(t, "requests that could write", w.writes("acme"), 0)

	w.answers("viewer", "calculate_rebate", `{"agreement_id":"RA-1001","purchases":"1000.10"}`, `"rebate":"25"`)
	w.turnsDown("viewer", "calculate_rebate", `{"agreement_id":"RA-9","purchases":"1"}`, fault.NotFound)
	w.answers("clerk", "get_rebates_claimed", `{"agreement_id":"RA-1001","company":"demf"}`, `"claimed":"0.00","claimed_currency":"EUR"`)
	w.turnsDown("viewer", "get_rebates_claimed", `{"agreement_id":"RA-9"}`, fault.BusinessRule, "does not exist")
}

func TestDeclaredSearchPagesWithinItsCompany(t *testing.T) {
	t.Parallel()
	tools := guideTools(t)
	misdeclare := func(name, from, old, company string) {
		tools[name] = strings.NewReplacer("name: "+from, "name: "+name, old, company).Replace(tools[from])
	}
	misdeclare("search_all_targets", "search_rebate_targets", "company: LegalEntityId", "company: shared")
	misdeclare("get_any_agreement", "get_rebate_agreement", "  where:", "  company: shared\n  where:")
	w := newWorld(t, declaring(t, tools))
	for i := range 25 {
		w.ok(w.ERPs["acme"].Put("RebateTargets", fno.Row{"LegalEntityId": "USMF", "Year": 1990 + i, "Description": fmt.Sprint("Old ", i)}, fno.Row{"LegalEntityId": "DEMF", "Year": 1990 + i, "Description": "Old"}))
	}
	var page struct {
		Results []jsontext.Value `json:"results"`
		Cursor  string           `json:"cursor"`
	}
	w.ok(json.Unmarshal([]byte(w.answers("viewer", "search_rebate_targets", `{"text":"old"}`, `"has_more":true`, "Old 24")), &page))
	equal(t, "first page", len(page.Results), 20)
	w.ok(json.Unmarshal([]byte(w.answers("viewer", "search_rebate_targets", `{"text":"old","cursor":"`+page.Cursor+`"}`, "Old 0")), &page))
	equal(t, "second page", len(page.Results), 5)

	w.ERPs["acme"].Inject(fno.Fault{Set: "RebateTargets", Fault: fno.IgnoreFilter})
	w.turnsDown("viewer", "search_rebate_targets", `{}`, fault.Unavailable, "LegalEntityId", "discarded")
	w.turnsDown("viewer", "search_all_targets", `{}`, fault.Internal, "a company in LegalEntityId")
	w.turnsDown("clerk", "get_any_agreement", `{"agreement_id":"RA-1001"}`, fault.Internal, "keeps its company in dataAreaId")
}

func TestDeclaredCreate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, declaring(t, guideTools(t)))
	w.turnsDown("clerk", "prepare_rebate_claim", strings.Replace(claimArguments(0), ".50", ".505", 1), fault.InvalidInput, "lines[0].amount", "USD has 2")
	w.turnsDown("clerk", "prepare_rebate_claim", strings.Replace(claimArguments(0), "1001", "1003", 1), fault.BusinessRule, "Status Active")
	w.turnsDown("viewer", "prepare_rebate_claim", claimArguments(0), fault.Forbidden)
	w.answers("clerk", "prepare_rebate_claim", claimArguments(99), "120.50 USD")
	equal(t, "writes before approval", w.writes("acme"), 0)

	w.concludes(w.signedBy("prepare_rebate_claim", claimArguments(99), "manager"), proposal.Committed, "RC-000001")
	w.answers("clerk", "get_rebates_claimed", `{"agreement_id":"RA-1001"}`, `"claimed":"120.50"`)
	w.concludes(w.signedBy("prepare_rebate_claim", claimArguments(10_000), "manager", "controller"), proposal.Committed, "RC-000002")

	// It has no amount, so it takes the strictest rule.
	const submit, claim = "propose_rebate_claim_submission", `{"claim_id":"RC-000001"}`
	w.ERPs["acme"].Inject(fno.Fault{Set: "RebateClaims", Method: "POST", Fault: fno.CommitThenDrop})
	before := w.writes("acme")
	w.concludes(w.signedBy(submit, claim, "manager", "controller"), proposal.Committed, "RC-000001")
	equal(t, "requests for the action", w.writes("acme")-before, 1)
	w.turnsDown("manager", submit, claim, fault.BusinessRule, "Status Draft")

	late := w.signedBy("prepare_rebate_claim", strings.Replace(claimArguments(5), "1001", "1002", 1), "manager")
	w.ok(w.ERPs["acme"].Put("RebateAgreements", fno.Row{"dataAreaId": "usmf", "AgreementId": "RA-1002", "Status": "Closed"}))
	w.concludes(late, proposal.Stale, "Closed")
}

func TestDeclaredWritesWithoutDataAreaID(t *testing.T) {
	t.Parallel()
	const head = "version: 1\neffect: master_data\narea: planning\ndescription: Propose a target.\nconsequence: Sets the target.\namount: $sum\ncurrency: $company_currency\n"
	w := newWorld(t)
	w.restart(declaring(t, map[string]string{
		"new": head + `name: propose_target
inputs: {sum: {type: amount}}
create: {entity: RebateTargets, company: LegalEntityId, set: {Amount: $sum, Year: {number: 2030}}}
confirm: {marker: Description, number: TargetId}`,
		"wrong": head + `name: propose_misplaced_claim
inputs: {sum: {type: amount}}
create: {entity: RebateAgreements, company: VendorAccount, set: {AnnualCap: $sum}}
confirm: {marker: Description, number: AgreementId}`,
		"change": head + `name: propose_target_change
inputs: {id: {type: code, max: 20}, sum: {type: amount}}
update: {entity: RebateTargets, company: LegalEntityId, key: {TargetId: $id}, set: {Amount: $sum}}
confirm: {read_back: true}`,
	}))
	w.turnsDown("clerk", "propose_misplaced_claim", `{"sum":"5"}`, fault.Internal, "keeps its company in dataAreaId")
	// The restart has given the demo's own tokens the new scope.
	_, err := w.Info.Agent("acme", "clerk").Call(t.Context(), "propose_target", jsontext.Value(`{"sum":"5","company":"demf"}`))
	w.ok(err)
	w.concludes(w.signedBy("propose_target", `{"sum":"5","company":"demf"}`, "manager"), proposal.Committed, "RT-000001")
	equal(t, "company", w.written("acme", "RebateTargets", "Description")[0]["LegalEntityId"], "DEMF")
	w.turnsDown("clerk", "propose_target_change", `{"id":"RT-000001","sum":"6"}`, fault.NotFound)
	w.concludes(w.signedBy("propose_target_change", `{"id":"RT-000001","sum":"6","company":"demf"}`, "manager"), proposal.Committed)
	contains(t, w.mismatches(), "Amount is 6")
}

func TestDeclaredUpdate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, declaring(t, guideTools(t)))
	const change = "propose_rebate_terms_change"
	w.turnsDown("clerk", change, `{"agreement_id":"RA-1001","percent":"2.50"}`, fault.BusinessRule, "nothing to change")
	id := w.signedBy(change, `{"agreement_id":"RA-1001","percent":"3.25","renews":false,"valid_to":"2040-12-31"}`, "manager", "controller")
	changes := fmt.Sprint(w.proposals()[0].Summary.Changes)
	contains(t, changes, "{Rebate percent 2.5 3.25}", "2040-12-31", "{Renews automatically Yes No}")
	w.concludes(id, proposal.Committed)
	w.answers("clerk", "get_rebate_agreement", `{"agreement_id":"RA-1001"}`, `"percent":"3.25"`, `"valid_to":"2040-12-31"`, `"renews":false`)
	w.answers("clerk", "get_rebate_agreement", `{"agreement_id":"RA-1001","company":"demf"}`, `"percent":"2.5"`)

	id = w.signedBy("propose_customer_terms_change", `{"customer_account":"C-1001","payment_terms":"net45"}`, "manager", "controller")
	w.ok(w.ERPs["acme"].Put("CustomersV3", fno.Row{"dataAreaId": "usmf", "CustomerAccount": "C-1001", "PaymentTerms": "Net10"}))
	w.concludes(id, proposal.Stale, "PaymentTerms")
	w.concludes(w.signedBy("propose_customer_terms_change", `{"customer_account":"C-1001","payment_terms":"Net60"}`, "manager", "controller"), proposal.Committed)
}

func TestDeclaredServiceIsBelievedOnlyOnEvidence(t *testing.T) {
	t.Parallel()
	const closure = "propose_rebate_agreement_closure"
	// Without its requirement, the tool lets an unknown agreement reach the service.
	tools := guideTools(t)
	head, _, _ := strings.Cut(tools[closure], "vendor:")
	_, tail, _ := strings.Cut(tools[closure], "service:")
	tools[closure] = head + "service:" + tail
	w := newWorld(t, declaring(t, tools))
	w.concludes(w.signedBy(closure, `{"agreement_id":"RA-1002"}`, "manager", "controller"), proposal.Committed)
	w.turnsDown("clerk", closure, `{"agreement_id":"RA-1003"}`, fault.BusinessRule, "has been done")
	w.concludes(w.signedBy(closure, `{"agreement_id":"RA-9"}`, "manager", "controller"), proposal.Partial, "no trace")
}

func TestDeclaredAPIWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, declaring(t, guideTools(t)))
	pickup := func(parcels int) string {
		return w.signedBy("propose_pickup", fmt.Sprintf(`{"order_number":"SO-1001","date":"2040-01-02","parcels":%d}`, parcels), "manager", "controller")
	}
	w.concludes(pickup(1), proposal.Committed, "PU-0001")
	w.Freight["acme"].LoseNextAnswer()
	w.concludes(pickup(2), proposal.Committed, "PU-0002")
	w.concludes(pickup(0), proposal.Failed, "The freight API refused", "at least one parcel")
	equal(t, "pickups", len(w.Freight["acme"].Pickups()), 2)
	equal(t, "reconciliation", w.mismatches(), "[] []")

	moved := pickup(3)
	w.restart(configured(func(c *config.Config) { c.Tenants["acme"].APIs["freight"].URL += "/v2" }))
	w.drain()
	contains(t, string(must(json.Marshal(w.proposals()[0].Progress.Outcome))), "no longer calls")
	equal(t, "the moved proposal is the newest", w.proposals()[0].ID, moved)
}

func TestGateway(t *testing.T) {
	t.Parallel()
	const audience = "api://erp-gateway"
	w := newWorld(t)
	directory, root := organisation("acme").Directory, w.Info.Tenants["acme"].ERPURL
	var passed atomic.Int64
	layer := gateway.New(gateway.Options{Prefix: "/erp", Backend: must(url.Parse(root)), Key: "subscribed", Exchange: func(bearer string) (string, error) {
		subject, err := w.Entra.Check(bearer, directory, audience)
		token, mintErr := w.Entra.Mint(entra.TokenSpec{Directory: directory, User: subject.ObjectID, Client: subject.ClientID, Audience: root, Scopes: []string{"Odata.FullAccess"}})
		if err == nil {
			passed.Add(1)
		}
		return token, errors.Join(err, mintErr)
	}})
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		r.Header.Set("Prefer", "odata.maxpagesize=2")
		layer.ServeHTTP(rw, r)
	}))
	t.Cleanup(server.Close)
	route := func(audience, key string) {
		w.restart(configured(func(c *config.Config) {
			c.Tenants["acme"].ERP.Gateway = &config.Gateway{URL: server.URL + "/erp", Audience: audience, SecretHeaders: map[string]config.Secret{gateway.KeyHeader: {File: tempFile(t, key)}}}
		}))
	}
	direct := w.answers("clerk", "search_vendor_invoices", `{}`)
	for _, wrong := range [][2]string{{"", "subscribed"}, {audience, "lapsed"}} {
		route(wrong[0], wrong[1])
		w.turnsDown("clerk", "search_vendor_invoices", `{}`, fault.Unauthenticated, "audience", "subscription key")
	}
	route(audience, "subscribed\n")
	equal(t, "the answer over several pages", w.answers("clerk", "search_vendor_invoices", `{}`), direct)
	equal(t, "there were several pages", passed.Load() > 2, true)

	id := w.signedBy("propose_purchase_order", writeScenarios[0].arguments(0), "manager")
	w.ERPs["acme"].Inject(fno.Fault{Set: orderLines, Method: "POST", Fault: fno.CommitThenDrop})
	w.concludes(id, proposal.Committed)
	equal(t, "lines", len(w.lines("acme", w.orders("acme")[0])), 2)
	var received int64
	for _, r := range w.ERPs["acme"].Requests() {
		if !r.InBatch {
			received++
		}
	}
	equal(t, "requests that came through the gateway", passed.Load(), received)
}

func TestBinaryToolsNewAndLint(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	configFile := w.opts.Folder.Path(demo.ConfigFile)
	drafts := map[string]string{}
	for target, more := range map[string]string{"lookup": "RebateAgreements", "search": "Currencies", "update": "RebateAgreements", "create": "RebateClaims --properties AgreementId"} {
		drafts[target] = cli(t, append(strings.Fields("tools new --tenant acme --target "+target+" "+more), "--config", configFile)...).succeeds()
	}
	saveTools(t, w.opts.Folder, drafts)
	contains(t, cli(t, "tools", "lint", "--config", configFile).succeeds(), "Declared tools of acme: 7", "off until it is named in write_tools")
	cli(t, "tools", "lint", tempFile(t, strings.Replace(drafts["update"], "confirm:", "#", 1))).fails("no stated way to confirm")
	cli(t, "tools", "new", "Rebate", "--metadata", tempFile(t, "<html/>")).fails("not OData metadata")

	w.restart()
	w.answers("clerk", "get_rebate_agreements", `{"agreement_id":"RA-1001"}`, `"vendor_tax_number":"****`)
	w.answers("clerk", "search_currencies", `{"currency_code":"EUR"}`, `"currency_code":"EUR"`)
	w.concludes(w.signedBy("propose_new_rebate_claims", `{"agreement_id":"RA-1001"}`, "manager", "controller"), proposal.Committed, "RC-000001")
	w.concludes(w.signedBy("propose_rebate_agreements_change", `{"agreement_id":"RA-1001","description":"Renewed"}`, "manager", "controller"), proposal.Committed)
}
