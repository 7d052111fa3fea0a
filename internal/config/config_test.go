package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"countersign/internal/config"
)

const clean = `# A comment.
environment: UAT
public_url: https://countersign.example.com
tenants:
  acme:
    identity:
      provider: entra
      tenant_id: ab000000-0000-4000-8000-000000000000
      issuers: [https://login.example.com/ab000000-0000-4000-8000-000000000000/v2.0]
      audiences: [api]
      console: {client_id: console, client_secret: {file: console.secret}}
    erp:
      url: https://erp.example.com
      token_url: https://login.example.com/token
      on_behalf_of:
        client_id: api
        client_secret: {env: API_SECRET}
    companies:
      0100: {currency: USD}
    grants:
      - role: clerk
        app_roles: [Clerk]
        companies: [0100]
    agents:
      - {client_id: cd, host: VS Code}
    write_tools: [propose_purchase_order]
    approval_rules:
      - name: small
        up_to: 12345678901234567.89
        sign_within: 2h
        approvers: [{count: 1, roles: [clerk]}]
`

func load(t *testing.T, dir, text string) (*config.Config, error) {
	t.Helper()
	path := filepath.Join(dir, "countersign.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(path)
	if err == nil {
		cfg.Stamp = "" // It differs with each saving.
	}
	return cfg, err
}

func TestValuesAreExactAndDefaultsSafe(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cfg, err := load(t, dir, clean)
	if err != nil {
		t.Fatal(err)
	}
	acme := cfg.Tenants["acme"]
	rule := acme.ApprovalRules[0]
	got := []any{cfg.Listen, cfg.Database, cfg.Limits.MaxQuantity, cfg.OAuth.ScopePrefix, acme.DefaultCompany, acme.ERP.Identity, rule.UpTo.String(), rule.SignWithin}
	want := []any{"127.0.0.1:8080", filepath.Join(dir, "countersign.db"), int64(10_000), "https://countersign.example.com/mcp/", config.CompanyID("0100"), config.AsCaller, "12345678901234567.89", 2 * time.Hour}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	want, _ := load(t, dir, clean)
	for name, text := range map[string]string{
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines":  "\n" + strings.ReplaceAll(clean, "\n", "  \n\n"),
		"marker":       "---\n" + clean,
		"case":         strings.NewReplacer("entra", "Entra", "USD", "usd", "ab0", "AB0", "id: cd", "id: CD", "role: clerk", "role: Clerk").Replace(clean),
		"quotes":       strings.NewReplacer("0100", `'0100'`, "12345678901234567.89", `"12345678901234567.89"`, "erp.example.com", "erp.example.com/").Replace(clean),
	} {
		if got, err := load(t, dir, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: loads differently: %v", name, err)
		}
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"write_tools", "write_tool", `:26: unknown key "write_tool"`},
		{"host: VS", "hots: VS", `:25: unknown key "hots"`},
		{"{env: API_SECRET}", "hunter2", ":17: a secret is written {env: NAME}"},
		{"environment: UAT", "environment: UAT\nenvironment: PROD", ":3: mapping key \"environment\" already defined"},
		{"https://erp", "http://erp", ":13: tenants.acme.erp.url must be an https URL"},
		{"erp.example.com", "erp.example.com/data", "without /data"},
		{"https://countersign.example.com", "https://192.0.2.1", "passkeys refuse an IP address"},
		{"USD", "DOLLAR", "ISO 4217"},
		{"companies: [0100]", "companies: [demf]", `:23: tenants.acme.grants[0].companies names "demf"`},
		{"roles: [clerk]", "roles: [manger]", "which no grant gives"},
		{"    approval_rules:\n", "    approval_rules:\n      - {name: any, approvers: [{count: 1, roles: [clerk]}]}\n", `the rule "any" comes first`},
		{"app_roles: [Clerk]", "app_roles: [Clerk]\n        signing_limit: 500", "cannot be satisfied in 0100"},
		{"approvers: [{count: 1, roles: [clerk]}]", "waiver: no_approval", "needs up_to and tools"},
		{"up_to: 12345678901234567.89", "up_to:", ":29: tenants.acme.approval_rules[0].up_to has no value"},
		{"app_roles: [Clerk]", "app_roles: [Clerk]\n        signing_limit: ~", ":23: tenants.acme.grants[0].signing_limit has no value"},
		{"count: 1", "count: 1.9", ":31: expected a whole number"},
		{"sign_within: 2h", "sign_within: 0s", "sign_within must be above 0"},
		{"environment: UAT", "environment: UAT\nlimits: {open_proposals: 0}", ":3: limits.open_proposals must be above 0"},
		{"0100: {currency: USD}", "0100: {currency: USD}\n      demf: {currency: EUR}", "default_company is required"},
		{"sign_within: 2h", "<<: {sign_within: 0s}", "sign_within must be above 0"},
		{"sign_within: 2h", "<<: [{send_within: 1h}, {sign_within: 0s}]", "sign_within must be above 0"},
		{"sign_within: 2h", "~: 2h", "a key has no name"},
		{"sign_within: 2h", "tools: []", "tools is empty"},
		{"count: 1", "count: 0", "a count from 1"},
		{"12345678901234567.89", "10,000", "thousands separator"},
		{"provider: entra", "provider: oidc", "must be set to service"},
		{"tenant_id: ab", "tenant_id: ff", "must contain the tenant_id"},
		{"tenants:", "listen: :8080\ntenants:", ":4: listen is not loopback"},
		{"tenants:", "listen: 8080\ntenants:", "must be HOST:PORT"},
		{"tenants:", "tls: {key_file: k}\ntenants:", "needs certificate_file and key_file"},
		{"tenants:", "outbound: {proxy: 'http://me:hunter2@proxy.example:3128'}\ntenants:", "HTTPS_PROXY"},
		{"{env: API_SECRET}", "{env: API_SECRET}\n        certificate_file: api.pem", "needs exactly one of client_secret"},
		{"environment: UAT", "environment:\u00a0UAT", ":2: this line has a no-break space"},
		{"sign_within: 2h", "sign_within: 15", ":30: expected a duration"},
	} {
		text := strings.ReplaceAll(strings.Replace(clean, c[0], c[1], 1), "\n", "\r\n")
		if _, err := load(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %q: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestListeningOffLoopbackIsAChoice(t *testing.T) {
	t.Parallel()
	for _, choice := range []string{"allow_plain_http: true", "tls: {certificate_file: c, key_file: k}"} {
		if _, err := load(t, t.TempDir(), "listen: 0.0.0.0:8443\n"+choice+"\n"+clean); err != nil {
			t.Errorf("with %s: %v", choice, err)
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	t.Parallel()
	page, pageErr := os.ReadFile("../../docs/configuration.md")
	schema, err := config.Schema()
	if err := errors.Join(pageErr, err); err != nil {
		t.Fatal(err)
	}
	keys := regexp.MustCompile(`"(\w+)": \{`).FindAllSubmatch(schema, -1)
	if len(keys) == 0 {
		t.Fatal("the schema has no keys")
	}
	for _, match := range keys {
		key := string(match[1])
		if key != "properties" && key != "items" && key != "additionalProperties" && !regexp.MustCompile("[`.{]"+key+"[`.:]").Match(page) {
			t.Errorf("docs/configuration.md does not describe the key %s", key)
		}
	}
}
