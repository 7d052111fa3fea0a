package dynamics

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"countersign/internal/fault"
	"countersign/internal/identity"
)

const (
	defaultConcurrency = 32

	// shortWait is the longest that a read waits when the ERP asks it to.
	shortWait = 5 * time.Second
	// longestPause keeps one absurd Retry-After from shutting a tenant out.
	longestPause = 5 * time.Minute
	// writePatience is how long a write waits for a slot. Its permission has been
	// checked by then and its deadline is running, so it had better come back later.
	writePatience = time.Second

	// The circuit opens for breakerRest after breakerFailures failures in a row.
	breakerFailures = 10
	breakerRest     = 10 * time.Second
)

// guard protects one environment, with a cap on requests under way, a pause
// that all callers share after a 429, and a circuit breaker.
//
// After its rest the breaker lets requests through up to the cap, and the first
// failure opens it again. A lone probe would not do: a tool's other parallel
// reads would be refused, and their failure would cancel the probe.
type guard struct {
	slots *slots
	now   func() time.Time

	mu          sync.Mutex
	pausedUntil time.Time
	openUntil   time.Time
	failures    int
}

// admitRead returns nil with a slot held, having waited out any short pause.
func (g *guard) admitRead(ctx context.Context, who identity.Downstream, patience time.Duration) *fault.Error {
	for waited := time.Duration(0); ; {
		held, paused := g.admit(ctx, who, patience, false)
		if !paused {
			return held
		}
		if waited += held.RetryAfter; waited > shortWait || !sleep(ctx, held.RetryAfter+jitter(250*time.Millisecond)) {
			return held
		}
	}
}

// admitWrite returns nil with a slot held. It waits out no pause.
func (g *guard) admitWrite(ctx context.Context, who identity.Downstream, timeout time.Duration) *fault.Error {
	held, _ := g.admit(ctx, who, min(writePatience, timeout/4), true)
	return held
}

func (g *guard) admit(ctx context.Context, who identity.Downstream, patience time.Duration, urgent bool) (held *fault.Error, paused bool) {
	if held, paused = g.obstacle(); held != nil {
		return held, paused
	}
	if !g.slots.acquire(ctx, who, patience, urgent) {
		return fault.New(fault.Unavailable, "The ERP is busy with as many requests as Countersign may send it at once. Try again shortly.").After(time.Second).Because(ctx.Err()), false
	}
	// The answer that freed the slot may have been a 429.
	if held, paused = g.obstacle(); held != nil {
		g.slots.release(who)
	}
	return held, paused
}

// obstacle says why no request may leave now, and whether that is a pause.
func (g *guard) obstacle() (held *fault.Error, paused bool) {
	now := g.now()
	g.mu.Lock()
	pause, rest := g.pausedUntil, g.openUntil
	g.mu.Unlock()
	switch {
	case rest.After(now) && rest.After(pause):
		return fault.New(fault.Unavailable, "The ERP has failed %d requests in a row, so Countersign is giving it a rest. Try again later.", breakerFailures).After(rest.Sub(now)), false
	case pause.After(now):
		return throttled(pause.Sub(now)), true
	default:
		return nil, false
	}
}

func (g *guard) pause(d time.Duration) {
	until := g.now().Add(min(d, longestPause))
	g.mu.Lock()
	defer g.mu.Unlock()
	if until.After(g.pausedUntil) {
		g.pausedUntil = until
	}
}

func (g *guard) count(failed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !failed {
		g.failures, g.openUntil = 0, time.Time{}
	} else if g.failures++; g.failures >= breakerFailures {
		g.openUntil = g.now().Add(breakerRest)
	}
}

// finish learns from an admitted request, and only then frees its slot.
func (c *Client) finish(ctx context.Context, who identity.Downstream, in reply, err error) {
	c.heed(in)
	if err == nil || ctx.Err() == nil { // A caller who gives up says nothing about the ERP.
		c.guard.count(outage(in, err))
	}
	c.guard.slots.release(who)
}

// heed pauses all callers if the answer is a 429.
func (c *Client) heed(in reply) {
	if in.status == http.StatusTooManyRequests {
		c.guard.pause(c.retryAfter(in.header, throttleWait))
	}
}

// outage reports whether the ERP itself gave no answer. A 500 is an answer: it is how F&O refuses.
func outage(in reply, err error) bool {
	if err != nil {
		return !errors.Is(err, errTooLarge) && !errors.Is(err, errNoRoom)
	}
	return in.status >= http.StatusBadGateway && in.status <= http.StatusGatewayTimeout
}

// sleep waits for d and reports true, unless ctx ends, or would end, first.
func sleep(ctx context.Context, d time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= d {
		return false
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func jitter(below time.Duration) time.Duration {
	return rand.N(below) //nolint:gosec // It only spreads retries out.
}
