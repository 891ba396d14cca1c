package loop

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/poller"
	"github.com/tickloop/tickloop/timerfd"
	"github.com/tickloop/tickloop/trigger"
)

// jobClock is a wall clock that a test can set. On Epoll it is also the realtime timerfd: a real
// one, shifted by the offset, and made to behave as the kernel's does when the clock is set.
// A suspend is a step forward, since elapsed time stands still meanwhile.
type jobClock struct {
	poller.Timer
	offset atomic.Int64

	mu       sync.Mutex
	armed    bool
	wasSet   bool
	arms     int
	armError error
	onArm    func() // runs once, within the next ArmWall and before the watch begins
}

func (c *jobClock) now() time.Time { return time.Now().Round(0).Add(time.Duration(c.offset.Load())) }

func (c *jobClock) option() Option {
	return func(cfg *config) error {
		newTimer := cfg.Kernel.NewTimer
		cfg.WallNow, cfg.PollInBubble = c.now, true
		cfg.Kernel.NewTimer = func(clock timerfd.Clock) (poller.Timer, error) {
			timer, err := newTimer(clock)
			if err != nil || clock != timerfd.Realtime {
				return timer, err
			}
			c.Timer = timer
			return c, nil
		}
		return nil
	}
}

// open makes a loop on this clock, which can be stepped even in fake time.
func (c *jobClock) open(open opener, opts ...Option) *Loop {
	return open(append(opts, c.option())...)
}

func (c *jobClock) step(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset.Add(int64(d))
	if c.armed {
		c.wasSet = true
		jobOK(c.Arm(0, 0))
	}
}

func (c *jobClock) set(to time.Time) { c.step(to.Sub(c.now())) }

func (c *jobClock) takeWasSet() error {
	if !c.wasSet {
		return nil
	}
	c.wasSet = false
	return timerfd.ErrClockSet
}

func (c *jobClock) ArmWall(when time.Time, period time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.arms++
	if c.armError != nil {
		return c.armError
	}
	if c.onArm != nil {
		c.onArm()
		c.onArm = nil
	}
	c.armed = true
	return errors.Join(c.Timer.ArmWall(when.Add(-time.Duration(c.offset.Load())), period), c.takeWasSet())
}

func (c *jobClock) Disarm() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.armed, c.wasSet = false, false
	return c.Timer.Disarm()
}

func (c *jobClock) Read() (uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count, err := c.Timer.Read()
	return count, errors.Join(err, c.takeWasSet())
}

func jobDayAt(hour, minute int) time.Time { return time.Date(2031, 5, 6, hour, minute, 0, 0, time.UTC) }

func newJobClock(at time.Time) *jobClock {
	c := new(jobClock)
	c.set(at)
	return c
}

func TestJobSeesAForwardStep(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		clock, tr := newJobClock(jobDayAt(9, 0)), newJobTrace()
		jobMust(clock.open(open).Schedule(jobCron("30 10 * * *"), tr.work(0)))
		pass(1500 * time.Millisecond)
		clock.set(jobDayAt(10, 29))
		pass(2 * time.Minute)
		clock.step(24 * time.Hour)
		pass(time.Minute)
		tr.wantStarts(t, "1m1.5s 2m2.5s")
	})
}

func TestJobNeverRepeatsAfterABackwardStep(t *testing.T) {
	for name, meddle := range map[string]func(*Job) error{
		"left alone":  func(*Job) error { return nil },
		"resumed":     func(j *Job) error { return errors.Join(j.Pause(), j.Resume()) },
		"rescheduled": func(j *Job) error { return j.Reschedule(jobCron("*/10 * * * *")) },
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				clock, tr := newJobClock(jobDayAt(9, 49)), newJobTrace()
				j := jobMust(clock.open(open).Schedule(jobCron("*/10 * * * *"), tr.work(0)))
				pass(time.Minute)
				clock.step(-2 * time.Minute)
				jobOK(meddle(j))
				pass(15 * time.Minute)
				tr.wantStarts(t, "1m0s 13m0s")
			})
		})
	}
}

func TestJobAddedUnderAFastClockIsReevaluated(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		clock, tr, once := newJobClock(jobDayAt(11, 0)), newJobTrace(), newJobTrace()
		l := clock.open(open)
		j := jobMust(l.Schedule(jobCron("@hourly"), tr.work(0)))
		jobMust(l.Schedule(trigger.At(jobDayAt(11, 1)), once.work(0)))
		clock.set(jobDayAt(9, 30))
		pass(time.Second)
		jobWantTime(t, "Next", j.Next(), jobDayAt(10, 0))
		pass(time.Hour)
		tr.wantStarts(t, "30m0s")
		pass(time.Hour)
		once.wantStarts(t, "1h31m0s")
	})
}

func TestJobEveryIgnoresSteps(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		inFakeTime(t, func(t *testing.T, open opener) {
			clock, tr := new(jobClock), newJobTrace()
			l := clock.open(open)
			j := jobMust(l.Every(10*time.Second, tr.work(0)))
			pass(time.Second)
			clock.step(step)
			jobWantTime(t, "Next", j.Next(), tr.at(10*time.Second+step))
			pass(20 * time.Second)
			tr.wantStarts(t, "10s 20s")
			jobWantCounts(t, l, 0, 0)
		})
	}
}

func TestJobClockJumpsFrom1970(t *testing.T) {
	test := func(t *testing.T, open opener) {
		clock, tr := newJobClock(time.Unix(0, 0)), newJobTrace()
		l := clock.open(open)
		j := jobMust(l.Schedule(jobCron("*/5 * * * * *"), tr.work(0)))
		clock.set(jobDayAt(9, 0))
		eventually(t, "a run", func() bool { return !j.Last().Before(jobDayAt(9, 0)) })
		j.Cancel()
		if runs := tr.runs(); len(runs) > 1 && clock.now().Before(jobDayAt(9, 0).Add(5*time.Second)) {
			t.Errorf("runs for %v, want one", runs)
		}
		jobWantCounts(t, l, 0, longestWalk)
	}
	inFakeTime(t, test)
	inRealTime(t, test)
}

// Each step puts the job hours from where its timers were set for, so only noticing it passes.
func TestJobStepsInRealTime(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		t.Parallel()
		clock, tr := newJobClock(jobDayAt(11, 0)), newJobTrace()
		l := clock.open(open)
		j := jobMust(l.Schedule(jobCron("30 10 * * *"), tr.work(0)))
		steady := jobMust(l.Every(time.Hour, tr.work(0)))
		due := jobDayAt(10, 30)

		clock.set(jobDayAt(9, 0))
		eventually(t, "the step back to be seen", func() bool { return j.Next().Equal(due) })
		clock.set(due.Add(-30 * time.Millisecond))
		eventually(t, "the run", func() bool { return j.Last().Equal(due) })
		if now := clock.now(); now.Before(due) {
			t.Errorf("it ran at %v", now)
		}
		clock.set(due.Add(-10 * time.Millisecond))
		time.Sleep(50 * time.Millisecond)
		clock.step(3*24*time.Hour + time.Hour)
		eventually(t, "the run after a suspend", func() bool { return j.Last().Equal(due.AddDate(0, 0, 3)) })
		if runs := tr.runs(); len(runs) != 2 || steady.Next().Sub(clock.now()) < 50*time.Minute {
			t.Errorf("runs for %v; the interval job is due at %v", runs, steady.Next())
		}
		jobWantCounts(t, l, 0, 2)
	})
}

func TestJobSeesAStepJustBeforeTheWatchBegins(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		clock := newJobClock(jobDayAt(11, 0))
		l := clock.open(open)
		if l.Backend() != Epoll {
			t.Skip("only Epoll watches the clock")
		}
		clock.onArm = func() { clock.offset.Add(int64(-2 * time.Hour)) }
		j := jobMust(l.Schedule(jobCron("30 10 * * *"), jobNothing))
		eventually(t, "the step to be seen", func() bool { return j.Next().Equal(jobDayAt(10, 30)) })
	})
}

func TestJobPollsWhenTheWatchFails(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		t.Parallel()
		var log logBook
		clock := newJobClock(jobDayAt(9, 0))
		clock.armError = syscall.EINVAL
		l := clock.open(open, log.option())
		j := jobMust(l.Schedule(trigger.At(jobDayAt(10, 0)), jobNothing))
		clock.step(time.Hour)
		receive(t, "the run", j.Done())
		if l.Backend() == Epoll {
			eventually(t, "a warning", func() bool { return log.count("watching the wall clock failed") == 1 })
		} else if log.String() != "" {
			t.Errorf("logged %q", log.String())
		}
	})
}

func TestJobsOnEpollNeitherPollNorRearmNeedlessly(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		t.Parallel()
		clock := newJobClock(jobDayAt(9, 0))
		l := clock.open(open)
		if l.Backend() != Epoll {
			t.Skip("only Epoll watches the clock")
		}
		jobMust(l.Schedule(trigger.At(jobDayAt(21, 0)), jobNothing))
		for range 1000 {
			jobMust(l.Schedule(trigger.At(jobDayAt(22, 0)), jobNothing)).Cancel()
		}
		time.Sleep(wallPollInterval + 200*time.Millisecond)
		clock.mu.Lock()
		defer clock.mu.Unlock()
		if wakeups := l.Stats().Wakeups; wakeups > 0 || clock.arms != 1 {
			t.Errorf("%d wake-ups and %d settime calls", wakeups, clock.arms)
		}
	})
}

func TestJobWallClockIsPolledOnlyWhileJobsFollowIt(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := new(jobClock).open(open)
		wakeupsIn := func(d time.Duration) uint64 {
			pass(0)
			before := l.Stats().Wakeups
			pass(d)
			return l.Stats().Wakeups - before
		}
		jobMust(l.Every(12*time.Hour, jobNothing))
		without := wakeupsIn(time.Minute)
		j := jobMust(l.Schedule(jobCron("@daily"), jobNothing))
		with := wakeupsIn(time.Minute)
		j.Cancel()
		wakeupsIn(time.Second) // the reactor's alarm is not put back for a stopped timer
		if after := wakeupsIn(time.Minute); without != 0 || with != 60 || after != 0 {
			t.Errorf("wake-ups in a minute: %d before, %d with a wall job, %d after", without, with, after)
		}
	})
}

func TestJobsCloseTogetherShareAWakeUp(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		l, tr := open(WithSlack(time.Millisecond)), newJobTrace()
		for i := range time.Duration(1000) {
			add(l, 500*time.Millisecond+i*10*time.Microsecond, tr.work(0), MaxRuns(1))
		}
		pass(time.Second)
		instants := map[time.Duration]bool{}
		for i, when := range tr.runs() {
			instants[tr.starts[i]] = true
			if late := tr.at(tr.starts[i]).Sub(when); late < 0 || late > time.Millisecond {
				t.Fatalf("a run was %v late", late)
			}
		}
		if len(tr.runs()) != 1000 || len(instants) > 15 {
			t.Errorf("%d runs at %d instants", len(tr.runs()), len(instants))
		}
	})
}
