package jobstate

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// The looks in this file give a job a new trigger. After an error, the look must not be applied.

// Start gives a new job its trigger. since is a checkpoint, or the zero time.
func (l *Look) Start(t trigger.Trigger, since time.Time) error {
	if err := l.adopt(t); err != nil {
		return err
	}
	since = since.Round(0).In(l.now.Location()) // a user's trigger may take its zone from the question
	if since.IsZero() {
		return l.wantNext(l.now, l.startNow())
	}
	l.schedule.Handled = HandledUpTo(since)
	if !Believed(since, l.now) {
		l.Ahead = since
		return l.wantNext(l.now, l.startNow())
	}
	from, owed := readCheckpoint(since)
	l.Trigger = countFrom(l.Trigger, from)
	next, err := l.ask(from)
	if err == nil && !next.IsZero() {
		// Pass over next if it is the checkpoint's own occurrence. Either jitter has moved it past the
		// checkpoint, or it is the owed run, which takeUp adds.
		own := Occurrence(l.Trigger, next)
		isOwed := func(t time.Time) bool { return owed && sameSecond(t, from) && !t.After(l.now) }
		if own.Equal(from) || isOwed(own) || isOwed(next) {
			l.schedule.Handled.To = nanos(next)
			next, err = l.ask(next)
		}
	}
	if err != nil {
		return err
	}
	l.schedule.Next, l.schedule.mark = next, from
	interrupted := l.fixedTimes() && next.Sub(since) == interruptedGap
	return l.wantNext(since, l.takeUp(owed, interrupted))
}

// StartEvery gives a job a period of steady time. since is a checkpoint, or the zero time. It asks
// no trigger of the user's, and cannot fail.
func (l *Look) StartEvery(period time.Duration, spread float64, since time.Time) {
	if !since.IsZero() && !Believed(since.Round(0), l.clocks.Wall.Add(reachOf(period, spread))) {
		l.Ahead, since = since.Round(0), time.Time{}
	}
	from, owed := readCheckpoint(since)
	g := newGrid(period, spread, &l.clocks, from)
	l.Trigger, l.now, l.replaces, l.steady, l.oneOff, l.dormant = g, l.clocks.Steady, true, true, false, false
	l.schedule = Schedule{Next: g.first(), mark: g.place(0)}
	l.standIn = restartPoint{before: g.place(0).Add(-period), at: g.place(0), steady: true}
	if !since.IsZero() {
		_ = l.takeUp(owed, false)
	}
}

// takeUp gives a restarted job the runs that it had. If the checkpoint names an unfinished run, as
// owed or as interrupted, it takes that run and as many after it as the job could have held.
func (l *Look) takeUp(owed, interrupted bool) (err error) {
	s, room := &l.schedule, l.policy.capacity()
	if l.paused {
		room = max(room, l.policy.catchUp())
	} else if room == 1 {
		room = 0 // the run is a missed one like any other
	}
	if owed {
		l.due = append(l.due, occurrence{due: s.mark, own: s.mark, restart: restartPoint{at: s.mark, steady: l.steady, owed: true}})
	}
	for (owed || interrupted) && err == nil && len(l.due) < room && !s.Next.IsZero() && !s.Next.After(l.now) {
		own, mark := l.markOf(s.Next)
		l.add(s.Next, own, mark)
		s.Handled.To = nanos(s.Next)
		s.Next, err = l.ask(s.Next)
	}
	l.takenUp, l.behind = true, !s.Next.After(l.now)
	return err
}

// Follow replaces the job's trigger with t, from now. An overdue occurrence of the old trigger runs if
// t has it too, and is otherwise missed. Only with askOld does it look for more than the first of those.
func (l *Look) Follow(t trigger.Trigger, askOld bool) error {
	s := &l.schedule
	overdue := l.overdue(askOld)
	restarted := s.Handled.From == math.MinInt64
	if restarted && l.Trigger != nil && !l.fixedTimes() {
		s.Handled.To = min(s.Handled.To, nanos(l.now)) // jitter may have put the checkpoint ahead of the clock
	}
	spans := append(slices.Clone(s.others()), s.Handled)
	if err := l.adopt(t); err != nil {
		return err
	}
	if err := l.share(overdue); err != nil {
		return err
	}
	if err := l.startNow(); err != nil {
		return err
	}
	// A one-off with a time of its own does not repeat the occurrence with which an earlier trigger ended.
	endsThere := func(span Span) bool { return span.To == nanos(s.Next) && span.contains(span.To) }
	if l.oneOff && !IsImmediate(l.Trigger) && slices.ContainsFunc(spans, endsThere) {
		s.Next, s.mark = time.Time{}, s.Next
		return nil
	}
	return l.wantNext(l.now, nil)
}

// IsImmediate reports whether t is a one-off whose time was left to mean now, jittered or not.
func IsImmediate(t trigger.Trigger) bool {
	if _, jittered := t.(combination); jittered {
		return IsOneOff(t) && !Immediate(t).IsZero()
	}
	return IsOneOff(t) && !Anchor(t).IsZero()
}

// overdue returns the occurrences that have come due unseen.
func (l *Look) overdue(askTrigger bool) walked {
	if l.steady || l.paused {
		return walked{}
	}
	next := l.next
	if !askTrigger || l.Trigger == nil {
		next = func(time.Time) (time.Time, error) { return time.Time{}, nil }
	}
	l.firstMissed = l.schedule.Next
	w, _ := walk(next, l.schedule.Next, l.now, MaxCatchUp, nil) // an old trigger that fails has no more
	return w
}

// share takes the overdue occurrences that the new trigger has too, and counts the others as missed.
func (l *Look) share(overdue walked) error {
	l.missed = overdue.count
	for _, due := range overdue.latest {
		next, err := l.ask(due.Add(-1))
		if err != nil {
			return err
		}
		if !next.Equal(due) {
			continue
		}
		l.missed--
		if !due.Equal(dueAtOnce(l.Trigger)) {
			l.schedule.mark = due.Add(-1)
			l.add(next, Occurrence(l.Trigger, due), due)
			l.schedule.Handled.To = nanos(due)
		}
	}
	return nil
}

func (l *Look) adopt(t trigger.Trigger) error {
	t = Unwrap(t)
	if t == nil {
		return errors.New("nil Trigger")
	}
	l.Trigger, l.now, l.replaces, l.steady, l.oneOff, l.dormant = t, l.clocks.Wall, true, false, IsOneOff(t), false
	l.rewind(MaxAhead)
	return nil
}

// wantNext returns err, or else refuses a new trigger that gives the job nothing to do.
func (l *Look) wantNext(after time.Time, err error) error {
	if err == nil && l.schedule.Next.IsZero() && len(l.due) == 0 {
		return fmt.Errorf("%w: the trigger has no time after %s", ErrFinished, after.Format(time.RFC3339Nano))
	}
	return err
}

// FindStandIn is called after Follow, for a job in memory. Runs of the old trigger may be unfinished,
// and a restart knows only the new trigger. FindStandIn finds a checkpoint from which the new trigger
// makes one run in their place, and then keeps its times. unfinished is the oldest run's scheduled time.
func (l *Look) FindStandIn(unfinished time.Time) {
	s := &l.schedule
	if before, ok := l.periodBeforeMark(); ok {
		l.standIn = restartPoint{before: before, at: s.mark}
		return
	}
	// From the run's own time, a restart would also make up the occurrences that the new trigger has
	// had since. If there are any, the run is owed for the time of the change instead.
	from := owedCheckpoint(unfinished)
	first, err := ask(countFrom(l.Trigger, from), from)
	if err != nil || !first.IsZero() && !first.After(s.mark) || s.mark.Before(unfinished) {
		unfinished = s.mark
	}
	if sameSecond(unfinished, s.Next) || sameSecond(unfinished, Occurrence(l.Trigger, s.Next)) {
		unfinished = unfinished.Add(-time.Second) // or Start would take Next for the owed run
	}
	l.standIn = restartPoint{at: unfinished, owed: true}
}

func sameSecond(a, b time.Time) bool { return a.Unix() == b.Unix() }

// periodBeforeMark returns the time one period before the mark, if the trigger is an interval that
// counts from Since. Restarted from there, it keeps its times, and has one more at the mark.
func (l *Look) periodBeforeMark() (before time.Time, ok bool) {
	s := &l.schedule
	if l.fixedTimes() || l.oneOff || s.Next.IsZero() {
		return before, false
	}
	before = s.mark.Add(-Occurrence(l.Trigger, s.Next).Sub(s.mark))
	counted := countFrom(l.Trigger, before)
	first, err := ask(counted, before)
	if err == nil && !first.IsZero() && Occurrence(counted, first).Equal(before) {
		first, err = ask(counted, first)
	}
	return before, err == nil && !first.IsZero() && Occurrence(counted, first).Equal(s.mark)
}
