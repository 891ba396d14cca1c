package poller

import (
	"testing"
	"time"
)

func (b *backstop) seeIdle(now time.Time) {
	for range idleStreak {
		b.woke(true, 0, now)
	}
}

func TestGoTimerIsSetSeldomAndStaysCloseBehindDenseWakeups(t *testing.T) {
	var (
		b       backstop
		goTimer time.Time
		sets    int
	)
	now := time.Unix(1, 0)
	b.seeIdle(now)
	for i := range 1000 {
		gap := time.Duration(i%3+1) * 400 * time.Microsecond
		if after, set := b.plan(now, gap, true); set {
			goTimer, sets = now.Add(gap+after), sets+1
		}
		now = now.Add(gap)
		if behind := goTimer.Sub(now); behind <= 0 || behind > 4*time.Millisecond {
			t.Fatalf("wake-up %d has the Go timer %v behind it", i, behind)
		}
		b.woke(true, 0, now)
	}
	if sets > 250 {
		t.Errorf("the Go timer was set %d times in 1000 wake-ups", sets)
	}
}

func TestGoTimerIsExactUnlessWakeupsAreSharedDenseAndIdle(t *testing.T) {
	now := time.Unix(1, 0)
	for name, c := range map[string]struct {
		delay        time.Duration
		shared, busy bool
	}{
		"lone":   {time.Millisecond, false, false},
		"sparse": {2 * time.Millisecond, true, false},
		"busy":   {time.Millisecond, true, true},
	} {
		var b backstop
		b.seeIdle(now)
		b.woke(!c.busy, 0, now)
		if after, set := b.plan(now, c.delay, c.shared); after != 0 || !set {
			t.Errorf("%s: plan = %v, %t", name, after, set)
		}
	}
}

func TestBackstopPausesForLongerEachTimeThatItIsNeeded(t *testing.T) {
	var b backstop
	now := time.Unix(1, 0)
	inUse := func(at time.Time) bool {
		b.seeIdle(at)
		after, _ := b.plan(at, time.Millisecond, true)
		return after > 0
	}
	wantPause := func(pause time.Duration) {
		t.Helper()
		if !inUse(now) {
			t.Fatalf("no backstop before the pause of %v", pause)
		}
		b.woke(false, backstopDelay, now)
		now = now.Add(pause)
		if inUse(now.Add(-1)) {
			t.Fatalf("the pause of %v ended too soon", pause)
		}
	}
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
		wantPause(seconds * time.Second)
	}
	now = now.Add(time.Hour)
	wantPause(time.Second)
	wantPause(2 * time.Second)
}

// A callback of 2 ms on the waiting goroutine ends before the Go timer, and the timerfd is then ready.
func TestBackstopPausesAfterALateTimerfd(t *testing.T) {
	for late, paused := range map[time.Duration]bool{200 * time.Microsecond: false, 2 * time.Millisecond: true} {
		var b backstop
		now := time.Unix(1, 0)
		b.seeIdle(now)
		b.plan(now, time.Millisecond, true)
		b.woke(true, late, now)
		b.seeIdle(now)
		if after, _ := b.plan(now.Add(time.Second/2), time.Millisecond, true); (after == 0) != paused {
			t.Errorf("after a wake-up %v late, the Go timer is set %v behind the next", late, after)
		}
	}
}
