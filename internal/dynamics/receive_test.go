package dynamics_test

import (
	"context"
	"fmt"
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
	for _, size := range []int{1<<20 - 513, 1<<20 - 512, 1<<20 - 511, dynamics.MaxReplyBytes} {
		if rows := misbehaving(t, answer(200, padded(size))).rows(q); len(rows) != 1 || string(rows[0]["Id"]) != "7" {
			t.Errorf("%d bytes gave %v", size, rows)
		}
	}
	misbehaving(t, answer(200, padded(dynamics.MaxReplyBytes+1))).refuses(q, fault.BusinessRule, "32 MiB")
	misbehaving(t, answer(200, padded(4<<20), "Content-Length", strconv.Itoa(5<<20))).refuses(q, fault.Unavailable, "connection")
}

func TestAListIsBoundedOverAllItsPages(t *testing.T) {
	t.Parallel()
	id, text := 0, strings.Repeat("x", 10<<20)
	m := inMemory(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		id++
		_, _ = fmt.Fprintf(w, `{"value":[{"Id":%d,"Text":"%s"}],"@odata.nextLink":"https://erp.example/data/Rows?$skip=%[1]d"}`, id, text)
	})
	m.refuses(dynamics.Query{Set: "Rows", OrderBy: []string{"Id"}, Top: 5}, fault.BusinessRule, "32 MiB")
	m.sent(4)
}

// crowded answers reads of "Stalled" with 31 MiB and then nothing, and other requests as it is told.
type crowded struct {
	read, write string
}

func (c *crowded) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := http.StatusOK, io.Reader(strings.NewReader(c.read))
	switch {
	case r.Method == http.MethodPost:
		status, body = http.StatusCreated, strings.NewReader(c.write)
	case strings.HasSuffix(r.URL.Path, "/Stalled"):
		silence, end := io.Pipe()
		context.AfterFunc(r.Context(), func() { end.CloseWithError(r.Context().Err()) })
		body = io.MultiReader(strings.NewReader(strings.Repeat(" ", 31<<20)), silence)
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(body)}, nil
}

func TestLargeReadsCrowdOutOnlyLargeReads(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		erp := &crowded{read: padded(8 << 20), write: `{"dataAreaId":"usmf"}` + strings.Repeat(" ", 8<<20)}
		w := &world{T: t, client: clientOf(&config.Tenant{ERP: config.ERP{URL: "https://erp.example"}}, erp, time.Now), cred: &credential{user: "clerk"}}
		q := dynamics.Query{Set: "Rows", Select: []string{"Id"}}
		var stalled sync.WaitGroup
		for range 3 {
			stalled.Go(func() {
				w.refuses(dynamics.Query{Set: "Stalled", Select: q.Select}, fault.Unavailable, "in time")
			})
		}
		synctest.Wait()
		for range 12 { // More than would open the circuit breaker.
			w.refuses(q, fault.Unavailable, "96 MiB")
		}
		w.send(dynamics.Written, addLine(1, "A0001"))
		erp.read = padded(1000 << 10)
		w.rows(q)

		stalled.Wait()
		erp.read = padded(31 << 20)
		for range 4 { // More than the allowance, were any of it kept.
			w.rows(q)
		}
	})
}
