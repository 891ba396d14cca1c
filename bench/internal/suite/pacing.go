package suite

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/timers"
)

// The sides of a pacer that sleeps.
const (
	loopSleep   = "loop-sleep"
	timersSleep = "timers-sleep"
)

// pacerRow sends UDP packets of 1,200 bytes from one goroutine to another process, for a second. A
// packet's lateness counts from when it was due until it is handed to the socket. The peer is a heap
// of flows and a time.Timer in a select. When it wakes late it sends all that are due, so it also
// wakes less often. The pacer on Fd blocks in poll, and yields every 8 ms as docs/pacing.md advises.
//
// One flow sends every 200 µs: first in an idle process, then in one whose every core is busy for
// 50 ms in each 100. There the other goroutines' work is counted too. 1,000 flows together send
// every 20 µs, each with a fixed period and a random phase.
func pacerRow(s Size) Row {
	r := Row{Name: "pacer", Title: "A UDP pacer in one goroutine: one flow at 5,000 packets a second, and 1,000 flows at 50,000"}
	if runtime.GOOS != "linux" {
		return r
	}
	pacers := map[string]workload.Pacer{
		std:          workload.StdPacer,
		byDescriptor: workload.LocalPacer(workload.ByDescriptor),
		byWait:       workload.LocalPacer(workload.ByWait),
		byChannel:    workload.LocalPacer(workload.ByChannel),
		loopSleep:    workload.SleepPacer(func(d time.Duration) error { return loop.Default().Sleep(context.Background(), d) }),
		timersSleep:  workload.SleepPacer(func(d time.Duration) error { timers.Sleep(d); return nil }),
	}
	oneFlowSides := []string{byDescriptor, byWait, loopSleep, timersSleep, byChannel}
	const gap = 200 * time.Microsecond

	addIdle := func(label, variant string, flows int, gap time.Duration, sides []string) {
		r.add(variant, std, workload.PacePackets(pacers[std], flows, gap, s.span(time.Second)))
		for _, side := range sides {
			r.add(variant, side, workload.PacePackets(pacers[side], flows, gap, s.span(time.Second)))
			r.compare(timeOf(label+": lateness p50", variant, workload.Percentile(50)), side, std, times(20))
			r.compare(timeOf(label+": lateness p99", variant, workload.Percentile(99)), side, std, times(5))
			cpu := noTarget
			if flows == 1 && side != byChannel {
				cpu = times(1 / 1.75)
			}
			r.compare(timeOf(label+": CPU per packet", variant, workload.CPU), side, std, cpu)
		}
	}
	addIdle("one flow", oneFlow, 1, gap, oneFlowSides)
	addIdle("1,000 flows", manyFlows, 1000, gap/10, []string{byDescriptor, byWait, byChannel})

	const halfBusy = "half-busy"
	addHalfBusy := func(side string) {
		span := max(s.span(time.Second), 200*time.Millisecond)
		r.add(halfBusy, side, workload.HalfBusy(workload.PacePackets(pacers[side], 1, gap, span)))
	}
	addHalfBusy(std)
	for _, side := range oneFlowSides {
		addHalfBusy(side)
		lateness, work := times(5), times(0.95)
		if side == byChannel {
			lateness, work = noTarget, noTarget
		}
		r.compare(timeOf("busy half of the time: lateness p99", halfBusy, workload.Percentile(99)), side, std, lateness)
		r.compare(measure{"busy half of the time: the others' work", halfBusy, workload.Steps, report.PerSecond}, side, std, work)
	}
	return r
}

// otherProgramsRow has four programs that were not written for precision. Each runs for a second.
//
//   - A janitor waits on one timer for its next deadline, and drops what is due. Dense deadlines are
//     compared with deadlines 200 µs apart, which get a wake-up each.
//   - ttlcache is rewritten by usetimers, and expires 20,000 keys that were set beforehand.
//   - One goroutine passes a limiter of x/time/rate as often as it can.
//   - kcp-go keeps 2,000 idle sessions with its default settings, so each is updated every 100 ms.
//     Its scheduler lets updates within 5 ms share a wake-up. The one on package local has that slack.
func otherProgramsRow(s Size) Row {
	r := Row{Name: "other-programs", Title: "Other people's programs: a janitor, ttlcache, x/time/rate and kcp-go"}
	if runtime.GOOS != "linux" {
		return r
	}
	span := s.span(time.Second)
	cores := func(label, variant string) measure { return measure{label, variant, workload.Cores, report.Cores} }

	janitor := func(gap time.Duration) measure {
		variant := fmt.Sprint("janitor-", gap.Microseconds())
		r.add(variant, dropIn, workload.Janitor(workload.TimersTimer, gap, span))
		return cores(fmt.Sprintf("janitor, deadlines %v apart: CPU", gap), variant)
	}
	sparse := janitor(200 * time.Microsecond).of(dropIn)
	sparse.Name += " at 200µs"
	for _, gap := range []time.Duration{20 * time.Microsecond, 50 * time.Microsecond} {
		dense := janitor(gap)
		r.Comparisons = append(r.Comparisons,
			report.Comparison{Label: dense.label, Unit: dense.unit, Ours: dense.of(dropIn), Peer: sparse, Target: times(1 / 1.75)})
		r.addAside(dense.variant, std, workload.Janitor(workload.StdTimer, gap, span))
		r.compare(dense, dropIn, std, noTarget)
	}

	keys := int(20_000 * span.Seconds())
	r.add(ttlCache, dropIn, workload.TTLCacheExpiry(true, keys, span))
	r.add(ttlCache, std, workload.TTLCacheExpiry(false, keys, span))
	r.compare(cores("ttlcache, 20k keys a second: CPU", ttlCache), dropIn, std, times(1.0/3))

	const limited, recipe = "rate", "recipe"
	r.add(limited, recipe, workload.RateLimited(true, 5000, span))
	r.addAside(limited, std, workload.RateLimited(false, 5000, span))
	reached := measure{"x/time/rate at 5,000 a second: rate reached", limited, workload.Throughput, report.PerSecond}
	limit := report.Metric("the limit", report.Key(limited, recipe), workload.Limit)
	r.Comparisons = append(r.Comparisons,
		report.Comparison{Label: reached.label, Unit: reached.unit, Ours: reached.of(recipe), Peer: limit, Target: times(0.95)})
	r.compare(reached, recipe, std, noTarget)

	const kcp = "kcp"
	sessions := s.count(2000)
	r.add(kcp, localQueue, workload.IdleKCPSessions(true, sessions, span))
	r.add(kcp, std, workload.IdleKCPSessions(false, sessions, span))
	r.compare(cores("kcp-go, "+short(sessions)+" idle sessions: CPU", kcp), localQueue, std, times(1.5))
	return r
}
