//go:build yieldpoints

package yieldsync

import (
	"runtime"
	"testing"
	"time"
)

func TestExploreFindsEveryInterleaving(t *testing.T) {
	// Three steps of each of two goroutines interleave in 6!/(3!·3!) ways.
	for bound, want := range map[int]int{0: 1, 1: 4, 6: 20} {
		seen := make(map[string]bool)
		orders := Explore(t, bound, func(_ *testing.T, o *Order) {
			var steps string
			thrice := func(name string) func() {
				return func() { steps += name; o.Yield(); steps += name; o.Yield(); steps += name }
			}
			o.Race(thrice("a"), thrice("b"))
			seen[steps] = true
		})
		if orders != want || len(seen) != want {
			t.Errorf("bound %d: %d orders, %d of them distinct, want %d", bound, orders, len(seen), want)
		}
	}
}

func TestExploreLosesAnUpdateOnlyWithoutTheMutex(t *testing.T) {
	for _, locked := range []bool{false, true} {
		lost := false
		Explore(t, 2, func(_ *testing.T, o *Order) {
			var mu Mutex
			var n Int64
			increment := func() {
				if locked {
					mu.Lock()
					defer mu.Unlock()
				}
				n.Store(n.Load() + 1)
			}
			o.Race(increment, increment)
			lost = lost || n.Load() != 2
		})
		if lost == locked {
			t.Errorf("with the mutex: %v, an update was lost: %v", locked, lost)
		}
	}
}

func TestExploreTakesInTimersAndNewGoroutines(t *testing.T) {
	seen := make(map[string]bool)
	Explore(t, 3, func(_ *testing.T, o *Order) {
		var steps string
		done := make(chan struct{})
		AfterFunc(time.Second, func() { steps += "t"; close(done); runtime.Goexit() })
		o.Race(func() {
			Go(func() { steps += "g" })
			o.Pass(time.Second)
			AwaitEither(done, nil)
			steps += "."
		})
		seen[steps] = true
	})
	if len(seen) != 3 || !seen["gt."] || !seen["tg."] || !seen["t.g"] {
		t.Errorf("saw %v", seen)
	}
}
