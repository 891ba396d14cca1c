package wakeup

import (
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
