package durable

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func TestDueTimesComeFromTimersAndNotFromPolling(t *testing.T) {
	onBoth(t, func(f *fixture) {
		for _, backend := range []loop.Backend{loop.Auto, loop.Wheel} {
			runs := f.recorder()
			r := f.newReplica(loop.WithBackend(backend)).start(runs.handle, durable.WithPollInterval(time.Hour))
			zone := time.FixedZone("", 5*3600)
			schedule := every(70*time.Millisecond+1, trigger.In(zone))
			r.put(job("j", schedule))
			var last time.Time
			for range 3 {
				got := runs.expect("j", 1)
				_, offset := got.Scheduled.Zone()
				if got.started.Before(got.Scheduled) || !got.Scheduled.After(last) || offset != 5*3600 ||
					!schedule.Next(got.Scheduled.Add(-1)).Equal(got.Scheduled) {
					f.Errorf("started at %v for %v, after a run for %v", got.started, got.Scheduled, last)
				}
				last = got.Scheduled
			}
			_, err := r.Delete(f.Context(), "j")
			must(f.T, err)
			r.shutdown()
		}
	})
}

func TestMissedRunsFollowThePolicy(t *testing.T) {
	onBoth(t, func(f *fixture) {
		start := time.Now().Add(-270 * time.Minute) // five occurrences have passed, the last half an hour ago
		cases := map[string]struct {
			catchUp int
			grace   time.Duration
			hours   []time.Duration
		}{
			"merge":     {0, 0, []time.Duration{4}},
			"all":       {10, 0, []time.Duration{0, 1, 2, 3, 4}},
			"latest":    {2, 0, []time.Duration{3, 4}},
			"too late":  {0, time.Minute, nil},
			"some late": {10, 2 * time.Hour, []time.Duration{3, 4}},
		}
		producer := f.open(nil)
		for name, c := range cases {
			j := job(name, every(time.Hour, trigger.Start(start)))
			j.CatchUp, j.Grace = c.catchUp, c.grace
			producer.put(j)
			f.setNext(name, start)
		}
		producer.put(job("endless", every(time.Millisecond, trigger.Start(time.Unix(0, 0)))))
		f.setNext("endless", time.Unix(0, 0))

		runs := f.recorder()
		r := f.open(func(ctx context.Context, run durable.Run) error {
			if run.Job == "endless" {
				return loop.ErrStop
			}
			return runs.handle(ctx, run)
		})
		for name, c := range cases {
			got := r.await(name, func(s durable.Status) bool { return s.Next.Equal(start.Add(5*time.Hour)) && !s.Running })
			if want := uint64(5 - len(c.hours)); got.Missed != want {
				f.Errorf("%s: %d missed, want %d", name, got.Missed, want)
			}
		}
		hours := map[string][]time.Duration{}
		for len(runs.c) > 0 {
			got := runs.next()
			hours[got.Job] = append(hours[got.Job], got.Scheduled.Sub(start.Round(0))/time.Hour)
		}
		for name, c := range cases {
			if !slices.Equal(hours[name], c.hours) {
				f.Errorf("%s: ran occurrences %d, want %d", name, hours[name], c.hours)
			}
		}
		if got := r.await("endless", finished); got.Last.Result != durable.Stopped || got.Last.Scheduled.Before(start) {
			f.Errorf("after a gap since 1970: %+v, want one recent run, which stopped the job", got.Last)
		}
	})
}

func TestSkipIfRunningHoldsAcrossReplicas(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		a, b := f.open(runs.handle), f.open(runs.handle)
		a.put(job("j", every(20*time.Millisecond)))
		first := runs.next()
		time.Sleep(300 * time.Millisecond)
		a.flush()
		b.flush()
		runs.expectNone()
		if !a.get("j").Running || !b.get("j").Running {
			f.Error("the job is not said to be running")
		}
		if err := b.RunNow(f.Context(), "j"); !errors.Is(err, loop.ErrBusy) {
			f.Errorf("RunNow: %v, want ErrBusy", err)
		}
		first.result <- nil
		second := runs.expect("j", 1)
		// An occurrence between the claim and the handler's start did not find it running, and may be next.
		if got := a.get("j"); got.Skipped == 0 || !second.Scheduled.After(first.Scheduled) {
			f.Errorf("%d skipped, and ran for %v after the run for %v", got.Skipped, second.Scheduled, first.Scheduled)
		}
	})
}

func TestRetriesKeepTheOccurrenceAndOutliveTheReplica(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		j := job("j", now())
		j.Retry = durable.Retry{Attempts: 3, First: 100 * time.Millisecond, Longest: time.Second}
		r.put(j)
		first := runs.expect("j", 1)
		must(f.T, r.Pause(f.Context(), "j")) // holds the retry back until this replica has gone
		failed := time.Now()
		first.result <- errors.New("no")
		r.shutdown()
		r = f.open(runs.handle)
		must(f.T, r.Resume(f.Context(), "j"))
		for attempt, least := 2, 50*time.Millisecond; attempt <= 3; attempt, least = attempt+1, 2*least {
			got := runs.expect("j", attempt)
			if waited := got.started.Sub(failed); waited < least || !got.Scheduled.Equal(first.Scheduled) {
				f.Errorf("attempt %d for %v after %v, want for %v after %v or more", attempt, got.Scheduled, waited, first.Scheduled, least)
			}
			failed = time.Now()
			got.result <- errors.New("no\x00\xff" + strings.Repeat("é", 5000))
		}
		last := r.await("j", finished).Last
		if last.Result != durable.Failed || last.Attempt != 3 || !strings.HasPrefix(last.Error, "no\x00") || len(last.Error) > 1010 {
			f.Errorf("last outcome %.200v", fmt.Sprint(last))
		}
	})
}

func TestAHandlerThatIgnoresItsTimeoutKeepsItsLease(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const lease = 2 * time.Second
		runs := f.blocker()
		a := f.open(runs.handle, durable.WithLease(lease))
		j := job("j", now())
		j.Timeout = 20 * time.Millisecond
		a.put(j)
		deaf := runs.next()
		b := f.open(runs.handle, durable.WithLease(lease))
		receive(f.T, deaf.ctx.Done())
		time.Sleep(lease + lease/4)
		b.flush()
		runs.expectNone()
		deaf.result <- nil
		if last := b.await("j", finished).Last; last.Result != durable.Failed || last.Attempt != 1 || !strings.Contains(last.Error, "Timeout") {
			f.Errorf("last outcome %+v, want a timeout", last)
		}
	})
}

type nilError struct{ text string }

func (e *nilError) Error() string { return e.text }

func TestAHandlerThatDoesNotReturnFailsOnlyItsRun(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.open(func(_ context.Context, run durable.Run) error {
			switch run.Job {
			case "boom":
				panic("boom")
			case "Goexit":
				runtime.Goexit()
			case "<nil>":
				return (*nilError)(nil)
			}
			return nil
		})
		for _, name := range []string{"boom", "Goexit", "<nil>"} {
			r.put(job(name, now()))
			if last := r.await(name, finished).Last; last.Result != durable.Failed || !strings.Contains(last.Error, name) {
				f.Errorf("%s: last outcome %+v", name, last)
			}
		}
		f.eventually("the loop to count both", func() bool { return r.loop.Stats().Panics == 2 })
		r.awaitLog("run_test.go") // the handler's stack
		r.flush()
	})
}

func TestFewConnectionsAreUsedAndNoneIsHeldByARun(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle, durable.WithConcurrency(40), durable.WithHandlerLimit("h", 100), durable.WithPollInterval(time.Hour), durable.WithLease(time.Hour))
		limit := map[string]int{sqlite: 4, postgres: 5, libpq: 5}[f.Driver]
		r.db.SetMaxIdleConns(100)
		put := make(chan error)
		for i := range 50 {
			go func() { put <- r.Put(f.Context(), job(fmt.Sprint(i), now())) }()
		}
		for range 50 {
			must(f.T, receive(f.T, put))
		}
		var first call
		for range 40 {
			first = runs.next()
		}
		f.eventually("only the reserved connections to be in use", func() bool { return r.db.Stats().InUse <= 2 })
		if open := r.db.Stats().OpenConnections; open > limit {
			f.Errorf("%d connections were opened, want at most %d", open, limit)
		}
		runs.expectNone()
		first.result <- nil
		runs.next()
		others := f.recorder()
		f.open(others.handle)
		for range 9 {
			others.next()
		}
	})
}

func TestRowsThatAReplicaCannotRunAreLeftAndReported(t *testing.T) {
	onBoth(t, func(f *fixture) {
		producer := f.open(nil)
		jobs := []durable.Job{{Name: "foreign", Handler: "other", Trigger: now()}, job("bad state", now()), job("bad policy", now())}
		for i := range 1100 { // more than a claim takes, ahead of the good one
			jobs = append(jobs, job(fmt.Sprint("newer", i), now()))
		}
		producer.put(jobs...)
		f.exec(`UPDATE tickloop_jobs SET schedule = '{"version":99}' WHERE name LIKE 'newer%'`)
		f.exec(`UPDATE tickloop_jobs SET progress = '{"next":' WHERE name = 'bad state'`)
		f.exec(`UPDATE tickloop_jobs SET policy = '{"catch_up":-4}' WHERE name = 'bad policy'`)
		producer.put(job("good", now()))
		contents := func() (sum int64) {
			must(f.T, f.admin.QueryRow(`SELECT sum(wake_at % 1000003 + length(progress)) FROM tickloop_jobs WHERE name <> 'good'`).Scan(&sum))
			return sum
		}
		before := contents()

		runs := f.recorder()
		r := f.open(runs.handle, durable.WithPollInterval(time.Hour))
		runs.expect("good", 1)
		r.await("good", finished)
		if contents() != before {
			f.Error("the rows that were left have changed")
		}
		for name, cause := range map[string]string{"foreign": `no handler "other"`, "newer7": "version 99", "bad state": "state", "bad policy": "policy"} {
			wantError(f.T, r.get(name).Err, cause)
		}
		r.awaitLog("handler=other")
		r.awaitLog("job=newer7 ")
		if page, _, err := r.List(f.Context(), "", 2000); err != nil || len(page) != len(jobs)+1 {
			f.Errorf("List gives %d jobs and error %v, want %d", len(page), err, len(jobs)+1)
		}

		r.put(job("bad state", now()))
		runs.expect("bad state", 1)
		if found, err := r.Delete(f.Context(), "newer7"); !found || err != nil {
			f.Errorf("Delete = %v, %v", found, err)
		}
		must(f.T, f.newReplica().tryStart(map[string]durable.Handler{"other": runs.handle}))
		runs.expect("foreign", 1)
	})
}

func TestOneHandlersBacklogDoesNotHoldUpAnothers(t *testing.T) {
	onBoth(t, func(f *fixture) {
		producer := f.open(nil)
		for i := range 5 {
			producer.put(job(fmt.Sprint(i), now()))
		}
		producer.put(durable.Job{Name: "last", Handler: "other", Trigger: now()})
		runs := f.blocker()
		must(f.T, f.newReplica().tryStart(map[string]durable.Handler{"h": runs.handle, "other": runs.handle}, durable.WithConcurrency(2)))
		got := []string{runs.next().Job, runs.next().Job}
		slices.Sort(got)
		if !slices.Equal(got, []string{"0", "last"}) {
			f.Errorf("ran %q, want the first of each handler", got)
		}
	})
}
