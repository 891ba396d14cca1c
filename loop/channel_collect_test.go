package loop

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/tickloop/tickloop/loop/internal/weakchan"
)

// collectUntil runs the collector until ok reports true. It does not sleep, so it works in fake time.
func collectUntil(t *testing.T, what string, ok func() bool) {
	t.Helper()
	if !weakchan.LetsGo() {
		t.Skip("with the goroutineleak profile, a pending timer is not collected")
	}
	for range 2000 {
		runtime.GC()
		runtime.Gosched()
		if ok() {
			return
		}
	}
	t.Fatalf("gave up waiting for %s", what)
}

// The period is so short that each ticker fires during every collection.
func TestDroppedTickersAndChanTimersAreCollected(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		l := open()
		var senders []weak.Pointer[sender]
		for range 50 {
			senders = append(senders, weak.Make(l.NewTicker(100*time.Microsecond).sender))
			senders = append(senders, weak.Make(l.NewTimer(time.Hour).sender))
		}
		collectUntil(t, "the timers to stop", func() bool { s := l.Stats(); return s.Pending+s.Running == 0 })
		for _, s := range senders {
			collectUntil(t, "a timer's memory", func() bool { return s.Value() == nil })
		}
	})
}

func TestTimerGoesOnWhileItOrItsChannelIsHeld(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, start := open(), time.Now()
		ticks, expiry := l.NewTicker(time.Second).C, l.NewTimer(time.Minute).C
		handle, received := l.NewTimer(time.Hour), make(chan time.Time)
		go func() { received <- <-l.NewTimer(2 * time.Minute).C }() // only a blocked receive holds this one
		pass(0)
		for range 3 { // each of these takes two collections to go
			l.NewTimer(time.Hour)
			collectUntil(t, "the dropped timer to stop", func() bool { return l.Stats().Pending <= 4 })
		}

		wantSentAt(t, ticks, start.Add(time.Second))
		wantSentAt(t, ticks, start.Add(2*time.Second))
		if !handle.Reset(time.Second) {
			t.Error("the timer that is held was not pending")
		}
		wantSentAt(t, handle.C, start.Add(3*time.Second))
		for c, want := range map[<-chan time.Time]time.Duration{expiry: time.Minute, received: 2 * time.Minute} {
			pass(2 * time.Minute)
			if got := receive(t, "a value", c).Sub(start); got != want {
				t.Errorf("received %v, want %v", got, want)
			}
		}
	})
}

func TestTickerGoesOnInRealTimeWhileOnlyItsChannelIsHeld(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		ticks := l.NewTicker(time.Millisecond).C
		for range 3 {
			l.NewTimer(time.Hour)
			collectUntil(t, "the dropped timer to stop", func() bool { return l.Stats().Pending <= 1 })
			receive(t, "a tick", ticks)
			receive(t, "a fresh tick", ticks)
		}
	})
}

func TestZeroChanTimerAndTicker(t *testing.T) {
	var (
		timer  ChanTimer
		ticker Ticker
	)
	ticker.Stop()
	if timer.Stop() || panicMessage(func() { timer.Reset(1) }) == "" || panicMessage(func() { ticker.Reset(1) }) == "" {
		t.Error("want Stop to do nothing, and Reset to panic")
	}
}

func TestResetAndStopRaceWithTheCollector(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		var collecting sync.WaitGroup
		var done atomic.Bool
		defer collecting.Wait()
		defer done.Store(true)
		collecting.Go(func() {
			for !done.Load() {
				runtime.GC()
			}
		})
		for range 50 {
			timer := l.NewTimer(time.Hour)
			ticks := l.NewTicker(200 * time.Microsecond).C
			for range 3 {
				receive(t, "a tick", ticks)
				if !timer.Stop() || timer.Reset(time.Hour) || !timer.Reset(time.Hour) {
					t.Fatal("Stop or Reset was wrong about whether the timer was pending")
				}
			}
			timer.Reset(time.Millisecond)
			receive(t, "the expiry", timer.C) // only the channel is held from here on
		}
	})
}
