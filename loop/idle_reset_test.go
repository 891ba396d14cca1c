package loop

import (
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// Timeouts that are equal or near take Reset's path without the lock, and the others leave it.
func TestIdleBoundsAfterResetsToSimilarTimeouts(t *testing.T) {
	for seed := range uint64(scaled(40) + 4) {
		inFakeTime(t, func(t *testing.T, open opener) {
			l := open()
			var wg sync.WaitGroup
			for n := range 1 + seed%4*5 {
				wg.Go(func() { resetAtRandom(t, l, rand.New(rand.NewPCG(seed, n))) })
			}
			wg.Wait()
		})
	}
}

func resetAtRandom(t *testing.T, l *Loop, r *rand.Rand) {
	timeout := time.Second
	p := newIdleProbe(l, timeout)
	for range 3 {
		for range r.IntN(12) {
			time.Sleep(time.Duration(r.Int64N(int64(timeout))) >> r.IntN(8))
			if spread := []float64{0, 0.1, 0.3, 0.9}[r.IntN(4)]; spread > 0 {
				timeout = time.Duration(float64(time.Second) * (1 + spread*(2*r.Float64()-1)))
			}
			stopped := r.IntN(8) == 0 && p.Stop()
			if pending := p.Reset(timeout); pending == stopped {
				t.Errorf("Reset reported %t; stopped before it: %t", pending, stopped)
			}
		}
		last := time.Now()
		time.Sleep(2 * timeout)
		if n := len(p.fires); n != 1 {
			t.Errorf("timeout %v fired %d times, want once", timeout, n)
			return
		}
		if after := (<-p.fires).Sub(last); after < timeout || after > timeout+timeout/16 {
			t.Errorf("timeout %v expired %v after the last Reset", timeout, after)
		}
		if p.Reset(timeout) {
			t.Error("Reset after the callback reported true")
		}
	}
	p.Stop()
}

func TestIdleResetReportsFalseHoweverTheLastArmingEnded(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *Loop, *idleProbe){
		"Stop":       func(_ *testing.T, _ *Loop, p *idleProbe) { p.Stop() },
		"Reset(0)":   func(_ *testing.T, _ *Loop, p *idleProbe) { p.Reset(0) },
		"StopWait":   func(t *testing.T, _ *Loop, p *idleProbe) { _, _ = p.StopWait(t.Context()) },
		"the expiry": func(*testing.T, *Loop, *idleProbe) { pass(time.Minute) },
		"Close":      func(_ *testing.T, l *Loop, _ *idleProbe) { _ = l.Close() },
		"Close, and a Reset": func(_ *testing.T, l *Loop, p *idleProbe) {
			_ = l.Close()
			p.Reset(time.Second)
		},
	} {
		inFakeTime(t, func(t *testing.T, open opener) {
			l := open()
			p := newIdleProbe(l, time.Second)
			end(t, l, p)
			if p.Reset(time.Second) {
				t.Errorf("Reset after %s reported true", name)
			}
		})
	}
}

func TestIdleResetAcrossTheLongestTimeoutThatNeedsNoLock(t *testing.T) {
	const week = 7 * 24 * time.Hour
	for _, timeouts := range [][2]time.Duration{{week * 3 / 4, week}, {week, week * 3 / 4}} {
		inFakeTime(t, func(t *testing.T, open opener) {
			p := newIdleProbe(open(), timeouts[0])
			p.Reset(timeouts[1])
			pass(week / 2)
			last := time.Now()
			p.Touch()
			pass(2 * week)
			p.wantFired(t, last, timeouts[1])
		})
	}
}

func TestIdleTickSlowsAfterAResetToAMuchLongerTimeout(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		newIdleProbe(l, time.Second).Reset(time.Hour)
		wantTickSlowsToSuitAnHour(t, l)
	})
}

func TestIdleInABubbleOnAnOutsideLoopPanicsWithNoLockHeld(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		for _, timeout := range []time.Duration{time.Second, 30 * 24 * time.Hour} {
			idle := open().IdleFunc(0, doNothing)
			synctest.Test(t, func(t *testing.T) {
				defer func() {
					if message, _ := recover().(string); !strings.Contains(message, "made outside") {
						t.Errorf("the panic was %q", message)
					}
				}()
				idle.Reset(timeout)
			})
			stopped := make(chan bool)
			go func() { stopped <- idle.Stop() }()
			receive(t, "Stop to return", stopped)
		}
	})
}

// A tick is at least a nanosecond, which is too coarse for the very shortest timeouts.
func TestIdleBoundsHoldBelowAMillisecond(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		for timeout := 50 * time.Nanosecond; timeout < time.Millisecond; timeout += timeout / 2 {
			p := newIdleProbe(l, timeout)
			pass(timeout / 3)
			p.Touch()
			touched := time.Now()
			pass(3 * timeout)
			p.wantFired(t, touched, timeout)
		}
	})
}
