package jobs

import "time"

// A clock is what a job's times are measured by.
type clock uint8

const (
	wallClock    clock = iota // Schedule's
	elapsedClock              // Every's
)

// elapsedEpoch stands for the start of the engine. Elapsed time is written as a time.Time counted
// from it, so that one set of policies serves both clocks.
var elapsedEpoch = time.Unix(0, 0)

// reading is both clocks at one moment.
type reading struct {
	elapsed int64     // by the engine's clock
	wall    time.Time // with no monotonic reading
	// origin is when the engine started, by the wall clock as it is now set. It changes only when
	// that is stepped, so the times of an elapsed job are exactly a period apart.
	origin *time.Time
}

func (s *Scheduler) read() reading {
	const tolerance = 50 * time.Millisecond // more than the wall clock's own tick on any system
	r := reading{elapsed: s.engine.Now(), wall: s.engine.WallNow().Round(0), origin: s.origin.Load()}
	age, before := r.wall.Sub(*r.origin), time.Duration(r.elapsed)
	if age < before-tolerance || age > before+tolerance {
		// The goroutine may only have been held up between the two clocks.
		if after := time.Duration(s.engine.Now()); age < before-tolerance || age > after+tolerance {
			origin := r.wall.Add(-after)
			r.origin = &origin
			s.origin.Store(r.origin)
		}
	}
	return r
}

// on returns what one clock showed.
func (r reading) on(c clock) time.Time {
	if c == wallClock {
		return r.wall
	}
	return elapsedEpoch.Add(time.Duration(r.elapsed))
}

// toWall converts a time of the given clock for the user.
func (r reading) toWall(t time.Time, from clock) time.Time {
	if from == wallClock {
		return t
	}
	return r.origin.Add(t.Sub(elapsedEpoch))
}

// fromWall undoes toWall.
func (r reading) fromWall(t time.Time, to clock) time.Time {
	if to == wallClock {
		return t
	}
	return elapsedEpoch.Add(t.Round(0).Sub(*r.origin))
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
