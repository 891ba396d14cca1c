package loop

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/idle"
)

// idleProbe is an embedded Idle that notes when it fires.
type idleProbe struct {
	Idle
	fires chan time.Time
}

func newIdleProbe(l *Loop, timeout time.Duration, opts ...TimerOption) *idleProbe {
	p := &idleProbe{fires: make(chan time.Time, 8)}
	p.Init(l, p, opts...)
	p.Reset(timeout)
	return p
}

func (p *idleProbe) OnIdle(*Idle) { p.fires <- time.Now() }

func (p *idleProbe) wantQuiet(t *testing.T) {
	t.Helper()
	if n := len(p.fires); n != 0 {
		t.Fatalf("fired %d times, want none", n)
	}
}

// wantFired checks for exactly one expiry, within the promised bounds.
func (p *idleProbe) wantFired(t *testing.T, touched time.Time, timeout time.Duration) {
	t.Helper()
	if n := len(p.fires); n != 1 {
		t.Fatalf("timeout %v fired %d times, want once", timeout, n)
	}
	wantIdleBounds(t, (<-p.fires).Sub(touched), timeout)
}

func wantIdleBounds(t *testing.T, after, timeout time.Duration) {
	t.Helper()
	if after < timeout || after > timeout+timeout/16 {
		t.Fatalf("expired %v after the last activity, want %v to %v", after, timeout, timeout+timeout/16)
	}
}

// occupyOnlyWorker blocks a loop made with WithWorkers(1) until release is called.
func occupyOnlyWorker(t *testing.T, l *Loop) (release func()) {
	t.Helper()
	started, gate := make(chan struct{}), make(chan struct{})
	l.AfterFunc(0, func() { close(started); <-gate })
	receive(t, "the worker to start", started)
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return release
}

func TestIdleBoundsWithMixedTimeouts(t *testing.T) {
	for seed := range uint64(max(scaled(3), 1)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				l := open()
				var wg sync.WaitGroup
				for n := range uint64(200) {
					wg.Go(func() { touchAtRandom(t, l, rand.New(rand.NewPCG(seed, n))) })
				}
				wg.Wait()
			})
		})
	}
}

// touchAtRandom starts at a random time, so that the shortest timeout keeps changing.
func touchAtRandom(t *testing.T, l *Loop, r *rand.Rand) {
	upTo := func(d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }
	pick := func() time.Duration { return time.Millisecond + upTo(time.Millisecond<<r.IntN(15)) }
	time.Sleep(upTo(20 * time.Second))
	timeout := pick()
	p := newIdleProbe(l, timeout, TimerOption{inline: r.IntN(2) == 0})
	for range r.IntN(8) {
		if r.IntN(4) == 0 {
			time.Sleep(timeout - 1)
		} else {
			time.Sleep(upTo(timeout))
		}
		if r.IntN(5) > 0 {
			p.Touch()
			continue
		}
		timeout = pick()
		if !p.Reset(timeout) {
			t.Error("Reset before the timeout reported false")
		}
	}
	time.Sleep(timeout - 1)
	early := len(p.fires)
	time.Sleep(timeout/16 + 2)
	onTime := len(p.fires)
	time.Sleep(2 * timeout)
	if early != 0 || onTime != 1 || len(p.fires) != 1 {
		t.Errorf("timeout %v: %d fires before it, %d by a sixteenth after, %d in all; want 0, 1, 1",
			timeout, early, onTime, len(p.fires))
	}
}

func TestIdleIsNeverEarlyInRealTime(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		var wg sync.WaitGroup
		for n := range 40 {
			wg.Go(func() {
				timeout := time.Duration(10+n) * time.Millisecond
				last := time.Now()
				p := newIdleProbe(l, timeout)
				for range n {
					time.Sleep(time.Millisecond)
					now := time.Now()
					p.Touch()
					if p.timeout.Pending() { // else a slow machine has let it expire before this Touch
						last = now
					}
				}
				if after := (<-p.fires).Sub(last); after < timeout {
					t.Errorf("timeout %v fired after %v", timeout, after)
				}
			})
		}
		wg.Wait()
	})
}

func TestTouchCountsFromTheCallWhileTheReactorIsStalled(t *testing.T) {
	const timeout = 100 * time.Millisecond
	for _, touchAt := range []time.Duration{50 * time.Millisecond, 150 * time.Millisecond, 199 * time.Millisecond} {
		inFakeTime(t, func(t *testing.T, open opener) {
			l := open()
			p := newIdleProbe(l, timeout)
			l.AfterFunc(0, func() { time.Sleep(200 * time.Millisecond) }, Inline())
			pass(touchAt)
			p.Touch()
			pass(timeout - 1)
			p.wantQuiet(t)
			pass(200*time.Millisecond - touchAt + timeout/16 + 1) // late by no more than the stall
			if len(p.fires) != 1 {
				t.Errorf("touched at %v: fired %d times, want once", touchAt, len(p.fires))
			}
		})
	}
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		stalled, resume := make(chan struct{}), make(chan struct{})
		l.AfterFunc(0, func() { close(stalled); <-resume }, Inline())
		receive(t, "the stall", stalled)
		p := newIdleProbe(l, timeout)
		time.Sleep(timeout + timeout/2)
		touched := time.Now()
		p.Touch()
		close(resume)
		if after := receive(t, "the expiry", p.fires).Sub(touched); after < timeout {
			t.Errorf("fired %v after the Touch, want at least %v", after, timeout)
		}
	})
}

func TestTouchPutsOffAQueuedCallback(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open(WithWorkers(1), new(logBook).option())
		release := occupyOnlyWorker(t, l)
		p := newIdleProbe(l, time.Second)
		pass(2 * time.Second)
		if queued := l.Stats().Queued; queued != 1 {
			t.Fatalf("Queued = %d, want 1", queued)
		}
		touched := time.Now()
		p.Touch()
		release()
		pass(time.Minute)
		p.wantFired(t, touched, time.Second)
	})
}

func TestTouchNeverArms(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		start := time.Now()
		fired, stopped, unarmed := newIdleProbe(l, time.Second), newIdleProbe(l, time.Second), newIdleProbe(l, 0)
		if !stopped.Stop() || stopped.Stop() {
			t.Error("want Stop true, then false")
		}
		pass(time.Minute)
		fired.wantFired(t, start, time.Second)
		for _, p := range []*idleProbe{fired, stopped, unarmed} {
			p.Touch()
			pass(time.Minute)
			p.wantQuiet(t)

			start = time.Now()
			if p.Reset(time.Second) {
				t.Error("Reset of an unarmed Idle reported true")
			}
			pass(time.Minute)
			p.wantFired(t, start, time.Second)
		}
	})
}

func TestIdleTimeoutsThatNeverFire(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		for _, timeout := range []time.Duration{0, -1, math.MinInt64, math.MaxInt64} {
			l.IdleFunc(timeout, func() { t.Errorf("IdleFunc(%v) fired", timeout) }).Touch()
			p := newIdleProbe(l, time.Second)
			if !p.Reset(timeout) {
				t.Errorf("Reset(%v) of a pending Idle reported false", timeout)
			}
			p.Touch()
			start, near := time.Now(), newIdleProbe(l, time.Second)
			pass(24 * time.Hour)
			p.wantQuiet(t)
			near.wantFired(t, start, time.Second)
		}
	})
}

func TestIdleWakeups(t *testing.T) {
	const shortest = time.Second
	for count, limit := range map[int]uint64{1: 32, 300: 32, 5000: 32, scaled(20_000): 32} {
		inFakeTime(t, func(t *testing.T, open opener) {
			l := open()
			r := rand.New(rand.NewPCG(1, 2))
			probes := make([]*idleProbe, count)
			for n := range probes {
				probes[n] = newIdleProbe(l, shortest+time.Duration(n%3)*777*time.Millisecond)
			}
			const spans, steps = 10, 50
			before := l.Stats().Wakeups
			for step := range spans * steps {
				pass(shortest / steps)
				for n, p := range probes {
					if (n+step)%(steps-1) == 0 || r.IntN(steps) == 0 {
						p.Touch()
					}
				}
			}
			stats := l.Stats()
			if got := stats.Wakeups - before; got > limit*spans || stats.Fired != 0 {
				t.Errorf("%d idles: %d wake-ups in %d timeouts and %d fires, want at most %d each and none",
					count, got, spans, stats.Fired, limit)
			}

			for _, p := range probes[count/2:] {
				p.Stop()
			}
			pass(10 * shortest)
			before = l.Stats().Wakeups
			pass(time.Hour)
			if stats := l.Stats(); stats.Wakeups != before || stats.Pending != 0 || stats.Fired != uint64(count/2) {
				t.Errorf("%d idles, all stopped or fired: %d more wake-ups, %d pending, %d fired",
					count, stats.Wakeups-before, stats.Pending, stats.Fired)
			}
		})
	}
}

func TestIdleTickSlowsWhenTheShortestTimeoutGoes(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		newIdleProbe(l, time.Hour)
		newIdleProbe(l, time.Second)
		wantTickSlowsToSuitAnHour(t, l)
	})
}

func wantTickSlowsToSuitAnHour(t *testing.T, l *Loop) {
	t.Helper()
	pass(2 * time.Second)
	before := l.Stats().Wakeups
	pass(30 * time.Minute)
	if got := l.Stats().Wakeups - before; got > 16 {
		t.Errorf("%d wake-ups in half a timeout, want at most 16", got)
	}
}

func TestIdleAllocatesNothing(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		p := newIdleProbe(l, time.Hour)
		for name, op := range map[string]func(){
			"Touch":                p.Touch,
			"Touch in a new epoch": func() { p.timeout.Forget(); p.Touch() },
			"Reset":                func() { p.Reset(time.Hour) },
			"Stop, Init and Reset": func() { p.Stop(); p.Init(l, p); p.Reset(time.Hour) },
		} {
			if allocs := testing.AllocsPerRun(1000, op); allocs != 0 {
				t.Errorf("%s: %v allocations", name, allocs)
			}
		}
	})
}

func TestIdleStopWaitThenReuse(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		var runs atomic.Int32
		var i *Idle
		i = l.IdleFunc(0, func() {
			time.Sleep(time.Minute)
			i.Reset(time.Second)
			runs.Add(1)
		})
		i.Reset(time.Second)
		pass(2 * time.Second)
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := i.StopWait(short); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("StopWait with a short context: %v", err)
		}
		if stopped, err := i.StopWait(t.Context()); !stopped || err != nil || runs.Load() != 1 {
			t.Fatalf("StopWait = %v, %v after %d runs; want true, nil after 1", stopped, err, runs.Load())
		}
		*i = Idle{}
		pass(time.Minute)
		before := l.Stats().Wakeups
		pass(time.Hour)
		if got := l.Stats().Wakeups - before; got != 0 || runs.Load() != 1 {
			t.Errorf("after StopWait: %d wake-ups, %d runs", got, runs.Load())
		}

		p := &idleProbe{fires: make(chan time.Time, 8)}
		i.Init(l, p)
		start := time.Now()
		i.Reset(time.Second)
		pass(time.Minute)
		p.wantFired(t, start, time.Second)
	})
}

func TestIdleMovesFromAClosedLoopToAnother(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		old := open()
		p := newIdleProbe(old, time.Second)
		p.Touch()
		if err := old.Close(); err != nil {
			t.Fatal(err)
		}
		if p.Reset(time.Second) {
			t.Error("Reset on a closed loop reported true")
		}
		pass(time.Minute)
		p.wantQuiet(t)

		p.Init(open(), p)
		p.Reset(time.Second)
		pass(time.Second / 2)
		touched := time.Now()
		p.Touch()
		pass(time.Minute)
		p.wantFired(t, touched, time.Second)
	})
}

func TestIdleMisuse(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		var zero Idle
		zero.Touch()
		if stopped, err := zero.StopWait(t.Context()); stopped || err != nil || zero.Stop() {
			t.Error("stopping a zero Idle should do nothing")
		}
		p := newIdleProbe(l, time.Hour)
		for want, misuse := range map[string]func(){
			"call Init first":         func() { zero.Reset(time.Second) },
			"call StopWait first":     func() { p.Init(l, p) },
			"nil function":            func() { l.IdleFunc(time.Second, nil) },
			"nil Loop or IdleHandler": func() { zero.Init(l, nil) },
			"nil net.Conn":            func() { l.IdleConn(nil, time.Second) },
			"nil net.Listener":        func() { l.IdleListener(nil, time.Second) },
		} {
			func() {
				defer func() {
					if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
						t.Errorf("panic %q, want one that says %q", got, want)
					}
				}()
				misuse()
			}()
		}
	})
}

func TestIdleEachArmingEndsOnceUnderContention(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		var armed, ended atomic.Int64
		i := l.IdleFunc(0, func() { ended.Add(1) })
		var wg sync.WaitGroup
		for seed := range uint64(4) {
			wg.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				for range 5000 {
					i.Touch()
					if r.IntN(3) > 0 {
						armed.Add(1)
						if i.Reset(time.Duration(1 + r.IntN(20_000))) {
							ended.Add(1)
						}
					} else if i.Stop() {
						ended.Add(1)
					}
				}
			})
		}
		wg.Wait()
		eventually(t, "the last arming to end", func() bool { return ended.Load() == armed.Load() })
		eventually(t, "the tick to stop", func() bool { return !l.idleClock.Ticking() })
	})
}

func TestIdleBoundHoldsWhenThePeriodChangesAfterATouch(t *testing.T) {
	const timeout = 8192 * time.Millisecond
	period := idle.Period(timeout)
	// A timeout shorter by about this much puts one of the new ticks just before p's deadline.
	for hair := 29 * time.Millisecond; hair < 32*time.Millisecond; hair += 500 * time.Microsecond {
		inFakeTime(t, func(t *testing.T, open opener) {
			l := open()
			p := newIdleProbe(l, timeout)
			pass(period)
			p.Touch()
			touched := time.Now()
			pass(period)
			l.IdleFunc(timeout-hair, func() {}).Touch()
			pass(2 * timeout)
			p.wantFired(t, touched, timeout)
		})
	}
}

func TestIdleDeadlineDoesNotSlipAPeriodForALateTick(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const timeout, lateness = 8 * time.Second, time.Millisecond
		l, period := open(), idle.Period(timeout)
		p := newIdleProbe(l, timeout)
		l.AfterFunc(period-lateness, func() { time.Sleep(2 * lateness) }, Inline())
		pass(period)
		p.Touch()
		touched := time.Now()
		pass(2 * timeout)
		if after := receive(t, "the timeout", p.fires).Sub(touched); after < timeout || after > timeout+period/2 {
			t.Errorf("expired %v after a touch just before a tick", after)
		}
	})
}
