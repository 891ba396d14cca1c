package suite

import (
	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// onEngine is a workload that any engine can do.
type onEngine = func(workload.Engine) workload.Func

var cpuPerStep = timeOf("CPU per step", "", workload.CPU)

func startStop(s Size, resident, goroutines int) onEngine {
	c := workload.Churn{Resident: resident, Goroutines: goroutines, Steps: s.steps(2e6), Cycles: max(int(3*s.Length), 1)}
	if resident > 2e6 {
		c.Cycles = 1 // which is already millions of steps
	}
	return func(e workload.Engine) workload.Func { return workload.StartStop(e, c) }
}

func resetLater(resident, steps int) onEngine {
	return func(e workload.Engine) workload.Func { return workload.ResetLater(e, resident, steps) }
}

func resetRandom(resident, steps int) onEngine {
	return func(e workload.Engine) workload.Func { return workload.ResetRandom(e, resident, steps) }
}

// backendRow measures both backends against the standard library, and go-zero beside them.
func backendRow(name, title string, on, onGoZero onEngine, m measure, target report.Target) Row {
	r := Row{Name: name, Title: title}
	r.addEngines("", on, epoll, std, wheel)
	r.addAside("", goZero, onGoZero(workload.GoZero))
	r.compareBackends(m, target)
	r.compare(m, epoll, goZero, noTarget)
	return r
}

// startStopRow gives go-zero one collection and no warm-up: the full span would
// take it so long that the residents would come due.
func startStopRow(s Size, name, title string, goroutines int, target float64) Row {
	n := s.count(1e6)
	brief := func(e workload.Engine) workload.Func {
		return workload.StartStop(e, workload.Churn{Resident: n, Goroutines: goroutines, Steps: s.steps(2e5), Cycles: 1, Cold: true})
	}
	return backendRow(name, title+", "+short(n)+" resident", startStop(s, n, goroutines), brief, cpuPerStep, times(target))
}

// resetRow gives go-zero the first quarter of the steps.
func resetRow(name, title string, reset func(resident, steps int) onEngine, n, steps int, target float64) Row {
	r := backendRow(name, title+", "+short(n)+" resident", reset(n, steps), reset(n, steps/4), cpuPerStep, times(target))
	r.addEngines("", reset(n, steps), bare)
	r.compare(cpuPerStep, bare, std, noTarget)
	return r
}

// costRows measure single calls on timers that do not fire.
//
// In start + stop, a step starts a 5 s timer and stops the one started 4,096 steps earlier, for 2M
// steps or more after a warm-up. A side that allocates runs for a whole number of collections, three
// or more. With several goroutines, each has its own 4,096 timers.
//
// The resets visit the residents in random order: 2M times to 60 s, or 1M times to a random 30 to 60
// s. An engine may put work off until the old deadline; the row extended-for-ever measures that.
//
// Memory is the growth of the live heap, without the caller's slice of pointers.
func costRows(s Size) []Row {
	many := s.count(1e6)
	heap := func(e workload.Engine) workload.Func { return workload.HeapPending(e, many) }
	return []Row{
		withUnordered(startStopRow(s, "start-stop", "Start + stop", 1, 2.2), startStop(s, many, 1)(workload.Unordered), times(1/1.25)),
		startStopRow(s, "start-stop-parallel", "Start + stop from 2 goroutines", 2, 2.5),
		withUnordered(embeddedRow(s), startStop(s, many, 1)(workload.UnorderedEmbedded), noTarget),
		resetRow("reset-later", "Reset to later", resetLater, s.count(1e4), s.steps(2e6), 1.4),
		resetRow("reset-random", "Reset at random", resetRandom, many, s.steps(1e6), 1.2),
		touchRow(s),
		backendRow("memory", "Heap per pending timer, "+short(many)+" resident", heap, heap,
			measure{"live heap", "", workload.Bytes, report.Bytes}, atMost(65)),
	}
}

// withUnordered adds a stand-in that only reads the clock, locks and keeps the timer reachable, and
// so could never fire. It holds Epoll to a target against that.
func withUnordered(r Row, run workload.Func, target report.Target) Row {
	r.add("", unordered, run)
	r.compare(cpuPerStep, unordered, std, noTarget)
	r.compare(cpuPerStep, epoll, unordered, target)
	return r
}

func embeddedRow(s Size) Row {
	resident := s.count(1e6)
	r := Row{Name: "embedded", Title: "Start + stop with embedded or reused timers, " + short(resident) + " resident"}
	on := startStop(s, resident, 1)
	r.add("", epoll, on(workload.LoopEmbedded(onEpoll)))
	r.add("", std, on(workload.StdReused))
	r.add("", wheel, on(workload.LoopEmbedded(onWheel)))
	r.addEngines("", on, bare)
	r.compareBackends(cpuPerStep, times(1.1))
	r.compare(cpuPerStep, bare, "", atMost(14))
	for _, side := range []string{epoll, wheel} {
		r.compare(measure{"allocations", "", workload.Allocs, report.Allocations}, side, "", atMost(0))
	}
	return r
}

// touchRow visits idle timeouts, time.Timers and TCP connections in random order. It calls each side
// directly, since an interface call would cost more than Touch does.
func touchRow(s Size) Row {
	n, steps := s.count(1e4), s.steps(2e6)
	r := Row{Name: "touch", Title: "Idle.Touch against Timer.Reset and SetDeadline, " + short(n) + " resident"}
	r.add("", epoll, workload.Touch(n, steps, onEpoll))
	r.add("", std, workload.TouchByReset(n, steps))
	r.add("", wheel, workload.Touch(n, steps, onWheel))
	r.addAside("", deadline, workload.TouchByDeadline(n, steps))
	r.compareBackends(cpuPerStep, times(15))
	r.compare(cpuPerStep, epoll, deadline, noTarget)
	return r
}
