package engine

import (
	"log/slog"
	"sync/atomic"
	"time"
)

// stallThreshold is how long the reactor must be held up for that to count as a stall.
const stallThreshold = 500 * time.Millisecond

// stallWatch warns while an inline callback blocks the reactor. Its Go timer runs only while inline
// callbacks do, and for one threshold after, so it wakes no idle process.
type stallWatch struct {
	since    atomic.Int64 // one more than when the reactor began running inline callbacks, or 0
	armed    atomic.Bool  // the Go timer is set
	counted  atomic.Int64 // the value of since for the last stall that was counted
	count    atomic.Uint64
	warnings Throttle
}

// woke counts a wake-up that came very late, as one does after the process was stopped.
func (w *stallWatch) woke(late time.Duration) {
	if late >= stallThreshold {
		w.count.Add(1)
	}
}

// enter records that the reactor begins to run inline callbacks, and leave that it has finished.
func (w *stallWatch) enter(e *Engine, now int64) {
	w.since.Store(now + 1)
	if !w.armed.Load() && !w.armed.Swap(true) {
		w.checkAfter(e, stallThreshold)
	}
}

func (w *stallWatch) leave() { w.since.Store(0) }

func (w *stallWatch) checkAfter(e *Engine, d time.Duration) { time.AfterFunc(d, func() { w.check(e) }) }

// check warns if the reactor has been in inline callbacks for too long. It clears armed and then
// reads since, while enter sets since and then reads armed. So if they race, one of them sets the timer.
func (w *stallWatch) check(e *Engine) {
	w.armed.Store(false)
	since := w.since.Load()
	if since == 0 || e.ctx.Err() != nil || w.armed.Swap(true) {
		return
	}
	stalled := time.Duration(e.Now() - (since - 1))
	if stalled < stallThreshold {
		w.checkAfter(e, stallThreshold-stalled)
		return
	}
	if w.counted.Swap(since) != since {
		w.count.Add(1)
	}
	e.Warn(&w.warnings, "tickloop: an inline callback is blocking the reactor, every timer is waiting",
		slog.String("callback", describeRunning(e.Inline)), slog.Duration("for", stalled))
	// In a bubble, a repeating timer would turn a test's deadlock into a hang.
	if e.Fake() {
		w.armed.Store(false)
	} else {
		w.checkAfter(e, stallThreshold)
	}
}
