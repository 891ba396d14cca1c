package jobstate

import (
	"slices"
	"time"
)

// A job in memory is restarted from one time, its checkpoint. A mark is a time that, given to Since,
// leads to the occurrences after it. The schedule's mark covers every occurrence that has come due.
// Each unfinished run has a restartPoint, and the checkpoint is the earliest of them all.
//
// Usually a restart finds an unfinished run as a missed occurrence. That fails if the job starts
// paused, had several runs, or has another trigger by now. A checkpoint is only a time.Time, so it
// then tells the restart about the run by lying an exact distance before it.
const (
	// interruptedGap before one of the trigger's times says that this occurrence is to be run itself,
	// and not merged into a later one or dropped by a pause. It needs a trigger with fixed times.
	interruptedGap = time.Microsecond

	// owedGap before a whole second says that a run is owed for that second, whether or not the
	// trigger has it. It is no round number, so another time has it by chance once in a billion.
	owedGap = 618_037 * time.Nanosecond
)

// restartPoint says how a restart can find an unfinished run.
type restartPoint struct {
	before time.Time // the mark that leads to at
	at     time.Time // the mark after the run: its time, before or after jitter
	steady bool      // both are by the steady clock
	fixed  bool      // the trigger's times are the same whatever Since it is given
	none   bool      // the run is not to be repeated: it is of a one-off that got another time
	owed   bool      // the trigger does not have at
}

// checkpoint returns the wall-clock time for Since. several says that the job can hold several runs.
func (p *restartPoint) checkpoint(now *Now, paused, several bool) time.Time {
	switch {
	case p.owed || paused && !p.fixed:
		return owedCheckpoint(now.toWall(p.at, p.steady))
	case p.fixed && (paused || several):
		return later(p.before, p.at.Add(-interruptedGap))
	}
	return now.toWall(p.before, p.steady).Round(0)
}

func owedCheckpoint(run time.Time) time.Time { return run.Truncate(time.Second).Add(-owedGap) }

// readCheckpoint returns the time to go on from, and whether a run is owed for that time.
func readCheckpoint(since time.Time) (from time.Time, owed bool) {
	if second := since.Add(owedGap); second.Nanosecond() == 0 {
		return second, true
	}
	return since, false
}

// Checkpoint returns the wall-clock time from which a new job would carry on this one's work.
func (s *State) Checkpoint(p *Policy, now *Now) time.Time {
	mark := s.wallMark(now)
	for _, r := range s.Active() {
		mark = s.holdBack(mark, &r, p, now)
	}
	// Later waiting runs have later marks.
	if i := slices.IndexFunc(s.Waiting(), func(r Run) bool { return !r.Manual }); i >= 0 {
		mark = s.holdBack(mark, &s.Work.Waiting[i], p, now)
	}
	return mark
}

// wallMark returns the schedule's mark by the wall clock. It corrects one that came from a clock that
// was ahead, since a restart would wait for it.
func (s *State) wallMark(now *Now) time.Time {
	mark := now.toWall(s.mark, s.Steady).Round(0)
	setBack := s.Handled.From > nanos(now.Wall.Add(stepTolerance))
	switch {
	case s.Steady:
		return mark
	case !Believed(mark, now.Wall):
		return now.Wall
	case setBack && s.Paused && !s.OneOff: // a paused job has no look that would correct it
		return earlier(mark, later(now.Wall, s.handledUntil(now.Wall)))
	}
	return mark
}

// holdBack returns the wall-clock mark. If r is unfinished, it moves the mark back so that a restart finds r.
func (s *State) holdBack(mark time.Time, r *Run, p *Policy, now *Now) time.Time {
	if r.Manual || r.completed || r.restart.none {
		return mark
	}
	checkpoint := r.restart.checkpoint(now, s.Paused, p.capacity() > 1)
	if (r.Replaced || r.restart.owed) && checkpoint.After(later(mark, now.Wall)) {
		// The clock was set back, and the trigger will never come to this run.
		from, _ := readCheckpoint(mark) // another run may be owed already
		return owedCheckpoint(from)
	}
	return earlier(mark, checkpoint)
}
