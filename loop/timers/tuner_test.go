package timers

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTunerFollowsTheLoad(t *testing.T) {
	const sleeps, d = 2000, time.Millisecond
	var tuner wakeTuner
	rng := rand.New(rand.NewPCG(1, 2))
	// A busy scheduler notices a sleep's end in 10 µs. An idle one needs 30 to 60 µs after the wake-up.
	simulate := func(busyPercent int) (fallbacks, spins int, meanLateness time.Duration) {
		for range sleeps {
			offset := tuner.offset(d)
			lateness := offset + time.Duration(30_000+rng.IntN(30_000))
			if rng.IntN(100) < busyPercent {
				lateness = min(offset, 0) + 10*time.Microsecond
			}
			tuner.record(d, offset, lateness)
			if offset > 0 {
				fallbacks++
			}
			if lateness < 0 {
				spins++
			}
			meanLateness += max(lateness, 0) / sleeps
		}
		return fallbacks, spins, meanLateness
	}
	for range 2 {
		if fallbacks, spins, lateness := simulate(0); fallbacks > sleeps/100 || spins > sleeps/12 || lateness > 25*time.Microsecond {
			t.Errorf("idle: %d fallbacks, %d spins and a mean lateness of %v", fallbacks, spins, lateness)
		}
		if fallbacks, spins, _ := simulate(95); fallbacks < sleeps*2/3 || spins > sleeps/12 {
			t.Errorf("busy: %d fallbacks and %d spins", fallbacks, spins)
		}
	}
}

func TestSleepThatIsWokenEarlyWaitsOutTheRest(t *testing.T) {
	const d = 2 * deepSleep
	defer sleepTuner.earlyOffset.Store(0)
	for range 100 {
		// More than any wake-up takes.
		sleepTuner.earlyOffset.Store(int64(d - time.Microsecond))
		sleepTuner.untilTry.Store(1)
		start := time.Now()
		if Sleep(d); time.Since(start) < d {
			t.Fatal("Sleep ended early")
		}
	}
}
