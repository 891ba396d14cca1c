package jobs

import (
	"sync/atomic"
	"time"

	"github.com/google/btree"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// shardSet has one bit for each shard.
type shardSet = uint64

// dueShards is the shards whose queues for one clock may have a job to evaluate.
type dueShards struct {
	set atomic.Uint64
	// spawn starts an evaluator. wake does so only if none is free.
	spawn, wake func()
}

// notify never blocks. The first of several queues that fire together starts an evaluator even if
// one is free, since in a busy process that one may wait long for a processor.
func (d *dueShards) notify(shards shardSet) {
	if d.set.Or(shards) == 0 {
		d.spawn()
	} else {
		d.wake()
	}
}

// queueable is what a queue needs of a job. The results do not change while the job is in the queue.
type queueable interface {
	comparable
	dueAt() time.Time
	mayBeLate() slack
}

// queue holds those of a shard's jobs that wait on one clock, in the order of their next times.
//
// While the queue is notified, an evaluator is pending and will re-arm the timer. Otherwise the
// timer is armed for wake. It serves the wall clock too: a step only makes it notified.
type queue[J queueable] struct {
	timer engine.Timer

	due    *dueShards
	bit    shardSet         // this queue's, in due
	shards int              // how many there are in all
	now    func() time.Time // by the queue's clock; constant during one hold of the shard's lock

	tree   *btree.BTreeG[queued[J]] // nil while the shard has no job
	wake   time.Time                // zero if the timer is unarmed
	shared bool                     // wake is rounded, to serve several jobs

	seen      time.Time // the latest reading of the clock; an earlier one means that it was set back
	reviewing bool      // the clock was set back, and the jobs after reviewed are yet to be looked at
	reviewed  queued[J] // zero before the first
}

// queued is a job in a tree. Most comparisons need only micros, and so touch no job's memory.
type queued[J queueable] struct {
	micros int64
	job    J
}

func microsOf(t time.Time) int64 {
	const limit = 9e12 // seconds; more would overflow
	return min(max(t.Unix(), -limit), limit)*1e6 + int64(t.Nanosecond()/1e3)
}

// newTree returns a B-tree that keeps one spare node, not the default 32, since there are many trees.
func newTree[T any](less btree.LessFunc[T]) *btree.BTreeG[T] {
	const degree = 32
	return btree.NewWithFreeListG(degree, less, btree.NewFreeListG[T](1))
}

func (q *queue[J]) notified() bool { return q.due.set.Load()&q.bit != 0 }

// fire runs on the reactor, and so takes no lock.
func (q *queue[J]) fire() { q.due.notify(q.bit) }

// saw notes a reading of the clock that a job's next time was reckoned from.
func (q *queue[J]) saw(now time.Time) {
	if now.After(q.seen) {
		q.seen = now
	}
}

func (q *queue[J]) insert(j J) {
	next := j.dueAt()
	q.tree.ReplaceOrInsert(queued[J]{microsOf(next), j})
	if q.notified() {
		return
	}
	isFirst, clockWasSetBack := q.wake.IsZero() || next.Before(q.wake), q.now().Before(q.seen)
	if isFirst || clockWasSetBack || !q.shared && q.isClose(j, q.wake) {
		q.arm(time.Time{})
	}
}

// remove takes out a job that was inserted with this next time.
func (q *queue[J]) remove(j J, next time.Time) {
	if q.tree == nil {
		return // the shard has closed
	}
	q.tree.Delete(queued[J]{microsOf(next), j})
	if !next.After(q.wake) && !q.notified() {
		q.arm(time.Time{})
	}
}

func (q *queue[J]) clear() {
	q.tree, q.reviewing, q.reviewed, q.wake = nil, false, queued[J]{}, time.Time{}
	q.timer.Stop()
}

// take removes a job that needs evaluating, if there is one: it is due, or else is to be reviewed.
func (q *queue[J]) take() (j J, due, ok bool) {
	now := q.now()
	if now.Before(q.seen) {
		// The clock was set back, so any job may now have an earlier next time.
		q.reviewing, q.reviewed = true, queued[J]{}
	}
	q.seen = now
	if q.firstIsDue(now) {
		first, _ := q.tree.DeleteMin()
		return first.job, true, true
	}
	q.reviewed, q.reviewing = q.nextToReview()
	if q.reviewing {
		q.tree.Delete(q.reviewed)
	}
	return q.reviewed.job, false, q.reviewing
}

// isDrained reports, after take, that no other job needs evaluating.
func (q *queue[J]) isDrained() bool { return !q.reviewing && !q.firstIsDue(q.seen) }

func (q *queue[J]) firstIsDue(now time.Time) bool {
	if q.tree == nil {
		return false
	}
	first, ok := q.tree.Min()
	return ok && !first.job.dueAt().After(now)
}

// nextToReview goes through the tree one job at a time, so a review never holds the lock for long.
func (q *queue[J]) nextToReview() (next queued[J], ok bool) {
	switch {
	case !q.reviewing || q.tree == nil:
	case q.reviewed == queued[J]{}:
		return q.tree.Min()
	default:
		q.tree.AscendGreaterOrEqual(q.reviewed, func(item queued[J]) bool {
			if item != q.reviewed {
				next, ok = item, true
			}
			return !ok
		})
	}
	return next, ok
}

// arm sets the timer. taken is the time of a job that has just come due, or zero.
func (q *queue[J]) arm(taken time.Time) {
	q.wake, q.shared = q.nextWake(taken)
	switch {
	case q.wake.IsZero():
		q.timer.Stop()
	case q.now().Before(q.seen):
		q.timer.Reset(0)
	default:
		q.timer.Reset(q.wake.Sub(q.now()))
	}
}

// isClose reports whether j is near enough to t for a shared wake-up to pay. With n shards, this
// one holds one job in n, so a gap here stands for a gap n times smaller in the whole scheduler.
func (q *queue[J]) isClose(j J, t time.Time) bool {
	gap := j.dueAt().Sub(t).Abs()
	return gap > 0 && gap <= j.mayBeLate().duration()*time.Duration(q.shards)
}

// longestMerge bounds the search for jobs that can share a wake-up.
const longestMerge = 64

// nextWake returns the first job's time if it has no close neighbour. Otherwise it rounds up, within
// the slack of every job that it delays. Other shards round alike, and so share the wake-up.
func (q *queue[J]) nextWake(taken time.Time) (wake time.Time, shared bool) {
	if q.tree == nil || q.tree.Len() == 0 {
		return wake, false
	}
	var first J
	visited := 0
	q.tree.Ascend(func(item queued[J]) bool {
		j, next := item.job, item.job.dueAt()
		rounded := j.mayBeLate().roundUp(next)
		visited++
		if visited == 1 {
			first, wake, shared = j, rounded, !taken.IsZero() && q.isClose(j, taken)
			return true
		}
		shared = shared || q.isClose(first, next)
		switch {
		case !shared || !next.Before(wake):
			return false
		case visited == longestMerge:
			wake = next
		case rounded.Before(wake):
			wake = rounded
		}
		return visited < longestMerge
	})
	if !shared {
		wake = first.dueAt()
	}
	return wake, shared
}

// slack is how late a job may be to share a wake-up, in microseconds. It is rounded down to one,
// two or five times a power of ten, so that jobs with different slacks round to common times.
type slack uint32

func slackOf(d time.Duration) slack {
	micros, unit := min(d/time.Microsecond, 1e9), time.Duration(1)
	for micros >= 10*unit {
		unit *= 10
	}
	switch {
	case micros >= 5*unit:
		return slack(5 * unit)
	case micros >= 2*unit:
		return slack(2 * unit)
	}
	return slack(min(micros, unit))
}

func (s slack) duration() time.Duration { return time.Duration(s) * time.Microsecond }

func (s slack) roundUp(t time.Time) time.Time {
	if down := t.Truncate(s.duration()); down.Before(t) {
		return down.Add(s.duration())
	}
	return t
}
