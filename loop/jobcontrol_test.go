package loop

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestJobPauseAndResume(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		j := add(l, 10*time.Second, tr.work(3*time.Second))
		pass(11 * time.Second)
		jobOK(errors.Join(j.Resume(), j.Pause(), j.Pause()))
		pass(20 * time.Second)
		if !j.Paused() || !j.Next().IsZero() || l.Stats().Pending != 0 {
			t.Errorf("paused %v, Next %v, %+v", j.Paused(), j.Next(), l.Stats())
		}
		jobWantTime(t, "Last", j.Last(), tr.at(10*time.Second))
		jobOK(j.RunNow())
		pass(14 * time.Second)
		jobOK(j.Resume())
		jobWantTime(t, "Next", j.Next(), tr.at(50*time.Second))
		pass(15 * time.Second)
		tr.wantStarts(t, "10s 31s 50s 1m0s")
		jobWantCounts(t, l, 0, 0)
	})
}

func TestJobPauseLosesNoOneShot(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(WithWorkers(1), new(logBook).option()), newJobTrace()
		l.AfterFunc(0, func() { time.Sleep(5 * time.Second) })
		queued := jobMust(l.Schedule(trigger.At(tr.at(time.Second)), tr.work(0)))
		waiting := jobMust(l.Schedule(trigger.At(tr.at(3*time.Second)), tr.work(0)))
		pass(2 * time.Second)
		jobOK(errors.Join(queued.Pause(), waiting.Pause()))
		pass(8 * time.Second)
		jobOK(errors.Join(queued.Resume(), waiting.Resume()))
		pass(0)
		tr.wantStarts(t, "10s 10s")
		jobWantEnded(t, queued, ErrFinished)
		jobWantEnded(t, waiting, ErrFinished)
	})
}

func TestJobResumeAfterItsTriggerRanOut(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		j := jobMust(l.Schedule(trigger.Must(trigger.Every(time.Second, trigger.End(tr.at(time.Minute)))), tr.work(0)))
		jobOK(j.Pause())
		pass(time.Hour)
		jobOK(j.Resume())
		jobWantEnded(t, j, ErrFinished)
		tr.wantStarts(t, "")
	})
}

func TestJobRunNowIsUnderTheGuard(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr, kept := open(), newJobTrace(), newJobTrace()
		j := add(l, 10*time.Second, tr.work(5*time.Second))
		keeper := add(l, time.Minute, kept.work(5*time.Second), KeepOneWaiting())
		pass(7 * time.Second)
		jobOK(errors.Join(j.RunNow(), keeper.RunNow(), keeper.RunNow()))
		if !errors.Is(j.RunNow(), ErrBusy) || !errors.Is(keeper.RunNow(), ErrBusy) {
			t.Error("RunNow got past the guard")
		}
		pass(13 * time.Second)
		tr.wantScheduled(t, "7s 20s")
		kept.wantStarts(t, "7s 12s")
		jobWantCounts(t, l, 1, 0)
	})
}

func TestJobRescheduleKeepsLastAndTheGuard(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		j := add(l, 10*time.Second, tr.work(6*time.Second))
		pass(21 * time.Second)
		jobOK(j.Reschedule(jobCron("*/25 * * * * *")))
		jobWantTime(t, "Last", j.Last(), tr.at(10*time.Second))
		pass(6 * time.Second)
		jobWantTime(t, "Last after the running call", j.Last(), tr.at(20*time.Second))
		if err := j.Reschedule(jobTriggerFunc(func(time.Time) time.Time { return time.Time{} })); !errors.Is(err, ErrFinished) {
			t.Errorf("an empty trigger gave %v", err)
		}
		pass(30 * time.Second)
		jobOK(errors.Join(j.Pause(), j.RescheduleEvery(time.Minute)))
		pass(time.Minute + time.Second)
		jobOK(j.Resume())
		pass(time.Minute)
		tr.wantStarts(t, "10s 20s 50s 2m57s")
		jobWantCounts(t, l, 1, 0)
	})
}

func TestJobReschedulesItselfFromItsLastRun(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		j := jobMust(l.Schedule(trigger.At(time.Time{}), func(ctx context.Context) error {
			if self, _ := l.Job("retry"); len(tr.runs()) < 2 {
				jobOK(self.Reschedule(trigger.At(time.Now().Add(time.Minute))))
			}
			return tr.work(0)(ctx)
		}, Name("retry")))
		pass(time.Hour)
		tr.wantStarts(t, "0s 1m0s 2m0s")
		jobWantEnded(t, j, ErrFinished)
	})
}

func TestJobsAreListedInDeadlineOrder(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		jobOK(jobMust(l.Every(time.Second, jobNothing, Name("paused"))).Pause())
		jobMust(l.Schedule(jobCron("@daily"), jobNothing, Name("day")))
		jobMust(l.Every(time.Hour, jobNothing, Name("hour")))
		jobMust(l.Every(time.Hour, jobNothing, Name("gone"))).Cancel()
		jobMust(l.Schedule(jobCron("@hourly"), jobNothing, Name("hour too")))
		minute := jobMust(l.Schedule(jobCron("* * * * *"), jobNothing, Name("minute")))
		var names []string
		for _, j := range l.Jobs() {
			names = append(names, j.Name())
		}
		if want := []string{"minute", "hour", "hour too", "day", "paused"}; !slices.Equal(names, want) {
			t.Errorf("jobs are %q, want %q", names, want)
		}
		if j, found := l.Job("minute"); !found || j != minute || l.Stats().Pending != 4 {
			t.Errorf("found %v; %d pending", found, l.Stats().Pending)
		}
		if _, found := l.Job(""); found {
			t.Error("found a job by the empty name")
		}
	})
}

func TestJobsUnderConcurrentChange(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		const count = 16
		var ended atomic.Int32
		l := open(WithWorkers(4), new(logBook).option(), WithObserver(func(e JobEvent) {
			if e.Kind == JobEnded {
				ended.Add(1)
			}
		}))
		var jobs []*Job
		for i := range count {
			var inside atomic.Bool
			policy := []JobOption{CatchUp(3), KeepOneWaiting(), FixedDelay(), Grace(time.Millisecond)}[i%4]
			jobs = append(jobs, jobMust(l.Every(time.Millisecond, func(context.Context) error {
				if inside.Swap(true) {
					t.Error("a job overlapped itself")
				}
				time.Sleep(100 * time.Microsecond)
				inside.Store(false)
				return nil
			}, policy, Name(strconv.Itoa(i)))))
		}
		var users sync.WaitGroup
		for seed := range uint64(4) {
			users.Go(func() {
				rng := rand.New(rand.NewPCG(seed, 1))
				for step := range 2000 {
					j := jobs[rng.IntN(count)]
					err := []func() error{
						j.Pause, j.Resume, j.Resume, j.RunNow,
						func() error { return j.RescheduleEvery(200 * time.Microsecond) },
						func() error { return j.Reschedule(trigger.Must(trigger.Every(300 * time.Microsecond))) },
					}[rng.IntN(6)]()
					if err != nil && !errors.Is(err, ErrBusy) || len(l.Jobs()) != count {
						t.Errorf("%v, with %d jobs", err, len(l.Jobs()))
					}
					if step%20 == 0 {
						time.Sleep(time.Millisecond)
					}
				}
			})
		}
		users.Wait()
		for _, j := range jobs {
			last := j.Last()
			jobOK(j.Resume())
			eventually(t, "every job to run again", func() bool { return j.Last().After(last) })
			j.Cancel()
			receive(t, "the job to end", j.Done())
		}
		eventually(t, "an idle loop", func() bool { s := l.Stats(); return s.Pending == 0 && s.Running == 0 })
		jobOK(l.Shutdown(t.Context()))
		if lost := l.Stats().LostEvents; ended.Load() != count && lost == 0 {
			t.Errorf("%d jobs reported their end, want %d", ended.Load(), count)
		}
	})
}

func TestJobsAddedDuringCloseAllEnd(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		for range 30 {
			l, added := open(WithObserver(func(JobEvent) {})), make(chan *Job, 1000)
			go func() {
				defer close(added)
				for range cap(added) {
					if j, err := l.Every(time.Millisecond, jobNothing, RunAtStart()); err == nil {
						added <- j
					}
				}
			}()
			<-added
			jobOK(l.Shutdown(t.Context()))
			for j := range added {
				jobWantEnded(t, j, ErrClosed)
			}
		}
	})
}

func TestJobRunNowIsNotBusyWithRunsThatAPauseHolds(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		j := jobMust(open().Every(time.Second, tr.work(time.Second), CatchUp(5), Since(tr.at(-10*time.Second))))
		pass(100 * time.Millisecond)
		jobOK(j.Pause())
		pass(time.Minute)
		jobOK(j.RunNow())
		if err := j.RunNow(); !errors.Is(err, ErrBusy) {
			t.Errorf("a second RunNow = %v", err)
		}
		pass(time.Minute)
		if len(tr.runs()) != 2 {
			t.Errorf("%d runs, want one before the pause and one in it", len(tr.runs()))
		}
	})
}

func TestJobLastFollowsRunsDespiteAFutureSince(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		j := jobMust(open().Every(time.Second, jobNothing, Since(tr.at(time.Hour))))
		jobWantTime(t, "Last before a run", j.Last(), tr.at(time.Hour))
		pass(2500 * time.Millisecond)
		jobWantTime(t, "Last", j.Last(), tr.at(2*time.Second))
	})
}
