package audit

import (
	"sync"
	"time"
)

// commitSpacing is the longest that a commit is put off, counted from the start of the last.
const commitSpacing = 5 * time.Millisecond

// pacer says when records should be committed. A commit costs as much as a whole
// call however few records it holds, so on a busy server it waits until as many
// calls are waiting for it as are still running. The others then keep the
// processors busy while the disk syncs. A lone caller never waits.
//
// One pacer serves all tenants, since theirs can share a commit too.
type pacer struct {
	mu sync.Mutex
	// running counts calls by the turn in which they began, for the last few turns.
	// An older call is held up by something else, such as a person, and is not waited for.
	running        [4]int
	turns, waiting int
	// turn is closed when the waiting records are to be committed.
	turn  chan struct{}
	timer *time.Timer
	last  time.Time
}

func (p *pacer) expect() (finished func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	began := p.turns
	p.running[began%len(p.running)]++
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.turns-began < len(p.running) {
			p.running[began%len(p.running)]--
		}
	}
}

// arrive counts a waiting record, and returns its turn.
func (p *pacer) arrive() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting++; p.waiting == 1 {
		p.turn = make(chan struct{})
	}
	turn, left := p.turn, commitSpacing-time.Since(p.last)
	running := 0
	for _, calls := range p.running {
		running += calls
	}
	switch {
	case p.waiting >= running || left <= 0:
		p.release()
	case p.timer == nil:
		p.timer = time.AfterFunc(left, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.turn == turn {
				p.release()
			}
		})
	}
	return turn
}

func (p *pacer) release() {
	if p.timer != nil {
		p.timer.Stop()
	}
	close(p.turn)
	p.waiting, p.turn, p.timer, p.last = 0, nil, nil, time.Now()
	p.turns++
	p.running[p.turns%len(p.running)] = 0
}
