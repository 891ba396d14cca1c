package jobstate

import "time"

// A job in memory is restarted from one time, its checkpoint. A mark is a time that, given to Since,
// leads to the occurrences after it. The schedule's mark covers every occurrence that has come due.
// Each unfinished run has a restartPoint, and the checkpoint is the earliest of them all.
//
// Usually an unfinished run is found again as a missed occurrence. Two kinds of checkpoint say more,
// through how far they lie before the run.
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
	at     time.Time // the mark that covers the run: its time, before or after jitter
	steady bool      // both are by the steady clock
	fixed  bool      // the trigger's times are the same whatever Since it is given
	none   bool      // the run is not to be repeated: it is of a one-off that got another time
	owed   bool      // the trigger does not have at
}

// checkpoint returns the wall-clock time for Since. several is for a job that can hold several runs.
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
