package suite

import (
	"fmt"
	"runtime"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// The sides and variants of packages local and expiry.
const (
	localQueue   = "local"
	byChannel    = "local-c"
	byDescriptor = "local-fd"
	byWait       = "local-wait"
	expiryMap    = "expiry"
	ttlCache     = "ttlcache"
	otter        = "otter"

	oneFlow   = "one-flow"
	manyFlows = "many-flows"
)

var keyStores = map[string]workload.KeyStore{
	expiryMap: workload.ExpiryMap, std: workload.StdMap,
	ttlCache: workload.TTLCache, otter: workload.Otter, goZero: workload.GoZeroMap,
}

func keyedRows(s Size) []Row { return []Row{localRow(s), expiryRow(s), sessionRow(s), pacerRow(s)} }

// addSignals adds a workload for each way to wait for a queue, and returns those sides.
func (r *Row) addSignals(variant string, on func(workload.Signal) workload.Func) []string {
	r.add(variant, byChannel, on(workload.ByChannel))
	r.add(variant, byWait, on(workload.ByWait))
	if runtime.GOOS != "linux" {
		return []string{byWait, byChannel}
	}
	r.add(variant, byDescriptor, on(workload.ByDescriptor))
	return []string{byDescriptor, byWait, byChannel}
}

// localRow moves timers through ResetFrom, on a queue that has a channel. Lateness is measured as in
// latenessRows, 300 times a round, in a select on C or in poll(2) on Fd.
func localRow(s Size) Row {
	r := Row{Name: "local", Title: "Package local against Timer.Reset and time.Sleep"}
	n := s.count(1e4)
	move := func(label, variant string, on onEngine, target report.Target) {
		r.add(variant, localQueue, on(workload.Local))
		r.add(variant, std, on(workload.Std))
		r.compare(timeOf("move one of "+short(n)+" "+label, variant, workload.CPU), localQueue, std, target)
	}
	move("later", "later", resetLater(n, s.steps(2e6)), times(5))
	move("at random", "random", resetRandom(n, s.steps(2e6)), noTarget)

	sleeps := func(chain workload.Chain) workload.Func { return workload.Lateness(chain, workload.Idle, s.steps(300)) }
	r.add(idle, std, sleeps(workload.SleepChain(time.Sleep)))
	for _, side := range r.addSignals(idle, func(signal workload.Signal) workload.Func { return sleeps(workload.LocalChain(signal)) }) {
		r.compare(timeOf("lateness: p50", idle, workload.Percentile(50)), side, std, times(8))
	}
	return r
}

// sessionWave is half of a million keys.
func sessionWave(s Size) workload.Wave {
	return workload.Wave{N: s.count(5e5), Lead: s.lead(1500 * time.Millisecond), Span: s.span(200 * time.Millisecond)}
}

// expiryRow has keys and values of 8 bytes. Set + delete is start + stop with a new key for each
// timer. In the mass expiry, half of the keys come due in scattered order while a goroutine renews
// one of the others every millisecond. A call counts from when it was due, so a millisecond of it
// may be sleep.
//
// The libraries, and the map at ten times the size, take part in the first round only. go-zero is
// its TimingWheel beside a mutex and a map. Otter expires keys once a second.
func expiryRow(s Size) Row {
	n, wave := s.count(1e6), sessionWave(s)
	r := Row{Name: "expiry", Title: "Package expiry against a mutex, a map and time.AfterFunc, " + short(n) + " keys"}
	const atRest, churn, mass = "at-rest", "set-delete", "mass"
	for _, side := range []string{expiryMap, std} {
		r.add(atRest, side, workload.KeysAtRest(keyStores[side], n))
		r.add(churn, side, workload.StartStop(workload.Keyed(keyStores[side]),
			workload.Churn{Resident: n, Goroutines: 1, Steps: s.steps(1e6), Cycles: 1}))
		r.add(mass, side, workload.MassExpiry(keyStores[side], wave))
	}
	setDelete := timeOf("set + delete", churn, workload.CPU)
	during := fmt.Sprintf("%s expire in %v: ", short(wave.N), wave.Span)
	late := timeOf(during+"lateness p99", mass, workload.Percentile(99))
	r.compare(measure{"bytes a key", atRest, workload.Bytes, report.Bytes}, expiryMap, std, times(3))
	r.compare(setDelete, expiryMap, std, times(3))
	r.compare(timeOf("CPU of a collection", atRest, workload.CPU), expiryMap, std, times(30))
	r.compare(timeOf(during+"CPU", mass, workload.CPU), expiryMap, std, times(10))
	r.compare(timeOf(during+"worst call", mass, workload.WorstCall), expiryMap, std, times(50))
	r.compare(late, expiryMap, std, noTarget)
	slowWave := wave
	slowWave.Lead *= 3
	for _, library := range []string{ttlCache, otter, goZero} {
		r.addAside(churn, library, workload.StartStop(workload.Keyed(keyStores[library]),
			workload.Churn{Resident: n, Goroutines: 1, Steps: s.steps(2e5), Cycles: 1, Cold: true}))
		r.addAside(mass, library, workload.MassExpiry(keyStores[library], slowWave))
		r.compare(setDelete, expiryMap, library, times(1))
		r.compare(late, expiryMap, library, times(1))
	}
	r.addKeyGrowth(s, n)
	return r
}

// addKeyGrowth compares the map at ten times n keys with itself at n.
func (r *Row) addKeyGrowth(s Size, n int) {
	const small, large = "grow", "grow-tenfold"
	wave := func(times int) workload.Wave {
		stretch := time.Duration(times)
		return workload.Wave{N: n * times, Lead: stretch * s.lead(1200*time.Millisecond), Span: stretch * s.span(200*time.Millisecond)}
	}
	r.addAside(small, expiryMap, workload.KeyGrowth(workload.ExpiryMap, wave(1)))
	r.addAside(large, expiryMap, workload.KeyGrowth(workload.ExpiryMap, wave(10)))
	compare := func(label, metric string, unit report.Unit) {
		r.Comparisons = append(r.Comparisons, report.Comparison{
			Label: short(10*n) + " keys: " + label, Unit: unit,
			Ours: report.Metric(expiryMap, report.Key(large, expiryMap), metric),
			Peer: report.Metric("itself at "+short(n), report.Key(small, expiryMap), metric),
		})
	}
	compare("bytes a key", workload.Bytes, report.Bytes)
	compare("CPU to set one", workload.FillCPU, report.Nanoseconds)
	compare("CPU to expire one", workload.CPU, report.Nanoseconds)
	compare("worst Set", workload.WorstCall, report.Nanoseconds)
}

// sessionRow has each request renew a session that stays. A client in another process sends on 16
// connections for two seconds, from half a second before the first expiry, without waiting for
// replies. Peak RSS is the server's, and is known on Linux only.
func sessionRow(s Size) Row {
	wave := sessionWave(s)
	r := Row{Name: "session-server", Title: fmt.Sprintf("A TCP server at 5,000 requests a second, while %s of its %s sessions expire in %v",
		short(wave.N), short(2*wave.N), wave.Span)}
	for _, side := range []string{expiryMap, std} {
		r.add("", side, workload.SessionServer(keyStores[side], wave, 5000, s.span(2*time.Second)))
	}
	r.compare(timeOf("latency: p99.9", "", workload.Percentile(workload.FarTail)), expiryMap, std, times(20))
	r.compare(timeOf("latency: worst", "", workload.Percentile(100)), expiryMap, std, noTarget)
	r.compare(measure{"peak RSS", "", workload.PeakRSS, report.Megabytes}, expiryMap, std, times(5))
	return r
}
