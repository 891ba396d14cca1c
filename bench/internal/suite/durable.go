package suite

import (
	"fmt"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// durableRow is row 29.
func durableRow(s Size) Row {
	const river, fastRiver = "river", "river-20ms"
	due, lone, few, many := s.count(1e5), s.steps(12), s.count(1e3), s.count(1e6)
	r := Row{ID: "29", Title: "Package durable on one PostgreSQL"}
	trial := func(store string, stored, due int, more ...string) workload.Func {
		return workload.Durable(append(more, "-store="+store, fmt.Sprint("-stored=", stored), fmt.Sprint("-lone=", lone), fmt.Sprint("-due=", due))...)
	}
	r.add("few", ours, trial("postgres", few, due))
	r.add("few", river, trial(river, 0, due))
	r.addAside("few", fastRiver, trial(river, 0, 0, "-river-poll=20ms"))
	r.addAside("many", ours, trial("postgres", many, due))

	runs := measure{"runs, " + short(due) + " due together", "few", workload.RunsPerSecond, report.PerSecond}
	lateness := timeOf("lateness of a lone job, p50", "few", workload.Percentile(50))
	r.compare(runs, ours, river, times(1))
	r.compare(lateness, ours, river, times(20))
	r.compare(lateness, ours, fastRiver, noTarget)
	withMany := func(label, metric string, unit report.Unit, target report.Target) {
		of := func(variant string, stored int) report.Operand {
			return report.Metric(short(stored)+" stored", report.Key(variant, ours), metric)
		}
		r.Comparisons = append(r.Comparisons,
			report.Comparison{Label: label, Unit: unit, Ours: of("many", many), Peer: of("few", few), Target: target})
	}
	withMany("peak RSS", workload.DurableRSS, report.Bytes, times(0.5))
	withMany(runs.label, runs.metric, runs.unit, noTarget)
	withMany(lateness.label, lateness.metric, lateness.unit, noTarget)
	return r
}
