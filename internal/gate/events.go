package gate

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"math/bits"
	"sync/atomic"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/proposal"
)

// minEventSecret puts a random secret beyond guessing, since nothing limits the tries.
const minEventSecret = 24

// Events is the gate for business events, whose only credential is a shared secret.
type Events struct {
	gate *Gate
	// secrets are hashed, so that comparing them shows nothing of their length.
	secrets  map[config.TenantID][sha256.Size]byte
	refusals atomic.Uint64
}

// Events reads the secret of each tenant that takes events, and refuses a short one.
func (g *Gate) Events() (*Events, error) {
	e := &Events{gate: g, secrets: map[config.TenantID][sha256.Size]byte{}}
	for id, t := range g.book.Config.Tenants {
		if t.Events == nil {
			continue
		}
		secret, err := t.Events.Secret.Reveal()
		if err != nil {
			return nil, fmt.Errorf("tenant %s: events.secret: %w", id, err)
		}
		if len(secret) < minEventSecret {
			return nil, fmt.Errorf("tenant %s: events.secret has fewer than %d characters; make one with `openssl rand -hex 32`", id, minEventSecret)
		}
		e.secrets[id] = sha256.Sum256([]byte(secret))
	}
	return e, nil
}

// Source is a sender that has shown a tenant's secret.
type Source struct {
	book   *proposal.Book
	tenant config.TenantID
}

// Authenticate answers alike for a wrong secret and for a tenant that takes no events.
func (e *Events) Authenticate(ctx context.Context, tenant config.TenantID, secret string) (*Source, error) {
	want, known := e.secrets[tenant]
	got := sha256.Sum256([]byte(secret))
	if subtle.ConstantTimeCompare(got[:], want[:]) == 1 && known {
		return &Source{e.gate.book, tenant}, nil
	}
	// A stranger cannot write to a tenant's audit log, and a flood is thinned
	// out. Nothing that was sent is logged: a mistyped address may hold the secret.
	if n := e.refusals.Add(1); bits.OnesCount64(n) == 1 {
		e.gate.logger.InfoContext(ctx, "business event without a valid secret", "count", n)
	}
	return nil, fault.New(fault.Unauthenticated, "The tenant or the secret is wrong.")
}

// Deliver returns once the event is recorded. A repeat changes nothing.
func (s *Source) Deliver(ctx context.Context, e proposal.Event) error {
	return s.book.Hint(ctx, s.tenant, e)
}
