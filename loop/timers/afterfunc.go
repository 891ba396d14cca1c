package timers

import (
	"sync"
	"time"
	"unsafe"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/pool"
)

// callbacks is the engine that keeps the timers of AfterFunc. It is not the default loop's, where
// someone's inline callback could hold them up.
var callbacks struct {
	started sync.Once
	queue   *engine.Queue
	kind    engine.Kind[engine.Timer]
	origin  engine.Reading // at which the engine's clock is zero
}

func startCallbacks() {
	config := engine.DefaultConfig()
	config.Resident, config.Workers = true, pool.MaxLimit
	e, _ := engine.New(config) // a resident engine on Auto has no way to fail
	c := &callbacks
	// A worker only starts the goroutine, as the runtime does. So there is no worker limit,
	// nothing recovers a panic, and a callback that is still running can be started again.
	c.kind = engine.NewKind(e, engine.Behavior[engine.Timer]{Fire: func(t *engine.Timer) { go ownerOf(t).f() }})
	c.queue, c.origin = e.Worker, engine.Reading(-e.At(0))
	e.Start()
}

// A callbackTimer is a Timer that the engine keeps.
type callbackTimer struct {
	Timer // must stay first
	timer engine.Timer
}

func ownerOf(t *engine.Timer) *callbackTimer {
	return (*callbackTimer)(unsafe.Add(unsafe.Pointer(t), -int(unsafe.Offsetof(callbackTimer{}.timer))))
}

// asCallbackTimer is for a timer that is no runtimeTimer.
func (t *Timer) asCallbackTimer(method string) *callbackTimer {
	if t.f == nil {
		panic("timers: " + method + " called on uninitialized Timer")
	}
	return (*callbackTimer)(unsafe.Pointer(t))
}

// AfterFunc calls f in a goroutine of its own once d has passed, as [time.AfterFunc] does.
func AfterFunc(d time.Duration, f func()) *Timer {
	c, t := &callbacks, &callbackTimer{Timer: Timer{f: f}}
	elapsed, monotonic := gotime.Elapsed()
	if !monotonic || f == nil { // as in a synctest bubble; a nil f would mark a zero Timer
		return &newRuntimeTimer(time.AfterFunc(d, f)).Timer
	}
	c.started.Do(startCallbacks)
	// The first call's reading is older than the engine.
	c.kind.Start(&t.timer, c.queue, max(engine.Reading(elapsed), c.origin), d)
	return &t.Timer
}

func (t *callbackTimer) reset(d time.Duration) bool {
	now := t.timer.Now()
	if now < 0 {
		// The caller is in a bubble and t is not. A time.Timer would then never fire either.
		return t.timer.Stop()
	}
	return t.timer.Arm(engine.After(now, d), now)
}
