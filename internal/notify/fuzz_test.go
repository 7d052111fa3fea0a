package notify

import (
	"strings"
	"testing"
	"time"
)

// FuzzEntry checks that an entry survives the queue, whatever a person's object id holds.
func FuzzEntry(f *testing.F) {
	f.Add(int64(1_800_000_000_000), proposed, "p-1")
	f.Add(int64(-1), reminder, " an id  with spaces ")
	f.Fuzz(func(t *testing.T, millis int64, event, subject string) {
		e := entry{time.UnixMilli(millis).UTC(), strings.ReplaceAll(event, " ", ""), subject}
		for _, want := range []entry{e, parseEntry(subject)} {
			if got := parseEntry(want.String()); got != want {
				t.Fatalf("%q came back as %q", want, got)
			}
		}
	})
}
