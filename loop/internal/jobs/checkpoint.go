package jobs

import (
	"log/slog"
	"time"

	"github.com/tickloop/tickloop/loop/internal/policy"
)

// A mark is a time that, given to Since, leads to the occurrences that follow it. A job's mark
// covers every occurrence that it has admitted or dropped. Each scheduled run keeps the mark from
// before its own occurrence, and the checkpoint is the earliest of them all. A run that will never
// be completed moves the job's mark back to its own for good, which only an ended job's run does.

// interruptedGap is how far before an unfinished occurrence a checkpoint lies, to say that this
// occurrence is to be run itself and not merged into a later one. A store that rounds to
// microseconds cannot round it onto the occurrence.
const interruptedGap = time.Microsecond

// Checkpoint returns the time from which a new job would carry on this one's work.
func (j *Job) Checkpoint() time.Time {
	j.shard.lock()
	defer j.shard.unlock()
	return j.checkpoint()
}

func (j *Job) checkpoint() time.Time {
	now := j.shard.now()
	mark := now.toWall(j.mark, j.clock).Round(0)
	if j.clock == wallClock && !policy.Believed(mark, now.wall) {
		mark = now.wall
	}
	for r := range j.activeRuns {
		mark = r.heldMark(mark, now)
	}
	if j.work != nil {
		for _, r := range j.work.backlog {
			if mark = r.heldMark(mark, now); !r.extra {
				break // the later ones hold later marks
			}
		}
	}
	return mark
}

// heldMark returns a wall-clock mark, moved back if it passes r while that is not completed.
func (r *run) heldMark(mark time.Time, now reading) time.Time {
	if r.extra || r.completed {
		return mark
	}
	before := r.before
	if j := r.job; r.fixedTimes && (j.policy.capacity() > 1 || j.paused) {
		before = later(before, r.due().Add(-interruptedGap))
	}
	return earlier(mark, now.toWall(before, r.clock).Round(0))
}

// abandon keeps the checkpoint before a run that leaves without being completed.
func (r *run) abandon() {
	j, now := r.job, r.job.shard.now()
	j.mark = now.fromWall(r.heldMark(now.toWall(j.mark, j.clock).Round(0), now), j.clock)
}

// Last returns the scheduled time of the latest run that finished before its context ended.
func (j *Job) Last() time.Time {
	j.shard.lock()
	defer j.shard.unlock()
	j.checkLast()
	return j.last
}

// checkLast replaces a false date in last with the nearest true one that the job knows.
func (j *Job) checkLast() {
	if now := j.shard.now().wall; !policy.Believed(j.last, now) {
		j.last, j.lastIsSet = earlier(j.checkpoint(), now), false
	}
}

// advanceLast takes a finished run into last, which goes back only from a false date.
func (j *Job) advanceLast(scheduled time.Time) {
	if j.lastIsSet && !scheduled.Round(0).After(j.last) {
		if j.checkLast(); j.lastIsSet {
			return
		}
	}
	j.last, j.lastIsSet = scheduled, true
}

// believedSince returns since, or the zero time if that is too far ahead of the clock. lead is how
// far ahead a true checkpoint can be.
func (j *Job) believedSince(since, now time.Time, lead time.Duration) time.Time {
	if policy.Believed(since.Round(0), now.Add(lead)) {
		return since
	}
	j.distrust(since.Round(0))
	return time.Time{}
}

func (j *Job) distrust(mark time.Time) {
	j.needRare().distrusted = mark
	j.shard.scheduler.warnOfFalseMark(j.name, mark)
}

func (j *Job) checkHandled(now time.Time) {
	if j.handled.After(now) && !policy.Believed(j.handled, now) {
		j.distrust(j.handled)
		j.handled = time.Time{}
	}
}

// checkMarks precedes each evaluation by the wall clock. It stops believing in occurrences handled
// far in the future, and believes in them again if the clock jumps there: then it was the clock
// that had been wrong, as after a boot at 1970. A clock that only ticks its way there proves nothing.
func (j *Job) checkMarks(now time.Time) {
	const jump = time.Minute
	j.checkHandled(now)
	if j.rare == nil || j.rare.distrusted.IsZero() {
		return
	}
	if mark := j.rare.distrusted; now.Sub(j.next) > jump && policy.Believed(mark, now) {
		j.handled, j.rare.distrusted = later(j.handled, mark), time.Time{}
		j.last, j.lastIsSet = later(j.last, mark), true
	}
}

func (s *Scheduler) warnOfFalseMark(name string, mark time.Time) {
	s.engine.Warn(&s.falseMarks, "tickloop: a job's time is more than a day ahead of the clock, going by the clock",
		append(logAttrs(name), slog.Time("ahead", mark))...)
}
