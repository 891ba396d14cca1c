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

// alarm holds the time of the reactor's next wake-up, and decides which goroutine is the reactor.
// Any goroutine can bring the wake-up forward.
//
// The reactor must not sleep through a timer that is armed while it is going to sleep. Each side
// writes first and reads second:
//
//	caller    writes its shard's nextCheck, then reads alarm.at (in wakeBy)
//	reactor   writes alarm.at (in prepareSleep), then reads each nextCheck (in plan)
//
// Atomics are sequentially consistent, so at least one side sees the other's write. Either the
// reactor's plan covers the timer, or the caller lowers alarm.at itself. Until the next wake-up,
// alarm.at is only ever lowered, under mu, so neither side undoes the other's change.
type alarm struct {
	engine *Engine
	poller poller.Poller
	at     yieldsync.Int64 // the next wake-up, Never, or awake
	ended  chan struct{}   // closed once closed is set and nobody is the reactor

	mu       yieldsync.Mutex // guards the rest, and serialises poller.Arm
	active   bool            // some goroutine is the reactor; if not, the poller is armed for at
	shared   bool            // at is later than the first deadline, to serve more timers
	closed   bool
	setAt    int64       // when the poller was last armed
	retry    *time.Timer // brings a second wake-up: see retryDelay
	retrySet bool

	armFailures Throttle
}

// awake is the value of alarm.at while the reactor works. It is earlier than any deadline, so
// callers leave the alarm alone. The reactor will see their timers before it sleeps.
const awake = math.MinInt64

// retryDelay is how long after a wake-up a second one is set while processors are contended.
//
// Beside goroutines that only compute, the scheduler runs its timers about every 20 ms, and only
// the goroutine of the last one runs at once. If that is another timer's, ours waits behind all the
// computing goroutines, for hundreds of milliseconds. The second wake-up comes in a later round.
const retryDelay = 25 * time.Millisecond

func (a *alarm) init(e *Engine, p poller.Poller) {
	a.engine, a.poller, a.ended = e, p, make(chan struct{})
	a.at.Store(deadline.Never)
	a.retry = yieldsync.AfterFunc(time.Hour, e.serve) // made once, so that setting it allocates nothing
	a.retry.Stop()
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
		a.shared = false
		if !a.active {
			a.armPoller()
		}
	}
}

// wakeup describes the wake-up that made a goroutine the reactor.
type wakeup struct {
	at     int64 // the earliest time at which the reactor could have run
	shared bool
}

// acquire makes the caller the reactor, if no goroutine is and the wake-up is due. With resuming,
// the wake-up need not be due.
func (a *alarm) acquire(resuming bool) (woke wakeup, ok bool) {
	a.mu.Lock()
	ok = !a.active && !a.closed && (resuming || a.isDue())
	if ok {
		a.active = true
		woke = wakeup{at: max(a.at.Load(), a.setAt), shared: a.shared}
	}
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

// spin busy-waits until the wake-up's exact time.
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
	a.stopRetry()
	if when == deadline.Never || a.closed {
		a.poller.Disarm()
		return
	}
	a.setAt = e.Now()
	delay := time.Duration(max(when-a.setAt, 0))
	if e.pool.Contended() && delay < math.MaxInt64-retryDelay {
		a.retry.Reset(delay + retryDelay)
		a.retrySet = true
	}
	if err := a.poller.Arm(delay-e.config.Spin, !a.shared); err != nil {
		e.Warn(&a.armFailures, "tickloop: arming a timerfd failed, timers are less precise", slog.Any("error", err))
	}
}

func (a *alarm) stopRetry() {
	if a.retrySet {
		a.retry.Stop()
		a.retrySet = false
	}
}

func (a *alarm) close() error {
	a.mu.Lock()
	a.closed = true
	a.stopRetry()
	if !a.active {
		close(a.ended)
	}
	a.mu.Unlock()
	return a.poller.Close()
}
