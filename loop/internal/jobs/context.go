package jobs

import (
	"context"
	"runtime/pprof"
	"time"
)

// newContext returns a context for one call. It has the pprof label of a named job.
func (j *Job) newContext() (context.Context, context.CancelFunc) {
	ctx := context.Background()
	if j.name != "" {
		ctx = pprof.WithLabels(ctx, pprof.Labels("job", j.name))
	}
	if j.policy.Timeout > 0 {
		return context.WithTimeout(ctx, j.policy.Timeout)
	}
	return context.WithCancel(ctx)
}

// runContext is what a job's function gets. Its task does not change once the call has begun.
type runContext struct {
	context.Context
	task *task
}

type taskKey struct{}

func (c *runContext) Value(key any) any {
	if key == (taskKey{}) {
		return c.task
	}
	return c.Context.Value(key)
}

func (c *runContext) String() string { return "tickloop job run" }

// RunInfo is what a call can learn from its context.
type RunInfo struct {
	Scheduled, Occurrence time.Time
	Attempt               int
}

// Info returns the zero RunInfo for a context that is not derived from a run's.
func Info(ctx context.Context) RunInfo {
	if t, ok := ctx.Value(taskKey{}).(*task); ok {
		return RunInfo{Scheduled: t.scheduled, Occurrence: t.own, Attempt: t.attempt}
	}
	return RunInfo{}
}
