package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// stuckAfter is how long after its Timeout a call that has not returned is logged.
const stuckAfter = 10 * time.Second

// outcome is how a call ended.
type outcome struct {
	jobstate.Result
	panic    *engine.Panic // nil if the function returned
	took     time.Duration
	timedOut bool
}

// describe names a running call for the engine.
func (c *call) describe() string {
	if name := c.named.Load().name; name != "" {
		return fmt.Sprintf("job %q", name)
	}
	return "a job without a name"
}

// fire calls the job's function, on a worker.
func (c *call) fire() {
	j, h := c.job, c.job.shard.host
	f, ctx := c.begin()
	if f == nil {
		return
	}
	if j.name != "" {
		pprof.SetGoroutineLabels(ctx)
		defer pprof.SetGoroutineLabels(context.Background())
	}
	var stuck *time.Timer
	if timeout := j.limits.Timeout; timeout > 0 {
		// It is the runtime's timer, so that it fires also when the loop is out of workers or shutting down.
		stuck = time.AfterFunc(max(timeout+stuckAfter, timeout), func() {
			j.log(slog.LevelWarn, "tickloop: a job is stuck, still running after its Timeout", ctx.info, slog.Duration("timeout", timeout))
		})
	}
	var o outcome
	returned := false
	defer func() {
		if !returned {
			o.panic = h.engine.Recovered(recover())
			o.Result = jobstate.Result{Kind: jobstate.Failed, Err: h.config.PanicError(o.panic)}
		}
		if stuck != nil {
			stuck.Stop()
		}
		o.took = time.Duration(h.engine.Now() - c.started)
		o.timedOut = ctx.timedOut()
		// The engine's context ends a moment before Close cancels those of the calls.
		o.CutOff = h.engine.Context().Err() != nil || !o.timedOut && ctx.Err() != nil
		ctx.cancel()
		defer c.finish(&o, ctx.info.Scheduled) // also if the log or the panic handler does not return
		j.logFailure(&o, ctx.info)
	}()
	err := f(ctx)
	var exceeded time.Duration
	if ctx.timedOut() {
		exceeded = j.limits.Timeout
	}
	o.Result = jobstate.ResultOf(err, exceeded)
	returned = true
}

// begin returns the function and its context, or nil if the call is not to happen now.
func (c *call) begin() (Func, *runContext) {
	j, sh := c.job, c.job.shard
	sh.lock()
	defer sh.unlock()
	if !c.queued {
		return nil, nil
	}
	m := j.edit()
	defer j.commit()
	if m.DropIfTooLate(c.run) || !c.seat.enter() { // a call that was delayed asks for its seat only now
		return nil, nil
	}
	wasLive := j.state.Phase == jobstate.Live
	m.Start(c.run)
	if wasLive && j.state.Phase == jobstate.LastRuns {
		j.needRare().reason = fmt.Errorf("%w: MaxRuns(%d) was reached", jobstate.ErrFinished, j.limits.MaxRuns)
		sh.releaseName(j)
	}
	c.queued, c.started = false, sh.host.engine.Now()
	c.ctx = newRunContext(j.state.Run(c.run).Info(), j.name, j.limits.Timeout)
	j.work.queued--
	sh.runs.Add(1)
	return j.f, c.ctx
}

func (j *Job) runAttrs(info jobstate.Info) []slog.Attr {
	attrs := j.logAttrs(slog.Time("scheduled", info.Scheduled))
	if j.limits.Retry.Attempts > 1 || info.Attempt > 1 {
		attrs = append(attrs, slog.Int("attempt", info.Attempt))
	}
	return attrs
}

func (j *Job) log(level slog.Level, message string, info jobstate.Info, detail slog.Attr) {
	e := j.shard.host.engine
	e.Logger().LogAttrs(e.Context(), level, message, append(j.runAttrs(info), detail)...)
}

func (j *Job) logFailure(o *outcome, info jobstate.Info) {
	if !o.Failed() {
		return
	}
	switch h := j.shard.host; {
	case o.panic != nil && o.panic.Value == nil:
		// Nothing stops a runtime.Goexit, so the engine will see it too, and report it.
	case o.panic != nil:
		h.engine.ReportPanic(o.panic, j.runAttrs(info)...)
	case (o.CutOff || o.timedOut) && (errors.Is(o.Err, context.Canceled) || errors.Is(o.Err, h.config.ErrClosed)):
		// The function returned because its context was canceled, so this is no failure to log.
	default:
		j.log(slog.LevelError, "tickloop: a job failed", info, slog.Any("error", o.Err))
	}
}

// finish records the outcome, calls AfterRun, and only then frees the job.
func (c *call) finish(o *outcome, scheduled time.Time) {
	j, sh := c.job, c.job.shard
	event := Event{Kind: RunFinished, Scheduled: scheduled, Duration: o.took, Count: 1}
	if o.Failed() {
		event.Kind, event.Err = RunFailed, o.Err
	} else if o.Kind == jobstate.Snoozed {
		event.Kind = RunSnoozed
	}
	sh.lock()
	m := j.edit()
	c.record(m, o, &event)
	if j.afterRun == nil {
		defer sh.unlock()
		c.release(m)
		// A call that ended in runtime.Goexit is not reused, since the engine has yet to report its name.
		if o.panic == nil && sh.wantsSpares() {
			c.job, c.seat = nil, nil
			sh.spareCalls = append(sh.spareCalls, c)
		}
		return
	}
	j.commit()
	if j.limits.AtOnce > 1 && j.work.afterRun == nil {
		j.work.afterRun = make(chan struct{}, 1)
	}
	turn := j.work.afterRun
	sh.unlock()
	defer func() {
		sh.lock()
		defer sh.unlock()
		c.release(j.edit())
	}()
	j.callAfterRun(event, turn)
}

func (c *call) record(m *jobstate.Machine, o *outcome, event *Event) {
	j, wasLive := c.job, c.job.state.Phase == jobstate.Live
	c.ctx = nil
	verdict := m.Return(c.run, o.Result)
	if verdict.Completed && !o.timedOut {
		j.advanceLast(event.Scheduled)
	}
	j.noteCall(event, verdict.Completed)
	j.report(event)
	if !verdict.Stopped {
		return
	}
	j.shard.releaseName(j)
	if !wasLive {
		return // MaxRuns has ended it already, and stays the reason
	}
	if o.Kind == jobstate.AskedToStop {
		j.needRare().reason = o.Err
	} else {
		j.needRare().reason = &tooManyFailures{count: j.limits.MaxFailures, last: o.Err}
	}
}

// callAfterRun lets one AfterRun of the job run at a time, so that checkpoints are stored in the order they were read.
func (j *Job) callAfterRun(e Event, turn chan struct{}) {
	if turn != nil {
		turn <- struct{}{}
		defer func() { <-turn }()
	}
	defer func() {
		if value := recover(); value != nil { // the engine reports a runtime.Goexit
			engine := j.shard.host.engine
			engine.ReportPanic(engine.Recovered(value), j.logAttrs(slog.String("in", "AfterRun"))...)
		}
	}()
	j.afterRun(j, e)
}

// release frees the job, unless the run gets another call.
func (c *call) release(m *jobstate.Machine) {
	w := c.job.work
	i := slices.Index(w.calls, c)
	w.calls = slices.Delete(w.calls, i, i+1)
	m.Release(c.run)
	c.job.commit()
	c.seat.leave() // last, so that the job's own next run competes for the seat
}

// cancelCalls ends the contexts of the calls that are running.
func (j *Job) cancelCalls() {
	for c := range j.runningCalls {
		c.ctx.cancel()
	}
}

// tooManyFailures is formatted only when asked, so that a user's Error is not called under the lock.
type tooManyFailures struct {
	count int
	last  error
}

func (e *tooManyFailures) Error() string {
	return fmt.Sprintf("loop: MaxFailures(%d) was reached: %v", e.count, e.last)
}

func (e *tooManyFailures) Unwrap() error { return e.last }
