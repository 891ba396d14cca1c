package suite

import (
	"strings"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
	"github.com/tickloop/tickloop/loop/timers"
)

// dropIn is the side of package timers.
const dropIn = "timers"

func timersRows(s Size) []Row { return []Row{timersRow(s), vegetaRow(s)} }

// timersRow starts, stops and resets the timers of AfterFunc as costRows does. It does the same with
// channel timers among 10,000 residents, and once more with every delay at 20 ms, where each needs a
// wake-up. Sleep is measured as in latenessRows, 300 times a round.
func timersRow(s Size) Row {
	r := Row{Name: "timers", Title: "Package timers against package time"}
	cost := func(label, variant string, on onEngine, ours, peer workload.Engine, target report.Target) {
		r.add(variant, dropIn, on(ours))
		r.add(variant, std, on(peer))
		r.compare(timeOf(label, variant, workload.CPU), dropIn, std, target)
	}
	many, few, near := s.count(1e6), s.count(1e4), times(1/1.25)
	reset := resetLater(few, s.steps(4e5))
	cost("AfterFunc + Stop, "+short(many)+" resident", "start-stop", startStop(s, many, 1), workload.PackageTimers, workload.Std, times(1.7))
	cost("Reset of an AfterFunc", "reset-func", reset, workload.PackageTimers, workload.Std, near)

	churn := func(e workload.Engine) workload.Func {
		return workload.StartStop(e, workload.Churn{Resident: few, Goroutines: 1, Steps: s.steps(1e5), Cycles: 1})
	}
	channelCosts := func(label, variant string, longest time.Duration, target report.Target) {
		ours, peer := workload.PackageTimersChannels(longest), workload.StdChannels(longest)
		cost("NewTimer + Stop"+label, "new-timer"+variant, churn, ours, peer, target)
		cost("Reset of a NewTimer"+label, "reset-channel"+variant, reset, ours, peer, target)
	}
	channelCosts("", "", time.Hour, near)
	channelCosts(", 20 ms", "-short", 20*time.Millisecond, noTarget)

	sleeps := func(load string, target report.Target) {
		r.add(load, dropIn, workload.Lateness(workload.SleepChain(timers.Sleep), loads[load], s.steps(300)))
		r.add(load, std, workload.Lateness(workload.SleepChain(time.Sleep), loads[load], s.steps(300)))
		r.compare(timeOf("Sleep, "+load+": p50", load, workload.Percentile(50)), dropIn, std, target)
	}
	sleeps(idle, times(8))
	r.compare(timeOf("Sleep, idle: CPU each", idle, workload.CPU), dropIn, std, noTarget)
	for _, way := range workload.OtherWaits {
		variant := idle + "-" + strings.ToLower(way.Name)
		r.add(variant, dropIn, workload.Lateness(workload.SleepChain(way.Wait), workload.Idle, s.steps(150)))
		r.Comparisons = append(r.Comparisons, report.Comparison{
			Label: way.Name + ", idle: p50", Unit: report.Nanoseconds, Target: times(8),
			Ours: timeOf("", variant, workload.Percentile(50)).of(dropIn),
			Peer: timeOf("", idle, workload.Percentile(50)).of(std),
		})
	}
	sleeps(channels, times(1/1.5))
	sleeps(saturated, times(1/1.5))

	tickers := s.count(1e5)
	r.add("unread", dropIn, workload.UnreadTickers(workload.PackageTimers, tickers, time.Second, s.span(1200*time.Millisecond)))
	r.compare(measure{short(tickers) + " unread 1 s tickers", "unread", workload.Cores, report.Cores}, dropIn, "", atMost(0.01))
	return r
}

// vegetaRow copies vegeta v12.13.0 from the module cache to a temporary directory for each
// measurement. It runs usetimers there or not, builds it, and lets it send for a second to a minimal
// server on loopback. It needs the go command, and on first use the module proxy.
func vegetaRow(s Size) Row {
	r := Row{Name: "vegeta", Title: "vegeta at 5,000 requests a second, moved to package timers and unchanged"}
	span := max(s.span(time.Second), 100*time.Millisecond)
	r.add("", dropIn, workload.Vegeta(true, 5000, span))
	r.add("", std, workload.Vegeta(false, 5000, span))
	r.compare(timeOf("gap error: p50", "", workload.Percentile(50)), dropIn, std, times(5))
	r.compare(timeOf("gap error: p99", "", workload.Percentile(99)), dropIn, std, noTarget)
	r.compare(timeOf("its CPU per request", "", workload.CPU), dropIn, std, noTarget)
	return r
}
