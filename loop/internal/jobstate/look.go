package jobstate

import (
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// Look is one consultation of a job's trigger. A user's trigger may block or panic, so a look works
// on a copy of the schedule: Machine.Begin fills it in, one of its methods asks the trigger while the
// driver holds no lock, and Machine.Apply takes the result.
type Look struct {
	// Void, if set, is asked before each question to the trigger. It reports whether the look's
	// result is no longer wanted, which brings any search to an end.
	Void func() bool

	Trigger trigger.Trigger
	Err     error     // how the trigger failed
	Ahead   time.Time // if set, the job has dropped this time, which came from a clock that was ahead
	Reached time.Time // if set, the clock was behind, and has now jumped to where the job had been before

	schedule Schedule // the copy that the look changes
	original Schedule // as it was when the look began
	policy   *Policy
	clocks   Now
	now      time.Time // by the job's clock

	steady, oneOff, paused, dormant bool

	due         []occurrence // those that may run, oldest first
	missed      uint64       // how many others have come due
	firstMissed time.Time
	tooLate     time.Time   // the latest occurrence, if Grace dropped it
	times       []time.Time // memory for walk

	replaces bool         // Trigger is a new one
	behind   bool         // the new trigger has occurrences from before the job was added
	takenUp  bool         // due holds the runs that the job had before a restart
	standIn  restartPoint // how a restart with the new trigger finds the unfinished runs of the old one
}

// occurrence is one time of a trigger that has come due.
type occurrence struct {
	due     time.Time
	own     time.Time // before any jitter or spread
	restart restartPoint
}

// Begin is Machine.Begin, for a driver that has no machine at hand.
func (l *Look) Begin(s *State, p *Policy, t trigger.Trigger, now *Now) {
	void, due, times := l.Void, l.due[:0], l.times
	*l = Look{} // a look is large, and a literal with values would be built apart and then copied
	l.Void, l.due, l.times = void, due, times
	l.Trigger, l.policy = t, p
	l.schedule = s.Schedule
	l.original = s.Schedule
	l.clocks = *now
	l.now = now.On(s.Steady)
	l.steady, l.oneOff, l.paused, l.dormant = s.Steady, s.OneOff, s.Paused, s.dormant
	if s.dormant {
		l.schedule.Next = time.Time{}
	}
}

// Now returns when the look began, by the clock of its trigger.
func (l *Look) Now() time.Time { return l.now }

// WallNow is Now by the wall clock.
func (l *Look) WallNow() time.Time { return l.clocks.toWall(l.now, l.steady) }

// ask returns the trigger's first time after the given one.
func (l *Look) ask(after time.Time) (time.Time, error) {
	if l.Void != nil && l.Void() {
		return time.Time{}, nil
	}
	return ask(l.Trigger, after)
}

// next is ask, but passes over the occurrences that were handled before.
func (l *Look) next(after time.Time) (time.Time, error) {
	next, _, err := l.seek(after)
	return next, err
}

// seek is next. It also returns the end of the last span that it passed over, or after if there was none.
func (l *Look) seek(after time.Time) (next, passed time.Time, err error) {
	for {
		next, err = l.ask(after)
		until := l.schedule.handledUntil(next)
		if l.steady || until.IsZero() {
			return next, after, err
		}
		after = until
	}
}

// fixedTimes reports whether the trigger's times are the same whatever Since it is given.
func (l *Look) fixedTimes() bool { return !l.steady && Anchor(l.Trigger).IsZero() }

// Advance finds the occurrences that have come due, and the one after them.
func (l *Look) Advance() {
	g, periodic := l.Trigger.(*grid)
	switch {
	case l.dormant:
		l.Review()
	case periodic && l.policy.FixedDelay:
		// The machine sets the next time when the run has ended.
		l.add(l.schedule.Next, l.schedule.mark.Add(g.period), l.schedule.mark.Add(g.period))
		l.schedule.Next = time.Time{}
	case periodic:
		l.skipFarBehind(g)
		l.conclude(l.collect())
	default:
		l.conclude(l.collectByWallClock())
	}
}

// Review is for a wall clock that may have been set back. It may find an earlier next time.
func (l *Look) Review() {
	if next := l.schedule.Next; next.IsZero() || next.After(l.now) {
		l.conclude(l.lookAhead())
	}
}

// Resume drops the occurrences that fell in a pause, except a one-off's.
func (l *Look) Resume() {
	g, periodic := l.Trigger.(*grid)
	switch {
	case !periodic:
		l.conclude(l.lookAhead())
	case l.schedule.Next.IsZero() || !l.schedule.Next.Before(l.now):
		// Nothing fell in the pause.
	case l.policy.FixedDelay:
		l.schedule.Next, l.schedule.mark = g.afterDelay(l.now), l.now
	default:
		l.schedule.Next, l.schedule.mark = g.Next(l.now), g.place(g.count(l.now))
	}
}

// Panicked records that the trigger panicked. It was being asked for the occurrence after Next, so
// Next itself still runs if it is due.
func (l *Look) Panicked(err error) {
	next := l.schedule.Next
	isDue := !l.paused && !next.IsZero() && !next.After(l.now)
	if isDue && len(l.due) == 0 && l.schedule.handledUntil(next).IsZero() {
		l.due = append(l.due, occurrence{due: next, own: next, restart: restartPoint{before: l.schedule.mark, at: next, fixed: true}})
		l.schedule.mark = next
	}
	l.conclude(err)
}

// conclude ends a look. A trigger that has run out only because of a recent jump of the clock leaves
// its job dormant, since a job in memory that has ended cannot come back.
func (l *Look) conclude(err error) {
	l.dormant = false
	if err == nil && l.schedule.Next.IsZero() && l.clocks.Doubt > 0 {
		l.dormant = l.hasTimeLeftAt(l.clocks.Unjumped)
		if l.dormant {
			l.schedule.Next = l.now.Add(l.clocks.Doubt)
		}
	}
	if err != nil {
		l.schedule.Next, l.Err = time.Time{}, err
	}
}

// hasTimeLeftAt reports whether the job would have a next time if the clock showed now.
func (l *Look) hasTimeLeftAt(now time.Time) bool {
	trial := *l
	trial.now = now
	return trial.lookAhead() == nil && !trial.schedule.Next.IsZero()
}

// skipFarBehind counts the missed occurrences of a grid by arithmetic, where a trigger has to be walked.
func (l *Look) skipFarBehind(g *grid) {
	s := &l.schedule
	if l.now.Sub(s.Next) < g.period {
		return
	}
	firstKept := g.count(l.now) - int64(l.policy.catchUp()) + 1
	if skipped := firstKept - g.count(s.Next); skipped > 0 {
		l.missed, l.firstMissed = uint64(skipped), s.Next
		s.Next, s.mark = g.nth(firstKept), g.place(firstKept-1)
	}
}

// collectByWallClock is collect, but first leaves out what the job has handled, and then records what it handles now.
func (l *Look) collectByWallClock() error {
	s := &l.schedule
	if s.Others != nil && !s.Next.Equal(dueAtOnce(l.Trigger)) {
		l.Reached = s.returnedTo(l.now)
		if passed := later(l.Reached, s.handledUntil(s.Next)); !passed.IsZero() {
			s.startSpan(passed, l.now)
			if err := l.startAfter(passed); err != nil {
				return err
			}
		}
	}
	err := l.collect()
	switch {
	case len(l.due) > 0:
		if l.missed > 0 {
			s.startSpan(l.due[0].due.Add(-1), l.now)
		}
		s.Handled.To = max(s.Handled.To, nanos(l.due[len(l.due)-1].due))
	case l.missed > 0:
		s.startSpan(l.tooLate, l.now)
	}
	return err
}

// collect gathers the occurrences up to now, and finds the one after.
func (l *Look) collect() error {
	if l.missed == 0 {
		l.firstMissed = l.schedule.Next
	}
	w, err := walk(l.next, l.schedule.Next, l.now, l.policy.catchUp(), l.times)
	l.schedule.Next, l.times = w.next, w.latest
	if w.count == 0 {
		return err
	}
	latest := w.latest[len(w.latest)-1]
	inTime := w.latest
	if l.policy.Grace > 0 {
		inTime = slices.DeleteFunc(inTime, func(due time.Time) bool { return l.policy.TooLate(l.now.Sub(due)) })
	}
	l.missed += w.count - uint64(len(inTime))
	for _, due := range inTime {
		own, mark := l.markOf(due)
		l.add(due, own, mark)
	}
	if len(inTime) == 0 {
		l.tooLate = latest
		_, l.schedule.mark = l.markOf(latest)
	}
	return err
}

// add takes an occurrence that has come due, and moves the schedule's mark past it.
func (l *Look) add(due, own, mark time.Time) {
	restart := restartPoint{before: l.schedule.mark, at: mark, steady: l.steady, fixed: l.fixedTimes()}
	l.due, l.schedule.mark = append(l.due, occurrence{due: due, own: own, restart: restart}), mark
}

// lookAhead finds the first occurrence from now that was not handled before. It follows a pause, or
// a step back of the clock. It leaves the schedule as it is if Next still holds.
func (l *Look) lookAhead() error {
	s := &l.schedule
	finished, old := s.Next.IsZero(), *s
	if !finished && l.rewind(stepTolerance) {
		hasRun := s.Handled.From != s.Handled.To // then what was due at once is done
		if hasRun || dueAtOnce(l.Trigger).IsZero() {
			s.startSpan(l.now, l.now)
			return l.startAfter(l.now)
		}
		return l.startNow()
	}
	if !finished && l.oneOff { // it keeps its time, even if that is past
		s.mark = earlier(s.mark, l.now)
		return nil
	}
	s.startSpan(l.now, l.now)
	next, passed, err := l.seek(l.now)
	switch {
	case err != nil:
		return err
	case finished && (next.IsZero() || s.Others == nil || s.others()[0].From > nanos(l.now)):
		*s = old // it stays finished: nothing is left, or the clock is now before the job began
		return nil
	case finished || !next.IsZero() && next.Before(old.Next):
		l.Ahead = old.Handled.end() // the clock was set back, and the job has an earlier time
	case !old.Next.Before(l.now) && Believed(old.mark, l.now):
		*s = old // Next still holds
		return nil
	}
	s.Next = next
	if !Believed(passed, l.now) {
		passed = l.now
	}
	return l.markUpTo(passed)
}

// rewind restarts the trigger from now if it took its default start from a clock that was ahead by
// more than tolerance, and reports whether it did.
func (l *Look) rewind(tolerance time.Duration) bool {
	a, ok := l.Trigger.(anchored)
	if !ok || !a.Anchor().After(l.now.Add(tolerance)) {
		return false
	}
	l.Ahead, l.Trigger = a.Anchor(), a.Rewind(l.now)
	return true
}

// startNow drops the occurrences up to now, except one that is due at once.
func (l *Look) startNow() (err error) {
	s, first := &l.schedule, dueAtOnce(l.Trigger)
	if first.IsZero() || !l.oneOff && first.After(l.now) {
		s.startSpan(l.now, l.now)
		return l.startAfter(l.now)
	}
	from := earlier(first.Add(-1), l.now)
	s.startSpan(from, l.now)
	s.Next, err = l.ask(from)
	if err != nil {
		return err
	}
	return l.markUpTo(from)
}

// startAfter drops the occurrences up to after.
func (l *Look) startAfter(after time.Time) error {
	next, passed, err := l.seek(after)
	if err != nil {
		return err
	}
	l.schedule.Next = next
	if Believed(passed, l.now) {
		after = passed
	}
	return l.markUpTo(after)
}

// markOf returns an occurrence's own time, which is before jitter or spread, and the mark from which
// a restart does not repeat it.
//
// The best mark is the own time: a trigger that is rebuilt with another seed then neither repeats the
// occurrence nor drifts. The mark is due instead if the own time is not after the schedule's mark, or
// if another occurrence lies between the own time and due.
func (l *Look) markOf(due time.Time) (own, mark time.Time) {
	if g, ok := l.Trigger.(*grid); ok {
		own = g.place(g.count(due))
		return own, own
	}
	own = Occurrence(l.Trigger, due)
	if own.Equal(due) || !own.After(l.schedule.mark) || !Believed(own, due) {
		return own, due
	}
	other, err := l.ask(earlier(own, due))
	if err == nil && (other.IsZero() || other.Equal(due) || other.After(later(own, due))) {
		return own, own
	}
	return own, due // always safe; the trigger's next search reports the error
}

// markUpTo sets the mark so that a restart drops the occurrences up to until, and finds Next. For a
// trigger that counts from Since, until itself would shift every later time. The mark is then the
// last occurrence up to until, or the trigger's anchor if there is none.
func (l *Look) markUpTo(until time.Time) error {
	s := &l.schedule
	if l.fixedTimes() || s.Next.IsZero() {
		s.mark = until
		return nil
	}
	s.mark = Anchor(l.Trigger)
	first, err := l.ask(s.mark)
	switch {
	case err != nil || first.IsZero() || first.After(s.Next):
		s.mark = until
	case !first.After(until):
		var last time.Time
		last, err = lastUpTo(l.ask, first, until)
		_, s.mark = l.markOf(last)
	}
	if Occurrence(l.Trigger, s.Next).Equal(s.mark) {
		s.mark = s.mark.Add(-1) // or a restart would take Next for done
	}
	return err
}
