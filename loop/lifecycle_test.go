package loop

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var waysToEndALoop = map[string]func(*Loop) error{
	"Close":    (*Loop).Close,
	"Shutdown": func(l *Loop) error { return l.Shutdown(context.Background()) },
}

func TestNewInABubbleFiresExactlyOnWheel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := New(WithSlack(time.Second), WithSpin(time.Second))
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		if l.Backend() != Wheel {
			t.Errorf("Backend() = %v", l.Backend())
		}
		w := newStopwatch()
		delays := []time.Duration{0, 1, time.Hour, time.Hour + 1, time.Hour + time.Microsecond, 1000 * time.Hour}
		for _, d := range delays {
			l.AfterFunc(d, w.record)
		}
		pass(1000 * time.Hour)
		w.want(t, delays...)
	})
}

func TestEpollInABubbleIsUnsupported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := New(WithBackend(Epoll)); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("New = %v, want ErrUnsupported", err)
		}
	})
}

func TestClosedLoopStartsNothingAndArmsNothing(t *testing.T) {
	for name, end := range waysToEndALoop {
		t.Run(name, func(t *testing.T) {
			inBothTimes(t, func(t *testing.T, open opener) {
				l, w := open(), newStopwatch()
				timers := []*Timer{l.AfterFunc(time.Hour, w.record), l.AfterFunc(time.Hour, w.record, Inline())}
				if hasEnded(l.Done()) {
					t.Error("Done is closed on a running loop")
				}
				if err := errors.Join(end(l), end(l), l.Close()); err != nil || !hasEnded(l.Done()) {
					t.Errorf("error %v; Done closed: %v", err, hasEnded(l.Done()))
				}
				timers = append(timers, l.AfterFunc(0, w.record), l.AfterFunc(0, w.record, Inline()))
				for i, timer := range timers {
					if timer.Stop() || timer.Reset(0) || timer.Reset(0) || !timer.When().IsZero() {
						t.Errorf("timer %d is pending on a closed loop", i)
					}
				}
				if err := l.Sleep(t.Context(), time.Hour); !errors.Is(err, ErrClosed) {
					t.Errorf("Sleep = %v, want ErrClosed", err)
				}
				time.Sleep(5 * time.Millisecond)
				w.want(t)
				if pending := l.Stats().Pending; pending != 0 {
					t.Errorf("Pending = %d", pending)
				}
			})
		})
	}
}

func TestCloseDoesNotWaitAndDropsWhatIsQueued(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inBothTimes(t, func(t *testing.T, open opener) {
			l, w := open(WithWorkers(1), withoutLog), newStopwatch()
			blocked, release := blockCallback(t, l, opts...)
			blocked.Reset(0)
			l.AfterFunc(0, w.record, opts...)
			time.Sleep(2 * time.Millisecond)
			if err := l.Close(); err != nil {
				t.Error(err)
			}
			release()
			if err := l.Shutdown(t.Context()); err != nil || l.Stats().Fired != 1 {
				t.Errorf("Shutdown = %v, Fired = %d", err, l.Stats().Fired)
			}
			w.want(t)
		})
	})
}

func TestCloseMayBeCalledFromACallback(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inBothTimes(t, func(t *testing.T, open opener) {
			l, closed := open(), make(chan error, 1)
			l.AfterFunc(0, func() { closed <- l.Close() }, opts...)
			if err := receive(t, "Close to return", closed); err != nil || !hasEnded(l.Done()) {
				t.Errorf("Close = %v; Done closed: %v", err, hasEnded(l.Done()))
			}
		})
	})
}

func TestShutdownLetsCallbacksFinishWithTheirSleepsAndTickers(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, w := open(), newStopwatch()
		l.AfterFunc(0, func() {
			if err := l.Sleep(t.Context(), time.Minute); err != nil {
				t.Errorf("Sleep = %v", err)
			}
			select {
			case <-l.NewTicker(time.Minute).C:
			case <-l.Done():
			}
			l.AfterFunc(0, w.record)
		})
		l.AfterFunc(2*time.Second, w.record)
		l.AfterFunc(2*time.Second, w.record, Inline())
		pass(time.Second)
		if err := l.Shutdown(t.Context()); err != nil || time.Since(w.start) != 2*time.Minute {
			t.Errorf("Shutdown = %v after %v, want nil after 2m", err, time.Since(w.start))
		}
		w.want(t)
	})
}

func TestShutdownClosesWhenItsContextEnds(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inBothTimes(t, func(t *testing.T, open opener) {
			l := open()
			blockCallback(t, l, opts...)
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			defer cancel()
			if err := l.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) || !hasEnded(l.Done()) {
				t.Errorf("Shutdown = %v; Done closed: %v", err, hasEnded(l.Done()))
			}
		})
	})
}

func TestShutdownFromACallbackWaitsForTheContext(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inFakeTime(t, func(t *testing.T, open opener) {
			l, w := open(), newStopwatch()
			l.AfterFunc(0, func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if err := l.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("Shutdown = %v", err)
				}
				w.record()
			}, opts...)
			pass(time.Hour)
			w.want(t, time.Minute)
		})
	})
}

func TestNoCallbackOutlastsAShutdownThatRacesWithArming(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		for range 100 {
			var (
				log     logBook
				over    atomic.Bool
				callers sync.WaitGroup
			)
			l := open(log.option())
			callback := func() {
				runtime.Gosched()
				if over.Load() {
					t.Error("a callback was running after Shutdown returned")
				}
			}
			for _, opts := range [][]TimerOption{nil, {Inline()}} {
				callers.Go(func() {
					for i := range time.Duration(200) {
						l.AfterFunc(i%8*time.Microsecond, callback, opts...)
						runtime.Gosched()
					}
				})
			}
			mustFireAfter(t, l, 0)
			callers.Go(func() { _ = l.Close() })
			err := l.Shutdown(t.Context())
			over.Store(true)
			callers.Wait()
			if stats := l.Stats(); err != nil || stats.Pending != 0 || stats.Running != 0 || log.String() != "" {
				t.Fatalf("Shutdown = %v, Stats = %+v, log %q", err, stats, log.String())
			}
		}
	})
}

func TestNoGoroutineIsLeftOnceCallbacksReturn(t *testing.T) {
	for name, end := range waysToEndALoop {
		t.Run(name, func(t *testing.T) {
			inRealTime(t, func(t *testing.T, open opener) {
				before := runtime.NumGoroutine()
				for range 20 { // more than could be hidden by those of earlier tests ending
					l := open()
					l.AfterFunc(time.Hour, doNothing)
					l.AfterFunc(0, func() { time.Sleep(2 * time.Millisecond) })
					mustFireAfter(t, l, 0)
					if err := end(l); err != nil {
						t.Fatal(err)
					}
				}
				eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= before })
			})
		})
	}
}
