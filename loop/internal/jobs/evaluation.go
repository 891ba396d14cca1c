package jobs

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/tickloop/tickloop/loop/internal/policy"
)

// cause is why a job is evaluated.
type cause uint8

const (
	cameDue     cause = iota // its next time has come
	resumed                  // a pause has ended, and what fell within it is dropped
	steppedBack              // the wall clock was set back, so it may have an earlier next time
)

// evaluation is one consultation of a job's trigger: begun under the lock, worked out without it,
// and applied under it again. A job has at most one for its current timetable.
type evaluation struct {
	timetable // the job's; working it out moves next and mark
	job       *Job
	revision  uint32
	cause     cause
	now       time.Time
	handled   time.Time // as the job's, and moved likewise

	due         []occurrence // those that may run, oldest first
	missed      uint64       // how many others have come due
	firstMissed time.Time
	err         error

	times []time.Time // memory for policy.Collect
}

// begin reuses v's memory.
func (v *evaluation) begin(j *Job, why cause, now time.Time) {
	j.evaluating = true
	j.shard.evaluations++
	if j.clock == wallClock {
		j.checkMarks(now)
	}
	*v = evaluation{
		timetable: timetable{clock: j.clock, trigger: j.trigger, next: j.next, mark: j.mark, fixedTimes: j.fixedTimes},
		job:       j, revision: j.revision.Load(), cause: why, now: now, handled: j.handled,
		due: v.due[:0], times: v.times,
	}
}

// void reports whether the job has ended, or has another timetable, since the evaluation began.
func (v *evaluation) void() bool { return v.job.revision.Load() != v.revision }

// ask leaves the trigger alone once the evaluation is void, which brings any search to an end.
func (v *evaluation) ask(after time.Time) (time.Time, error) {
	if v.void() {
		return time.Time{}, nil
	}
	return policy.Ask(v.trigger, after)
}

// complete works the evaluation out and applies it, even if the trigger panics or ends the
// goroutine. If all went well, it calls then before it unlocks the shard.
func (v *evaluation) complete(then func()) {
	sh, returned, failed := v.job.shard, false, true
	defer func() {
		sh.lock()
		defer sh.unlock()
		if v.apply(); !failed {
			then()
		}
	}()
	defer func() {
		if !returned {
			p := sh.scheduler.engine.Recovered(recover())
			v.err = sh.scheduler.triggerPanic(v.trigger, p)
			if v.cause == cameDue && len(v.due) == 0 && v.next.After(v.handled) && !v.next.After(v.now) {
				// The occurrence that came due still runs: it is the one after it that was not found.
				v.due, v.mark = append(v.due, occurrence{due: v.next, own: v.next, before: v.mark}), v.next
			}
			v.logFailure(slog.String("stack", string(p.Stack)))
		}
	}()
	err := v.workOut()
	if returned, failed = true, err != nil; failed {
		v.err = fmt.Errorf("loop: %w", err)
		v.logFailure()
	}
}

func (v *evaluation) logFailure(attrs ...slog.Attr) {
	e := v.job.shard.scheduler.engine
	attrs = append(append(logAttrs(v.job.name), slog.Any("error", v.err)), attrs...)
	e.Logger().LogAttrs(e.Context(), slog.LevelError, "tickloop: a trigger failed, ending its job", attrs...)
}

func (v *evaluation) workOut() error {
	g, periodic := v.trigger.(*grid)
	switch {
	case periodic && v.job.policy.FixedDelay:
		v.keepFixedDelay(g)
		return nil
	case v.cause != cameDue:
		return v.lookAhead()
	case periodic:
		v.skipFarBehind(g)
	}
	return v.collect()
}

// keepFixedDelay leaves no next time for a job that is due: settle sets it when the run has ended.
func (v *evaluation) keepFixedDelay(g *grid) {
	if v.cause == cameDue {
		own := v.mark.Add(g.period)
		v.due = append(v.due, occurrence{due: v.next, own: own, before: v.mark})
		v.next, v.mark = time.Time{}, own
	} else if v.next.Before(v.now) {
		v.next, v.mark = g.afterDelay(v.now), v.now
	}
}

// lookAhead finds the first time from now that has not been dealt with before.
func (v *evaluation) lookAhead() (err error) {
	if rewound, ok := policy.Rewind(v.trigger, v.now); ok {
		v.job.shard.scheduler.warnOfFalseMark(v.job.name, policy.Anchor(v.trigger))
		v.trigger = rewound
		return v.startAfter(v.ask, policy.Origin(rewound, v.now, time.Time{}), v.now)
	}
	if policy.IsOneShot(v.trigger) {
		v.mark = earlier(v.mark, v.now)
		return nil
	}
	from := later(v.now, v.handled).In(v.now.Location())
	next, err := v.ask(from)
	if err != nil {
		return err
	}
	if v.next.Before(from) || !next.IsZero() && next.Before(v.next) {
		v.next = next
	} else if policy.Believed(v.mark, v.now) || v.clock == elapsedClock {
		return nil
	}
	v.mark, err = v.markUpTo(v.ask, from)
	return err
}

// skipFarBehind counts the missed occurrences of a grid by arithmetic, where a trigger has to be walked.
func (v *evaluation) skipFarBehind(g *grid) {
	if v.now.Sub(v.next) < g.period {
		return
	}
	firstKept := g.count(v.now) - int64(v.job.policy.Missed.CatchUp) + 1
	if skipped := firstKept - g.count(v.next); skipped > 0 {
		v.missed, v.firstMissed = uint64(skipped), v.next
		v.next, v.mark = g.nth(firstKept), g.place(firstKept-1)
	}
}

// collect gathers the occurrences up to now and finds the one after.
func (v *evaluation) collect() (err error) {
	if !v.handled.IsZero() && !v.next.After(v.handled) {
		// This occurrence was dealt with under an earlier timetable, or before the clock went wrong.
		if err := v.startAfter(v.ask, v.handled.In(v.now.Location()), v.handled); err != nil {
			return err
		}
	}
	if v.missed == 0 {
		v.firstMissed = v.next
	}
	found, err := v.job.policy.Missed.Collect(v.ask, v.next, v.now, v.times)
	v.next, v.times = found.Next, found.Run
	v.missed += found.Missed
	if found.Latest.IsZero() {
		return err
	}
	if v.clock == wallClock {
		v.handled = found.Latest
	}
	// An error in placing a mark leaves one that is safe, and the trigger's next search reports it.
	for _, due := range found.Run {
		own, mark, _ := v.markOf(v.ask, due)
		v.due, v.mark = append(v.due, occurrence{due: due, own: own, before: v.mark}), mark
	}
	if len(found.Run) == 0 {
		_, v.mark, _ = v.markOf(v.ask, found.Latest)
	}
	return err
}

func (v *evaluation) apply() {
	j := v.job
	if j.shard.evaluations--; j.shard.closed {
		defer j.shard.scheduler.engine.Release()
	}
	if v.void() {
		return
	}
	j.evaluating, j.sinceMayLead = false, j.sinceMayLead && v.handled.Equal(j.handled)
	j.trigger, j.next, j.mark, j.handled = v.trigger, v.next, v.mark, v.handled
	if v.err != nil {
		j.next, j.reason = time.Time{}, v.err
	} else if j.next.IsZero() && j.clock == wallClock {
		j.reason = ErrFinished
	}
	j.admit(v)
	if j.startOwed && !j.paused {
		if j.startOwed = false; j.work == nil {
			j.acceptExtra()
		}
	}
	j.behindSince = false
	j.queue().saw(v.now)
	j.settle()
}
