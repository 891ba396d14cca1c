package timers

import (
	"sync/atomic"
	"time"
)

const (
	// fallbackDelay is how late a sleep's wake-up is set while the process seems busy.
	fallbackDelay = 50 * time.Microsecond
	// maxBackoff is how many sleeps of an idle process have an exact wake-up for each late one.
	maxBackoff = 255
)

// A wakeTuner decides whether a sleep's wake-up is exact, or a late fallback.
//
// A busy scheduler ends a sleep on time by itself, and an interrupt at that instant only doubles
// the lateness. So the wake-up is set late for as long as sleeps end before it. Each time that one
// does not, twice as many exact wake-ups come before the next try. Races only blur the counts.
type wakeTuner struct {
	exactLeft, backoff atomic.Int32
}

var sleepTuner wakeTuner

// delay returns how late to set the next wake-up. Unless that is zero, call record afterwards.
func (t *wakeTuner) delay() time.Duration {
	if t.exactLeft.Load() <= 0 {
		return fallbackDelay
	}
	t.exactLeft.Add(-1)
	return 0
}

func (t *wakeTuner) record(lateness time.Duration) {
	switch backoff := t.backoff.Load(); {
	case lateness >= fallbackDelay:
		backoff = min(2*backoff+1, maxBackoff)
		t.backoff.Store(backoff)
		t.exactLeft.Store(backoff)
	case backoff > 0:
		t.backoff.Store(backoff / 2)
	}
}
