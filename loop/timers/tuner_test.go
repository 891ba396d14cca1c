package timers

import (
	"testing"
	"time"
)

func TestTunerFollowsTheLoad(t *testing.T) {
	var tuner wakeTuner
	// fallbacks counts the late wake-ups of 1,000 sleeps, of which every nth needs its wake-up.
	fallbacks := func(n int) (count int) {
		for i := range 1000 {
			if delay := tuner.delay(); delay > 0 {
				if count++; i%n == 0 {
					tuner.record(delay + time.Microsecond)
				} else {
					tuner.record(time.Microsecond)
				}
			}
		}
		return count
	}
	for range 2 {
		if n := fallbacks(1); n > 12 {
			t.Errorf("an idle process had %d late wake-ups", n)
		}
		if n := fallbacks(19); n < 650 {
			t.Errorf("a busy process had only %d late wake-ups", n)
		}
	}
}
