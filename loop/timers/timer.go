package timers

import (
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// A Timer is a single event, like a [time.Timer]. Make one with [NewTimer] or [AfterFunc].
type Timer struct {
	// A timer from AfterFunc uses these two, outside a bubble.
	callback engine.Timer // must stay first
	f        func()

	// C receives the time at which the timer expired. It is nil for a timer from AfterFunc.
	C <-chan time.Time

	// Any other is the runtime's.
	std *time.Timer
	// request is made for the first short wait. It is an object of its own, since the process
	// holds on to it.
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
	if t.std == nil {
		return t.resetCallback(d)
	}
	pending := t.std.Reset(d)
	if isShort(d) {
		t.wakeAfter(d)
	} else if r := t.request.Load(); r != nil {
		r.Cancel()
	}
	return pending
}

// Stop keeps t from firing, and reports whether it was pending, as [time.Timer.Stop] does.
// It does not wait for a callback that has started.
func (t *Timer) Stop() bool {
	if t.std == nil {
		return t.stopCallback()
	}
	if r := t.request.Load(); r != nil {
		r.Cancel()
	}
	return t.std.Stop()
}

func (t *Timer) wakeAfter(d time.Duration) {
	if now, ok := wakeup.Now(); ok {
		if t.request.Load() == nil {
			t.request.CompareAndSwap(nil, new(wakeup.Request))
		}
		t.request.Load().At(now, d)
	}
}
