package suite

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
	"github.com/tickloop/tickloop/loop"
)

// cliffs returns patterns that a timer store may handle far worse than the usual ones. On each,
// both backends should match the standard library. A tick that is dropped counts as late until the
// next one arrives. While a goroutine arms or extends timers without a pause, a ticker is
// milliseconds late on every side.
func cliffs(s Size) []Row {
	n := s.count(1e6)
	spread := burst(s)
	spread.Span = s.span(time.Second)
	descending := spread
	descending.Order = workload.Descending
	timeout := s.lead(1500 * time.Millisecond)
	lifetime := timeOf("CPU, arm and fire", "", workload.CPUArming)

	stopped := cliff("stop-all", short(n)+" timers stopped at once",
		func(e workload.Engine) workload.Func { return workload.StopAll(e, n) }, timeOf("CPU per stop", "", workload.CPU))
	for _, side := range []string{epoll, wheel} {
		stopped.compare(measure{"heap left per timer", "", workload.Bytes, report.Bytes}, side, std, atMost(1))
	}
	return []Row{
		cliff("equal-deadlines", short(n)+" equal deadlines", fire(burst(s)), lifetime),
		cliff("descending", fmt.Sprintf("%s distinct deadlines over %v, armed in descending order", short(n), spread.Span),
			fire(descending), lifetime),
		cliff("extended-for-ever", fmt.Sprintf("%s timeouts of %v extended for ever, beside a 1 ms ticker", short(n), timeout),
			func(e workload.Engine) workload.Func { return workload.ExtendForever(e, n, timeout) },
			append([]measure{timeOf("CPU per extension", "", workload.CPU)}, tickerTail("ticker", "")...)...),
		stopped,
		besideRow(burst(s), spread),
		oneProcRow(s),
		cliff("many-goroutines", "Start + stop from 64 goroutines, "+short(n)+" resident", startStop(s, n, 64), cpuPerStep),
		backlogRow(s),
		listingRow(s),
	}
}

func cliff(name, title string, on onEngine, measures ...measure) Row {
	r := Row{Name: name, Title: title}
	r.addCliff("", on, measures...)
	return r
}

func (r *Row) addCliff(variant string, on onEngine, measures ...measure) {
	r.addEngines(variant, on, epoll, std, wheel)
	for _, m := range measures {
		r.compareBackends(m, times(1))
	}
}

func tickerTail(label, variant string) []measure {
	return []measure{
		timeOf(label+": p99", variant, workload.Percentile(99)),
		timeOf(label+": worst", variant, workload.Percentile(100)),
	}
}

func besideRow(together, spread workload.Wave) Row {
	r := Row{Name: "beside-a-wave", Title: "Lateness of a 1 ms ticker while " + short(spread.N) + " timers are filed, expire evenly, or expire together"}
	add := func(variant string, w workload.Wave, phase workload.Phase) {
		r.addCliff(variant, func(e workload.Engine) workload.Func { return workload.TickerBeside(e, w, phase) },
			tickerTail(variant, variant)...)
	}
	add("filed", spread, workload.Filing)
	add("evenly", spread, workload.Expiring)
	add("together", together, workload.Expiring)
	return r
}

func oneProcRow(s Size) Row {
	r := Row{Name: "one-processor", Title: "Start + stop, a burst and lateness with GOMAXPROCS=1"}
	oneProc := func(on onEngine) onEngine {
		return func(e workload.Engine) workload.Func { return workload.OnProcs(1, on(e)) }
	}
	r.addCliff(starting, oneProc(startStop(s, s.count(1e6), 1)), timeOf("start + stop", starting, workload.CPU))
	r.addCliff("burst", oneProc(fire(burst(s))), timeOf("until all have run", "burst", workload.Wall))
	r.addEngines(idle, oneProc(lateness(idle, s.steps(tailSamples))), epoll, std)
	r.compare(percentile(idle, 50), epoll, std, times(1))
	r.compare(percentile(idle, 99), epoll, std, times(1))
	return r
}

// backlogRow has no peer: AfterFunc timers that re-arm for zero hold up others for many seconds.
func backlogRow(s Size) Row {
	const n = 100
	r := Row{Name: "backlog", Title: "Lateness of a 1 ms timer with GOMAXPROCS=1, beside 100 inline timers or jobs that are always due"}
	beside := func(b workload.Backlog) workload.Func {
		return workload.OnProcs(1, workload.LatenessBeside(b, workload.Lone, s.span(500*time.Millisecond)))
	}
	add := func(variant string, backlog func(int, ...loop.Option) workload.Backlog) {
		r.add(variant, epoll, beside(backlog(n, onEpoll)))
		r.add(variant, wheel, beside(backlog(n, onWheel)))
		for _, p := range []float64{50, 99} {
			r.compare(percentile(variant, p), epoll, "", atMost(float64(time.Millisecond)))
			r.compare(percentile(variant, p), wheel, "", atMost(float64(time.Millisecond)))
		}
	}
	add("inline", workload.InlineRearming)
	add("jobs", workload.EagerJobs)
	return r
}

// listingRow has a goroutine call Jobs without a pause, while one job runs every millisecond. Each
// step arms a callback that blocks, and a timer due 100 µs after it. The standard library's timers
// run beside the same jobs.
func listingRow(s Size) Row {
	n := s.count(5e5)
	r := Row{Name: "listing", Title: "Lateness of a timer behind a blocked callback while Jobs lists " + short(n) + " jobs"}
	beside := func(b workload.Backlog) workload.Func {
		return workload.LatenessBeside(b, workload.BehindBlocked, s.span(1500*time.Millisecond))
	}
	r.addBothBackends("", func(backend loop.Option) workload.Func { return beside(workload.ListedJobs(n, backend)) },
		beside(workload.ListedJobs(n).WithStd()))
	for _, m := range tickerTail("timer", "") {
		r.compareBothBackends(m, times(1))
	}
	return r
}
