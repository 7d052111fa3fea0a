// Package identity says who is calling, and gets the tokens that the ERP takes.
//
// [Providers] faces inward. It verifies agents' bearer tokens and signs people
// in to the console. A tenant is bound to a pair, an issuer and the value of
// the tenant claim, so one tenant's issuer cannot speak for another. Only
// configured issuers are ever contacted; no address in a token is followed.
//
// [Broker] faces outward. It exchanges a caller's token, or a tenant's client
// credential, for a [Credential]. A caller's own token goes back to the directory
// that issued it and nowhere else, and a failed exchange never falls back to
// another identity.
package identity

import (
	"cmp"
	"crypto/sha256"
	"time"

	"countersign/internal/config"
)

// Kind says what stands behind a principal.
type Kind string

// The kinds of principal. Only a User may approve.
const (
	User Kind = "user"
	// Workload is an application acting for itself.
	Workload Kind = "workload"
	// AgentUser is an agent's account in the directory. Its tokens look like a
	// person's, apart from a facet claim.
	AgentUser Kind = "agent_user"
)

// Principal is the subject of a token. It is stored in signed content, so its
// JSON form must stay stable.
type Principal struct {
	// Directory is the token's tenant claim. ObjectID is oid for Entra, whose
	// sub differs between applications, and sub for other providers.
	Directory string   `json:"directory"`
	ObjectID  string   `json:"object_id"`
	Kind      Kind     `json:"kind"`
	Name      string   `json:"name,omitempty"`
	Username  string   `json:"username,omitempty"`
	AppRoles  []string `json:"app_roles,omitempty"`
	Groups    []string `json:"groups,omitempty"`
	// GroupOverage is set when the provider left the groups out for being too many.
	GroupOverage bool `json:"group_overage,omitzero"`
	// PersonnelNumber is the caller's as a worker in the ERP, where it is known.
	PersonnelNumber string `json:"personnel_number,omitempty"`
}

// Key is what people are compared by. Names can be changed and reused.
func (p Principal) Key() string { return p.Directory + "/" + p.ObjectID }

// Label is the principal's name for display.
func (p Principal) Label() string { return cmp.Or(p.Name, p.Username, p.ObjectID) }

// Caller is a verified access token. Callers are shared between requests and
// must not be changed.
type Caller struct {
	Tenant    *config.Tenant
	Principal Principal
	// ClientID is the application that holds the token: the acting agent.
	ClientID string
	// ParentAppID is an Entra agent's blueprint. It is for the record, not for authorization.
	ParentAppID string
	// Scopes are short names, such as erp.ledger.read. A workload's app roles count as scopes.
	Scopes []string
	Expiry time.Time

	token secret
}

// secret holds a token or password behind a function, where neither fmt nor a
// logger can reach it. The digest stands for it in cache keys.
type secret struct {
	reveal func() string
	digest [sha256.Size]byte
}

func conceal(value string) secret {
	return secret{reveal: func() string { return value }, digest: sha256.Sum256([]byte(value))}
}

func (s secret) isSet() bool { return s.reveal != nil }
