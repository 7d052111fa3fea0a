package gate

import (
	"context"
	"slices"
	"time"

	"countersign/internal/fault"
	"countersign/internal/passkey"
)

// freshFor is how long after authenticating a person may begin an enrolment.
const freshFor = 10 * time.Minute

// Keyring is the passkeys that a person may see.
type Keyring struct {
	// Own has every standing. If it is empty, the next key is a first and needs a code.
	Own []HeldKey
	// Requests are other people's waiting keys, and Others, for operators, their enrolled ones.
	Requests, Others []HeldKey
	// Stale is set unless the person's sign-in is fresh enough to enrol.
	Stale *fault.Error
}

// HeldKey is a key as one person sees it.
type HeldKey struct {
	passkey.Key
	// Refusal says why they may not confirm it.
	Refusal *fault.Error
}

// Keyring returns who's own passkeys, and those of others that they may act on.
func (g *Gate) Keyring(ctx context.Context, who *Person) (Keyring, error) {
	keys, err := g.book.Passkeys.History(ctx, who.Tenant.ID, passkey.Everyone)
	if err := g.record(ctx, who.Tenant.ID, who.record("console.passkeys"), err); err != nil {
		return Keyring{}, err
	}
	ring, actor := Keyring{Stale: fault.From(g.fresh(who))}, g.actor(who)
	for _, k := range keys {
		held := HeldKey{k, fault.From(actor.MayConfirm(k, keys))}
		switch {
		case k.Person == who.Principal.Key():
			ring.Own = append(ring.Own, held)
		case actor.Sees(k) && k.Standing == passkey.Waiting:
			ring.Requests = append(ring.Requests, held)
		case actor.Sees(k) && k.Standing == passkey.Enrolled:
			ring.Others = append(ring.Others, held)
		}
	}
	return ring, nil
}

func (g *Gate) actor(who *Person) passkey.Actor {
	return passkey.Actor{Principal: &who.Principal, Name: who.Principal.Label(), Approves: g.approvesSomething(who), Operates: g.MayOperate(who)}
}

// fresh goes by the provider's word alone. That we asked it to authenticate the
// person again proves nothing, since the request passes through their browser.
func (g *Gate) fresh(who *Person) error {
	switch {
	case who.AuthTime.IsZero():
		return fault.New(fault.Forbidden, "Adding a passkey needs a fresh sign-in, and your identity provider did not say when you signed in. "+
			"Sign in again. If this message stays, an administrator must add the auth_time claim to the console's ID tokens.")
	case g.book.Now().Sub(who.AuthTime).Abs() > freshFor:
		return fault.New(fault.Forbidden, "Adding a passkey needs a sign-in from the last %d minutes. Sign in again.", freshFor/time.Minute)
	}
	return nil
}

func (g *Gate) keyRefused(ctx context.Context, who *Person, attempt string, err error) error {
	return g.refused(ctx, who, who.recordOf("passkey.refused", clip(attempt)), err)
}

// BeginEnrolment starts adding a passkey, always for who and never for someone else.
func (g *Gate) BeginEnrolment(ctx context.Context, who *Person, code string) (c passkey.Ceremony, err error) {
	if err = g.fresh(who); err == nil {
		c, err = g.book.Passkeys.BeginEnrolment(ctx, who.Tenant, who.Principal, code)
	}
	return c, g.keyRefused(ctx, who, "enrol", err)
}

// FinishEnrolment stores the passkey that answered [Gate.BeginEnrolment]. If that
// has yet to be confirmed, it returns its fingerprint.
func (g *Gate) FinishEnrolment(ctx context.Context, who *Person, ceremonyID, label string, response []byte) (waiting string, err error) {
	if err := g.book.Passkeys.FinishEnrolment(ctx, who.Tenant, who.Principal, ceremonyID, label, response); err != nil {
		return "", g.keyRefused(ctx, who, "enrol", err)
	}
	keys, err := g.book.Passkeys.History(ctx, who.Tenant.ID, who.Principal.Key())
	if i := slices.IndexFunc(keys, func(k passkey.Key) bool { return k.Standing == passkey.Waiting }); i >= 0 {
		waiting = keys[i].Fingerprint()
	}
	return waiting, err
}

// BeginConfirmation returns the challenge with which who admits a waiting passkey.
func (g *Gate) BeginConfirmation(ctx context.Context, who *Person, fingerprint string) (passkey.Ceremony, error) {
	c, err := g.book.Passkeys.BeginConfirmation(ctx, who.Tenant.ID, g.actor(who), fingerprint)
	return c, g.keyRefused(ctx, who, "confirm "+fingerprint, err)
}

// FinishConfirmation takes the passkey's answer to [Gate.BeginConfirmation].
func (g *Gate) FinishConfirmation(ctx context.Context, who *Person, fingerprint, ceremonyID string, response []byte) error {
	err := g.book.Passkeys.FinishConfirmation(ctx, who.Tenant.ID, g.actor(who), fingerprint, ceremonyID, response)
	return g.keyRefused(ctx, who, "confirm "+fingerprint, err)
}

// RevokePasskey ends a passkey, or declines one that waits.
func (g *Gate) RevokePasskey(ctx context.Context, who *Person, fingerprint string) error {
	return g.keyRefused(ctx, who, "revoke "+fingerprint, g.book.Passkeys.Revoke(ctx, who.Tenant.ID, g.actor(who), fingerprint))
}
