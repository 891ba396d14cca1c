package loop

import (
	"errors"
	"iter"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/jobs"
	"github.com/tickloop/tickloop/trigger"
)

func newScheduler(e *engine.Engine, c *config) *jobs.Scheduler {
	return jobs.New(e, jobs.Config{
		ErrClosed:    ErrClosed,
		PanicError:   func(p *engine.Panic) error { return (*PanicError)(p) },
		Observe:      takingEvents(c.observe),
		PollInBubble: c.PollInBubble,
	})
}

// Schedule runs f at the times of t, by the wall clock. It asks t for the first time before it
// returns, and refuses a trigger that has none with an error wrapping [ErrFinished]. A
// [trigger.At] that is past runs at once, unless [Since] covers it.
func (l *Loop) Schedule(t trigger.Trigger, f JobFunc, opts ...JobOption) (*Job, error) {
	c, err := readJobOptions(opts)
	switch {
	case l.engine.Refusing():
		return nil, ErrClosed
	case err != nil:
		return nil, err
	case c.FixedDelay:
		return nil, errors.New("loop: FixedDelay is for Loop.Every only, not Schedule")
	case c.hasSpread:
		return nil, errors.New("loop: Spread is for Loop.Every only; with Schedule, use trigger.Jitter")
	}
	j, err := l.jobs.Schedule(t, jobs.Func(f), &c.Options)
	return (*Job)(j), err
}

// Every runs f every d of elapsed time, first at d from this call. Run k is due k periods after
// the call, so nothing drifts. It ignores steps of the wall clock and, except on Windows, time in
// suspend.
func (l *Loop) Every(d time.Duration, f JobFunc, opts ...JobOption) (*Job, error) {
	c, err := readJobOptions(opts)
	switch {
	case l.engine.Refusing():
		return nil, ErrClosed
	case err != nil:
		return nil, err
	case d <= 0:
		return nil, wantPositive("Every", d)
	}
	j, err := l.jobs.Every(d, jobs.Func(f), &c.Options)
	return (*Job)(j), err
}

// Job returns the job that has this [Name]. A job gives up its name when it ends, or after
// [Job.Remove] when its running call has finished.
func (l *Loop) Job(name string) (j *Job, found bool) {
	named, found := l.jobs.Find(name)
	return (*Job)(named), found
}

// Jobs returns the jobs that have not ended, in the order of [Job.Next]. Those without a next
// time come last, and ties are in the order the jobs were added. It reads a few jobs at a time, so
// on a busy loop the list is not of one instant.
func (l *Loop) Jobs() []*Job {
	all := l.jobs.List()
	list := make([]*Job, len(all))
	for i, j := range all {
		list[i] = (*Job)(j)
	}
	return list
}

// AllJobs yields the jobs that have not ended, in no set order. Unlike [Loop.Jobs] it holds only a
// few at a time, and no lock while it yields. A job that is added or ends meanwhile may be left out.
// Every other job is yielded once.
func (l *Loop) AllJobs() iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		l.jobs.All(func(j *jobs.Job) bool { return yield((*Job)(j)) })
	}
}

func (l *Loop) addJobStats(stats *Stats) {
	s := l.jobs.Stats()
	stats.Pending += s.Pending
	stats.Queued += s.Queued
	stats.JobRuns, stats.JobFailures = s.Runs, s.Failures
	stats.Skipped, stats.Missed, stats.LostEvents = s.Skipped, s.Missed, s.LostEvents
}
