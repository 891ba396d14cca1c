package loop

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobs"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// JobOption configures a job. [Loop.Schedule] and [Loop.Every] report a bad one.
type JobOption func(*jobConfig) error

type jobConfig struct {
	jobs.Options
	hasSpread bool
}

func readJobOptions(opts []JobOption) (jobConfig, error) {
	if len(opts) == 0 {
		return jobConfig{}, nil // without the allocation below
	}
	var c jobConfig
	for _, opt := range opts {
		if opt == nil {
			return c, errors.New("loop: nil JobOption")
		}
		if err := opt(&c); err != nil {
			return c, err
		}
	}
	if c.FixedDelay && (c.KeepWaiting > 0 || c.AtOnce > 1 || c.CatchUp > 1) {
		return c, errors.New("loop: FixedDelay has one run at a time and misses none, " +
			"so it cannot go with KeepOneWaiting, KeepWaiting, AllowOverlap or CatchUp")
	}
	return c, nil
}

// Name names the job for [Loop.Job], in the log, and in its runs' pprof label "job". A name in use
// is an error; a job that ends gives up its name.
func Name(name string) JobOption {
	return func(c *jobConfig) error {
		if name == "" {
			return errors.New(`loop: Name(""): want a name that is not empty`)
		}
		c.Name = name
		return nil
	}
}

// FixedDelay counts the period from the end of each run. It is for [Loop.Every] only, and does not
// go with [KeepWaiting], [AllowOverlap] or [CatchUp].
func FixedDelay() JobOption {
	return func(c *jobConfig) error {
		c.FixedDelay = true
		return nil
	}
}

// Spread moves each run by its own random amount within ±fraction of the period, such as 0.2, so
// that jobs added together do not run together. The amounts do not add up to a drift. The
// fraction is at least 0 and less than 1. It is for [Loop.Every] only: see [trigger.Jitter].
func Spread(fraction float64) JobOption {
	return func(c *jobConfig) error {
		if fraction >= 0 && fraction < 1 {
			c.Spread, c.hasSpread = fraction, true
			return nil
		}
		return fmt.Errorf("loop: Spread(%v): want a fraction of at least 0 and less than 1, such as 0.2", fraction)
	}
}

// Since resumes a job from a stored [Job.Checkpoint] or [Job.Last]: occurrences after last and
// before now count as missed. [Loop.Every] counts its periods from last, and so does an interval
// trigger that was given no start. The zero time has no effect. A time more than a day ahead of the
// clock is not believed: the job logs a warning and goes by the clock.
func Since(last time.Time) JobOption {
	return func(c *jobConfig) error {
		c.Since = last
		return nil
	}
}

// KeepOneWaiting is KeepWaiting(1).
func KeepOneWaiting() JobOption { return KeepWaiting(1) }

// KeepWaiting lets up to n occurrences that find the job busy wait, also while it is catching up.
// They run in order as soon as the job is free. Further ones are skipped.
func KeepWaiting(n int) JobOption {
	return func(c *jobConfig) error {
		c.KeepWaiting = n
		return wantAtLeastOne("KeepWaiting", n)
	}
}

// AllowOverlap lets up to n runs of the job be queued or running at once. The default is 1.
func AllowOverlap(n int) JobOption {
	return func(c *jobConfig) error {
		c.AtOnce = n
		return wantAtLeastOne("AllowOverlap", n)
	}
}

// CatchUp runs each missed occurrence, oldest first, instead of merging them into one run. If
// there are more than n, it runs the latest n. The default is 1, and the most is 1,000.
func CatchUp(n int) JobOption {
	return func(c *jobConfig) error {
		c.CatchUp = n
		return inLoop(jobstate.CheckCatchUp(n))
	}
}

// Grace drops, as missed, an occurrence that cannot start within d of its time. That includes the
// wait for a worker, for its group and for the run before it. By default none is too late.
func Grace(d time.Duration) JobOption {
	return func(c *jobConfig) error {
		c.Grace = d
		return wantPositive("Grace", d)
	}
}

// Timeout ends each run's context after d. A run that takes that long has failed, whatever it
// returns, and the job is busy until it does return. One that still runs 10 s later is logged as stuck.
func Timeout(d time.Duration) JobOption {
	return func(c *jobConfig) error {
		c.Timeout = d
		return wantPositive("Timeout", d)
	}
}

// MaxRuns ends the job, with [ErrFinished], when its nth run starts. Every run counts, also one
// that fails or is asked for by [Job.RunNow]. Retries do not, and the nth run still gets its own.
func MaxRuns(n int) JobOption {
	return func(c *jobConfig) error {
		c.MaxRuns = n
		return wantAtLeastOne("MaxRuns", n)
	}
}

// MaxFailures ends the job after n failed runs in a row. [Job.Err] then wraps the last failure.
// With [Retry], a run counts once its last attempt has failed.
func MaxFailures(n int) JobOption {
	return func(c *jobConfig) error {
		c.MaxFailures = n
		return wantAtLeastOne("MaxFailures", n)
	}
}

// RunAtStart runs the job once as soon as it is added, besides its schedule. If an occurrence is
// overdue then, that is the run.
func RunAtStart() JobOption {
	return func(c *jobConfig) error {
		c.RunAtStart = true
		return nil
	}
}

// StartPaused adds the job paused, as [Job.Pause] would leave it. [RunAtStart] waits for Resume.
func StartPaused() JobOption {
	return func(c *jobConfig) error {
		c.StartPaused = true
		return nil
	}
}

// Retry tries a failed run again, up to attempts in all. The wait starts at first and doubles up
// to longest; jitter takes up to half off each. The job is busy meanwhile, but holds no worker.
// A retry has the same [ScheduledTime] and [Occurrence], the next [Attempt], and its own [Timeout].
// A pause holds a retry back. [ErrStop], [Permanent] and the end of the job end the retries.
func Retry(attempts int, first, longest time.Duration) JobOption {
	return func(c *jobConfig) error {
		c.Retry = jobstate.Retry{Attempts: attempts, First: first, Longest: longest}
		return inLoop(c.Retry.Check())
	}
}

// SpreadMissed starts a run that makes up for missed occurrences at a random time within d, so that
// the jobs of a restarted program do not all run at once. That time is before the job's next
// occurrence, and within half of what is left of [Grace]. It applies to occurrences from before the
// job was added, and to any that is found more than a second late.
func SpreadMissed(d time.Duration) JobOption {
	return func(c *jobConfig) error {
		c.SpreadMissed = d
		return wantPositive("SpreadMissed", d)
	}
}

// AfterRun calls f after each call of the job's function, with its [RunFinished], [RunFailed] or
// [RunSnoozed] event. It is the place to store [Job.Checkpoint], which has already moved. No call is dropped:
// f runs on the same worker, one call at a time for each job, and the job is busy until it returns.
// A panic in f is treated as in a callback.
func AfterRun(f func(JobEvent)) JobOption {
	return func(c *jobConfig) error {
		if f == nil {
			return errors.New("loop: AfterRun(nil): want a function")
		}
		c.AfterRun = takingEvents(f)
		return nil
	}
}

// Group limits how many runs of several jobs happen at once. Its jobs may be on different loops.
type Group jobs.Group

// NewGroup returns a group that allows limit runs at once. [InGroup] reports a limit below 1.
func NewGroup(limit int) *Group { return (*Group)(jobs.NewGroup(limit)) }

// InGroup makes the job's runs wait while g is at its limit. They start in the order of their due
// times. A job whose run waits is busy, but holds no worker. The wait before a retry is outside the group.
func InGroup(g *Group) JobOption {
	return func(c *jobConfig) error {
		if g == nil {
			return errors.New("loop: InGroup(nil): want a group from NewGroup")
		}
		c.Group = (*jobs.Group)(g)
		return wantAtLeastOne("NewGroup", c.Group.Limit())
	}
}

// inLoop gives an error of package jobstate, which may be nil, this package's prefix.
func inLoop(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("loop: %w", err)
}

func wantAtLeastOne(option string, n int) error {
	if n < 1 {
		return fmt.Errorf("loop: %s(%d): want at least 1", option, n)
	}
	return nil
}

func wantPositive(call string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("loop: %s(%v): want a positive duration", call, d)
	}
	return nil
}
