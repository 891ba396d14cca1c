package loop

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestTimerIsNeverEarlyAtAnyPhase(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inBothTimes(t, func(t *testing.T, open opener) {
			l := open()
			var early, fired atomic.Int64
			delays := []time.Duration{1, time.Microsecond, 1 << 14, 100 * time.Microsecond, time.Millisecond, 1 << 20}
			const phases = 40
			for phase := range time.Duration(phases) {
				time.Sleep(phase * 1009)
				for _, d := range delays {
					start := time.Now()
					l.AfterFunc(d, func() {
						if time.Since(start) < d {
							early.Add(1)
						}
						fired.Add(1)
					}, opts...)
				}
			}
			eventually(t, "every timer", func() bool { return fired.Load() == int64(phases*len(delays)) })
			if early.Load() != 0 {
				t.Errorf("%d timers were early", early.Load())
			}
		})
	})
}

func TestDelayCountsFromTheCallWhileTheReactorIsBlocked(t *testing.T) {
	t.Parallel()
	inBothTimes(t, func(t *testing.T, open opener) {
		l := open()
		_, release := blockCallback(t, l, Inline())
		time.Sleep(150 * time.Millisecond)
		time.AfterFunc(50*time.Millisecond, release)
		mustFireAfter(t, l, 100*time.Millisecond)
	})
}

func TestDelayOfZeroOrLessFiresOnceAtOnce(t *testing.T) {
	for _, d := range []time.Duration{0, -1, math.MinInt64} {
		inRealTime(t, func(t *testing.T, open opener) { mustFireAfter(t, open(), d) })
		inFakeTime(t, func(t *testing.T, open opener) {
			w := newStopwatch()
			open().AfterFunc(d, w.record)
			pass(time.Hour)
			w.want(t, 0)
		})
	}
}

func TestHugeDelaysSaturateAndNeverFire(t *testing.T) {
	test := func(idle time.Duration) func(*testing.T, opener) {
		return func(t *testing.T, open opener) {
			var log logBook
			l, w := open(log.option()), newStopwatch()
			time.Sleep(time.Millisecond) // so that the sums overflow
			dated := l.AfterFunc(time.Hour, w.record)
			dated.ResetAt(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))
			timers := []*Timer{dated}
			for _, d := range []time.Duration{math.MaxInt64, math.MaxInt64 - 1, math.MaxInt64 - time.Hour, 1 << 32 * time.Second} {
				timers = append(timers, l.AfterFunc(d, w.record))
			}
			ticker := l.NewTicker(math.MaxInt64)
			mustFireAfter(t, l, time.Millisecond)
			time.Sleep(idle)
			w.want(t)
			for i, timer := range timers {
				if when := timer.When(); when.Year() < 2100 || !timer.Stop() {
					t.Errorf("timer %d is not pending far ahead: When() = %v", i, when)
				}
			}
			if len(ticker.C) != 0 || log.String() != "" {
				t.Errorf("%d ticks, and the log says %q", len(ticker.C), log.String())
			}
		}
	}
	inRealTime(t, test(20*time.Millisecond))
	inFakeTime(t, test(100*365*24*time.Hour))
}

func TestDelaysAtLevelBoundariesFireAsFromASortedList(t *testing.T) {
	for _, offset := range []time.Duration{0, 1<<24 - 1} {
		inFakeTime(t, func(t *testing.T, open opener) {
			l := open()
			pass(offset)
			w := newStopwatch()
			var delays []time.Duration
			for bit := 62; bit >= 0; bit-- {
				delays = append(delays, 1<<bit+1, 1<<bit, 1<<bit-1)
			}
			for _, d := range delays {
				l.AfterFunc(d, w.record)
			}
			pass(1<<62 + 1)
			slices.Sort(delays)
			w.want(t, delays...)
		})
	}
}

func TestStalledReactorLeavesNoLag(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, w := open(), newStopwatch()
		l.AfterFunc(50*time.Millisecond, w.record)
		l.AfterFunc(time.Second, w.record)
		l.AfterFunc(0, func() { time.Sleep(500 * time.Millisecond) }, Inline())
		pass(time.Hour)
		if got := w.times(); len(got) != 2 || got[0] > 501*time.Millisecond || got[1] != time.Second {
			t.Errorf("fired at %v, want 500ms and 1s", got)
		}
	})
}

func TestWallClockStepDoesNotMoveATimer(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		inFakeTime(t, func(t *testing.T, open opener) {
			var offset atomic.Int64
			l := open(func(c *config) error {
				c.WallNow = func() time.Time { return time.Now().Add(time.Duration(offset.Load())) }
				return nil
			})
			w := newStopwatch()
			l.AfterFunc(10*time.Second, w.record)
			pass(time.Second)
			offset.Store(int64(step))
			l.AfterFunc(time.Second, w.record) // the reactor looks round after the step
			pass(2 * time.Hour)
			w.want(t, 2*time.Second, 10*time.Second)
		})
	}
}

func TestResetReplacesThePendingArming(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, w := open(), newStopwatch()
		later, sooner := l.AfterFunc(time.Second, w.record), l.AfterFunc(time.Hour, w.record)
		pass(time.Second - 1)
		if !later.Reset(time.Minute+1) || !sooner.Reset(time.Second+1) {
			t.Error("Reset of a pending timer reported false")
		}
		pass(2*time.Hour - time.Second + 1)
		if later.Reset(time.Hour) {
			t.Error("Reset of a fired timer reported true")
		}
		pass(24 * time.Hour)
		w.want(t, 2*time.Second, 61*time.Second, 3*time.Hour)
	})
}

func TestResetAtTakesADeadlineAndZeroDisarms(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		w := newStopwatch()
		var timer Timer
		timer.Init(open(), w)
		if timer.ResetAt(w.start.Add(time.Minute)) || !timer.ResetAt(w.start.Add(time.Second)) {
			t.Error("want false from the first ResetAt and true from the second")
		}
		pass(time.Hour)
		timer.ResetAt(time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC))
		pass(time.Hour)
		timer.Reset(time.Second)
		if !timer.ResetAt(time.Time{}) || timer.ResetAt(time.Time{}) {
			t.Error("want true from the first zero time and false from the second")
		}
		pass(time.Hour)
		w.want(t, time.Second, time.Hour)
	})
}

func TestWhenIsTheDeadlineOnlyWhilePending(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		l := open()
		inside := make(chan time.Time, 1)
		var timer Timer
		timer.Init(l, handlerFunc(func(timer *Timer) { inside <- timer.When() }))
		want := func(state string, got, want time.Time) {
			t.Helper()
			if !got.Equal(want) {
				t.Errorf("%s: When() = %v, want %v", state, got, want)
			}
		}
		want("after Init", timer.When(), time.Time{})
		at := time.Now().Add(time.Hour)
		timer.ResetAt(at)
		want("pending", timer.When(), at)
		timer.Stop()
		want("stopped", timer.When(), time.Time{})
		timer.Reset(0)
		want("running", receive(t, "the callback", inside), time.Time{})
		timer.Reset(time.Hour)
		_ = l.Close()
		want("closed", timer.When(), time.Time{})
	})
}

func TestHandlerIsToldWhichTimerFired(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		l, fired := open(), make(chan *Timer, 2)
		var read, write Timer
		handler := handlerFunc(func(timer *Timer) { fired <- timer })
		read.Init(l, handler)
		write.Init(l, handler)
		if pending := l.Stats().Pending; pending != 0 {
			t.Errorf("Init armed %d timers", pending)
		}
		for _, timer := range []*Timer{&write, &read} {
			timer.Reset(time.Millisecond)
			if receive(t, "the callback", fired) != timer {
				t.Error("the handler was given the other timer")
			}
		}
	})
}

func TestTimerNeverOverlapsItself(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		w := newStopwatch()
		var timer Timer
		timer.Init(open(), handlerFunc(func(timer *Timer) {
			w.record()
			if len(w.times()) < 3 {
				timer.Reset(time.Second)
			}
			time.Sleep(time.Minute)
		}))
		timer.Reset(0)
		pass(time.Hour)
		w.want(t, 0, time.Minute, 2*time.Minute)
	})
}

func TestMethodsAreSafeFromAnyCallback(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inBothTimes(t, func(t *testing.T, open opener) {
			l := open()
			var done sync.WaitGroup
			done.Add(2)
			var timer Timer
			timer.Init(l, handlerFunc(func(timer *Timer) {
				defer done.Done()
				if timer.Stop() || timer.Reset(time.Hour) || timer.When().IsZero() || !timer.Stop() {
					t.Error("a timer must be unarmed in its own callback, and able to be armed there")
				}
				if stopped, err := l.AfterFunc(time.Hour, doNothing).StopWait(t.Context()); !stopped || err != nil {
					t.Errorf("StopWait of another timer = %v, %v", stopped, err)
				}
				if running := l.Stats().Running; running != 1 {
					t.Errorf("Running = %d in a callback", running)
				}
				l.AfterFunc(0, done.Done, opts...)
			}), opts...)
			timer.Reset(0)
			done.Wait()
		})
	})
}
