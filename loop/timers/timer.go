package timers

import (
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// A Timer is a single event, like a [time.Timer]. Make one with [NewTimer] or [AfterFunc], and do
// not copy it.
type Timer struct {
	// C receives the time at which the timer expired. It is nil for a timer from AfterFunc.
	C <-chan time.Time

	// One of these two is set: a timer is kept either by the engine or by the runtime.
	callback *callbackTimer
	std      *time.Timer

	// request makes std punctual, and is made for the first short wait. It is an object of its own,
	// because package wakeup may hold on to it after the timer has been dropped.
	request atomic.Pointer[wakeup.Request]
}

// NewTimer returns a timer that sends the time on C once d has passed, as [time.NewTimer] does.
func NewTimer(d time.Duration) *Timer {
	std := time.NewTimer(d)
	t := &Timer{C: std.C, std: std}
	if isShort(d) {
		t.wakeAfter(d)
	}
	return t
}

// Reset makes t expire d from now, and reports whether it was pending, as [time.Timer.Reset] does.
func (t *Timer) Reset(d time.Duration) bool {
	switch {
	case t.callback != nil:
		return t.callback.reset(d)
	case t.std == nil:
		panic("timers: Reset called on uninitialized Timer")
	case isShort(d):
		pending := t.std.Reset(d)
		t.wakeAfter(d)
		return pending
	}
	t.cancelWakeup()
	return t.std.Reset(d)
}

// Stop keeps t from firing, and reports whether it was pending, as [time.Timer.Stop] does.
// It does not wait for a callback that has started.
func (t *Timer) Stop() bool {
	switch {
	case t.callback != nil:
		return t.callback.timer.Stop()
	case t.std == nil:
		panic("timers: Stop called on uninitialized Timer")
	}
	t.cancelWakeup()
	return t.std.Stop()
}

func (t *Timer) wakeAfter(d time.Duration) {
	if t.request.Load() == nil {
		t.request.CompareAndSwap(nil, new(wakeup.Request))
	}
	t.request.Load().After(d)
}

func (t *Timer) cancelWakeup() {
	if r := t.request.Load(); r != nil {
		r.Cancel()
	}
}
