package loop

import (
	"context"
	"errors"
	"math"
	"runtime"
	"testing"
	"time"
)

func wantNothingSent(t *testing.T, when string, c <-chan time.Time) {
	t.Helper()
	select {
	case value, open := <-c:
		t.Fatalf("%s: received %v (channel open: %v)", when, value, open)
	default:
	}
}

// wantSentAt checks both when the next value arrives and what it says.
func wantSentAt(t *testing.T, c <-chan time.Time, want time.Time) {
	t.Helper()
	if got := receive(t, "a value", c); !got.Equal(want) || !time.Now().Equal(want) {
		t.Fatalf("received %v at %v, want both to be %v", got, time.Now(), want)
	}
}

func TestSleepEnds(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		check := func(ctx context.Context, d, wantTook time.Duration, want error) {
			t.Helper()
			start := time.Now()
			if err := l.Sleep(ctx, d); !errors.Is(err, want) || time.Since(start) != wantTook {
				t.Errorf("Sleep(%v) = %v after %v, want %v after %v", d, err, time.Since(start), want, wantTook)
			}
			if pending := l.Stats().Pending; pending != 0 {
				t.Errorf("Sleep(%v) left %d timers", d, pending)
			}
		}
		check(t.Context(), time.Hour+1, time.Hour+1, nil)
		check(t.Context(), 0, 0, nil)
		check(t.Context(), math.MinInt64, 0, nil)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		check(ctx, math.MaxInt64, time.Second, context.DeadlineExceeded)
		check(ctx, 0, 0, context.DeadlineExceeded)

		time.AfterFunc(time.Second, func() { _ = l.Close() })
		check(t.Context(), time.Hour, time.Second, ErrClosed)
		check(t.Context(), time.Hour, 0, ErrClosed)
		check(t.Context(), 0, 0, ErrClosed)
	})
}

func TestChanTimerResetAndStop(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		timer := open().NewTimer(time.Second)
		wantSentAt(t, timer.C, time.Now().Add(time.Second))
		pass(time.Minute)
		wantNothingSent(t, "after its one value", timer.C)
		if timer.Stop() || timer.Reset(time.Second) {
			t.Error("Stop or Reset reported true after the value was received")
		}

		for _, wait := range []time.Duration{0, time.Minute} { // before and after the expiry
			pass(wait)
			if !timer.Reset(2 * time.Second) {
				t.Errorf("after %v: Reset of an unreceived arming reported false", wait)
			}
			wantSentAt(t, timer.C, time.Now().Add(2*time.Second))

			timer.Reset(time.Second)
			pass(wait)
			if !timer.Stop() || timer.Stop() {
				t.Errorf("after %v: want Stop true, then false", wait)
			}
			pass(time.Minute)
			wantNothingSent(t, "after Stop", timer.C)
			timer.Reset(time.Second)
		}

		timer.Reset(math.MinInt64)
		wantSentAt(t, timer.C, time.Now())
		timer.Reset(math.MaxInt64)
		pass(24 * time.Hour)
		wantNothingSent(t, "with the longest delay", timer.C)
		if !timer.Stop() {
			t.Error("Stop of the longest delay reported false")
		}
	})
}

func TestTickerDoesNotDrift(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const period = 50 * time.Millisecond
		start, ticker := time.Now(), open().NewTicker(period)
		for k := range time.Duration(scaled(10_000)) {
			wantSentAt(t, ticker.C, start.Add((k+1)*period))
			time.Sleep(17 * time.Millisecond)
		}
	})
	inRealTime(t, func(t *testing.T, open opener) {
		const period = 700 * time.Microsecond
		start, ticker := time.Now(), open().NewTicker(period)
		first := receive(t, "a tick", ticker.C)
		for last := first; last.Sub(first) < 100*period; {
			tick := receive(t, "a tick", ticker.C)
			if tick.Sub(first)%period != 0 || !tick.After(last) || first.Sub(start) < period || time.Since(tick) < 0 {
				t.Fatalf("ticks at %v, %v and %v, seen at %v", first.Sub(start), last.Sub(start), tick.Sub(start), time.Since(start))
			}
			last = tick
		}
	})
}

func TestTickerDropsTicksAndKeepsItsGrid(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		start, ticker := time.Now(), l.NewTicker(time.Second)
		pass(5500 * time.Millisecond) // a slow receiver
		if got := (<-ticker.C).Sub(start); got != time.Second {
			t.Errorf("the waiting tick is that of %v, want 1s", got)
		}
		wantSentAt(t, ticker.C, start.Add(6*time.Second))

		l.AfterFunc(0, func() { time.Sleep(3500 * time.Millisecond) }, Inline()) // a stalled reactor
		if got := (<-ticker.C).Sub(start); got != 9*time.Second {
			t.Errorf("the tick after a stall is that of %v, want 9s", got)
		}
		wantSentAt(t, ticker.C, start.Add(10*time.Second))
	})
}

func TestTickerResetAndStop(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		ticker := l.NewTicker(0)
		for _, silence := range []func(){
			ticker.Stop,
			func() { ticker.Reset(0) },
			func() { ticker.Reset(-1) },
			func() { ticker.Reset(math.MaxInt64) },
		} {
			pass(time.Hour)
			wantNothingSent(t, "while stopped", ticker.C)
			ticker.Reset(time.Second)
			pass(1500 * time.Millisecond)
			ticker.Reset(3 * time.Second)
			wantSentAt(t, ticker.C, time.Now().Add(3*time.Second))
			wantSentAt(t, ticker.C, time.Now().Add(3*time.Second))
			pass(4 * time.Second)
			silence()
		}
		pass(time.Hour)
		wantNothingSent(t, "with the longest period", ticker.C)
		ticker.Stop()
		if pending := l.Stats().Pending; pending != 0 {
			t.Errorf("Pending = %d after Stop", pending)
		}
	})
}

func TestNoStaleValueWhenRacingTheExpiry(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		timer, ticker := l.NewTimer(time.Hour), l.NewTicker(time.Hour)
		for n := range scaled(3000) {
			timer.Reset(1)
			ticker.Reset(time.Microsecond)
			for start := time.Now(); time.Since(start) < time.Duration(n%60)*time.Microsecond; {
				runtime.Gosched()
			}
			var unreceived bool
			if n%2 == 0 {
				unreceived = timer.Stop()
				ticker.Stop()
			} else {
				unreceived = timer.Reset(time.Hour)
				ticker.Reset(time.Hour)
			}
			if !unreceived {
				t.Fatal("Stop or Reset reported false for a value that nobody received")
			}
			if n%100 < 2 {
				time.Sleep(time.Millisecond)
			}
			wantNothingSent(t, "timer", timer.C)
			wantNothingSent(t, "ticker", ticker.C)
		}
	})
}

// useEveryWait sleeps, and waits for a channel timer and for two ticks, each for d.
func useEveryWait(t *testing.T, l *Loop, d time.Duration) {
	t.Helper()
	start := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if err := l.Sleep(ctx, d); err != nil {
		t.Fatalf("Sleep: %v", err)
	}
	receive(t, "the timer", l.NewTimer(d).C)
	ticker := l.NewTicker(d)
	defer ticker.Stop()
	receive(t, "a tick", ticker.C)
	receive(t, "another tick", ticker.C)
	if took := time.Since(start); took < 4*d {
		t.Errorf("four waits of %v took %v", d, took)
	}
}

func TestWaitsNeedNoWorker(t *testing.T) {
	test := func(t *testing.T, open opener) {
		l := open(WithWorkers(1))
		occupyOnlyWorker(t, l)
		useEveryWait(t, l, 2*time.Millisecond)
	}
	inFakeTime(t, test)
	inRealTime(t, test)
}

func TestWaitsGoOnDuringShutdown(t *testing.T) {
	test := func(t *testing.T, open opener) {
		l := open(WithWorkers(1))
		release := occupyOnlyWorker(t, l)
		earlier := l.NewTicker(time.Millisecond)
		done := make(chan error, 1)
		go func() { done <- l.Shutdown(context.Background()) }()
		eventually(t, "Shutdown to begin", l.engine.Refusing)
		useEveryWait(t, l, 2*time.Millisecond)
		receive(t, "a tick", earlier.C)
		receive(t, "a fresh tick", earlier.C)
		release()
		if err := receive(t, "Shutdown", done); err != nil {
			t.Errorf("Shutdown: %v", err)
		}
		if err := l.Sleep(t.Context(), time.Hour); !errors.Is(err, ErrClosed) {
			t.Errorf("Sleep after Shutdown: %v", err)
		}
	}
	inFakeTime(t, test)
	inRealTime(t, test)
}

func TestChannelsStayOpenAndSilentAfterClose(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		timer, ticker := l.NewTimer(time.Second), l.NewTicker(time.Second)
		if err := l.Close(); err != nil {
			t.Fatal(err)
		}
		lateTimer, lateTicker := l.NewTimer(0), l.NewTicker(time.Second)
		pass(time.Minute)
		for _, c := range []<-chan time.Time{timer.C, ticker.C, lateTimer.C, lateTicker.C} {
			wantNothingSent(t, "after Close", c)
		}
		if timer.Reset(0) || timer.Stop() {
			t.Error("Reset or Stop reported true on a closed loop")
		}
	})
}

func TestChanTimerWithNoDelayIsReadyOnReturn(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		l := open(withoutLog)
		blockCallback(t, l, Inline())
		timer := l.NewTimer(0)
		for name, arm := range map[string]func() bool{
			"Reset(0)":      func() bool { return timer.Reset(0) },
			"Reset(-1)":     func() bool { return timer.Reset(-1) },
			"ResetAt(past)": func() bool { return timer.ResetAt(time.Now().Add(-time.Hour)) },
		} {
			if len(timer.C) != 1 || !timer.Reset(time.Hour) || len(timer.C) != 0 || !arm() || len(timer.C) != 1 {
				t.Errorf("%s: %d values are ready", name, len(timer.C))
			}
		}
		if pending := l.Stats().Pending; pending != 0 {
			t.Errorf("Pending = %d", pending)
		}
		_ = l.Close()
		if len(l.NewTimer(0).C) != 0 {
			t.Error("a timer of a closed loop is ready")
		}
	})
}

func TestChanTimerResetAt(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		timer, when := open().NewTimer(time.Second), time.Now().Add(time.Minute)
		if !timer.ResetAt(when) {
			t.Error("ResetAt of a pending timer reported false")
		}
		if got := <-timer.C; !got.Equal(when) || !time.Now().Equal(when) {
			t.Errorf("received %v at %v, want %v", got, time.Now(), when)
		}
		if timer.ResetAt(when.Add(time.Minute)) || !timer.ResetAt(time.Time{}) {
			t.Error("want ResetAt false after a receive, and then true for the zero time")
		}
		pass(time.Hour)
		if len(timer.C) != 0 {
			t.Error("the zero time did not disarm it")
		}
	})
}
