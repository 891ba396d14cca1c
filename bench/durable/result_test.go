package durable

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func TestASnoozeSpendsNoAttemptAndAPermanentFailureIsNotRetried(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		r.put(retried(job("j", every(24*time.Hour)), 2, time.Millisecond))
		must(f.T, r.RunNow(f.Context(), "j"))
		first := runs.expect("j", 1)
		first.result <- fmt.Errorf("not yet: %w", loop.Snooze(time.Hour))
		got := r.await("j", notRunning)
		if wait := got.Next.Sub(first.started); got.State != durable.Waiting || got.Failing || wait < time.Hour || wait > time.Hour+patience {
			f.Errorf("snoozed for %v: %+v", wait, got)
		}
		r.skew.Store(int64(time.Hour))
		runs.expect("j", 2).result <- errDeclined
		runs.expect("j", 3).result <- nil
		r.await("j", notRunning)

		must(f.T, r.RunNow(f.Context(), "j"))
		runs.expect("j", 1).result <- loop.Permanent(errDeclined)
		if got := r.await("j", notRunning); got.State != durable.Waiting || !got.Failing || got.Last.Error != "declined" {
			f.Errorf("after a permanent failure: %+v", got)
		}
		r.wantResults("j", durable.Failed, durable.Succeeded, durable.Failed, durable.Snoozed)
	})
}

func TestAHandlersContextTellsItsOccurrence(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		own := time.Now().Add(-time.Hour)
		f.open(runs.handle).put(retried(job("j", trigger.Must(trigger.Jitter(trigger.At(own), time.Minute))), 2, time.Millisecond))
		for attempt := 1; attempt <= 2; attempt++ {
			got := runs.expect("j", attempt)
			if !loop.Occurrence(got.ctx).Equal(own) || !loop.ScheduledTime(got.ctx).Equal(got.Scheduled) || loop.Attempt(got.ctx) != attempt {
				f.Errorf("occurrence %v, scheduled %v, attempt %d; want %v, %v, %d",
					loop.Occurrence(got.ctx), loop.ScheduledTime(got.ctx), loop.Attempt(got.ctx), own, got.Scheduled, attempt)
			}
			got.result <- errDeclined
		}
	})
}

func TestRunNowRunsBesideARetryThatAPauseHoldsBack(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		r.put(retried(job("j", now()), 2, time.Hour))
		runs.next().result <- errDeclined
		r.await("j", inState(durable.Retrying))
		wantIs(f.T, r.RunNow(f.Context(), "j"), loop.ErrBusy)
		must(f.T, errors.Join(r.Pause(f.Context(), "j"), r.RunNow(f.Context(), "j")))
		runs.expect("j", 1).result <- nil
		must(f.T, r.Resume(f.Context(), "j"))
		r.skew.Store(int64(time.Hour))
		runs.expect("j", 2)
	})
}

func TestShutdownHandsOverARunBeforeItReturns(t *testing.T) {
	onBoth(t, func(f *fixture) {
		started := make(chan durable.Run, 2)
		r := f.open(func(ctx context.Context, run durable.Run) error {
			started <- run
			if run.Job == "deaf" {
				ctx = f.Context()
			}
			<-ctx.Done()
			return ctx.Err()
		})
		r.put(retried(job("obeys", now()), 2, time.Millisecond), job("deaf", now()))
		receive(f.T, started)
		receive(f.T, started)
		ctx, cancel := context.WithTimeout(f.Context(), 100*time.Millisecond)
		defer cancel()
		wantIs(f.T, r.Shutdown(ctx), context.DeadlineExceeded)
		r.disconnect()

		runs := f.blocker()
		next := f.open(runs.handle)
		runs.expect("obeys", 2).result <- errDeclined
		runs.expect("obeys", 3).result <- nil
		next.await("obeys", finished)
		next.wantResults("obeys", durable.Succeeded, durable.Failed, durable.Interrupted)
		next.skew.Store(int64(time.Minute)) // beyond the lease
		runs.expect("deaf", 2)
		next.wantResults("deaf", durable.Interrupted)
	})
}

func TestARunThatHadNotStartedIsNotGivenUp(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		dead := f.newReplica(loop.WithWorkers(1)).start(runs.handle)
		for _, name := range []string{"started", "not started"} {
			j := job(name, now())
			j.AtMostOnce = true
			dead.put(j)
			dead.await(name, inState(durable.Running))
			if name == "started" {
				runs.next()
			}
		}
		dead.disconnect()
		r := f.open(runs.handle)
		r.skew.Store(int64(time.Minute)) // beyond the lease
		runs.expect("not started", 1)
		if got := r.await("started", finished); got.Last.Result != durable.Lost || !got.Failing {
			f.Errorf("the run that had started: %+v", got)
		}
		runs.expectNone()
	})
}

func TestLostAttemptsSpendNoRetriesAndTheFifthInARowIsReported(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs, events := f.blocker(), make(chan durable.Event, 100)
		observed := durable.WithObserver(func(e durable.Event) { events <- e })
		r := f.open(runs.handle, observed)
		r.put(retried(job("j", now()), 2, time.Millisecond))
		takeOver := func() {
			r.disconnect()
			beyondLease := r.skew.Load() + int64(time.Minute)
			r = f.newReplica()
			r.skew.Store(beyondLease)
			r.start(runs.handle, observed)
		}
		results := []durable.Result{durable.Lost, durable.Lost, durable.Failed, durable.Lost, durable.Lost, durable.Lost, durable.Lost, durable.Lost}
		for i, result := range results {
			run := runs.expect("j", i+1)
			if result == durable.Lost {
				takeOver()
			} else {
				run.result <- errDeclined
			}
			if e := receive(f.T, events); e.Outcome.Result != result || e.OutOfAttempts != (i == len(results)-1) {
				f.Fatalf("after attempt %d: %+v", i+1, e)
			}
		}
		r.await("j", finished)
		runs.expectNone()
	})
}

func TestAfterAClockThatWasAheadOnlyWhatHasRunIsPassedOver(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle)
		start := time.Now().Add(time.Hour)
		r.put(job("j", every(time.Hour, trigger.Start(start))))
		moveTo := func(hour int, wantRun bool) {
			occurrence := start.Add(time.Duration(hour) * time.Hour)
			r.skew.Store(int64(time.Until(occurrence) + time.Minute))
			if wantRun {
				if got := runs.next(); !got.Scheduled.Equal(occurrence) {
					f.Fatalf("ran for %v, want %v", got.Scheduled, occurrence)
				}
			}
			r.await("j", func(s durable.Status) bool { return !s.Running && s.Next.After(occurrence) })
			runs.expectNone()
		}
		moveTo(2, true) // the occurrences of hours 0 and 1 are merged into this run
		r.skew.Store(0)
		r.await("j", func(s durable.Status) bool { return s.Next.Equal(start) })
		moveTo(0, true)
		moveTo(1, true)
		moveTo(2, false)
		moveTo(3, true)
	})
}

func TestJobsRecoverFromAClockThatWasAhead(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct{ period, ahead time.Duration }{{day, 60 * day}, {5 * time.Minute, 6 * time.Hour}} {
		t.Run(c.ahead.String(), func(t *testing.T) {
			onBoth(t, func(f *fixture) {
				runs := f.blocker()
				r := f.open(runs.handle)
				start := time.Now().Add(c.period)
				r.put(job("plain", every(c.period, trigger.Start(start))),
					job("ending", every(c.period, trigger.Start(start), trigger.End(start.Add(5*c.period)))),
					retried(job("retried", trigger.At(start)), 2, c.period/2))
				r.skew.Store(int64(c.ahead))
				for name, run := range runs.expectAll("plain", "ending", "retried") {
					if name == "retried" {
						run.result <- errDeclined
					} else {
						run.result <- nil
					}
					r.await(name, notRunning)
				}

				r.skew.Store(0)
				for _, name := range []string{"plain", "ending"} {
					r.await(name, func(s durable.Status) bool { return s.Next.Equal(start) })
					r.awaitLog("job=" + name)
				}
				r.await("retried", func(s durable.Status) bool { return s.Next.Before(start) })
				r.skew.Store(int64(c.period))
				for name, run := range runs.expectAll("plain", "ending", "retried") {
					if !run.Scheduled.Equal(start) {
						f.Errorf("%s ran for %v, want %v", name, run.Scheduled, start)
					}
				}
			})
		})
	}
}

func TestADefaultStartFromAClockThatWasAheadIsTakenAgain(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const ahead = 60 * 24 * time.Hour
		r := f.open(nil)
		r.skew.Store(int64(ahead))
		// This is the trigger that Every makes while this process's clock is ahead too.
		wrongNow := time.Now().Add(ahead)
		stored, err := trigger.Marshal(every(time.Hour, trigger.Start(wrongNow.Add(time.Hour))))
		must(f.T, err)
		restored := trigger.Must(trigger.Unmarshal(stored)).(interface {
			WithAnchor(time.Time) trigger.Trigger
		})
		r.put(job("j", restored.WithAnchor(wrongNow)))
		r.skew.Store(0)
		got := r.await("j", func(s durable.Status) bool { return time.Until(s.Next) <= time.Hour })
		if !got.Trigger.Next(got.Next).Equal(got.Next.Add(time.Hour)) {
			f.Errorf("next at %v, on %v", got.Next, got.Trigger)
		}
	})
}

func TestAPutUnderAClockFarBehindRepeatsNothing(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle)
		start := time.Now().Add(-30 * time.Minute)
		jobs := []durable.Job{job("once", now()), job("hourly", every(time.Hour, trigger.Start(start.Add(-1000*time.Hour))))}
		jobs[1].CatchUp = 10
		r.put(jobs...)
		runs.expect("once", 1)
		r.shutdown()

		booted := f.open(nil)
		booted.skew.Store(int64(-time.Since(time.Unix(0, 0))))
		jobs[1].Grace = 1000 * time.Hour // so that the row is written
		booted.put(jobs...)
		booted.shutdown()

		r = f.open(runs.handle)
		r.await("hourly", func(s durable.Status) bool { return s.Next.Equal(start.Add(time.Hour)) })
		r.flush()
		runs.expectNone()
	})
}
