package durable

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

func TestARunThatCannotBeRenewedIsCanceledAndTakenOver(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		a := f.open(runs.handle, durable.WithLease(2*time.Second))
		once := job("at most once", now())
		once.AtMostOnce = true
		a.put(once)
		given := runs.next()
		a.put(job("j", now()))
		first := runs.next()
		reconnect := a.disconnect()

		b := f.open(runs.handle)
		second := runs.expect("j", 2)
		if cause := context.Cause(first.ctx); !errors.Is(cause, durable.ErrLeaseLost) || !second.Scheduled.Equal(first.Scheduled) {
			f.Errorf("taken over for %v, while the run for %v had the cause %v", second.Scheduled, first.Scheduled, cause)
		}
		b.await("at most once", finished)
		reconnect()
		first.result <- nil
		given.result <- nil
		a.shutdown()
		for _, name := range []string{"j", "at most once"} {
			if got := b.get(name); got.Last.Result != durable.Lost || got.Running != (name == "j") {
				f.Errorf("%s: after the late result, running %v with %+v", name, got.Running, got.Last)
			}
		}
		second.result <- nil
		if last := b.await("j", finished).Last; last.Result != durable.Succeeded || last.Attempt != 2 {
			f.Errorf("last outcome %+v", last)
		}
		runs.expectNone()
	})
}

func TestAResultThatArrivesAfterATakeOverChangesNothing(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		a := f.open(runs.handle, durable.WithLease(shortLease))
		a.put(job("j", now()))
		first := runs.next()
		reconnect := a.disconnect()
		first.result <- loop.ErrStop
		b := f.open(runs.handle)
		runs.expect("j", 2)
		reconnect()
		a.awaitLog("its result is ignored")
		if got := b.get("j"); !got.Running || got.Last.Result != durable.Lost {
			f.Errorf("running %v with %+v", got.Running, got.Last)
		}
	})
}

func TestAResultWaitsOutAnOutageLongerThanItsLease(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const lease = 2 * time.Second
		runs := f.blocker()
		r := f.open(runs.handle, durable.WithLease(lease))
		r.put(job("j", now()))
		first := runs.next()
		reconnect := r.disconnect()
		first.result <- nil
		ctx, cancel := context.WithTimeout(f.Context(), lease+lease/10)
		defer cancel()
		wantError(f.T, r.Put(ctx, job("refused", now())), "durable: Put", "deadline")
		reconnect()
		if last := r.await("j", finished).Last; last.Result != durable.Succeeded || last.Attempt != 1 {
			f.Errorf("last outcome %+v", last)
		}
		r.flush()
		runs.expectNone()
	})
}

func TestAReplicaDoesNotOverlapItsOwnLapsedRun(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle, durable.WithLease(shortLease), durable.WithPollInterval(time.Hour))
		r.put(job("j", now()))
		deaf := runs.next()
		reconnect := r.disconnect()
		receive(f.T, deaf.ctx.Done())
		reconnect()
		r.await("j", func(s durable.Status) bool { return !s.Running })
		r.flush()
		runs.expectNone()
		deaf.result <- nil
		runs.expect("j", 2)
	})
}

func TestShutdownRecordsRunningJobsAndReturnsUnstartedOnes(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		a := f.newReplica(loop.WithWorkers(1)).start(runs.handle)
		a.put(job("running", now()))
		running := runs.next()
		waiting := job("waiting", now())
		waiting.AtMostOnce = true
		a.put(waiting)
		a.await("waiting", func(s durable.Status) bool { return s.Running })
		stopped := make(chan error, 1)
		go func() { stopped <- a.Shutdown(f.Context()) }()

		b := f.open(runs.handle)
		runs.expect("waiting", 1)
		if len(stopped) > 0 || running.ctx.Err() != nil {
			f.Error("Shutdown did not leave the run alone")
		}
		a.get("running") // a handler may still call the scheduler
		running.result <- nil
		must(f.T, receive(f.T, stopped))
		if last := b.get("running").Last; last.Result != durable.Succeeded {
			f.Errorf("last outcome %+v", last)
		}
		if err := a.Put(f.Context(), waiting); !errors.Is(err, loop.ErrClosed) {
			f.Errorf("Put after Shutdown: %v, want ErrClosed", err)
		}
		a.shutdown()
	})
}

func TestARunThatIsCutOffRunsAgainWithoutWaitingForItsLease(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		f.open(nil).put(job("j", now()))
		for attempt, cutOff := range []func(*replica){
			func(r *replica) {
				ctx, cancel := context.WithTimeout(f.Context(), 20*time.Millisecond)
				defer cancel()
				if err := r.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
					f.Errorf("Shutdown: %v, want the deadline", err)
				}
			},
			func(r *replica) { r.loop.Close() },
		} {
			r := f.open(runs.handle, durable.WithLease(time.Hour))
			got := runs.expect("j", attempt+1)
			cutOff(r)
			receive(f.T, got.ctx.Done())
			got.result <- nil
		}
		f.open(runs.handle)
		runs.expect("j", 3)
	})
}

func TestALoopThatShutsDownGivesBackTheRunsThatHaveNotStarted(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.newReplica(loop.WithWorkers(1)).start(runs.handle, durable.WithLease(time.Hour), durable.WithPollInterval(time.Hour))
		r.put(job("started", now()))
		started := runs.next()
		r.put(job("queued", now()))
		r.await("queued", inState(durable.Running))
		other := f.open(runs.handle)

		shutDown := make(chan error, 1)
		go func() { shutDown <- r.loop.Shutdown(f.Context()) }()
		runs.expect("queued", 1)
		_, err := durable.Open(f.Context(), r.loop, f.store(r.db), nil)
		wantIs(f.T, err, loop.ErrClosed)
		started.result <- nil
		must(f.T, receive(f.T, shutDown))
		other.await("started", finished)
		other.wantResults("started", durable.Succeeded)
	})
}

func TestShutdownReportsNoErrorIfAllIsRecordedAfterTheLoopHasShutDown(t *testing.T) {
	f := onPostgres(t)
	runs := f.blocker()
	r := f.open(runs.handle)
	r.put(job("a", now()), job("b", now()))
	first, second := runs.next(), runs.next()
	recording := make(chan struct{}, 1)
	r.link.watch(func(s statement) error {
		if strings.HasPrefix(s.query, "UPDATE") {
			select {
			case recording <- struct{}{}:
			default:
			}
			<-r.loop.Done()
			time.Sleep(50 * time.Millisecond) // for the claimer to end
		}
		return s.run()
	})
	first.result <- nil
	receive(t, recording)
	second.result <- nil
	must(t, r.loop.Shutdown(t.Context()))
	r.shutdown()
	f.open(nil).wantResults(second.Job, durable.Succeeded)
}

func TestShutdownGivesUpOnADatabaseThatIsGone(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle, durable.WithLease(shortLease))
		r.put(job("j", now()))
		got := runs.next()
		r.link.watch(func(statement) error { return errors.New("the database is gone") })
		got.result <- nil
		_, err := r.Get(f.Context(), "j")
		wantError(f.T, err, "durable: Get", "database is gone")
		ctx, cancel := context.WithTimeout(f.Context(), patience)
		defer cancel()
		wantError(f.T, r.Shutdown(ctx), "not recorded")
	})
}
