package timers

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// A Timer is a single event, like a [time.Timer]. Make one with [NewTimer] or [AfterFunc], and do
// not copy it.
type Timer struct {
	_ [0]sync.Mutex // has go vet report a copy

	// C receives the time at which the timer expired. It is nil for a timer from AfterFunc.
	C <-chan time.Time

	// f says what the Timer is the start of: a runtimeTimer if it is keptByRuntime, or else a
	// callbackTimer. One type with the fields of both would be twice the size of the first and a
	// third larger than the second, and about a tenth slower to start and stop.
	f func()
}

// keptByRuntime is a mark, and is never called.
var keptByRuntime = func() {}

// A runtimeTimer is a Timer that the runtime keeps.
type runtimeTimer struct {
	Timer // must stay first
	std   *time.Timer
	// request is made for the first short wait. It is an object of its own, since the process
	// holds on to it.
	request atomic.Pointer[wakeup.Request]
}

func newRuntimeTimer(std *time.Timer) *runtimeTimer {
	return &runtimeTimer{Timer: Timer{C: std.C, f: keptByRuntime}, std: std}
}

// isRuntimeTimer compares the functions as the pointers that they are, which == does not allow.
func (t *Timer) isRuntimeTimer() bool {
	return *(*unsafe.Pointer)(unsafe.Pointer(&t.f)) == *(*unsafe.Pointer)(unsafe.Pointer(&keptByRuntime))
}

func (t *Timer) asRuntimeTimer() *runtimeTimer { return (*runtimeTimer)(unsafe.Pointer(t)) }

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
	if !t.isRuntimeTimer() {
		return t.asCallbackTimer("Reset").reset(d)
	}
	rt := t.asRuntimeTimer()
	if isShort(d) || rt.request.Load() != nil {
		return rt.resetWithWakeup(d)
	}
	return rt.std.Reset(d)
}

func (t *runtimeTimer) resetWithWakeup(d time.Duration) bool {
	pending := t.std.Reset(d)
	if isShort(d) {
		t.wakeAfter(d)
	} else {
		t.cancelWakeup()
	}
	return pending
}

// Stop keeps t from firing, and reports whether it was pending, as [time.Timer.Stop] does.
// It does not wait for a callback that has started.
func (t *Timer) Stop() bool {
	if !t.isRuntimeTimer() {
		return t.asCallbackTimer("Stop").timer.Stop()
	}
	rt := t.asRuntimeTimer()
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
