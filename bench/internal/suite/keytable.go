package suite

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

const goCache = "go-cache"

// keyTableRow measures package expiry as a server's table, from one key to ten million.
//
//   - A map with one key is measured on 64 processors, after 2,000 requests have come and gone. The
//     Go map and timer get no requests, because the runtime keeps stopped timers for a while.
//   - Refresh and Update use random keys among 500,000 strings, from two goroutines. Their time is
//     elapsed time, so that waiting for a lock counts.
//   - A full table serves one goroutine while another floods it with new keys, or only spins.
//   - The worst Set is taken over ten million calls on both sides: one map of ten million keys,
//     and ten maps of a million.
//   - The mass expiry is that of expiryRow. Its target is a quarter of the 22 ms of release 4a667ce.
func keyTableRow(s Size) Row {
	r := Row{Name: "key-table", Title: "Package expiry as a server's table, from one key to ten million"}

	const oneKey = "one-key"
	r.add(oneKey, expiryMap, workload.OnProcs(64, workload.OneKeyStores(workload.ExpiryOnOneLoop, s.count(1000), s.steps(2000))))
	r.add(oneKey, std, workload.OnProcs(64, workload.OneKeyStores(workload.StdMap, s.count(1000), 0)))
	r.compare(measure{"bytes of a map with one key", oneKey, workload.Bytes, report.Bytes}, expiryMap, std, times(0.5))

	n, steps := s.count(5e5), s.steps(5e5)
	addCall := func(label, variant string, run func(workload.CounterTable, int, int) workload.Func, sliding bool) {
		r.add(variant, expiryMap, run(workload.ExpiryCounters, n, steps))
		r.add(variant, goCache, run(workload.GoCacheCounters, n, steps))
		r.add(variant, otter, run(workload.OtterCounters(sliding), n, steps))
		m := timeOf(fmt.Sprintf("%s among %s string keys, 2 goroutines", label, short(n)), variant, workload.Wall)
		r.compare(m, expiryMap, goCache, times(2))
		r.compare(m, expiryMap, otter, times(1))
	}
	addCall("Refresh", "refresh", workload.RefreshKeys, true)
	addCall("Update", "update", workload.IncrementKeys, false)

	const flooded, calm = "flooded", "calm"
	r.add(flooded, expiryMap, workload.FullTable(n, 2*steps, true))
	r.add(calm, expiryMap, workload.FullTable(n, 2*steps, false))
	r.compareWithItself(timeOf("a full table under a flood: Refresh", flooded, workload.Wall), "itself with no flood", calm, noTarget)
	r.compare(timeOf("a full table under a flood: a refusal", flooded, workload.Refusal), expiryMap, "", noTarget)

	const small, large = "fill", "fill-tenfold"
	million := s.count(1e6)
	r.add(large, expiryMap, workload.WorstSet(workload.ExpiryOnOneLoop, 1, 10*million))
	r.add(small, expiryMap, workload.WorstSet(workload.ExpiryOnOneLoop, 10, million))
	r.compareWithItself(timeOf(short(10*million)+" keys: worst Set", large, workload.WorstCall), "itself at "+short(million), small, times(0.5))

	const mass = "mass"
	wave := sessionWave(s)
	r.add(mass, expiryMap, workload.MassExpiry(workload.ExpiryMap, wave))
	label := fmt.Sprintf("%s expire in %v: lateness p99", short(wave.N), wave.Span)
	r.compare(timeOf(label, mass, workload.Percentile(99)), expiryMap, "", atMost(float64(22*time.Millisecond/4)))
	return r
}

// compareWithItself adds a line whose peer is package expiry in another variant.
func (r *Row) compareWithItself(m measure, peerName, peerVariant string, target report.Target) {
	r.Comparisons = append(r.Comparisons, report.Comparison{
		Label: m.label, Unit: m.unit, Target: target,
		Ours: m.of(expiryMap), Peer: report.Metric(peerName, report.Key(peerVariant, expiryMap), m.metric),
	})
}
