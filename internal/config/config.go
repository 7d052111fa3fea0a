// Package config reads Countersign's one YAML file.
//
// [Load] fills in defaults and refuses anything it does not understand, so the
// rest of the program can trust a [Config] without checking it again. The file
// holds no secrets, only where to find them.
package config

import (
	"strings"
	"time"

	"countersign/internal/money"
)

// Config describes one deployment.
type Config struct {
	// Path is the file that it was read from.
	Path string `yaml:"-"`
	// Stamp is [StampOf] that file, from just before it was read.
	Stamp string `yaml:"-"`
	// Environment names what this deployment serves, such as UAT. It is on
	// every page and in everything signed.
	Environment string `yaml:"environment"`
	Listen      string `yaml:"listen,omitempty"`
	// TLS makes the server speak HTTPS itself.
	TLS *TLS `yaml:"tls,omitempty"`
	// AllowPlainHTTP lets it listen off loopback without TLS, behind a proxy that has it.
	AllowPlainHTTP bool     `yaml:"allow_plain_http,omitempty"`
	Outbound       Outbound `yaml:"outbound,omitempty"`
	// MetricsListen is the address of the Prometheus endpoint, which is off without it.
	MetricsListen string `yaml:"metrics_listen,omitempty"`
	// PublicURL is the origin at which agents and people reach the server.
	PublicURL string `yaml:"public_url"`
	// Database is the path of a SQLite file, or a PostgreSQL URL.
	Database string `yaml:"database,omitempty"`
	KeyFile  string `yaml:"key_file,omitempty"`
	// PolicyFile holds Cedar policies that replace the shipped ones.
	PolicyFile string               `yaml:"policy_file,omitempty"`
	OAuth      OAuth                `yaml:"oauth,omitempty"`
	Limits     Limits               `yaml:"limits,omitempty"`
	Tenants    map[TenantID]*Tenant `yaml:"tenants"`
}

// UsesPostgreSQL reports whether Database is a PostgreSQL URL.
func (c *Config) UsesPostgreSQL() bool { return IsPostgreSQL(c.Database) }

// IsPostgreSQL reports whether database is a PostgreSQL URL, and not a file's path.
func IsPostgreSQL(database string) bool {
	return strings.HasPrefix(database, "postgres://") || strings.HasPrefix(database, "postgresql://")
}

// MCPURL is the address of the MCP endpoint, and its OAuth resource name.
func (c *Config) MCPURL() string { return c.PublicURL + "/mcp" }

// ConsoleURL is the address of the console's front page.
func (c *Config) ConsoleURL() string { return c.PublicURL + "/console" }

// ApprovalURL is the console's page for one proposal.
func (c *Config) ApprovalURL(tenant TenantID, proposalID string) string {
	return c.ConsoleURL() + "/" + string(tenant) + "/proposals/" + proposalID
}

// OAuth is what the server advertises to clients that have no token yet.
type OAuth struct {
	AuthorizationServers []string `yaml:"authorization_servers,omitempty"`
	// ScopePrefix goes before each advertised scope. Entra needs the
	// application ID URI and a slash; tokens carry the short names.
	ScopePrefix string `yaml:"scope_prefix,omitempty"`
}

// Limits bounds what callers may ask for.
type Limits struct {
	MaxQuantity int64 `yaml:"max_quantity,omitempty"`
	// CallsPerSecond is one caller's steady rate on one replica. A burst of five
	// seconds' worth is allowed.
	CallsPerSecond int `yaml:"calls_per_second,omitempty"`
	// OpenProposals is how many proposals one caller may have open.
	OpenProposals int `yaml:"open_proposals,omitempty"`
}

// TenantID is a tenant's name in the configuration. It is part of every stored
// key, so it must not change once the tenant has data.
type TenantID string

// Tenant is one organisation, with its own directory, ERP and audit log.
type Tenant struct {
	ID             TenantID               `yaml:"-"`
	Name           string                 `yaml:"name,omitempty"`
	Identity       Identity               `yaml:"identity"`
	ERP            ERP                    `yaml:"erp"`
	Companies      map[CompanyID]*Company `yaml:"companies"`
	DefaultCompany CompanyID              `yaml:"default_company,omitempty"`
	Grants         []Grant                `yaml:"grants"`
	Agents         []Agent                `yaml:"agents"`
	// WriteTools names each write tool that is on. Without it the tenant is read-only.
	WriteTools    []string       `yaml:"write_tools,omitempty"`
	ApprovalRules []ApprovalRule `yaml:"approval_rules,omitempty"`
	// BankChange is the control on changes to vendors' bank accounts.
	BankChange BankChange `yaml:"bank_change,omitempty"`
	// SplitWindow is the time over which proposals are added up.
	SplitWindow time.Duration `yaml:"split_window,omitempty"`
	// ToolFiles are files of declared tools, or patterns for them.
	ToolFiles []string `yaml:"tool_files,omitempty"`
	// APIs are the enterprise REST APIs that declared tools may call, by name.
	APIs        map[string]*Gateway `yaml:"apis,omitempty"`
	Notices     []Notice            `yaml:"notices,omitempty"`
	Checkpoints *Checkpoints        `yaml:"checkpoints,omitempty"`
	// Events switches on the endpoint for F&O's business events.
	Events *Events `yaml:"events,omitempty"`
	// MarkerFields names, by tool, the header property that takes the marker.
	MarkerFields map[string]string `yaml:"marker_fields,omitempty"`
	// PersonnelNumbers gives, by object id, the numbers that tokens do not carry.
	PersonnelNumbers map[string]string `yaml:"personnel_numbers,omitempty"`
}

// Events is how F&O proves that a delivery is its own.
type Events struct {
	Secret Secret `yaml:"secret"`
}

// Provider is a family of identity providers.
type Provider string

// The providers.
const (
	Entra Provider = "entra"
	OIDC  Provider = "oidc"
)

// Identity says whose tokens speak for a tenant.
type Identity struct {
	Provider Provider `yaml:"provider"`
	// TenantID is the value that the token's tenant claim must have: tid for
	// Entra, tenant_id otherwise.
	TenantID string `yaml:"tenant_id"`
	// Issuers are the accepted issuers. The console signs in through the first.
	Issuers   []string `yaml:"issuers"`
	Audiences []string `yaml:"audiences"`
	// PersonnelClaim names the claim that holds a person's personnel number.
	PersonnelClaim string `yaml:"personnel_claim,omitempty"`
	// Console is the console's own OIDC client.
	Console *Client `yaml:"console,omitempty"`
}

// Client is an OAuth client that Countersign acts as. It has exactly one credential.
type Client struct {
	ID     string `yaml:"client_id"`
	Secret Secret `yaml:"client_secret,omitempty"`
	// CertificateFile holds a certificate and its RSA key, in PEM.
	CertificateFile string `yaml:"certificate_file,omitempty"`
	// FederatedTokenFile holds a token that the platform keeps fresh, and that
	// the app registration trusts.
	FederatedTokenFile string `yaml:"federated_token_file,omitempty"`
}

// Mode is an identity under which Countersign calls the ERP.
type Mode string

// The modes.
const (
	AsCaller  Mode = "caller"
	AsService Mode = "service"
	// AsApprover is for acts that are a signer's own in F&O. A tool chooses it, never a tenant.
	AsApprover Mode = "approver"
)

// ERP is a tenant's F&O environment.
type ERP struct {
	// URL is the environment's root, with no trailing slash and no /data.
	URL     string   `yaml:"url"`
	Gateway *Gateway `yaml:"gateway,omitempty"`
	// TokenURL is the Entra token endpoint that issues tokens for it.
	TokenURL string `yaml:"token_url"`
	// Identity is the mode for people's calls.
	Identity Mode `yaml:"identity,omitempty"`
	// OnBehalfOf is the app that callers' tokens are addressed to.
	OnBehalfOf *Client `yaml:"on_behalf_of,omitempty"`
	// Service is the app for workloads, for ServiceTools, and for everyone
	// when Identity is AsService.
	Service      *Client  `yaml:"service,omitempty"`
	ServiceTools []string `yaml:"service_tools,omitempty"`
	// ApproverScope is a scope of our API that the console asks for at sign-in,
	// so that tools which act as the approver can.
	ApproverScope string `yaml:"approver_scope,omitempty"`
	// Services binds operations of the custom service contract to their paths,
	// as in GROUP/SERVICE/OPERATION.
	Services map[string]string `yaml:"services,omitempty"`
	// ReadOnlyOperations are the actions (SET/ACTION) and services (GROUP/SERVICE/OPERATION)
	// that the operator vouches change nothing. A declared read can call no others.
	ReadOnlyOperations []string `yaml:"read_only_operations,omitempty"`
	// Timeout bounds one request.
	Timeout time.Duration `yaml:"timeout,omitempty"`
	// MaxConcurrent caps the requests that one replica has under way.
	MaxConcurrent int `yaml:"max_concurrent,omitempty"`
}

// CompanyID is a legal entity's id, in lower case as F&O's dataAreaId is.
type CompanyID string

// Company is a legal entity that may be granted to callers.
type Company struct {
	ID   CompanyID `yaml:"-"`
	Name string    `yaml:"name,omitempty"`
	// Currency is the ledger's accounting currency.
	Currency money.Currency `yaml:"currency"`
	// JournalName is the general journal that entries go to.
	JournalName string `yaml:"journal_name,omitempty"`
}

// Role is a name that grants give, and that policies and approval rules ask for.
type Role string

// Grant gives a role in some companies to whoever has any of the listed app
// roles, groups or object ids.
type Grant struct {
	Role      Role        `yaml:"role"`
	AppRoles  []string    `yaml:"app_roles,omitempty"`
	Groups    []string    `yaml:"groups,omitempty"`
	ObjectIDs []string    `yaml:"object_ids,omitempty"`
	Companies []CompanyID `yaml:"companies"`
	// SigningLimit is the most that the role lets its holder approve, in the company's currency.
	SigningLimit *Amount `yaml:"signing_limit,omitempty"`
}

// Agent is an OAuth client that may call tools.
type Agent struct {
	ClientID string `yaml:"client_id"`
	Host     string `yaml:"host"`
	// Model is set where the agent always runs one model.
	Model string `yaml:"model,omitempty"`
}
