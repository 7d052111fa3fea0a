package gate

import (
	"os"
	"path/filepath"
	"testing"

	"countersign/internal/catalog"
	"countersign/internal/config"
	"countersign/internal/identity"
	"countersign/internal/policy"
	"countersign/internal/proposal"
)

// A policy may let people approve only what certain agents propose.
func TestOnlyThoseWhoCanApproveMayConfirmAPasskey(t *testing.T) {
	t.Parallel()
	const permit = `@id("approve") permit (principal, action == Action::"approve", resource) `
	for condition, want := range map[string]bool{
		`when { context.host == "Copilot" }`:   true,
		`unless { context.host == "Copilot" }`: false,
	} {
		path := filepath.Join(t.TempDir(), "policy.cedar")
		if err := os.WriteFile(path, []byte(permit+condition+";"), 0o600); err != nil {
			t.Fatal(err)
		}
		rules, err := policy.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		tenant := &config.Tenant{
			ID: "acme", Companies: map[config.CompanyID]*config.Company{"usmf": {ID: "usmf"}},
			Grants: []config.Grant{{Role: "manager", ObjectIDs: []string{"m"}, Companies: []config.CompanyID{"usmf"}}},
			Agents: []config.Agent{{ClientID: "agent", Host: "Copilot"}}, WriteTools: []string{"propose_purchase_order"},
		}
		cfg := &config.Config{Tenants: map[config.TenantID]*config.Tenant{tenant.ID: tenant}}
		g, err := New(Parts{Book: &proposal.Book{Config: cfg, Policy: rules}, Tools: catalog.ERPTools()})
		if err != nil {
			t.Fatal(err)
		}
		manager := &Person{Tenant: tenant, Principal: identity.Principal{Kind: identity.User, ObjectID: "m"}}
		if got := g.actor(manager).Approves; got != want {
			t.Errorf("%s: counts as an approver: %t, want %t", condition, got, want)
		}
	}
}
