package demo

import (
	"fmt"
	"strings"
	"time"

	"countersign/internal/config"
	"countersign/internal/sim/business"
	"countersign/internal/sim/entra"
	"countersign/internal/sim/fno"
)

// The client ids of the demo's app registrations, which both directories share.
const (
	apiClient      = "c0000000-0000-4000-8000-000000000001"
	ConsoleClient  = "c0000000-0000-4000-8000-000000000002"
	serviceClient  = "c0000000-0000-4000-8000-000000000003"
	AgentClient    = "c0000000-0000-4000-8000-000000000004"
	WorkloadClient = "c0000000-0000-4000-8000-000000000005"
)

// Workload is the persona that is no person.
const Workload = "workload"

// Organisation is one of the demo's fictional tenants.
type Organisation struct {
	ID        config.TenantID
	Name      string
	Directory string
	// Companies start with the default one.
	Companies []config.Company
	seed      func(*fno.Server, time.Time) error
}

// Organisations are the demo's tenants.
var Organisations = []Organisation{
	{"acme", "Acme Corporation", "ac000000-0000-4000-8000-000000000000", []config.Company{
		{ID: "usmf", Name: "Acme Manufacturing USA", Currency: "USD"}, {ID: "demf", Name: "Acme Fertigung GmbH", Currency: "EUR"},
	}, business.Acme},
	{"gulf", "Gulf Trading", "b4000000-0000-4000-8000-000000000000", []config.Company{
		{ID: "bhmf", Name: "Gulf Trading Bahrain", Currency: "BHD"},
	}, business.Gulf},
}

// persona is a fictional person, who has the role of the same name in each tenant.
type persona struct {
	Role, Name, PersonnelNumber string
	// Proposes and Approves pick the token's scopes, and who gets a software passkey.
	Proposes, Approves bool
}

var personas = []persona{
	{Role: "viewer", Name: "Vic Viewer", PersonnelNumber: "000101"},
	{Role: "clerk", Name: "Cleo Clerk", PersonnelNumber: "000102", Proposes: true},
	{Role: "manager", Name: "Morgan Manager", PersonnelNumber: "000103", Proposes: true, Approves: true},
	{Role: "controller", Name: "Connie Controller", PersonnelNumber: "000104", Proposes: true, Approves: true},
	{Role: "auditor", Name: "Audrey Auditor", PersonnelNumber: "000105"},
	{Role: "operator", Name: "Otto Operator", PersonnelNumber: "000106"},
}

// Username returns the name with which a persona signs in.
func Username(tenant config.TenantID, role string) string {
	return role + "@" + string(tenant) + ".example"
}

// ObjectID returns a persona's id in the organisation's directory.
func (o Organisation) ObjectID(role string) string {
	n := 99
	for i, p := range personas {
		if p.Role == role {
			n = i + 1
		}
	}
	return fmt.Sprintf("%s%012d", o.Directory[:24], n)
}

// CompaniesOf returns the companies in which a role is granted.
func (o Organisation) CompaniesOf(role string) (ids []string) {
	for i, c := range o.Companies {
		if i == 0 || role != "viewer" {
			ids = append(ids, string(c.ID))
		}
	}
	return ids
}

func (o Organisation) directory(cfg *config.Config, secret string, scopes []string) entra.Directory {
	erp := []string{cfg.Tenants[o.ID].ERP.URL}
	d := entra.Directory{ID: o.Directory, Name: o.Name, Apps: []entra.App{
		{ClientID: apiClient, Name: "Countersign", Secret: secret, IdentifierURI: cfg.MCPURL(), Scopes: scopes, Resources: erp},
		{ClientID: ConsoleClient, Name: "Countersign console", Secret: secret, RedirectURIs: []string{cfg.ConsoleURL() + "/callback"}},
		{ClientID: serviceClient, Name: "Countersign service", Secret: secret, ObjectID: serviceClient, Resources: erp},
		{ClientID: WorkloadClient, Name: "Nightly replenishment", Secret: secret, ObjectID: o.ObjectID(Workload), Roles: []string{"clerk"}},
		{ClientID: AgentClient, Name: "Demo agent", RedirectURIs: []string{
			"http://localhost/callback", "http://127.0.0.1/callback", // Claude Code
			"http://localhost/oauth/callback", "http://127.0.0.1/oauth/callback", // MCP Inspector
			"http://localhost/", "http://127.0.0.1/", "https://vscode.dev/redirect", // VS Code
		}},
	}}
	for _, p := range personas {
		d.Users = append(d.Users, entra.User{ObjectID: o.ObjectID(p.Role), Name: p.Name, Username: Username(o.ID, p.Role), Roles: []string{p.Role}})
	}
	return d
}

// erpUsers start in the empty company dat, as F&O's users often do, so a request
// that forgets its company finds nothing.
func (o Organisation) erpUsers() []fno.User {
	everything := []string{"*"}
	users := []fno.User{{
		ID: "service", ClientID: serviceClient, Companies: o.CompaniesOf(Workload),
		Read: everything, Write: everything, Services: everything, Manager: business.Manager,
	}}
	for _, p := range personas {
		u := fno.User{ID: p.Role, ObjectID: o.ObjectID(p.Role), PersonnelNumber: p.PersonnelNumber, Companies: o.CompaniesOf(p.Role), Read: everything}
		if p.Proposes {
			u.Write, u.Services, u.Manager = everything, everything, business.Manager
		}
		if p.Role == business.Manager {
			u.Manager = business.Controller
		}
		users = append(users, u)
	}
	return users
}

// scopesFor returns the scopes of a persona's token.
func scopesFor(proposes bool, all []string) (scopes []string) {
	for _, scope := range all {
		if proposes || strings.HasSuffix(scope, ".read") {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}
