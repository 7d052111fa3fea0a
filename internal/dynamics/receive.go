package dynamics

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// MaxReplyBytes bounds one reply. It holds a full page of 10,000 selected rows many times over.
	MaxReplyBytes = 32 << 20

	// A buffer that grows past freeBytes draws on an allowance, until its reply has been parsed. Without
	// that, one runaway ERP would fill MaxReplyBytes for each request under way, and take the memory of
	// every tenant. Nobody waits for room, so a slow reply holds up no other.
	freeBytes = 1 << 20
	// allowanceBytes lets each of the usual 32 requests hold 4 MiB, which is a full page of most queries.
	allowanceBytes = 96 << 20
)

var (
	errTooLarge = errors.New("reply too large")
	errNoRoom   = errors.New("too many large replies at once")
)

// replyBuffer holds the replies to one caller's requests, one at a time.
type replyBuffer struct {
	bytes.Buffer
	allowance *semaphore.Weighted
	taken     int64
}

var replyBuffers = sync.Pool{New: func() any { return new(replyBuffer) }}

func borrowBuffer(allowance *semaphore.Weighted) *replyBuffer {
	b := replyBuffers.Get().(*replyBuffer)
	b.allowance, b.taken = allowance, 0
	return b
}

// release ends all use of the reply. Small buffers are kept, and the rare large one is let go.
func (b *replyBuffer) release() {
	if b.taken > 0 {
		b.allowance.Release(b.taken)
	}
	if b.Cap() <= 256<<10 {
		replyBuffers.Put(b)
	}
}

// receive replaces the reply.
func (b *replyBuffer) receive(body io.Reader) error {
	b.Reset()
	// A buffer doubles as it grows, and does so once less than MinRead is left.
	for size := int64(freeBytes); ; size *= 2 {
		if more := size - freeBytes - b.taken; more > 0 {
			if !b.allowance.TryAcquire(more) {
				return errNoRoom
			}
			b.taken += more
		}
		room := min(size-bytes.MinRead, MaxReplyBytes+1) - int64(b.Len())
		switch n, err := b.ReadFrom(io.LimitReader(body, room)); {
		case b.Len() > MaxReplyBytes:
			return errTooLarge
		case err != nil || n < room:
			return err
		}
	}
}
