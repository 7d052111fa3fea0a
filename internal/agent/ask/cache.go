package ask

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	cacheLifetime = time.Hour
	cachePatience = 2 * time.Second
)

// Cache keeps a model's replies in Redis. It never holds a tool's result: the
// calls in a cached reply are made again, and their fresh results are part of the
// next request, so an answer is reused only if the data behind it is unchanged.
//
// Entries are named and sealed with keys derived from the caller's token. Redis
// therefore learns nothing of the ledger, and cannot plant a tool call. A nil
// Cache holds nothing.
type Cache struct {
	url     string
	nameKey []byte
	seal    cipher.AEAD
	conn    redis.Conn
	// down is set by the first failure, so that an outage costs one wait.
	down     bool
	warnings io.Writer
}

// NewCache returns the cache of the caller who holds token. It reaches no network.
func NewCache(address, token string, warnings io.Writer) (*Cache, error) {
	// The parser's own error would quote the password.
	if u, err := url.Parse(address); err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" {
		return nil, errors.New("the cache's URL must have the form redis://HOST:PORT or rediss://:PASSWORD@HOST:PORT")
	}
	keys, err := hkdf.Key(sha256.New, []byte(token), nil, "countersign ask cache", 64)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(keys[32:])
	if err != nil {
		return nil, err
	}
	seal, err := cipher.NewGCMWithRandomNonce(block)
	return &Cache{url: address, nameKey: keys[:32], seal: seal, warnings: warnings}, err
}

// Close releases the connection.
func (c *Cache) Close() {
	if c.conn != nil {
		_ = c.conn.Close() // Every command has been answered.
	}
}

func (c *Cache) name(request string) []byte {
	mac := hmac.New(sha256.New, c.nameKey)
	mac.Write([]byte(request))
	return fmt.Appendf(nil, "countersign:ask:%x", mac.Sum(nil))
}

// get returns nil unless this caller has stored a reply to exactly this request.
func (c *Cache) get(ctx context.Context, request string) []byte {
	if c == nil {
		return nil
	}
	name := c.name(request)
	sealed, _ := c.do(ctx, "GET", name).([]byte)
	reply, _ := c.seal.Open(nil, nil, sealed, name) // What does not open is a miss.
	return reply
}

func (c *Cache) put(ctx context.Context, request string, reply []byte) {
	if c != nil {
		name := c.name(request)
		c.do(ctx, "SET", name, c.seal.Seal(nil, nil, reply, name), "EX", int(cacheLifetime.Seconds())) //nolint:gosec // This AEAD makes its own random nonce.
	}
}

func (c *Cache) do(ctx context.Context, command string, args ...any) (reply any) {
	if c.down {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, cachePatience)
	defer cancel()
	var err error
	if c.conn == nil {
		c.conn, err = redis.DialURLContext(ctx, c.url, redis.DialTLSHandshakeTimeout(cachePatience))
	}
	if err == nil {
		reply, err = redis.DoContext(c.conn, ctx, command, args...)
	}
	if c.down = err != nil; c.down {
		say(c.warnings, "Going on without the cache: %v", err)
	}
	return reply
}
