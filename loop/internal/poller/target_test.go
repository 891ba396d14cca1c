package poller

import (
	"testing"
	"time"
)

func TestTimerfdIsLeftAloneBrieflyAfterAStarvedGoTimer(t *testing.T) {
	for _, goTimerWon := range []bool{true, false} {
		var target target
		now := time.Unix(2, 0)
		target.set(now.Add(-time.Second), time.Millisecond, true)
		target.woke(goTimerWon, now)
		_, soon := target.set(now, time.Millisecond, true)
		_, later := target.set(now, longestStarved, true)
		if soon == goTimerWon || !later {
			t.Errorf("Go timer won: %v; the timerfd is used soon after: %v, and later: %v", goTimerWon, soon, later)
		}
	}
}

func TestOnlyAPreciseWakeupIsSetEarly(t *testing.T) {
	var target target
	now := time.Unix(2, 0)
	target.set(now, time.Millisecond, true)
	target.woke(false, now.Add(2*time.Millisecond))
	precise, _ := target.set(now, time.Millisecond, true)
	shared, _ := target.set(now, time.Millisecond, false)
	if precise.Early == 0 || shared.Early != 0 {
		t.Errorf("a precise wake-up is %v early, and a shared one %v", precise.Early, shared.Early)
	}
}
