package timers

import (
	"sync/atomic"
	"time"
)

const (
	// fallbackDelay is how late a sleep's wake-up is set while the process seems busy.
	fallbackDelay = 50 * time.Microsecond
	// maxBackoff is how many sleeps of an idle process go by between two tries of a late wake-up.
	maxBackoff = 255

	// Sleeps longer than deepSleep are woken early. With these steps about one in seventeen is
	// woken too soon, and spins for the rest.
	deepSleep      = 250 * time.Microsecond
	maxEarlyOffset = 50 * time.Microsecond
	earlyGain      = 500 * time.Nanosecond
	earlyLoss      = 16 * earlyGain
)

// A wakeTuner learns from each sleep when to set the wake-up of the next. Races only blur its counts.
//
// A busy scheduler ends a sleep on time by itself, and an interrupt at that instant only doubles
// the lateness. So the wake-up is a late fallback for as long as sleeps end before it. Each time
// that one does not, the next try is put off for twice as many sleeps.
//
// An idle processor takes tens of microseconds to come out of a deep sleep. So between those tries
// the wake-up is early, by about the least such latency seen.
type wakeTuner struct {
	untilTry, backoff atomic.Int32
	earlyOffset       atomic.Int64
}

var sleepTuner wakeTuner

// offset returns how long after the end of a sleep of d to set its wake-up. It may be negative.
func (t *wakeTuner) offset(d time.Duration) time.Duration {
	if t.untilTry.Load() <= 0 {
		return fallbackDelay
	}
	if t.untilTry.Add(-1); d <= deepSleep {
		return 0
	}
	return -time.Duration(t.earlyOffset.Load())
}

// record takes the lateness of a sleep of d that had this offset.
func (t *wakeTuner) record(d, offset, lateness time.Duration) {
	switch backoff := t.backoff.Load(); {
	case offset > 0 && lateness >= offset:
		backoff = min(2*backoff+1, maxBackoff)
		t.backoff.Store(backoff)
		t.untilTry.Store(backoff)
	case offset > 0:
		if backoff > 0 {
			t.backoff.Store(backoff / 2)
		}
	case lateness < 0:
		t.earlyOffset.Store(max(t.earlyOffset.Load()-int64(earlyLoss), 0))
	case d > deepSleep:
		t.earlyOffset.Store(min(t.earlyOffset.Load()+int64(earlyGain), int64(maxEarlyOffset)))
	}
}
