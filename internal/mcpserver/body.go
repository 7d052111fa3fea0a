package mcpserver

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// MaxBodyBytes bounds a request. A journal of 1,000 lines takes about a fifth of it.
	MaxBodyBytes = 1 << 20
	// maxTokens bounds all of a request but its arguments, which stay text until the gate reads them.
	// The SDK decodes the rest into maps, before any rate applies, at up to 150 times its size.
	maxTokens = 10_000
)

var argumentsPath = regexp.MustCompile(`^(/\d+)?/params/arguments$`)

// screen refuses a body that would cost too much to decode, and otherwise leaves it to be read again.
func screen(r *http.Request) error {
	if 0 <= r.ContentLength && r.ContentLength <= maxTokens {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxBodyBytes+1))
	if r.Body = io.NopCloser(bytes.NewReader(body)); err != nil || len(body) == 0 || len(body) > MaxBodyBytes {
		return err // The SDK refuses an empty body, and one that is too large.
	}
	// What is wrong inside the arguments is for the gate to say, and to record.
	dec := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), lenient)
	for range maxTokens {
		token, err := dec.ReadToken()
		if err == nil && token.Kind() == '"' && dec.StackDepth() <= 3 && token.String() == "arguments" && argumentsPath.MatchString(string(dec.StackPointer())) {
			err = dec.SkipValue()
		}
		if err != nil || dec.StackDepth() == 0 {
			return err
		}
	}
	return fmt.Errorf("the body has more than %d JSON tokens outside a tool's arguments, which is the limit", maxTokens)
}
