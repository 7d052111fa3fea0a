package identity

import (
	"time"

	"github.com/maypok86/otter/v2"
)

// cacheBytes bounds each cache of tokens.
const cacheBytes = 32 << 20

// kept is an entry of a cache of tokens.
type kept interface {
	// size is roughly the memory that its text takes.
	size() int
	// keepUntil is when it is of no more use.
	keepUntil() time.Time
}

// newCache returns a cache that lets go of each entry when its time is up, so
// that memory follows the tokens in use and not all that were ever seen.
func newCache[K comparable, V kept](now func() time.Time) *otter.Cache[K, V] {
	const overhead = 512
	return otter.Must(&otter.Options[K, V]{
		MaximumWeight:    cacheBytes,
		Weigher:          func(_ K, v V) uint32 { return uint32(min(v.size(), cacheBytes)) + overhead },
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[K, V]) time.Duration { return max(e.Value.keepUntil().Sub(now()), 1) }),
		Clock:            cacheClock(now),
	})
}

type cacheClock func() time.Time

func (now cacheClock) NowNano() int64                    { return now().UnixNano() }
func (cacheClock) Tick(d time.Duration) <-chan time.Time { return time.Tick(d) }
