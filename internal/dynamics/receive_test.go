package dynamics_test

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
)

// padded returns an answer of size bytes, whose one row is at its very end.
func padded(size int) string {
	const start, end = `{"value":[`, `{"Id":7}]}`
	return start + strings.Repeat(" ", size-len(start)-len(end)) + end
}

func TestLargeRepliesArriveWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	q := dynamics.Query{Set: "Rows", Select: []string{"Id"}}
	for _, size := range []int{3<<20 - 1, 3 << 20, 3<<20 + 1, dynamics.MaxReplyBytes, 4 << 20} {
		if rows := misbehaving(t, answer(200, padded(size))).rows(q); len(rows) != 1 || string(rows[0]["Id"]) != "7" {
			t.Errorf("%d bytes gave %v", size, rows)
		}
	}
	misbehaving(t, answer(200, padded(dynamics.MaxReplyBytes+1))).refuses(q, fault.BusinessRule, "32 MiB")
	misbehaving(t, answer(200, padded(4<<20), "Content-Length", strconv.Itoa(5<<20))).refuses(q, fault.Unavailable, "connection")
}

// stalledLarge answers reads of "Stalled" with 4 MiB and then nothing, and other requests as it is told.
type stalledLarge struct {
	read, write string
}

func (s *stalledLarge) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := http.StatusOK, io.Reader(strings.NewReader(s.read))
	switch {
	case r.Method == http.MethodPost:
		status, body = http.StatusCreated, strings.NewReader(s.write)
	case strings.HasSuffix(r.URL.Path, "/Stalled"):
		silence, end := io.Pipe()
		context.AfterFunc(r.Context(), func() { end.CloseWithError(r.Context().Err()) })
		body = io.MultiReader(strings.NewReader(strings.Repeat(" ", 4<<20)), silence)
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
}

func TestOnlyLargeReadsWaitBehindLargeReads(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		erp := &stalledLarge{read: noRows, write: `{"dataAreaId":"usmf"}` + strings.Repeat(" ", 4<<20)}
		w := &world{T: t, client: clientOf(&config.Tenant{ERP: config.ERP{URL: "https://erp.example"}}, erp, time.Now), cred: &credential{user: "clerk"}}
		var stalled sync.WaitGroup
		for range 2 {
			stalled.Go(func() {
				w.refuses(dynamics.Query{Set: "Stalled", Select: []string{"Id"}}, fault.Unavailable, "in time")
			})
		}
		time.Sleep(10 * time.Second)
		start, q := time.Now(), dynamics.Query{Set: "Rows", Select: []string{"Id"}}
		w.rows(q)
		w.send(dynamics.Written, addLine(1, "A0001"))
		if waited := time.Since(start); waited != 0 {
			t.Errorf("a small read and a large write waited %s", waited)
		}
		erp.read = padded(4 << 20)
		if rows, waited := w.rows(q), time.Since(start); len(rows) != 1 || waited != 20*time.Second {
			t.Errorf("a large read gave %d rows after %s", len(rows), waited)
		}
		stalled.Wait()
	})
}
