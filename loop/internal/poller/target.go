package poller

import (
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop/internal/tuner"
)

// A Go timer that wins although it is starvedAfter late shows that no processor is idle. For as
// long again, up to longestStarved, the timerfd is not set. The scheduler is then about to preempt
// whatever runs, and a reactor that is preempted goes behind every other goroutine.
const (
	starvedAfter   = 5 * time.Millisecond
	longestStarved = 20 * time.Millisecond
)

// target remembers the wake-up that is set, so that the tuner hears of it once, from whichever of
// the two timers comes first.
type target struct {
	mu           sync.Mutex
	tuner        tuner.Tuner
	at           time.Time // zero once the wake-up has come
	plan         tuner.Plan
	starvedUntil time.Time
}

// set plans a wake-up that is delay away, and reports whether to use the timerfd for it.
func (t *target) set(now time.Time, delay time.Duration, precise bool) (plan tuner.Plan, useTimerfd bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.at, t.plan = now.Add(delay), tuner.Plan{}
	if t.at.Before(t.starvedUntil) {
		return t.plan, false
	}
	if precise {
		t.plan = t.tuner.Plan(delay)
	}
	return t.plan, true
}

// woke records a wake-up, and whether the Go timer came ahead of a goroutine that waits for the
// timerfd. If this is the first news of the wake-up, it reports how late that is.
func (t *target) woke(goTimerWon bool, now time.Time) (late time.Duration, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	late = now.Sub(t.at)
	if t.at.IsZero() || late < -t.plan.Early {
		return 0, false // it was for an earlier target
	}
	t.at = time.Time{}
	t.tuner.Woke(t.plan, late, goTimerWon)
	if goTimerWon && late >= starvedAfter {
		t.starvedUntil = now.Add(min(late, longestStarved))
	}
	return late, true
}
