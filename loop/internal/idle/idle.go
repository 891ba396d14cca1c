// Package idle is timeouts that activity puts off without a lock or a reading of the clock.
//
// A Timeout is a lazy timer of the engine. Touch only notes the current epoch of a shared Clock.
// When the timer seems about to fire, the engine asks for its true deadline, which counts from the
// end of that epoch.
package idle

import (
	"context"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Timeout is the first field of its owner, and a Kind binds it. It keeps the promises that
// loop.Idle documents.
type Timeout struct {
	timer   engine.Timer // must stay first
	touched yieldsync.Pointer[epoch]
	clock   *Clock
	ranged  yieldsync.Int64 // see rangedTimeout
	timeout time.Duration   // guarded by the timer's lock, like count
	count   *int32          // where census counts it, or nil
	census  *census
}

// Kind is a type that begins with a Timeout, registered with one clock.
type Kind[T any] struct {
	clock     *Clock
	timers    engine.Kind[T]
	timeoutOf func(*T) *Timeout
}

// NewKind registers a kind, before the engine starts. timeoutOf returns an owner's first field.
// fire and name are those of an engine.Behavior.
func NewKind[T any](c *Clock, timeoutOf func(*T) *Timeout, fire func(*T), name func(*T) string) Kind[T] {
	return Kind[T]{c, engine.NewKind(c.engine, engine.Behavior[T]{
		Fire: func(owner *T) {
			timeoutOf(owner).leaveClock()
			fire(owner)
		},
		Name:     name,
		Discard:  func(owner *T) { timeoutOf(owner).closeRange() },
		Postpone: func(owner *T, now int64) int64 { return timeoutOf(owner).trueDeadline(now) },
	}), timeoutOf}
}

// Bind prepares the owner's Timeout for the System, Inline or Worker queue.
// It panics if that is pending or running.
func (k Kind[T]) Bind(owner *T, q *engine.Queue) {
	t := k.timeoutOf(owner)
	t.leaveClock() // closing an engine disarms its timers without telling their clock
	k.timers.Bind(owner, q)
	t.clock, t.census = k.clock, k.clock.censusOf(q, t.timer.Shard())
	t.touched.Store(nil) // an epoch of another engine would be on another clock
}

// Touch records activity.
func (t *Timeout) Touch() { t.ifStale((*Timeout).enterEpoch) }

// ifStale calls f if t is bound, and has not been touched in this epoch. With a direct call in place of f,
// Touch is too large for the compiler to inline, and takes nearly twice as long.
func (t *Timeout) ifStale(f func(*Timeout)) {
	if t.clock != nil && t.touched.Load() != t.clock.epoch.Load() {
		f(t)
	}
}

func (t *Timeout) enterEpoch() {
	// Reading touched before the epoch means that a slow Touch never replaces a later epoch.
	for !t.touched.CompareAndSwap(t.touched.Load(), t.clock.epoch.Load()) {
	}
}

// Reset arms t anew, and reports whether it was pending. A timeout of zero or less disarms it.
func (t *Timeout) Reset(timeout time.Duration) bool { return t.Arm(timeout, timeout) }

// Arm makes t due after delay, or a positive timeout after a Touch if that is later.
func (t *Timeout) Arm(timeout, delay time.Duration) bool {
	if timeout <= 0 {
		return t.Stop()
	}
	now := t.timer.Now()
	when := engine.After(now, delay) // may panic, so not under the lock
	locked := t.timer.Lock()
	t.closeRange()
	t.recount(locked, timeout, classOf(timeout))
	return locked.ArmAndUnlock(t.clock.tickAfter(when), now)
}

// recount sets the timeout, and has the clock tick often enough for entered, which is at most its class.
func (t *Timeout) recount(locked engine.Locked, timeout time.Duration, entered class) {
	if locked.Closed() {
		return
	}
	t.uncount()
	t.timeout, t.count = timeout, t.census.counter(entered)
	*t.count++
	if entered < class(t.clock.shortest.Load()) { // only after counting: see Clock.onTick
		t.clock.tickFor(entered)
	}
}

// Stop disarms t, and reports whether it was pending.
func (t *Timeout) Stop() bool {
	if !t.timer.Bound() {
		return false
	}
	locked := t.timer.Lock()
	t.closeRange()
	stopped := locked.Stop()
	t.uncount()
	locked.Unlock()
	return stopped
}

// StopWait is Stop, and also waits for a running callback or for the end of ctx.
func (t *Timeout) StopWait(ctx context.Context) (stopped bool, err error) {
	defer t.leaveClock()
	return t.timer.StopWait(ctx)
}

// Deadline returns when t is next checked, and whether it is pending.
func (t *Timeout) Deadline() (when int64, pending bool) { return t.timer.Deadline() }

// Pending reports whether t is armed and its callback has not started.
func (t *Timeout) Pending() bool {
	_, pending := t.Deadline()
	return pending
}

// TouchedWithin reports whether the last Touch may have been less than d ago.
func (t *Timeout) TouchedWithin(d time.Duration) bool {
	touched := t.touched.Load()
	return touched != nil && t.timer.Now() < engine.After(touched.end.Load(), d)
}

// Forget erases the last Touch.
func (t *Timeout) Forget() { t.touched.Store(nil) }

// Engine returns the engine of a bound Timeout.
func (t *Timeout) Engine() *engine.Engine { return t.clock.engine }

// leaveClock lets the shared tick slow down or stop, unless t has been armed again.
func (t *Timeout) leaveClock() {
	if !t.timer.Bound() {
		return
	}
	locked := t.timer.Lock()
	defer locked.Unlock()
	if !locked.Pending() {
		t.closeRange()
		t.uncount()
	}
}

func (t *Timeout) uncount() {
	if t.count != nil {
		*t.count--
		t.count = nil
	}
}

// trueDeadline returns 0 if the last Touch does not put t off.
func (t *Timeout) trueDeadline(now int64) int64 {
	t.closeRange() // before reading touched
	touched := t.touched.Load()
	if touched == nil {
		return 0
	}
	end := touched.end.Load()
	if end == deadline.Never {
		end = now // the epoch is still open; this guess is checked again when it comes due
	}
	when := engine.After(end, t.timeout)
	if when <= t.timer.DeadlineLocked() {
		return 0
	}
	// After a change of period the next tick may be just too late for a touch early in the epoch.
	if latest := engine.After(engine.After(touched.start, t.timeout), t.timeout/16); latest >= when {
		return min(t.clock.tickAfter(when), latest)
	}
	return t.clock.tickAfter(when)
}
