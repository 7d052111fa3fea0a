package audit

import (
	"testing"
	"testing/synctest"
	"time"
)

// The clock is synctest's, so the waits are exact.
func TestACommitWaitsOnlyForCompanyAndNeverLong(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var p pacer
		waits := func(what string, turn <-chan struct{}, want time.Duration) {
			t.Helper()
			start := time.Now()
			if <-turn; time.Since(start) != want {
				t.Errorf("%s waited %s, want %s", what, time.Since(start), want)
			}
		}
		waits("a lone record", p.arrive(), 0)
		waits("the next lone record", p.arrive(), 0)

		one, _, longPoll := p.expect(), p.expect(), p.expect()
		waits("a record beside running calls", p.arrive(), commitSpacing)
		first := p.arrive()
		one()
		p.arrive()
		waits("a record that others have joined", first, 0)

		time.Sleep(commitSpacing)
		waits("a record after a lull", p.arrive(), 0)
		<-p.arrive()
		waits("a record beside calls that have outlasted four turns", p.arrive(), 0)

		longPoll()
		p.expect()
		p.expect()
		waits("a record beside new calls, after an old one has ended", p.arrive(), commitSpacing)
	})
}
