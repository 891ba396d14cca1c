package suite

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// durableRow compares package durable with River. Each measurement runs ./durable/measure, which
// starts a new PostgreSQL with default settings on a Unix socket. Package durable has default
// options, and so keeps each job's history; River keeps its completed jobs.
//
// A burst is timed from the worker's start until every end is recorded. For it, River has the
// settings of its own benchmark, and no other job stored. For lateness it has its default poll of
// 1 s, and in one more line a poll of 20 ms. Memory is the replica's peak before the burst.
func durableRow(s Size) Row {
	const river, fastRiver = "river", "river-20ms"
	due, lone, few, many := s.count(1e5), s.steps(12), s.count(1e3), s.count(1e6)
	r := Row{Name: "durable", Title: "Package durable on one PostgreSQL"}
	trial := func(store string, stored, due int, more ...string) workload.Func {
		return workload.Durable(append(more, "-store="+store, fmt.Sprint("-stored=", stored), fmt.Sprint("-lone=", lone), fmt.Sprint("-due=", due))...)
	}
	r.add("few", ours, trial("postgres", few, due))
	r.add("few", river, trial(river, 0, due))
	r.addAside("few", fastRiver, trial(river, 0, 0, "-river-poll=20ms"))
	r.add("many", ours, trial("postgres", many, due))

	runs := measure{"runs, " + short(due) + " due together", "few", workload.RunsPerSecond, report.PerSecond}
	lateness := timeOf("lateness of a lone job, p50", "few", workload.Percentile(50))
	r.compare(runs, ours, river, times(1.5))
	r.Comparisons = append(r.Comparisons, report.Comparison{
		Label: runs.label + ", " + short(many) + " stored", Unit: runs.unit, Target: times(1),
		Ours: report.Metric(ours, report.Key("many", ours), runs.metric), Peer: runs.of(river),
	})
	r.compare(lateness, ours, river, times(20))
	r.compare(lateness, ours, fastRiver, noTarget)
	r.compareStored(measure{label: "peak RSS", metric: workload.DurableRSS, unit: report.Bytes}, few, many, times(0.5))
	r.compareStored(lateness, few, many, noTarget)
	return r
}

// durableOperationsRow measures what an operator of package durable notices, on a new PostgreSQL
// with default settings.
//
// The program ./durable/handoff lets a replica settle, and watches its process for 2 s. A second, with
// a loop and a pool of its own, then puts jobs 0 to 200 ms apart. Each is timed from the call
// of Put to that of the handler. The released side is this program built with commit 4a667ce, and
// is left out if the checkout lacks that commit. Find and Handlers are timed by ./durable/measure,
// as the median of 51 calls, with 20 failing jobs spread among the stored ones.
func durableOperationsRow(s Size) Row {
	const released = "released"
	few, many := s.count(1e3), s.count(1e6)
	r := Row{Name: "durable-operations", Title: "Operating package durable"}
	jobs := fmt.Sprint("-jobs=", s.steps(24))
	r.add("handoff", ours, workload.DurableHandoff(jobs, fmt.Sprint("-idle=", s.span(2*time.Second))))
	r.add("handoff", released, workload.DurableHandoff(jobs, "-idle=1ms", "-released"))
	r.add("few", ours, workload.Durable("-inspect", fmt.Sprint("-stored=", few)))
	r.add("many", ours, workload.Durable("-inspect", fmt.Sprint("-stored=", many)))

	r.compare(timeOf("from Put to a run on another replica, p50", "handoff", workload.Percentile(50)), ours, released, times(8))
	r.compare(measure{"CPU of an idle replica", "handoff", workload.DurableIdle, report.Percent}, ours, "",
		report.Target{Bound: report.ValueBelow, Limit: 1})
	r.compareStored(timeOf("Find of 20 failing jobs", "", workload.DurableFind), few, many, times(0.2))
	r.compareStored(timeOf("counts by handler", "", workload.DurableCounts), few, many, times(0.2))
	return r
}

// compareStored compares the variant "many" with the variant "few", whatever m's own.
func (r *Row) compareStored(m measure, few, many int, target report.Target) {
	of := func(variant string, stored int) report.Operand {
		return report.Metric(short(stored)+" stored", report.Key(variant, ours), m.metric)
	}
	r.Comparisons = append(r.Comparisons,
		report.Comparison{Label: m.label, Unit: m.unit, Ours: of("many", many), Peer: of("few", few), Target: target})
}
