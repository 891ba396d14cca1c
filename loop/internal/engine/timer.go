package engine

import (
	"context"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// Timer is the engine's part of a timer: its deadline and its state. It is the first field of its
// owner, and a Kind binds it. Its methods are safe from any goroutine, and keep the promises that
// loop.Timer documents.
type Timer struct {
	entry deadline.Entry // must stay first; guarded by shard.mu
	shard *shard
}

// Engine returns the timer's engine. It panics if the timer is not bound.
func (t *Timer) Engine() *Engine { return t.mustShard().engine }

// Now reads the clock of the timer's engine. It panics if the timer is not bound.
func (t *Timer) Now() int64 { return t.Engine().Now() }

// Bound reports whether a Kind has bound t.
func (t *Timer) Bound() bool { return t.shard != nil }

// Shard returns the shard of a bound timer.
func (t *Timer) Shard() Shard { return Shard{t.shard} }

// Shard identifies the lock of some timers.
type Shard struct{ s *shard }

// Number returns the shard's number within its queue.
func (s Shard) Number() int { return s.s.number }

// Lock takes the lock that Timer.Lock does.
func (s Shard) Lock() { s.s.mu.Lock() }

// Unlock undoes Lock.
func (s Shard) Unlock() { s.s.mu.Unlock() }

func (t *Timer) mustShard() *shard {
	if t.shard == nil {
		panic("loop: Reset on a zero timer; call Init first")
	}
	return t.shard
}

// Reset arms the timer to fire after d, and reports whether it was pending.
func (t *Timer) Reset(d time.Duration) bool {
	r := gotime.Read()
	now := t.Engine().At(r)
	return t.Arm(After(now, d), now)
}

// Arm is Reset for a deadline. now is a recent reading of the engine's clock.
func (t *Timer) Arm(when, now int64) bool {
	s := t.shard
	// A timer that is due already skips the reactor, unless it might overtake an earlier one.
	if when <= now && s.queue.onWorkers() && s.nextCheck.Load() > now && !s.engine.pool.AtLimit() {
		return t.Enqueue(when)
	}
	if t.entry.Extend(when) {
		return true
	}
	s.mu.Lock()
	return s.armAndUnlock(t, when, now)
}

// Enqueue hands a timer of the Worker or Job queue to the workers at once, without a pass of the
// reactor, and reports whether it was pending. Its lateness counts from due, which has passed.
func (t *Timer) Enqueue(due int64) bool {
	s := t.shard // the timer may have run, and been reused, by the time enqueue returns
	wasPending := s.enqueue(t, due)
	s.engine.pool.Wake()
	return wasPending
}

// Deadline returns the deadline last set, and whether the timer is pending.
func (t *Timer) Deadline() (when int64, pending bool) {
	l := t.Lock()
	defer l.Unlock()
	return t.entry.When(), l.Pending()
}

// Stop disarms the timer, and reports whether it was pending.
func (t *Timer) Stop() bool { return t.shard != nil && t.shard.stop(t) }

// StopWait is Stop, and also waits for a running callback or for the end of ctx.
func (t *Timer) StopWait(ctx context.Context) (stopped bool, err error) {
	s := t.shard
	if s == nil {
		return false, nil
	}
	stopped, w := s.stopOrAddWaiter(t)
	if w == nil {
		return stopped, nil
	}
	if err := await(ctx, w.done); err != nil && s.removeWaiter(t, w) {
		return w.stopped, err
	}
	return w.stopped, nil
}

// Locked is a timer whose shard is locked. It lets a client change state of its own in one step
// with the timer's. No other timer may be locked meanwhile, except one of the Internal queue.
type Locked struct{ t *Timer }

// Lock locks the shard of a bound timer.
func (t *Timer) Lock() Locked {
	t.shard.mu.Lock()
	return Locked{t}
}

// Unlock unlocks the shard.
func (l Locked) Unlock() { l.t.shard.mu.Unlock() }

// Pending reports whether the timer is armed and its callback has not started.
func (l Locked) Pending() bool { return l.t.shard.isPending(l.t) }

// Closed reports whether the timer's queue is closed, so that it cannot be armed.
func (l Locked) Closed() bool { return l.t.shard.closed }

// Stop is Timer.Stop.
func (l Locked) Stop() bool { return l.t.shard.stopLocked(l.t) }

// ArmAndUnlock is Timer.Arm, and then Unlock.
func (l Locked) ArmAndUnlock(when, now int64) bool { return l.t.shard.armAndUnlock(l.t, when, now) }

// DeadlineLocked returns the deadline last set, for Behavior.Postpone.
func (t *Timer) DeadlineLocked() int64 { return t.entry.When() }
