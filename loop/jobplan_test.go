package loop

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

type jobTriggerFunc func(after time.Time) time.Time

func (f jobTriggerFunc) Next(after time.Time) time.Time { return f(after) }

// jobStall holds the reactor from now for d.
func jobStall(l *Loop, d time.Duration) { l.AfterFunc(0, func() { time.Sleep(d) }, Inline()) }

func TestJobMissedRunPolicies(t *testing.T) {
	for name, c := range map[string]struct {
		opts              []JobOption
		starts, scheduled string
		missed            uint64
	}{
		"merge":             {nil, "45s 50s", "40s 50s", 3},
		"each":              {[]JobOption{CatchUp(10)}, "45s 46s 47s 48s 50s", "10s 20s 30s 40s 50s", 0},
		"latest two":        {[]JobOption{CatchUp(2)}, "45s 46s 50s", "30s 40s 50s", 2},
		"too late":          {[]JobOption{Grace(4 * time.Second)}, "50s", "50s", 4},
		"just in time":      {[]JobOption{Grace(6 * time.Second)}, "45s 50s", "40s 50s", 3},
		"each, in time":     {[]JobOption{CatchUp(10), Grace(20 * time.Second)}, "45s 46s 50s", "30s 40s 50s", 2},
		"each, two at once": {[]JobOption{CatchUp(10), AllowOverlap(2)}, "45s 45s 46s 46s 50s", "", 0},
	} {
		t.Run(name, func(t *testing.T) {
			jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
				l, tr := open(), newJobTrace()
				add(l, 10*time.Second, tr.work(time.Second), c.opts...)
				jobStall(l, 45*time.Second)
				pass(55 * time.Second)
				tr.wantStarts(t, c.starts)
				if c.scheduled != "" {
					tr.wantScheduled(t, c.scheduled)
				}
				jobWantCounts(t, l, 0, c.missed)
			})
		})
	}
}

func TestJobIsNotDroppedForBeingLate(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		add(l, time.Minute, tr.work(0))
		jobStall(l, time.Minute+1800*time.Millisecond)
		pass(2 * time.Minute)
		tr.wantStarts(t, "1m1.8s 2m0s")
		jobWantCounts(t, l, 0, 0)
	})
}

func TestJobGraceCoversTheWaitForAWorker(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		tr := newJobTrace()
		l := open(WithWorkers(1), new(logBook).option(), tr.observer())
		l.AfterFunc(0, func() { time.Sleep(15 * time.Second) })
		add(l, 10*time.Second, tr.work(0), Grace(time.Second))
		pass(20 * time.Second)
		tr.wantStarts(t, "20s")
		tr.wantEvents(t, "missed finished")
	})
}

func TestJobCatchUpDoesNotPileUp(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		j := add(l, time.Second, tr.work(time.Hour), CatchUp(3))
		for range 5 {
			jobStall(l, 10*time.Second)
			pass(10*time.Second + time.Millisecond)
		}
		jobOK(j.RescheduleEvery(100 * time.Hour))
		pass(50 * time.Hour)
		tr.wantScheduled(t, "8s 48s 49s 50s")
		jobWantCounts(t, l, 0, 46)
	})
}

func TestJobSince(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		tr, unaffected := newJobTrace(), newJobTrace()
		l := open(tr.observer())
		pass(4 * time.Second)
		j := add(l, time.Minute, tr.work(time.Second), Since(tr.at(4*time.Second-3*time.Minute)))
		zero := add(open(), time.Minute, unaffected.work(0), Since(time.Time{}))
		pass(0)
		jobWantTime(t, "Last during the first run", j.Last(), tr.at(4*time.Second-3*time.Minute))
		jobWantTime(t, "Last with a zero Since", zero.Last(), tr.at(4*time.Second))
		pass(time.Minute + time.Second)
		tr.wantEvents(t, "missed*2 finished finished")
		jobWantTime(t, "the first missed", tr.seen()[0].Scheduled, tr.at(4*time.Second-2*time.Minute))
		tr.wantStarts(t, "4s 1m4s")
		unaffected.wantStarts(t, "1m4s")
	})
}

func TestJobEveryCountsFromSince(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, recent, future, ancient := open(), newJobTrace(), newJobTrace(), newJobTrace()
		jobMust(l.Every(time.Hour, recent.work(0), Since(recent.at(-40*time.Minute))))
		jobMust(l.Every(time.Hour, future.work(0), Since(future.at(100*time.Hour))))
		jobMust(l.Every(time.Hour, ancient.work(0), Since(time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC))))
		pass(80 * time.Minute)
		recent.wantStarts(t, "20m0s 1h20m0s")
		future.wantStarts(t, "1h0m0s")
		ancient.wantStarts(t, "0s 1h0m0s")
		jobWantCounts(t, l, 0, uint64(longestResume/time.Hour)-1)
	})
}

func TestJobCutOffRunsAgainOnceAfterARestart(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		var last time.Time
		for _, uptime := range []time.Duration{26*time.Hour + 30*time.Minute, 2 * time.Hour, 2 * time.Hour} {
			l := open()
			j := jobMust(l.Schedule(jobCron("0 2 * * *"), tr.work(time.Hour), Since(last)))
			pass(uptime)
			jobOK(l.Close())
			<-j.Done()
			last = j.Last()
		}
		tr.wantStarts(t, "2h0m0s 26h0m0s 26h30m0s")
		tr.wantScheduled(t, "2h0m0s 26h0m0s 26h0m0s")
	})
}

func TestJobLongGapTakesFewQuestions(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		dawn := time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC)
		dense := trigger.Must(trigger.Every(time.Nanosecond, trigger.Start(dawn), trigger.End(tr.at(-time.Second))))
		var asked atomic.Int32
		j := jobMust(l.Schedule(jobTriggerFunc(func(after time.Time) time.Time {
			asked.Add(1)
			return dense.Next(after)
		}), tr.work(0), Since(dawn)))
		pass(0)
		tr.wantScheduled(t, "-1s")
		jobWantEnded(t, j, ErrFinished)
		jobWantCounts(t, l, 0, longestWalk)
		if asked.Load() > longestWalk+100 {
			t.Errorf("the trigger was asked %d times", asked.Load())
		}
	})
}

func TestJobOneShots(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		past := trigger.At(tr.at(-time.Hour))
		j := jobMust(l.Schedule(past, tr.work(0)))
		pass(time.Second)
		jobWantEnded(t, j, ErrFinished)
		jobWantTime(t, "Last", j.Last(), tr.at(-time.Hour))
		jobMust(l.Schedule(past, tr.work(0), Since(tr.at(-2*time.Hour))))
		jobMust(l.Schedule(trigger.At(tr.at(time.Minute)), tr.work(0)))
		pass(time.Hour)
		tr.wantStarts(t, "0s 1s 1m0s")

		_, covered := l.Schedule(past, jobNothing, Since(j.Last()))
		_, over := l.Schedule(trigger.Must(trigger.Cron("@hourly", trigger.End(tr.start))), jobNothing)
		if !errors.Is(covered, ErrFinished) || !errors.Is(over, ErrFinished) || len(l.Jobs()) > 0 {
			t.Errorf("got %v and %v, and jobs %v", covered, over, l.Jobs())
		}
	})
}

// jobGivingUp is a trigger whose search fails where its Next has no time.
type jobGivingUp struct{ jobTriggerFunc }

func (g jobGivingUp) Search(after time.Time) (time.Time, error) {
	if next := g.Next(after); !next.IsZero() {
		return next, nil
	}
	return time.Time{}, fmt.Errorf("%w here", trigger.ErrSearchLimit)
}

func TestJobBadTriggerEndsOnlyItsJob(t *testing.T) {
	for want, misbehave := range map[string]jobTriggerFunc{
		"panicked: boom":   func(time.Time) time.Time { panic("boom") },
		"Goexit":           func(time.Time) time.Time { runtime.Goexit(); return time.Time{} },
		"does not advance": func(after time.Time) time.Time { return after },
		"search gave up":   func(time.Time) time.Time { return time.Time{} },
	} {
		t.Run(want, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				var log logBook
				l := open(log.option(), WithPanicHandler(func(p *PanicError) { t.Errorf("the handler got %v", p) }))
				tr, bystander := newJobTrace(), newJobTrace()
				bad := jobGivingUp{func(after time.Time) time.Time {
					if after.Before(tr.at(2 * time.Second)) {
						return after.Add(time.Second)
					}
					return misbehave(after)
				}}
				j := jobMust(l.Schedule(bad, tr.work(0)))
				jobMust(l.Schedule(jobCron("* * * * * *"), bystander.work(0)))
				pass(4 * time.Second)
				tr.wantStarts(t, "1s 2s")
				bystander.wantStarts(t, "1s 2s 3s 4s")
				if !jobIsDone(j) || !strings.Contains(fmt.Sprint(j.Err()), want) || log.count(want) == 0 {
					t.Errorf("Err %v, log %q", j.Err(), log.String())
				}
				if want == "Goexit" {
					return // Schedule would end this goroutine
				}
				if _, err := l.Schedule(bad, jobNothing); !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("Schedule returned %v", err)
				}
			})
		})
	}
}

func TestJobBlockedTriggersHoldUpNothing(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, stuck, other := open(WithWorkers(1), new(logBook).option()), newJobTrace(), newJobTrace()
		release := make(chan struct{})
		var jobs []*Job
		for range 100 {
			jobs = append(jobs, jobMust(l.Schedule(jobTriggerFunc(func(after time.Time) time.Time {
				if after.After(stuck.start) {
					<-release
				}
				return after.Add(time.Second)
			}), stuck.work(0))))
		}
		jobMust(l.Schedule(jobCron("* * * * * *"), other.work(0)))
		jobOK(l.Sleep(t.Context(), 3*time.Second))
		pass(0)
		other.wantStarts(t, "1s 2s 3s")
		for _, j := range jobs[1:] {
			j.Cancel()
			jobWantEnded(t, j, context.Canceled)
		}
		jobOK(jobs[0].RescheduleEvery(time.Minute))
		close(release)
		pass(time.Minute)
		stuck.wantStarts(t, "1m3s")
	})
}

func TestJobWarnsWhenEveryEvaluatorIsBlocked(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var log logBook
		l, tr := open(log.option()), newJobTrace()
		slow := jobTriggerFunc(func(after time.Time) time.Time {
			if after.Equal(tr.at(time.Second)) {
				time.Sleep(time.Second)
			}
			return after.Add(time.Second)
		})
		for range maxBlockedTriggers + 1 {
			jobMust(l.Schedule(slow, tr.work(0), MaxRuns(1)))
		}
		pass(time.Minute)
		if len(tr.runs()) != maxBlockedTriggers+1 || log.count("triggers are blocked") != 1 {
			t.Errorf("%d runs, log %q", len(tr.runs()), log.String())
		}
	})
}

func TestJobTriggerFailsFarIntoAGap(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(new(logBook).option()), newJobTrace()
		j := jobMust(l.Schedule(jobTriggerFunc(func(after time.Time) time.Time {
			if after.Before(tr.at(-time.Hour)) {
				return after.Add(time.Second)
			}
			return after
		}), tr.work(0), Since(tr.at(-24*time.Hour))))
		pass(0)
		tr.wantStarts(t, "0s")
		if !jobIsDone(j) || !strings.Contains(fmt.Sprint(j.Err()), "does not advance") {
			t.Errorf("Err is %v", j.Err())
		}
	})
}

func TestJobTriggerIsAskedInTheLocalZone(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		stored := time.Now().Add(-10 * time.Hour).In(time.FixedZone("elsewhere", 3600))
		j := jobMust(open().Schedule(jobTriggerFunc(func(after time.Time) time.Time {
			if after.Location() != time.Local {
				t.Errorf("asked about %v", after)
			}
			return after.Truncate(time.Second).Add(time.Second)
		}), jobNothing, Since(stored)))
		pass(0)
		jobWantTime(t, "Last", j.Last(), time.Now())
	})
}

func TestJobThatHasEndedLeavesItsTriggerAlone(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var calls atomic.Int64
		slow := jobTriggerFunc(func(after time.Time) time.Time {
			calls.Add(1)
			time.Sleep(time.Millisecond)
			return after.Add(time.Second)
		})
		j := jobMust(open().Schedule(slow, jobNothing, Since(time.Now().Add(-time.Hour))))
		pass(20 * time.Millisecond)
		j.Cancel()
		before := calls.Load()
		pass(time.Minute)
		if before < 10 || calls.Load() != before {
			t.Errorf("%d calls of Next before Cancel, and %d after", before, calls.Load()-before)
		}
	})
}

func TestJobSpendsItsSlackOnce(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const slack = 200 * time.Millisecond
		l, tr := open(WithSlack(slack)), newJobTrace()
		jobMust(l.Every(400*time.Millisecond, tr.work(0), MaxRuns(1)))
		for _, d := range []time.Duration{20 * time.Millisecond, 590 * time.Millisecond} {
			jobMust(l.Every(d, jobNothing, MaxRuns(1)))
		}
		l.AfterFunc(780*time.Millisecond, doNothing)
		l.AfterFunc(450*time.Millisecond, doNothing)
		pass(time.Second)
		if late := tr.runs()[0].Sub(tr.at(400 * time.Millisecond)); late < 0 || late > slack {
			t.Errorf("the job was %v late", late)
		}
	})
}
