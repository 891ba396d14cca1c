package jobs

import (
	"time"

	"github.com/google/btree"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// longestMerge bounds the search for jobs that can share a wake-up.
const longestMerge = 64

// queue holds those of a shard's jobs that wait on one clock, in the order of their next times.
//
// While the queue is notified, an evaluator is pending and will re-arm the timer. Otherwise the
// timer is armed for wake. It serves the wall clock too: a step only makes it notified.
type queue struct {
	timer      engine.Timer
	shard      *shard
	evaluators *evaluators

	tree   *btree.BTreeG[queued] // made on first use
	wake   time.Time             // zero if the timer is unarmed
	shared bool                  // wake is rounded, to serve several jobs

	seen     time.Time // no job's next time was reckoned from later than this
	reviewed *Job      // if not nil, the jobs after this position are yet to be reviewed
}

// queued is a job in a tree. Most comparisons need only micros, and so touch no job's memory.
type queued struct {
	micros int64
	job    *Job
}

func positionOf(j *Job) queued {
	const limit = 9e12 // seconds; more would overflow
	return queued{min(max(j.next.Unix(), -limit), limit)*1e6 + int64(j.next.Nanosecond()/1e3), j}
}

func dueBefore(a, b queued) bool {
	if a.micros != b.micros {
		return a.micros < b.micros
	}
	if x, y := a.job.next.Nanosecond(), b.job.next.Nanosecond(); x != y {
		return x < y
	}
	return a.job.serial < b.job.serial
}

func (q *queue) now() time.Time { return q.shard.now().on(q.evaluators.clock) }

func (q *queue) notified() bool { return q.evaluators.notified.Load()&q.shard.bit() != 0 }

// fire runs on the reactor, and so takes no lock.
func (q *queue) fire() { q.evaluators.notify(q.shard.bit()) }

// saw notes a reading of the clock that a job's next time was reckoned from.
func (q *queue) saw(now time.Time) { q.seen = later(q.seen, now) }

func (q *queue) insert(j *Job) {
	if j.inQueue || q.shard.closed {
		return
	}
	if q.tree == nil {
		q.tree = newTree(dueBefore)
	}
	now := q.now()
	j.inQueue, j.slack = true, slackOf(q.shard.scheduler.engine.Slack().For(j.next.Sub(now)))
	q.tree.ReplaceOrInsert(positionOf(j))
	if !q.notified() && (q.wake.IsZero() || j.next.Before(q.wake) || now.Before(q.seen) || !q.shared && q.isClose(j, q.wake)) {
		q.arm(time.Time{})
	}
}

func (q *queue) remove(j *Job) {
	if !j.inQueue {
		return
	}
	if j.inQueue = false; q.tree == nil {
		return // the shard has closed
	}
	q.tree.Delete(positionOf(j))
	if !j.next.After(q.wake) && !q.notified() {
		q.arm(time.Time{})
	}
}

func (q *queue) clear() {
	q.tree, q.reviewed, q.wake = nil, nil, time.Time{}
	q.timer.Stop()
}

// take removes a job that needs evaluating, if there is one, and says why it does. It keeps the
// queue notified only if there may be another.
func (q *queue) take() (j *Job, why cause) {
	now := q.now()
	if now.Before(q.seen) {
		// The clock was set back, so any job may now have an earlier next time.
		q.reviewed = &Job{next: now}
	}
	q.seen = now
	var taken time.Time
	if q.firstIsDue(now) {
		first, _ := q.tree.DeleteMin()
		j, why, taken = first.job, cameDue, first.job.next
	} else if j = q.nextToReview(); j != nil {
		q.tree.Delete(positionOf(j))
		why = steppedBack
	}
	if j != nil {
		j.inQueue = false
	}
	if q.reviewed == nil && !q.firstIsDue(now) {
		// The clock is read again after the notification is cleared, so that no event is lost.
		q.evaluators.notified.And(^q.shard.bit())
		q.shard.hasReading, q.shard.spares = false, spares{}
		q.arm(taken)
	}
	return j, why
}

func (q *queue) firstIsDue(now time.Time) bool {
	if q.tree == nil {
		return false
	}
	first, ok := q.tree.Min()
	return ok && !first.job.next.After(now)
}

// nextToReview goes through the tree one job at a time, so a review never holds the lock for long.
func (q *queue) nextToReview() (j *Job) {
	if q.reviewed != nil && q.tree != nil {
		q.tree.AscendGreaterOrEqual(positionOf(q.reviewed), func(first queued) bool {
			j = first.job
			return false
		})
	}
	if j == nil {
		q.reviewed = nil
		return nil
	}
	q.reviewed.next, q.reviewed.serial = j.next, j.serial+1
	return j
}

// arm sets the timer. taken is the time of a job that has just come due, or zero.
func (q *queue) arm(taken time.Time) {
	if q.wake, q.shared = q.nextWake(taken); q.wake.IsZero() {
		q.timer.Stop()
	} else if now := q.now(); now.Before(q.seen) {
		q.timer.Reset(0)
	} else {
		q.timer.Reset(q.wake.Sub(now))
	}
}

// isClose reports whether j suggests that jobs are dense around t. A shard holds one job in n, so
// its gaps are n times those of the whole scheduler.
func (q *queue) isClose(j *Job, t time.Time) bool {
	gap := j.next.Sub(t).Abs()
	return gap > 0 && gap <= j.slack.duration()*time.Duration(len(q.shard.scheduler.shards))
}

// nextWake returns the first job's time if it has no close neighbour. Otherwise it rounds up, within
// the slack of every job that it delays. Other shards round alike, and so share the wake-up.
func (q *queue) nextWake(taken time.Time) (wake time.Time, shared bool) {
	if q.tree == nil {
		return wake, false
	}
	var first *Job
	visited := 0
	q.tree.Ascend(func(item queued) bool {
		j := item.job
		if visited++; first == nil {
			first, wake, shared = j, j.slack.roundUp(j.next), !taken.IsZero() && q.isClose(j, taken)
			return true
		}
		if shared = shared || q.isClose(first, j.next); !shared || !j.next.Before(wake) {
			return false
		}
		if wake = earlier(wake, j.slack.roundUp(j.next)); visited == longestMerge {
			wake = j.next
		}
		return visited < longestMerge
	})
	if first != nil && !shared {
		wake = first.next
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
	return slack([...]time.Duration{0, 1, 2, 2, 2, 5, 5, 5, 5, 5}[micros/unit] * unit)
}

func (s slack) duration() time.Duration { return time.Duration(s) * time.Microsecond }

func (s slack) roundUp(t time.Time) time.Time {
	if down := t.Truncate(s.duration()); down.Before(t) {
		return down.Add(s.duration())
	}
	return t
}
