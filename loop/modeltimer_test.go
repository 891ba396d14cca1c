package loop

import (
	"context"
	"errors"
	"testing/synctest"
	"time"
)

type modelTimer struct {
	modelCalls
	timer  *Timer
	inline bool

	pending  bool
	deadline time.Duration
	waiters  []*modelWaiter // calls of StopWait that have not returned, oldest first
}

type modelWaiter struct {
	giveUp  context.CancelFunc
	done    chan struct{}
	stopped bool
	err     error
}

func (m *modelTimer) options() []TimerOption {
	if m.inline {
		return []TimerOption{Inline()}
	}
	return nil
}

func (m *modelTimer) stop() (wasPending bool) {
	wasPending, m.pending = m.pending, false
	return wasPending
}

func (m *modelTimer) arm(w *modelWorld, d time.Duration) (wasPending bool) {
	wasPending, m.pending, m.deadline = m.pending, !w.closed, w.now+max(d, 0)
	return wasPending
}

// serve expects the oldest StopWait to return now.
func (m *modelTimer) serve(t *modelRun, wantErr error) {
	synctest.Wait()
	waiter := m.waiters[0]
	m.waiters = m.waiters[1:]
	agree(t, "whether StopWait has returned", hasEnded(waiter.done), true)
	agree(t, "StopWait", waiter.stopped, m.stop())
	if !errors.Is(waiter.err, wantErr) {
		t.Fatalf("StopWait returned %v, want %v", waiter.err, wantErr)
	}
}

func (m *modelTimer) check(t *modelRun, w *modelWorld, i int) {
	if m.pending && !m.running && m.deadline <= w.now {
		m.pending = false
		m.expect(m.deadline)
	}
	m.compare(t, "timer", i)
	when := m.timer.When()
	agree(t, "whether When is set", !when.IsZero(), m.pending)
	if m.pending {
		agree(t, "When", when.Sub(w.loop.engine.Base()), m.deadline)
	}
	for _, waiter := range m.waiters {
		agree(t, "whether StopWait has returned", hasEnded(waiter.done), false)
	}
}

func (w *modelWorld) timerActions() map[string]func(*modelRun) {
	on := func(act func(*modelRun, *modelTimer)) func(*modelRun) {
		return func(t *modelRun) { act(t, oneOf(t, "timer", w.timers)) }
	}
	return map[string]func(*modelRun){
		"AfterFunc": on(func(t *modelRun, m *modelTimer) {
			if m.pending || m.running {
				t.skipAction("the timer is in use")
			}
			d := drawSpan(t, "delay")
			m.timer = w.loop.AfterFunc(d, func() { m.call(w.elapsed()) }, m.options()...)
			m.arm(w, d)
		}),
		"Reset": on(func(t *modelRun, m *modelTimer) {
			d := drawSpan(t, "delay")
			agree(t, "Reset", m.timer.Reset(d), m.arm(w, d))
		}),
		// The second Reset moves the timer in place, so the third may need no lock.
		"Reset thrice": on(func(t *modelRun, m *modelTimer) {
			for range 3 {
				d := 1 + drawSpan(t, "delay")
				agree(t, "Reset", m.timer.Reset(d), m.arm(w, d))
			}
		}),
		"ResetAt": on(func(t *modelRun, m *modelTimer) {
			d := drawSpan(t, "delay") - time.Millisecond
			agree(t, "ResetAt", m.timer.ResetAt(time.Now().Add(d)), m.arm(w, d))
		}),
		"Stop": on(func(t *modelRun, m *modelTimer) {
			if t.drawBool("by the zero time") {
				agree(t, "ResetAt", m.timer.ResetAt(time.Time{}), m.stop())
			} else {
				agree(t, "Stop", m.timer.Stop(), m.stop())
			}
		}),
		"StopWait": on(func(t *modelRun, m *modelTimer) {
			ctx, giveUp := context.WithCancel(context.Background())
			waiter := &modelWaiter{giveUp: giveUp, done: make(chan struct{})}
			m.waiters = append(m.waiters, waiter)
			go func() {
				defer close(waiter.done)
				waiter.stopped, waiter.err = m.timer.StopWait(ctx)
			}()
			if !m.running {
				m.serve(t, nil)
			}
		}),
		"Give up a StopWait": on(func(t *modelRun, m *modelTimer) {
			if len(m.waiters) == 0 {
				t.skipAction("nothing waits")
			}
			m.waiters[0].giveUp()
			m.serve(t, context.Canceled)
		}),
		"Block or unblock a timer's next calls": on(func(_ *modelRun, m *modelTimer) {
			m.setBlocks(!m.blocks && !m.inline)
		}),
		"Release a timer's call": on(func(t *modelRun, m *modelTimer) {
			if !m.running {
				t.skipAction("it is not running")
			}
			m.release()
			for len(m.waiters) > 0 {
				m.serve(t, nil)
			}
			if m.pending && m.deadline <= w.now {
				m.pending = false
				m.expect(w.now)
			}
		}),
	}
}

// modelIdle predicts a window, where the others predict an instant.
type modelIdle struct {
	modelCalls
	idle *Idle

	pending          bool
	timeout, touched time.Duration
}

func (m *modelIdle) check(t *modelRun, w *modelWorld, i int) {
	earliest := m.touched + m.timeout
	latest := earliest + m.timeout/16
	for _, at := range m.takeCalls() {
		if !m.pending || at < earliest || at > latest {
			t.Fatalf("idle %d fired at %v; pending: %v, for %v to %v", i, at, m.pending, earliest, latest)
		}
		m.pending = false
	}
	if m.pending && w.now >= latest {
		t.Fatalf("idle %d has not fired at %v, want it by %v", i, w.now, latest)
	}
}

func (w *modelWorld) idleActions() map[string]func(*modelRun) {
	return map[string]func(*modelRun){
		"Idle.Reset": func(t *modelRun) {
			m := oneOf(t, "idle", w.idles)
			timeout := oneOf(t, "timeout", []time.Duration{time.Second, 333 * time.Millisecond, 7 * time.Second, 0, -1})
			agree(t, "Idle.Reset", m.idle.Reset(timeout), m.pending)
			m.pending, m.timeout, m.touched = timeout > 0 && !w.closed, timeout, w.now
		},
		"Idle.Touch": func(t *modelRun) {
			m := oneOf(t, "idle", w.idles)
			m.idle.Touch()
			m.touched = w.now
		},
		"Idle.Stop": func(t *modelRun) {
			m := oneOf(t, "idle", w.idles)
			if t.drawBool("wait") {
				stopped, err := m.idle.StopWait(context.Background())
				agree(t, "Idle.StopWait's error", err, nil)
				agree(t, "Idle.StopWait", stopped, m.pending)
			} else {
				agree(t, "Idle.Stop", m.idle.Stop(), m.pending)
			}
			m.pending = false
		},
	}
}
