package declared

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"

	"countersign/internal/config"
	"countersign/internal/policy"
	"countersign/internal/suite"
	"countersign/internal/tool"
)

func guide(t testing.TB) map[string]string {
	return suite.Declarations(t, "../../docs/declared-tools.md")
}

var tenant = &config.Tenant{
	APIs: map[string]*config.Gateway{"freight": {URL: "https://freight.example"}},
	ERP: config.ERP{
		ReadOnlyOperations: []string{"RebateAgreements/calculateRebate", "Rebates/RebateService/getClaimedTotal"},
		Services:           map[string]string{"post_journal": "Own/Service/postJournal"},
	},
}

func TestTheGuidesToolsLoadAndAreShort(t *testing.T) {
	t.Parallel()
	all := guide(t)
	if len(all) != 9 {
		t.Fatalf("the guide declares %d tools", len(all))
	}
	for name, text := range all {
		if _, err := parse(tenant, name, text, nil); err != nil {
			t.Error(err)
		}
		if n := strings.Count(text, "\n"); n >= 40 {
			t.Errorf("%s takes %d lines", name, n)
		}
	}
}

func TestAToolSaysWhichPropertiesItUses(t *testing.T) {
	t.Parallel()
	compiled, err := parse(tenant, "tool.yaml", guide(t)[createTool], nil)
	if err != nil {
		t.Fatal(err)
	}
	const want = "map[RebateAgreements:[AgreementId Status VendorAccount dataAreaId] RebateClaimLines:[Amount ClaimId InvoiceNumber LineNumber dataAreaId] " +
		"RebateClaims:[AgreementId ClaimDate ClaimId CurrencyCode Reference dataAreaId]]"
	if got := fmt.Sprint(compiled.Declared.Properties); got != want {
		t.Errorf("got %s", got)
	}
}

const (
	lookupTool  = "get_rebate_agreement"
	searchTool  = "search_rebate_targets"
	createTool  = "prepare_rebate_claim"
	updateTool  = "propose_rebate_terms_change"
	actionTool  = "propose_rebate_claim_submission"
	serviceTool = "propose_rebate_agreement_closure"
	apiTool     = "propose_pickup"
)

// Each refusal is one edit of a tool of the guide, and is reported on the line that holds at.
var refusals = []struct{ tool, old, new, at, says string }{
	{lookupTool, "entity: RebateAgreements", "entity: $agreement_id", "entity:", "generic tool"},
	{lookupTool, "{AgreementId: $", "{$agreement_id: $", "where:", "generic tool"},
	{lookupTool, "description: Description", "description: $agreement_id", "description: $", "generic tool"},
	{lookupTool, "agreement_id", "odata_filter", "odata_filter:", "generic tool"},
	{lookupTool, "agreement_id", "entity_name", "entity_name:", "generic tool"},
	{lookupTool, "  where:", "  filter: $agreement_id\n  where:", "filter:", `unknown key "filter"`},
	{lookupTool, "max: 20, ", "", "agreement_id:", "every input is bounded"},
	{lookupTool, "max: 20", "max: 256", "agreement_id:", "from 1 to 255"},
	{lookupTool, "type: code, max: 20", "type: text, max: 2001", "agreement_id:", "from 1 to 2000"},
	{lookupTool, "description: ", "description: " + strings.Repeat("x", maxProse), "description:", "1000 bytes"},
	{lookupTool, "max: 20", "maximum: 20", "agreement_id:", `unknown key "maximum"`},
	{lookupTool, "mask: true", "masked: true", "masked", `unknown key "masked"`},
	{lookupTool, "max: 20", "max: 20, optional: true", "where:", "is optional"},
	{lookupTool, "$agreement_id}", "$agreement}", "where:", "not among the inputs"},
	{lookupTool, "$agreement_id}", "}", "where:", "has no value"},
	{lookupTool, "$agreement_id}", "{number: ten}}", "where:", "a value is $input"},
	{lookupTool, "$agreement_id}", "$agreement_id, dataAreaId: demf}", "where:", "is set by Countersign"},
	{lookupTool, "entity: RebateAgreements", "entity: PurchaseRequisitionHeaders\n  company: shared", "company:", "cannot be shared"},
	{lookupTool, "name: get_", "name: propose_", "name:", "must start with get_"},
	{lookupTool, "lookup:", "search: {}\nlookup:", "name:", "exactly one of"},
	{searchTool, "{Description: $text}", "{BankAccountNumber: $text}", "contains:", "masked value"},
	{searchTool, "[Year desc, TargetId]", "[]", "order_by:", "is required"},
	{createTool, "name: prepare_", "name: get_", "name:", "sound like a read"},
	{createTool, "name: prepare_", "name: prepare_get_", "name:", "sound like a read"},
	{createTool, "effect: draft", "effect: read", "effect:", "but the tool writes"},
	{createTool, "Propose a draft claim", "Looks up a claim", "description:", "describes a write as a read"},
	{createTool, "each invoice.", "each invoice. Read-only.", "description:", "describes a write as a read"},
	{createTool, "Creates a draft claim.", "It does not change anything.", "consequence:", "describes a write as a read"},
	{createTool, "confirm: {marker: Reference, number: ClaimId}", "", "create:", "no stated way to confirm"},
	{createTool, "marker: Reference, ", "", "confirm:", "takes the marker"},
	{createTool, "entity: RebateClaims", "entity: VendorBankAccounts", "VendorBank", "bypass the control on bank changes"},
	{createTool, "entity: RebateClaimLines", "entity: VendBankAccountsV2", "VendBank", "bypass the control on bank changes"},
	{createTool, "marker: Reference", "marker: IBAN", "confirm:", "bypass the control on bank changes"},
	{createTool, "entity: RebateClaims", "entity: RebateClaims\n  company: shared", "company: shared", "cannot be shared"},
	{createTool, "currency: $company_currency\n", "", "name:", "what the amounts are in"},
	{createTool, "amount: $lines.amount\n", "amount: $reference\n", "amount: $reference", "of type amount"},
	{createTool, ", Amount: $lines.amount", "", "amount: {type", "is never sent"},
	{createTool, "inputs:", "inputs:\n  paid_in: {type: currency}", "currency: $company", "the caller chooses the currency"},
	{createTool, "Reference: $reference", "Reference: $lines.invoice_number", "Reference: $", "field by field"},
	{updateTool, "entity: RebateAgreements", "entity: vendorbankaccounts", "entity:", "bypass the control on bank changes"},
	{updateTool, "RebatePercent:", "BankAccountId:", "set:", "bypass the control on bank changes"},
	{updateTool, "RebatePercent:", "ForeignSWIFTCode:", "set:", "bypass the control on bank changes"},
	{updateTool, "RebateAgreements\n  key: {AgreementId: $agreement_id}\n  set: {RebatePercent", "VendorsV2\n  key: {A: $agreement_id}\n  set: {PrimaryPhoneNumber", "set:", "bank changes are confirmed"},
	{updateTool, "effect: master_data", "effect: draft", "effect:", "only for a create"},
	{updateTool, "read_back: true", "read_back: false", "confirm:", "reading its values back"},
	{actionTool, "name: RebateClaims/submit", "name: RebateClaims/$claim_id", "name: Rebate", "generic tool"},
	{actionTool, "name: RebateClaims/submit", "name: RebateAgreements/calculateRebate", "name: Rebate", "listed in erp.read_only_operations"},
	{actionTool, "{ClaimId: $claim_id, Status: {enum", "{Status: {enum", "{Status: {enum", "must pick the record"},
	{serviceTool, "Rebates/RebateService/closeAgreement", "Own/Service/postJournal", "name: Own", "bound in erp.services"},
	{serviceTool, "_request.Company: $company, ", "", "service:", "must send $company"},
	{serviceTool, "_request.AgreementId", "_request.LegalEntityId", "parameters:", "must be $company"},
	{serviceTool, "_request.AgreementId", "_request.Filter", "parameters:", "generic tool"},
	{serviceTool, "_request.AgreementId", "_request.iban", "parameters:", "bypass the control on bank changes"},
	{"calculate_rebate", "RebateAgreements/calculateRebate", "RebateClaims/submit", "name: Rebate", "so it could write"},
	{"get_rebates_claimed", "  company: Company\n", "", "service:", "names its company"},
	{apiTool, "POST\n  path: /companies/$company/pickups", "POST\n  path: /$order_number/$company", "path: /$", "generic tool"},
	{apiTool, "POST\n  path: /companies/$company/pickups", "POST\n  path: /$company/../x", "path: /$", "plain word"},
	{apiTool, "POST\n  path: /companies/$company/pickups", "POST\n  path: /$company/suppliers/$order_number/bank-details", "path: /$", "bypass the control on bank changes"},
	{apiTool, "POST\n  path: /companies/$company/pickups", "POST\n  path: /companies/$order_number/pickups/$company", "path: /", "must be $company"},
	{apiTool, "POST\n  path: /companies/$company/pickups", "POST\n  path: /$company/legal-entities/demf", "path: /", "must be $company"},
	{serviceTool, "_request.AgreementId", "_request.CompanyCode", "parameters:", "must be $company"},
	{updateTool, "RebatePercent:", "TargetCompanyId:", "set:", "must be $company"},
	{createTool, "CurrencyCode: $company_currency", "CurrencyCode: $agreement_id", "CurrencyCode:", "approvers are shown"},
	{createTool, "CurrencyCode: $company_currency", "CurrencyCode: BHD", "CurrencyCode:", "approvers are shown"},
	{createTool, "amount: {type: amount}\namount: $lines.amount", "price: {type: amount}\n      count: {type: quantity}\namount: $lines.price", "amount: $", "leaves out the quantity"},
	{createTool, "vendor: RebateAgreements.", "vendor: RebateClaims.", "vendor: R", "required or updated record"},
	{createTool, "vendor: RebateAgreements.VendorAccount", "vendor: $supplier", "vendor: $", "input of type code"},
	{apiTool, "{orderNumber: $order_number, date: $date, parcels", "{Vendor: $order_number, date: $date, AccountNum", "parameters:", "bypass the control on bank changes"},
	{serviceTool, "closeAgreement\n  parameters: {", "setPayee\n  parameters: {AccountNum: $agreement_id, ", "parameters:", "bypass the control on bank changes"},
	{updateTool, "entity: RebateAgreements", "entity: PartyContacts", "entity:", "bank changes are confirmed"},
	{updateTool, "RebatePercent:", "Locator:", "set:", "bank changes are confirmed"},
	{lookupTool, "{AgreementId: $", "{VendorTaxNumber: $", "where:", "masked value"},
	{searchTool, "contains: {Description:", "where: {IBAN:", "where:", "masked value"},
	{searchTool, "Year desc", "IBAN desc", "order_by:", "masked value"},
	{createTool, "{Status: Active}", "{VendorTaxNumber: $reference}", "expect:", "masked value"},
	{apiTool, "    items: .", "    items: .\n    method: DELETE", "DELETE", "must be GET"},
	{apiTool, ", reference: $marker}", "}", "where:", "must look for $marker"},
	{apiTool, "api:\n  name: freight", "api:\n  name: other", "name: other", "not among the tenant's apis"},
}

func TestRefusalsNameTheirFileAndLine(t *testing.T) {
	t.Parallel()
	all := guide(t)
	for _, r := range refusals {
		text := strings.ReplaceAll(all[r.tool], r.old, r.new)
		before, _, _ := strings.Cut(text, r.at)
		want := fmt.Sprintf(`(?m)^tool\.yaml:%d: .*%s`, 1+strings.Count(before, "\n"), regexp.QuoteMeta(r.says))
		if _, err := parse(tenant, "tool.yaml", text, nil); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s with %q: got %v\nwant %s", r.tool, r.new, err, want)
		}
	}
}

func TestNames(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		meaning
		yes, no string
	}{
		{secret, "IBAN QRIBAN BankAccountNumber bank_account ForeignBankAccountNumber RoutingNumber TaxExemptNumber VATNum vatId CreditCardNumber", "VendorAccountNumber BankAccountId SalesTaxGroup Quantity Setting"},
		{generic, "filter _filter entity entity_name field_name fields sql order_by query path", "vendor_account delivery_method payment_method legal_text search_name asset"},
		{owner, "dataAreaId LegalEntityId BuyingLegalEntityId company CompanyCode companyid company.id", "CompanyName CompanyType"},
		{total, "amount line_amount net_total total_price", "price unit_amount tax_amount"},
		{readClaim, "Gets Lists Look_up read-only", "Propose_a_price_list Propose_a_return_order_that_does_not_change_stock"},
	} {
		for name := range strings.FieldsSeq(c.yes + " " + c.no) {
			if want := strings.Contains(" "+c.yes+" ", " "+name+" "); c.in(name) != want {
				t.Errorf("%s: want %t", name, want)
			}
		}
	}
}

func loadSaved(t *testing.T, files map[string]string) ([]*tool.Tool, error) {
	t.Helper()
	dir, own := filepath.Join(t.TempDir(), "erp [prod]"), *tenant // The brackets are no pattern.
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	own.ToolFiles = []string{filepath.Join(dir, "*.yaml")}
	return Load(&own)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	clean := guide(t)[createTool]
	contract := func(text string) string {
		tools, err := loadSaved(t, map[string]string{"a.yaml": text, "._a.yaml": "\x00\x05"})
		if err != nil {
			t.Fatal(err)
		}
		out, err := json.Marshal([]any{tools[0].Info, tools[0].Arguments}, json.Deterministic(true))
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": wide,
		"blank lines": "---\n\n" + strings.ReplaceAll(clean, "\n", "  \n\n"),
		"quoted":      regexp.MustCompile(`\$[\w.]+|\bdraft\n`).ReplaceAllStringFunc(clean, func(s string) string { return "'" + strings.TrimSpace(s) + "'" + s[len(strings.TrimSpace(s)):] }),
	} {
		if got, want := contract(text), contract(clean); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	for cause, files := range map[string]map[string]string{
		"a.yaml: the file is empty":       {"a.yaml": "# Later.\n"},
		"must hold one YAML document":     {"a.yaml": clean + "---\n" + clean},
		"already defined":                 {"a.yaml": clean + "version: 2\n"},
		"b.yaml:1: name is already":       {"a.yaml": clean, "b.yaml": clean},
		"a.yaml is larger than 256 KiB":   {"a.yaml": clean + strings.Repeat("#", maxFileBytes)},
		"a.yaml:8: found character that ": {"a.yaml": strings.ReplaceAll(clean, "\n  ", "\n\t")},
	} {
		if _, err := loadSaved(t, files); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	all := guide(f)
	for _, text := range all {
		f.Add(text)
	}
	for _, r := range refusals {
		f.Add(strings.ReplaceAll(all[r.tool], r.old, r.new))
	}
	f.Add("inputs: &a {x: {fields: *a}}")
	f.Fuzz(func(t *testing.T, text string) {
		compiled, err := parse(tenant, "tool.yaml", text, nil)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "tool.yaml") {
				t.Fatalf("the error names no file: %v", err)
			}
			return
		}
		if _, err := tool.NewValidator(compiled, config.Limits{MaxQuantity: 10}); err != nil {
			t.Fatalf("it loaded, and has no schema: %v", err)
		}
		reads := compiled.Effect == policy.Read
		if reads != (compiled.Run != nil) || reads == (compiled.Plan != nil) || reads != readName.in(compiled.Name) || reads && compiled.Writes != nil {
			t.Fatalf("%s is not true to its effect %s", compiled.Name, compiled.Effect)
		}
	})
}
