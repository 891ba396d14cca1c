package loop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestJobOverlapPolicies(t *testing.T) {
	for name, c := range map[string]struct {
		opts              []JobOption
		starts, scheduled string
		skipped           uint64
	}{
		"skip":     {nil, "10s 40s 1m10s", "10s 40s 1m10s", 4},
		"keep one": {[]JobOption{KeepOneWaiting()}, "10s 36s 1m2s", "10s 20s 40s", 3},
		"two":      {[]JobOption{AllowOverlap(2)}, "10s 20s 40s 50s 1m10s", "10s 20s 40s 50s 1m10s", 2},
	} {
		t.Run(name, func(t *testing.T) {
			jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
				l, tr := open(), newJobTrace()
				add(l, 10*time.Second, tr.work(26*time.Second), c.opts...)
				pass(75 * time.Second)
				tr.wantStarts(t, c.starts)
				tr.wantScheduled(t, c.scheduled)
				jobWantCounts(t, l, c.skipped, 0)
			})
		})
	}
}

func TestJobGuardCoversTheQueue(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(WithWorkers(1), new(logBook).option()), newJobTrace()
		l.AfterFunc(0, func() { time.Sleep(5500 * time.Millisecond) })
		j := add(l, time.Second, tr.work(10*time.Second))
		pass(5 * time.Second)
		if s := l.Stats(); s.Pending != 1 || s.Queued != 1 || s.Skipped != 4 || !errors.Is(j.RunNow(), ErrBusy) {
			t.Errorf("behind a busy worker: %+v", s)
		}
		pass(time.Second)
		if late := l.Stats().Lateness.Sum; late != 4500*time.Millisecond {
			t.Errorf("lateness is %v, want the time since the run was due", late)
		}
		for range 19 {
			pass(time.Second)
			if s := l.Stats(); s.Queued+s.Running != 1 || s.Pending != 1 {
				t.Fatalf("want one run and one pending job: %+v", s)
			}
		}
		tr.wantStarts(t, "5.5s 16s")
	})
}

func TestJobGoesOnAfterFailure(t *testing.T) {
	for name, c := range map[string]struct {
		fail   func() error
		logged string
		panics uint64
	}{
		"error":          {func() error { return errors.New("disk full") }, `job=sweep scheduled=`, 0},
		"panic":          {func() error { panic("boom") }, "jobrun_test.go", 1},
		"panic ErrStop":  {func() error { panic(ErrStop) }, "job=sweep", 1},
		"Goexit":         {func() error { runtime.Goexit(); return nil }, "Goexit", 1},
		"nil in error":   {func() error { return (*fs.PathError)(nil) }, "nil pointer", 1},
		"other's cancel": {func() error { return context.Canceled }, "context canceled", 0},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				var log logBook
				tr, runs := newJobTrace(), 0
				l := open(log.option(), tr.observer())
				j := jobMust(l.Every(time.Second, func(context.Context) error {
					runs++
					if runs == 1 {
						return c.fail()
					}
					return nil
				}, Name("sweep")))
				pass(time.Second)
				jobWantTime(t, "Last after a failure", j.Last(), tr.at(time.Second))
				pass(time.Second)
				tr.wantEvents(t, "failed finished")
				var p *PanicError
				if err := tr.seen()[0].Err; err == nil || errors.As(err, &p) != (c.panics == 1) {
					t.Errorf("the event has error %v", err)
				}
				if log.count("level=ERROR") != 1 || log.count(c.logged) == 0 || l.Stats().Panics != c.panics {
					t.Errorf("%d panics, log %q", l.Stats().Panics, log.String())
				}
			})
		})
	}
}

func TestJobPanicGoesToTheHandler(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var log logBook
		var handled atomic.Int32
		l := open(log.option(), WithPanicHandler(func(p *PanicError) {
			if p.Value == "boom" {
				handled.Add(1)
			}
		}))
		jobMust(l.Every(time.Second, func(context.Context) error { panic("boom") }))
		pass(2 * time.Second)
		if handled.Load() != 2 || log.String() != "" {
			t.Errorf("%d handled, log %q", handled.Load(), log.String())
		}
	})
}

func TestJobEndsItself(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		results []error
		opt     JobOption
		reason  error
		events  string
	}{
		"ErrStop":     {[]error{nil, ErrStop}, MaxFailures(1), ErrStop, "finished finished ended"},
		"wrapped":     {[]error{fmt.Errorf("gone: %w", ErrStop)}, MaxFailures(1), ErrStop, "finished ended"},
		"MaxRuns":     {[]error{nil, broken, nil}, MaxRuns(3), ErrFinished, "finished failed finished ended"},
		"MaxFailures": {[]error{broken, nil, broken, broken}, MaxFailures(2), broken, "failed finished failed failed ended"},
	} {
		t.Run(name, func(t *testing.T) {
			jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
				tr, runs := newJobTrace(), 0
				l := open(new(logBook).option(), tr.observer())
				j := add(l, time.Second, func(context.Context) error {
					runs++
					return c.results[runs-1]
				}, c.opt, Name("job"))
				if j.Err() != nil {
					t.Errorf("Err is %v before the end", j.Err())
				}
				pass(time.Minute)
				jobWantEnded(t, j, c.reason)
				jobWantTime(t, "Last", j.Last(), tr.at(time.Duration(len(c.results))*time.Second))
				tr.wantEvents(t, c.events)
				if _, found := l.Job("job"); found || len(l.Jobs()) > 0 || l.Stats().Pending > 0 {
					t.Error("the job is still in the loop")
				}
			})
		})
	}
}

func TestJobMaxRunsHoldsUnderOverlap(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		j := add(l, time.Second, tr.work(time.Second), MaxRuns(3), AllowOverlap(10), CatchUp(10), Since(tr.at(-time.Minute)))
		pass(time.Minute)
		tr.wantStarts(t, "0s 0s 0s")
		jobWantEnded(t, j, ErrFinished)
	})
}

func TestJobTimeout(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		var log logBook
		tr := newJobTrace()
		l := open(log.option(), tr.observer())
		j := add(l, time.Minute, func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}, Timeout(time.Second), MaxFailures(2))
		pass(3 * time.Minute)
		tr.wantEvents(t, "failed failed ended")
		jobWantEnded(t, j, context.DeadlineExceeded)
		jobWantTime(t, "Last", j.Last(), tr.start)
		if took := tr.seen()[0].Duration; took != time.Second || log.count("Timeout of 1s") != 2 {
			t.Errorf("took %v, log %q", took, log.String())
		}
	})
}

func TestJobRunAtStart(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, fresh, overdue, tooLate := open(), newJobTrace(), newJobTrace(), newJobTrace()
		since := Since(fresh.at(-10 * time.Second))
		add(l, 10*time.Second, fresh.work(0), RunAtStart())
		add(l, 10*time.Second, overdue.work(0), RunAtStart(), since)
		jobMust(l.Schedule(trigger.At(fresh.at(-time.Hour)), tooLate.work(0), RunAtStart(), Grace(time.Second)))
		pass(10 * time.Second)
		fresh.wantStarts(t, "0s 10s")
		overdue.wantStarts(t, "0s 10s")
		tooLate.wantScheduled(t, "0s")
	})
}

func TestJobCancelWaitsForNothingAndDoneForTheCall(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		var log logBook
		l, tr := open(log.option()), newJobTrace()
		j := add(l, time.Second, func(ctx context.Context) error {
			defer time.Sleep(time.Minute)
			return tr.work(time.Hour)(ctx)
		}, KeepOneWaiting(), Name("job"))
		pass(3 * time.Second)
		j.Cancel()
		j.Cancel()
		add(l, time.Hour, jobNothing, Name("job"))
		pass(59 * time.Second)
		if jobIsDone(j) {
			t.Error("Done is closed during a call")
		}
		pass(time.Second)
		jobWantEnded(t, j, context.Canceled)
		jobWantTime(t, "Last", j.Last(), tr.start)
		tr.wantStarts(t, "1s")
		for _, err := range []error{j.Pause(), j.Resume(), j.RunNow(), j.Reschedule(jobCron("@daily")), j.RescheduleEvery(1)} {
			if !errors.Is(err, context.Canceled) {
				t.Errorf("a call on a canceled job returned %v", err)
			}
		}
		if log.String() != "" {
			t.Errorf("logged %q", log.String())
		}
	})
}

func TestJobQueuedRunNeverStartsAfterTheEnd(t *testing.T) {
	for reason, end := range map[error]func(*Loop, *Job){
		context.Canceled: func(_ *Loop, j *Job) { j.Cancel() },
		ErrClosed:        func(l *Loop, _ *Job) { jobOK(l.Close()) },
	} {
		jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
			l, tr := open(WithWorkers(1), new(logBook).option()), newJobTrace()
			l.AfterFunc(0, func() { time.Sleep(time.Minute) })
			j := add(l, time.Second, tr.work(0))
			pass(2 * time.Second)
			end(l, j)
			jobWantEnded(t, j, reason)
			pass(2 * time.Minute)
			tr.wantStarts(t, "")
			if s := l.Stats(); s.Pending != 0 {
				t.Errorf("%d pending", s.Pending)
			}
		})
	}
}

func TestJobCloseCutsOffAndShutdownLetsFinish(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		closed, shut, tr := open(), open(), newJobTrace()
		cut := add(closed, time.Second, func(context.Context) error { <-closed.Done(); return nil })
		whole := add(shut, time.Second, func(ctx context.Context) error { return shut.Sleep(ctx, time.Minute) })
		pass(time.Second)
		jobOK(errors.Join(closed.Close(), shut.Shutdown(t.Context())))
		if took := time.Since(tr.start); took != 61*time.Second {
			t.Errorf("Shutdown returned at %v", took)
		}
		jobWantEnded(t, cut, ErrClosed)
		jobWantEnded(t, whole, ErrClosed)
		jobWantTime(t, "Last of the run cut off", cut.Last(), tr.start)
		jobWantTime(t, "Last of the run let finish", whole.Last(), tr.at(time.Second))

		_, everyErr := closed.Every(time.Second, jobNothing)
		_, scheduleErr := shut.Schedule(jobCron("@daily"), jobNothing)
		for _, err := range []error{everyErr, scheduleErr, cut.RunNow(), cut.Pause(), whole.Reschedule(nil)} {
			if !errors.Is(err, ErrClosed) {
				t.Errorf("a call on a closed loop returned %v", err)
			}
		}
	})
}

func TestJobIgnoringItsContextDoesNotHangShutdown(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		stubborn := add(l, time.Second, func(context.Context) error { time.Sleep(time.Minute); return nil })
		add(l, time.Second, tr.work(0))
		pass(1950 * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := l.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) || jobIsDone(stubborn) {
			t.Errorf("Shutdown returned %v; done %v", err, jobIsDone(stubborn))
		}
		pass(time.Minute)
		jobWantEnded(t, stubborn, ErrClosed)
		tr.wantStarts(t, "1s")
	})
}

func TestJobLastDoesNotGoBackWhenRunsFinishOutOfOrder(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		j := add(l, time.Second, func(ctx context.Context) error {
			return l.Sleep(ctx, 3*time.Until(tr.at(2*time.Second)))
		}, AllowOverlap(2), MaxRuns(2))
		<-j.Done()
		jobWantTime(t, "Last", j.Last(), tr.at(2*time.Second))
	})
}
