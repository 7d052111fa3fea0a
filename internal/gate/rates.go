package gate

import (
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
)

// rates limits how fast each caller may call, on this replica. It counts calls
// and not HTTP requests, since one request may hold several.
type rates struct {
	perSecond int
	buckets   *otter.Cache[caller, *rate.Limiter]
}

// caller is a person or workload, whichever agent or token they use.
type caller struct {
	tenant   config.TenantID
	objectID string
}

func newRates(limits config.Limits) *rates {
	return &rates{perSecond: limits.CallsPerSecond, buckets: otter.Must(&otter.Options[caller, *rate.Limiter]{MaximumSize: 100_000})}
}

// admit counts a large call as several, since the audit log keeps its arguments whole.
func (r *rates) admit(c *identity.Caller, argumentBytes int, now time.Time) error {
	const burstSeconds, bytesPerCall = 5, 4 << 10
	bucket, _ := r.buckets.ComputeIfAbsent(caller{c.Tenant.ID, c.Principal.ObjectID}, func() (*rate.Limiter, bool) {
		return rate.NewLimiter(rate.Limit(r.perSecond), burstSeconds*r.perSecond), false
	})
	cost := min(1+argumentBytes/bytesPerCall, bucket.Burst())
	if bucket.AllowN(now, cost) {
		return nil
	}
	wait := time.Duration((float64(cost) - bucket.TokensAt(now)) / float64(r.perSecond) * float64(time.Second))
	return fault.New(fault.Unavailable, "You are making more than %d calls a second, which is the limit. Each %d KiB of arguments counts as one more. Slow down.",
		r.perSecond, bytesPerCall>>10).After(max(wait, time.Second))
}
