package durable

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// found returns the names of the jobs that match, from pages of a size.
func (r *replica) found(filter durable.Filter, size int) (names []string) {
	r.f.Helper()
	for cursor := ""; ; {
		page, next, err := r.Find(r.f.Context(), filter, cursor, size)
		must(r.f.T, err)
		for _, status := range page {
			names = append(names, status.Name)
		}
		if next == "" {
			return names
		}
		if len(page) != size {
			r.f.Fatalf("%+v: a page of %d, not the last, with a limit of %d", filter, len(page), size)
		}
		cursor = next
	}
}

func (r *replica) wantFound(filter durable.Filter, want ...string) {
	r.f.Helper()
	for _, size := range []int{1, 100} {
		if got := r.found(filter, size); !slices.Equal(got, want) {
			r.f.Errorf("%+v in pages of %d: %.300q, want %q", filter, size, got, want)
		}
	}
}

func (r *replica) history(name string) []durable.Outcome {
	r.f.Helper()
	outcomes, err := r.History(r.f.Context(), name)
	must(r.f.T, err)
	return outcomes
}

// wantResults checks a job's history, newest first.
func (r *replica) wantResults(name string, want ...durable.Result) {
	r.f.Helper()
	var got []durable.Result
	for _, o := range r.history(name) {
		got = append(got, o.Result)
	}
	if !slices.Equal(got, want) {
		r.f.Errorf("%s: results %q, want %q", name, got, want)
	}
}

// expectAll takes the next calls, which must be of these jobs in any order.
func (c *calls) expectAll(jobs ...string) map[string]call {
	c.f.Helper()
	got := map[string]call{}
	for range jobs {
		next := c.next()
		if _, twice := got[next.Job]; twice || !slices.Contains(jobs, next.Job) {
			c.f.Fatalf("ran %q, want each of %q once", next.Job, jobs)
		}
		got[next.Job] = next
	}
	return got
}

func inState(state durable.State) func(durable.Status) bool {
	return func(s durable.Status) bool { return s.State == state }
}

func retried(j durable.Job, attempts int, wait time.Duration) durable.Job {
	j.Retry = durable.Retry{Attempts: attempts, First: wait, Longest: wait}
	return j
}

var errDeclined = errors.New("declined")

func TestFindAndTheCountsShowEachState(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle, durable.WithHandlerLimit("h", 7))
		stuck := job("stuck", now())
		stuck.Timeout = time.Millisecond
		r.put(job("done", now()), job("failed", now()), job("nightly", every(time.Hour)), job("paused", at(time.Hour)),
			retried(job("retrying", now()), 2, time.Hour), job("running", now()), stuck, job("deleted", now()),
			durable.Job{Name: "due", Handler: "other", Trigger: now()}, durable.Job{Name: "waiting", Handler: "other", Trigger: at(time.Hour)})
		must(f.T, errors.Join(r.Pause(f.Context(), "paused"), r.RunNow(f.Context(), "nightly"), r.LimitHandler(f.Context(), "unused", 3)))
		started := runs.expectAll("done", "failed", "nightly", "retrying", "running", "stuck", "deleted")
		_, err := r.Delete(f.Context(), "deleted")
		must(f.T, err)
		for name, result := range map[string]error{"done": nil, "failed": errDeclined, "nightly": errDeclined, "retrying": errDeclined} {
			started[name].result <- result
			r.await(name, func(s durable.Status) bool { return !s.Running })
		}

		reader := f.open(nil)
		for state, want := range map[durable.State][]string{
			durable.Waiting: {"due", "nightly", "waiting"}, durable.Running: {"running", "stuck"}, durable.Retrying: {"retrying"},
			durable.Paused: {"paused"}, durable.Done: {"done", "failed"},
		} {
			reader.wantFound(durable.Filter{State: state}, want...)
			if got := reader.get(want[0]).State; got != state {
				f.Errorf("%s: state %q, want %q", want[0], got, state)
			}
		}
		reader.wantFound(durable.Filter{State: durable.Failing}, "failed", "nightly")
		reader.wantFound(durable.Filter{State: " Failing", Prefix: "n", Handler: "h"}, "nightly")
		reader.wantFound(durable.Filter{State: durable.Stuck}, "stuck")
		reader.wantFound(durable.Filter{State: durable.Stuck, Handler: "other"})
		reader.wantFound(durable.Filter{State: durable.Waiting, Handler: "h"}, "nightly")
		reader.wantFound(durable.Filter{Handler: "other"}, "due", "waiting")
		reader.wantFound(durable.Filter{Prefix: "d"}, "done", "due")
		if got := reader.get("due").Overdue; got <= 0 || got > time.Hour || reader.get("waiting").Overdue != 0 {
			f.Errorf("overdue by %v", got)
		}

		got, err := r.Handlers(f.Context())
		must(f.T, err)
		if len(got) != 3 || got[1].OldestDue <= 0 || got[1].OldestDue > time.Hour {
			f.Fatalf("handlers %+v", got)
		}
		want := []durable.HandlerStatus{
			{Handler: "h", Running: 2, Retrying: 1, Failing: 2, Stuck: 1, Limit: -1, ReplicaLimit: 7},
			{Handler: "other", Due: 1, OldestDue: got[1].OldestDue, Limit: -1},
			{Handler: "unused", Limit: 3},
		}
		if !slices.Equal(got, want) {
			f.Errorf("handlers %+v, want %+v", got, want)
		}
	})
}

func TestAPrefixIsData(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.open(nil)
		names := []string{`"q"`, "%", "%a", "'; --", "*", "A", "[a]", `\`, `\%`, "_", "_b", "a", "a%b", "a_b", "axb", "é", "éa", "ê", "\U0010FFFF", "\U0010FFFFz"}
		for _, name := range names {
			r.put(durable.Job{Name: name, Handler: "'%", Trigger: at(time.Hour)})
		}
		for _, prefix := range append(names, "", "a%", "a_", "'", "zz") {
			want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, prefix) })
			r.wantFound(durable.Filter{Prefix: prefix}, want...)
			r.wantFound(durable.Filter{Prefix: prefix, Handler: "'%", State: durable.Waiting}, want...)
		}
		for _, none := range []durable.Filter{{Handler: "%"}, {Prefix: "\xff"}, {Handler: "\x00"}} {
			r.wantFound(none)
		}
		_, _, err := r.Find(f.Context(), durable.Filter{State: "broken"}, "", 1)
		wantError(f.T, err, "durable: Find", `"broken"`, "failing")
		_, _, err = r.Find(f.Context(), durable.Filter{}, "", 10_001)
		wantError(f.T, err, "limit of 10001")
		_, _, err = r.Find(f.Context(), durable.Filter{}, "page 2", 1)
		wantIs(f.T, err, durable.ErrBadCursor)
	})
}

func TestACursorNeitherSkipsNorRepeatsWhileJobsChange(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.open(func(context.Context, durable.Run) error { return nil })
		var lasting []string
		var jobs []durable.Job
		for i := range 24 {
			lasting = append(lasting, fmt.Sprintf("%02d", i))
			jobs = append(jobs, job(lasting[i], every(200*time.Millisecond)))
		}
		r.put(jobs...)
		rng := rand.New(rand.NewPCG(1, 2))
		for _, filter := range []durable.Filter{{}, {Handler: "h"}} {
			var got []string
			for cursor := ""; ; {
				page, next, err := r.Find(f.Context(), filter, cursor, 3)
				must(f.T, err)
				for _, status := range page {
					got = append(got, status.Name)
				}
				if next == "" {
					break
				}
				cursor = next
				pick := func() string { return lasting[rng.IntN(len(lasting))] }
				r.put(job(pick()+" passing", at(time.Hour)))
				_, err = r.Delete(f.Context(), page[len(page)-1].Name+" passing")
				must(f.T, errors.Join(err, r.Pause(f.Context(), pick()), r.Resume(f.Context(), pick())))
			}
			got = slices.DeleteFunc(got, func(name string) bool { return len(name) > 2 })
			if !slices.Equal(got, lasting) {
				f.Errorf("%+v: found %q", filter, got)
			}
		}
	})
}

func TestHistoryIsBoundedKeepsFailuresAndGoesWithItsJob(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const failures, successes = 12, 13
		calls := 0
		r := f.open(func(context.Context, durable.Run) error {
			time.Sleep(time.Millisecond)
			calls++
			switch {
			case calls <= failures:
				return fmt.Errorf("“failure” %d", calls)
			case calls == failures+successes:
				return loop.ErrStop
			}
			return nil
		})
		r.put(job("j", every(5*time.Millisecond)))
		status := r.await("j", finished)
		want := slices.Concat([]durable.Result{durable.Stopped},
			slices.Repeat([]durable.Result{durable.Succeeded}, 9), slices.Repeat([]durable.Result{durable.Failed}, 10))
		r.wantResults("j", want...)
		outcomes := r.history("j")
		for i, o := range outcomes {
			if !strings.HasSuffix(o.Replica, fmt.Sprint(":", os.Getpid())) || o.Duration < time.Millisecond || o.Duration > patience ||
				o.Ended.Before(o.Scheduled) || i > 0 && !o.Scheduled.Before(outcomes[i-1].Scheduled) {
				f.Errorf("outcome %d: %+v", i, o)
			}
		}
		if outcomes[10].Error != "“failure” 12" || !status.Last.Ended.Equal(outcomes[0].Ended) || status.Failing {
			f.Errorf("the latest failure is %+v, and the status %+v", outcomes[10], status)
		}
		_, err := r.Delete(f.Context(), "j")
		must(f.T, err)
		_, err = r.History(f.Context(), "j")
		wantIs(f.T, err, durable.ErrNotFound)
		r.put(job("j", at(time.Hour)))
		r.wantResults("j")
	})
}

func TestTheObserverHearsOfEachAttemptOnceItIsRecorded(t *testing.T) {
	onBoth(t, func(f *fixture) {
		events := make(chan durable.Event, 100)
		release := make(chan struct{})
		r := f.open(func(_ context.Context, run durable.Run) error {
			if run.Job == "fails" {
				return errDeclined
			}
			return nil
		}, durable.WithObserver(func(e durable.Event) {
			<-release
			events <- e
			panic("in the observer")
		}))
		r.put(retried(job("fails", now()), 2, time.Millisecond))
		r.await("fails", finished) // though the observer has not returned
		late := job("late", trigger.At(time.Now().Add(-time.Hour)))
		late.Grace = time.Minute
		r.put(late)
		r.await("late", finished)
		r.flush()
		var shuttingDown sync.WaitGroup
		shuttingDown.Go(func() { time.Sleep(50 * time.Millisecond); close(release) })
		r.shutdown()
		var got []string
		for len(events) > 0 {
			e := <-events
			got = append(got, fmt.Sprintln(e.Job, e.Handler, e.Outcome.Result, e.Outcome.Attempt, e.Outcome.Error, e.OutOfAttempts))
		}
		shuttingDown.Wait()
		want := []string{"fails h failed 1 declined false\n", "fails h failed 2 declined true\n", "flush h succeeded 1  false\n", "late h missed 0  false\n"}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			f.Errorf("events %q, want %q", got, want)
		}
		r.awaitLog("in the observer")
		counts := []durable.AttemptCount{
			{Handler: "h", Result: durable.Failed, Count: 2}, {Handler: "h", Result: durable.Missed, Count: 1}, {Handler: "h", Result: durable.Succeeded, Count: 1},
		}
		if got := r.Attempts(); !slices.Equal(got, counts) {
			f.Errorf("attempts %+v, want %+v", got, counts)
		}
	})
}

func TestAnObserverThatEndsItsGoroutineHearsOfLaterAttempts(t *testing.T) {
	f := onSQLite(t)
	heard := make(chan string, 3)
	r := f.open(f.recorder().handle, durable.WithObserver(func(e durable.Event) {
		heard <- e.Job
		runtime.Goexit()
	}))
	r.put(numberedJobs(cap(heard))...)
	for range cap(heard) {
		receive(t, heard)
	}
	r.shutdown()
}
