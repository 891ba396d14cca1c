package local

import (
	"math"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// A tick is a nanosecond. Ticks reach 292 years to either side of the clock's base; times beyond
// that share firstTick or lastTick.
const (
	firstTick = 0
	baseTick  = 1 << 63
	lastTick  = math.MaxUint64
)

// An instant is a tick, and for a time beyond the range of ticks, that time too.
type instant struct {
	tick uint64
	when time.Time // needed only at firstTick and lastTick
}

func (a instant) outOfRange() bool { return a.tick == firstTick || a.tick == lastTick }

func (a instant) before(b instant) bool {
	return a.tick < b.tick || a.tick == b.tick && a.outOfRange() && a.when.Before(b.when)
}

// A timeline converts between the caller's times and ticks.
type timeline struct {
	clock gotime.Clock
	// recent caches the last conversion of a monotonic time. An event loop gives one deadline to many
	// timers, and converting it is half the cost of moving a timer.
	recent instant
	// real is set once the queue has met the real clock. Until then its times may be a
	// simulation's, which a step of the real wall clock must not move.
	real bool
	// wallNow replaces the wall reading in tests, which cannot step the machine's clock.
	wallNow func() time.Time
}

func newTimeline() timeline {
	clock := gotime.NewClock(time.Now)
	return timeline{clock: clock, recent: instant{baseTick, clock.Base()}}
}

// base returns the time of baseTick.
func (l *timeline) base() time.Time { return l.clock.Base() }

// now is time.Now at half the cost. Only its monotonic reading is right after a step of the wall clock.
func (l *timeline) now() time.Time {
	if !gotime.HasMonotonic(l.base()) {
		return time.Now()
	}
	return l.base().Add(time.Duration(l.clock.Now()))
}

func (l *timeline) tick(t time.Time) uint64 { return uint64(t.Sub(l.base())) + baseTick }

// until returns the time from now to a tick. It is not positive if that has passed.
func (l *timeline) until(tick uint64) time.Duration {
	return l.base().Add(time.Duration(max(tick, baseTick) - baseTick)).Sub(l.now())
}

// convert returns the tick of a caller's time.
func (l *timeline) convert(t time.Time) uint64 {
	if !gotime.HasMonotonic(t) {
		return l.tick(l.correct(t))
	}
	l.real, l.recent = true, instant{l.tick(t), t}
	return l.recent.tick
}

func (l *timeline) timeOf(at instant) time.Time {
	if at.outOfRange() {
		return at.when
	}
	t := l.base().Add(time.Duration(at.tick - baseTick))
	if !l.real {
		return t.Round(0)
	}
	return t
}

// minStep is the least change of the wall clock that counts as a step. It is well above the gap
// between the wall reading and the monotonic reading of time.Now.
const minStep = 10 * time.Microsecond

// correct converts a time by the wall clock as it is now set to one by the wall clock as it was
// set at base. A deadline thus stays the same time away, whatever steps the clock has made.
func (l *timeline) correct(wall time.Time) time.Time {
	if !l.real {
		return wall
	}
	now := time.Now()
	wallNow := now.Round(0)
	if l.wallNow != nil {
		wallNow = l.wallNow()
	}
	if step := wallNow.Sub(l.base()) - now.Sub(l.base()); step.Abs() >= minStep {
		return wall.Add(-step)
	}
	return wall
}
