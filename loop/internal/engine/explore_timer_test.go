//go:build yieldpoints

package engine

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// watched is a timer that checks its promises against the calls made on it.
type watched struct {
	t     *testing.T
	o     *yieldsync.Order
	e     fixture
	timer *funcTimer

	live           []*arming // those that no later call is known to have ended
	armed, ended   int
	starts         uint64
	running, block bool
	then           func() // what the next callback does
	closing        bool
	closed         bool
}

type arming struct {
	when     int64
	returned bool
}

func watch(t *testing.T, o *yieldsync.Order, e fixture, q *Queue) *watched {
	w := &watched{t: t, o: o, e: e}
	w.timer = e.timer(q, 0, w.fire)
	return w
}

// checkStart checks a callback that has started since the last call. One starts when it is taken,
// which is some steps before its first statement.
func (w *watched) checkStart() {
	var starts uint64
	for _, count := range w.timer.shard.lateness.Counts {
		starts += count
	}
	if starts == w.starts {
		return
	}
	w.starts = starts
	switch {
	case w.closed:
		w.t.Error("a callback started after Close")
	case !slices.ContainsFunc(w.live, func(a *arming) bool { return a.when <= w.e.Now() }):
		w.t.Errorf("fired at %d, early or after it was stopped", w.e.Now())
	}
}

func (w *watched) fire() {
	w.checkStart()
	if w.running {
		w.t.Error("two callbacks overlap")
	}
	w.ended++
	w.running = true
	w.o.Until(func() bool { return !w.block })
	if then := w.then; then != nil {
		w.then = nil
		then()
	}
	w.running = false
}

// supersede makes a call that ends every arming made before it.
func (w *watched) supersede(call func() (wasPending bool)) {
	before := slices.DeleteFunc(slices.Clone(w.live), func(a *arming) bool { return !a.returned })
	if call() {
		w.ended++
	}
	w.checkStart()
	w.live = slices.DeleteFunc(w.live, func(a *arming) bool { return slices.Contains(before, a) })
}

func (w *watched) reset(d time.Duration) func() {
	return func() {
		a := &arming{when: w.e.Now() + int64(d)}
		w.live = append(w.live, a)
		w.armed++
		w.supersede(func() bool { return w.timer.Reset(d) })
		a.returned = true
	}
}

func (w *watched) stop() { w.supersede(w.timer.Stop) }

// stopWait checks what holds if only the callback arms the timer meanwhile.
func (w *watched) stopWait(ctx context.Context) func() {
	return func() {
		w.supersede(func() bool {
			stopped, err := w.timer.StopWait(ctx)
			if err != nil && ctx.Err() == nil {
				w.t.Errorf("StopWait: %v", err)
			}
			if _, pending := w.timer.Deadline(); err == nil && (pending || w.running) {
				w.t.Errorf("after StopWait, pending: %v, running: %v", pending, w.running)
			}
			return stopped
		})
	}
}

func (w *watched) unblock() { w.block = false }

func (w *watched) pass(d time.Duration) func() { return func() { w.o.Pass(d) } }

func (w *watched) shutdown() {
	w.closing = true
	w.e.Refuse(func() {})
	w.checkStart()
	w.closed = true
	if err := w.e.Wait(context.Background()); err != nil || w.running {
		w.t.Errorf("Wait returned %v, with a callback running: %v", err, w.running)
	}
}

// finish lets time pass, and checks that each arming ends once and on time.
func (w *watched) finish() {
	w.o.Do(w.unblock)
	for range 6 {
		_, pending := w.timer.Deadline()
		if pending && (w.closed || !slices.ContainsFunc(w.live, func(a *arming) bool { return a.when > w.e.Now() })) {
			w.t.Errorf("still pending at %d", w.e.Now())
		}
		if !pending {
			break
		}
		w.o.Do(w.pass(time.Millisecond))
	}
	if w.ended > w.armed || w.ended < w.armed && !w.closing {
		w.t.Errorf("%d armings ended %d times", w.armed, w.ended)
	}
	if s := w.e.Stats(); s.Pending != 0 || s.Queued != 0 || s.Running != 0 || s.Workers != 0 {
		w.t.Errorf("left with %+v", s)
	}
	w.e.close()
}

// inEveryState races the given calls from each state of a timer. A callback that is running
// blocks until unblock.
func inEveryState(t *testing.T, bound int, calls func(w *watched) []func()) {
	run := func(w *watched) { w.block = true; w.o.Do(w.reset(0)) }
	for _, state := range []struct {
		name  string
		reach func(w *watched)
	}{
		{"unarmed", func(*watched) {}},
		{"waiting", func(w *watched) { w.reset(ms)() }},
		{"extendable", func(w *watched) { w.reset(ms)(); w.reset(ms)() }},
		{"expired", func(w *watched) { w.reset(ms)(); w.o.Pass(ms) }},
		{"due", func(w *watched) { w.reset(0)() }},
		{"running", run},
		{"running and waiting", func(w *watched) { run(w); w.reset(ms)() }},
		{"running and due", func(w *watched) { run(w); w.reset(0)() }},
		{"deferred", func(w *watched) { run(w); w.o.Do(w.reset(0)) }},
	} {
		t.Run(state.name, func(t *testing.T) {
			bound := bound
			if state.name == "expired" {
				bound = 1 // the whole of the reactor's work is in the race
			}
			yieldsync.Explore(t, bound, func(t *testing.T, o *yieldsync.Order) {
				e := newFixture(t)
				w := watch(t, o, e, e.Worker)
				state.reach(w)
				o.Race(calls(w)...)
				w.finish()
			})
		})
	}
}

func TestEveryOrderOfResetStopAndExpiry(t *testing.T) {
	inEveryState(t, 2, func(w *watched) []func() { return []func(){w.pass(ms), w.unblock, w.reset(ms), w.stop} })
}

func TestEveryOrderOfTwoZeroDelaysAndTheWorkers(t *testing.T) {
	inEveryState(t, 2, func(w *watched) []func() { return []func(){w.reset(0), w.unblock, w.reset(0)} })
}

func TestEveryOrderOfStopWaitAndACallbackThatRearms(t *testing.T) {
	inEveryState(t, 2, func(w *watched) []func() {
		w.then = w.reset(0)
		return []func(){w.stopWait(context.Background()), w.unblock, w.pass(ms)}
	})
}

func TestEveryOrderOfTwoStopWaitsOfWhichOneGivesUp(t *testing.T) {
	inEveryState(t, 2, func(w *watched) []func() {
		ctx, cancel := context.WithCancel(context.Background())
		return []func(){w.stopWait(ctx), w.stopWait(context.Background()), cancel, w.unblock}
	})
}

func TestEveryOrderOfShutdownResetAndExpiry(t *testing.T) {
	inEveryState(t, 1, func(w *watched) []func() { return []func(){w.pass(ms), w.reset(0), w.shutdown, w.unblock} })
}

func TestEveryOrderOfShutdownAndTwoStopWaits(t *testing.T) {
	inEveryState(t, 1, func(w *watched) []func() {
		stopWait := w.stopWait(context.Background())
		return []func(){stopWait, stopWait, w.shutdown, w.unblock}
	})
}

func TestEveryOrderOfALockFreeResetAndTheStore(t *testing.T) {
	for name, rival := range map[string]func(w *watched) func(){
		"Stop":           func(w *watched) func() { return w.stop },
		"Shutdown":       func(w *watched) func() { return w.shutdown },
		"a zero Reset":   func(w *watched) func() { return w.reset(0) },
		"a sooner Reset": func(w *watched) func() { return w.reset(ms / 4) },
		"the same Reset": func(w *watched) func() { return w.reset(ms) },
		"a later Reset":  func(w *watched) func() { return w.reset(4 * ms) },
	} {
		t.Run(name, func(t *testing.T) {
			yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
				e := newFixture(t, func(c *Config) { c.Backend = Wheel })
				w := watch(t, o, e, e.Inline)
				w.reset(ms)()
				w.reset(ms)()
				if !w.timer.entry.Extend(int64(ms)) {
					t.Error("the timer cannot be extended")
				}
				o.Race(w.reset(3*ms), rival(w), w.pass(ms))
				w.finish()
			})
		})
	}
}
