package dynamics

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/uuid"
)

const (
	readAttempts = 3
	// firstRetry doubles with each attempt, and up to as much again is added at random.
	firstRetry = 50 * time.Millisecond
)

// ask sends a request that changes nothing, and repeats it after a failure that
// may pass, as far as ctx allows. It returns the last answer, or a fault.
func (r *Reader) ask(ctx context.Context, out call, buf *replyBuffer) (reply, error) {
	c, who := r.client, r.cred.Downstream()
	for attempt := 1; ; attempt++ {
		if held := c.guard.admitRead(ctx, who, c.timeout); held != nil {
			return reply{}, held
		}
		out.id = uuid.NewString()
		in, exchange, err := c.do(ctx, out, buf)
		c.finish(ctx, who, in, err)
		r.note(exchange)

		if wait, ok := c.retryIn(attempt, in, err); ok && sleep(ctx, wait) {
			continue
		}
		if err != nil {
			return reply{}, unreachable(err)
		}
		return in, nil
	}
}

// retryIn says whether to repeat a read, and after how long. One that timed out
// is not repeated: the ERP is probably still working on it.
func (c *Client) retryIn(attempt int, in reply, err error) (time.Duration, bool) {
	var asked time.Duration
	switch {
	case attempt == readAttempts, errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return 0, false
	case in.status == http.StatusTooManyRequests:
		asked = c.retryAfter(in.header, throttleWait)
	case outage(in, err):
		asked = c.retryAfter(in.header, 0)
	default:
		return 0, false
	}
	step := firstRetry << (attempt - 1)
	return max(asked, step) + jitter(step), asked <= shortWait
}
