package identity

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/config"
)

// Entra's facets, in xms_act_fct and xms_sub_fct.
const (
	facetAgentIdentity = "11"
	facetAgentUser     = "13"
)

// claims is what access tokens and ID tokens say, in each provider's spelling.
type claims struct {
	Issuer    string      `json:"iss"`
	Audience  list        `json:"aud"`
	Expiry    numericDate `json:"exp"`
	NotBefore numericDate `json:"nbf"`
	AuthTime  numericDate `json:"auth_time"`
	Version   string      `json:"ver"`

	TID      string `json:"tid"`
	TenantID string `json:"tenant_id"`
	OID      string `json:"oid"`
	Subject  string `json:"sub"`

	Name              string `json:"name"`
	PreferredUsername string `json:"preferred_username"`
	UPN               string `json:"upn"`
	UniqueName        string `json:"unique_name"`
	Email             string `json:"email"`

	AuthorizedParty string `json:"azp"`
	AppID           string `json:"appid"`
	ClientID        string `json:"client_id"`
	CID             string `json:"cid"`

	SCP        list              `json:"scp"`
	Scope      list              `json:"scope"`
	Roles      list              `json:"roles"`
	Groups     list              `json:"groups"`
	HasGroups  bool              `json:"hasgroups"`
	ClaimNames map[string]string `json:"_claim_names"`

	IdentityType  string `json:"idtyp"`
	GrantType     string `json:"gty"`
	SubjectFacets list   `json:"xms_sub_fct"`
	ParentAppID   string `json:"xms_par_app_azp"`

	Nonce           string `json:"nonce"`
	AccessTokenHash string `json:"at_hash"`
	Type            string `json:"typ"`
	TokenUse        string `json:"token_use"`

	// payload holds the claims whose names only a tenant's configuration knows.
	payload []byte
}

// tenant returns the name and value of the claim that says whose token this is.
func (c *claims) tenant(provider config.Provider) (name, value string) {
	if provider == config.Entra {
		return "tid", canonical(provider, c.TID)
	}
	return "tenant_id", c.TenantID
}

// canonical gives an id one spelling. Entra's are GUIDs, which have no case.
func canonical(provider config.Provider, id string) string {
	if provider == config.Entra {
		return strings.ToLower(id)
	}
	return id
}

func (c *claims) addressedTo(provider config.Provider, audiences ...string) bool {
	return slices.ContainsFunc(c.Audience, func(got string) bool {
		return slices.ContainsFunc(audiences, func(want string) bool { return canonical(provider, got) == canonical(provider, want) })
	})
}

func (c *claims) client() string { return cmp.Or(c.AuthorizedParty, c.AppID, c.ClientID, c.CID) }

// scopes returns short names. The "/" that Entra puts on some app-only tokens has none.
func (c *claims) scopes() []string {
	var names []string
	for _, scope := range slices.Concat(c.SCP.words(), c.Scope.words()) {
		if name := scope[strings.LastIndexByte(scope, '/')+1:]; name != "" {
			names = append(names, name)
		}
	}
	return names
}

// isIDToken recognises a proof of sign-in, which was never meant to open an API.
// A nonce alone does not tell, as some providers copy it into access tokens.
func (c *claims) isIDToken() bool {
	return c.AccessTokenHash != "" || c.Type == "ID" || c.TokenUse == "id" ||
		c.Nonce != "" && len(c.scopes()) == 0
}

// appOnly reports whether an access token has no user behind it.
func (c *claims) appOnly(provider config.Provider) bool {
	switch {
	case c.IdentityType != "":
		return c.IdentityType != "user"
	case provider == config.Entra:
		return len(c.scopes()) == 0 // idtyp is optional, but only delegated tokens have scp.
	default:
		return c.Subject == c.client() || c.GrantType == "client-credentials"
	}
}

func (c *claims) principal(provider config.Provider, appOnly bool) (Principal, error) {
	subjectClaim, subject := "sub", c.Subject
	if provider == config.Entra {
		subjectClaim, subject = "oid", c.OID
	}
	if subject == "" {
		return Principal{}, refuse("The token has no %s claim, so it names nobody.", subjectClaim)
	}
	kind := User
	switch facets := c.SubjectFacets.words(); {
	case appOnly:
		kind = Workload
	case slices.Contains(facets, facetAgentIdentity), slices.Contains(facets, facetAgentUser):
		kind = AgentUser
	}
	_, directory := c.tenant(provider)
	return Principal{
		Directory:    directory,
		ObjectID:     canonical(provider, subject),
		Kind:         kind,
		Name:         c.Name,
		Username:     cmp.Or(c.PreferredUsername, c.UPN, c.UniqueName, c.Email),
		AppRoles:     c.Roles,
		Groups:       c.Groups,
		GroupOverage: len(c.Groups) == 0 && (c.HasGroups || c.ClaimNames["groups"] != ""),
	}, nil
}

// personnelNumber returns the number in the tenant's chosen claim, or else the
// configured one. Entra sends a directory extension as an array; one with
// several values names nobody.
func (c *claims) personnelNumber(t *config.Tenant, objectID string) string {
	var all map[string]jsontext.Value
	var values list
	if t.Identity.PersonnelClaim != "" && json.Unmarshal(c.payload, &all) == nil {
		raw := all[t.Identity.PersonnelClaim]
		if raw.Kind() == '0' {
			return string(raw)
		}
		if json.Unmarshal(raw, &values) == nil && len(values) == 1 && values[0] != "" {
			return values[0]
		}
	}
	return t.PersonnelNumbers[objectID]
}

// list is a claim that may be one string or an array of them.
type list []string

func (l *list) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(l))
	}
	*l = make(list, 1)
	return json.Unmarshal(data, &(*l)[0])
}

// words reads the claim as space-separated values.
func (l list) words() []string { return strings.Fields(strings.Join(l, " ")) }

// numericDate is seconds since the epoch, which RFC 7519 allows to have a fraction.
type numericDate float64

// time returns the zero time for an absent claim.
func (d numericDate) time() time.Time {
	const year9999 = 253402300799
	if d <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(min(d, year9999)), 0).UTC()
}
