package loop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

var errJobBroken = errors.New("broken")

// failing is work that takes d and fails.
func (tr *jobTrace) failing(d time.Duration) JobFunc {
	return func(ctx context.Context) error { return errors.Join(tr.work(d)(ctx), errJobBroken) }
}

func TestJobRetriesWithDoublingWaits(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		var log logBook
		tr := newJobTrace()
		l := open(log.option(), tr.observer())
		var attempts []int
		j := add(l, time.Hour, func(ctx context.Context) error {
			attempts = append(attempts, Attempt(ctx))
			jobWantTime(t, "Occurrence", Occurrence(ctx), ScheduledTime(ctx))
			return tr.failing(0)(ctx)
		}, Retry(4, 10*time.Second, 30*time.Second), MaxFailures(2), Grace(time.Second))
		pass(time.Hour + time.Second)
		if s := l.Stats(); s.Workers != 0 || s.Pending != 1 || j.Running() || !errors.Is(j.RunNow(), ErrBusy) {
			t.Errorf("while it waits for a retry: %+v", s)
		}
		jobWantTime(t, "Checkpoint before a retry", j.Checkpoint(), tr.start)
		pass(30 * time.Minute)
		jobWantTime(t, "Checkpoint after the last attempt", j.Checkpoint(), tr.at(time.Hour))
		tr.wantScheduled(t, "1h0m0s 1h0m0s 1h0m0s 1h0m0s")
		pass(time.Hour)
		for i, most := range []time.Duration{10 * time.Second, 20 * time.Second, 30 * time.Second} {
			if wait := tr.starts[i+1] - tr.starts[i]; wait < most/2 || wait > most {
				t.Errorf("wait %d is %v, want up to %v", i+1, wait, most)
			}
		}
		jobWantEnded(t, j, errJobBroken)
		tr.wantEvents(t, strings.Repeat("failed ", 8)+"ended")
		if !slices.Equal(attempts, []int{1, 2, 3, 4, 1, 2, 3, 4}) || log.count("attempt=4") != 2 {
			t.Errorf("attempts %v, log %q", attempts, log.String())
		}
	})
}

func TestJobRetriesEnd(t *testing.T) {
	for name, c := range map[string]struct {
		second   error // what the second attempt returns
		act      func(*Loop, *Job)
		opts     []JobOption
		calls    int
		finishes bool
	}{
		"success": {calls: 2, finishes: true},
		"ErrStop": {second: ErrStop, calls: 2, finishes: true},
		"Cancel":  {act: func(_ *Loop, j *Job) { j.Cancel() }, calls: 1},
		"Remove":  {act: func(_ *Loop, j *Job) { j.Remove() }, calls: 1},
		"Close":   {act: func(l *Loop, _ *Job) { jobOK(l.Close()) }, calls: 1},

		"not MaxRuns":          {second: errJobBroken, opts: []JobOption{MaxRuns(1)}, calls: 3, finishes: true},
		"Cancel after MaxRuns": {act: func(_ *Loop, j *Job) { j.Cancel() }, opts: []JobOption{MaxRuns(1)}, calls: 1},
		"not a pause": {calls: 2, finishes: true, act: func(_ *Loop, j *Job) {
			jobOK(j.Pause())
			pass(10 * time.Minute)
			if last, _ := j.LastRun(); last.Kind != RunFailed {
				panic("it was retried in the pause")
			}
			jobOK(j.Resume())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				l, due, calls := open(new(logBook).option()), time.Now().Add(time.Second), 0
				j := jobMust(l.Schedule(trigger.At(due), func(ctx context.Context) error {
					calls++
					if Attempt(ctx) == 2 {
						return c.second
					}
					panic("boom")
				}, append(c.opts, Retry(3, time.Minute, time.Minute))...))
				pass(2 * time.Second)
				if c.act != nil {
					c.act(l, j)
				}
				pass(time.Hour)
				if calls != c.calls || !jobIsDone(j) || j.Checkpoint().Before(due) == c.finishes {
					t.Errorf("%d calls, done %v, Checkpoint %v", calls, jobIsDone(j), j.Checkpoint())
				}
			})
		})
	}
}

func TestJobKeepWaiting(t *testing.T) {
	for name, c := range map[string]struct {
		opts      []JobOption
		stall     time.Duration
		scheduled string
	}{
		"three":        {[]JobOption{KeepWaiting(3)}, 0, "10s 20s 30s 40s 1m0s 1m50s"},
		"with overlap": {[]JobOption{KeepWaiting(1), AllowOverlap(2)}, 0, "10s 20s 30s 1m0s 1m10s 1m50s"},
		"catching up":  {[]JobOption{KeepWaiting(2), CatchUp(3)}, 35 * time.Second, "10s 20s 30s 40s 50s 3m0s"},
		"all":          {[]JobOption{KeepWaiting(math.MaxInt)}, 0, "10s 20s 30s 40s 50s 1m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
				l, tr := open(new(logBook).option()), newJobTrace()
				j := add(l, 10*time.Second, tr.work(46*time.Second), append(c.opts, MaxRuns(6))...)
				jobStall(l, c.stall)
				<-j.Done()
				tr.wantScheduled(t, c.scheduled)
			})
		})
	}
}

func TestJobStartPaused(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		tr := newJobTrace()
		j := add(open(), time.Minute, tr.work(0), StartPaused(), RunAtStart(), Since(tr.at(-time.Hour)))
		pass(90 * time.Second)
		if !j.Paused() || !j.Next().IsZero() {
			t.Errorf("paused %v, Next %v", j.Paused(), j.Next())
		}
		jobOK(j.Resume())
		pass(time.Minute)
		tr.wantScheduled(t, "1m30s 2m0s")
	})
}

func TestJobSpreadMissed(t *testing.T) {
	for name, c := range map[string]struct {
		period, within time.Duration
		opts           []JobOption
	}{
		"alone":           {time.Hour, 10 * time.Minute, nil},
		"before the next": {time.Minute, time.Minute, nil},
		"within Grace":    {time.Hour, time.Minute, []JobOption{Grace(2 * time.Minute)}},
	} {
		t.Run(name, func(t *testing.T) {
			jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
				const count = 100
				l, tr := open(), newJobTrace()
				for range count {
					add(l, c.period, tr.work(0), append(c.opts, SpreadMissed(10*time.Minute), Since(tr.at(-c.period)))...)
				}
				pass(c.period)
				if len(tr.runs()) != 2*count {
					t.Fatalf("%d runs", len(tr.runs()))
				}
				if first, last := tr.starts[0], tr.starts[count-1]; first > c.within/3 || last < c.within*2/3 || last >= c.within {
					t.Errorf("made up from %v to %v, want most of %v", first, last, c.within)
				}
				if tr.starts[count] != c.period {
					t.Errorf("a run that was on time started at %v", tr.starts[count])
				}
			})
		})
	}
}

func TestJobAfterRun(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		var log logBook
		l, tr, calls := open(log.option()), newJobTrace(), 0
		j := add(l, time.Minute, tr.work(time.Second), AfterRun(func(e JobEvent) {
			jobWantTime(t, "Checkpoint", e.Job.Checkpoint(), e.Scheduled)
			if last, _ := e.Job.LastRun(); last != e || e.Kind != RunFinished || e.Job.Running() || !errors.Is(e.Job.RunNow(), ErrBusy) {
				t.Errorf("the event is %+v, and LastRun %+v", e, last)
			}
			calls++
			switch calls {
			case 1:
				panic("boom")
			case 2:
				runtime.Goexit()
			}
			time.Sleep(10 * time.Second)
		}))
		pass(3*time.Minute + 2*time.Second)
		jobOK(l.Shutdown(t.Context()))
		jobWantTime(t, "the end of Shutdown", time.Now(), tr.at(3*time.Minute+11*time.Second))
		if calls != 3 || !jobIsDone(j) || l.Stats().Panics != 2 || log.count("in=AfterRun") != 1 {
			t.Errorf("%d calls, log %q", calls, log.String())
		}
	})
}

func TestJobAfterRunIsCalledOneAtATime(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		w := newStopwatch()
		<-add(open(), time.Second, jobNothing, AllowOverlap(3), MaxRuns(3), AfterRun(func(JobEvent) {
			w.record()
			time.Sleep(time.Minute)
		})).Done()
		w.want(t, time.Second, 61*time.Second, 121*time.Second)
	})
}

func TestGroupServesInOrderAndHoldsNoWorker(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		loops, tr, g := []*Loop{open(), open()}, newJobTrace(), NewGroup(2)
		var jobs []*Job
		for i, second := range []time.Duration{1, 2, 7, 3, 6, 4, 5} {
			jobs = append(jobs, jobMust(loops[i%2].Schedule(trigger.At(tr.at(second*time.Second)), tr.work(time.Minute), InGroup(g))))
		}
		pass(10 * time.Second)
		if s := loops[0].Stats(); s.Workers != 1 || s.Queued != 3 || s.Pending != 3 {
			t.Errorf("%+v", s)
		}
		jobMust(loops[0].Schedule(trigger.At(tr.start), tr.work(time.Minute), InGroup(g))) // the last to come, but due first
		jobs[5].Cancel()
		jobOK(jobs[6].Pause())
		pass(3 * time.Minute)
		jobOK(jobs[6].Resume())
		pass(time.Hour)
		tr.wantScheduled(t, "1s 2s 0s 3s 6s 7s 5s")
		tr.wantStarts(t, "1s 2s 1m1s 1m2s 2m1s 2m2s 3m10s")
	})
}

func TestGroupSeatIsGivenUp(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, closing, tr, g := open(new(logBook).option()), open(WithWorkers(1), new(logBook).option()), newJobTrace(), NewGroup(1)
		at := func(d time.Duration) trigger.Trigger { return trigger.At(tr.at(d * time.Second)) }
		closing.AfterFunc(0, func() { time.Sleep(time.Minute) })
		jobMust(closing.Schedule(at(1), tr.work(0), InGroup(g))) // has the seat, but no worker
		jobMust(l.Schedule(at(2), tr.work(0), InGroup(g), Grace(time.Second)))
		jobMust(l.Schedule(at(3), tr.failing(time.Second), InGroup(g), Retry(2, 2*time.Second, 2*time.Second)))
		jobMust(l.Schedule(at(4), tr.work(time.Minute), InGroup(g)))
		pass(5 * time.Second)
		jobOK(closing.Close())
		pass(time.Hour)
		tr.wantScheduled(t, "3s 4s 3s")
		tr.wantStarts(t, "5s 6s 1m6s")
	})
}

func TestGroupHoldsItsLimitUnderConcurrentChange(t *testing.T) {
	t.Parallel()
	inRealTime(t, func(t *testing.T, open opener) {
		l, g := open(new(logBook).option()), NewGroup(3)
		var inside, runs atomic.Int32
		run := func(context.Context) error {
			if inside.Add(1) > 3 {
				t.Error("more than three at once")
			}
			defer inside.Add(-1)
			time.Sleep(50 * time.Microsecond)
			if runs.Add(1)%3 == 0 {
				return errJobBroken
			}
			return nil
		}
		var users sync.WaitGroup
		for range 8 {
			users.Go(func() {
				for i := range 30 {
					j := jobMust(l.Every(100*time.Microsecond, run, InGroup(g), AllowOverlap(2), RunAtStart(), Retry(2, 1, 1e5)))
					time.Sleep(200 * time.Microsecond)
					jobOK(errors.Join(j.Pause(), j.Resume()))
					time.Sleep(200 * time.Microsecond)
					[]func(){j.Cancel, j.Remove}[i%2]()
					<-j.Done()
				}
			})
		}
		users.Wait()
		for range 3 { // no seat was lost
			jobMust(l.Every(time.Hour, func(ctx context.Context) error { inside.Add(1); <-ctx.Done(); return nil }, InGroup(g), RunAtStart()))
		}
		eventually(t, "three runs at once", func() bool { return inside.Load() == 3 })
	})
}

func TestJobRemoveLetsTheCallFinishAndKeepsTheName(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		j := add(l, time.Second, tr.work(time.Minute), Name("job"), KeepOneWaiting())
		if _, ran := j.LastRun(); ran || j.Running() {
			t.Error("it has run before its time")
		}
		pass(3 * time.Second)
		j.Remove()
		_, err := l.Every(time.Second, jobNothing, Name("job"))
		if holder, _ := l.Job("job"); err == nil || holder != j || len(l.Jobs()) != 0 || !j.Running() || jobIsDone(j) {
			t.Errorf("during the call: %v, jobs %v, running %v", err, l.Jobs(), j.Running())
		}
		<-j.Done()
		jobWantEnded(t, j, context.Canceled)
		if last, _ := j.LastRun(); last.Kind != RunFinished || last.Duration != time.Minute || last.Job != j {
			t.Errorf("the last run is %+v", last)
		}
		if mark := j.Checkpoint(); mark.Before(tr.at(time.Second)) || !mark.Before(tr.at(2*time.Second)) {
			t.Errorf("Checkpoint is %v, want it between the run that finished and the one that waited", mark)
		}
		add(l, time.Hour, jobNothing, Name("job"))
		tr.wantStarts(t, "1s")
	})
}

func TestJobTrigger(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		daily := jobCron("@daily")
		j := jobMust(open().Every(time.Hour, jobNothing))
		byPeriod := j.Trigger()
		jobOK(j.Reschedule(daily))
		byTrigger := j.Trigger()
		j.Cancel()
		if byPeriod != nil || byTrigger != daily || j.Trigger() != nil {
			t.Errorf("got %v, %v and %v", byPeriod, byTrigger, j.Trigger())
		}
	})
}

func TestJobRunContextIsAFullContext(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, kept := open(), make(chan context.Context, 1)
		<-jobMust(l.Every(time.Second, func(ctx context.Context) error { kept <- ctx; return ErrStop })).Done()
		if ctx := <-kept; !hasEnded(ctx.Done()) || !errors.Is(context.Cause(ctx), context.Canceled) {
			t.Errorf("after the call, %v has the error %v", ctx, ctx.Err())
		}
		jobMust(l.Every(time.Second, func(ctx context.Context) error {
			child, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			kept <- child
			<-child.Done()
			return nil
		}))
		child := <-kept
		jobOK(l.Close())
		if child.Err() == nil || Attempt(child) != 1 {
			t.Error("Close did not end a derived context")
		}
	})
}

func TestNamedJobHasAProfileLabel(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open(WithWorkers(1), new(logBook).option())
		labelled := func() bool {
			var profile bytes.Buffer
			jobOK(pprof.Lookup("goroutine").WriteTo(&profile, 1))
			return slices.ContainsFunc(strings.Split(profile.String(), "\n\n"), func(goroutine string) bool {
				return strings.Contains(goroutine, "(*Profile).WriteTo") && strings.Contains(goroutine, `"job":"sweep"`)
			})
		}
		after := make(chan bool, 1)
		j := jobMust(l.Every(time.Millisecond, func(ctx context.Context) error {
			if name, _ := pprof.Label(ctx, "job"); name != "sweep" || !labelled() {
				t.Errorf("the context has the label %q, or the goroutine none", name)
			}
			l.AfterFunc(0, func() { after <- labelled() })
			return ErrStop
		}, Name("sweep")))
		receive(t, "the run", j.Done())
		if receive(t, "the worker's next callback", after) {
			t.Error("the label outlived the run")
		}
	})
}

func TestJobBadRetryOrGroupNamesTheCause(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		for want, opts := range map[string][]JobOption{
			"loop: Retry(0, 1s, 1s): want at least 1": {Retry(0, time.Second, time.Second)},
			"want a positive first wait":              {Retry(2, 0, time.Second)},
			"want a longest wait no shorter":          {Retry(2, time.Minute, time.Second)},
			"KeepWaiting(0)":                          {KeepWaiting(0)},
			"cannot go with":                          {KeepWaiting(2), FixedDelay()},
			"SpreadMissed(0s)":                        {SpreadMissed(0)},
			"AfterRun(nil)":                           {AfterRun(nil)},
			"InGroup(nil)":                            {InGroup(nil)},
			"NewGroup(0)":                             {InGroup(new(Group))},
			"NewGroup(-1)":                            {InGroup(NewGroup(-1))},
		} {
			if _, err := l.Every(time.Second, jobNothing, opts...); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		if _, err := l.Schedule(trigger.Spec{}, jobNothing); err == nil {
			t.Error("an empty Spec was taken")
		}
	})
}
