package loop

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestBlockedCallbacksHoldUpNoOther(t *testing.T) {
	start := func(t *testing.T, l *Loop, n int) *stopwatch {
		w := newStopwatch()
		for range n {
			l.AfterFunc(time.Until(w.start.Add(10*time.Millisecond)), func() { w.record(); <-t.Context().Done() })
		}
		eventually(t, "every callback to start", func() bool { return len(w.times()) == n })
		return w
	}
	for _, n := range []int{10, 1000} {
		inRealTime(t, func(t *testing.T, open opener) {
			t.Logf("the last of %d started %v late", n, slices.Max(start(t, open(), n).times())-10*time.Millisecond)
		})
		inFakeTime(t, func(t *testing.T, open opener) {
			start(t, open(), n).want(t, slices.Repeat([]time.Duration{10 * time.Millisecond}, n)...)
		})
	}
}

func TestCallbacksThatWaitForOtherTimersAllFinish(t *testing.T) {
	const n, wait = 5000, 20 * time.Millisecond
	inBothTimes(t, func(t *testing.T, open opener) {
		var log logBook
		l, w := open(log.option()), newStopwatch()
		var started atomic.Int64
		allStarted := make(chan struct{})
		for range n {
			l.AfterFunc(wait, func() {
				if started.Add(1) == n {
					close(allStarted)
				}
				<-allStarted
				fired := make(chan struct{})
				l.AfterFunc(wait, func() { close(fired) })
				<-fired
				w.record()
			})
		}
		eventually(t, "every callback to finish", func() bool { return len(w.times()) == n })
		if last := slices.Max(w.times()); l.engine.Fake() && last != 2*wait || log.String() != "" {
			t.Errorf("the last finished after %v, and the log says %q", last, &log)
		}
	})
}

func TestJobsThatBlockAllStart(t *testing.T) {
	const n = 5000
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		for range n {
			jobMust(l.Every(time.Second, func(ctx context.Context) error { <-ctx.Done(); return nil }))
		}
		pass(time.Second)
		if stats := l.Stats(); stats.Running != n || stats.Queued != 0 {
			t.Errorf("Stats = %+v", stats)
		}
	})
}

func TestQuickCallbacksShareAFewWorkers(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		n := int64(scaled(100_000))
		l, due := open(), time.Now().Add(50*time.Millisecond)
		var ran, crowded atomic.Int64
		for range n {
			l.AfterFunc(time.Until(due), func() {
				if ran.Add(1)%1000 == 0 && l.Stats().Workers > 100+4*runtime.GOMAXPROCS(0) {
					crowded.Add(1)
				}
			})
		}
		eventually(t, "every callback to run", func() bool { return ran.Load() == n })
		if crowded.Load() > n/1000/2 {
			t.Errorf("%d of %d samples saw over a hundred workers", crowded.Load(), n/1000)
		}
	})
}

func TestAtTheWorkerLimitTimersWaitInOrderAndTheReactorGoesOn(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		const n = 2000
		var log logBook
		l := open(WithWorkers(1), log.option())
		_, release := blockCallback(t, l)
		_, resume := blockCallback(t, l, Inline()) // so that none expires before an earlier one is armed
		order, start := make(chan int, n), time.Now().Add(20*time.Millisecond)
		deadlines, timers := make([]time.Time, n), make([]Timer, n)
		for i := range timers {
			timers[i].Init(l, handlerFunc(func(*Timer) { order <- i }))
			timers[i].ResetAt(start.Add(time.Duration(i*769%n) * time.Microsecond))
			deadlines[i] = timers[i].When()
		}
		resume()
		eventually(t, "every timer to expire", func() bool { return l.Stats().Queued == n })
		for range n / 32 { // Queued counts what the reactor has yet to reach; each of these is a pass
			mustFireAfter(t, l, 1, Inline())
		}
		mustFireAfter(t, l, time.Millisecond, Inline())
		eventually(t, "the warning", func() bool { return log.count("worker limit reached") > 0 })
		release()
		var last time.Time
		for range n {
			when := deadlines[receive(t, "a waiting timer", order)]
			if when.Before(last) {
				t.Fatalf("a timer ran after one that was due %v later", last.Sub(when))
			}
			last = when
		}
	})
}

func TestMoreDueWorkThanWorkersIsAllDoneWithFewWarnings(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const workers, n = 4, 4000
		var (
			log          logBook
			inside, done atomic.Int64
		)
		l := open(WithWorkers(workers), log.option())
		for i := range time.Duration(n) { // ten times what the workers can do
			l.AfterFunc(i*2500*time.Microsecond, func() {
				if now := inside.Add(1); now > workers {
					t.Errorf("%d callbacks at once", now)
				}
				time.Sleep(100 * time.Millisecond)
				inside.Add(-1)
				done.Add(1)
			})
		}
		pass(101 * time.Second)
		if done.Load() != n {
			t.Errorf("%d of %d ran in the time that busy workers need", done.Load(), n)
		}
		if warnings := log.count("level=WARN"); warnings < 2 || warnings > 11 {
			t.Errorf("%d warnings in 100 s of overload", warnings)
		}
		if took := mustFireAfter(t, l, time.Second); took != time.Second {
			t.Errorf("after the overload a 1 s timer took %v", took)
		}
	})
}

func TestIdleWorkersGoAway(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		l := open()
		var releases []func()
		for range 50 {
			_, release := blockCallback(t, l)
			releases = append(releases, release)
		}
		if workers := l.Stats().Workers; workers < 50 {
			t.Errorf("Workers = %d with 50 callbacks blocked", workers)
		}
		for _, release := range releases {
			release()
		}
		eventually(t, "the workers to go", func() bool { return l.Stats().Workers == 0 })
	})
}

func failByPanic()  { panic(io.ErrUnexpectedEOF) }
func failByGoexit() { runtime.Goexit() }

var callbackFailures = []struct {
	name, message string
	fail          func()
}{
	{"failByPanic", "unexpected EOF", failByPanic},
	{"failByGoexit", "called runtime.Goexit", failByGoexit},
}

func TestPanicOrGoexitIsLoggedAndCountedAndTheLoopGoesOn(t *testing.T) {
	for _, failure := range callbackFailures {
		t.Run(failure.name, func(t *testing.T) {
			onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
				inBothTimes(t, func(t *testing.T, open opener) {
					var (
						log   logBook
						runs  atomic.Int64
						timer Timer
					)
					l := open(WithWorkers(1), log.option())
					timer.Init(l, handlerFunc(func(timer *Timer) {
						if runs.Add(1) < 3 {
							timer.Reset(0)
						}
						failure.fail()
					}), opts...)
					timer.Reset(0)
					eventually(t, "three failures", func() bool { return log.count("level=ERROR") == 3 })
					mustFireAfter(t, l, time.Millisecond, opts...)
					if l.Stats().Panics != 3 || log.count(failure.message) != 3 || log.count("loop."+failure.name) != 3 {
						t.Errorf("Panics = %d; want 3, each logged with its cause and stack:\n%s", l.Stats().Panics, &log)
					}
				})
			})
		})
	}
}

func TestPanicHandlerReplacesTheLog(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inBothTimes(t, func(t *testing.T, open opener) {
			var log logBook
			handed := make(chan *PanicError, 1)
			l := open(log.option(), WithPanicHandler(func(p *PanicError) { handed <- p }))
			for _, failure := range callbackFailures {
				l.AfterFunc(0, failure.fail, opts...)
				p := receive(t, "the handler", handed)
				if !strings.Contains(p.Error(), failure.message) || !strings.Contains(string(p.Stack), failure.name) {
					t.Errorf("handed %v with the stack\n%s", p, p.Stack)
				}
				if errors.Is(p, io.ErrUnexpectedEOF) != (p.Value != nil) {
					t.Errorf("%v unwraps to %v", p, p.Unwrap())
				}
			}
			if l.Stats().Panics != 2 || log.String() != "" {
				t.Errorf("Panics = %d, log %q", l.Stats().Panics, &log)
			}
		})
	})
}
