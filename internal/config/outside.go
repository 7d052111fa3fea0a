package config

import (
	"fmt"
	"maps"
	"net"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"time"
)

// Gateway is an API layer between Countersign and F&O, such as Azure API Management.
type Gateway struct {
	// URL stands in for the environment's root.
	URL string `yaml:"url"`
	// Audience is the resource that tokens are asked for, if it is not the ERP's URL.
	Audience string `yaml:"audience,omitempty"`
	// Headers go with every request. SecretHeaders do too, such as a subscription key.
	Headers       map[string]string `yaml:"headers,omitempty"`
	SecretHeaders map[string]Secret `yaml:"secret_headers,omitempty"`
}

// RevealHeaders returns all of the gateway's headers.
func (g *Gateway) RevealHeaders() (map[string]string, error) {
	all := map[string]string{}
	maps.Copy(all, g.Headers)
	for name, secret := range g.SecretHeaders {
		value, err := secret.Reveal()
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", name, err)
		}
		all[name] = value
	}
	return all, nil
}

// Audience returns the resource that tokens for the ERP are asked for.
func (e *ERP) Audience() string {
	if e.Gateway != nil && e.Gateway.Audience != "" {
		return e.Gateway.Audience
	}
	return e.URL
}

// takes reports whether the ERP, or its gateway, would accept a token for audience.
func (e *ERP) takes(audience string) bool {
	const dynamicsApp = "00000015-0000-0000-c000-000000000000"
	return slices.ContainsFunc([]string{e.URL, e.Audience(), dynamicsApp}, func(own string) bool {
		return strings.EqualFold(strings.TrimRight(own, "/"), strings.TrimRight(audience, "/"))
	})
}

func (c *checker) gateway(key string, g *Gateway) {
	g.URL = strings.TrimRight(g.URL, "/")
	c.url(key+".url", g.URL)
	for name, secret := range g.SecretHeaders {
		c.secret(key+".secret_headers."+name, &secret)
		g.SecretHeaders[name] = secret
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(g.Headers)), maps.Keys(g.SecretHeaders)) {
		c.Require(headerName.MatchString(name) && textproto.CanonicalMIMEHeaderKey(name) != "Authorization", key, "cannot set the header %q", name)
	}
}

// Notice is one place that is told of proposals and passkeys. Exactly one of
// Teams, Email and Webhook is set.
type Notice struct {
	// Name identifies it in the queue of deliveries and in the audit log.
	Name string `yaml:"name"`
	// Companies narrows it. Empty means all.
	Companies []CompanyID `yaml:"companies,omitempty"`
	Teams     *Teams      `yaml:"teams,omitempty"`
	Email     *Email      `yaml:"email,omitempty"`
	Webhook   *Webhook    `yaml:"webhook,omitempty"`
}

// Teams is a Workflows webhook. Its URL is its only credential.
type Teams struct {
	URL Secret `yaml:"url"`
}

// Email is a list of recipients behind an SMTP server.
type Email struct {
	// Server is HOST:PORT. TLS is required unless the host is loopback.
	Server   string   `yaml:"server"`
	From     string   `yaml:"from"`
	To       []string `yaml:"to"`
	Username string   `yaml:"username,omitempty"`
	Password *Secret  `yaml:"password,omitempty"`
}

// Webhook is a receiver of signed JSON.
type Webhook struct {
	URL    string `yaml:"url"`
	Secret Secret `yaml:"secret"`
}

func (c *checker) notices(key string, t *Tenant) {
	for i := range t.Notices {
		n, key := &t.Notices[i], fmt.Sprintf("%s[%d]", key, i)
		repeated := slices.ContainsFunc(t.Notices[:i], func(other Notice) bool { return other.Name == n.Name })
		c.Require(tenantName.MatchString(n.Name) && !repeated, key+".name", "must be its own, in lower-case letters, digits and hyphens")
		c.knownCompanies(key+".companies", t, n.Companies)
		c.Require(count(n.Teams != nil, n.Email != nil, n.Webhook != nil) == 1, key, "needs exactly one of teams, email and webhook")
		if n.Teams != nil {
			c.secret(key+".teams.url", &n.Teams.URL)
		}
		c.email(key+".email", n.Email)
		c.webhook(key+".webhook", n.Webhook)
	}
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

func (c *checker) email(key string, e *Email) {
	if e == nil {
		return
	}
	_, _, err := net.SplitHostPort(e.Server)
	c.Require(err == nil, key+".server", "must be HOST:PORT")
	c.Require(len(e.To) > 0, key+".to", "must name at least one address")
	for _, address := range append([]string{e.From}, e.To...) {
		_, err := mail.ParseAddress(address)
		c.Require(err == nil, key, "has %q, which is no e-mail address", address)
	}
	if c.Require((e.Username == "") == (e.Password == nil), key, "needs both username and password, or neither"); e.Password != nil {
		c.secret(key+".password", e.Password)
	}
}

func (c *checker) webhook(key string, w *Webhook) {
	if w != nil {
		c.url(key+".url", w.URL)
		c.secret(key+".secret", &w.Secret)
	}
}

// Checkpoints says where a tenant's checkpoints are published, out of the operator's reach.
type Checkpoints struct {
	Every   time.Duration `yaml:"every,omitempty"`
	Folder  string        `yaml:"folder,omitempty"`
	Webhook *Webhook      `yaml:"webhook,omitempty"`
}

// outside checks what a tenant says of systems other than its ERP and its directory.
func (c *checker) outside(key string, t *Tenant) {
	if t.ERP.Gateway != nil {
		c.gateway(key+".erp.gateway", t.ERP.Gateway)
	}
	for name, api := range t.APIs {
		c.gateway(key+".apis."+name, api)
		c.Require(api.Audience != "" && !t.ERP.takes(api.Audience), key+".apis."+name+".audience", "is required, and must be the API's own: the ERP's own tokens are never sent elsewhere")
	}
	for i := range t.ToolFiles {
		c.resolve(&t.ToolFiles[i], "")
	}
	c.notices(key+".notices", t)
	if p := t.Checkpoints; p != nil {
		positive(c, key+".checkpoints.every", &p.Every, time.Hour)
		c.Require(p.Folder != "" || p.Webhook != nil, key+".checkpoints", "needs a folder or a webhook")
		c.resolve(&p.Folder, "")
		c.webhook(key+".checkpoints.webhook", p.Webhook)
	}
}
