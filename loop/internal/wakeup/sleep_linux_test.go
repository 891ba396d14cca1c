package wakeup

import (
	"runtime"
	"testing"
	"time"
)

// A nap that lasted until the budget could pay would outlast a time.Sleep in any process with traffic.
func TestSleepThatTheBudgetCannotPayForIsNoNap(t *testing.T) {
	const d = 20 * us
	for range 200 {
		time.Sleep(100 * us) // naps need an idle process
		start, _ := Now()
		for process.budget.next() <= start+int64(d) {
			process.budget.spend(start)
		}
		if napFor(start, d) {
			t.Fatalf("a sleep of %v was a nap of %v", d, Since(start))
		}
	}
}

// In a process that is taken for busy, the wake-up is set late.
func TestAPacerThatHandsOverItsWorkIsNotTakenForBusy(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	work := make(chan struct{})
	defer close(work)
	go func() {
		for range work {
		}
	}()
	const sleeps, d = 400, 200 * us
	takenForBusy := 0
	for range sleeps {
		work <- struct{}{}
		Sleep(d)
		if sleepTuner.Plan(d).Fallback > 0 {
			takenForBusy++
		}
	}
	if takenForBusy > sleeps/5 {
		t.Errorf("%d of %d sleeps were planned for a busy process", takenForBusy, sleeps)
	}
}
