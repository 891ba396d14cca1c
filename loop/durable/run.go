package durable

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// host is what a run needs of its replica.
type host struct {
	loop     *loop.Loop
	log      *slog.Logger
	ctx      context.Context // of every run; it ends when the runs are cut off
	stopping atomic.Bool     // no more handlers are to be called

	wantsStart func(*run) // a reserved run has a worker, and waits until the renewer confirms its start
	hasEnded   func(*run)
	hasLapsed  func()
}

// isClosing reports whether a loop is closed or shutting down, and so starts no more callbacks.
func isClosing(l *loop.Loop) bool { return engine.Of(l).Refusing() }

// isCutOff reports whether the loop has closed, or Shutdown has given up.
func (h *host) isCutOff() bool {
	select {
	case <-h.loop.Done():
		return true
	default:
		return h.ctx.Err() != nil
	}
}

// run is a leased run in this process.
type run struct {
	Run
	host      *host
	row       *row // as the claim wrote it; never changed afterwards
	handler   Handler
	info      jobstate.Info
	token     string
	suspect   bool          // it may be what kills its process
	graced    bool          // Grace may still drop it
	claimed   sqldb.Clock   // read before the lease was written
	confirmed chan struct{} // nil unless the lease is reserved

	ctx    context.Context
	cancel context.CancelCauseFunc
	// lapse cancels ctx at safeUntil. It is the runtime's timer, since it must fire also while the
	// loop is shutting down or out of workers.
	lapse *time.Timer

	decided atomic.Bool // either execute or withdraw has taken the run
	over    atomic.Bool

	mu        sync.Mutex
	safeUntil time.Time
	began     time.Time // zero until the handler is called
	toldAt    time.Time // when ctx was canceled while the handler ran

	// Set before hasEnded is called. The result is nil if the handler was never called.
	ended   time.Time
	result  *jobstate.Result
	message string

	reportedStuck bool      // belongs to the renewer
	unconfirmed   *Event    // belongs to the recorder: what its last try wrote
	waitsSince    time.Time // guarded by holdings.mu: when it began to wait for a slot
	hasSlot       bool      // guarded by holdings.mu: it counts towards its handler's limit
}

func (r *run) attrs() []any { return runAttrs(r.Job, r.Scheduled, r.Attempt) }

// watchLease gives the run its context, which ends at safeUntil unless the lease is extended.
func (r *run) watchLease(safeUntil time.Time) {
	r.ctx, r.cancel = context.WithCancelCause(r.host.ctx)
	r.safeUntil = safeUntil
	r.lapse = time.AfterFunc(time.Until(safeUntil), func() {
		r.stop(ErrLeaseLost)
		r.host.hasLapsed()
	})
}

// stop ends the run's context.
func (r *run) stop(cause error) {
	r.mu.Lock()
	if r.toldAt.IsZero() {
		r.toldAt = time.Now()
	}
	r.mu.Unlock()
	r.cancel(cause)
}

// lapsed reads the clock, as the timer may not have fired yet in a process that was just continued.
func (r *run) lapsed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !time.Now().Before(r.safeUntil)
}

// extend moves the end of a lease that has not lapsed. The zero time ends it now.
func (r *run) extend(safeUntil time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); now.Before(r.safeUntil) && r.lapse.Stop() {
		r.safeUntil = safeUntil
		r.lapse.Reset(max(safeUntil.Sub(now), 0))
	}
}

// beganAt returns when the handler was called, or the zero time.
func (r *run) beganAt() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.began
}

// overstay returns how long the handler has gone on since its context ended, or zero.
func (r *run) overstay() (d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.began.IsZero() || r.over.Load() {
		return 0
	}
	if !r.toldAt.IsZero() {
		d = time.Since(r.toldAt)
	}
	if r.row.rules.Timeout > 0 {
		d = max(d, time.Since(r.began)-r.row.rules.Timeout)
	}
	return d
}

// withdraw gives up the run, unless it already has a worker.
func (r *run) withdraw() {
	if r.decided.CompareAndSwap(false, true) {
		r.end(nil)
	}
}

// execute is the run itself, on a worker.
func (r *run) execute() {
	if !r.decided.CompareAndSwap(false, true) {
		return
	}
	if r.confirmed != nil && r.mayBegin() {
		r.host.wantsStart(r)
		select {
		case <-r.confirmed:
		case <-r.ctx.Done():
		}
	}
	if !r.mayBegin() {
		r.end(nil)
		return
	}
	r.mu.Lock()
	r.began = time.Now()
	r.mu.Unlock()
	r.call()
}

// mayBegin stays false once it is.
func (r *run) mayBegin() bool {
	tooLate := r.graced && r.row.rules.Grace > 0 && r.row.rules.policy().TooLate(r.claimed.AtLeast(time.Now()).Sub(r.Scheduled))
	return !tooLate && !r.host.stopping.Load() && !r.host.isCutOff() && r.ctx.Err() == nil && !r.lapsed()
}

func (r *run) call() {
	ctx := jobstate.WithInfo(r.ctx, r.info)
	if r.row.rules.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.row.rules.Timeout)
		defer cancel()
	}
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover()
		r.conclude(jobstate.Result{Kind: jobstate.Failed, Err: &loop.PanicError{Value: value, Stack: debug.Stack()}})
		if value != nil {
			panic(value) // for the loop to count, and to log with its stack or hand to its panic handler
		}
	}()
	err := r.handler(ctx, r.Run)
	var exceeded time.Duration
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		exceeded = r.row.rules.Timeout
	}
	result := jobstate.ResultOf(err, exceeded) // calls the error's methods, which may panic too
	returned = true
	r.conclude(result)
}

// conclude ends a run whose handler was called.
func (r *run) conclude(result jobstate.Result) {
	r.ended = time.Now()
	defer r.end(&result) // after the log, which is then complete when Shutdown returns
	switch {
	case r.host.isCutOff():
		result = jobstate.Result{Kind: jobstate.HandedOver}
	case r.lapsed():
		result = jobstate.Result{Kind: jobstate.Lost}
	case result.Failed():
		r.message = errorText(result.Err)
		r.host.log.Error("tickloop: a job failed", append(r.attrs(), slog.Any("error", result.Err))...)
	}
}

func (r *run) end(result *jobstate.Result) {
	r.result = result
	r.over.Store(true)
	r.cancel(nil)
	r.host.hasEnded(r)
}
