package durable

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// loadGolden makes the test's database a copy of one in testdata.
func (f *fixture) loadGolden(folder string) {
	if f.Driver == sqlite {
		golden, err := os.ReadFile(filepath.Join("testdata", folder, "sqlite.db"))
		must(f.T, errors.Join(err, os.WriteFile(f.Source, golden, 0o600)))
		return
	}
	golden, err := os.ReadFile(filepath.Join("testdata", folder, "postgres.sql"))
	must(f.T, err)
	f.exec(string(golden))
}

// setClock has the replica find the database's clock at t.
func (r *replica) setClock(t time.Time) *replica {
	r.skew.Store(int64(time.Until(t)))
	return r
}

// expectAttempts takes as many calls as are wanted, in any order.
func (c *calls) expectAttempts(want ...attemptKey) {
	c.f.Helper()
	left := map[attemptKey]bool{}
	for _, key := range want {
		left[key] = true
	}
	for range want {
		got := c.next()
		key := attemptKey{got.Job, got.Scheduled.UTC(), got.Attempt}
		if !left[key] {
			c.f.Errorf("ran %v, want one of %v", key, left)
		}
		delete(left, key)
	}
}

type attemptKey struct {
	job       string
	scheduled time.Time
	attempt   int
}

// These jobs stand as they did a few hours into the year 2000.
func TestVersion1OpensWhole(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.loadGolden("v1")
		hour := func(n int) time.Time { return time.Date(2000, 1, 1, n, 0, 0, 0, time.UTC) }
		reader := f.open(nil)
		if page, _, err := reader.List(f.Context(), "", 100); err != nil || len(page) != 10 {
			f.Fatalf("List gives %d jobs and error %v, want 10", len(page), err)
		}
		got := reader.get("policies")
		if got.CatchUp != 3 || got.Grace != time.Minute || got.Timeout != time.Second || !got.AtMostOnce ||
			got.Retry != (durable.Retry{Attempts: 4, First: time.Second, Longest: time.Hour}) ||
			!bytes.Equal(got.Payload, []byte("\x00\xffé")) || !got.Next.Equal(time.Date(2200, 1, 1, 0, 0, 0, 1, time.UTC)) {
			f.Errorf("policies: %+v", got)
		}
		if got := reader.get("paused"); !got.Paused || got.Trigger.Next(hour(0)).UTC() != hour(8) {
			f.Errorf("paused: %+v", got)
		}
		if got := reader.get("retrying").Last; got.Result != durable.Failed || got.Error != "no luck" || !got.Ended.Equal(hour(1)) {
			f.Errorf("retrying: %+v", got)
		}
		if got := reader.get("behind"); got.Skipped != 1 || got.Missed != 1 {
			f.Errorf("behind: %d skipped and %d missed", got.Skipped, got.Missed)
		}
		reader.put(job("done", now()))

		runs := f.recorder()
		r := f.open(runs.handle)
		runs.expectAttempts(attemptKey{"running", hour(1), 2}, attemptKey{"retrying", hour(1), 2},
			attemptKey{"behind", hour(4), 2}, attemptKey{"behind", hour(5), 1}, attemptKey{"asked", hour(5), 1})
		for name, result := range map[string]durable.Result{
			"done": durable.Succeeded, "stopped": durable.Stopped, "at most once": durable.Lost, "too late": durable.Missed,
		} {
			if got := r.await(name, finished).Last.Result; got != result {
				f.Errorf("%s: %q, want %q", name, got, result)
			}
		}
		r.flush()
		runs.expectNone()
	})
}

// releasedAt is when testdata/replica wrote the golden database v1-released.
var releasedAt = time.Date(2026, 12, 30, 6, 54, 57, 0, time.UTC)

func TestADatabaseThatTheReleaseWroteOpensWhole(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.loadGolden("v1-released")
		f.checkGoldenJobs(releasedAt)
		f.runGoldenJobs(releasedAt)
	})
}

func year(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }

// checkGoldenJobs reads the jobs that testdata/replica left at the given time, and changes none.
func (f *fixture) checkGoldenJobs(written time.Time) {
	f.Helper()
	r := f.newReplica().setClock(written.Add(time.Minute)).start(nil)
	defer r.shutdown()
	type summary struct {
		state   durable.State
		failing bool
		last    durable.Result
	}
	want := map[string]summary{
		"waiting “é”":         {state: durable.Waiting},
		"paused":              {state: durable.Paused},
		"stopped":             {state: durable.Done, last: durable.Stopped},
		"finished":            {state: durable.Done, last: durable.Succeeded},
		"finished at once":    {state: durable.Done, last: durable.Succeeded},
		"failed":              {state: durable.Done, failing: true, last: durable.Failed},
		"retrying":            {state: durable.Retrying, last: durable.Failed},
		"retrying and paused": {state: durable.Paused, last: durable.Failed},
		"leased":              {state: durable.Running},
		"leased at most once": {state: durable.Running},
	}
	for name, want := range want {
		got := r.get(name)
		if (summary{got.State, got.Failing, got.Last.Result}) != want {
			f.Errorf("%s is %s, failing %v, after %q; want %+v", name, got.State, got.Failing, got.Last.Result, want)
		}
		if want.last == durable.Failed && (got.Last.Error != "no “luck”" || got.Last.Attempt != 1 || got.Last.Ended.Sub(written).Abs() > time.Minute) {
			f.Errorf("%s has the last outcome %+v", name, got.Last)
		}
		if found, _, err := r.Find(f.Context(), durable.Filter{Prefix: name, State: want.state}, "", 1); err != nil || len(found) != 1 || found[0].Name != name {
			f.Errorf("Find of %s among the %s: %d jobs, error %v", name, want.state, len(found), err)
		}
	}
	if all, _, err := r.List(f.Context(), "", 100); err != nil || len(all) != len(want) {
		f.Errorf("List gives %d jobs and error %v, want %d", len(all), err, len(want))
	}
	if got := r.get("waiting “é”"); !bytes.Equal(got.Payload, []byte("\x00\xffé")) || got.CatchUp != 3 || got.Grace != time.Minute ||
		got.Timeout != time.Second || !got.Next.Equal(time.Date(2027, 7, 1, 7, 0, 0, 0, time.UTC)) {
		f.Errorf("the waiting job is %+v", got)
	}
	if wait := r.get("retrying").Next.Sub(written); wait < 24*time.Hour || wait > 49*time.Hour {
		f.Errorf("the retry waits for %v", wait)
	}
}

// runGoldenJobs moves the clock past the leases, and then past the retries.
func (f *fixture) runGoldenJobs(written time.Time) {
	runs := f.recorder()
	startAt := func(after time.Duration) *replica {
		return f.newReplica().setClock(written.Add(after)).start(runs.handle)
	}
	settle := func(r *replica, after time.Duration) {
		r.put(job("flush", trigger.At(written.Add(after))))
		r.await("flush", finished)
		r.shutdown()
		runs.expectNone()
	}

	// None of these may run: three have run before, and the last must wait for the deleted job's lease.
	r := startAt(time.Minute)
	r.put(job("finished", trigger.At(year(2002))), job("finished at once", now()), job("removed", trigger.At(year(2001))),
		job("leased and deleted", trigger.At(year(2009))))
	settle(r, time.Minute)

	r = startAt(2 * time.Hour)
	runs.expectAttempts(attemptKey{"leased", year(2006), 2}, attemptKey{"leased and deleted", year(2009), 1})
	if last := r.await("leased at most once", finished).Last; last.Result != durable.Lost {
		f.Errorf("the job that runs at most once ended as %+v", last)
	}
	settle(r, 2*time.Hour)

	r = startAt(50 * time.Hour)
	runs.expectAttempts(attemptKey{"retrying", year(2004), 2})
	if !r.get("retrying and paused").Paused {
		f.Error("the pause is gone")
	}
	must(f.T, r.Resume(f.Context(), "retrying and paused"))
	runs.expectAttempts(attemptKey{"retrying and paused", year(2005), 2})
	settle(r, 50*time.Hour)
}
