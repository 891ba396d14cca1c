package idle

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
)

// A stall is a time in which the reactor could not run, as when the process is stopped. It shows as
// a tick that is late by more than a period, and by more than shortestStall. Shorter delays are
// usual on a busy machine.
const shortestStall = 20 * time.Millisecond

// StallMark is the total length of a clock's stalls up to some moment.
type StallMark int64

// MarkStalls returns the mark for the present moment.
func (t *Timeout) MarkStalls() StallMark { return StallMark(t.clock.stalled.Load()) }

// StalledSince returns how long the clock has been stalled since the mark, or since the time that
// the last Touch counts from if that is later. A stall that is just ending may count twice.
func (t *Timeout) StalledSince(mark StallMark) time.Duration {
	if touched := t.touched.Load(); touched != nil && touched.end.Load() != deadline.Never {
		mark = max(mark, touched.stalls)
	}
	// This is read first, because recordStall adds it to the total before it clears it.
	current := t.clock.currentStall(t.timer.Now())
	return time.Duration(current + int64(t.MarkStalls()-mark))
}

// currentStall returns how late the next tick is, if that amounts to a stall.
func (c *Clock) currentStall(now int64) int64 {
	due := c.due.Load()
	if due == 0 || now-due <= max(c.period.Load(), int64(shortestStall)) {
		return 0
	}
	return now - due
}

// recordStall is called by each tick, and returns the new total.
func (c *Clock) recordStall(now int64) StallMark {
	total := c.stalled.Add(c.currentStall(now))
	c.due.Store(0)
	return StallMark(total)
}
