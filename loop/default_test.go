package loop

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestDefaultIsOneLoopThatCannotBeClosed(t *testing.T) {
	l := Default()
	pending := l.AfterFunc(time.Hour, doNothing)
	if l != Default() || l.Close() == nil || l.Shutdown(t.Context()) == nil || hasEnded(l.Done()) || !pending.Stop() {
		t.Error("want the same loop each time, and errors from Close and Shutdown that change nothing")
	}
	for _, d := range []time.Duration{0, time.Millisecond, 60 * time.Millisecond} {
		mustFireAfter(t, l, d)
	}
}

func engineGoroutines() int {
	stacks := make([]byte, 1<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "engine.(*Engine).serveFrom")
}

func TestDefaultHoldsNoGoroutineWithNothingPending(t *testing.T) {
	eventually(t, "earlier tests' loops to end", func() bool { return engineGoroutines() == 0 })
	l := Default()
	for name, use := range map[string]func(){
		"a timer fired":       func() { mustFireAfter(t, l, time.Millisecond) },
		"a far timer stopped": func() { far := l.AfterFunc(time.Hour, doNothing); mustFireAfter(t, l, time.Millisecond); far.Stop() },
		"a ticker stopped":    func() { ticker := l.NewTicker(time.Millisecond); <-ticker.C; <-ticker.C; ticker.Stop() },
		"an Idle stopped":     func() { i := l.IdleFunc(time.Second, doNothing); time.Sleep(40 * time.Millisecond); i.Stop() },
		"a wall job canceled": func() {
			job := jobMust(l.Schedule(hourly{}, func(context.Context) error { return nil }))
			time.Sleep(5 * time.Millisecond)
			job.Cancel()
		},
	} {
		use()
		eventually(t, "the goroutine to end after "+name, func() bool { return engineGoroutines() == 0 })
	}
}

type hourly struct{}

func (hourly) Next(after time.Time) time.Time { return after.Add(time.Hour) }

func TestEachBubbleHasItsOwnDefault(t *testing.T) {
	seen := map[*Loop]bool{Default(): true}
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			l, fromAnother := Default(), make(chan *Loop)
			go func() { fromAnother <- Default() }()
			if seen[l] || <-fromAnother != l {
				t.Error("want one loop for each bubble")
			}
			seen[l] = true
			if took := mustFireAfter(t, l, 10*time.Second); took != 10*time.Second {
				t.Errorf("a timer for 10s took %v", took)
			}
			// None of these may fail the test, or keep it from ending.
			l.AfterFunc(time.Hour, doNothing)
			l.NewTicker(time.Second)
			l.IdleFunc(time.Hour, doNothing)
			jobMust(l.Schedule(hourly{}, func(context.Context) error { return nil }))
		})
	}
}

func TestBubblesDefaultLastsAsLongAsTheBubbleAndNoLonger(t *testing.T) {
	for range 20 {
		synctest.Test(t, func(t *testing.T) {
			mustFireAfter(t, Default(), time.Second)
			synctest.Wait()
			runtime.GC()
			if fired := Default().Stats().Fired; fired != 1 {
				t.Errorf("Fired = %d: the loop was replaced", fired)
			}
			ticker := Default().NewTicker(time.Second)
			Default().AfterFunc(time.Hour, ticker.Stop) // the loop leads to the ticker's channel
			Default().IdleFunc(time.Hour, doNothing)
			jobMust(Default().Schedule(hourly{}, func(context.Context) error { return nil }))
			runtime.GC()
		})
	}
	eventually(t, "the loops to be collected", func() bool {
		runtime.GC()
		bubbleLoopsMu.Lock()
		defer bubbleLoopsMu.Unlock()
		return len(bubbleLoops) == 0
	})
}
