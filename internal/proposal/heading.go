package proposal

import (
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/maypok86/otter/v2"

	"countersign/internal/config"
)

// sealed is stored content with the signature that it claims.
type sealed struct {
	tenant            config.TenantID
	id, digest, token string
}

// verified is content that the server is known to have signed.
type verified struct {
	Content
	// steps is the length of the whole plan.
	steps int
}

// reading returns stored content, or nil unless the server signed it.
type reading func(sealed, []byte) *verified

// whole is the [reading] for deciding and sending. It remembers nothing.
func (b *Book) whole(s sealed, content []byte) *verified { return b.verify(s, content) }

func (b *Book) verify(s sealed, content []byte, options ...json.Options) *verified {
	var c Content
	if json.Unmarshal(content, &c, options...) != nil || !b.Ring.Public().Verify(tokenPurpose, tokenMessage(s.tenant, s.id, s.digest, c.ExpiresAt), s.token) {
		return nil
	}
	return &verified{c, len(c.Plan.Steps)}
}

// headings remembers the verified headings that are in use. Its key holds the digest
// of the bytes just read, so a row that was altered since is never found there.
type headings struct {
	once  sync.Once
	cache *otter.Cache[sealed, *verified]
}

// heading is the [reading] for lists. It leaves out what grows with a document:
// the arguments, the lines, and all of the plan but its marker.
func (b *Book) heading(s sealed, content []byte) *verified {
	h := &b.headings
	h.once.Do(func() {
		h.cache = otter.Must(&otter.Options[sealed, *verified]{MaximumSize: 5000, ExpiryCalculator: otter.ExpiryAccessing[sealed, *verified](5 * time.Minute)})
	})
	c, ok := h.cache.GetIfPresent(s)
	if !ok {
		if c = b.glance(s, content); c != nil {
			h.cache.Set(s, c)
		}
	}
	return c
}

// glance is [Book.heading] for a few proposals that no list will show again soon. It remembers nothing.
func (b *Book) glance(s sealed, content []byte) *verified {
	c := b.verify(s, content, skipBulk)
	if c != nil {
		c.Arguments, c.Summary.Lines, c.Plan = nil, nil, Plan{Marker: c.Plan.Marker}
	}
	return c
}

var skipBulk = json.WithUnmarshalers(json.JoinUnmarshalers(skip[Table](), skip[Step]()))

func skip[T any]() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(dec *jsontext.Decoder, _ *T) error { return dec.SkipValue() })
}
