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

// An instant is any time at all.
type instant struct {
	tick uint64
	when time.Time // needed only at firstTick and lastTick
}

func (a instant) outOfRange() bool { return a.tick == firstTick || a.tick == lastTick }

func (a instant) before(b instant) bool {
	return a.tick < b.tick || a.tick == b.tick && a.outOfRange() && a.when.Before(b.when)
}

// A clock converts between times and ticks.
type clock struct {
	base time.Time
	// recent is the last monotonic time converted. An event loop gives one deadline to many timers,
	// and converting is half the cost of a move.
	recent instant
	// real is set once the queue has met the real clock. Until then its times may be a
	// simulation's, which a step of the real wall clock must not move.
	real bool
	// wallNow replaces the wall reading in tests, which cannot step the machine's clock.
	wallNow func() time.Time
}

func newClock() clock {
	base := time.Now()
	return clock{base: base, recent: instant{baseTick, base}}
}

func (c *clock) now() time.Time { return c.base.Add(time.Since(c.base)) }

func (c *clock) tick(t time.Time) uint64 { return uint64(t.Sub(c.base)) + baseTick }

// convert returns the tick of a caller's time.
func (c *clock) convert(t time.Time) uint64 {
	if !gotime.HasMonotonic(t) {
		return c.tick(c.correct(t))
	}
	c.real, c.recent = true, instant{c.tick(t), t}
	return c.recent.tick
}

func (c *clock) timeOf(at instant) time.Time {
	if at.outOfRange() {
		return at.when
	}
	t := c.base.Add(time.Duration(at.tick - baseTick))
	if !c.real {
		return t.Round(0)
	}
	return t
}

// minStep is well above the gap between the two readings of time.Now.
const minStep = 10 * time.Microsecond

// correct takes out of a wall-clock time the steps that the wall clock has made since base.
func (c *clock) correct(wall time.Time) time.Time {
	if !c.real {
		return wall
	}
	now := time.Now()
	wallNow := now.Round(0)
	if c.wallNow != nil {
		wallNow = c.wallNow()
	}
	if step := wallNow.Sub(c.base) - now.Sub(c.base); step.Abs() >= minStep {
		return wall.Add(-step)
	}
	return wall
}
