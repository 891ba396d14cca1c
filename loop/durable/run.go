package durable

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// withdrawn is the result of a run whose handler was never called. It is not stored.
const withdrawn Result = "withdrawn"

// run is a leased run in this process.
type run struct {
	Run
	d       *dispatcher
	handler Handler
	rules   rules
	token   string
	graced  bool // Grace may still drop it
	claimed clockReading

	ctx    context.Context
	cancel context.CancelCauseFunc
	worker *loop.Timer
	// lapse cancels ctx at safeUntil. It is the runtime's timer, since it must fire also while the
	// loop is shutting down or out of workers.
	lapse *time.Timer

	decided    atomic.Bool // either execute or withdraw has taken the run
	over       atomic.Bool
	passedOver bool // the dispatcher has left the job's row alone because of this run

	mu        sync.Mutex
	safeUntil time.Time

	// Set before the run is handed back to the dispatcher.
	began, ended time.Time
	result       Result
	message      string
}

func (d *dispatcher) newRun(r *row, scheduled time.Time, claimed clockReading) *run {
	stored := r.state.Run
	return &run{
		Run: Run{Job: r.name, Payload: r.payload, Scheduled: scheduled, Attempt: stored.Attempt},
		d:   d, handler: d.handlers[r.handler], rules: r.rules, token: stored.Token,
		graced: stored.Attempt == 1 && !stored.Manual, claimed: claimed,
	}
}

func (r *run) attrs() []any { return runAttrs(r.Job, r.Scheduled, r.Attempt) }

func (r *run) start(safeUntil time.Time) {
	r.ctx, r.cancel = context.WithCancelCause(r.d.ctx)
	r.safeUntil = safeUntil
	r.lapse = time.AfterFunc(safeUntil.Sub(localNow()), func() {
		r.cancel(ErrLeaseLost)
		r.d.notify()
	})
	r.worker = r.d.loop.AfterFunc(0, r.execute)
}

// lapsed reads the clock, as the timer may not have fired yet in a process that was just continued.
func (r *run) lapsed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !localNow().Before(r.safeUntil)
}

func (r *run) needsLease() bool { return !r.over.Load() && !r.cutOff() }

// cutOff reports whether a result would come too late to count.
func (r *run) cutOff() bool {
	select {
	case <-r.d.loop.Done():
		return true
	default:
		return r.ctx.Err() != nil || r.lapsed()
	}
}

// extend moves the end of a lease that has not lapsed. The zero time ends it now.
func (r *run) extend(safeUntil time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := localNow(); now.Before(r.safeUntil) && r.lapse.Stop() {
		r.safeUntil = safeUntil
		r.lapse.Reset(max(safeUntil.Sub(now), 0))
	}
}

// withdraw gives up a run that still waits for a worker.
func (r *run) withdraw() {
	if r.decided.CompareAndSwap(false, true) {
		r.worker.Stop()
		r.end(withdrawn)
	}
}

// execute is the run itself, on a worker.
func (r *run) execute() {
	if !r.decided.CompareAndSwap(false, true) {
		return
	}
	r.began = localNow()
	if r.d.stopping.Load() || r.cutOff() || r.graced && r.rules.missed().TooLate(r.Scheduled, r.claimed.atLeast(r.began)) {
		r.end(withdrawn)
		return
	}
	ctx := r.ctx
	if r.rules.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.rules.Timeout)
		defer cancel()
	}
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover()
		r.conclude(&loop.PanicError{Value: value, Stack: debug.Stack()}, false)
		if value != nil {
			panic(value) // for the loop to count, and to log with its stack or hand to its panic handler
		}
	}()
	err := r.handler(ctx, r.Run)
	if err == nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("the run took more than its Timeout of %v: %w", r.rules.Timeout, ctx.Err())
	}
	stops := errors.Is(err, loop.ErrStop) // calls the error's methods, which may panic too
	returned = true
	r.conclude(err, stops)
}

// conclude ends a run whose handler was called.
func (r *run) conclude(err error, stops bool) {
	r.ended = localNow()
	switch {
	case r.cutOff():
		r.end(Lost)
	case err == nil:
		r.end(Succeeded)
	case stops:
		r.end(Stopped)
	default:
		defer r.end(Failed) // after the log, which is then complete when Shutdown returns
		r.message = fmt.Sprint(err)
		r.d.log.Error("tickloop: a job failed", append(r.attrs(), slog.Any("error", err))...)
	}
}

func (r *run) end(result Result) {
	r.result = result
	r.over.Store(true)
	r.cancel(nil)
	r.d.mu.Lock()
	r.d.returned = append(r.d.returned, r)
	r.d.mu.Unlock()
	r.d.notify()
}
