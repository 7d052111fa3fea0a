package dynamics

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"weak"
)

const (
	// MaxReplyBytes bounds one reply. It holds a full page of 10,000 selected rows many times over.
	MaxReplyBytes = 32 << 20

	// Past ordinaryReplyBytes, only largeReads replies are taken in at a time. An ERP whose answers
	// never end would otherwise fill MaxReplyBytes for every request, and every tenant shares that memory.
	ordinaryReplyBytes = 3 << 20
	largeReads         = 2
)

var errTooLarge = errors.New("reply too large")

// turn is the right to take in one large reply. It passes on the buffer that was
// last used for one, until the garbage collector takes that back.
type turn = weak.Pointer[bytes.Buffer]

func newTurns() chan turn {
	turns := make(chan turn, largeReads)
	for range largeReads {
		turns <- turn{}
	}
	return turns
}

// receive reads the reply to out into buf.
func (c *Client) receive(ctx context.Context, out call, body io.Reader, buf *bytes.Buffer) error {
	buf.Reset()
	if n, err := buf.ReadFrom(io.LimitReader(body, ordinaryReplyBytes)); err != nil || n < ordinaryReplyBytes {
		return err
	}
	// The rest is kept apart until it is whole, so that a reply which fails leaves no garbage.
	rest := new(bytes.Buffer)
	if !out.write { // Few writes are under way at once, and a wait could put one in doubt.
		select {
		case t := <-c.turns:
			rest = cmp.Or(t.Value(), rest)
			rest.Reset()
			defer func() { c.turns <- weak.Make(rest) }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	switch n, err := rest.ReadFrom(io.LimitReader(body, MaxReplyBytes+1-ordinaryReplyBytes)); {
	case ordinaryReplyBytes+n > MaxReplyBytes:
		return errTooLarge
	case err != nil:
		return err
	}
	buf.Write(rest.Bytes())
	return nil
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func borrowBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

// returnBuffer keeps the buffers of small replies, and lets go of the rare large one.
func returnBuffer(buf *bytes.Buffer) {
	if buf.Cap() <= 256<<10 {
		buffers.Put(buf)
	}
}
