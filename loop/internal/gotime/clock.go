package gotime

import "time"

// Clock counts the nanoseconds since it was made. Deadlines are in its units. Each engine, map or
// queue has its own, because each synctest bubble has its own time.
type Clock struct {
	timeNow func() time.Time
	base    time.Time
	origin  time.Duration // the Reading at which the clock showed zero
	fake    bool
	// byKernel is for a process that started with the wall clock past 2157. Package time then has
	// no room for a monotonic reading, and would count steps of the wall clock as elapsed time.
	byKernel bool
}

// NewClock returns a clock that shows zero now. timeNow is time.Now, except in tests.
func NewClock(timeNow func() time.Time) Clock { return newClock(timeNow, Start) }

func newClock(timeNow func() time.Time, processStart time.Time) Clock {
	base := timeNow()
	c := Clock{base: base, timeNow: timeNow}
	switch {
	case !HasMonotonic(base) && Bubble() != "":
		c.fake, c.origin = true, base.Sub(processStart)
	case !HasMonotonic(processStart):
		c.byKernel, c.origin = true, kernelMonotonic()
	case !HasMonotonic(base):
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

// Now reads the clock. Read from a bubble, a clock that was made outside it is negative, unless
// the bubble has slept until the present day.
func (c *Clock) Now() int64 { return c.At(Read()) }

// At converts a reading that was just taken.
func (c *Clock) At(r Reading) int64 {
	if c.byKernel {
		r = Reading(kernelMonotonic())
	}
	return int64(time.Duration(r) - c.origin)
}

// read returns time.Now and the clock's own time. Where it can, it derives the second from the
// first, so that equal times convert to equal deadlines.
func (c *Clock) read() (wall time.Time, now int64) {
	wall = c.timeNow()
	if c.fake || HasMonotonic(wall) && HasMonotonic(c.base) && !c.byKernel {
		return wall, int64(wall.Sub(c.base))
	}
	return wall, c.Now()
}

// Until returns time.Until(when), and the clock's time at the same instant.
func (c *Clock) Until(when time.Time) (delay time.Duration, now int64) {
	wall, now := c.read()
	return when.Sub(wall), now
}

// Time converts a deadline. It counts from now, so the result is right even after the wall clock
// has been set.
func (c *Clock) Time(at int64) time.Time {
	wall, now := c.read()
	return wall.Add(time.Duration(at - now))
}
