package jobs

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/btree"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// Group limits how many runs of its jobs are with the workers at once. Its jobs may belong to
// different schedulers.
//
// Runs wait only while every seat is taken. A run that is given a seat is handed to the workers
// under the group's lock alone, so no shard's lock is ever taken under another's.
type Group struct {
	limit int

	mu         sync.Mutex
	taken      int
	waiting    *btree.BTreeG[*seatRequest]
	lastTicket uint64
}

// seatRequest is one run's standing in its group. A nil request is of a job without a group.
type seatRequest struct {
	group     *Group
	timer     *engine.Timer // enqueued when the run gets a seat that it had to wait for
	waiters   *atomic.Int64 // counts the request while it waits
	scheduled time.Time     // with job and ticket, the order in which requests are served
	job       uint64

	// Guarded by the group's lock.
	ticket        uint64
	waits, seated bool
}

// NewGroup returns a group of limit seats.
func NewGroup(limit int) *Group {
	return &Group{limit: limit, waiting: newTree(func(a, b *seatRequest) bool {
		return cmp.Or(a.scheduled.Compare(b.scheduled), cmp.Compare(a.job, b.job), cmp.Compare(a.ticket, b.ticket)) < 0
	})}
}

// Limit returns how many seats there are.
func (g *Group) Limit() int { return g.limit }

// enter reports whether the run has a seat. If not, it waits for one.
func (r *seatRequest) enter() bool {
	if r == nil {
		return true
	}
	g := r.group
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case r.waits || r.seated:
	case g.taken < g.limit:
		g.taken++
		r.seated = true
	default:
		g.lastTicket++
		r.waits, r.ticket = true, g.lastTicket
		g.waiting.ReplaceOrInsert(r)
		r.waiters.Add(1)
	}
	return r.seated
}

// leave gives up the run's seat, or its wait for one.
func (r *seatRequest) leave() {
	if r == nil {
		return
	}
	g := r.group
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case r.waits:
		g.waiting.Delete(r)
		r.waiters.Add(-1)
	case r.seated && g.waiting.Len() == 0:
		g.taken--
	case r.seated:
		next, _ := g.waiting.DeleteMin()
		next.waits, next.seated = false, true
		next.waiters.Add(-1)
		next.timer.Enqueue(next.timer.Now())
	}
	r.waits, r.seated = false, false
}
