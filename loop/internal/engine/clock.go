package engine

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// Clock counts elapsed time in nanoseconds from when it was made. Deadlines are in its units.
// Each engine has its own, as a synctest bubble has its own time.
type Clock struct {
	timeNow func() time.Time
	base    time.Time
	origin  time.Duration // the reading that stands for zero
	fake    bool
	// byKernel is for a process that started with the wall clock past 2157. Package time then has
	// no room for a monotonic reading, and would count steps of the wall clock as elapsed time.
	byKernel bool
}

func newClock(timeNow func() time.Time, processStart time.Time) Clock {
	base := timeNow()
	c := Clock{base: base, timeNow: timeNow}
	switch {
	case !gotime.HasMonotonic(base) && gotime.Bubble() != "":
		c.fake, c.origin = true, base.Sub(processStart)
	case !gotime.HasMonotonic(processStart):
		c.byKernel, c.origin = true, kernelMonotonic()
	case !gotime.HasMonotonic(base):
		c.origin = time.Since(processStart)
	default:
		c.origin = base.Sub(processStart)
	}
	return c
}

// Fake reports whether the clock is that of a synctest bubble.
func (c *Clock) Fake() bool { return c.fake }

// Base returns what time.Now was when the clock showed zero.
func (c *Clock) Base() time.Time { return c.base }

// Now reads the clock.
func (c *Clock) Now() int64 { return c.At(Read()) }

// Reading is the time since gotime.Start, before it is known for which engine.
type Reading time.Duration

// Read reads the time. That waits for every earlier load, so on a hot path it comes before the
// first use of a timer, which is likely to miss the cache.
func Read() Reading { return Reading(time.Since(gotime.Start)) }

// At converts a reading that was just taken.
func (c *Clock) At(r Reading) int64 {
	if c.byKernel {
		r = Reading(kernelMonotonic())
	}
	return int64(time.Duration(r) - c.origin)
}

// follows reports whether now.Sub(c.base) is a reading of c.
func (c *Clock) follows(now time.Time) bool {
	return c.fake || gotime.HasMonotonic(now) && gotime.HasMonotonic(c.base) && !c.byKernel
}

// Deadline returns the deadline that is time.Until(when) from now, and now.
func (c *Clock) Deadline(when time.Time) (at, now int64) {
	wall := c.timeNow()
	if c.follows(wall) {
		now = int64(wall.Sub(c.base)) // one reading, so that equal times give equal deadlines
	} else {
		now = c.Now()
	}
	return After(now, when.Sub(wall)), now
}

// Time converts a deadline. It counts from now, so the wall reading is right even after a step.
func (c *Clock) Time(at int64) time.Time {
	wall := c.timeNow()
	if c.follows(wall) {
		return wall.Add(time.Duration(at) - wall.Sub(c.base))
	}
	return wall.Add(time.Duration(at - c.Now()))
}

// After returns the deadline d after now. It saturates, and takes a negative d as zero.
func After(now int64, d time.Duration) int64 {
	if now < 0 {
		panic("loop: used in a testing/synctest bubble but made outside it; call New inside")
	}
	return deadline.After(now, max(int64(d), 0))
}
