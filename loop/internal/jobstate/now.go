package jobstate

import "time"

// Epoch is where the steady clock starts. Elapsed time is written as a time.Time counted from it,
// so that one set of rules serves both clocks.
var Epoch = time.Unix(0, 0)

// Now is the driver's clocks at one moment.
type Now struct {
	Wall   time.Time // with no monotonic reading
	Steady time.Time // never steps; it measures periods, and the wait before another attempt
	Origin time.Time // Epoch by the wall clock, as that is now set

	// After the wall clock was set forward, Doubt is how much longer that may turn out to be a mistake,
	// and Unjumped is what the clock would show without it. A driver that keeps finished jobs sets neither.
	Doubt    time.Duration
	Unjumped time.Time
}

// At returns the Machine.Now of a driver that has only a wall clock.
func At(wall time.Time) func() *Now {
	now := Now{Wall: wall, Steady: wall}
	return func() *Now { return &now }
}

// On returns the time by the steady clock, or else by the wall clock.
func (n *Now) On(steady bool) time.Time {
	if steady {
		return n.Steady
	}
	return n.Wall
}

// toWall converts t, if that is by the steady clock.
func (n *Now) toWall(t time.Time, steady bool) time.Time {
	if steady {
		return n.Origin.Add(t.Sub(Epoch))
	}
	return t
}

// fromWall undoes toWall.
func (n *Now) fromWall(t time.Time, steady bool) time.Time {
	if steady {
		return Epoch.Add(t.Round(0).Sub(n.Origin))
	}
	return t
}

// MaxAhead is how far ahead of the clock a checkpoint or a default start may be, and still be believed.
const MaxAhead = 24 * time.Hour

// stepTolerance is the largest step of the clock that is taken for a small correction, and not for
// a sign that the clock was wrong.
const stepTolerance = time.Minute

// Believed reports whether a checkpoint or a default start holds at now. One that is further ahead
// was made under a wrong clock, and obeying it would silence the job.
func Believed(t, now time.Time) bool { return !t.After(now.Add(MaxAhead)) }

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
