package passkey

import (
	"cmp"
	"context"
	"crypto/sha256"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/store"
)

// MaxLabel is the longest name that a person can give a key, in characters.
const MaxLabel = 60

// algorithms are in order of preference. Older Windows Hello keys need RS256.
var algorithms = []protocol.CredentialParameter{
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgEdDSA},
	{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgRS256},
}

// attempt is an enrolment that waits for the authenticator.
type attempt struct {
	Person, Code string
	Challenge    protocol.URLEncodedBase64
}

// BeginEnrolment asks for a new key. A first key needs a code from [Registry.IssueCode],
// which stays good until an enrolment commits, so a dismissed prompt costs nothing.
func (r *Registry) BeginEnrolment(ctx context.Context, t *config.Tenant, who identity.Principal, code string) (Ceremony, error) {
	if who.Kind != identity.User {
		return Ceremony{}, fault.New(fault.Forbidden, "Only people can enrol a passkey. This account belongs to a workload or an agent.")
	}
	challenge, err := protocol.CreateChallenge()
	if err != nil {
		return Ceremony{}, err
	}
	var c Ceremony
	a := attempt{Person: who.Key(), Code: ungrouped(code), Challenge: challenge}
	err = r.db.Write(ctx, t.ID, func(tx *store.Tx) error {
		keys, err := r.history(tx, a.Person)
		if err != nil {
			return err
		}
		if len(keys) == 0 || a.Code != "" {
			g, err := r.codes.Read(tx, a.Code)
			if err := cmp.Or(err, g.admits(t, who)); err != nil {
				return err
			}
		}
		if c.Options, err = json.Marshal(r.creationOptions(t, who, challenge, only(Enrolled, keys))); err != nil {
			return err
		}
		c.ID, err = r.attempts.Issue(tx, a)
		return err
	})
	return c, err
}

func (r *Registry) creationOptions(t *config.Tenant, who identity.Principal, challenge []byte, existing []Key) protocol.PublicKeyCredentialCreationOptions {
	// Deployments can share a host name, and an authenticator replaces a key
	// that has the same user handle.
	handle := sha256.Sum256([]byte(r.origin + "\x00" + string(t.ID) + "\x00" + who.Key()))
	return protocol.PublicKeyCredentialCreationOptions{
		RelyingParty: protocol.RelyingPartyEntity{
			ID:               r.rpID,
			CredentialEntity: protocol.CredentialEntity{Name: "Countersign " + r.environment},
		},
		User: protocol.UserEntity{
			ID:               protocol.URLEncodedBase64(handle[:]),
			CredentialEntity: protocol.CredentialEntity{Name: cmp.Or(who.Username, who.Label())},
			DisplayName:      who.Label(),
		},
		Challenge:             challenge,
		Parameters:            algorithms,
		Timeout:               int(ceremonyLifetime.Milliseconds()),
		CredentialExcludeList: descriptors(existing),
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			ResidentKey:      protocol.ResidentKeyRequirementPreferred,
			UserVerification: protocol.VerificationRequired,
		},
		Attestation: protocol.PreferNoAttestation,
	}
}

// FinishEnrolment verifies the authenticator's response and stores the key. A
// first key is enrolled at once. Any other waits, whatever code came with it.
func (r *Registry) FinishEnrolment(ctx context.Context, t *config.Tenant, who identity.Principal, ceremonyID, label string, response []byte) error {
	label = cmp.Or(strings.TrimSpace(label), "Passkey")
	if !utf8.ValidString(label) || utf8.RuneCountInString(label) > MaxLabel {
		return fault.New(fault.InvalidInput, "A passkey's name must be text of at most %d characters.", MaxLabel)
	}
	return r.log.Change(ctx, t.ID, func(tx *store.Tx) (*audit.Record, error) {
		challenge, standing, err := r.redeem(tx, t, who, ceremonyID)
		if err != nil {
			return nil, err
		}
		created, err := r.verifyCreation(challenge, response)
		if err != nil {
			return nil, refused(err)
		}
		data := created.AttestationObject.AuthData
		k := Key{Standing: standing, signCount: int64(data.Counter), Enrolment: Enrolment{
			Format: format, Tenant: t.ID, Person: who.Key(), ObjectID: who.ObjectID, Name: who.Label(),
			CredentialID: data.AttData.CredentialID, PublicKey: data.AttData.CredentialPublicKey,
			Transports: created.Transports, Synced: data.Flags.HasBackupEligible(),
			RPID: r.rpID, Origin: r.origin, Label: label, CreatedAt: r.now().UTC(),
		}}
		// A person has one waiting key, so that a second person cannot confirm the wrong one.
		if err := tx.DeletePasskeys(k.Person, string(Waiting)); err != nil {
			return nil, err
		}
		if taken, err := tx.HasPasskey(k.rowID()); taken || err != nil {
			return nil, cmp.Or[error](err, fault.New(fault.Conflict, "That passkey is already enrolled, or was revoked. Create a new one."))
		}
		return r.put(tx, k, audit.Record{Actor: audit.PersonOf(who)})
	})
}

// redeem uses up an attempt and its code. It returns the challenge, and how the new key will stand.
func (r *Registry) redeem(tx *store.Tx, t *config.Tenant, who identity.Principal, ceremonyID string) (protocol.URLEncodedBase64, Standing, error) {
	a, err := r.attempts.Redeem(tx, ceremonyID)
	if a == nil || a.Person != who.Key() {
		return nil, "", cmp.Or[error](err, fault.New(fault.Forbidden, "This enrolment has timed out or is already finished. Start it again."))
	}
	keys, err := r.history(tx, a.Person)
	if err == nil && (len(keys) == 0 || a.Code != "") {
		var g *grant
		g, err = r.codes.Redeem(tx, a.Code)
		err = cmp.Or(err, g.admits(t, who))
	}
	if len(keys) > 0 {
		return a.Challenge, Waiting, err
	}
	return a.Challenge, Enrolled, err
}

func (r *Registry) verifyCreation(challenge protocol.URLEncodedBase64, response []byte) (*protocol.ParsedAttestationResponse, error) {
	created, err := protocol.ParseCredentialCreationResponseBytes(response)
	if err != nil {
		return nil, err
	}
	_, err = created.Verify(challenge.String(), r.rpID, []string{r.origin}, nil, nil, protocol.TopOriginExplicitVerificationMode,
		allowFraming, needVerification, needPresence, nil, algorithms, protocol.AttestationPolicy{}, protocol.SignaturePolicy{})
	if err != nil {
		return nil, err
	}
	_, err = webauthncose.ParsePublicKey(created.Response.AttestationObject.AuthData.AttData.CredentialPublicKey)
	return &created.Response, err
}
