package timers

import (
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/pool"
)

// callbacks is the engine that keeps the timers of AfterFunc. It is not the default loop's, where
// someone's inline callback could hold them up.
var callbacks struct {
	started sync.Once
	queue   *engine.Queue
	kind    engine.Kind[callbackTimer]
	origin  gotime.Reading // when the engine's clock showed zero
}

func startCallbacks() {
	config := engine.DefaultConfig()
	config.Budgeted, config.Workers = true, pool.MaxLimit
	e, _ := engine.New(config) // a budgeted engine opens nothing, so it cannot fail
	c := &callbacks
	// A worker only starts the goroutine, as the runtime does. So nothing recovers a panic, and a
	// callback that is still running can be started again.
	c.kind = engine.NewKind(e, engine.Behavior[callbackTimer]{Fire: func(t *callbackTimer) { go t.f() }})
	c.queue, c.origin = e.Worker, gotime.Reading(-e.At(0))
	e.Start()
}

// A callbackTimer is a timer that the engine keeps.
type callbackTimer struct {
	timer  engine.Timer // must stay first
	f      func()
	handle Timer // what AfterFunc returns; it is a field to save an allocation
}

// AfterFunc calls f in a goroutine of its own once d has passed, as [time.AfterFunc] does.
func AfterFunc(d time.Duration, f func()) *Timer {
	now, isReal := gotime.ReadReal()
	if !isReal { // as in a synctest bubble
		return &Timer{std: time.AfterFunc(d, f)}
	}
	c, t := &callbacks, &callbackTimer{f: f}
	t.handle.callback = t
	c.started.Do(startCallbacks)
	// The first call reads the clock before the engine exists.
	c.kind.Start(t, c.queue, max(now, c.origin), d)
	return &t.handle
}

func (t *callbackTimer) reset(d time.Duration) bool {
	now := t.timer.Now()
	if now < 0 {
		// The caller is in a bubble and t is not. A time.Timer would then never fire either.
		return t.timer.Stop()
	}
	return t.timer.Arm(engine.After(now, d), now)
}
