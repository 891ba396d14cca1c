package expiry

import (
	"context"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// shutdown is a dispatcher's state during its loop's Shutdown.
//
// Timers no longer fire then, so no second firing comes when a call of expired blocks. Instead each
// goroutine that delivers starts an assistant before it calls expired, unless one is on its way.
type shutdown struct {
	cutoff            int64 // later deadlines are not delivered, so that Shutdown ends
	assistantStarting bool
}

// loopIsEnding reports whether the loop is shutting down or closed.
func (d *dispatcher[K, V]) loopIsEnding() bool {
	e := d.m.engine
	return e.Refusing() && (e.ShuttingDown().Err() != nil || e.Context().Err() != nil)
}

// shutdownIsWaiting reports whether the loop's Shutdown has begun, and has not given up.
func (d *dispatcher[K, V]) shutdownIsWaiting() bool {
	return d.m.engine.ShuttingDown().Err() != nil && d.m.engine.Context().Err() == nil
}

// run calls work with mu held, as a firing or an assistant. If expired panics or ends the goroutine
// during Shutdown, no timer will bring another, so run hands over to one.
func (d *dispatcher[K, V]) run(work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running++
	returned := false
	defer func() {
		d.running--
		if !returned && d.shutdownIsWaiting() {
			d.m.engine.HandOver(func() { d.run(d.finishForShutdown) })
		}
	}()
	work()
	returned = true
}

// watchForShutdown makes sure that delivery goes on if Shutdown begins while expired blocks.
func (d *dispatcher[K, V]) watchForShutdown() (stop func() bool) {
	return context.AfterFunc(d.m.engine.ShuttingDown(), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.running > 0 { // otherwise Shutdown may have returned
			d.startAssistant()
		}
	})
}

// finishForShutdown delivers the entries that are due, if Shutdown is waiting.
func (d *dispatcher[K, V]) finishForShutdown() {
	for d.shutdownIsWaiting() {
		cutoff := d.shutdownState().cutoff
		b := d.waitingBatch(gotime.Never)
		if b == nil {
			if d.earliest() > cutoff {
				return
			}
			b = d.newBatch(cutoff)
		}
		d.startAssistant()
		d.deliver(b, cutoff, false) // one entry, since the loop is ending
	}
}

func (d *dispatcher[K, V]) shutdownState() *shutdown {
	if d.shutdown == nil {
		d.shutdown = &shutdown{cutoff: d.m.engine.Now()}
	}
	return d.shutdown
}

func (d *dispatcher[K, V]) startAssistant() {
	state := d.shutdownState()
	if state.assistantStarting {
		return
	}
	state.assistantStarting = d.m.engine.Assist(func() {
		d.run(func() {
			state.assistantStarting = false
			d.finishForShutdown()
		})
	})
}
