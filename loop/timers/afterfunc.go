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
	kind    engine.Kind[Timer]

	// These are one instant. They let one time.Now both detect a bubble and serve as the reading.
	base        time.Time
	baseReading engine.Reading
}

func startCallbacks() {
	config := engine.DefaultConfig()
	config.Resident, config.Workers = true, pool.MaxLimit
	e, _ := engine.New(config) // a resident engine on Auto has no way to fail
	c := &callbacks
	// A worker only starts the goroutine, as the runtime does. So there is no worker limit,
	// nothing recovers a panic, and a callback that is still running can be started again.
	c.kind = engine.NewKind(e, engine.Behavior[Timer]{Fire: func(t *Timer) { go t.f() }})
	c.queue, c.base, c.baseReading = e.Worker, e.Base(), engine.Reading(-e.At(0))
	e.Start()
}

// AfterFunc calls f in a goroutine of its own once d has passed, as [time.AfterFunc] does.
func AfterFunc(d time.Duration, f func()) *Timer {
	c, t := &callbacks, &Timer{f: f}
	now := time.Now()
	if !gotime.HasMonotonic(now) { // as in a synctest bubble
		return &newRuntimeTimer(time.AfterFunc(d, f)).Timer
	}
	c.started.Do(startCallbacks)
	// The first call's reading is older than the engine.
	c.kind.Start(t, c.queue, c.baseReading+engine.Reading(max(now.Sub(c.base), 0)), d)
	return t
}

func (t *Timer) resetCallback(d time.Duration) bool {
	now := t.callback.Now()
	if now < 0 {
		// The caller is in a bubble and t is not. A time.Timer would then never fire either.
		return t.callback.Stop()
	}
	return t.callback.Arm(engine.After(now, d), now)
}
