package wakeup

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/minheap"
)

// MaxRepeating limits the repeating requests whose periods lie between the same two powers of
// two. The runtime does no work for a ticker that nobody is reading, but a request cannot tell.
const MaxRepeating = 128

// repeating counts the pending repeating requests by the bit length of their period.
type repeating [64]atomic.Int32

func (c *repeating) acquire(period time.Duration) bool {
	if c[bits.Len64(uint64(period))].Add(1) > MaxRepeating {
		c.release(period)
		return false
	}
	return true
}

func (c *repeating) release(period time.Duration) { c[bits.Len64(uint64(period))].Add(-1) }

// A shard holds some of the pending requests, so that callers seldom share a lock.
type shard struct {
	mu        sync.Mutex
	pending   minheap.Heap[*Request]
	repeating *repeating
	_         [88]byte // keeps the next shard's lock off this cache line
}

// put inserts or moves r. It reports false, and removes r, if too many requests repeat.
func (s *shard) put(r *Request, t terms) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopRepeating(r)
	if t.period > 0 && !s.repeating.acquire(t.period) {
		s.removeLocked(r)
		return false
	}
	r.terms = t
	if r.position == 0 {
		r.key = t.when
		s.pending.Push(r)
	} else if t.when < r.key {
		r.key = t.when
		s.pending.Fix(int(r.position - 1))
	}
	return true
}

func (s *shard) remove(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.removeLocked(r)
}

func (s *shard) removeLocked(r *Request) {
	s.stopRepeating(r)
	if r.position != 0 {
		s.pending.Remove(int(r.position - 1))
		r.position = 0
	}
}

func (s *shard) stopRepeating(r *Request) {
	if r.period > 0 {
		s.repeating.release(r.period)
		r.period = 0
	}
}

// A plan says what the pending requests need next.
type plan struct {
	previous   int64 // the last wake-up
	affordable int64 // when the budget can pay for another

	next    int64
	exempt  bool // next is for a request that is outside the budget
	wakeups int  // how many are still to come; only none, one or more matters
}

// earliestFor returns the earliest wake-up that a request may have.
func (p *plan) earliestFor(t terms) int64 {
	if t.exempt {
		return t.when
	}
	return max(t.when, p.previous+int64(t.spacing), p.affordable)
}

// advance drops or repeats the requests that are due at now, and adds the others to p.
func (s *shard) advance(now int64, p *plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.pending) > 0 {
		r := s.pending[0]
		if period := int64(r.period); period > 0 && r.when <= now {
			r.when += period * (1 + (now-r.when)/period)
		}
		if r.when <= now {
			s.removeLocked(r)
			continue
		}
		if r.key == r.when {
			break
		}
		r.key = r.when
		s.pending.Fix(0)
	}
	// Give back the memory of a burst.
	if cap(s.pending) > 1024 && len(s.pending) < cap(s.pending)/8 {
		s.pending = slices.Clone(s.pending)
	}
	if len(s.pending) > 0 {
		p.wakeups += len(s.pending)
		if s.pending[0].period > 0 {
			p.wakeups++
		}
		s.bringForward(p, 0)
	}
}

// bringForward lowers p.next to suit the heap's subtree at i. It visits only keys before p.next.
func (s *shard) bringForward(p *plan, i int) {
	h := s.pending
	if i >= len(h) || h[i].key >= p.next {
		return
	}
	if at := p.earliestFor(h[i].terms); at < p.next {
		p.next, p.exempt = at, h[i].exempt
	}
	s.bringForward(p, 2*i+1)
	s.bringForward(p, 2*i+2)
}

// Before implements minheap.Item.
func (r *Request) Before(other *Request) bool { return r.key < other.key }

// SetIndex implements minheap.Item.
func (r *Request) SetIndex(i int) { r.position = int32(i + 1) }
