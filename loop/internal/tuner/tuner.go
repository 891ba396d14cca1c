// Package tuner learns from each wake-up how to set the next.
//
// A precise wait has two timers: a Go timer, which a busy scheduler notices in time, and a timerfd,
// which ends an idle scheduler's sleep. The best time to set each depends on which one is winning.
package tuner

import (
	"sync/atomic"
	"time"
)

// MaxEarly is the most that a wake-up is set early. The caller spins if it comes too soon.
const MaxEarly = 50 * time.Microsecond

const (
	// A processor takes tens of microseconds to come out of a long sleep. So for a delay longer than
	// longSleep, both timers are set early by about the least such latency seen. With these steps,
	// about one wake-up in seventeen comes too soon.
	longSleep  = 250 * time.Microsecond
	offsetGain = 250 * time.Nanosecond
	offsetLoss = 16 * offsetGain

	// In a busy process the Go timer wins, and the timerfd's interrupt would only get in its way.
	// There the timerfd is set late by fallbackDelay, in case the process falls idle.
	fallbackDelay = 100 * time.Microsecond
	// There the Go timer is set early by about the time from its firing to the code that waits.
	busyOffset = 6 * time.Microsecond
	// The process counts as busy after this many prompt wins of the Go timer.
	busyWins = 4
)

// Tuner is safe for concurrent use. Concurrent calls may lose an update, which only slows learning.
type Tuner struct {
	earlyOffset atomic.Int64
	wins        atomic.Int32
}

// Plan says how to set the two timers for one wake-up. The zero Plan sets both on time.
type Plan struct {
	Early    time.Duration // how long before the deadline to set the Go timer
	Fallback time.Duration // how long after the Go timer to set the timerfd

	longSleep bool // Early is the learnt offset
}

// Plan returns the plan for a deadline that is delay away.
func (t *Tuner) Plan(delay time.Duration) Plan {
	switch {
	case t.wins.Load() >= busyWins:
		return Plan{Early: busyOffset, Fallback: fallbackDelay}
	case delay > longSleep:
		return Plan{Early: time.Duration(t.earlyOffset.Load()), longSleep: true}
	}
	return Plan{}
}

// Woke records how late the wake-up of a plan came, and whether the Go timer brought it.
func (t *Tuner) Woke(p Plan, late time.Duration, goTimerWon bool) {
	switch {
	case !goTimerWon:
		t.addWins(-2)
	case late < fallbackDelay/2:
		t.addWins(1)
	default:
		t.addWins(-1)
	}
	switch {
	case late < 0:
		t.addOffset(-offsetLoss)
	case p.longSleep && !goTimerWon:
		t.addOffset(offsetGain)
	}
}

// addWins writes only a change, so that goroutines that share a Tuner seldom contend for it.
func (t *Tuner) addWins(n int32) {
	old := t.wins.Load()
	if wins := min(max(old+n, 0), 2*busyWins); wins != old {
		t.wins.Store(wins)
	}
}

func (t *Tuner) addOffset(d time.Duration) {
	old := t.earlyOffset.Load()
	if offset := min(max(old+int64(d), 0), int64(MaxEarly)); offset != old {
		t.earlyOffset.Store(offset)
	}
}
