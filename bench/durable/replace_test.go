package durable

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func carrying(payload string, j durable.Job) durable.Job {
	j.Payload = []byte(payload)
	return j
}

// expectPayload takes the next call, which must be the first attempt with this payload.
func (c *calls) expectPayload(job, payload string) call {
	c.f.Helper()
	got := c.expect(job, 1)
	if string(got.Payload) != payload {
		c.f.Errorf("%s ran with %q, want %q", job, got.Payload, payload)
	}
	return got
}

func (r *replica) awaitRemoval(name string) {
	r.f.Helper()
	r.f.eventually(name+" to be removed", func() bool {
		_, err := r.Get(r.f.Context(), name)
		return errors.Is(err, durable.ErrNotFound)
	})
}

func TestAOneOffThatGetsAnotherTimeLosesItsRetry(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		r.put(retried(job("waits", now()), 5, time.Hour), retried(job("runs", now()), 5, time.Millisecond))
		started := runs.expectAll("waits", "runs")
		started["waits"].result <- errDeclined
		r.await("waits", inState(durable.Retrying))
		day := time.Now().Add(72 * time.Hour)
		r.put(carrying("v2", retried(job("waits", trigger.At(day)), 5, time.Hour)), carrying("v2", retried(job("runs", trigger.At(day)), 5, time.Millisecond)))
		started["runs"].result <- errDeclined
		r.await("runs", notRunning)
		r.skew.Store(int64(71 * time.Hour))
		r.flush()
		runs.expectNone()

		r.skew.Store(int64(72 * time.Hour))
		for name, got := range runs.expectAll("waits", "runs") {
			if string(got.Payload) != "v2" || got.Attempt != 1 || !got.Scheduled.Equal(day) {
				f.Errorf("ran %+v", got.Run)
			}
			got.result <- nil
			r.await(name, finished)
		}
	})
}

func TestErrStopEndsNoScheduleThatWasPutLater(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		r.put(job("j", every(10*time.Millisecond)))
		old := runs.next()
		faster := every(9 * time.Millisecond)
		for _, payload := range []string{"another trigger", "only another payload"} {
			r.put(carrying(payload, job("j", faster)))
			old.result <- loop.ErrStop
			old = runs.expectPayload("j", payload)
		}
		old.result <- loop.ErrStop
		r.await("j", finished)
		r.put(carrying("only another payload", job("j", faster)))
		if !r.get("j").Finished {
			f.Error("putting the same job revived it")
		}
		r.put(carrying("new work", job("j", faster)))
		runs.expectPayload("j", "new work")
	})
}

func TestNewWorkUnderAUsedNameRunsOrIsRefused(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.newReplica()
		must(f.T, r.tryStart(map[string]durable.Handler{"h": runs.handle, "other": runs.handle}))
		atOnce := now()
		var last time.Time
		for _, j := range []durable.Job{
			carrying("v1", job("now", atOnce)), carrying("v2", job("now", atOnce)), carrying("v3", job("now", now())),
			{Name: "now", Handler: "other", Trigger: now(), Payload: []byte("v3")},
		} {
			r.put(j)
			got := runs.expectPayload("now", string(j.Payload))
			if got.Scheduled.Equal(last) {
				f.Errorf("%s has the Scheduled of the work before it", j.Payload)
			}
			last = got.Scheduled
			got.result <- nil
			r.await("now", finished)
			j.Trigger = now()
			r.put(j)
		}

		fixed := job("fixed", at(0))
		r.put(carrying("v1", fixed))
		running := runs.expectPayload("fixed", "v1")
		wantIs(f.T, r.Put(f.Context(), carrying("v2", fixed)), loop.ErrBusy)
		running.result <- nil
		r.await("fixed", finished)
		wantIs(f.T, r.Put(f.Context(), carrying("v2", fixed)), loop.ErrFinished)
		r.flush()
		runs.expectNone()
	})
}

func TestARemovedOneOffIsRememberedByName(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle)
		when := time.Now().Add(-time.Hour)
		fixed := job("fixed", trigger.At(when))
		r.put(fixed, job("now", now()), job("deleted", trigger.At(when)))
		runs.expectAll("fixed", "now", "deleted")
		r.shutdown()

		// No replica has the handler when they are removed.
		admin := f.open(nil)
		admin.skew.Store(int64(8 * 24 * time.Hour))
		admin.awaitRemoval("now")
		admin.wantFound(durable.Filter{})
		admin.shutdown()

		r = f.open(runs.handle)
		r.put(fixed, job("now", now()), job("never stored", trigger.At(when.Add(-time.Hour))))
		runs.expect("never stored", 1)
		wantIs(f.T, r.Put(f.Context(), carrying("v2", fixed)), loop.ErrFinished)
		wantIs(f.T, r.Put(f.Context(), job("fixed", trigger.At(when.Add(-time.Second)))), loop.ErrFinished)
		r.flush()
		runs.expectNone()

		_, err := r.Delete(f.Context(), "deleted")
		must(f.T, err)
		r.put(job("deleted", trigger.At(when)), carrying("v2", job("now", now())), job("fixed", trigger.At(when.Add(time.Second))))
		runs.expectAll("deleted", "now", "fixed")
	})
}

func TestBeyondAMillionRemovalsAnOldOneOffIsMissed(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle, durable.WithRetention(time.Millisecond))
		when := time.Now().Add(-time.Hour)
		runAndRemove := func(name string, t trigger.Trigger) {
			r.put(job(name, t))
			runs.expect(name, 1)
			r.awaitRemoval(name)
		}
		runAndRemove("first", trigger.At(when))
		f.exec("UPDATE tickloop_meta SET removals = 999999")
		runAndRemove("millionth", now())
		runAndRemove("older, and still runs", trigger.At(when.Add(-time.Hour)))
		r.shutdown()

		r = f.open(runs.handle)
		r.put(job("first", trigger.At(when)), job("newer", trigger.At(when.Add(time.Second))))
		runs.expect("newer", 1)
		r.awaitLog("job=first")
		if got := r.get("first"); !got.Finished || got.Last.Result != durable.Missed || f.count("SELECT count(*) FROM tickloop_removed") != 2 {
			f.Errorf("finished %v with %+v, want it missed and forgotten", got.Finished, got.Last)
		}
	})
}

func TestAnOverdueOccurrenceThatBothTriggersHaveStillRuns(t *testing.T) {
	onBoth(t, func(f *fixture) {
		admin := f.open(nil)
		daily := job("j", trigger.Must(trigger.Cron("CRON_TZ=UTC 0 9 * * *")))
		daily.CatchUp = 3
		admin.put(daily)
		nine := admin.get("j").Next
		admin.skew.Store(int64(time.Until(nine) + time.Second))
		daily.Trigger = trigger.Must(trigger.Cron("CRON_TZ=UTC 0 9,17 * * *"))
		admin.put(daily)

		runs := f.recorder()
		r := f.newReplica()
		r.skew.Store(admin.skew.Load())
		r.start(runs.handle)
		if got := runs.next(); !got.Scheduled.Equal(nine) || r.get("j").Missed != 0 {
			f.Errorf("ran for %v with %d missed, want %v", got.Scheduled, r.get("j").Missed, nine)
		}
	})
}

func TestAOneOffThatGoesBackToItsOldTimeDoesNotRunTwice(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle)
		old := job("j", at(0))
		r.put(old)
		runs.next()
		r.await("j", finished)
		r.put(job("j", at(time.Hour)))
		wantIs(f.T, r.Put(f.Context(), carrying("v2", old)), loop.ErrFinished)
		r.put(old)
		r.flush()
		runs.expectNone()
	})
}

func TestNewWorkWithAnAtThatWasUsedBeforeGetsItsOwnScheduledTime(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle, durable.WithRetention(time.Hour))
		j := job("j", now())
		var latest time.Time
		for i := range 4 {
			if i == 3 {
				r.skew.Store(int64(2 * time.Hour))
				f.eventually("the removal", func() bool { return f.rowsOf("tickloop_jobs") == 0 })
			}
			j.Payload = fmt.Append(nil, i)
			r.put(j)
			got := runs.next().Scheduled
			if !got.After(latest) {
				f.Errorf("payload %d is scheduled for %v, and the one before for %v", i, got, latest)
			}
			latest = got
			r.await(j.Name, finished)
		}
	})
}

func TestNewWorkRestartsAStoppedScheduleDuringARunNow(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		j := job("j", every(50*time.Millisecond))
		r.put(j)
		runs.next().result <- loop.ErrStop
		r.await(j.Name, finished)
		must(f.T, r.RunNow(f.Context(), j.Name))
		manual := runs.next()
		j.Payload = []byte("new")
		r.put(j)
		manual.result <- nil
		if got := runs.next(); string(got.Payload) != "new" {
			f.Errorf("ran with the payload %q", got.Payload)
		}
	})
}
