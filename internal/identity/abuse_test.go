package identity_test

import (
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"countersign/internal/fault"
)

func TestAnOversizedDocumentIsNotUsed(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"openid-configuration", "keys"} {
		w := newWorld(t)
		// White space leaves the document valid, so only its size can count against it.
		w.intercept.Store(new(func(rw http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, path) {
				_, _ = io.WriteString(rw, strings.Repeat(" ", 1<<20))
			}
			return false
		}))
		w.refuses(t, w.token(), fault.Unavailable, "identity provider")
		w.intercept.Store(nil)
		w.advance(time.Minute)
		w.verify(t, w.token())
	}
}

func TestTokensAreLetGoOfWhenTheirTimeIsUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	caller := weak.Make(w.verify(t, w.token()))
	runtime.GC()
	wantEqual(t, "held while in use", caller.Value() != nil, true)
	w.advance(10 * time.Minute)
	for giveUp := time.Now().Add(time.Minute); caller.Value() != nil; runtime.GC() {
		if time.Sleep(100 * time.Millisecond); time.Now().After(giveUp) {
			t.Fatal("the caller and their token are still held")
		}
	}
	runtime.KeepAlive(w)
}
