package loop

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

const (
	jobYear          = 365 * jobDay
	jobClockWarnings = "more than a day ahead of the clock"
)

// openTold makes a loop that does not poll the clock, so that days pass quickly. Its steps must go
// through tell.
func (c *jobClock) openTold(open opener, opts ...Option) (l *Loop, tell func(step time.Duration)) {
	l = open(append(opts, c.option(), func(cfg *config) error {
		cfg.PollInBubble = false
		return nil
	})...)
	return l, func(step time.Duration) {
		c.step(step)
		l.jobs.WallEvent()
		pass(0)
	}
}

func TestJobDoesNotBelieveASinceFarAhead(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var log logBook
		tr := newJobTrace()
		j := jobMust(open(log.option()).Schedule(jobCron("0 3 * * *"), tr.work(0), Since(tr.at(jobYear)), Name("nightly")))
		jobWantTime(t, "Checkpoint", j.Checkpoint(), tr.start)
		pass(7 * jobDay)
		if len(tr.runs()) != 7 || log.count(jobClockWarnings) != 1 || log.count("job=nightly") != 1 {
			t.Errorf("%d runs, log %q", len(tr.runs()), log.String())
		}
		jobWantTime(t, "Last", j.Last(), tr.at(6*jobDay+3*time.Hour))
		pass(363 * jobDay)
		if len(tr.runs()) != 370 {
			t.Errorf("%d runs in the 370 days that pass the false mark", len(tr.runs()))
		}
	})
}

func TestJobBelievesASinceWithinADay(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		j := jobMust(open().Schedule(jobCron("@hourly"), jobNothing, Since(tr.at(jobDay))))
		jobWantTime(t, "Next", j.Next(), tr.at(25*time.Hour))
	})
}

func TestJobsGoOnAfterAClockThatWasBrieflyFarAhead(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var log logBook
		l, tell := new(jobClock).openTold(open, log.option())
		ran, missed, resumed, moved, steady := newJobTrace(), newJobTrace(), newJobTrace(), newJobTrace(), newJobTrace()
		jobs := []*Job{
			jobMust(l.Schedule(jobCron("@hourly"), ran.work(0))),
			jobMust(l.Schedule(jobCron("@hourly"), missed.work(0), Grace(time.Second))),
			jobMust(l.Schedule(jobCron("@hourly"), resumed.work(0))),
			jobMust(l.Schedule(jobCron("@hourly"), moved.work(0))),
			jobMust(l.Every(10*time.Minute, steady.work(0))),
		}
		pass(10*time.Minute - 20*time.Millisecond)
		tell(jobYear)
		pass(50 * time.Millisecond)
		jobOK(errors.Join(jobs[2].Pause(), jobs[3].Pause()))
		tell(-jobYear)
		for i, j := range jobs {
			if now := time.Now(); j.Last().After(now) || j.Checkpoint().After(now) {
				t.Errorf("job %d has Last %v and Checkpoint %v", i, j.Last(), j.Checkpoint())
			}
		}
		jobWantTime(t, "Every's Last", jobs[4].Last(), steady.at(10*time.Minute))
		jobOK(errors.Join(jobs[2].Resume(), jobs[3].Reschedule(jobCron("@hourly")), jobs[3].Resume()))
		pass(2 * time.Hour)
		for _, tr := range []*jobTrace{ran, resumed, moved} {
			tr.wantStarts(t, "9m59.98s 1h0m0s 2h0m0s")
		}
		missed.wantStarts(t, "1h0m0s 2h0m0s")
		jobWantTime(t, "Last", jobs[0].Last(), ran.at(2*time.Hour))
		jobWantTime(t, "Checkpoint", jobs[0].Checkpoint(), ran.at(2*time.Hour))
		if log.count(jobClockWarnings) == 0 {
			t.Error("no warning")
		}
	})
}

// Package trigger reads the true clock, which here is the one that was a year ahead.
func TestJobDoesNotBelieveAnAnchorFarAhead(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var log logBook
		l, tell := new(jobClock).openTold(open, log.option())
		before, after, once := newJobTrace(), newJobTrace(), newJobTrace()
		hourly, now := trigger.Must(trigger.Every(time.Hour)), trigger.At(time.Time{})
		j := jobMust(l.Schedule(hourly, before.work(0)))
		tell(-jobYear)
		jobMust(l.Schedule(hourly, after.work(0)))
		jobMust(l.Schedule(now, once.work(0)))
		pass(2 * time.Hour)
		before.wantStarts(t, "1h0m0s 2h0m0s")
		after.wantStarts(t, "1h0m0s 2h0m0s")
		once.wantStarts(t, "0s")
		if !trigger.Same(j.Trigger(), hourly) || log.count(jobClockWarnings) == 0 {
			t.Errorf("the trigger is %v, log %q", j.Trigger(), log.String())
		}
	})
}

func TestJobAfterABootAt1970CountsMissedRunsFromSince(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		clock, tr := newJobClock(time.Unix(0, 0)), newJobTrace()
		l, tell := clock.openTold(open, new(logBook).option())
		stored := tr.at(-2 * time.Hour)
		j := jobMust(l.Schedule(jobCron("@hourly"), tr.work(0), Since(stored), CatchUp(10)))
		upToDate := jobMust(l.Schedule(jobCron("@hourly"), jobNothing, Since(tr.at(time.Hour)), CatchUp(10)))
		pass(90 * time.Minute)
		tell(time.Since(clock.now()))
		runs := tr.runs()
		if len(runs) != 4 || runs[0].Unix() != 3600 || !runs[1].Equal(tr.at(-time.Hour)) {
			t.Errorf("runs for %v, want one in 1970 and the three after %v", runs, stored)
		}
		jobWantCounts(t, l, 0, 0)
		for _, j := range []*Job{j, upToDate} {
			jobWantTime(t, "Checkpoint", j.Checkpoint(), tr.at(time.Hour))
			jobWantTime(t, "Last", j.Last(), tr.at(time.Hour))
		}
	})
}

func TestJobsAreAllReviewedAfterAStepBack(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tell := newJobClock(jobDayAt(11, 0)).openTold(open)
		for range 1000 {
			jobMust(l.Schedule(jobCron("@hourly"), jobNothing))
		}
		tell(-90 * time.Minute)
		for _, j := range l.Jobs() {
			if !j.Next().Equal(jobDayAt(10, 0)) || !j.Checkpoint().Equal(jobDayAt(9, 30)) {
				t.Fatalf("Next is %v and Checkpoint %v", j.Next(), j.Checkpoint())
			}
		}
	})
}

func TestJobPassesOverOnlyWhatItRanUnderAClockThatWasAhead(t *testing.T) {
	for name, c := range map[string]struct {
		period, ahead time.Duration
	}{
		"hours":     {5 * time.Minute, 3 * time.Hour},
		"months":    {jobDay, 60 * jobDay},
		"centuries": {jobDay, 280 * jobYear},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				var log logBook
				l, tell := new(jobClock).openTold(open, log.option())
				endless, ending := newJobTrace(), newJobTrace()
				every := func(opts ...trigger.Option) trigger.Trigger {
					return trigger.Must(trigger.Every(c.period, append(opts, trigger.Start(endless.at(c.period)))...))
				}
				jobMust(l.Schedule(every(), endless.work(0)))
				j := jobMust(l.Schedule(every(trigger.End(endless.at(20*c.period))), ending.work(0)))
				pass(c.period + time.Minute)
				tell(c.ahead)
				pass(5 * time.Second)
				if !j.Next().IsZero() || j.Err() != nil {
					t.Errorf("past its End, the job has Next %v and Err %v", j.Next(), j.Err())
				}
				tell(-c.ahead)
				pass(99 * c.period)

				// The run for the latest occurrence under the wrong clock came second, and not again.
				for tr, count := range map[*jobTrace]time.Duration{endless: 100, ending: 20} {
					runs := tr.runs()
					want := []time.Time{tr.at(c.period), runs[1]}
					for k := time.Duration(2); k <= count; k++ {
						if due := tr.at(k * c.period); !due.Equal(runs[1]) {
							want = append(want, due)
						}
					}
					if !slices.EqualFunc(runs, want, time.Time.Equal) || runs[1].Before(tr.at(20*c.period)) {
						t.Errorf("runs for %v, want %v", runs, want)
					}
				}
				jobWantEnded(t, j, ErrFinished)
				if log.count("ahead of the clock") != 1 {
					t.Errorf("log %q", log.String())
				}
			})
		})
	}
}

func TestJobPausedUnderAClockHoursAheadGoesOnAfterARestart(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tell := new(jobClock).openTold(open)
		tr := newJobTrace()
		j := jobMust(l.Schedule(jobCron("@hourly"), jobNothing))
		tell(5 * time.Hour)
		jobOK(j.Pause())
		tell(-5 * time.Hour)
		j = jobMust(open().Schedule(jobCron("@hourly"), tr.work(0), jobRestart(l, j), StartPaused()))
		jobOK(j.Resume())
		pass(2 * time.Hour)
		tr.wantStarts(t, "1h0m0s 2h0m0s")
	})
}

func TestJobRescheduledUnderAWrongClockKeepsItsRunAcrossARestart(t *testing.T) {
	for _, paused := range []bool{false, true} {
		inFakeTime(t, func(t *testing.T, open opener) {
			l, tell := new(jobClock).openTold(open, new(logBook).option())
			tr := newJobTrace()
			j := jobMust(l.Schedule(jobCron("@daily"), newJobTrace().work(time.Hour)))
			pass(jobDay + time.Minute)
			if paused {
				jobOK(j.Pause())
			}
			tell(5 * time.Hour)
			jobOK(j.Reschedule(jobCron("@hourly")))
			tell(-5 * time.Hour)
			jobMust(open().Schedule(jobCron("@hourly"), tr.work(0), jobRestart(l, j)))
			pass(time.Hour)
			tr.wantStarts(t, "24h1m0s 25h0m0s")
		})
	}
}

func TestJobEndsOnceAStepPastItsEndIsBelieved(t *testing.T) {
	for step, doubt := range map[time.Duration]time.Duration{2 * time.Hour: 2 * time.Hour, jobYear: jobDay} {
		inFakeTime(t, func(t *testing.T, open opener) {
			l, tell := new(jobClock).openTold(open)
			tr := newJobTrace()
			j := jobMust(l.Schedule(trigger.Must(trigger.Every(time.Minute, trigger.End(tr.at(time.Hour)))), tr.work(0)))
			once := jobMust(l.Schedule(trigger.At(tr.at(time.Hour)), jobNothing))
			tell(step)
			jobWantEnded(t, once, ErrFinished)
			<-j.Done()
			jobWantTime(t, "the end", time.Now(), tr.at(doubt))
			tr.wantScheduled(t, "1h0m0s")
		})
	}
}

func TestJobAddedUnderAClockHoursAheadGoesOn(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tell := new(jobClock).openTold(open, new(logBook).option())
		tr := newJobTrace()
		jobMust(l.Schedule(trigger.Must(trigger.Every(5*time.Minute)), tr.work(0)))
		tell(-3 * time.Hour)
		pass(10 * time.Minute)
		tr.wantStarts(t, "5m0s 10m0s")
	})
}
