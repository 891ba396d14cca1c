package loop

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"path"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func holdTheReactor() { time.Sleep(3 * time.Second) }

func TestStallIsVisibleWhileItLasts(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var log logBook
		l := open(log.option())
		l.AfterFunc(0, holdTheReactor, Inline())
		for i := range time.Duration(2000) {
			l.AfterFunc((i+1)*time.Millisecond, doNothing)
		}
		l.AfterFunc(time.Microsecond, doNothing).Stop()
		l.AfterFunc(time.Microsecond, doNothing).Reset(time.Hour)

		pass(time.Second)
		if stats := l.Stats(); stats.Queued != 1000 || stats.Overdue != 999*time.Millisecond {
			t.Errorf("Queued = %d and Overdue = %v, want 1000 and 999ms", stats.Queued, stats.Overdue)
		}
		if stats := l.Stats(); stats.Stalls != 1 || !strings.HasSuffix(stats.BlockedBy, "loop.holdTheReactor") || stats.BlockedFor != time.Second {
			t.Errorf("%d stalls, blocked by %q for %v", stats.Stalls, stats.BlockedBy, stats.BlockedFor)
		}
		if log.count("level=WARN") != 1 || log.count("loop.holdTheReactor") != 1 {
			t.Errorf("want one warning that names the callback: %s", &log)
		}
		pass(2 * time.Second)
		if stats := l.Stats(); stats.Queued != 0 || stats.Overdue != 0 || stats.Fired != 2001 || stats.Stalls != 1 || stats.BlockedBy != "" || stats.BlockedFor != 0 {
			t.Errorf("after the stall: %+v", stats)
		}
	})
}

func TestStallIsVisibleWhenOnlyAJobIsWaiting(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open(withoutLog)
		jobMust(l.Every(time.Second, func(context.Context) error { return nil }))
		l.AfterFunc(0, holdTheReactor, Inline())
		pass(2500 * time.Millisecond)
		if stats := l.Stats(); stats.Overdue != 1500*time.Millisecond || !strings.HasSuffix(stats.BlockedBy, "holdTheReactor") {
			t.Errorf("Overdue = %v, blocked by %q", stats.Overdue, stats.BlockedBy)
		}
		pass(time.Second)
	})
}

func TestStallIsLoggedInRealTime(t *testing.T) {
	t.Parallel()
	inRealTime(t, func(t *testing.T, open opener) {
		t.Parallel()
		var log logBook
		l := open(log.option())
		blockCallback(t, l, Inline())
		l.AfterFunc(time.Millisecond, doNothing)
		eventually(t, "the warning", func() bool { return log.count("blocking the reactor") == 1 })
		eventually(t, "Overdue to grow", func() bool { return l.Stats().Overdue > stallSeen })
	})
}

const stallSeen = 400 * time.Millisecond

func TestShortInlineCallbacksAreNoStall(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var log logBook
		l := open(log.option())
		for i := range time.Duration(20) {
			l.AfterFunc(i*450*time.Millisecond, func() { time.Sleep(stallSeen) }, Inline())
		}
		pass(time.Hour)
		if log.String() != "" || l.Stats().Wakeups != 20 || l.Stats().Stalls != 0 {
			t.Errorf("%d wake-ups, and the log says %q", l.Stats().Wakeups, &log)
		}
	})
}

func TestOverdueCountsTimersThatWaitForAWorkerOrThemselves(t *testing.T) {
	for _, workers := range []int{1, 2} {
		inFakeTime(t, func(t *testing.T, open opener) {
			l := open(WithWorkers(workers), withoutLog)
			blocked, _ := blockCallback(t, l)
			blocked.Reset(time.Second)
			pass(time.Minute)
			if l.Stats().Overdue != 59*time.Second || l.Stats().Queued != 1 {
				t.Errorf("%d workers: %+v", workers, l.Stats())
			}
		})
	}
}

func TestStatsNameTheWorkerCallbackThatTimersWaitFor(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open(WithWorkers(3), withoutLog)
		want := func(name string, running time.Duration) {
			t.Helper()
			pass(time.Second)
			if stats := l.Stats(); path.Base(stats.BlockedBy) != path.Base(name) || stats.BlockedFor != running {
				t.Errorf("blocked by %q for %v, want %q for %v", stats.BlockedBy, stats.BlockedFor, name, running)
			}
		}
		l.AfterFunc(0, outlastShutdown)
		want("", 0) // it holds up nothing

		var second Timer
		second.Init(l, slowHandler{})
		second.Reset(0)
		want("", 0)
		second.Reset(0)
		want("loop.slowHandler", 2*time.Second)
		second.Stop()

		blockCallback(t, l)
		l.AfterFunc(0, doNothing)
		want("loop.outlastShutdown", 4*time.Second)
		pass(time.Minute)
	})
}

func outlastShutdown() { time.Sleep(time.Minute) }

type slowHandler struct{}

func (slowHandler) OnTimer(*Timer) { outlastShutdown() }

func TestShutdownErrorNamesWhatIsStillRunning(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		l.AfterFunc(0, outlastShutdown)
		l.IdleFunc(time.Millisecond, outlastShutdown)
		var embedded Timer
		embedded.Init(l, slowHandler{})
		embedded.Reset(0)
		if _, err := l.Every(time.Hour, func(context.Context) error { outlastShutdown(); return nil }, Name("backup"), RunAtStart()); err != nil {
			t.Fatal(err)
		}
		pass(time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := l.Shutdown(ctx)
		for _, want := range []string{"loop.outlastShutdown (2 times)", "loop.slowHandler", "backup"} {
			if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), want) {
				t.Errorf("Shutdown = %v, want it to name %s", err, want)
			}
		}
		pass(time.Minute)
	})
}

// slowLog takes half a second for each record.
type slowLog struct{ written atomic.Int64 }

func (s *slowLog) Write(p []byte) (int, error) {
	time.Sleep(500 * time.Millisecond)
	s.written.Add(1)
	return len(p), nil
}

func TestReportingAnInlinePanicDelaysNoTimer(t *testing.T) {
	for name, report := range map[string]func(*slowLog) Option{
		"logger":  func(s *slowLog) Option { return WithLogger(slog.New(slog.NewTextHandler(s, nil))) },
		"handler": func(s *slowLog) Option { return WithPanicHandler(func(*PanicError) { _, _ = s.Write(nil) }) },
	} {
		for _, failure := range callbackFailures {
			inFakeTime(t, func(t *testing.T, open opener) {
				var slow slowLog
				l := open(report(&slow))
				l.AfterFunc(0, failure.fail, Inline())
				if took := mustFireAfter(t, l, time.Millisecond, Inline()); took != time.Millisecond {
					t.Errorf("a slow %s made a 1 ms timer take %v", name, took)
				}
				if err := l.Shutdown(t.Context()); err != nil || slow.written.Load() != 1 {
					t.Errorf("Shutdown = %v, and did not wait for the %s", err, name)
				}
			})
		}
	}
}

// The backlog never ends by itself, so the timer fires only if it is given a turn.
func TestEndlessBacklogOnOneProcessorStarvesNoTimer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if runtime.GOARCH == "wasm" {
		t.Skip("the clock is too coarse for time slices")
	}
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inRealTime(t, func(t *testing.T, open opener) {
			l, timers := open(), make([]Timer, 100)
			var runs atomic.Int64
			for i := range timers {
				timers[i].Init(l, handlerFunc(func(timer *Timer) { runs.Add(1); timer.Reset(0) }), opts...)
				timers[i].Reset(0)
			}
			mustFireAfter(t, l, time.Millisecond)
			mustFireAfter(t, l, time.Millisecond, Inline())
			before := runs.Load()
			eventually(t, "the backlog to go on", func() bool { return runs.Load() > before+1000 })
		})
	})
}

// labelsOfCaller finds the calling goroutine in a profile, by this function's name.
func labelsOfCaller() string {
	var profile bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(record, "loop.labelsOfCaller") {
			_, labels, _ := strings.Cut(record, "# labels: ")
			labels, _, _ = strings.Cut(labels, "\n")
			return labels
		}
	}
	return "not found"
}

func TestCallbacksInheritNoProfilerLabels(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inRealTime(t, func(t *testing.T, open opener) {
			pprof.Do(t.Context(), pprof.Labels("request", "first"), func(context.Context) {
				if own := labelsOfCaller(); !strings.Contains(own, "first") {
					t.Fatalf("the test's own labels are %q", own)
				}
				l, seen := open(), make(chan string, 1)
				for _, d := range []time.Duration{0, time.Millisecond} {
					l.AfterFunc(d, func() { seen <- labelsOfCaller() }, opts...)
					if labels := receive(t, "the callback", seen); labels != "" {
						t.Errorf("a callback after %v has the labels %s", d, labels)
					}
				}
			})
		})
	})
}
