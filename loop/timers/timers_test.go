package timers_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/timers"
)

const patience = 30 * time.Second

// waits has every way to wait for d.
var waits = map[string]func(d time.Duration){
	"Sleep":    timers.Sleep,
	"After":    func(d time.Duration) { <-timers.After(d) },
	"NewTimer": func(d time.Duration) { <-timers.NewTimer(d).C },
	"Timer.Reset": func(d time.Duration) {
		t := timers.NewTimer(time.Hour)
		t.Reset(d)
		<-t.C
	},
	"AfterFunc": func(d time.Duration) {
		done := make(chan struct{})
		timers.AfterFunc(d, func() { close(done) })
		<-done
	},
	"AfterFunc.Reset": func(d time.Duration) {
		done := make(chan struct{})
		timers.AfterFunc(time.Hour, func() { close(done) }).Reset(d)
		<-done
	},
	"NewTicker": func(d time.Duration) {
		t := timers.NewTicker(d)
		defer t.Stop()
		<-t.C
	},
	"Ticker.Reset": func(d time.Duration) {
		t := timers.NewTicker(time.Hour)
		defer t.Stop()
		t.Reset(d)
		<-t.C
	},
}

func await(t *testing.T, c <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
}

func TestNeverEarly(t *testing.T) {
	t.Parallel()
	var group sync.WaitGroup
	for name, wait := range waits {
		group.Go(func() {
			rng := rand.New(rand.NewPCG(1, 2))
			for range 100 {
				d, start := time.Duration(1+rng.Int64N(1<<rng.IntN(21))), time.Now()
				wait(d)
				if time.Since(start) < d {
					t.Errorf("%s for %v ended early", name, d)
				}
			}
		})
	}
	group.Wait()
}

func TestABubbleHasItsOwnClockAndMayEndWithTimersPending(t *testing.T) {
	defer timers.AfterFunc(time.Hour, nil).Stop() // real timers are in use meanwhile
	synctest.Test(t, func(t *testing.T) {
		for name, wait := range waits {
			for _, d := range []time.Duration{time.Microsecond, time.Minute} {
				start := time.Now()
				wait(d)
				if time.Since(start) != d {
					t.Errorf("%s for %v took %v", name, d, time.Since(start))
				}
			}
		}
		timers.AfterFunc(time.Millisecond, func() { t.Error("a timer fired after the bubble's end") })
		timers.NewTimer(time.Millisecond)
		timers.Tick(time.Millisecond)
	})
}

func TestTimersFromOutsideABubbleCanBeResetAndStoppedInside(t *testing.T) {
	outside := []*timers.Timer{timers.AfterFunc(time.Hour, nil), timers.NewTimer(time.Hour)}
	synctest.Test(t, func(t *testing.T) {
		for _, timer := range outside {
			if !timer.Reset(time.Hour) {
				t.Error("the timer was not pending")
			}
			timer.Stop()
		}
	})
}

func TestDefaultLoopsInlineCallbackHoldsNothingUp(t *testing.T) {
	blocking, fired := make(chan struct{}), make(chan struct{})
	loop.Default().AfterFunc(0, func() { close(blocking); <-fired }, loop.Inline())
	await(t, blocking, "the inline callback")
	timers.AfterFunc(time.Millisecond, func() { close(fired) })
	await(t, fired, "a callback meanwhile")
}

func TestZeroTimerPanics(t *testing.T) {
	for method, call := range map[string]func(){
		"Stop":  func() { new(timers.Timer).Stop() },
		"Reset": func() { (&timers.Timer{C: make(chan time.Time)}).Reset(1) },
	} {
		func() {
			defer func() {
				if got, want := recover(), "timers: "+method+" called on uninitialized Timer"; got != want {
					t.Errorf("panic %v, want %q", got, want)
				}
			}()
			call()
		}()
	}
}

func TestNoStaleValueAfterStopOrReset(t *testing.T) {
	t.Parallel()
	timer, ticker := timers.NewTimer(time.Hour), timers.NewTicker(time.Hour)
	for _, end := range []func(){
		func() { timer.Stop(); ticker.Stop() },
		func() { timer.Reset(time.Hour); ticker.Reset(time.Hour) },
	} {
		timer.Reset(100 * time.Microsecond)
		ticker.Reset(100 * time.Microsecond)
		time.Sleep(2 * time.Millisecond)
		end()
		select {
		case <-timer.C:
			t.Error("a stale value came from the timer")
		case <-ticker.C:
			t.Error("a stale value came from the ticker")
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func TestAnyNumberOfCallbacksMayBlock(t *testing.T) {
	t.Parallel()
	const n = 5000
	var started atomic.Int32
	all := make(chan struct{})
	for range n {
		timers.AfterFunc(time.Millisecond, func() {
			if started.Add(1) == n {
				close(all)
			}
			<-all
		})
	}
	await(t, all, "every callback to start")
}

func TestRunningCallbackIsStartedAgain(t *testing.T) {
	t.Parallel()
	var timer *timers.Timer
	var calls atomic.Int32
	again := make(chan struct{})
	timer = timers.AfterFunc(time.Hour, func() {
		if calls.Add(1) > 1 {
			close(again)
			return
		}
		if timer.Reset(time.Microsecond) {
			t.Error("Reset from the callback found the timer pending")
		}
		<-again
	})
	timer.Reset(0)
	await(t, again, "the second call")
}

func TestCallbackOwnsItsGoroutine(t *testing.T) {
	t.Parallel()
	for range 3 {
		ended := make(chan struct{})
		timers.AfterFunc(0, func() {
			defer close(ended)
			runtime.Goexit()
		})
		await(t, ended, "a callback after another's Goexit")
	}
}

func TestEachArmingIsStoppedOrRunsButNotBoth(t *testing.T) {
	t.Parallel()
	const goroutines, resets = 4, 5000
	const armings = 1 + goroutines*resets
	var ended atomic.Int32
	all := make(chan struct{})
	end := func() {
		if ended.Add(1) == armings {
			close(all)
		}
	}
	timer := timers.AfterFunc(time.Hour, end)
	for range goroutines {
		go func() {
			for i := range resets {
				if i%3 == 0 && timer.Stop() {
					end()
				}
				if timer.Reset(time.Duration(i % 2 * (i % 2000))) {
					end()
				}
				if i%64 == 0 {
					runtime.Gosched()
				}
			}
		}()
	}
	await(t, all, "every arming to end")
	time.Sleep(10 * time.Millisecond)
	if ended.Load() != armings {
		t.Errorf("%d armings ended %d times", armings, ended.Load())
	}
}

func TestPanicInACallbackEndsTheProgram(t *testing.T) {
	const variable = "TIMERS_TEST_PANIC"
	if os.Getenv(variable) != "" {
		timers.AfterFunc(time.Microsecond, func() { panic("from the callback") })
		time.Sleep(patience)
		return
	}
	if runtime.GOARCH == "wasm" {
		t.Skip("needs a second process")
	}
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 2 || !strings.HasPrefix(string(out), "panic: from the callback") {
		t.Errorf("%v, with output:\n%s", cmd.ProcessState, out)
	}
}

// Go's own test of this uses timers of an hour, which need no wake-up.
func TestShortTimersAreCollected(t *testing.T) {
	const n, d = 2000, 10 * time.Millisecond
	live := func() int {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.Mallocs - stats.Frees)
	}
	for name, drop := range map[string]func(){
		"After":          func() { timers.After(d) },
		"Tick":           func() { timers.Tick(d) },
		"NewTimer":       func() { timers.NewTimer(d) },
		"Ticker.Reset":   func() { timers.NewTicker(time.Hour).Reset(d) },
		"AfterFunc.Stop": func() { timers.AfterFunc(time.Hour, nil).Stop() },
	} {
		before := live()
		for range n {
			drop()
		}
		for giveUp := time.Now().Add(patience); live()-before > n/2; time.Sleep(d) {
			if time.Now().After(giveUp) {
				t.Fatalf("%s: %d objects are left of %d timers", name, live()-before, n)
			}
		}
	}
}
