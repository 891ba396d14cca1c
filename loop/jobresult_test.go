package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// returning is work that takes d, and returns the results in turn, and then nil.
func (tr *jobTrace) returning(d time.Duration, results ...error) JobFunc {
	return func(ctx context.Context) error {
		call := len(tr.runs())
		if err := tr.work(d)(ctx); err != nil || call >= len(results) {
			return err
		}
		return results[call]
	}
}

func TestJobSnoozeIsNoFailureAndSpendsNoAttempt(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		var log logBook
		tr := newJobTrace()
		l := open(log.option(), tr.observer())
		var attempts []int
		work := tr.returning(0, Snooze(45*time.Second), fmt.Errorf("not yet: %w", Snooze(-1)), errJobBroken, Snooze(30*time.Second))
		j := add(l, time.Minute, func(ctx context.Context) error {
			attempts = append(attempts, Attempt(ctx))
			return work(ctx)
		}, Retry(2, 1, 1), MaxFailures(1), Grace(time.Second))
		pass(time.Minute)
		if s := j.Status(); !s.Retrying || !s.RetryAt.Equal(tr.at(105*time.Second)) || s.LastError != nil || l.Stats().Running != 0 {
			t.Errorf("while it snoozes: %+v", s)
		}
		jobWantTime(t, "Checkpoint while it snoozes", j.Checkpoint(), tr.start)
		pass(2 * time.Minute)
		tr.wantStarts(t, "1m0s 1m45s 1m45s 1m45s 2m15s 3m0s")
		tr.wantScheduled(t, "1m0s 1m0s 1m0s 1m0s 1m0s 3m0s")
		tr.wantEvents(t, "snoozed snoozed failed snoozed skipped finished finished")
		if s := l.Stats(); !slices.Equal(attempts, []int{1, 2, 3, 4, 5, 1}) || log.count("level=ERROR") != 1 || s.JobRuns != 6 || s.JobFailures != 1 {
			t.Errorf("attempts %v, %+v, log %q", attempts, s, log.String())
		}
	})
}

func TestJobPermanentFailureIsNotRetried(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		tr := newJobTrace()
		work := tr.returning(0, fmt.Errorf("card: %w", Permanent(errJobBroken)), Permanent(nil))
		j := add(open(new(logBook).option(), tr.observer()), time.Minute, work, Retry(5, time.Second, time.Second))
		pass(90 * time.Second)
		if s := j.Status(); !s.Failing || s.Retrying || s.LastError.Error() != "card: broken" || !s.LastErrorAt.Equal(tr.at(time.Minute)) {
			t.Errorf("after the failure: %+v", s)
		}
		pass(time.Minute)
		tr.wantEvents(t, "failed finished")
		if s := j.Status(); s.Failing || !errors.Is(s.LastError, errJobBroken) {
			t.Errorf("after a success: %+v", s)
		}
	})
}

func TestJobThatOutlastsItsTimeoutIsShownAndCannotSnooze(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		var log logBook
		tr := newJobTrace()
		l := open(log.option(), tr.observer())
		j := add(l, time.Hour, func(context.Context) error {
			time.Sleep(150 * time.Minute)
			return Snooze(time.Second)
		}, Timeout(time.Minute), Name("hangs"))
		pass(time.Hour + time.Second)
		if s := j.Status(); s.Running != 1 || !s.RunningSince.Equal(tr.at(time.Hour)) || s.PastTimeout {
			t.Errorf("in time: %+v", s)
		}
		pass(2 * time.Hour)
		if !j.Status().PastTimeout || log.count("stuck") != 1 || log.count("job=hangs") != 1 {
			t.Errorf("%+v, log %q", j.Status(), log.String())
		}
		jobWantCounts(t, l, 2, 0)
		pass(31 * time.Minute)
		tr.wantEvents(t, "skipped skipped failed")
	})
}

func TestJobRunOfAReplacedScheduleDoesNotEndTheJob(t *testing.T) {
	for _, result := range []error{ErrStop, errJobBroken} {
		jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
			tr := newJobTrace()
			j := add(open(new(logBook).option()), 10*time.Second, tr.returning(2*time.Second, result, ErrStop), MaxFailures(1))
			pass(11 * time.Second)
			jobOK(j.Reschedule(jobCron("* * * * *")))
			pass(time.Hour)
			tr.wantStarts(t, "10s 1m0s")
			jobWantEnded(t, j, ErrStop)
		})
	}
}

func TestJobOneOffThatGetsAnotherTimeDropsItsRetry(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		j := jobMust(open(new(logBook).option()).Schedule(trigger.At(tr.start), tr.returning(0, errJobBroken), Retry(3, time.Minute, time.Minute)))
		pass(time.Second)
		jobOK(j.Reschedule(trigger.At(tr.at(3 * jobDay))))
		pass(4 * jobDay)
		tr.wantStarts(t, "0s 72h0m0s")
		jobWantEnded(t, j, ErrFinished)
	})
}

func TestAllJobsYieldsEachJobOnceAndMayBeLeftEarly(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const count = 5000
		l, daily := open(), jobCron("@daily")
		named := jobMust(l.Schedule(daily, jobNothing, Name("daily"), StartPaused()))
		for range count - 1 {
			jobMust(l.Every(time.Hour, jobNothing))
		}
		for range l.AllJobs() {
			break
		}
		if s := named.Status(); s != (JobStatus{ID: 1, Name: "daily", Trigger: daily, Paused: true}) {
			t.Errorf("got %+v", s)
		}
		if n := testing.AllocsPerRun(10, func() { named.Status() }); n > 0 {
			t.Errorf("Status allocates %v times", n)
		}
		seen := map[uint64]bool{}
		for j := range l.AllJobs() {
			s := j.Status()
			if seen[s.ID] || j != named && (s.Period != time.Hour || s.Trigger != nil || time.Until(s.Next) != time.Hour) {
				t.Fatalf("got %+v; seen before: %v", s, seen[s.ID])
			}
			seen[s.ID] = true
			j.Cancel()
		}
		if left := slices.Collect(l.AllJobs()); len(seen) != count || len(left) > 0 {
			t.Errorf("%d jobs were yielded, and %d are left", len(seen), len(left))
		}
	})
}
