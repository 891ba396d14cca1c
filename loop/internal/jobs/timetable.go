package jobs

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/policy"
	"github.com/tickloop/tickloop/trigger"
)

// timetable is what a job follows. Its times are by its clock.
type timetable struct {
	clock   clock
	trigger trigger.Trigger
	next    time.Time // zero if there is none
	mark    time.Time // see checkpoint.go
	// fixedTimes is for a trigger whose times are the same whatever Since it is given.
	fixedTimes bool

	interrupted []occurrence // those that a new job takes up from its checkpoint
}

// occurrence is one time of a timetable that has come due.
type occurrence struct {
	due    time.Time
	own    time.Time // before any jitter or spread
	before time.Time // the mark from which a restart finds it again
}

// start says where a new timetable begins, if not at the present.
type start struct {
	since   time.Time // a believed Since
	resumes int       // see Options.resumes
	handled time.Time // for a job that has dealt with occurrences up to here, ahead of the clock
}

// byTrigger asks t for its first time, on the caller's goroutine.
func (j *Job) byTrigger(t trigger.Trigger, now time.Time, from start) (table timetable, err error) {
	s := j.shard.scheduler
	if t = policy.Unwrap(t); t == nil {
		return table, errors.New("loop: nil Trigger")
	}
	defer func() {
		if value := recover(); value != nil {
			err = s.triggerPanic(t, s.engine.Recovered(value))
		}
	}()
	table = timetable{clock: wallClock, trigger: t}
	if rewound, ok := policy.Rewind(t, now); ok {
		s.warnOfFalseMark(j.name, policy.Anchor(t))
		table.trigger = rewound
	}
	table.fixedTimes = policy.Anchor(t).IsZero()
	after := policy.Origin(table.trigger, now, later(from.since, from.handled))
	if from.since.IsZero() {
		err = table.startAfter(policy.Asking(table.trigger), after, later(now, from.handled))
	} else {
		table.trigger = policy.CountFrom(table.trigger, after)
		err = table.resume(policy.Asking(table.trigger), after, now, from.resumes)
	}
	switch {
	case err != nil:
		return table, fmt.Errorf("loop: %w", err)
	case table.next.IsZero() && len(table.interrupted) == 0:
		return table, fmt.Errorf("%w: the trigger has no time after %s", ErrFinished, after.Format(time.RFC3339Nano))
	}
	return table, nil
}

func (s *Scheduler) triggerPanic(t trigger.Trigger, p *engine.Panic) error {
	return fmt.Errorf("loop: trigger %T: %w", t, s.config.PanicError(p))
}

// startAfter drops the occurrences up to after. The mark goes no further than limit.
func (t *timetable) startAfter(ask policy.NextFunc, after, limit time.Time) (err error) {
	if t.next, err = ask(after); err != nil {
		return err
	}
	t.mark, err = t.markUpTo(ask, earlier(after, limit))
	return err
}

// resume goes on from a checkpoint, and takes up to n occurrences from one that was interrupted.
func (t *timetable) resume(ask policy.NextFunc, since, now time.Time, n int) (err error) {
	t.mark = since
	if t.next, err = ask(since); err != nil || t.next.IsZero() {
		return err
	}
	if policy.Occurrence(t.trigger, t.next).Equal(since) {
		t.next, err = ask(t.next) // the checkpoint's own occurrence, which jitter has moved past it
		return err
	}
	if !t.fixedTimes || t.next.Sub(since) != interruptedGap {
		return nil
	}
	for err == nil && len(t.interrupted) < n && !t.next.IsZero() && !t.next.After(now) {
		t.interrupted = append(t.interrupted, occurrence{due: t.next, own: t.next, before: t.mark})
		t.mark = t.next
		t.next, err = ask(t.next)
	}
	return err
}

// markOf returns an occurrence's time before jitter or spread, and the mark that covers it.
//
// That mark is its own time where this is after t's mark and no other occurrence lies between the
// two. A trigger that is rebuilt with another seed then neither repeats it nor, if it counts from
// Since, drifts.
func (t *timetable) markOf(ask policy.NextFunc, due time.Time) (own, mark time.Time, err error) {
	if g, ok := t.trigger.(*grid); ok {
		own = g.place(g.count(due))
		return own, own, nil
	}
	if own = policy.Occurrence(t.trigger, due); own.Equal(due) || !own.After(t.mark) || !policy.Believed(own, due) {
		return own, due, nil
	}
	other, err := ask(earlier(own, due))
	if err == nil && (other.IsZero() || other.Equal(due) || other.After(later(own, due))) {
		return own, own, nil
	}
	return own, due, err
}

// markUpTo returns a mark that covers the occurrences up to until, given that next follows them. For
// a trigger that counts from Since, it must be the last of them, or the trigger's anchor.
func (t *timetable) markUpTo(ask policy.NextFunc, until time.Time) (mark time.Time, err error) {
	if g, ok := t.trigger.(*grid); ok {
		return g.place(g.count(until)), nil
	}
	if t.fixedTimes || t.next.IsZero() {
		return until, nil
	}
	mark = policy.Anchor(t.trigger)
	first, err := ask(mark)
	switch {
	case err != nil || first.IsZero() || first.After(t.next):
		mark = until
	case !first.After(until):
		if first, err = policy.LastUpTo(ask, first, until); err == nil {
			t.mark = mark // the old one may be from a clock that was ahead
			_, mark, err = t.markOf(ask, first)
		}
	}
	if policy.Occurrence(t.trigger, t.next).Equal(mark) {
		mark = mark.Add(-1) // or resume would take next for done
	}
	return mark, err
}
