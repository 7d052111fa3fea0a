// Package passkey enrols people's WebAuthn keys and checks what they sign.
//
// A key counts only with the server's signature over its tenant, person and
// public key, so a row added to the database is no key. A signature comes back
// as a [Proof], which carries that enrolment and can be verified offline.
//
// Attestation is not asked for. Trust in a person's first key comes from their
// sign-in and the operator's one-time code. Every later key waits until a passkey
// confirms it: one of their own, or a second person's. A revocation is kept for
// good, so that revoking someone's keys does not make their next one a first.
package passkey

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/keyring"
	"countersign/internal/store"
	"countersign/internal/ticket"
)

// ceremonyLifetime is how long a person has to answer their authenticator's prompt.
const ceremonyLifetime = 5 * time.Minute

const format = 1

// Registry keeps the passkeys of every tenant. It is safe for concurrent use.
type Registry struct {
	// OnChange, if set, runs in the transaction of each event. Its subject is a
	// key's fingerprint, or for CodeIssued an object id.
	OnChange func(tx *store.Tx, event Event, subject string) error

	db           *store.DB
	log          *audit.Log
	ring         *keyring.Ring
	now          func() time.Time
	rpID, origin string
	environment  string
	codes        ticket.Office[grant]
	attempts     ticket.Office[attempt]
	statements   ticket.Office[Statement]
}

// Event is a step in the life of a key, as the audit log names it.
type Event string

// The events.
const (
	CodeIssued   Event = "passkey.code_issued"
	KeyRequested Event = "passkey.requested"
	KeyEnrolled  Event = "passkey.enrolled"
	KeyRevoked   Event = "passkey.revoked"
)

// Ceremony is a request for a person's authenticator.
type Ceremony struct {
	ID string `json:"ceremony"`
	// Options is the publicKey member for navigator.credentials, in JSON form.
	Options jsontext.Value `json:"options"`
}

// Enrolment is the server's statement that a key is a person's.
type Enrolment struct {
	Format int             `json:"format"`
	Tenant config.TenantID `json:"tenant"`
	// Person is an [identity.Principal.Key], and Name what they were called then.
	Person       string `json:"person"`
	ObjectID     string `json:"object_id"`
	Name         string `json:"name"`
	CredentialID []byte `json:"credential_id"`
	// PublicKey is in COSE form.
	PublicKey  []byte                            `json:"public_key"`
	Transports []protocol.AuthenticatorTransport `json:"transports,omitempty"`
	// Synced is set if the key may be copied to the person's other devices.
	Synced    bool      `json:"synced"`
	RPID      string    `json:"rp_id"`
	Origin    string    `json:"origin"`
	Label     string    `json:"label"`
	CreatedAt time.Time `json:"created_at"`
	// Confirmation is nil for a first key, which the operator's code admitted.
	Confirmation *Confirmation `json:"confirmation,omitzero"`
}

// New returns a registry for the relying party at cfg.PublicURL.
func New(cfg *config.Config, db *store.DB, log *audit.Log, ring *keyring.Ring, now func() time.Time) (*Registry, error) {
	public, err := url.Parse(cfg.PublicURL)
	if err != nil || public.Hostname() == "" {
		return nil, fmt.Errorf("passkeys need a public_url with a host name, not %q", cfg.PublicURL)
	}
	return &Registry{
		db: db, log: log, ring: ring, now: now,
		rpID: public.Hostname(), origin: cfg.PublicURL, environment: cfg.Environment,
		codes:      ticket.Office[grant]{Kind: "enrolment-code", Lifetime: codeLifetime, Ring: ring, Now: now},
		attempts:   ticket.Office[attempt]{Kind: "enrolment", Lifetime: ceremonyLifetime, Ring: ring, Now: now},
		statements: ticket.Office[Statement]{Kind: "confirmation", Lifetime: ceremonyLifetime, Ring: ring, Now: now},
	}, nil
}

// changed tells OnChange of an event, and returns its record.
func (r *Registry) changed(tx *store.Tx, event Event, subject string, record audit.Record) (*audit.Record, error) {
	if record.Event = string(event); r.OnChange == nil {
		return &record, nil
	}
	return &record, r.OnChange(tx, event, subject)
}

func descriptors(keys []Key) []protocol.CredentialDescriptor {
	list := make([]protocol.CredentialDescriptor, len(keys))
	for i, k := range keys {
		list[i] = protocol.CredentialDescriptor{Type: protocol.PublicKeyCredentialType, CredentialID: k.CredentialID, Transport: k.Transports}
	}
	return list
}

// rowID has a fixed length, where a credential id may take a kilobyte.
func (e Enrolment) rowID() string {
	sum := sha256.Sum256(append([]byte(e.Origin+"\x00"), e.CredentialID...))
	return hex.EncodeToString(sum[:])
}

// Fingerprint is short enough to read aloud, and differs for another owner or public key.
func (e Enrolment) Fingerprint() string {
	sum := sha256.Sum256(append([]byte(e.rowID()+e.Person+"\x00"), e.PublicKey...))
	return fmt.Sprintf("%X-%X-%X-%X", sum[0:2], sum[2:4], sum[4:6], sum[6:8])
}

func openEnrolment(keys keyring.Public, signed audit.Signed, tenant config.TenantID, person string) (Enrolment, error) {
	var e Enrolment
	if !keys.Verify(Enrolled.purpose(), signed.Body, signed.Signature) {
		return e, errors.New("the server did not sign the key's enrolment")
	}
	if err := json.Unmarshal(signed.Body, &e); err != nil || e.Format != format {
		return e, errors.New("the key's enrolment is in a format that this release does not know")
	}
	if e.Tenant != tenant || e.Person != person {
		return e, errors.New("the key was enrolled for someone else")
	}
	return e, nil
}
