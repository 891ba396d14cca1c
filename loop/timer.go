package loop

import (
	"context"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// Handler receives a timer's expiries. The argument tells apart timers that share a handler.
type Handler interface{ OnTimer(t *Timer) }

type funcHandler func()

func (f funcHandler) OnTimer(*Timer) { f() }

// TimerOption configures a [Timer] or an [Idle].
type TimerOption struct{ inline bool }

// Inline runs the callback on the reactor, in deadline order, with no hand-off to a worker.
// Every other timer waits for it: a short lock is fine, waiting is not.
func Inline() TimerOption { return TimerOption{inline: true} }

// Timer calls a function once for each time it is armed, and never early. It counts elapsed
// time, so it ignores steps of the wall clock and, except on Windows, time in suspend.
//
// Each arming ends in exactly one way: the callback runs; Stop, StopWait or Reset reports true;
// or the loop closes. A timer is pending until its callback starts. If it expires while that
// callback is still running, it runs again afterwards.
//
// Get one from [Loop.AfterFunc], or embed one and call Init. Methods other than Init are safe
// from any goroutine. A Timer must not be copied. After StopWait succeeds it may be zeroed,
// pooled, or given to Init again.
type Timer struct {
	timer   engine.Timer // must stay first; holds an atomic, so go vet reports copies
	handler Handler
}

func (t *Timer) fire() { t.handler.OnTimer(t) }

func (t *Timer) name() string { return handlerName(t.handler) }

// handlerName names a [Handler] or an [IdleHandler] by its function or its type.
func handlerName[H any](h H) string {
	if f, ok := any(h).(funcHandler); ok {
		return engine.FuncName(f)
	}
	return fmt.Sprintf("%T", h)
}

// AfterFunc calls f on a worker once d has passed. A delay of zero or less fires at once.
// On a closed loop the timer stays unarmed.
//
// Callbacks that are due at about the same time may share a goroutine, so one that calls
// [runtime.LockOSThread] should unlock before it returns. If it does not, the goroutine and its
// thread end with that burst of callbacks.
func (l *Loop) AfterFunc(d time.Duration, f func(), opts ...TimerOption) *Timer {
	if f == nil {
		panic("loop: AfterFunc with a nil function")
	}
	t := &Timer{handler: funcHandler(f)}
	l.timers.Start(t, l.queueFor(opts), gotime.Read(), d)
	return t
}

// Init prepares a timer that is embedded in another value. It stays unarmed until Reset.
// Init panics if the timer is pending or its callback is running.
func (t *Timer) Init(l *Loop, h Handler, opts ...TimerOption) {
	if l == nil || h == nil {
		panic("loop: Timer.Init with a nil Loop or Handler")
	}
	l.timers.Bind(t, l.queueFor(opts))
	t.handler = h
}

func (l *Loop) queueFor(opts []TimerOption) *engine.Queue {
	for _, opt := range opts {
		if opt.inline {
			return l.engine.Inline
		}
	}
	return l.engine.Worker
}

// Reset arms the timer to fire after d, and reports whether that replaced a pending arming.
// It does not wait for a running callback. It panics on a zero Timer.
func (t *Timer) Reset(d time.Duration) bool {
	reading := gotime.Read() // before t is touched, or reading the clock would wait for that cache miss
	now := t.timer.Engine().At(reading)
	return t.timer.Arm(engine.After(now, d), now)
}

// ResetAt is Reset(time.Until(when)), except that the zero time disarms, as on a net.Conn.
func (t *Timer) ResetAt(when time.Time) bool {
	if when.IsZero() {
		return t.Stop()
	}
	return t.timer.Arm(t.timer.Engine().Deadline(when))
}

// When returns the deadline, or the zero time if the timer is not pending.
func (t *Timer) When() time.Time {
	if t.timer.Bound() {
		if when, pending := t.timer.Deadline(); pending {
			return t.timer.Engine().Time(when)
		}
	}
	return time.Time{}
}

// Stop disarms the timer, and reports whether that kept a callback from running. It does not
// wait for one that has started.
func (t *Timer) Stop() bool { return t.timer.Stop() }

// StopWait is Stop, and also waits for a running callback. With a nil error the timer is unarmed
// and its callback is not running, even if that callback armed it again. If ctx ends first, the
// error is ctx's; the timer is disarmed, but the callback may yet arm it. Called from the
// timer's own callback it waits for itself, and so until ctx ends.
func (t *Timer) StopWait(ctx context.Context) (stopped bool, err error) {
	return t.timer.StopWait(ctx)
}
