package tuner

import (
	"math/rand/v2"
	"testing"
	"time"
)

// wakeAfter plays one sleep of a millisecond, and returns how far the timerfd was set from its target.
func wakeAfter(a *Tuner, goTimerWon bool, latency time.Duration) (offset time.Duration) {
	plan := a.Plan(time.Millisecond)
	offset = plan.Fallback - plan.Early
	if !goTimerWon {
		latency += offset
	}
	a.Woke(plan, latency, goTimerWon)
	return offset
}

func TestEarlyOffsetSettlesNearTheLeastLatency(t *testing.T) {
	const least, spread, sleeps = 20 * time.Microsecond, 20 * time.Microsecond, 10_000
	a, rng, early := new(Tuner), rand.New(rand.NewPCG(1, 2)), 0
	var gained time.Duration
	for range sleeps {
		latency := least + time.Duration(rng.Int64N(int64(spread)))
		offset := wakeAfter(a, false, latency)
		gained -= offset
		if latency+offset < 0 {
			early++
		}
	}
	if mean := gained / sleeps; mean < least*3/4 || mean > least+spread/4 || early > sleeps/10 {
		t.Errorf("a mean offset of %v woke %d of %d too soon", mean, early, sleeps)
	}
}

func TestEarlyOffsetIsBoundedAndOnlyForLongSleeps(t *testing.T) {
	a := new(Tuner)
	for range 1000 {
		wakeAfter(a, false, time.Second)
	}
	if offset := wakeAfter(a, false, 0); offset != -MaxEarly {
		t.Errorf("the offset is %v", offset)
	}
	if a.Plan(longSleep).Early != 0 {
		t.Error("a short sleep was set early")
	}
}

func TestTimerfdIsOnlyAFallbackWhileTheGoTimerWins(t *testing.T) {
	a := new(Tuner)
	for range 100 {
		wakeAfter(a, true, fallbackDelay) // too slow to be worth yielding to
	}
	for range busyWins {
		if offset := wakeAfter(a, true, time.Microsecond); offset != 0 {
			t.Fatalf("the offset is %v already", offset)
		}
	}
	for range 100 {
		if offset := wakeAfter(a, true, time.Microsecond); offset != fallbackDelay-busyOffset {
			t.Fatalf("the offset in a busy process is %v", offset)
		}
	}
	for range busyWins {
		wakeAfter(a, false, 0)
	}
	if offset := wakeAfter(a, false, 0); offset > 0 {
		t.Errorf("the offset is still %v in an idle process", offset)
	}
}
