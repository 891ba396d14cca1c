package durable

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// operate does something from a process that has no handlers, and that is gone afterwards.
func (f *fixture) operate(do func(*replica) error) {
	f.Helper()
	r := f.open(nil)
	must(f.T, do(r))
	r.shutdown()
}

// stored returns all that is stored of a job's state.
func (f *fixture) stored(name string) (text string) {
	f.Helper()
	must(f.T, f.admin.QueryRow(`SELECT status || progress || history FROM tickloop_jobs WHERE name = $1`, name).Scan(&text))
	return text
}

func notRunning(s durable.Status) bool { return !s.Running }

func TestRerunRepeatsOneOccurrenceAndLeavesTheSchedule(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		start := time.Now().Add(time.Hour + 1) // with nanoseconds, which no column has
		r.put(job("j", every(time.Hour, trigger.Start(start))))
		r.skew.Store(int64(150 * time.Minute)) // the first occurrence is missed, and the second fails
		failed := runs.expect("j", 1)
		failed.result <- errDeclined
		r.await("j", func(s durable.Status) bool { return s.Failing })
		r.awaitLog("scheduled=" + failed.Scheduled.Format(time.RFC3339Nano)) // as Rerun needs it

		before := f.stored("j")
		for _, never := range []time.Time{{}, start.Add(-time.Hour), start.Add(1), start.Add(2 * time.Hour)} {
			wantIs(f.T, r.Rerun(f.Context(), "j", never), durable.ErrNoOccurrence)
		}
		wantIs(f.T, r.Rerun(f.Context(), "none", start), durable.ErrNotFound)
		if after := f.stored("j"); after != before {
			f.Errorf("refused calls changed\n%s to\n%s", before, after)
		}

		for _, scheduled := range []time.Time{start, r.get("j").Last.Scheduled} {
			must(f.T, r.Rerun(f.Context(), "j", scheduled))
			again := runs.expect("j", 1)
			if !again.Scheduled.Equal(scheduled) || !loop.Occurrence(again.ctx).Equal(scheduled) {
				f.Errorf("ran for %v, want %v", again.Scheduled, scheduled)
			}
			wantIs(f.T, r.Rerun(f.Context(), "j", scheduled), loop.ErrBusy)
			again.result <- nil
			got := r.await("j", notRunning)
			if got.Failing != scheduled.Before(failed.Scheduled) || !got.Next.Equal(start.Add(2*time.Hour)) {
				f.Errorf("after the rerun of %v: failing %v, and next at %v", scheduled, got.Failing, got.Next)
			}
		}
	})
}

func TestRerunEndsTheWaitForARetryAndRevivesAFinishedOneOff(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		r.put(retried(job("j", now()), 2, time.Hour))
		first := runs.expect("j", 1)
		first.result <- errDeclined
		r.await("j", inState(durable.Retrying))
		r.shutdown()
		rerun := func(admin *replica) error { return admin.Rerun(f.Context(), "j", first.Scheduled) }
		f.operate(rerun)

		r = f.open(runs.handle)
		runs.expect("j", 2).result <- errDeclined
		r.await("j", finished)
		f.operate(rerun)
		runs.expect("j", 1).result <- nil
		if r.await("j", finished).Failing {
			f.Error("still failing")
		}
		r.wantResults("j", durable.Succeeded, durable.Failed, durable.Failed)
	})
}

func TestCancelRunEndsTheContextOnAnotherReplicaAndNothingIsRetried(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle, durable.WithLease(time.Hour))
		r.put(retried(job("j", every(time.Hour)), 5, time.Millisecond))
		wantIs(f.T, r.CancelRun(f.Context(), "j"), durable.ErrNotRunning)
		wantIs(f.T, r.CancelRun(f.Context(), "none"), durable.ErrNotFound)
		must(f.T, r.RunNow(f.Context(), "j"))
		run := runs.next()
		f.operate(func(admin *replica) error { return admin.CancelRun(f.Context(), "j") })
		receive(f.T, run.ctx.Done())
		wantIs(f.T, context.Cause(run.ctx), durable.ErrRunCanceled)
		r.awaitLog("a handler is stuck")
		r.wantFound(durable.Filter{State: durable.Stuck}, "j")
		if got := r.get("j").Current; !got.Canceled || got.PastTimeout {
			f.Errorf("the run is %+v", got)
		}

		run.result <- run.ctx.Err()
		if got := r.await("j", notRunning); got.State != durable.Waiting || !got.Failing || time.Until(got.Next) < 50*time.Minute {
			f.Errorf("afterwards: %+v", got)
		}
		before := f.stored("j")
		wantIs(f.T, r.CancelRun(f.Context(), "j"), durable.ErrNotRunning)
		if f.stored("j") != before {
			f.Error("canceling a run that has ended changed the job")
		}
		r.wantResults("j", durable.Canceled)
		must(f.T, r.RunNow(f.Context(), "j"))
		must(f.T, runs.expect("j", 1).ctx.Err())
	})
}

func TestACanceledRunIsNotTakenOverFromADeadReplica(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		dead := f.open(runs.handle)
		dead.put(job("j", now()))
		runs.next()
		dead.disconnect()
		f.operate(func(admin *replica) error { return admin.CancelRun(f.Context(), "j") })
		r := f.open(runs.handle)
		r.skew.Store(int64(time.Minute)) // beyond the lease
		r.await("j", finished)
		r.wantResults("j", durable.Canceled)
		runs.expectNone()
	})
}

func TestAHungHandlerIsLoggedAndItsSkipsShow(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		j := job("j", every(100*time.Millisecond))
		j.Timeout = 50 * time.Millisecond
		r.put(j)
		hung := runs.next()
		r.awaitLog("a handler is stuck")
		got := f.open(nil).get("j")
		if c := got.Current; got.Skipped < 9 || !c.PastTimeout || c.Duration < time.Second || c.Attempt != 1 || c.Replica == "" || !c.Scheduled.Equal(hung.Scheduled) {
			f.Errorf("%d skipped, and the run is %+v", got.Skipped, c)
		}
		hung.result <- loop.ErrStop
		if after := r.await("j", finished); after.Skipped < got.Skipped || strings.Count(r.log.String(), "is stuck") != 1 {
			f.Errorf("%d skipped in the end, after %d; the log is\n%s", after.Skipped, got.Skipped, r.log)
		}
	})
}

func oneOffs(n int) (jobs []durable.Job) {
	for i := range n {
		jobs = append(jobs, job(fmt.Sprint(i), now()))
	}
	return jobs
}

// settle gives replicas the time of a few polls to start a run that they must not.
func settle() { time.Sleep(250 * time.Millisecond) }

func TestLimitHandlerThrottlesPausesAndIsLifted(t *testing.T) {
	onBoth(t, func(f *fixture) {
		limit := func(n int) { f.operate(func(admin *replica) error { return admin.LimitHandler(f.Context(), "h", n) }) }
		limit(0)
		runs, others := f.blocker(), f.recorder()
		var r *replica
		for range 3 {
			r = f.newReplica()
			must(f.T, r.tryStart(map[string]durable.Handler{"h": runs.handle, "other": others.handle}))
		}
		r.put(append(oneOffs(8), durable.Job{Name: "other", Handler: "other", Trigger: now()})...)
		others.next()
		settle()
		runs.expectNone()

		limit(2)
		first, second := runs.next(), runs.next()
		_, err := r.Delete(f.Context(), second.Job) // its run still counts
		must(f.T, err)
		settle()
		runs.expectNone()
		first.result <- nil
		runs.next()
		settle()
		runs.expectNone()

		limit(-1)
		for range 5 {
			runs.next()
		}
		wantError(f.T, r.LimitHandler(f.Context(), "", 1), "handler's name is empty")
	})
}

func TestAReplicaCallsAHandlerAtMost32TimesAtOnce(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs, others := f.blocker(), f.blocker()
		r := f.newReplica()
		must(f.T, r.tryStart(map[string]durable.Handler{"h": runs.handle, "other": others.handle}, durable.WithHandlerLimit("other", 1)))
		r.put(oneOffs(40)...)
		for range 32 {
			runs.next()
		}
		r.put(durable.Job{Name: "a", Handler: "other", Trigger: now()}, durable.Job{Name: "b", Handler: "other", Trigger: now()})
		first := others.next()
		settle()
		runs.expectNone()
		others.expectNone()
		first.result <- nil
		others.next()

		elsewhere := f.recorder()
		f.open(elsewhere.handle)
		for range 8 {
			elsewhere.next()
		}
		wantError(f.T, f.newReplica().tryStart(nil, durable.WithHandlerLimit("h", 0)), `WithHandlerLimit("h", 0)`)
		wantError(f.T, f.newReplica().tryStart(map[string]durable.Handler{"h": runs.handle}, durable.WithHandlerLimit("H", 1)), `"H"`, "no such handler")
	})
}

func TestRunsThatWereClaimedAheadAreGivenBackWhenTheHandlerSlowsDown(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const quick, limit, all = 200, 4, 500
		runs := f.blocker()
		var calls atomic.Int32
		r := f.open(func(ctx context.Context, run durable.Run) error {
			if calls.Add(1) <= quick {
				return nil
			}
			return runs.handle(ctx, run)
		}, durable.WithHandlerLimit("h", limit))
		r.put(oneOffs(all)...)
		for range limit {
			runs.next()
		}
		elsewhere := f.recorder()
		f.open(elsewhere.handle)
		for range all - quick - limit {
			if got := elsewhere.next(); got.Attempt != 1 {
				f.Errorf("%s: attempt %d", got.Job, got.Attempt)
			}
		}
		runs.expectNone()
	})
}
