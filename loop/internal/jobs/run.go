package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// runState only moves forward. A run that has to wait again is replaced by its successor.
type runState uint8

const (
	waiting  runState = iota // in the job's backlog
	isQueued                 // active: waiting for a worker, for its group or for notBefore
	running                  // active: the job's function is being called
	returned                 // active: AfterRun may be being called
	left                     // no longer the job's; a callback of its timer does nothing
)

// run is one call of a job's function.
type run struct {
	timer engine.Timer
	task
	ctx    *runContext              // set once it runs
	named  atomic.Pointer[settings] // for describe, which the engine calls without the shard's lock
	ticket uint32                   // its place among equals in the group; guarded by the group's lock, like seat
	seat   seat

	state     runState
	completed bool // its occurrence needs no further run, also after a restart
}

// task is what a run hands on to its successor.
type task struct {
	job        *Job
	f          Func
	scheduled  time.Time     // on the wall clock
	moved      time.Duration // how far jitter or spread has moved scheduled
	before     time.Time     // by clock
	elapsedDue time.Duration // scheduled, since elapsedEpoch, if that is the clock
	notBefore  int64         // by the engine's clock
	attempt    int
	clock      clock
	fixedTimes bool
	extra      bool // asked for outside the timetable: neither a pause nor Grace stops it
	madeUp     bool
}

func (j *Job) newRun(o occurrence) *run {
	r := j.shard.spares.runs.popOrNew()
	r.job, r.f, r.attempt, r.clock, r.fixedTimes = j, j.f, 1, j.clock, j.fixedTimes
	if r.scheduled, r.before = o.due, o.before; j.clock == elapsedClock {
		r.scheduled, r.elapsedDue = j.shard.now().toWall(o.due, j.clock), o.due.Sub(elapsedEpoch)
	}
	if !o.own.Equal(o.due) {
		r.moved = o.due.Sub(o.own)
	}
	return r
}

// due returns the scheduled time by the run's clock.
func (t *task) due() time.Time {
	if t.clock == elapsedClock {
		return elapsedEpoch.Add(t.elapsedDue)
	}
	return t.scheduled
}

func (r *run) successor() *run { return &run{task: r.task} }

// describe names a running call for the engine.
func (r *run) describe() string {
	if name := r.named.Load().name; name != "" {
		return fmt.Sprintf("job %q", name)
	}
	return "a job without a name"
}

// enqueue makes the run active, as a timer that is already late by so much.
func (r *run) enqueue(late time.Duration) {
	sh, w := r.job.shard, r.job.work
	r.state, w.active = isQueued, append(w.active, r)
	w.queued++
	if r.named.Store(r.job.settings); !r.timer.Bound() {
		sh.scheduler.runs.BindShard(r, sh.scheduler.engine.Job, sh.number)
	}
	if now := sh.now().elapsed; r.notBefore > now {
		r.timer.Arm(r.notBefore, now)
	} else if r.job.policy.Group.enter(r) {
		r.timer.Enqueue(now - min(max(int64(late), 0), now))
	}
}

// withdraw makes a queued run leave. The group comes first, since until then it may arm the timer.
func (r *run) withdraw() {
	r.job.work.queued--
	r.job.policy.Group.leave(r)
	r.timer.Stop()
	r.leave()
}

func (r *run) leave() {
	w := r.job.work
	i := slices.Index(w.active, r)
	r.state, w.active = left, slices.Delete(w.active, i, i+1)
}

// outcome is how a call ended.
type outcome struct {
	err      error
	panic    *engine.Panic // nil if the function returned
	took     time.Duration
	stops    bool // the function returned ErrStop
	canceled bool // by Cancel or Close, before the function returned
	timedOut bool
}

// fire is the run itself, on a worker.
func (r *run) fire() {
	j, s := r.job, r.job.shard.scheduler
	if !r.begin() {
		return
	}
	ctx := r.ctx
	if j.name != "" {
		pprof.SetGoroutineLabels(ctx)
		defer pprof.SetGoroutineLabels(context.Background())
	}
	var o outcome
	began, didReturn := s.engine.Now(), false
	defer func() {
		if !didReturn {
			o.panic = s.engine.Recovered(recover())
			o.err = s.config.PanicError(o.panic)
		}
		o.took = time.Duration(s.engine.Now() - began)
		// The engine's context ends a moment before Close cancels the runs'.
		if err := ctx.Err(); err != nil || s.engine.Context().Err() != nil {
			o.timedOut = errors.Is(err, context.DeadlineExceeded)
			o.canceled = !o.timedOut
		}
		if o.err == nil && o.timedOut {
			o.err = fmt.Errorf("loop: the run took more than its Timeout of %v: %w", j.policy.Timeout, ctx.Err())
		}
		ctx.cancel()
		defer r.finish(&o) // also if the log or the panic handler does not return
		r.log(&o)
	}()
	o.err = r.f(ctx)
	o.stops = o.err != nil && errors.Is(o.err, ErrStop) // calls the error's methods, which may panic too
	didReturn = true
}

// begin reports whether the run is to happen now.
func (r *run) begin() bool {
	j := r.job
	j.shard.lock()
	defer j.shard.unlock()
	if r.state != isQueued {
		return false
	}
	defer j.settle()
	if missed := j.policy.Missed; missed.Grace > 0 && !r.extra && r.attempt == 1 && missed.TooLate(r.due(), j.shard.now().on(r.clock)) {
		r.withdraw()
		j.reportMissed(r.scheduled, 1)
		return false
	}
	if !j.policy.Group.enter(r) { // a run that was delayed asks only now
		return false
	}
	r.state, r.ctx = running, newRunContext(&r.task)
	j.work.queued--
	if limit := j.policy.MaxRuns; limit > 0 && r.attempt == 1 {
		if j.needRare().runs++; j.rare.runs == limit {
			j.shard.releaseName(j)
			j.end(lastRuns, fmt.Errorf("%w: MaxRuns(%d) was reached", ErrFinished, limit))
		}
	}
	return true
}

func (r *run) log(o *outcome) {
	if o.err == nil || o.stops {
		return
	}
	s := r.job.shard.scheduler
	attrs := append(logAttrs(r.job.name), slog.Time("scheduled", r.scheduled))
	if r.job.policy.Retry.Attempts > 1 {
		attrs = append(attrs, slog.Int("attempt", r.attempt))
	}
	switch {
	case o.panic != nil && o.panic.Value == nil:
		// Nothing stops a runtime.Goexit, so the engine will see it too, and report it.
	case o.panic != nil:
		s.engine.ReportPanic(o.panic, attrs...)
	case (o.canceled || o.timedOut) && (errors.Is(o.err, context.Canceled) || errors.Is(o.err, s.config.ErrClosed)):
		// The function returned because its context was canceled, so this is no failure to log.
	default:
		s.engine.Logger().LogAttrs(s.engine.Context(), slog.LevelError, "tickloop: a job failed", append(attrs, slog.Any("error", o.err))...)
	}
}

// finish records the outcome, calls AfterRun, and only then frees the job.
func (r *run) finish(o *outcome) {
	j := r.job
	event := Event{Kind: RunFinished, Job: j, Scheduled: r.scheduled, Duration: o.took, Count: 1}
	if o.err != nil && !o.stops {
		event.Kind, event.Err = RunFailed, o.err
	}
	j.shard.lock()
	retry := r.record(o, &event)
	if j.afterRun == nil {
		defer j.shard.unlock()
		if r.release(retry); o.err == nil { // otherwise the engine may yet have a runtime.Goexit to report
			j.shard.recycleRun(r)
		}
		return
	}
	if j.policy.AtOnce > 1 && j.work.afterRun == nil {
		j.work.afterRun = make(chan struct{}, 1)
	}
	turn := j.work.afterRun
	j.shard.unlock()
	defer func() {
		j.shard.lock()
		defer j.shard.unlock()
		r.release(retry)
	}()
	j.callAfterRun(event, turn)
}

// record returns the run's retry, if it is to have one.
func (r *run) record(o *outcome, event *Event) (retry *run) {
	j := r.job
	r.state = returned
	if event.Kind == RunFailed && !o.canceled {
		if wait, again := j.policy.Retry.Wait(r.attempt); again {
			retry = r.successor()
			retry.attempt, retry.notBefore = r.attempt+1, engine.After(j.shard.now().elapsed, wait)
		}
	}
	r.completed = retry == nil && !o.canceled
	if r.completed && !o.timedOut {
		j.advanceLast(r.scheduled)
	}
	if r.completed && j.policy.FixedDelay && j.clock == elapsedClock {
		j.mark = j.queue().now()
	}
	j.noteLastRun(event)
	j.report(*event)

	switch limit := j.policy.MaxFailures; {
	case limit == 0 || retry != nil:
	case event.Kind == RunFinished:
		j.needRare().failures = 0
	default:
		if j.needRare().failures++; j.rare.failures == limit {
			j.stopFromRun(&tooManyFailures{count: limit, last: o.err})
		}
	}
	if o.stops {
		j.stopFromRun(o.err)
	}
	return retry
}

// stopFromRun leaves a job that was removed its name.
func (j *Job) stopFromRun(reason error) {
	if j.phase < stopped {
		j.stop(reason)
	}
}

func (j *Job) noteLastRun(e *Event) {
	j.hasRun, j.took = true, e.Duration
	if e.Kind != RunFinished || !e.Scheduled.Equal(j.last) {
		kept := *e
		j.needRare().lastRun = &kept
	} else if j.rare != nil {
		j.rare.lastRun = nil
	}
}

// callAfterRun calls one at a time, so that checkpoints are stored in the order they were read.
func (j *Job) callAfterRun(e Event, turn chan struct{}) {
	if turn != nil {
		turn <- struct{}{}
		defer func() { <-turn }()
	}
	defer func() {
		if value := recover(); value != nil { // the engine reports a runtime.Goexit
			engine := j.shard.scheduler.engine
			engine.ReportPanic(engine.Recovered(value), append(logAttrs(j.name), slog.String("in", "AfterRun"))...)
		}
	}()
	(*j.afterRun)(e)
}

// release frees the job, unless a retry takes the run's place.
func (r *run) release(retry *run) {
	j := r.job
	r.leave()
	switch {
	case r.completed:
	case retry == nil || j.phase >= stopped:
		r.abandon()
	case j.paused && !r.extra && j.phase == live:
		j.hold(retry)
	default:
		retry.enqueue(0)
	}
	j.settle()
	j.policy.Group.leave(r) // last, so that the job's own next run competes for the seat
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
