package diagnose

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/keyring"
	"countersign/internal/notify"
	"countersign/internal/policy"
)

// expiryNotice is how long before a certificate's end it is warned of.
const expiryNotice = 14 * 24 * time.Hour

// files makes the checks that need no network, and reports whether the others can follow.
func (c *checker) files() (usable bool) {
	usable = c.placeholders()
	_, err := keyring.Open(c.cfg.KeyFile)
	if c.passed("key", err, "Restore the key file from its backup or, for a new installation, run `countersign key new`.") {
		c.ok("key", "%s", c.cfg.KeyFile)
	}
	if c.policy, err = policy.Load(c.cfg.PolicyFile); c.passed("policy", err, "Correct the file, or remove policy_file to use the shipped policy.") {
		c.ok("policy", "version %s", c.policy.Version())
	}
	c.tools, err = app.Toolboxes(c.cfg)
	c.passed("tools", err, "Correct that name or declaration; docs/tools.md lists the built-in tools.")
	c.serverCertificate()
	secrets := true
	for _, t := range c.tenants() {
		c.offers(t)
		c.audience(t)
		secrets = c.secrets(t) && secrets
	}
	if !secrets {
		return false
	}
	c.out, err = app.Connect(c.cfg, c.Now)
	return c.passed("connections", err, "Correct that setting or its file.") && usable && c.policy != nil && c.tools != nil
}

// placeholders points to what `init` left open, and reports whether there is nothing.
func (c *checker) placeholders() (none bool) {
	text, err := config.ReadText(c.cfg.Path)
	none = c.passed("configuration", err, "Make the file readable.")
	for i, line := range strings.Split(text, "\n") {
		if line, _, _ = strings.Cut(line, "#"); strings.Contains(line, config.Placeholder) {
			none = false
			c.fault("configuration", fmt.Sprintf("%s:%d is not filled in: %s", c.cfg.Path, i+1, strings.TrimSpace(line)), "Replace the placeholder with your own value.")
		}
	}
	if none {
		c.ok("configuration", "%s describes %s at %s", c.cfg.Path, c.cfg.Environment, c.cfg.PublicURL)
	}
	return none
}

func (c *checker) serverCertificate() {
	if c.cfg.TLS == nil {
		return
	}
	pair, err := config.ReadKeyPair(c.cfg.TLS.CertificateFile, c.cfg.TLS.KeyFile)
	if !c.passed("tls", err, "Set tls.certificate_file and tls.key_file to a matching pair in PEM.") {
		return
	}
	public, _ := url.Parse(c.cfg.PublicURL) // It has loaded.
	if err := pair.Leaf.VerifyHostname(public.Hostname()); err != nil {
		c.warn("tls", err.Error(), "Get a certificate for public_url's host name, unless a proxy in front presents one.")
	}
	c.lasts("tls", pair.Leaf.NotAfter)
}

func (c *checker) lasts(subject string, end time.Time) {
	switch left, day := end.Sub(c.Now()), end.Format(time.DateOnly); {
	case left <= 0:
		c.fault(subject, "the certificate expired on "+day, "Renew it.")
	case left < expiryNotice:
		c.warn(subject, "the certificate expires on "+day, "Renew it.")
	default:
		c.ok(subject, "the certificate lasts until %s", day)
	}
}

func (c *checker) offers(t *config.Tenant) {
	if c.tools == nil {
		return
	}
	for _, name := range t.WriteTools {
		if key := c.tools[t.ID].Find(name).Unbound(&t.ERP); key != "" {
			c.warn(about(t, "tools"), name+" is in write_tools, but is not offered without "+key, "Set "+key+" as docs/services.md describes, or take the tool out of write_tools.")
		}
	}
	c.ok(about(t, "tools"), "%d reach the ERP; write tools switched on: %d", len(c.offered(t)), len(t.WriteTools))
}

// audience catches the commonest mistake with Entra before any token exists.
func (c *checker) audience(t *config.Tenant) {
	api, id := t.ERP.OnBehalfOf, t.Identity
	v2 := slices.ContainsFunc(id.Issuers, func(issuer string) bool { return strings.HasSuffix(issuer, "/v2.0") })
	if id.Provider == config.Entra && api != nil && v2 && !slices.ContainsFunc(id.Audiences, func(a string) bool { return strings.EqualFold(a, api.ID) }) {
		c.fault(about(t, "audience"), "a v2 token's audience is the API's client id, and identity.audiences lacks that of erp.on_behalf_of",
			"Put "+api.ID+" in identity.audiences or, if that is not the API's client id, correct erp.on_behalf_of.client_id.")
	}
}

// secrets reports whether each secret and certificate of a tenant can be read.
func (c *checker) secrets(t *config.Tenant) bool {
	all, subject := true, about(t, "secrets")
	for key, secret := range t.Secrets() {
		if _, err := secret.Reveal(); err != nil {
			all = false
			c.fault(subject, key+": "+err.Error(), "Put the secret there, for this command as for the server.")
		}
	}
	for key, client := range t.Clients() {
		if client.CertificateFile == "" {
			continue
		}
		pair, err := config.ReadKeyPair(client.CertificateFile, client.CertificateFile)
		if c.passed(about(t, key), err, "Convert it with `openssl pkcs12 -in FILE.pfx -noenc -out FILE.pem`, or join the two PEM files.") {
			c.lasts(about(t, key), pair.Leaf.NotAfter)
		}
		all = all && err == nil
	}
	if all {
		c.ok(subject, "all can be read")
		c.notices(t)
	}
	return all
}

// notices builds each channel's sender as the server does, which refuses some secrets that can be read.
func (c *checker) notices(t *config.Tenant) {
	for _, channel := range t.Notices {
		c.passed(about(t, "notices "+channel.Name), notify.Check(channel), "Correct that channel or its secret, as docs/notices.md describes.")
	}
}
