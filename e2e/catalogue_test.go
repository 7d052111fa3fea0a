package e2e

import (
	"flag"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/catalog"
	"countersign/internal/declared"
	"countersign/internal/diagnose"
	"countersign/internal/dynamics"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
	"countersign/internal/tool"
)

var update = flag.Bool("update", false, "rewrite the catalogue's golden file and the tool reference")

const (
	// An agent pays for the catalogue on every turn, and for a result on every call.
	maxCatalogueBytes = 24_000
	maxRecordBytes    = 1024
)

// samples are arguments with which each tool succeeds in tenant gulf. $DAY and
// $MONTH are the present ones, and $PROPOSAL is one that is pending.
var samples = map[string][]string{
	"calculate_journal_entry": {sampleJournal},
	"check_inventory_availability": {
		`{"item_number":"A0001","site":"1","quantity":5}`,
		`{"item_number":"A0001","warehouse":"11"}`,
	},
	"get_account_balance":             {`{"account":"607200"}`},
	"get_customer_balance":            {`{"customer_account":"C-1001"}`},
	"get_fiscal_period_status":        {`{"period":"$MONTH"}`},
	"get_my_access":                   {`{}`},
	"get_proposal":                    {`{"proposal_id":"$PROPOSAL"}`},
	"get_purchase_order":              {`{"order_number":"PO-000016"}`},
	"get_purchase_requisition":        {`{"requisition_number":"000003"}`},
	"get_sales_invoice":               {`{"invoice_number":"INV-1003","voucher":"SIV000003"}`},
	"get_sales_order_status":          {`{"order_number":"SO-1001"}`},
	"get_vendor_account_summary":      {`{"vendor_account":"V-1001"}`},
	"get_voucher_exceptions":          {`{"period":"$MONTH"}`},
	"prepare_purchase_requisition":    {`{"title":"Valves","lines":[{"item_number":"A0001","quantity":2}]}`},
	"propose_customer_credit_change":  {`{"customer_account":"C-1001","credit_limit":"40000","hold":"invoice"}`},
	"propose_invoice_cancellation":    {`{"invoice_number":"INV-1004","reason":"Billed twice"}`},
	"propose_journal_entry":           {sampleJournal},
	"propose_journal_posting":         {`{"journal_number":"JN-000002"}`},
	"propose_purchase_order":          {order(2, `"currency":"USD"`)},
	"propose_purchase_order_approval": {`{"order_numbers":["PO-000016","PO-000018"]}`},
	"propose_vendor_bank_change":      {`{"vendor_account":"V-1001","bank_account_id":"MAIN","iban":"DE89370400440532013000","account_number":"0532013000","swift":"EXMPDEF0","routing_number":"37040044"}`},
	"propose_workflow_submission": {
		`{"document_type":"requisition","document_number":"000004"}`,
		`{"document_type":"purchase_order","document_number":"PO-000015"}`,
	},
	"search_customers":       {`{"name":"retail"}`},
	"search_products":        {`{"name":"valve"}`},
	"search_proposals":       {`{"state":"open"}`},
	"search_purchase_orders": {`{"state":"unposted","vendor_account":"V-1001","currency":"BHD","to_date":"$DAY"}`},
	"search_sales_orders":    {`{"state":"open","customer_account":"C-1001","currency":"BHD","to_date":"$DAY"}`},
	"search_vendors":         {`{"name":"cables"}`},
	"withdraw_proposal":      {`{"proposal_id":"$PROPOSAL"}`},
}

const sampleJournal = `{"date":"$DAY","description":"Supplies","currency":"USD","lines":[` +
	`{"account":"600120","debit":"12.50","text":"Paper","dimensions":[{"name":"Department","value":"024"}]},{"account":"110110","credit":"12.50"}]}`

func allTools() []*tool.Tool {
	return slices.Concat(catalog.ERPTools(), catalog.LocalTools(&proposal.Book{}))
}

// listedTool is an entry of tools/list. It decodes only what the strictest client accepts.
type listedTool struct {
	Name        string          `json:"name"`
	Title       string          `json:"title,omitzero"`
	Description string          `json:"description"`
	Annotations map[string]bool `json:"annotations,omitzero"`
	Input       *listedSchema   `json:"inputSchema"`
	Output      *listedSchema   `json:"outputSchema,omitzero"`
}

// listedSchema has no reference, combinator, constant, exclusive bound or list of types.
type listedSchema struct {
	Type        string                   `json:"type"`
	Description string                   `json:"description,omitzero"`
	Enum        []string                 `json:"enum,omitzero"`
	MaxLength   *int                     `json:"maxLength,omitzero"`
	Minimum     *int                     `json:"minimum,omitzero"`
	Maximum     *int                     `json:"maximum,omitzero"`
	MinItems    *int                     `json:"minItems,omitzero"`
	MaxItems    *int                     `json:"maxItems,omitzero"`
	Items       *listedSchema            `json:"items,omitzero"`
	Properties  map[string]*listedSchema `json:"properties,omitzero"`
	Required    []string                 `json:"required,omitzero"`
}

// listedTools returns what the server lists for someone who may call everything.
func listedTools(t *testing.T) (tools []listedTool) {
	t.Helper()
	w := newWorld(t)
	text := must(json.Marshal(must(w.agent("gulf/controller").Tools(t.Context()))))
	w.ok(json.Unmarshal(text, &tools, json.RejectUnknownMembers(true)))
	// The demo's declared examples are a tenant's own, and no part of the catalogue.
	examples := must(declared.Load(w.App.Book.Config.Tenants["gulf"]))
	tools = slices.DeleteFunc(tools, func(l listedTool) bool {
		return slices.ContainsFunc(examples, func(example *tool.Tool) bool { return example.Name == l.Name })
	})
	equal(t, "tools listed", len(tools), len(allTools()))
	return tools
}

// upToDate compares a file with what it should hold, or rewrites it under -update.
func upToDate(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		equal(t, "writing "+path, os.WriteFile(path, []byte(want), 0o600), nil)
	}
	if got := string(must(os.ReadFile(path))); got != want {
		t.Errorf("%s is out of date. Run `go test ./e2e -run Catalogue -update`, and review the difference.", path)
	}
}

func TestCatalogueMatchesItsGoldenFile(t *testing.T) {
	t.Parallel()
	upToDate(t, "testdata/tools.json", string(must(json.Marshal(listedTools(t), json.Deterministic(true), jsontext.WithIndent(" "))))+"\n")
}

func TestCatalogueFitsItsBudget(t *testing.T) {
	t.Parallel()
	var prompt []listedTool
	for _, l := range listedTools(t) {
		prompt = append(prompt, listedTool{Name: l.Name, Description: l.Description, Input: l.Input})
	}
	size := len(must(json.Marshal(prompt)))
	if t.Logf("%d tools take %d bytes", len(prompt), size); size > maxCatalogueBytes {
		t.Errorf("names, descriptions and input schemas may take %d bytes", maxCatalogueBytes)
	}
}

var portableName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

func TestCatalogueSuitsTheStrictestClient(t *testing.T) {
	t.Parallel()
	for _, l := range listedTools(t) {
		if !portableName.MatchString(l.Name) || l.Title == "" || l.Description == "" || len(l.Description) > 1024 {
			t.Errorf("%s needs a portable name, a title and a description of at most 1,024 characters", l.Name)
		}
		if l.Input.Type != "object" || l.Output.Type != "object" {
			t.Errorf("%s must take and return an object", l.Name)
		}
		l.Input.lint(t, l.Name)
		l.Output.lint(t, l.Name+" result")
	}
}

func (s *listedSchema) lint(t *testing.T, path string) {
	t.Helper()
	need := func(holds bool, what string) {
		if !holds {
			t.Errorf("%s needs %s", path, what)
		}
	}
	need(slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean"}, s.Type), "one plain type")
	need((s.Type == "array") == (s.Items != nil), "items if, and only if, it is an array")
	need(len(s.Description) <= 1024, "a shorter description")
	// Some clients strip enums and bounds before the model sees them.
	for _, value := range s.Enum {
		need(s.Type == "string" && strings.Contains(s.Description, value), "its value "+value+" as a string, and in its description")
	}
	for _, bound := range []*int{s.Maximum, s.MaxItems} {
		need(bound == nil || strings.Contains(s.Description, fmt.Sprint(*bound)), "its bound in its description")
	}
	for _, name := range s.Required {
		need(s.Properties[name] != nil, "the required property "+name)
	}
	for name, property := range s.Properties {
		need(portableName.MatchString(name), "a portable name for "+name)
		property.lint(t, path+"."+name)
	}
	if s.Items != nil {
		s.Items.lint(t, path+"[]")
	}
}

func TestCatalogueIsTrueToEachEffect(t *testing.T) {
	t.Parallel()
	listed := listedTools(t)
	for _, each := range allTools() {
		l := listed[slices.IndexFunc(listed, func(l listedTool) bool { return l.Name == each.Name })]
		name, words := `^propose_`, []string{`^Propose`, `approve|sign`}
		switch {
		case each.ChangesStore:
			name, words = `^withdraw_`, []string{`nothing in the ERP`}
		case each.Effect == policy.Read:
			name, words = `^(get|search|check|calculate)_`, []string{`Read-only|^Reads`}
		case each.Effect == policy.Draft:
			name, words = `^(prepare|propose)_`, append(words, `draft|unposted`)
		case each.Effect == policy.Post:
			words = append(words, `cannot be undone`)
		}
		for _, pattern := range words {
			if !regexp.MustCompile(pattern).MatchString(l.Description) {
				t.Errorf("%s has the effect %s, so its description must match %s", l.Name, each.Effect, pattern)
			}
		}
		equal(t, l.Name+" matches "+name, regexp.MustCompile(name).MatchString(l.Name), true)
		equal(t, l.Name+" hints that it only reads", l.Annotations["readOnlyHint"], each.Plan == nil && !each.ChangesStore)
		equal(t, l.Name+" declares changes", len(each.Writes)+len(each.Services) > 0 && each.Effect != policy.Read, each.Plan != nil)
	}
}

func TestCatalogueDeclaresWhatEachToolUses(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	needs := map[string]diagnose.Needs{}
	t.Cleanup(func() {
		if len(needs) == len(allTools()) { // Not so when only some were run.
			maps.DeleteFunc(needs, func(_ string, n diagnose.Needs) bool { return len(n.Properties) == 0 })
			upToDate(t, "../internal/diagnose/needs.json", string(must(json.Marshal(needs, json.Deterministic(true), jsontext.WithIndent(" "))))+"\n")
		}
	})
	for _, each := range allTools() {
		t.Run(each.Name, func(t *testing.T) {
			t.Parallel()
			if len(samples[each.Name]) == 0 {
				t.Fatal("the tool has no entry in samples")
			}
			// A world each, so that no cache hides a read.
			u := usage{world: newWorld(t), tool: each, needs: &diagnose.Needs{Properties: map[string][]string{}}}
			for _, set := range slices.Concat(each.Reads, each.Writes) {
				u.uses(set, []string{set})
			}
			for _, sample := range samples[each.Name] {
				u.run(sample)
			}
			mu.Lock()
			defer mu.Unlock()
			needs[each.Name] = *u.needs
		})
	}
}

// usage holds one tool to its declaration, and to F&O's schema.
type usage struct {
	*world
	tool *tool.Tool
	// needs records what it uses, for `countersign check`.
	needs *diagnose.Needs
}

func (u usage) run(sample string) {
	arguments := os.Expand(sample, func(name string) string {
		if name == "PROPOSAL" {
			return u.propose("gulf/clerk", order(1)).ProposalID
		}
		return u.now().UTC().Format(map[string]string{"DAY": time.DateOnly, "MONTH": "2006-01"}[name])
	})
	before := len(u.ERPs["gulf"].Requests())
	result, err := u.call("gulf/clerk", u.tool.Name, arguments)
	u.ok(err)
	requests := u.ERPs["gulf"].Requests()[before:]
	equal(u.t, "reaches the ERP", len(requests) > 0, !u.tool.Local)
	for _, r := range requests {
		u.request(r)
	}
	if u.tool.Plan != nil {
		var receipt tool.Receipt
		u.ok(json.Unmarshal([]byte(result), &receipt))
		u.plan(must(u.App.Book.Get(u.t.Context(), "gulf", receipt.ProposalID)).Plan)
	} else if len(result) > maxRecordBytes {
		u.t.Errorf("the result takes %d bytes: %s", len(result), result)
	}
}

var expansion = regexp.MustCompile(`(\w+)\(\$select=([\w,]+)\)`)

// request checks a read. Its $select also holds what it filters and orders by.
func (u usage) request(r fno.Request) {
	address := must(url.Parse(r.URL))
	_, set, isData := strings.Cut(address.Path, "/data/")
	if !isData {
		u.service(address.Path)
		return
	}
	equal(u.t, r.URL, fmt.Sprint(r.Method, " ", r.Status), "GET 200")
	q := dynamics.Query{Set: set, Select: strings.Split(address.Query().Get("$select"), ",")}
	for _, match := range expansion.FindAllStringSubmatch(address.Query().Get("$expand"), -1) {
		q.Expand = append(q.Expand, dynamics.Expand{Navigation: match[1], Select: strings.Split(match[2], ",")})
	}
	u.query(q)
}

func (u usage) plan(plan proposal.Plan) {
	if search := plan.Steps[0].Evidence.Query; u.tool.Markable {
		u.needs.Marker = diagnose.Field{Set: search.Set, Property: search.Where[0].Property}
	}
	if plan.Follow != nil {
		u.query(*plan.Follow)
	}
	for _, step := range plan.Steps {
		for _, check := range append(step.Facts, step.Evidence) {
			u.query(check.Query)
			for _, row := range check.Rows {
				u.uses(check.Query.Set, u.tool.Reads, slices.Collect(maps.Keys(row))...)
			}
		}
		if step.Deferred != nil {
			u.query(*step.Deferred)
		}
		if step.Undo != nil {
			u.change(*step.Undo)
		}
		for _, change := range step.Changes {
			u.change(change)
		}
	}
}

func (u usage) query(q dynamics.Query) {
	properties := slices.Clone(q.Select)
	for _, c := range q.Where {
		properties = append(properties, c.Property)
	}
	for _, order := range q.OrderBy {
		properties = append(properties, strings.TrimSuffix(order, " desc"))
	}
	set := u.uses(q.Set, u.tool.Reads, properties...)
	for _, e := range q.Expand {
		i := slices.IndexFunc(set.Navigation, func(n fno.Navigation) bool { return n.Name == e.Navigation })
		equal(u.t, q.Set+" leads to "+e.Navigation, i >= 0, true)
		u.uses(set.Navigation[i].Target, u.tool.Reads, e.Select...)
	}
}

func (u usage) change(c dynamics.Change) {
	if c.Service != "" {
		u.service(c.Service)
		return
	}
	u.uses(c.Set, u.tool.Writes, slices.AppendSeq(slices.Collect(maps.Keys(c.Key)), maps.Keys(c.Body))...)
}

func (u usage) service(path string) {
	bound := u.App.Book.Config.Tenants["gulf"].ERP.Services
	if !slices.ContainsFunc(u.tool.Services, func(operation string) bool { return strings.HasSuffix(path, bound[operation]) }) {
		u.t.Errorf("the service %s is called and not declared", path)
	}
}

func (u usage) uses(name string, declared []string, properties ...string) *fno.EntitySet {
	set, exists := fno.Lookup(name)
	equal(u.t, "F&O has the entity set "+name, exists, true)
	if !slices.Contains(declared, name) {
		u.t.Errorf("%s is used and not declared", name)
	}
	u.needs.Properties[name] = slices.Compact(slices.Sorted(slices.Values(append(u.needs.Properties[name], properties...))))
	for _, property := range properties {
		if _, exists := set.Property(property); !exists {
			u.t.Errorf("%s has no property %q", name, property)
		}
	}
	return set
}
