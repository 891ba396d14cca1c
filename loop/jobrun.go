package loop

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// jobWork is the runs of a job that is busy. A run passes through three states:
//
//	waiting   in backlog: for an earlier run to end, or for Resume
//	queued    in active, its timer armed in the workers' lane
//	running   in active, with a context
type jobWork struct {
	backlog []*jobRun
	active  []*jobRun
	queued  int

	skipping bool     // the job's latest event was a skip
	skips    JobEvent // those since that event, not yet reported
}

// jobRun is one call of a job's function.
type jobRun struct {
	timer     engine.Timer
	job       *Job
	queue     *jobQueue
	due       time.Time // by the queue's clock
	scheduled time.Time // the same on the wall clock
	extra     bool      // asked for outside the timetable: neither a pause nor Grace stops it

	cancel context.CancelFunc // nil until it is running
}

type scheduledTimeKey struct{}

// ScheduledTime returns the time for which a run was scheduled, spread or jitter included, given
// its context or one derived from it. For missed occurrences that were merged it is the latest.
// For any other context it is the zero time.
func ScheduledTime(ctx context.Context) time.Time {
	scheduled, _ := ctx.Value(scheduledTimeKey{}).(time.Time)
	return scheduled
}

// full reports whether one more run would break the job's limit on overlap. Runs that a pause
// holds back do not stand in the way of an extra one.
func (j *Job) full(extra bool) bool {
	if j.work == nil {
		return false
	}
	taken := len(j.work.active)
	for _, r := range j.work.backlog {
		if r.extra || !extra || !j.paused {
			taken++
		}
	}
	if j.policy.keepOne {
		taken--
	}
	return taken >= j.policy.atOnce
}

func (j *Job) tooLate(due, now time.Time) bool {
	return j.policy.grace > 0 && now.Sub(due) > j.policy.grace
}

// admit decides, for each occurrence that has come due, whether it runs, is missed or is skipped.
func (j *Job) admit(p *jobPlan) {
	due := slices.DeleteFunc(p.due, func(t time.Time) bool { return j.tooLate(t, p.now) })
	// Occurrences that are being caught up on wait their turn, but do not pile up over several stalls.
	catchingUp := len(due) > 1
	if catchingUp && j.work != nil {
		room := max(j.policy.catchUp-len(j.work.backlog), 0)
		due = due[max(len(due)-room, 0):]
	}
	if missed := p.passed - uint64(len(due)); missed > 0 {
		j.reportMissed(j.queue.onWall(p.first), missed)
	}
	for _, t := range due {
		if !catchingUp && j.full(false) {
			j.reportSkipped(j.queue.onWall(t))
			continue
		}
		r := j.accept(t)
		if !j.paused && len(j.work.backlog) == 1 && j.hasRoom() {
			// Its lateness counts from its own time. That of a run kept waiting does not.
			j.work.backlog = nil
			r.enqueue(j.queue.now().Sub(t))
		}
	}
}

func (j *Job) accept(due time.Time) *jobRun {
	if j.work == nil {
		j.work = new(jobWork)
	}
	r := &jobRun{job: j, queue: j.queue, due: due, scheduled: j.queue.onWall(due)}
	j.s.runs.Bind(r, j.s.loop.engine.Job)
	j.work.backlog = append(j.work.backlog, r)
	return r
}

func (j *Job) acceptExtra() { j.accept(j.queue.now()).extra = true }

func (j *Job) hasRoom() bool { return len(j.work.active) < j.policy.atOnce }

// dispatch queues the waiting runs that may start, and lets go of the work once it is done.
func (j *Job) dispatch() {
	w := j.work
	if w == nil {
		return
	}
	for j.hasRoom() {
		i := slices.IndexFunc(w.backlog, func(r *jobRun) bool { return r.extra || !j.paused })
		if i < 0 {
			break
		}
		r := w.backlog[i]
		w.backlog = slices.Delete(w.backlog, i, i+1)
		r.enqueue(0)
	}
	if len(w.active)+len(w.backlog) == 0 {
		j.flushSkips()
		j.work = nil
	}
}

// enqueue hands the run to the workers as a timer that is already late by so much.
func (r *jobRun) enqueue(late time.Duration) {
	w := r.job.work
	w.active = append(w.active, r)
	w.queued++
	now := r.job.s.loop.engine.Now()
	r.timer.Enqueue(now - min(max(int64(late), 0), now))
}

// holdQueuedRuns takes scheduled runs back from the workers' lane.
func (j *Job) holdQueuedRuns() {
	w := j.work
	if w == nil {
		return
	}
	var held []*jobRun
	w.active = slices.DeleteFunc(w.active, func(r *jobRun) bool {
		if r.extra || !r.timer.Stop() {
			return false
		}
		held = append(held, r)
		return true
	})
	w.queued -= len(held)
	w.backlog = append(held, w.backlog...)
}

// dropUnstartedRuns is for a job that has ended. A run whose timer is past stopping sees that in begin.
func (j *Job) dropUnstartedRuns() {
	w := j.work
	if w == nil {
		return
	}
	w.active = slices.DeleteFunc(w.active, func(r *jobRun) bool {
		r.timer.Stop()
		return r.cancel == nil
	})
	w.backlog, w.queued = nil, 0
}

func (r *jobRun) leave() {
	w := r.job.work
	i := slices.Index(w.active, r)
	w.active = slices.Delete(w.active, i, i+1)
}

// OnTimer is the run itself, on a worker.
func (r *jobRun) fire() {
	ctx, f := r.begin()
	if f == nil {
		return
	}
	l, began := r.job.s.loop, time.Now()
	var o runOutcome
	returned := false
	defer func() {
		if !returned {
			o.panicked = newPanicError(recover())
			o.err = o.panicked
		}
		// The loop's context ends a moment before those derived from it.
		o.took, o.cutOff = time.Since(began), ctx.Err() != nil || l.engine.Context().Err() != nil
		if o.err == nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			o.err = fmt.Errorf("loop: the run took more than its Timeout of %v: %w", r.job.policy.timeout, ctx.Err())
		}
		defer r.finish(o) // also if the log or the panic handler does not return
		r.log(o)
	}()
	o.err = f(context.WithValue(ctx, scheduledTimeKey{}, r.scheduled))
	o.stops = errors.Is(o.err, ErrStop) // calls the error's methods, which may panic too
	returned = true
}

func newPanicError(value any) *PanicError { return &PanicError{Value: value, Stack: debug.Stack()} }

// begin returns a nil function if the run is not to happen after all.
func (r *jobRun) begin() (ctx context.Context, f JobFunc) {
	j := r.job
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	if j.ended {
		return nil, nil
	}
	defer j.settle()
	j.work.queued--
	if !r.extra && j.tooLate(r.due, r.queue.now()) {
		r.leave()
		j.reportMissed(r.scheduled, 1)
		return nil, nil
	}
	if j.policy.timeout > 0 {
		ctx, r.cancel = context.WithTimeout(j.s.loop.engine.Context(), j.policy.timeout)
	} else {
		ctx, r.cancel = context.WithCancel(j.s.loop.engine.Context())
	}
	f = j.f
	if j.runs++; j.policy.maxRuns > 0 && j.runs == j.policy.maxRuns {
		j.end(fmt.Errorf("%w: MaxRuns(%d) was reached", ErrFinished, j.runs))
	}
	return ctx, f
}

type runOutcome struct {
	err      error
	panicked *PanicError // err, if the function did not return
	took     time.Duration
	stops    bool // the function returned ErrStop
	cutOff   bool // its context ended before it did
}

func (r *jobRun) log(o runOutcome) {
	if o.err == nil || o.stops {
		return
	}
	l := r.job.s.loop
	attrs := append(r.job.logAttrs(), slog.Time("scheduled", r.scheduled))
	switch {
	case o.panicked != nil && o.panicked.Value == nil:
		// Nothing stops a runtime.Goexit, so lane.Run will see it too, and report it.
	case o.panicked != nil:
		l.engine.ReportPanic((*engine.Panic)(o.panicked), attrs...)
	case o.cutOff && (errors.Is(o.err, context.Canceled) || errors.Is(o.err, ErrClosed)):
		// It did as it was told.
	default:
		l.engine.Logger().LogAttrs(l.engine.Context(), slog.LevelError, "tickloop: a job failed", append(attrs, slog.Any("error", o.err))...)
	}
}

func (j *Job) logAttrs() []slog.Attr {
	if j.policy.name == "" {
		return nil
	}
	return []slog.Attr{slog.String("job", j.policy.name)}
}

func (r *jobRun) finish(o runOutcome) {
	r.cancel()
	j := r.job
	event := JobEvent{Kind: RunFinished, Scheduled: r.scheduled, Duration: o.took}
	if o.err != nil && !o.stops {
		event.Kind, event.Err = RunFailed, o.err
	}

	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	r.leave()
	if !o.cutOff && (!j.lastIsSet || r.scheduled.Round(0).After(j.last)) {
		j.last, j.lastIsSet = r.scheduled, true
	}
	j.report(event)
	if event.Kind == RunFinished {
		j.failures = 0
	} else if j.failures++; j.policy.maxFailures > 0 && j.failures == j.policy.maxFailures {
		j.end(&tooManyFailures{count: j.failures, last: o.err})
	}
	if o.stops {
		j.end(o.err)
	}
	j.settle()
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
