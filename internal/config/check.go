package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"countersign/internal/money"
)

var (
	tenantName   = regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`)
	companyName  = regexp.MustCompile(`^[a-z0-9_-]{1,10}$`)
	servicePath  = regexp.MustCompile(`^\w+/\w+/\w+$`)
	headerName   = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
	propertyName = regexp.MustCompile(`^\w+$`)
)

// IsLoopback reports whether a host name or address means this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// IsSecure reports whether what is sent to u is encrypted, or stays on this machine.
func IsSecure(u *url.URL) bool {
	return u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && IsLoopback(u.Hostname()))
}

func (c *checker) config(cfg *Config) {
	c.Require(cfg.Environment != "", "environment", "is required: a name such as UAT or Production")
	cfg.PublicURL = strings.ToLower(strings.TrimRight(cfg.PublicURL, "/"))
	if u := c.url("public_url", cfg.PublicURL); u != nil {
		_, notAddress := netip.ParseAddr(u.Hostname())
		c.Require(u.Path == "", "public_url", "must have no path")
		c.Require(notAddress != nil, "public_url", "must use a host name, because passkeys refuse an IP address")
		cfg.PublicURL = strings.TrimSuffix(cfg.PublicURL, map[string]string{"https": ":443", "http": ":80"}[u.Scheme]) // As browsers write an origin.
	}
	c.listening(cfg)
	c.outbound(&cfg.Outbound)
	if !cfg.UsesPostgreSQL() {
		c.Require(!strings.Contains(cfg.Database, "://"), "database", "must be the path of a SQLite file, or start with postgres://")
		c.resolve(&cfg.Database, "countersign.db")
	}
	c.resolve(&cfg.KeyFile, "countersign.key")
	c.resolve(&cfg.PolicyFile, "")
	positive(c, "limits.max_quantity", &cfg.Limits.MaxQuantity, 10_000)
	positive(c, "limits.calls_per_second", &cfg.Limits.CallsPerSecond, 200)
	positive(c, "limits.open_proposals", &cfg.Limits.OpenProposals, 100)
	c.Require(len(cfg.Tenants) > 0, "tenants", "must name at least one tenant")
	speaksFor := map[[2]string]TenantID{}
	for _, id := range slices.Sorted(maps.Keys(cfg.Tenants)) {
		t, key := cfg.Tenants[id], "tenants."+string(id)
		t.ID = id
		c.tenant(key, t)
		for _, issuer := range t.Identity.Issuers {
			pair := [2]string{issuer, t.Identity.TenantID}
			c.Require(cmp.Or(speaksFor[pair], id) == id, key+".identity", "has the same issuer and tenant_id as tenant %s, so a token could not tell them apart", speaksFor[pair])
			speaksFor[pair] = id
		}
	}
	c.oauth(cfg)
}

func positive[T ~int | ~int64](c *checker, key string, value *T, fallback T) {
	if _, written := c.find(key); !written {
		*value = cmp.Or(*value, fallback)
	}
	c.Require(*value > 0, key, "must be above 0")
}

func (c *checker) oauth(cfg *Config) {
	o, entra := &cfg.OAuth, true
	for _, t := range cfg.Tenants {
		entra = entra && t.Identity.Provider == Entra
		if len(cfg.Tenants) == 1 && len(o.AuthorizationServers) == 0 && len(t.Identity.Issuers) > 0 {
			o.AuthorizationServers = t.Identity.Issuers[:1]
		}
	}
	c.Require(len(cfg.Tenants) < 2 || len(o.AuthorizationServers) > 0, "oauth.authorization_servers", "is required with several tenants: it is public, so choose what it reveals")
	for i, server := range o.AuthorizationServers {
		c.url(fmt.Sprintf("oauth.authorization_servers[%d]", i), server)
	}
	if entra {
		o.ScopePrefix = cmp.Or(o.ScopePrefix, cfg.MCPURL()+"/")
	}
}

// url returns an address that is safe to send credentials to, or else nil.
func (c *checker) url(key, text string) *url.URL {
	u, err := url.Parse(text)
	ok := err == nil && IsSecure(u) && u.User == nil && u.RawQuery == "" && u.Fragment == ""
	if c.Require(ok, key, "must be an https URL with no query (http is for loopback only)"); !ok {
		return nil
	}
	return u
}

func (c *checker) tenant(key string, t *Tenant) {
	c.Require(tenantName.MatchString(string(t.ID)), key, "must be named with lower-case letters, digits and hyphens")
	t.Name = cmp.Or(t.Name, string(t.ID))
	c.identity(key+".identity", &t.Identity)
	c.erp(key+".erp", &t.ERP, t.Identity.Provider)
	c.companies(key, t)
	c.Require(len(t.Grants) > 0, key+".grants", "is required: without a grant nobody can do anything")
	for i := range t.Grants {
		c.grant(fmt.Sprintf("%s.grants[%d]", key, i), t, &t.Grants[i])
	}
	c.Require(len(t.Agents) > 0, key+".agents", "is required: only registered agents may call tools")
	for i := range t.Agents {
		a := &t.Agents[i]
		c.Require(a.ClientID != "" && a.Host != "", fmt.Sprintf("%s.agents[%d]", key, i), "needs a client_id and a host")
		if t.Identity.Provider == Entra {
			lower(&a.ClientID)
		}
	}
	if t.Events != nil {
		c.secret(key+".events.secret", &t.Events.Secret)
	}
	for tool, property := range t.MarkerFields {
		c.Require(propertyName.MatchString(property), key+".marker_fields."+tool, "must be a property's name")
	}
	for _, id := range slices.Collect(maps.Keys(t.PersonnelNumbers)) {
		if t.Identity.Provider == Entra {
			t.PersonnelNumbers[strings.ToLower(id)] = t.PersonnelNumbers[id]
		}
	}
	lowerAll(t.WriteTools)
	c.Require(len(t.WriteTools) == 0 || t.Identity.Console != nil, key+".identity.console", "is required with write_tools: approvers sign in through it")
	c.outside(key, t)
	c.approval(key, t)
}

func (c *checker) identity(key string, id *Identity) {
	lower(&id.Provider)
	c.Require(id.Provider == Entra || id.Provider == OIDC, key+".provider", "must be entra or oidc")
	c.Require(id.TenantID != "", key+".tenant_id", "is required: the value of the token's tid or tenant_id claim")
	c.Require(len(id.Issuers) > 0, key+".issuers", "must name at least one issuer")
	c.Require(len(id.Audiences) > 0 && !slices.Contains(id.Audiences, ""), key+".audiences", "must name at least one audience")
	if id.Provider == Entra {
		lower(&id.TenantID)
		lowerAll(id.Issuers)
	}
	for i, issuer := range id.Issuers {
		key := fmt.Sprintf("%s.issuers[%d]", key, i)
		c.url(key, issuer)
		c.Require(id.Provider != Entra || strings.Contains(issuer+"/", "/"+id.TenantID+"/"), key, "must contain the tenant_id, as every Entra issuer does")
	}
	c.client(key+".console", id.Console)
}

func (c *checker) client(key string, client *Client) {
	if client == nil {
		return
	}
	c.Require(client.ID != "", key+".client_id", "is required")
	hasSecret := client.Secret != Secret{}
	c.Require(count(hasSecret, client.CertificateFile != "", client.FederatedTokenFile != "") == 1, key,
		"needs exactly one of client_secret, certificate_file and federated_token_file")
	if hasSecret {
		c.secret(key+".client_secret", &client.Secret)
	}
	c.resolve(&client.CertificateFile, "")
	c.resolve(&client.FederatedTokenFile, "")
}

func (c *checker) secret(key string, s *Secret) {
	c.Require((s.Env == "") != (s.File == ""), key, "must be {env: NAME} or {file: PATH}")
	c.resolve(&s.File, "")
}

func (c *checker) erp(key string, erp *ERP, provider Provider) {
	erp.URL = strings.TrimRight(erp.URL, "/")
	c.url(key+".url", erp.URL)
	c.Require(!strings.HasSuffix(erp.URL, "/data"), key+".url", "must be the environment's root, without /data")
	c.url(key+".token_url", erp.TokenURL)
	erp.Identity = cmp.Or(erp.Identity, AsCaller)
	lower(&erp.Identity)
	lowerAll(erp.ServiceTools)
	positive(c, key+".timeout", &erp.Timeout, 30*time.Second)
	positive(c, key+".max_concurrent", &erp.MaxConcurrent, 32)
	c.Require(erp.ApproverScope == "" || provider == Entra && erp.OnBehalfOf != nil, key+".approver_scope", "needs Entra and erp.on_behalf_of")
	for operation, path := range erp.Services {
		c.Require(servicePath.MatchString(path), key+".services."+operation, "must be GROUP/SERVICE/OPERATION")
	}
	c.Require(erp.Identity == AsCaller || erp.Identity == AsService, key+".identity", "must be caller or service")
	c.Require(erp.Identity != AsCaller || provider != OIDC, key+".identity", "must be set to service: only Entra's tokens can be exchanged for the ERP's")
	c.Require(erp.Identity != AsCaller || provider != Entra || erp.OnBehalfOf != nil, key+".on_behalf_of", "is required to call the ERP as the user")
	c.Require(erp.Service != nil || erp.Identity != AsService && len(erp.ServiceTools) == 0, key+".service", "is required to call the ERP as a service")
	c.client(key+".on_behalf_of", erp.OnBehalfOf)
	c.client(key+".service", erp.Service)
}

func (c *checker) companies(key string, t *Tenant) {
	c.Require(len(t.Companies) > 0, key+".companies", "must name at least one company")
	written := t.Companies
	t.Companies = map[CompanyID]*Company{}
	for _, id := range slices.Sorted(maps.Keys(written)) {
		company, key := written[id], key+".companies."+string(id)
		lower(&id)
		c.Require(companyName.MatchString(string(id)) && t.Companies[id] == nil, key, "must be a legal entity's id, given once")
		currency, err := money.ParseCurrency(string(company.Currency))
		c.Require(err == nil, key+".currency", "%v", err)
		t.Companies[id], company.ID, company.Currency = company, id, currency
		if len(written) == 1 {
			t.DefaultCompany = cmp.Or(t.DefaultCompany, id)
		}
	}
	lower(&t.DefaultCompany)
	c.Require(len(written) == 0 || t.Companies[t.DefaultCompany] != nil, key+".default_company", "is required with several companies, and must be one of them")
}

func (c *checker) knownCompanies(key string, t *Tenant, ids []CompanyID) {
	lowerAll(ids)
	for _, id := range ids {
		c.Require(t.Companies[id] != nil, key, "names %q, which is not one of the tenant's companies", id)
	}
}

func (c *checker) grant(key string, t *Tenant, g *Grant) {
	lower(&g.Role)
	c.Require(g.Role != "" && g.Role != Requester, key+".role", "is required, and cannot be %s", Requester)
	c.Require(g.SigningLimit == nil || g.SigningLimit.Sign() > 0, key+".signing_limit", "must be above 0")
	c.Require(len(g.AppRoles)+len(g.Groups)+len(g.ObjectIDs) > 0, key, "needs app_roles, groups or object_ids")
	c.Require(len(g.Companies) > 0, key+".companies", "must name at least one company")
	c.knownCompanies(key+".companies", t, g.Companies)
	if t.Identity.Provider == Entra {
		lowerAll(g.ObjectIDs)
		for i, group := range g.Groups {
			if uuid.Validate(group) == nil { // Not a name synchronised from Active Directory.
				lower(&g.Groups[i])
			}
		}
	}
}
