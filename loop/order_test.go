package loop

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

func TestInlineCallbacksRunInDeadlineOrder(t *testing.T) {
	test := func(t *testing.T, open opener) {
		n := scaled(20_000)
		l := open()
		// The reactor is held, so that no timer fires while earlier ones are yet to be armed.
		entered, release := make(chan struct{}), make(chan struct{})
		l.AfterFunc(0, func() { close(entered); <-release }, Inline())
		receive(t, "the reactor to block", entered)

		var (
			got  []int64
			done sync.WaitGroup
		)
		record := handlerFunc(func(timer *Timer) {
			got = append(got, timer.timer.DeadlineLocked())
			done.Done()
		})
		rng := rand.New(rand.NewPCG(1, 2))
		timers := make([]Timer, n)
		done.Add(n)
		for i := range timers {
			timers[i].Init(l, record, Inline())
			timers[i].Reset(time.Duration(rng.Int64N(int64(time.Nanosecond) << rng.IntN(28))))
		}
		for range n / 2 {
			timers[rng.IntN(n)].Reset(time.Duration(rng.Int64N(int64(100 * time.Millisecond))))
		}
		close(release)
		done.Wait()
		if !slices.IsSorted(got) {
			t.Error("callbacks ran out of deadline order")
		}
	}
	inRealTime(t, test)
	inFakeTime(t, test)
}
