package gotime

import (
	"testing"
	"time"
)

func TestProcessStartedPast2157CountsNoStepBack(t *testing.T) {
	wall := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	start := time.Now()
	c := newClock(func() time.Time { return wall }, wall)
	wall = time.Now() // the clock is corrected
	time.Sleep(2 * time.Millisecond)
	delay, now := c.Until(wall.Add(time.Hour))
	if elapsed := time.Duration(now); c.Fake() || elapsed < time.Millisecond || elapsed > time.Since(start)+time.Millisecond {
		t.Errorf("the clock shows %v after %v; fake: %v", elapsed, time.Since(start), c.Fake())
	}
	if delay != time.Hour {
		t.Errorf("a time an hour away is due in %v", delay)
	}
}
