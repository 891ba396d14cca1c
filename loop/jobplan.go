package loop

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// timetable is what a job follows. Its times are by the queue's clock.
type timetable struct {
	queue   *jobQueue
	trigger trigger.Trigger
	next    time.Time // zero if there is none
}

// The optional methods of a trigger.
type (
	oneShot  interface{ Instant() time.Time }
	searcher interface {
		Search(after time.Time) (time.Time, error)
	}
)

func isOneShot(t trigger.Trigger) bool {
	_, ok := t.(oneShot)
	return ok
}

// byTrigger finds t's first time after since, or if that is zero, after now.
func (s *scheduler) byTrigger(t trigger.Trigger, now, since time.Time) (table timetable, err error) {
	if t == nil {
		return table, errors.New("loop: nil Trigger")
	}
	defer func() {
		if value := recover(); value != nil {
			err = triggerPanic(t, value)
		}
	}()
	table = timetable{queue: &s.wall, trigger: t}
	from := now
	if !since.IsZero() {
		from = since.Round(0).In(now.Location()) // a user's trigger may take its zone from the question
	} else if at, ok := t.(oneShot); ok {
		from = at.Instant().Add(-1)
	}
	if table.next, err = ask(t, from); err == nil && table.next.IsZero() {
		err = fmt.Errorf("%w: the trigger has no time after %s", ErrFinished, from.Format(time.RFC3339Nano))
	}
	return table, err
}

// ask is t.Next, checked. Call it with no lock held: t may be a user's, and block or panic.
func ask(t trigger.Trigger, after time.Time) (next time.Time, err error) {
	if s, ok := t.(searcher); !ok {
		next = t.Next(after)
	} else if next, err = s.Search(after); err != nil {
		return time.Time{}, fmt.Errorf("loop: finding the next time: %w", err)
	}
	if next = next.Round(0); !next.IsZero() && !next.After(after) {
		return time.Time{}, fmt.Errorf("loop: trigger %T does not advance: Next(%s) is %s",
			t, after.Format(time.RFC3339Nano), next.Format(time.RFC3339Nano))
	}
	return next, nil
}

// triggerPanic must be called from the deferred function that recovered value.
func triggerPanic(t trigger.Trigger, value any) error {
	return fmt.Errorf("loop: trigger %T: %w", t, newPanicError(value))
}

// longestWalk is how many missed occurrences are visited one by one. It bounds the work after a
// long gap, and is where the count of a trigger's missed occurrences stops.
const longestWalk = 1000

type planKind uint8

const (
	whenDue planKind = iota // the job's time has come
	afresh                  // nothing is to run: after a pause, or a backward step of the clock
)

// jobPlan is one consultation of a job's trigger: begun under the lock, worked out without it,
// and applied under it again. A job has at most one for its current timetable.
type jobPlan struct {
	timetable // as it was; next is then replaced
	job       *Job
	revision  uint32
	kind      planKind
	now       time.Time
	handled   time.Time

	first  time.Time   // the earliest occurrence that has come due
	due    []time.Time // the latest of them, oldest first, as many as may run
	passed uint64      // how many have come due
	err    error
}

func (j *Job) beginPlan(now time.Time, kind planKind) *jobPlan {
	j.planning = true
	return &jobPlan{timetable: j.timetable, job: j, revision: j.revision.Load(), kind: kind, now: now, handled: j.handled}
}

// void reports whether the job has ended, or has another timetable, since the plan was begun.
func (p *jobPlan) void() bool { return p.job.revision.Load() != p.revision }

// ask leaves the trigger alone once the plan is void, which brings any search to an end.
func (p *jobPlan) ask(after time.Time) (time.Time, error) {
	if p.void() {
		return time.Time{}, nil
	}
	return ask(p.trigger, after)
}

// complete works the plan out and applies it, however the trigger behaves.
func (p *jobPlan) complete() {
	defer p.apply()
	returned := false
	defer func() {
		if !returned {
			p.err = triggerPanic(p.trigger, recover())
		}
		if p.err != nil {
			p.logFailure()
		}
	}()
	g, periodic := p.trigger.(*grid)
	switch fixedDelay := periodic && p.job.policy.fixedDelay; {
	case fixedDelay && p.kind == whenDue:
		p.first, p.due, p.passed, p.next = p.next, []time.Time{p.next}, 1, time.Time{}
	case fixedDelay && p.next.Before(p.now):
		p.next = g.afterDelay(p.now)
	case fixedDelay:
	case p.kind == afresh:
		p.err = p.lookAhead()
	default:
		p.err = p.catchUp()
	}
	returned = true
}

func (p *jobPlan) logFailure() {
	attrs := append(p.job.logAttrs(), slog.Any("error", p.err))
	if panicked := new(PanicError); errors.As(p.err, &panicked) {
		attrs = append(attrs, slog.String("stack", string(panicked.Stack)))
	}
	l := p.job.s.loop
	l.engine.Logger().LogAttrs(l.engine.Context(), slog.LevelError, "tickloop: a trigger failed, ending its job", attrs...)
}

// lookAhead finds the first time from now that has not been dealt with before.
func (p *jobPlan) lookAhead() error {
	if isOneShot(p.trigger) {
		return nil
	}
	from := p.now
	if p.handled.After(from) {
		from = p.handled.In(from.Location())
	}
	next, err := p.ask(from)
	if p.next.Before(from) || !next.IsZero() && next.Before(p.next) {
		p.next = next
	}
	return err
}

// catchUp collects the occurrences up to now and finds the one after. A job that is on time asks
// its trigger once.
func (p *jobPlan) catchUp() (err error) {
	if !p.handled.IsZero() && !p.next.After(p.handled) {
		// A new timetable shares this occurrence with the one it replaced.
		if p.next, err = p.ask(p.handled); err != nil {
			return err
		}
	}
	keep := p.job.policy.catchUp
	for p.first = p.next; !p.next.IsZero() && !p.next.After(p.now); p.passed++ {
		if p.passed >= uint64(keep+longestWalk) {
			return p.leap(keep)
		}
		if len(p.due) == keep {
			p.due = p.due[:copy(p.due, p.due[1:])]
		}
		p.due = append(p.due, p.next)
		if p.next, err = p.ask(p.next); err != nil {
			p.passed++
			return err
		}
	}
	return nil
}

// leap ends a walk that is too long: it finds the latest occurrences from the far end.
func (p *jobPlan) leap(keep int) (err error) {
	latest, until := make([]time.Time, keep), p.now
	for i := keep - 1; i >= 0; i-- {
		if latest[i], err = p.lastUpTo(p.first, until); err != nil {
			return err
		}
		until = latest[i].Add(-1)
	}
	p.due, p.passed = latest, uint64(keep+longestWalk)
	if g, ok := p.trigger.(*grid); ok {
		p.passed = max(g.count(p.first, latest[keep-1]), uint64(keep))
	}
	p.next, err = p.ask(p.now)
	return err
}

// lastUpTo bisects for the last occurrence that is not after until, given one that is not.
func (p *jobPlan) lastUpTo(known, until time.Time) (time.Time, error) {
	for known.Before(until) {
		middle := known.Add(until.Sub(known) / 2)
		if seconds := until.Unix()/2 - known.Unix()/2; seconds > 1 { // a Duration may not hold the span
			middle = time.Unix(known.Unix()+seconds, 0).In(until.Location())
		}
		next, err := p.ask(middle)
		switch {
		case err != nil:
			return known, err
		case next.IsZero() || next.After(until):
			until = middle
		default:
			known = next
		}
	}
	return known, nil
}

func (p *jobPlan) apply() {
	j := p.job
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	if p.void() {
		return
	}
	j.planning, j.next = false, p.next
	_, endless := p.trigger.(*grid)
	if p.err != nil {
		j.next, j.reason = time.Time{}, p.err
	} else if j.next.IsZero() && !endless {
		j.reason = ErrFinished
	}
	if len(p.due) > 0 {
		j.handled = p.due[len(p.due)-1]
		j.admit(p)
	}
	if j.startOwed && j.work == nil {
		j.acceptExtra()
	}
	j.startOwed = false
	j.queue.saw(p.now)
	j.settle()
}
