package timers

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// A Timer is a single event, like a [time.Timer]. Make one with [NewTimer] or [AfterFunc], and do
// not copy it.
type Timer struct {
	// If callback is bound, the engine keeps the timer and calls f. If not, and f is set, the
	// Timer is the start of a runtimeTimer.
	callback engine.Timer // must stay first
	f        func()

	// C receives the time at which the timer expired. It is nil for a timer from AfterFunc.
	C <-chan time.Time
}

// A runtimeTimer is a Timer that the runtime keeps. With these fields in Timer itself, an AfterFunc
// would take 64 bytes and not 48, and about a tenth more time to start and stop.
type runtimeTimer struct {
	Timer // must stay first
	std   *time.Timer
	// request is made for the first short wait. It is an object of its own, since the process
	// holds on to it.
	request atomic.Pointer[wakeup.Request]
}

func newRuntimeTimer(std *time.Timer) *runtimeTimer {
	return &runtimeTimer{Timer: Timer{f: func() {}, C: std.C}, std: std}
}

// asRuntimeTimer is for a timer whose callback is not bound.
func (t *Timer) asRuntimeTimer(method string) *runtimeTimer {
	if t.f == nil {
		panic("timers: " + method + " called on uninitialized Timer")
	}
	return (*runtimeTimer)(unsafe.Pointer(t))
}

// NewTimer returns a timer that sends the time on C once d has passed, as [time.NewTimer] does.
func NewTimer(d time.Duration) *Timer {
	t := newRuntimeTimer(time.NewTimer(d))
	if isShort(d) {
		t.wakeAfter(d)
	}
	return &t.Timer
}

// Reset makes t expire d from now, and reports whether it was pending, as [time.Timer.Reset] does.
func (t *Timer) Reset(d time.Duration) bool {
	if t.callback.Bound() {
		return t.resetCallback(d)
	}
	rt := t.asRuntimeTimer("Reset")
	runtime.KeepAlive(cap(t.C)) // fetches the channel into the cache alongside the timer, not after it
	pending := rt.std.Reset(d)
	if isShort(d) {
		rt.wakeAfter(d)
	} else {
		rt.cancelWakeup()
	}
	return pending
}

// Stop keeps t from firing, and reports whether it was pending, as [time.Timer.Stop] does.
// It does not wait for a callback that has started.
func (t *Timer) Stop() bool {
	if t.callback.Bound() {
		return t.callback.Stop()
	}
	rt := t.asRuntimeTimer("Stop")
	rt.cancelWakeup()
	return rt.std.Stop()
}

func (t *runtimeTimer) wakeAfter(d time.Duration) {
	if now, ok := wakeup.Now(); ok {
		if t.request.Load() == nil {
			t.request.CompareAndSwap(nil, new(wakeup.Request))
		}
		t.request.Load().At(now, d)
	}
}

func (t *runtimeTimer) cancelWakeup() {
	if r := t.request.Load(); r != nil {
		r.Cancel()
	}
}
