package poller

import (
	"math/rand/v2"
	"testing"
	"time"
)

// wakeAfter plays one sleep of a millisecond, and returns how far the timerfd was set from its target.
func wakeAfter(a *wakeTuner, goTimerWon bool, latency time.Duration) (offset time.Duration) {
	target := time.Unix(1, 0)
	early, fallback, _ := a.plan(target.Add(-time.Millisecond), time.Millisecond, true)
	offset = fallback - early
	if !goTimerWon {
		latency += offset
	}
	a.woke(goTimerWon, target.Add(latency))
	return offset
}

func TestEarlyOffsetSettlesNearTheLeastLatency(t *testing.T) {
	const least, spread, sleeps = 20 * time.Microsecond, 20 * time.Microsecond, 10_000
	a, rng, early := new(wakeTuner), rand.New(rand.NewPCG(1, 2)), 0
	var gained time.Duration
	for range sleeps {
		latency := least + time.Duration(rng.Int64N(int64(spread)))
		offset := wakeAfter(a, false, latency)
		if gained -= offset; latency+offset < 0 {
			early++
		}
	}
	if mean := gained / sleeps; mean < least*3/4 || mean > least+spread/4 || early > sleeps/10 {
		t.Errorf("a mean offset of %v woke %d of %d too soon", mean, early, sleeps)
	}
}

func TestEarlyOffsetIsBoundedAndOnlyForLongPreciseSleeps(t *testing.T) {
	a := new(wakeTuner)
	for range 1000 {
		wakeAfter(a, false, time.Second)
	}
	if offset := wakeAfter(a, false, 0); offset != -maxEarlyOffset {
		t.Errorf("the offset is %v", offset)
	}
	now := time.Now()
	shared, _, _ := a.plan(now, time.Second, false)
	short, _, _ := a.plan(now, longSleep, true)
	if shared != 0 || short != 0 {
		t.Error("a shared wake-up or a short sleep was set early")
	}
}

func TestTimerfdIsOnlyAFallbackWhileTheGoTimerWins(t *testing.T) {
	a := new(wakeTuner)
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

func TestTimerfdIsLeftAloneBrieflyAfterAStarvedGoTimer(t *testing.T) {
	for _, goTimerWon := range []bool{true, false} {
		a := new(wakeTuner)
		wakeAfter(a, goTimerWon, time.Second)
		now := time.Unix(2, 0)
		_, _, soon := a.plan(now, time.Millisecond, true)
		_, _, later := a.plan(now, longestStarved, true)
		if soon == goTimerWon || !later {
			t.Errorf("Go timer won: %v; the timerfd is used soon after: %v, and later: %v", goTimerWon, soon, later)
		}
	}
}
