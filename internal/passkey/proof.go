package passkey

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/go-webauthn/webauthn/protocol"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/keyring"
	"countersign/internal/store"
)

// What every ceremony demands of the browser and the authenticator.
const (
	allowFraming     = false
	needVerification = true
	needPresence     = true
)

// Proof is a person's signature over a challenge, with all that is needed to
// verify it apart from the server's public key.
type Proof struct {
	AuthenticatorData []byte       `json:"authenticator_data"`
	ClientDataJSON    []byte       `json:"client_data_json"`
	Signature         []byte       `json:"signature"`
	Enrolment         audit.Signed `json:"enrolment"`
}

// RequestOptions asks for a signature over challenge from any of a person's keys.
func (r *Registry) RequestOptions(tx *store.Tx, who identity.Principal, challenge []byte) (jsontext.Value, error) {
	keys, err := r.keys(tx, who.Key())
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 {
		return nil, fault.New(fault.Forbidden, "Decisions are signed with a passkey, and you have none. Enrol one on the console's Passkeys page.")
	}
	return json.Marshal(protocol.PublicKeyCredentialRequestOptions{
		Challenge:          challenge,
		Timeout:            int(ceremonyLifetime.Milliseconds()),
		RelyingPartyID:     r.rpID,
		AllowedCredentials: descriptors(keys),
		UserVerification:   protocol.VerificationRequired,
	})
}

// Accept verifies the answer to [Registry.RequestOptions] and notes the key's
// counter. The caller must see to it that a challenge is accepted only once.
func (r *Registry) Accept(tx *store.Tx, who identity.Principal, challenge, response []byte) (Proof, error) {
	assertion, err := protocol.ParseCredentialRequestResponseBytes(response)
	if err != nil {
		return Proof{}, refused(err)
	}
	k, err := r.find(tx, who.Key(), func(k Key) bool { return bytes.Equal(k.CredentialID, assertion.RawID) })
	if err != nil {
		return Proof{}, err
	}
	raw := assertion.Raw.AssertionResponse
	p := Proof{AuthenticatorData: raw.AuthenticatorData, ClientDataJSON: raw.ClientDataJSON, Signature: raw.Signature, Enrolment: k.signed}
	if err := p.Verify(r.ring.Public(), tx.Tenant(), who.Key(), challenge); err != nil {
		return Proof{}, err
	}
	// Synced keys keep no counter and always report 0.
	count := int64(assertion.Response.AuthenticatorData.Counter)
	if k.signCount > 0 && count <= k.signCount {
		return Proof{}, refused(errors.New("its counter did not advance, so the key may have been copied"))
	}
	return p, tx.SetSignCount(k.rowID(), count)
}

// Check is [Proof.Verify], and also requires that the key is still enrolled.
func (r *Registry) Check(tx *store.Tx, person string, challenge []byte, p Proof) error {
	if err := p.Verify(r.ring.Public(), tx.Tenant(), person, challenge); err != nil {
		return err
	}
	fingerprint := p.Fingerprint()
	_, err := r.find(tx, person, func(k Key) bool { return k.Fingerprint() == fingerprint })
	return err
}

// Fingerprint returns that of the key which p names, or "". It verifies nothing.
func (p Proof) Fingerprint() string {
	var e Enrolment
	if json.Unmarshal(p.Enrolment.Body, &e) != nil {
		return ""
	}
	return e.Fingerprint()
}

func (r *Registry) find(tx *store.Tx, person string, match func(Key) bool) (Key, error) {
	keys, err := r.history(tx, person)
	switch i := slices.IndexFunc(keys, match); {
	case err != nil:
		return Key{}, err
	case i >= 0 && keys[i].Standing == Enrolled:
		return keys[i], nil
	case i >= 0 && keys[i].Standing == Revoked:
		return Key{}, fault.New(fault.Forbidden, "The passkey %s of %s has been revoked, so what it signed no longer counts.", keys[i].Fingerprint(), keys[i].Name)
	}
	return Key{}, refused(errors.New("the key is not enrolled for this person"))
}

// Verify returns nil if a key that the server enrolled for person signed
// challenge, at the server's own origin and after verifying its holder.
// It needs no database.
func (p Proof) Verify(keys keyring.Public, tenant config.TenantID, person string, challenge []byte) error {
	e, err := openEnrolment(keys, p.Enrolment, tenant, person)
	if err != nil {
		return refused(err)
	}
	id := protocol.URLEncodedBase64(e.CredentialID)
	assertion, err := protocol.CredentialAssertionResponse{
		PublicKeyCredential: protocol.PublicKeyCredential{
			Credential: protocol.Credential{ID: id.String(), Type: string(protocol.PublicKeyCredentialType)},
			RawID:      id,
		},
		AssertionResponse: protocol.AuthenticatorAssertionResponse{
			AuthenticatorResponse: protocol.AuthenticatorResponse{ClientDataJSON: p.ClientDataJSON},
			AuthenticatorData:     p.AuthenticatorData,
			Signature:             p.Signature,
		},
	}.Parse()
	if err != nil {
		return refused(errors.New("its data is malformed"))
	}
	err = assertion.Verify(protocol.URLEncodedBase64(challenge).String(), e.RPID, "", []string{e.Origin}, nil, nil,
		protocol.TopOriginExplicitVerificationMode, allowFraming, needVerification, needPresence, e.PublicKey, protocol.SignaturePolicy{})
	if err != nil {
		return refused(err)
	}
	return nil
}

// refused says why an authenticator's answer does not count.
func refused(cause error) error {
	why := cause.Error()
	if e, ok := errors.AsType[*protocol.Error](cause); ok {
		// The library gives the reason for a bad flag only as further information.
		// What follows a colon in its text is for programmers.
		if e.Details == protocol.ErrVerification.Details {
			why = e.DevInfo
		}
		why, _, _ = strings.Cut(strings.ToLower(why), ":")
	}
	return fault.New(fault.Forbidden, "The passkey's answer was refused: %s.", why).Because(cause)
}
