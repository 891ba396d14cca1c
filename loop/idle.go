package loop

import (
	"context"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/idle"
)

// IdleHandler receives the expiry of an embedded [Idle].
type IdleHandler interface{ OnIdle(i *Idle) }

func (f funcHandler) OnIdle(*Idle) { f() }

// Idle is a timeout that activity keeps putting off. Its callback runs once, no sooner than the
// timeout after the last Touch or Reset, and at most a sixteenth of the timeout later than a
// [Timer] would. A Touch or Reset while the loop is stalled may count from the end of the stall.
// In all else it behaves as a Timer does.
//
// Get one from [Loop.IdleFunc], or embed one and call Init.
type Idle struct {
	timeout idle.Timeout // must stay first
	handler IdleHandler
}

func (i *Idle) core() *idle.Timeout { return &i.timeout }
func (i *Idle) fire()               { i.handler.OnIdle(i) }

func (i *Idle) name() string { return handlerName(i.handler) }

// IdleFunc calls f on a worker once timeout passes without a Touch. With a timeout of zero or
// less it stays unarmed until Reset.
func (l *Loop) IdleFunc(timeout time.Duration, f func(), opts ...TimerOption) *Idle {
	if f == nil {
		panic("loop: IdleFunc with a nil function")
	}
	i := new(Idle)
	i.Init(l, funcHandler(f), opts...)
	i.Reset(timeout)
	return i
}

// Init prepares an Idle that is embedded in another value. It stays unarmed until Reset.
// Init panics if the Idle is pending or its callback is running.
func (i *Idle) Init(l *Loop, h IdleHandler, opts ...TimerOption) {
	if l == nil || h == nil {
		panic("loop: Idle.Init with a nil Loop or IdleHandler")
	}
	i.bind(l, l.queueFor(opts), h)
}

func (i *Idle) bind(l *Loop, q *engine.Queue, h IdleHandler) {
	l.idles.Bind(i, q)
	i.handler = h
}

// Touch records activity. It takes no lock, reads no clock and allocates nothing. It never arms
// an Idle that has fired or been stopped.
func (i *Idle) Touch() { i.timeout.Touch() }

// Reset arms the Idle anew with this timeout, and reports whether it was pending. A timeout of
// zero or less disarms it. With much the same timeout as before, it usually takes no lock.
func (i *Idle) Reset(timeout time.Duration) bool { return i.timeout.Restart(timeout) }

// Stop disarms the Idle, and reports whether that kept its callback from running.
func (i *Idle) Stop() bool { return i.timeout.Stop() }

// StopWait is Stop, and also waits for a running callback, as [Timer.StopWait] does.
func (i *Idle) StopWait(ctx context.Context) (stopped bool, err error) {
	return i.timeout.StopWait(ctx)
}
