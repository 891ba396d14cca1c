package engine

import (
	"log/slog"
	"math/bits"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/pool"
)

const (
	// shardTurn is how long a worker stays with one shard while it has due timers.
	shardTurn = int64(50 * time.Microsecond)

	// Reading the clock costs more than a quick callback. So after two readings this close
	// together, the second also serves for the next untimedCalls.
	quickCalls   = int64(4 * time.Microsecond)
	untimedCalls = 7
)

// turn is what is left of a worker's stay with one shard.
type turn struct {
	left    uint16 // in nanoseconds, at the last reading of the clock
	untimed int16  // how many more calls go by that reading
}

// dispatcher is an engine as the pool's source of tasks. Workers serve the Worker and Job queues
// in turn, and within each the ready shards in turn. So a backlog in one delays the others by a
// turn, not by its length. Callbacks start in deadline order only at the worker limit.
type dispatcher Engine

// Waiting reports whether a callback is ready to start.
func (d *dispatcher) Waiting() bool { return d.Worker.ready.Load()|d.Job.ready.Load() != 0 }

// Take starts the next callback. The caller must Run it.
func (d *dispatcher) Take() (call, bool) {
	for d.Waiting() {
		turn := d.turn.Add(1)
		q, other := d.Worker, d.Job
		if turn%2 == 1 {
			q, other = other, q
		}
		if q.ready.Load() == 0 {
			q = other
		}
		ready := q.ready.Load()
		if ready == 0 {
			continue
		}
		if c, ok := d.takeFrom(q, ready, int(turn/2)); ok {
			c.turn.left = uint16(shardTurn)
			return c, true
		}
	}
	return call{}, false
}

// takeFrom starts a callback of q. Below the worker limit, it comes from ready shard number n.
func (d *dispatcher) takeFrom(q *Queue, ready shardSet, n int) (call, bool) {
	now := d.Now()
	if d.pool.AtLimit() {
		s, limit := q.earliestShard(ready)
		return s.take(limit, now)
	}
	s := q.shards[nthMember(ready, n)]
	if q == d.Worker && d.config.Workers == pool.MaxLimit { // with a limit, waiting timers start in order
		return s.takeFromEitherEnd(now)
	}
	return s.take(anyDeadline, now)
}

// nthMember returns member number n of a set that is not empty. It wraps around after the last.
func nthMember(set shardSet, n int) int {
	for range n % bits.OnesCount64(set) {
		set &= set - 1
	}
	return bits.TrailingZeros64(set)
}

// earliestShard returns the ready shard whose first due timer is the oldest, so that timers which
// wait for a worker start in order. It reads every ready shard. That is affordable because it is
// called only at the worker limit, where the callbacks take far longer.
func (q *Queue) earliestShard(ready shardSet) (first *shard, when int64) {
	first, when = q.shards[0], anyDeadline
	for i := range members(ready) {
		if due := q.shards[i].firstDue.Load(); due < when {
			first, when = q.shards[i], due
		}
	}
	return first, when
}

// Run runs a callback on a worker. With more, it starts the shard's next one while the turn lasts.
func (d *dispatcher) Run(c call, more bool) (next call, ok bool) {
	s := c.timer.shard
	if !c.run((*Engine).ReportPanic) {
		return call{}, false
	}
	if !more || s.firstDue.Load() == deadline.Never || d.pool.AtLimit() {
		s.finish(c.timer, c.slot)
		return call{}, false
	}
	now, turn := c.now, c.turn
	turn.untimed--
	if turn.untimed < 0 {
		now = d.Now()
		took := now - c.now
		if took >= int64(turn.left) {
			s.finish(c.timer, c.slot)
			return call{}, false
		}
		turn.left -= uint16(took)
		if took < quickCalls {
			turn.untimed = untimedCalls
		}
	}
	next, ok = s.finishAndTake(c.timer, c.slot, now)
	next.turn = turn
	return next, ok
}

// run calls the callback, and reports whether it returned. If it panics or ends the goroutine,
// run reports that and finishes the call; otherwise the caller must finish it.
func (c call) run(report func(*Engine, *Panic, ...slog.Attr)) (returned bool) {
	s := c.timer.shard
	defer func() {
		if !returned {
			defer s.finish(c.timer, c.slot) // also if the panic handler does not return
			report(s.engine, s.engine.Recovered(recover()))
		}
	}()
	c.fire(c.timer)
	return true
}

// runDue runs the queue's due callbacks on the reactor, in deadline order. It stops at the
// watermark, past which another shard may yet produce an earlier timer, and when the clock reaches
// until. It reports whether due timers are left.
func (q *Queue) runDue(watermark, until int64) (left bool) {
	// While this runs, other goroutines can remove timers from the due lists but cannot add any.
	// So a time in the tree can be too early, which take detects, but never too late.
	for i := range members(q.ready.Load()) {
		q.firstDues.Set(i, q.shards[i].firstDue.Load())
	}
	for ran := false; ; {
		i, when := q.firstDues.MinLeaf(), q.firstDues.Min()
		if when > watermark {
			return when != deadline.Never
		}
		s, now := q.shards[i], q.engine.Now()
		if ran && now >= until {
			return true
		}
		if c, ok := s.take(when, now); ok {
			ran = true
			if c.run((*Engine).reportPanicLater) {
				s.finish(c.timer, c.slot)
			}
		}
		q.firstDues.Set(i, s.firstDue.Load())
	}
}
