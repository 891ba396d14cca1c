package durable

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func TestListPagesByNextTime(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.open(nil)
		base := time.Now().Add(time.Hour)
		jobs := []durable.Job{job("far", trigger.At(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))), job("a paused", every(time.Minute))}
		var want []string
		for minute := range 4 {
			for _, tie := range []string{"B", "a", "é"} {
				name := fmt.Sprint(9-minute, tie)
				jobs, want = append(jobs, job(name, trigger.At(base.Add(time.Duration(minute)*time.Minute)))), append(want, name)
			}
		}
		want = append(want, "far", "a paused")
		r.put(jobs...)
		must(f.T, r.Pause(f.Context(), "a paused"))
		for _, limit := range []int{1, 5, 14, 100} {
			var got []string
			for cursor := ""; ; {
				page, next, err := r.List(f.Context(), cursor, limit)
				must(f.T, err)
				if len(page) > limit || len(page) == 0 {
					f.Fatalf("a page of %d with a limit of %d", len(page), limit)
				}
				for _, status := range page {
					got = append(got, status.Name)
				}
				cursor = next
				if cursor == "" {
					break
				}
			}
			if !slices.Equal(got, want) {
				f.Errorf("in pages of %d: %q, want %q", limit, got, want)
			}
		}
		_, _, err := r.List(f.Context(), "", 0)
		wantError(f.T, err, "limit of 0")
		_, _, err = r.List(f.Context(), "page 2", 10)
		wantError(f.T, err, "cursor")
	})
}

func TestAnyReplicaPausesResumesAndRunsNow(t *testing.T) {
	onBoth(t, func(f *fixture) {
		admin := f.open(nil)
		ticking := job("j", every(50*time.Millisecond, trigger.Start(time.Now().Add(time.Hour))))
		admin.put(ticking, job("once", at(time.Hour)))
		must(f.T, admin.Pause(f.Context(), "j"))
		must(f.T, admin.Pause(f.Context(), "once"))
		ticking.Trigger, ticking.CatchUp = every(50*time.Millisecond, trigger.Start(time.Now())), 100
		admin.put(ticking, job("once", now()))

		runs := f.recorder()
		worker := f.open(runs.handle)
		time.Sleep(200 * time.Millisecond)
		worker.flush()
		runs.expectNone()
		must(f.T, admin.RunNow(f.Context(), "j"))
		manual := runs.expect("j", 1)
		got := admin.await("j", func(s durable.Status) bool { return s.Last.Result == durable.Succeeded })
		if !got.Paused || !got.Next.IsZero() || got.Finished || !got.Last.Scheduled.Equal(manual.Scheduled) || got.Last.Ended.Before(manual.started) {
			f.Errorf("after RunNow in a pause: %+v", got)
		}

		must(f.T, admin.Resume(f.Context(), "once"))
		runs.expect("once", 1)
		resumed := time.Now()
		must(f.T, admin.Resume(f.Context(), "j"))
		if next := runs.expect("j", 1); next.Scheduled.Before(resumed) || admin.get("j").Missed > 0 {
			f.Errorf("resumed at %v, ran for %v, with %d missed", resumed, next.Scheduled, admin.get("j").Missed)
		}
		for _, err := range []error{admin.Pause(f.Context(), "none"), admin.Resume(f.Context(), "none"), admin.RunNow(f.Context(), "none")} {
			if !errors.Is(err, durable.ErrNotFound) {
				f.Errorf("error %v, want ErrNotFound", err)
			}
		}
	})
}

func TestDeleteLeavesARunToFinishAndItsNameTaken(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		a := f.open(runs.handle)
		retried := job("j", now())
		retried.Retry = durable.Retry{Attempts: 5, First: 1, Longest: 1}
		a.put(retried)
		old := runs.next()
		b := f.open(runs.handle)
		for _, want := range []bool{true, false} {
			if found, err := b.Delete(f.Context(), "j"); found != want || err != nil {
				f.Errorf("Delete = %v, %v; want %v", found, err, want)
			}
		}
		if page, _, err := b.List(f.Context(), "", 10); len(page) > 0 || err != nil {
			f.Errorf("List gives %d jobs and error %v, want none", len(page), err)
		}
		b.put(retried)
		b.flush()
		runs.expectNone()
		must(f.T, old.ctx.Err())
		old.result <- errors.New("belongs to the old job")
		fresh := runs.expect("j", 1)
		if last := b.get("j").Last; last != (durable.Outcome{}) {
			f.Errorf("the new job has the outcome %+v", last)
		}
		_, err := b.Delete(f.Context(), "j")
		must(f.T, err)
		fresh.result <- nil
		f.eventually("the row to go", func() bool {
			var n int
			must(f.T, f.admin.QueryRow(`SELECT count(*) FROM tickloop_jobs WHERE name = 'j'`).Scan(&n))
			return n == 0
		})
	})
}
