package suite

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/bench/internal/workload"
)

func fire(w workload.Wave) onEngine {
	return func(e workload.Engine) workload.Func { return workload.Fire(e, w) }
}

// burst is a million timers due at one instant.
func burst(s Size) workload.Wave {
	return workload.Wave{N: s.count(1e6), Lead: s.lead(time.Second)}
}

// firingRows let timers fire. A burst is timed from the shared deadline to the last callback. For
// timers that are due evenly, CPU time counts from the end of arming to the last callback, and a
// second line adds the arming. They are armed in ascending order, or scattered by a random
// permutation.
func firingRows(s Size) []Row {
	together := backendRow("burst", short(burst(s).N)+" timers due at one instant", fire(burst(s)), fire(burst(s)),
		timeOf("until all have run", "", workload.Wall), times(10))

	span := s.span(2 * time.Second)
	even := Row{Name: "firing", Title: fmt.Sprintf("Timers due evenly over %v", span)}
	for _, v := range []struct {
		variant string
		n       int
		order   workload.Order
		target  float64
	}{
		{"sparse", s.count(5e4), workload.Ascending, 1.5},
		{"dense", s.count(5e5), workload.Ascending, 4},
		{"sparse-scattered", s.count(5e4), workload.Scattered, 1.5},
		{"dense-scattered", s.count(5e5), workload.Scattered, 4},
	} {
		label := short(v.n)
		if v.order == workload.Scattered {
			label += " scattered"
		}
		on := fire(workload.Wave{N: v.n, Lead: s.lead(time.Second), Span: span, Order: v.order})
		even.addEngines(v.variant, on, epoll, std, wheel)
		if v.order == workload.Ascending {
			even.addAside(v.variant, goZero, on(workload.GoZero))
		}
		perFire := timeOf(label+": CPU per fire", v.variant, workload.CPU)
		even.compareBackends(perFire, times(v.target))
		even.compare(perFire, epoll, goZero, noTarget)
		even.compare(timeOf(label+": with arming", v.variant, workload.CPUArming), epoll, std, noTarget)
	}
	return []Row{together, even}
}
