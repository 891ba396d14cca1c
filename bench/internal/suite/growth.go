package suite

import (
	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// populations are growthRow's numbers of resident timers. Variants are named for
// these, whatever the scale.
var populations = []int{1e4, 1e5, 1e6, 1e7}

// The operations of growthRow.
const (
	starting  = "start"
	resetting = "reset"
)

func growthVariant(operation string, population int) string {
	return operation + "-" + short(population)
}

// missAllowance is how many times the growth of [workload.Floor] an operation may
// grow by. The floor takes two misses, for the handle and the timer, so this allows three.
const missAllowance = 1.5

// growthRow repeats start + stop and Reset at four populations. The cost at N timers may be the cost
// at 10,000 plus three cache misses. Their price is measured in the same round, on a timer that is
// only a deadline behind a pointer. That allowance is generous, since this timer slows down more
// than ours: it rules out steep growth, and the plot shows the rest.
func growthRow(s Size) Row {
	r := Row{Name: "growth", Title: "Growth with resident timers, against the cost at the fewest plus three cache misses"}
	cost := func(operation string, population int, side string) report.Operand {
		return timeOf("", growthVariant(operation, population), workload.CPU).of(side)
	}
	for _, population := range populations {
		n := s.count(population)
		start, reset := startStop(s, n, 1), resetLater(n, s.steps(4e5))
		r.addEngines(growthVariant(starting, population), start, epoll)
		r.addEngines(growthVariant(resetting, population), reset, epoll, floor)
		// The standard library is here for the plot. At 10M its residents could come due.
		if population <= 1e6 {
			r.addAside(growthVariant(starting, population), std, start(workload.Std))
			r.addAside(growthVariant(resetting, population), std, reset(workload.Std))
		}
	}
	for _, operation := range []string{starting, resetting} {
		for _, population := range populations {
			c := report.Comparison{
				Label: operation + ", " + short(s.count(population)), Unit: report.Nanoseconds,
				Ours: cost(operation, population, epoll),
			}
			if population > populations[0] {
				c.Target = times(1)
				c.Peer = report.Combine("allowed", func(v []float64) float64 { return v[0] + missAllowance*max(v[2]-v[1], 0) },
					cost(operation, populations[0], epoll), cost(resetting, populations[0], floor), cost(resetting, population, floor))
			}
			r.Comparisons = append(r.Comparisons, c)
		}
	}
	return r
}
