package loop

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var withoutLog = WithLogger(slog.New(slog.DiscardHandler))

func TestExpiredTimerIsPendingUntilItsCallbackStarts(t *testing.T) {
	ways := map[string]func(*Timer) bool{
		"Stop":  (*Timer).Stop,
		"Reset": func(timer *Timer) bool { return timer.Reset(time.Hour) },
		"StopWait": func(timer *Timer) bool {
			stopped, err := timer.StopWait(context.Background())
			return stopped && err == nil
		},
	}
	for name, end := range ways {
		t.Run(name, func(t *testing.T) {
			inBothTimes(t, func(t *testing.T, open opener) {
				l, w := open(WithWorkers(1), withoutLog), newStopwatch()
				_, release := blockCallback(t, l)
				timer := l.AfterFunc(time.Millisecond, w.record)
				eventually(t, "the timer to expire", func() bool { return l.Stats().Queued == 1 })
				if timer.When().IsZero() || !end(timer) {
					t.Error("a timer that waits for a worker is not pending")
				}
				release()
				mustFireAfter(t, l, time.Millisecond) // it is behind the other in the queue
				w.want(t)
			})
		})
	}
}

func TestStopAndResetDoNotWaitForTheCallback(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		l := open()
		timer, release := blockCallback(t, l)
		expireAgain := func() {
			if timer.Reset(0) {
				t.Error("Reset of a running, unarmed timer reported true")
			}
			mustFireAfter(t, l, time.Millisecond)
		}
		expireAgain()
		if !timer.Stop() || timer.Stop() {
			t.Error("want one true from Stop of a timer that waits for its own callback")
		}
		expireAgain()
		if !timer.Reset(time.Hour) {
			t.Error("Reset of a timer that waits for its own callback reported false")
		}
		release()
		mustFireAfter(t, l, time.Millisecond)
		if stats := l.Stats(); stats.Fired != 4 || stats.Pending != 1 {
			t.Errorf("Fired = %d, Pending = %d; want 4 and 1", stats.Fired, stats.Pending)
		}
	})
}

func TestStopRacingWithExpiryIsTruthful(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inRealTime(t, func(t *testing.T, open opener) {
			const rounds = 200
			size := scaled(500)
			l := open()
			endings := make([]atomic.Int32, rounds*size)
			for round := range rounds {
				mine, timers := endings[round*size:][:size], make([]*Timer, size)
				start := time.Now().Add(200 * time.Microsecond)
				untilDue := func(i int) time.Duration { return time.Until(start) + time.Duration(i)*time.Microsecond }
				for i := range timers {
					timers[i] = l.AfterFunc(untilDue(i), func() { mine[i].Add(1) }, opts...)
				}
				// Each round stops its timers a little longer after their deadlines than the last.
				lag := time.Duration(round) * 100 * time.Nanosecond
				for i, timer := range timers {
					for untilDue(i)+lag > 0 {
						runtime.Gosched()
					}
					if timer.Stop() {
						mine[i].Add(1)
					}
				}
			}
			if err := l.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}
			for i := range endings {
				if n := endings[i].Load(); n != 1 {
					t.Fatalf("arming %d ended %d times", i, n)
				}
			}
			t.Logf("%d of %d ran", l.Stats().Fired, len(endings))
		})
	})
}

func TestEveryArmingEndsExactlyOnceUnderContention(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inRealTime(t, func(t *testing.T, open opener) {
			l := open()
			var timers [8]struct {
				Timer
				unended, inside atomic.Int64
			}
			for i := range timers {
				c := &timers[i]
				c.Init(l, handlerFunc(func(*Timer) {
					if c.inside.Add(1) != 1 {
						t.Error("a callback overlapped itself")
					}
					runtime.Gosched()
					c.inside.Add(-1)
					c.unended.Add(-1)
				}), opts...)
			}
			var callers sync.WaitGroup
			for seed := range uint64(4) {
				callers.Go(func() {
					rng := rand.New(rand.NewPCG(seed, 0))
					for range 10_000 {
						c, ended := &timers[rng.IntN(len(timers))], false
						switch rng.IntN(8) {
						case 0:
							ended = c.Stop()
						case 1:
							ended, _ = c.StopWait(t.Context())
						case 2:
							runtime.Gosched()
						default:
							c.unended.Add(1)
							ended = c.Reset(time.Duration(rng.Int64N(1 << rng.IntN(18))))
						}
						if ended {
							c.unended.Add(-1)
						}
					}
				})
			}
			callers.Wait()
			eventually(t, "the last timers", func() bool { s := l.Stats(); return s.Pending+s.Running == 0 })
			for i := range timers {
				if n := timers[i].unended.Load(); n != 0 {
					t.Errorf("timer %d: armings less endings = %d", i, n)
				}
			}
		})
	})
}

func TestOneStopIsEnoughWhereverTheTimerHasMoved(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, rng := open(), rand.New(rand.NewPCG(3, 4))
		timers := make([]struct {
			Timer
			due time.Time // zero while unarmed
		}, scaled(20_000))
		arm := func(i int) bool {
			d := 1 + time.Duration(rng.Int64N(int64(time.Second)))
			timers[i].due = time.Now().Add(d)
			return timers[i].Reset(d)
		}
		var mu sync.Mutex
		for i := range timers {
			timers[i].Init(l, handlerFunc(func(*Timer) {
				mu.Lock()
				defer mu.Unlock()
				if !timers[i].due.Equal(time.Now()) {
					t.Errorf("timer %d fired at %v, want %v", i, time.Now(), timers[i].due)
				}
				timers[i].due = time.Time{}
			}), Inline())
			arm(i)
		}
		for range 200 {
			pass(5 * time.Millisecond)
			mu.Lock()
			for range 100 {
				i := rng.IntN(len(timers))
				pending := !timers[i].due.IsZero()
				if rng.IntN(2) == 0 {
					if arm(i) != pending {
						t.Errorf("Reset of timer %d did not report %v", i, pending)
					}
					continue
				}
				timers[i].due = time.Time{}
				if timers[i].Stop() != pending {
					t.Errorf("Stop of timer %d did not report %v", i, pending)
				}
			}
			mu.Unlock()
		}
		pass(time.Hour)
		for i := range timers {
			if !timers[i].due.IsZero() {
				t.Fatalf("timer %d was lost", i)
			}
		}
	})
}

func TestStopWaitWaitsForTheCallbackAndUndoesItsReset(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		for _, again := range []time.Duration{0, time.Hour} {
			inFakeTime(t, func(t *testing.T, open opener) {
				w, returned := newStopwatch(), newStopwatch()
				var timer Timer
				timer.Init(open(), handlerFunc(func(timer *Timer) {
					w.record()
					time.Sleep(2 * time.Second)
					timer.Reset(again)
					time.Sleep(time.Second)
				}), opts...)
				timer.Reset(0)
				pass(time.Second)
				var stops atomic.Int64
				for range 2 {
					go func() {
						stopped, err := timer.StopWait(t.Context())
						if err != nil {
							t.Error(err)
						}
						if stopped {
							stops.Add(1)
						}
						returned.record()
					}()
				}
				pass(24 * time.Hour)
				w.want(t, 0)
				returned.want(t, 3*time.Second, 3*time.Second)
				if stops.Load() != 1 {
					t.Errorf("%d waiters reported the one arming", stops.Load())
				}
			})
		}
	})
}

func TestStopWaitWaitsAlsoAfterClose(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, w := open(), newStopwatch()
		timer := l.AfterFunc(0, func() { time.Sleep(time.Minute) })
		pass(0)
		timer.Reset(0)
		pass(0)
		_ = l.Close()
		for range 2 {
			if stopped, err := timer.StopWait(t.Context()); stopped || err != nil {
				t.Errorf("StopWait = %v, %v; want false, nil", stopped, err)
			}
			w.record()
		}
		w.want(t, time.Minute, time.Minute)
	})
}

func TestStopWaitFromItsOwnCallbackWaitsForTheContext(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inFakeTime(t, func(t *testing.T, open opener) {
			w := newStopwatch()
			var timer Timer
			timer.Init(open(), handlerFunc(func(timer *Timer) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				timer.Reset(time.Second)
				if stopped, err := timer.StopWait(ctx); !stopped || !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("StopWait = %v, %v; want true and the context's error", stopped, err)
				}
				w.record()
			}), opts...)
			timer.Reset(0)
			pass(time.Hour)
			w.want(t, time.Minute)
		})
	})
}

func TestAbandonedStopWaitLeavesLaterArmingsAlone(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		timer, release := blockCallback(t, l)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if stopped, err := timer.StopWait(ctx); stopped || !errors.Is(err, context.Canceled) {
			t.Errorf("StopWait = %v, %v; want false and the context's error", stopped, err)
		}
		timer.Reset(time.Hour)
		release()
		pass(0)
		if stopped, err := timer.StopWait(ctx); !stopped || err != nil {
			t.Errorf("with nothing to wait for, StopWait = %v, %v; want true, nil", stopped, err)
		}
	})
}
