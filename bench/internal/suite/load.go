package suite

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
	"github.com/tickloop/tickloop/loop"
)

func loadRows(s Size) []Row {
	return []Row{computingRow(s), shardsRow(s), idleResetRow(s), jobBurstRow(s)}
}

// addBothBackends adds a trial on each backend, and between them the standard library's.
func (r *Row) addBothBackends(variant string, on func(backend loop.Option) workload.Func, onStd workload.Func) {
	r.add(variant, epoll, on(onEpoll))
	r.add(variant, std, onStd)
	r.add(variant, wheel, on(onWheel))
}

// compareBothBackends holds Epoll and Wheel to the same target.
func (r *Row) compareBothBackends(m measure, target report.Target) {
	r.compare(m, epoll, std, target)
	r.compare(m, wheel, std, target)
}

// computingRow arms the timers first. The goroutines that compute start 100 ms before the first is
// due. The steady callbacks last for one second.
func computingRow(s Size) Row {
	r := Row{Name: "beside-computing", Title: "Median lateness beside goroutines that only compute"}
	add := func(variant, label string, computing int, c workload.Crowd) {
		r.addEngines(variant, func(e workload.Engine) workload.Func {
			return workload.CrowdLateness(e, c, workload.Computing(computing))
		}, epoll, std, wheel)
		r.compareBothBackends(timeOf(fmt.Sprintf("%s, beside %d", label, computing), variant, workload.Percentile(50)), times(0.5))
	}
	const workEach = 20 * time.Microsecond
	lead, callbacks, sleeps := s.lead(100*time.Millisecond), s.count(1e4), s.count(5e4)
	add("steady", "10k callbacks a second", 32, workload.Crowd{N: s.steps(1e4), Lead: lead, Span: s.span(time.Second), Work: 2 * workEach})
	add("together", short(callbacks)+" callbacks together", 32, workload.Crowd{N: callbacks, Lead: lead, Work: workEach})
	add("sleeps", short(sleeps)+" sleeps together", 4, workload.Crowd{N: sleeps, Lead: 5 * lead, Sleep: true})
	return r
}

// shardsRow makes the loop while GOMAXPROCS is 64, or 1, and then runs it on the machine's own
// processors. The timers are embedded in one slice, which spreads them over every shard.
func shardsRow(s Size) Row {
	w := workload.Wave{N: s.count(3e5), Lead: s.lead(300 * time.Millisecond), Span: 15 * time.Millisecond, Order: workload.Scattered}
	r := Row{Name: "shards", Title: fmt.Sprintf("%s timers due over %v, on a loop made for 64 processors against one made for 1", short(w.N), w.Span)}
	for _, b := range []struct {
		side    string
		backend loop.Option
	}{{epoll, onEpoll}, {wheel, onWheel}} {
		madeFor := func(procs int) report.Operand {
			variant := fmt.Sprint("procs-", procs)
			r.add(variant, b.side, workload.Fire(workload.MadeFor(procs, workload.LoopEmbedded(b.backend)), w))
			return report.Metric(b.side, report.Key(variant, b.side), workload.CPU)
		}
		many, one := madeFor(64), madeFor(1)
		one.Name += " for 1"
		r.Comparisons = append(r.Comparisons,
			report.Comparison{Label: "CPU per fire", Unit: report.Nanoseconds, Ours: many, Peer: one, Target: times(1 / 1.5)})
	}
	return r
}

// idleResetRow gives each of two goroutines half of the residents, or a lone timeout of its own. A
// lone timeout is started with Reset and stopped, on a loop that holds nothing else.
func idleResetRow(s Size) Row {
	n := s.count(3e5)
	r := Row{Name: "idle-reset", Title: "Idle against time.Timer: Reset among " + short(n) + " to a random 60 to 70 s, and start + stop of a lone one"}
	add := func(variant, label string, on onEngine) {
		r.addBothBackends(variant, func(backend loop.Option) workload.Func { return on(workload.LoopIdle(backend)) }, on(workload.Std))
		r.compareBothBackends(timeOf(label, variant, workload.CPU), times(1))
	}
	reset := func(goroutines int) onEngine {
		return func(e workload.Engine) workload.Func { return workload.ResetTimeouts(e, n, s.steps(5e5), goroutines) }
	}
	lone := func(goroutines int) onEngine {
		return func(e workload.Engine) workload.Func { return workload.StartStopLone(e, s.steps(1e6), goroutines) }
	}
	add("reset", "Reset", reset(1))
	add("lone", "start + stop", lone(1))
	add("reset-2", "Reset, 2 goroutines", reset(2))
	add("lone-2", "start + stop, 2 goroutines", lone(2))
	return r
}

// jobBurstRow has hourly jobs that share their first time, so a run includes planning the next. One
// plain timer is due in each of the next 100 milliseconds.
func jobBurstRow(s Size) Row {
	n := s.count(1e5)
	r := Row{Name: "job-burst", Title: short(n) + " empty jobs due together, against as many time.AfterFunc"}
	on := func(burst workload.JobBurst) workload.Func {
		return workload.TimersAfterJobs(burst, n, s.lead(500*time.Millisecond))
	}
	r.addBothBackends("", func(backend loop.Option) workload.Func { return on(workload.LoopBurst(backend)) }, on(workload.StdBurst))
	r.compareBothBackends(timeOf("CPU per run", "", workload.CPU), times(1))
	r.compareBothBackends(timeOf("plain timers: worst lateness", "", workload.Percentile(100)), times(10))
	return r
}
