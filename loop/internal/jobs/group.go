package jobs

import (
	"cmp"
	"sync"

	"github.com/google/btree"
)

// Group limits how many runs of its jobs are with the workers at once. Its jobs may belong to
// different schedulers. A nil Group has no limit.
//
// Runs wait only while every seat is taken. A run that is given a seat is handed to the workers
// under the group's lock alone, so no shard's lock is ever taken under another's.
type Group struct {
	limit int

	mu         sync.Mutex
	taken      int
	waiting    *btree.BTreeG[*run]
	lastTicket uint32
}

// seat is a run's standing in its group.
type seat uint8

const (
	noSeat seat = iota
	awaitsSeat
	hasSeat
)

// NewGroup returns a group of limit seats.
func NewGroup(limit int) *Group {
	return &Group{limit: limit, waiting: newTree(func(a, b *run) bool {
		return cmp.Or(a.scheduled.Round(0).Compare(b.scheduled),
			cmp.Compare(a.job.serial, b.job.serial), cmp.Compare(a.ticket, b.ticket)) < 0
	})}
}

// Limit returns how many seats there are.
func (g *Group) Limit() int { return g.limit }

// enter reports whether r has a seat. If not, its timer is enqueued when it gets one.
func (g *Group) enter(r *run) bool {
	if g == nil {
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case r.seat != noSeat:
	case g.taken < g.limit:
		g.taken++
		r.seat = hasSeat
	default:
		g.lastTicket++
		r.seat, r.ticket = awaitsSeat, g.lastTicket
		g.waiting.ReplaceOrInsert(r)
		r.job.shard.waitingForGroups.Add(1)
	}
	return r.seat == hasSeat
}

// leave gives up r's seat, or its wait for one.
func (g *Group) leave(r *run) {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	switch r.seat {
	case noSeat:
	case awaitsSeat:
		g.waiting.Delete(r)
		r.job.shard.waitingForGroups.Add(-1)
	case hasSeat:
		if next, ok := g.waiting.DeleteMin(); ok {
			next.seat = hasSeat
			next.job.shard.waitingForGroups.Add(-1)
			next.timer.Enqueue(next.timer.Now())
		} else {
			g.taken--
		}
	}
	r.seat = noSeat
}
