package timers

import (
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// A Timer is a single event, like a [time.Timer]. Make one with [NewTimer] or [AfterFunc], and do
// not copy it.
type Timer struct {
	// A timer from AfterFunc is kept by the engine, which needs this field to be the first.
	timer engine.Timer
	f     func()
	// Any other timer is kept by the runtime.
	runtime *runtimeTimer

	// C receives the time at which the timer expired. It is nil for a timer from AfterFunc.
	C <-chan time.Time
}

// A runtimeTimer is a timer of package time, and the wake-up that makes it punctual. It is apart
// from Timer so that a timer from AfterFunc fits in 64 bytes.
type runtimeTimer struct {
	std *time.Timer
	// request is made for the first short wait. It is an object of its own, because package wakeup
	// may hold on to it after the timer has been dropped.
	request atomic.Pointer[wakeup.Request]
}

// wrap returns a Timer for std, in one allocation.
func wrap(std *time.Timer) *Timer {
	both := new(struct {
		outer Timer
		inner runtimeTimer
	})
	both.outer.C, both.outer.runtime, both.inner.std = std.C, &both.inner, std
	return &both.outer
}

// NewTimer returns a timer that sends the time on C once d has passed, as [time.NewTimer] does.
func NewTimer(d time.Duration) *Timer {
	t := wrap(time.NewTimer(d))
	if isShort(d) {
		t.runtime.wakeAfter(d)
	}
	return t
}

// Reset makes t expire d from now, and reports whether it was pending, as [time.Timer.Reset] does.
func (t *Timer) Reset(d time.Duration) bool {
	if t.runtime == nil {
		t.mustBeCallback("Reset")
		return t.resetCallback(d)
	}
	pending := t.runtime.std.Reset(d)
	if isShort(d) {
		t.runtime.wakeAfter(d)
	} else {
		t.runtime.cancelWakeup()
	}
	return pending
}

// Stop keeps t from firing, and reports whether it was pending, as [time.Timer.Stop] does.
// It does not wait for a callback that has started.
func (t *Timer) Stop() bool {
	if t.runtime == nil {
		t.mustBeCallback("Stop")
		return t.timer.Stop()
	}
	t.runtime.cancelWakeup()
	return t.runtime.std.Stop()
}

func (t *Timer) mustBeCallback(method string) {
	if !t.timer.Bound() {
		panic("timers: " + method + " called on uninitialized Timer")
	}
}

func (t *runtimeTimer) wakeAfter(d time.Duration) {
	if t.request.Load() == nil {
		t.request.CompareAndSwap(nil, new(wakeup.Request))
	}
	t.request.Load().After(d)
}

func (t *runtimeTimer) cancelWakeup() {
	if r := t.request.Load(); r != nil {
		r.Cancel()
	}
}
