package identity

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/oauth2"

	"countersign/internal/config"
	"countersign/internal/fault"
)

const (
	// A token is renewed this long before it expires, or halfway through a shorter life.
	renewBefore = 5 * time.Minute
	// renewAgain spaces out renewals that fail while the old token still works.
	renewAgain = 15 * time.Second
	// Each proposal has a refresh token of its own and is sent within seconds,
	// so what that token buys is kept no longer than resumedFor.
	resumedFor = 2 * time.Minute
)

// Credential is one identity toward the ERP. It is safe for concurrent use.
type Credential interface {
	// Token returns an access token for the ERP, always of the same identity.
	// It fails with [fault.Unauthenticated] when Entra refuses, with the JSON
	// of any claims challenge in [fault.Error.Claims]; with [fault.Unavailable]
	// when Entra is down or throttling; and with [fault.Forbidden] when the
	// configuration does not provide for this identity.
	Token(ctx context.Context) (string, error)
	// Discard forgets a token that the ERP refused. A newer one is kept.
	Discard(token string)
	Downstream() Downstream
	// For returns the same identity toward another resource, with tokens of its own.
	For(audience string) Credential
}

// Downstream names the identity that the ERP sees. It is comparable, and is
// unique within a tenant.
type Downstream struct {
	Mode config.Mode `json:"mode"`
	// Subject is a principal's key, or the service's client id.
	Subject string `json:"subject"`
}

type credential struct {
	broker     *Broker
	tenant     *config.Tenant
	app        *application
	grant      grant
	proof      secret // the caller's token or a refresh token
	workload   bool
	audience   string // empty for the ERP
	downstream Downstream
}

// cacheKey holds the proof and not just the user, so that a token is only ever
// handed to someone who could have obtained it from Entra.
type cacheKey struct {
	tenant     config.TenantID
	grant      grant
	downstream Downstream
	audience   string
	proof      [sha256.Size]byte
}

// held is the immutable answer to give until renewAt: a token, or the fault
// with which Entra asked to be left alone.
type held struct {
	token           string
	throttled       error
	renewAt, expiry time.Time
}

func (h *held) size() int { return len(h.token) }

func (h *held) keepUntil() time.Time {
	if h.throttled != nil {
		return h.renewAt
	}
	return h.expiry
}

func (c *credential) key() cacheKey {
	return cacheKey{tenant: c.tenant.ID, grant: c.grant, downstream: c.downstream, audience: c.audience, proof: c.proof.digest}
}

func (c *credential) Downstream() Downstream { return c.downstream }

func (c *credential) For(audience string) Credential {
	other := *c
	other.audience = audience
	return &other
}

func (c *credential) Discard(token string) {
	c.broker.tokens.ComputeIfPresent(c.key(), func(h *held) (*held, otter.ComputeOp) {
		if h.token == token {
			return nil, otter.InvalidateOp
		}
		return h, otter.CancelOp
	})
}

func (c *credential) Token(ctx context.Context) (string, error) {
	if h, fresh := c.cached(); fresh {
		return h.token, h.throttled
	}
	// The exchange is shared, so it must outlive the caller that began it.
	done := c.broker.renewals.DoChan(fmt.Sprint(c.key()), func() (any, error) {
		return c.renew(context.WithoutCancel(ctx))
	})
	select {
	case result := <-done:
		token, _ := result.Val.(string)
		return token, result.Err
	case <-ctx.Done():
		return "", unreachable(ctx.Err())
	}
}

func (c *credential) cached() (h *held, fresh bool) {
	h, ok := c.broker.tokens.GetIfPresent(c.key())
	return h, ok && c.broker.now().Before(h.renewAt)
}

func (c *credential) renew(ctx context.Context) (string, error) {
	if h, fresh := c.cached(); fresh {
		return h.token, h.throttled
	}
	asked := c.broker.now()
	answer, err := c.exchange(ctx)
	if err != nil {
		return c.afterFailure(fault.From(err))
	}
	life := lifetime(answer)
	if c.grant == refresh {
		life = min(life, resumedFor)
	}
	expiry := asked.Add(life)
	c.broker.tokens.Set(c.key(), &held{token: answer.AccessToken, renewAt: expiry.Add(-min(renewBefore, life/2)), expiry: expiry})
	return answer.AccessToken, nil
}

// afterFailure rides out an outage on the old token while that lasts. A
// refusal ends the old token too.
func (c *credential) afterFailure(f *fault.Error) (string, error) {
	old, _ := c.cached()
	now := c.broker.now()
	again := now.Add(max(f.RetryAfter, renewAgain))
	switch {
	case f.Retryable() && old != nil && now.Before(old.expiry):
		if again.After(old.expiry) {
			again = old.expiry
		}
		c.broker.tokens.Set(c.key(), &held{token: old.token, renewAt: again, expiry: old.expiry})
		return old.token, nil
	case f.RetryAfter > 0:
		c.broker.tokens.Set(c.key(), &held{throttled: f, renewAt: now.Add(f.RetryAfter)})
	default:
		c.broker.tokens.Invalidate(c.key())
	}
	return "", f
}

// lifetime recovers expires_in, which oauth2 has added to the system's clock.
// A token of unknown life is used once.
func lifetime(answer *oauth2.Token) time.Duration {
	return max(time.Until(answer.Expiry), 0)
}
