package suite

import (
	"time"

	"github.com/tickloop/tickloop/bench/internal/workload"
)

// heldUpRow measures how long other work holds a timer up, on default options.
//
// In the first two variants, 50,000 callbacks are due together and each sleeps for 300 ms. One more
// timer is due 1 ms after them, while they are still starting, or 100 ms after them. The time until
// the last sleeper is done shows how fast they were started. In the third variant, 32 goroutines
// only compute, and each of 100 timers of 0.1 to 2 ms is armed by the callback of the one before.
func heldUpRow(s Size) Row {
	n := s.count(5e4)
	r := Row{Name: "held-up", Title: "Lateness behind " + short(n) + " callbacks that sleep, and beside goroutines that only compute"}
	behind := func(variant, label string, gap time.Duration) {
		r.addEngines(variant, func(e workload.Engine) workload.Func {
			return workload.BehindSleepers(e, n, s.lead(100*time.Millisecond), s.span(300*time.Millisecond), gap)
		}, epoll, std, wheel)
		r.compareBothBackends(timeOf(label, variant, workload.Percentile(100)), times(0.5))
	}
	behind("just-behind", "a timer due 1 ms after the sleepers", time.Millisecond)
	behind("well-behind", "a timer due 100 ms after the sleepers", 100*time.Millisecond)
	r.compareBothBackends(timeOf("until the last sleeper is done", "just-behind", workload.Wall), noTarget)

	r.addEngines("chain", func(e workload.Engine) workload.Func {
		return workload.Lateness(workload.Callbacks(e), workload.Computing(32), s.steps(100))
	}, epoll, std, wheel)
	r.compareBothBackends(timeOf("a chain of timers beside 32: worst", "chain", workload.Percentile(100)), times(0.5))
	return r
}
