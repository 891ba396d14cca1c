package suite

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// The variants of the lateness rows, by background load.
const (
	idle      = "idle"
	light     = "light-tcp"
	channels  = "channels"
	saturated = "saturated-tcp"
)

var loads = map[string]workload.Load{
	idle: workload.Idle, light: workload.LightTCP, channels: workload.PingPong, saturated: workload.SaturatedTCP,
}

// tailSamples leaves 12 samples beyond p99 in each round. A median needs far fewer.
const (
	tailSamples   = 1200
	medianSamples = 500
)

func lateness(load string, samples int) onEngine {
	return func(e workload.Engine) workload.Func {
		return workload.Lateness(workload.Callbacks(e), loads[load], samples)
	}
}

func percentile(variant string, p float64) measure {
	return timeOf(variant+": "+workload.Percentile(p), variant, workload.Percentile(p))
}

// latenessRows run a chain of timers: each callback reads the clock and arms the next, 1,200 times a
// round. None may be early. An idle process is also measured on a thread that blocks on a bare
// timerfd, which shows what the machine itself allows.
//
// The load runs in the same process. Light load is 4 connections that pause 5 ms between round
// trips. Saturated TCP is 128 connections per core that never pause. Channel work is a pair of
// goroutines per core that pass a token and compute for 20 µs. The count of cores in use may leave
// out the kernel's own loopback work.
func latenessRows(s Size) []Row {
	callbacks := func(r *Row, load string, p50, p99 float64) {
		r.addEngines(load, lateness(load, s.steps(tailSamples)), epoll, std)
		r.compare(percentile(load, 50), epoll, std, times(p50))
		r.compare(percentile(load, 99), epoll, std, times(p99))
	}
	quiet := Row{Name: "lateness", Title: "Lateness of chained 0.1 to 2 ms timers"}
	callbacks(&quiet, idle, 10, 5)
	callbacks(&quiet, light, 10, 5)
	for _, load := range []string{idle, light} {
		// The bare timerfd shows how much of the tail is the machine's.
		quiet.addAside(load, timerfd, workload.Lateness(workload.BareTimerfd, loads[load], s.steps(tailSamples)))
		quiet.compare(percentile(load, 99), epoll, timerfd, noTarget)
	}
	busy := Row{Name: "lateness-busy", Title: "Lateness with every core busy"}
	callbacks(&busy, channels, 1/1.3, 0.5)
	callbacks(&busy, saturated, 0.5, 0.5)
	for _, load := range []string{channels, saturated} {
		busy.compare(measure{load + ": load", load, workload.Cores, report.Cores}, epoll, std, noTarget)
	}
	return []Row{quiet, inlineRow(s), busy, tickerRow(s)}
}

// inlineRow runs a chain of 500 timers a round. The spin is 200 µs.
func inlineRow(s Size) Row {
	r := Row{Name: "inline", Title: "Lateness of inline callbacks, against a bare timerfd and epoll_wait"}
	for _, load := range []string{idle, light} {
		r.addEngines(load, lateness(load, s.steps(medianSamples)), inline, spin)
		r.add(load, timerfd, workload.Lateness(workload.BareTimerfd, loads[load], s.steps(medianSamples)))
		r.compare(percentile(load, 50), inline, timerfd, times(1/1.3))
		r.compare(percentile(load, 50), spin, timerfd, times(5))
	}
	for _, side := range []string{inline, spin} {
		r.compare(timeOf("idle: CPU per fire", idle, workload.CPU), side, timerfd, noTarget)
	}
	return r
}

// tickerRow has a goroutine read the ticker's channel and then the clock.
func tickerRow(s Size) Row {
	const period = 250 * time.Microsecond
	span := s.span(2 * time.Second)
	r := Row{Name: "ticker", Title: fmt.Sprintf("A %v ticker for %v", period, span)}
	r.addEngines("", func(e workload.Engine) workload.Func {
		return workload.TickerGaps(workload.ChannelTicks(e), period, span)
	}, epoll, std)
	r.addAside("", timerfd, workload.TickerGaps(workload.BarePeriodic, period, span))
	lost := measure{"ticks lost", "", workload.Lost, report.Percent}
	r.compare(timeOf("gap error: p50", "", workload.Percentile(50)), epoll, std, times(10))
	r.compare(lost, epoll, std, report.Target{Bound: report.ValueBelow, Limit: 1})
	r.compare(lost, epoll, timerfd, noTarget)
	return r
}
