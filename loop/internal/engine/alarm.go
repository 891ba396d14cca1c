package engine

import (
	"log/slog"
	"math"
	"runtime"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/poller"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// alarm is when the reactor wakes, and which goroutine is the reactor. Any goroutine can bring the
// wake-up forward.
//
// No timer is slept through. A caller publishes its shard's next check and then reads at (wakeBy);
// the reactor writes at (prepareSleep) and then reads what is published (plan). Atomics are
// sequentially consistent, so either the reactor's plan covers the timer, or the caller sees that
// the reactor is past prepareSleep and lowers at itself. From prepareSleep to the next wake-up, at
// is only lowered, under mu, so neither undoes the other.
type alarm struct {
	engine *Engine
	poller poller.Poller
	at     yieldsync.Int64
	ended  chan struct{} // closed once closed is set and nobody is the reactor

	mu     yieldsync.Mutex // guards the rest, and serialises poller.Arm
	active bool            // some goroutine is the reactor; if not, the poller is armed for at
	shared bool            // at is later than the first deadline, to serve more timers
	closed bool
	setAt  int64 // when the poller was last armed

	armFailures Throttle
}

// awake, in alarm.at, is earlier than any deadline: the reactor will plan again before it sleeps.
const awake = math.MinInt64

func (a *alarm) init(e *Engine, p poller.Poller) {
	a.engine, a.poller, a.ended = e, p, make(chan struct{})
	a.at.Store(deadline.Never)
}

// after reports whether the reactor might sleep past when.
func (a *alarm) after(when int64) bool { return a.at.Load() > when }

// wakeBy makes the reactor check the shards no later than when.
func (a *alarm) wakeBy(when int64) {
	if !a.after(when) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.after(when) {
		a.at.Store(when)
		if a.shared = false; !a.active {
			a.armPoller()
		}
	}
}

// wakeup is the one that the reactor woke for.
type wakeup struct {
	at     int64 // from when the reactor could have run
	shared bool
}

// acquire makes the caller the reactor, if nobody is and the wake-up is due. With resuming, it need
// not be due.
func (a *alarm) acquire(resuming bool) (woke wakeup, ok bool) {
	a.mu.Lock()
	ok = !a.active && !a.closed && (resuming || a.isDue())
	a.active, woke = a.active || ok, wakeup{max(a.at.Load(), a.setAt), a.shared}
	a.mu.Unlock()
	if !ok {
		return wakeup{}, false
	}
	if !resuming {
		a.spin()
	}
	a.cancelSleep()
	return woke, true
}

// isDue reports whether the wake-up is near enough to spin for the rest.
func (a *alarm) isDue() bool {
	at := a.at.Load()
	return at != deadline.Never && time.Duration(at-a.engine.Now())-a.poller.MaxEarly() <= a.engine.config.Spin
}

func (a *alarm) spin() {
	e := a.engine
	alone := e.config.Spin > 0 && runtime.GOMAXPROCS(0) == 1
	for e.Now() < a.at.Load() && e.ctx.Err() == nil {
		if alone {
			runtime.Gosched() // or nothing else would run
		}
	}
}

// prepareSleep begins going to sleep. The reactor must plan after it, and then call release.
func (a *alarm) prepareSleep() { a.at.Store(deadline.Never) }

// cancelSleep undoes prepareSleep.
func (a *alarm) cancelSleep() { a.at.Store(awake) }

// release sets the wake-up for the reactor's plan, or for an earlier time that a caller has asked
// for. From then on the caller is no longer the reactor.
func (a *alarm) release(plan deadline.Plan) {
	a.mu.Lock()
	defer a.mu.Unlock()
	when := min(plan.Best, a.at.Load())
	a.at.Store(when)
	a.active, a.shared = false, when > plan.First
	a.armPoller()
	if a.closed {
		close(a.ended)
	}
}

func (a *alarm) armPoller() {
	e, when := a.engine, a.at.Load()
	if when == deadline.Never || a.closed {
		a.poller.Disarm()
		return
	}
	a.setAt = e.Now()
	if err := a.poller.Arm(time.Duration(max(when-a.setAt, 0))-e.config.Spin, !a.shared); err != nil {
		e.Warn(&a.armFailures, "tickloop: arming a timerfd failed, timers are less precise", slog.Any("error", err))
	}
}

func (a *alarm) close() error {
	a.mu.Lock()
	if a.closed = true; !a.active {
		close(a.ended)
	}
	a.mu.Unlock()
	return a.poller.Close()
}
