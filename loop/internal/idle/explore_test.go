//go:build yieldpoints

package idle

import (
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// timeout is short enough that no tick is late enough for the pool to count as contended.
const timeout = 3200 * time.Microsecond

var period = Period(timeout)

// runOut lets time pass until n has fired.
func runOut(o *yieldsync.Order, f fixture, n *noted) {
	for end := f.now() + 2*timeout; n.timeout.Pending() && f.now() < end; {
		o.Do(func() { o.Pass(period) })
	}
}

// toucher notes when the last Touch began that ended with the timeout still pending.
type toucher struct {
	f    fixture
	n    *noted
	last time.Duration
}

func (c *toucher) touch() {
	began := c.f.now()
	c.n.timeout.Touch()
	if c.n.timeout.Pending() {
		c.last = max(c.last, began)
	}
}

func (c *toucher) check(t *testing.T, o *yieldsync.Order) {
	latest := c.f.now() + timeout + timeout/16 + period // runOut adds the period
	runOut(o, c.f, c.n)
	if fired := c.n.fired; len(fired) != 1 || fired[0] < c.last+timeout || fired[0] > latest {
		t.Errorf("fired at %v, want once from %v to %v", fired, c.last+timeout, latest)
	}
}

// The tick is called by hand, so that the reactor's own steps use up none of the bound.
func TestEveryOrderOfTouchAndTheTick(t *testing.T) {
	yieldsync.Explore(t, 3, func(t *testing.T, o *yieldsync.Order) {
		f := newFixture(t)
		defer f.close()
		c := &toucher{f: f, n: f.bind(f.Inline)}
		c.n.timeout.Reset(timeout)
		touch := func() {
			began := f.now()
			c.n.timeout.Touch()
			c.last = max(c.last, began)
		}
		o.Race(f.clock.onTick, func() { o.Pass(period / 2); touch() })
		if end := time.Duration(c.n.timeout.touched.Load().end.Load()); end < c.last {
			t.Errorf("a Touch at %v counts from %v", c.last, end)
		}
	})
}

// A Touch that is slow from one epoch into the next must not undo a later one.
func TestEveryOrderOfTwoTouchesAcrossATick(t *testing.T) {
	yieldsync.Explore(t, 1, func(t *testing.T, o *yieldsync.Order) {
		f := newFixture(t)
		defer f.close()
		c := &toucher{f: f, n: f.bind(f.Inline)}
		c.n.timeout.Reset(timeout)
		o.Race(c.touch, func() {
			f.clock.onTick()
			o.Pass(3 * period)
			c.touch()
		})
		c.check(t, o)
	})
}

func TestEveryOrderOfTouchExpiryAndStart(t *testing.T) {
	for _, inline := range []bool{false, true} {
		yieldsync.Explore(t, 1, func(t *testing.T, o *yieldsync.Order) {
			f := newFixture(t)
			defer f.close()
			q := f.Worker
			if inline {
				q = f.Inline
			}
			c := &toucher{f: f, n: f.bind(q)}
			c.n.timeout.Reset(timeout)
			when, _ := c.n.timeout.Deadline()
			o.Pass(time.Duration(when))
			o.Race(c.touch)
			c.check(t, o)
		})
	}
}

// The tick finds that the shortest timeout has gone, and searches while others are armed.
func TestEveryOrderOfArmingAndTheSearchForTheShortest(t *testing.T) {
	for name, c := range map[string]struct{ gone, stays, a, b time.Duration }{
		"the clock would stop":      {gone: timeout, a: timeout, b: 2 * timeout},
		"the clock would slow down": {gone: timeout, stays: time.Hour, a: 2 * timeout, b: 4 * timeout},
		"the clock speeds up":       {gone: 4 * timeout, a: timeout, b: 2 * timeout},
		"there is no search":        {stays: 4 * timeout, a: timeout, b: 2 * timeout},
	} {
		explore := func(t *testing.T, arm func(*Timeout, time.Duration) bool) {
			yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
				f := newFixture(t)
				defer f.close()
				gone, a, b := f.bind(f.Worker), f.bind(f.System), f.bind(f.Inline)
				f.bind(f.Worker).timeout.Reset(c.stays)
				gone.timeout.Reset(c.gone)
				gone.timeout.Stop()
				o.Race(f.clock.onTick, func() { arm(&a.timeout, c.a) }, func() { arm(&b.timeout, c.b) })
				when, pending := f.clock.tick.Deadline()
				if want := Period(c.a); f.period() == 0 || f.period() > want || !pending || time.Duration(when) > want {
					t.Errorf("the period is %v, want %v; the tick is pending: %v, for %v", f.period(), want, pending, time.Duration(when))
				}
			})
		}
		t.Run(name+"/Reset", func(t *testing.T) { explore(t, (*Timeout).Reset) })
		t.Run(name+"/Restart", func(t *testing.T) { explore(t, (*Timeout).Restart) })
	}
}

func TestEveryOrderOfResetStopAndFiringKeepsTheCensus(t *testing.T) {
	yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
		f := newFixture(t)
		defer f.close()
		n := f.bind(f.Worker)
		n.timeout.Reset(timeout)
		n.timeout.timer.Enqueue(0)
		ended := 0
		count := func(wasPending bool) {
			if wasPending {
				ended++
			}
		}
		o.Race(func() { count(n.timeout.Stop()) }, func() { count(n.timeout.Reset(timeout)) })
		var pending int32
		if n.timeout.Pending() {
			pending++
		}
		ended += len(n.fired)
		if ended+int(pending) != 2 || f.counted() != pending {
			t.Errorf("of 2 armings %d have ended and %d are pending; %d are counted", ended, pending, f.counted())
		}
	})
}

// Whether or not Restart takes the lock, it ends the arming before it or finds that ended.
func TestEveryOrderOfRestartAndTheEndOfAnArming(t *testing.T) {
	for name, c := range map[string]struct {
		next time.Duration
		end  func(*testing.T, *Timeout) bool // nil lets it expire
	}{
		"expiry, same timeout":   {timeout, nil},
		"expiry, longer timeout": {timeout * 3 / 2, nil},
		"Stop":                   {timeout * 3 / 2, func(_ *testing.T, t *Timeout) bool { return t.Stop() }},
		"StopWait": {timeout, func(test *testing.T, t *Timeout) bool {
			stopped, _ := t.StopWait(test.Context())
			return stopped
		}},
	} {
		t.Run(name, func(t *testing.T) {
			yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
				f := newFixture(t)
				defer f.close()
				n := f.bind(f.Inline)
				n.timeout.Restart(timeout)
				var (
					began             time.Duration
					replaced, stopped bool
				)
				restart := func() { began = f.now(); replaced = n.timeout.Restart(c.next) }
				if c.end == nil {
					when, _ := n.timeout.Deadline()
					o.Pass(time.Duration(when))
					o.Race(restart)
				} else {
					o.Race(restart, func() { stopped = c.end(t, &n.timeout) })
				}
				runOut(o, f, n)
				ended := len(n.fired)
				for _, did := range []bool{replaced, stopped} {
					if did {
						ended++
					}
				}
				if ended != 2 || len(n.fired) > 0 && n.fired[len(n.fired)-1] < began+c.next {
					t.Errorf("Restart at %v reported %t, and the stop %t; fired at %v", began, replaced, stopped, n.fired)
				}
			})
		})
	}
}
