package durable

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

func TestPrefixesKeepSchedulersApart(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.open(nil, durable.WithTablePrefix("Billing_")).put(job("j", now()))
		f.open(nil, durable.WithTablePrefix("billing_")).get("j")
		f.exec("SELECT name FROM billing_jobs")
		if _, err := f.open(nil).Get(f.Context(), "j"); !errors.Is(err, durable.ErrNotFound) {
			f.Errorf("under the default prefix: %v, want ErrNotFound", err)
		}
	})
}

func TestOpenRefusesWhatItCannotUse(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.newReplica()
		for want, opt := range map[string]durable.Option{
			"WithLease(0s)":         durable.WithLease(0),
			"WithPollInterval(-1s)": durable.WithPollInterval(-time.Second),
			"WithRetention(0s)":     durable.WithRetention(0),
			"WithConcurrency(0)":    durable.WithConcurrency(0),
			"WithTablePrefix":       durable.WithTablePrefix("x; DROP TABLE y"),
			"WithLogger":            durable.WithLogger(nil),
			"nil Option":            nil,
		} {
			wantError(f.T, r.tryStart(nil, opt), want)
		}
		wantError(f.T, r.tryStart(map[string]durable.Handler{"h": nil}), `handler "h" is nil`)
		_, err := durable.Open(f.Context(), r.loop, f.store(nil), nil)
		wantError(f.T, err, "nil *sql.DB")

		f.exec("CREATE TABLE taken_jobs (id integer)")
		wantError(f.T, r.tryStart(nil, durable.WithTablePrefix("taken_")), "taken_jobs", "already exists")
		f.open(nil).shutdown()
		f.exec("UPDATE tickloop_meta SET version = 7")
		wantError(f.T, r.tryStart(nil), "version 7", "version 2")
		r.loop.Close()
		wantError(f.T, r.tryStart(nil), loop.ErrClosed.Error())
	})
}

// The golden databases never change. Both hold the same jobs, as they stood a few hours into the year 2000.
func TestVersion1OpensWhole(t *testing.T) {
	onBoth(t, func(f *fixture) {
		if f.Driver == sqlite {
			golden, err := os.ReadFile("testdata/v1/sqlite.db")
			must(f.T, errors.Join(err, os.WriteFile(f.Source, golden, 0o600)))
		} else {
			golden, err := os.ReadFile("testdata/v1/postgres.sql")
			must(f.T, err)
			f.exec(string(golden))
		}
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
		want := map[attemptKey]bool{
			{"running", hour(1), 2}:  true,
			{"retrying", hour(1), 2}: true,
			{"behind", hour(4), 2}:   true,
			{"behind", hour(5), 1}:   true,
			{"asked", hour(5), 1}:    true,
		}
		for range len(want) {
			got := runs.next()
			key := attemptKey{got.Job, got.Scheduled.UTC(), got.Attempt}
			if !want[key] {
				f.Errorf("ran %v", key)
			}
			delete(want, key)
		}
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

type attemptKey struct {
	job       string
	scheduled time.Time
	attempt   int
}
