package poller

import (
	"sync"
	"time"
)

const (
	// A processor takes tens of microseconds to come out of a long sleep. So for a longer delay
	// than this, the wake-up is set early by about the least such latency seen. About one wake-up
	// in seventeen then comes too soon, and the reactor spins for the rest.
	longSleep      = 250 * time.Microsecond
	maxEarlyOffset = 50 * time.Microsecond
	offsetGain     = 250 * time.Nanosecond
	offsetLoss     = 16 * offsetGain

	// In a busy process the Go timer wins, and the timerfd's interrupt would only get in its way.
	// There the timerfd is set late by this much, in case the process falls idle.
	fallbackDelay = 100 * time.Microsecond
	// There the Go timer is set early by about the time from its firing to a callback.
	busyOffset = 6 * time.Microsecond
	// The process counts as busy from so many prompt wins of the Go timer.
	busyWins = 4

	// A Go timer that wins although it is this late shows that no processor is idle. For as long
	// again, the timerfd is not set: the scheduler is about to preempt whatever runs, and a reactor
	// that is caught in a system call's length of work goes behind every other goroutine.
	starvedAfter   = 5 * time.Millisecond
	longestStarved = 20 * time.Millisecond
)

// wakeTuner learns from each wake-up how to set the next.
type wakeTuner struct {
	mu           sync.Mutex
	target       time.Time // zero once a wake-up has been learnt from
	setEarly     bool      // earlyOffset was applied to target
	earlyOffset  time.Duration
	wins         int
	starvedUntil time.Time
}

// plan returns, for a target that is delay away, how early to set both timers, and how much later
// than the Go timer to set the timerfd, if at all.
func (t *wakeTuner) plan(now time.Time, delay time.Duration, precise bool) (early, fallback time.Duration, useTimerfd bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.target, t.setEarly = now.Add(delay), false
	switch {
	case t.target.Before(t.starvedUntil):
		return 0, 0, false
	case t.wins >= busyWins && precise:
		return busyOffset, fallbackDelay, true
	case precise && delay > longSleep:
		t.setEarly = true
		return t.earlyOffset, 0, true
	}
	return 0, 0, true
}

// woke records a wake-up, and whether the Go timer came ahead of a goroutine on the timerfd. It
// reports how late that wake-up is, if this is the first news of it.
func (t *wakeTuner) woke(goTimerWon bool, now time.Time) (late time.Duration, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	late = now.Sub(t.target)
	if t.target.IsZero() || late < -max(t.earlyOffset, busyOffset) {
		return 0, false // it was for an earlier target
	}
	t.target = time.Time{}
	switch {
	case !goTimerWon:
		t.wins = max(t.wins-2, 0)
	case late < fallbackDelay/2:
		t.wins = min(t.wins+1, 2*busyWins)
	default:
		t.wins = max(t.wins-1, 0)
	}
	if goTimerWon && late >= starvedAfter {
		t.starvedUntil = now.Add(min(late, longestStarved))
	}
	if late < 0 {
		t.earlyOffset = max(t.earlyOffset-offsetLoss, 0)
	} else if t.setEarly && !goTimerWon {
		t.earlyOffset = min(t.earlyOffset+offsetGain, maxEarlyOffset)
	}
	return late, true
}
