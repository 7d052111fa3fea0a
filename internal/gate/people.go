package gate

import (
	"cmp"
	"context"
	"time"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/freeze"
	"countersign/internal/identity"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/store"
	"countersign/internal/telemetry"
	"countersign/internal/ticket"
)

// SessionLifetime is how long a console sign-in lasts, and so how long a role
// that was taken away in the directory can linger.
const SessionLifetime = 8 * time.Hour

// Person is someone who has signed in to the console.
type Person struct {
	Tenant    *config.Tenant
	Principal identity.Principal
	AuthTime  time.Time

	refreshToken string
}

func (who *Person) signer() proposal.Signer {
	return proposal.Signer{Principal: who.Principal, RefreshToken: who.refreshToken}
}

// session is a [Person] as it is stored.
type session struct {
	Principal    identity.Principal `json:"principal"`
	AuthTime     time.Time          `json:"auth_time"`
	RefreshToken string             `json:"refresh_token,omitzero"`
}

func (g *Gate) sessions() ticket.Office[session] {
	return ticket.Office[session]{Kind: "session", Lifetime: SessionLifetime, Ring: g.book.Ring, Now: g.book.Now}
}

func (who *Person) record(event string) *audit.Record {
	return &audit.Record{Event: event, Actor: audit.PersonOf(who.Principal), TraceID: telemetry.NewTraceID()}
}

// recordOf is [Person.record] with what was asked for.
func (who *Person) recordOf(event, detail string) *audit.Record {
	r := who.record(event)
	r.Detail = detail
	return r
}

// disclose runs read, and releases its answer only once r is durable with the outcome.
func disclose[T any](ctx context.Context, g *Gate, who *Person, r *audit.Record, read func() (T, error)) (none T, _ error) {
	answer, err := read()
	if err := g.record(ctx, who.Tenant.ID, r, err); err != nil {
		return none, err
	}
	return answer, nil
}

// refused records err, if there is one. It serves the actions that write their
// own record, in their own transaction, when they succeed.
func (g *Gate) refused(ctx context.Context, who *Person, r *audit.Record, err error) error {
	if err == nil {
		return nil
	}
	return g.record(ctx, who.Tenant.ID, r, err)
}

// SignIn opens a session for a person whom the tenant has granted a role.
func (g *Gate) SignIn(ctx context.Context, t *config.Tenant, s identity.SignIn) (secret string, err error) {
	who := &Person{Tenant: t, Principal: s.Principal}
	r := who.record("console.sign_in")
	switch {
	case s.Principal.Kind != identity.User:
		err = fault.New(fault.Forbidden, "The console is for people, not for workloads or agents' accounts.")
	case len(policy.Roles(t, s.Principal, "")) == 0:
		err = fault.New(fault.Forbidden, "You have no role in Countersign. Ask an administrator to grant one to object id %s.", s.Principal.ObjectID)
	default:
		stored := session{Principal: s.Principal, AuthTime: s.AuthTime, RefreshToken: g.approverToken(ctx, s.Caller, r)}
		err = g.book.Log.Change(ctx, t.ID, func(tx *store.Tx) (_ *audit.Record, err error) {
			secret, err = g.sessions().Issue(tx, stored)
			return r, err
		})
	}
	if err != nil {
		return "", g.refused(ctx, who, r, err)
	}
	return secret, nil
}

// approverToken returns the token with which a signer's own acts can be sent to the
// ERP. A sign-in without one still serves for everything else.
func (g *Gate) approverToken(ctx context.Context, c *identity.Caller, r *audit.Record) string {
	if c == nil {
		return ""
	}
	token, err := g.broker.Delegate(ctx, c)
	if err != nil {
		r.Detail = fault.From(err).Message
	}
	return token
}

// Session admits the holder of a session's secret to one request, which attempt
// describes. A frozen person is refused, whatever their roles. They are returned
// with the refusal, so that the page which shows it can offer to sign them out.
func (g *Gate) Session(ctx context.Context, t *config.Tenant, secret, attempt string) (*Person, error) {
	who, err := g.holder(ctx, t, secret)
	if who == nil {
		return nil, cmp.Or[error](err, fault.New(fault.Unauthenticated, "You are not signed in, or your sign-in has expired."))
	}
	var frozen error
	err = g.book.DB.Read(ctx, t.ID, func(tx *store.Tx) error {
		frozen = freeze.CheckPerson(tx, who.Principal.ObjectID)
		return nil
	})
	if fault.Is(frozen, fault.Unavailable) {
		frozen = fault.New(fault.Forbidden, "An operator has frozen your account. You can only sign out, until an operator lifts the freeze.")
	}
	if err = cmp.Or(err, frozen); err != nil {
		err = g.record(ctx, t.ID, who.recordOf("console.refused", clip(attempt)), err)
	}
	return who, err
}

// holder returns nil if the session has ended.
func (g *Gate) holder(ctx context.Context, t *config.Tenant, secret string) (*Person, error) {
	var s *session
	err := g.book.DB.Read(ctx, t.ID, func(tx *store.Tx) (err error) {
		s, err = g.sessions().Read(tx, secret)
		return err
	})
	if s == nil || err != nil {
		return nil, err
	}
	return &Person{Tenant: t, Principal: s.Principal, AuthTime: s.AuthTime, refreshToken: s.RefreshToken}, nil
}

// SignOut ends a session, if it has not ended.
func (g *Gate) SignOut(ctx context.Context, t *config.Tenant, secret string) error {
	who, err := g.holder(ctx, t, secret)
	if who == nil {
		return err
	}
	return g.book.Log.Change(ctx, t.ID, func(tx *store.Tx) (*audit.Record, error) {
		_, err := g.sessions().Redeem(tx, secret)
		return who.record("console.sign_out"), err
	})
}
