package loop

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

const jobDay = 24 * time.Hour

// jobRestart closes l, and returns the option that carries j on in another loop.
func jobRestart(l *Loop, j *Job) JobOption {
	jobOK(l.Close())
	<-j.Done()
	return Since(time.Unix(0, j.Checkpoint().UnixNano()))
}

// jobOnEachMark runs test as a program that stores Checkpoint, and as one that stores Last.
func jobOnEachMark(t *testing.T, test func(t *testing.T, open opener, mark func(*Job) time.Time)) {
	for name, mark := range map[string]func(*Job) time.Time{"Checkpoint": (*Job).Checkpoint, "Last": (*Job).Last} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) { test(t, open, mark) })
		})
	}
}

func TestJobsDueTogetherAreAllStored(t *testing.T) {
	count := 2 * eventQueueLimit
	if testing.Short() {
		count = eventQueueLimit + 1000
	}
	inFakeTime(t, func(t *testing.T, open opener) {
		var mu sync.Mutex
		checkpoints, lasts := map[*Job]time.Time{}, map[*Job]time.Time{}
		l := open(WithObserver(func(e JobEvent) {
			if len(lasts) == 0 {
				time.Sleep(time.Minute) // a slow database
			}
			mu.Lock()
			defer mu.Unlock()
			lasts[e.Job] = e.Job.Last()
		}))
		store := AfterRun(func(e JobEvent) {
			mu.Lock()
			defer mu.Unlock()
			checkpoints[e.Job] = e.Job.Checkpoint()
		})
		due := time.Now().Add(time.Hour)
		hourly := jobCron("@hourly")
		for range count {
			jobMust(l.Schedule(hourly, jobNothing, store))
		}
		pass(time.Hour + 2*time.Minute)
		mu.Lock()
		defer mu.Unlock()
		for _, j := range l.Jobs() {
			if !checkpoints[j].Equal(due) || !lasts[j].Equal(due) {
				t.Fatalf("stored %v and %v, want %v", checkpoints[j], lasts[j], due)
			}
		}
	})
}

func TestJobRestartRepeatsARunThatALaterOneOvertook(t *testing.T) {
	for name, opts := range map[string][]JobOption{"merging": {AllowOverlap(2)}, "catching up": {AllowOverlap(2), CatchUp(5)}} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				l, tr := open(), newJobTrace()
				j := jobMust(l.Schedule(jobCron("* * * * *"), func(ctx context.Context) error {
					if ScheduledTime(ctx).Minute() == 1 {
						<-ctx.Done()
					}
					return nil
				}, opts...))
				pass(150 * time.Second)
				jobWantTime(t, "Last", j.Last(), tr.at(2*time.Minute))
				jobMust(open().Schedule(jobCron("* * * * *"), tr.work(0), append(opts, jobRestart(l, j), InGroup(NewGroup(1)))...))
				pass(time.Minute)
				tr.wantScheduled(t, "1m0s 2m0s 3m0s")
			})
		})
	}
}

func TestJobRestartKeepsWaitingRuns(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		j := jobMust(l.Schedule(jobCron("* * * * *"), newJobTrace().work(time.Hour), KeepWaiting(2)))
		pass(190 * time.Second)
		since := jobRestart(l, j)
		pass(4 * time.Minute)
		jobMust(open().Schedule(jobCron("* * * * *"), tr.work(0), KeepWaiting(2), since))
		pass(0)
		tr.wantScheduled(t, "1m0s 2m0s 3m0s 7m0s")
	})
}

func TestJobCheckpointMovesPastWhatWasDropped(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string // the schedule
		opts          []JobOption
		takes         time.Duration
		act           func(l *Loop, j *Job)
		next          time.Duration
	}{
		"Reschedule": {before: "0 2 * * *", after: "0 9 * * *", next: 33 * time.Hour, act: func(_ *Loop, j *Job) {
			pass(15 * time.Hour)
			jobOK(j.Reschedule(jobCron("0 9 * * *")))
		}},
		"Resume": {before: "@daily", after: "@daily", opts: []JobOption{CatchUp(10)}, next: 4 * jobDay, act: func(_ *Loop, j *Job) {
			jobOK(j.Pause())
			pass(3*jobDay + time.Hour)
			jobOK(j.Resume())
		}},
		"a skip": {before: "@hourly", after: "@hourly", takes: 90 * time.Minute, next: 3 * time.Hour, act: func(*Loop, *Job) {
			pass(160 * time.Minute)
		}},
		"Grace": {before: "@hourly", after: "@hourly", opts: []JobOption{Grace(time.Second)}, next: 2 * time.Hour, act: func(l *Loop, _ *Job) {
			jobStall(l, 61*time.Minute)
			pass(62 * time.Minute)
		}},
		"a timeout": {before: "@hourly", after: "@hourly", opts: []JobOption{Timeout(time.Second)}, takes: time.Minute, next: 2 * time.Hour,
			act: func(*Loop, *Job) { pass(62 * time.Minute) }},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				l, tr := open(new(logBook).option()), newJobTrace()
				j := jobMust(l.Schedule(jobCron(c.before), newJobTrace().work(c.takes), c.opts...))
				c.act(l, j)
				pass(5 * time.Minute)
				j = jobMust(open().Schedule(jobCron(c.after), tr.work(0), jobRestart(l, j)))
				pass(0)
				tr.wantStarts(t, "")
				jobWantTime(t, "Next", j.Next(), tr.at(c.next))
			})
		})
	}
}

func TestJobRunNowDoesNotMoveTheCheckpoint(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		pass(3 * time.Hour)
		l := open()
		j := jobMust(l.Every(jobDay, jobNothing))
		pass(jobDay + 12*time.Hour)
		jobOK(j.RunNow())
		pass(time.Minute)
		jobWantTime(t, "Last", j.Last(), tr.at(jobDay+15*time.Hour))
		j = jobMust(open().Every(jobDay, jobNothing, jobRestart(l, j)))
		jobWantTime(t, "Next", j.Next(), tr.at(2*jobDay+3*time.Hour))
	})
}

// jobRestartEvery adds the job anew after each uptime, with Since from what the last one gave.
func jobRestartEvery(uptime time.Duration, times int, mark func(*Job) time.Time, add func(since JobOption) (*Job, error)) {
	var stored time.Time
	for range times {
		j := jobMust(add(Since(stored)))
		pass(uptime)
		j.Cancel()
		stored = mark(j)
	}
}

func TestJobRebuiltIntervalCountsFromSince(t *testing.T) {
	jobOnEachMark(t, func(t *testing.T, open opener, mark func(*Job) time.Time) {
		l, tr := open(), newJobTrace()
		jobRestartEvery(time.Hour, 72, mark, func(since JobOption) (*Job, error) {
			var spec trigger.Spec
			jobOK(spec.Set("@every 24h"))
			return l.Schedule(spec, tr.work(0), since)
		})
		tr.wantStarts(t, "24h0m0s 48h0m0s 72h0m0s")
	})
}

func TestJobSpreadKeepsItsRateAcrossRestarts(t *testing.T) {
	jobOnEachMark(t, func(t *testing.T, open opener, mark func(*Job) time.Time) {
		l, tr := open(), newJobTrace()
		jobRestartEvery(time.Hour, 300*24, mark, func(since JobOption) (*Job, error) {
			return l.Every(jobDay, tr.work(0), Spread(0.2), since)
		})
		// From Last the moves add up, to a standard deviation of two runs.
		if runs := len(tr.runs()); runs < 286 || runs > 314 {
			t.Errorf("%d runs in 300 days", runs)
		}
	})
}

func TestJobOccurrenceIsTheSameInEveryProcess(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		const period = 20 * time.Millisecond
		since := time.Now().Round(0)
		var jobs []*Job
		run := func(ctx context.Context) error {
			own := Occurrence(ctx)
			if own.Sub(since)%period != 0 || ScheduledTime(ctx).Sub(own).Abs() > period/4 || own != own.Round(0) {
				t.Errorf("a run for %v has the occurrence %v, which is off the grid from %v", ScheduledTime(ctx), own, since)
			}
			return nil
		}
		for range 2 {
			l := open()
			jittered := trigger.Must(trigger.Jitter(trigger.Must(trigger.Every(period)), period/4))
			jobs = append(jobs, jobMust(l.Schedule(jittered, run, Since(since), MaxRuns(3))),
				jobMust(l.Every(period, run, Since(since), Spread(0.25), MaxRuns(3))))
		}
		for _, j := range jobs {
			receive(t, "three runs", j.Done())
			if j.Checkpoint().Sub(since)%period != 0 {
				t.Errorf("the checkpoint %v is off the grid from %v", j.Checkpoint(), since)
			}
		}
		if !Occurrence(t.Context()).IsZero() || Attempt(t.Context()) != 0 {
			t.Error("a context that is not a run's has an occurrence or an attempt")
		}
	})
}

func TestJobRescheduleAfterARunThatJitterMadeEarly(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		jittered := trigger.Must(trigger.Jitter(jobCron("@hourly"), 20*time.Minute))
		pass(50 * time.Minute)
		j := jobMust(open().Schedule(jittered, jobNothing, Since(tr.at(time.Hour))))
		if j.Next().Before(tr.at(100 * time.Minute)) {
			t.Errorf("the checkpoint's own occurrence comes again at %v", j.Next())
		}
		jobOK(j.Reschedule(jobCron("* * * * *")))
		jobWantTime(t, "Next", j.Next(), tr.at(51*time.Minute))
	})
}

func TestJobCutOffRunThatJitterMovedPastItsStartRunsAgain(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		pass(1)
		l, tr := open(), newJobTrace()
		late := trigger.Must(trigger.Jitter(jobCron("@daily"), time.Hour, trigger.LaterOnly(), trigger.Seed(1)))
		j := jobMust(l.Schedule(late, tr.work(jobDay)))
		pass(2 * time.Hour)
		jobMust(open().Schedule(late, tr.work(0), jobRestart(l, j)))
		pass(0)
		if runs := tr.runs(); len(runs) != 2 || !runs[0].Equal(runs[1]) {
			t.Errorf("runs for %v, want one twice", runs)
		}
	})
}

func TestJobOneShotWaitsForARunningCall(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		j := jobMust(open().Schedule(trigger.At(tr.at(time.Second)), tr.work(5*time.Second)))
		pass(2 * time.Second)
		jobOK(j.Reschedule(trigger.At(tr.at(3 * time.Second))))
		pass(time.Minute)
		tr.wantStarts(t, "1s 6s")
		jobWantEnded(t, j, ErrFinished)
	})
}

func TestJobPastOneShotThatWasCutOffRunsAgain(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, tr := open(), newJobTrace()
		past := trigger.At(tr.at(-time.Hour))
		j := jobMust(l.Schedule(past, tr.work(time.Minute)))
		pass(time.Second)
		since := jobRestart(l, j)
		l = open()
		j = jobMust(l.Schedule(past, tr.work(0), since))
		pass(time.Second)
		tr.wantStarts(t, "0s 1s")
		if _, err := open().Schedule(past, jobNothing, jobRestart(l, j)); !errors.Is(err, ErrFinished) {
			t.Errorf("a third start returned %v", err)
		}
	})
}

func TestJobOrRunsAnAtOfTheZeroTime(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, added, moved := open(), newJobTrace(), newJobTrace()
		nowAndHourly := trigger.Must(trigger.Or(trigger.At(time.Time{}), jobCron("@hourly")))
		pass(time.Second)
		jobMust(l.Schedule(nowAndHourly, added.work(0)))
		jobOK(jobMust(l.Every(jobDay, moved.work(0))).Reschedule(nowAndHourly))
		pass(time.Hour)
		added.wantStarts(t, "1s 1h0m0s")
		moved.wantStarts(t, "1s 1h0m0s")
	})
}

func TestShutdownWaitsForABlockedTrigger(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		patient, hasty, tr := open(), open(), newJobTrace()
		for _, l := range []*Loop{patient, hasty} {
			jobMust(l.Schedule(jobTriggerFunc(func(after time.Time) time.Time {
				if after.After(tr.start) {
					time.Sleep(time.Minute)
				}
				return after.Add(time.Second)
			}), tr.work(0)))
		}
		pass(time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := hasty.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown returned %v", err)
		}
		jobOK(patient.Shutdown(t.Context()))
		jobWantTime(t, "the end of Shutdown", time.Now(), tr.at(61*time.Second))
		tr.wantStarts(t, "")
	})
}

func TestJobRestartAfterARescheduleInMidRunMakesUpThatRunAlone(t *testing.T) {
	schedule := func(build func(*jobTrace) trigger.Trigger) func(*Loop, *Job, *jobTrace) func(...JobOption) {
		return func(l *Loop, j *Job, tr *jobTrace) func(...JobOption) {
			jobOK(j.Reschedule(build(tr)))
			return func(opts ...JobOption) { jobMust(l.Schedule(build(tr), tr.work(0), opts...)) }
		}
	}
	for want, reschedule := range map[string]func(*Loop, *Job, *jobTrace) func(...JobOption){
		"2h0m0s 3h0m0s":   schedule(func(*jobTrace) trigger.Trigger { return jobCron("0 3 * * *") }),
		"2h0m0s 3h10m0s":  schedule(func(tr *jobTrace) trigger.Trigger { return trigger.At(tr.at(190 * time.Minute)) }),
		"2h35m0s 3h20m0s": schedule(func(*jobTrace) trigger.Trigger { return jobCron("20 * * * *") }),
		"2h35m0s 3h25m0s": schedule(func(*jobTrace) trigger.Trigger { return trigger.Must(trigger.Every(50 * time.Minute)) }),
		"2h35m0s 3h15m0s": func(l *Loop, j *Job, tr *jobTrace) func(...JobOption) {
			jobOK(j.RescheduleEvery(40 * time.Minute))
			return func(opts ...JobOption) { jobMust(l.Every(40*time.Minute, tr.work(0), opts...)) }
		},
	} {
		inFakeTime(t, func(t *testing.T, open opener) {
			l, tr := open(), newJobTrace()
			j := jobMust(l.Schedule(jobCron("0 2 * * *"), newJobTrace().work(time.Hour)))
			pass(155 * time.Minute)
			restart := reschedule(open(), j, tr)
			pass(time.Minute)
			restart(jobRestart(l, j), CatchUp(100))
			pass(54 * time.Minute)
			tr.wantScheduled(t, want)
		})
	}
}

func TestJobRestartedPausedKeepsItsUnfinishedRun(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(), newJobTrace()
		j := add(l, time.Hour, newJobTrace().work(time.Hour))
		pass(time.Hour)
		jobOK(j.Pause())
		for range 2 {
			since := jobRestart(l, j)
			l = open()
			j = add(l, time.Hour, tr.work(0), since, StartPaused())
			pass(time.Hour)
		}
		jobOK(j.Resume())
		pass(time.Hour)
		tr.wantScheduled(t, "1h0m0s 4h0m0s")
	})
}
