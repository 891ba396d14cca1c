package durable

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// version2At is when the golden database v2 was written.
var version2At = time.Date(2026, 12, 31, 0, 23, 2, 0, time.UTC)

func TestVersion2OpensWhole(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.loadGolden("v2")
		f.checkGoldenJobs(version2At)
		f.runGoldenJobs(version2At)
	})
}

// These are the jobs that testdata/operator left.
func TestVersion2KeepsHistoriesLimitsAndWhatWasAskedOfARun(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.loadGolden("v2")
		runs := f.recorder()
		startAt := func(after time.Duration) *replica {
			return f.newReplica().setClock(version2At.Add(after)).start(runs.handle, durable.WithTablePrefix("operated_"))
		}
		r := startAt(time.Minute)
		history, err := r.History(f.Context(), "rerun")
		if err != nil || len(history) != 2 || history[0].Result != durable.Succeeded ||
			history[1].Error != "no luck" || history[1].Replica == "" || history[1].Duration == 0 {
			f.Errorf("History gives %+v and error %v", history, err)
		}
		handlers, err := r.Handlers(f.Context())
		want := durable.HandlerStatus{Handler: "h", Running: 4, Stuck: 1, Limit: 7, ReplicaLimit: 32}
		if err != nil || len(handlers) != 1 || handlers[0] != want {
			f.Errorf("Handlers gives %+v and error %v, want %+v", handlers, err, want)
		}
		behind := r.get("behind")
		times := slices.Collect(trigger.Times(behind.Trigger, year(2000), time.Time{}))
		if len(times) != 5 || behind.Missed != 2 {
			f.Fatalf("the job that is behind has the times %v, and has missed %d", times, behind.Missed)
		}
		r.shutdown()
		runs.expectNone()

		r = startAt(2 * time.Hour) // the leases have ended
		runs.expectAttempts(attemptKey{"lost", year(2001), 3}, attemptKey{"replaced", year(2006), 1},
			attemptKey{"behind", times[2].UTC(), 2}, attemptKey{"behind", times[3].UTC(), 1}, attemptKey{"behind", times[4].UTC(), 1})
		if last := r.await("canceled", finished).Last; last.Result != durable.Canceled {
			f.Errorf("the canceled job ended as %+v", last)
		}
		r.shutdown()
		runs.expectNone()

		startAt(50 * time.Hour)
		runs.expectAttempts(attemptKey{"snoozed", year(2003), 2})
	})
}

// If this fails for v2, the tables have changed without a new version.
func TestEachGoldenDatabaseGetsTheTablesOfANewOne(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"v1-released", "v2"} {
		t.Run(folder, func(t *testing.T) {
			onBoth(t, func(f *fixture) {
				f.loadGolden(folder)
				f.open(nil).shutdown()
				f.open(nil, durable.WithTablePrefix("new_")).shutdown()
				got, want := f.describeSchema("tickloop_"), f.describeSchema("new_")
				if got != want || !strings.Contains(got, "jobs_by_wake") {
					f.Errorf("the schema is\n%s\nwant\n%s", got, want)
				}
			})
		})
	}
}

// describeSchema lists the columns, indexes and functions that have a prefix, and leaves the prefix out.
func (f *fixture) describeSchema(prefix string) (description string) {
	query := `SELECT string_agg(line, chr(10) ORDER BY line) FROM (
		SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable, collation_name)
			FROM information_schema.columns WHERE table_schema = current_schema AND table_name LIKE $1
		UNION SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema AND tablename LIKE $1
		UNION SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = current_schema::regnamespace AND proname LIKE $1
		) AS lines(line)`
	if f.Driver == sqlite {
		query = `SELECT group_concat(sql, char(10)) FROM (SELECT sql FROM sqlite_schema WHERE name LIKE $1 ORDER BY name)`
	}
	must(f.T, f.admin.QueryRow(query, prefix+"%").Scan(&description))
	return strings.ReplaceAll(description, prefix, "")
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
