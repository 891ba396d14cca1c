package suite

import (
	"fmt"

	"gonum.org/v1/plot"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// curves gives each side its name and style in every figure.
var curves = map[string]report.Curve{
	std:     {Name: "standard library", Style: 0},
	epoll:   {Name: "tickloop", Style: 1},
	inline:  {Name: "tickloop, inline", Style: 2},
	spin:    {Name: "tickloop, inline with spin", Style: 3},
	timerfd: {Name: "bare timerfd", Style: 4},
	floor:   {Name: "a bare deadline behind a pointer", Style: 4},

	expiryMap:    {Name: "expiry.Map", Style: 1},
	byDescriptor: {Name: "local.Queue, through Fd", Style: 1},
	byChannel:    {Name: "local.Queue, through C", Style: 2},
	dropIn:       {Name: "package timers", Style: 1},
}

// Figures returns the plots.
func Figures() []report.Figure {
	quiet := func(title, load string) report.Panel {
		return report.Panel{Title: title, Curves: append(
			latenessCurves("lateness", load, std, epoll), latenessCurves("inline", load, inline, timerfd, spin)...)}
	}
	busy := func(title, load string) report.Panel {
		return report.Panel{Title: title, Curves: latenessCurves("lateness-busy", load, std, epoll)}
	}
	var populationTicks []plot.Tick
	for n := 10; n <= 1e8; n *= 10 {
		populationTicks = append(populationTicks, plot.Tick{Value: float64(n), Label: short(n)})
	}
	return []report.Figure{
		wholePrograms(),
		latenessFigure("lateness-idle.png", quiet("Idle", idle), quiet("Light TCP load", light)),
		latenessFigure("lateness-busy.png", busy("Every core busy with channel work", channels), busy("Saturated TCP echo", saturated)),
		{
			File: "cost-by-resident.png", XLabel: "resident timers", YLabel: "CPU time per step", XTicks: populationTicks,
			Panels: []report.Panel{growthPanel("Start + stop", starting), growthPanel("Reset to later", resetting)},
		},
	}
}

func wholePrograms() report.Figure {
	sessions := latenessCurves("session-server", "", std, expiryMap)
	for i, side := range []string{std, expiryMap} {
		sessions[i].Points = append(sessions[i].Points, tailPoint("", side, workload.FarTail))
	}
	f := latenessFigure("whole-programs.png",
		report.Panel{Title: "Session server, as half of its sessions expire:\nlatency of a request", Curves: sessions},
		report.Panel{Title: "UDP pacer, a packet every 200 µs:\nlateness of a packet", Curves: latenessCurves("pacer", oneFlow, std, byDescriptor, byChannel)},
		report.Panel{Title: "vegeta at 5,000 requests a second:\nerror of a gap between requests", Curves: latenessCurves("vegeta", "", std, dropIn)})
	f.YLabel, f.XTicks = "time (lower is better)", percentileTicks(10, 50, 75, 90, 95, 99, workload.FarTail)
	f.OwnScales = true
	return f
}

// tailPosition stretches the axis toward the tail: p90 is at 10, and p99 at 100.
func tailPosition(percentile float64) float64 { return 100 / (100 - percentile) }

func tailPoint(variant, side string, p float64) report.Point {
	return report.Point{X: report.Constant(tailPosition(p)), Y: percentile(variant, p).of(side)}
}

func percentileTicks(percentiles ...float64) (ticks []plot.Tick) {
	for _, p := range percentiles {
		ticks = append(ticks, plot.Tick{Value: tailPosition(p), Label: fmt.Sprint(p)})
	}
	return ticks
}

func latenessFigure(file string, panels ...report.Panel) report.Figure {
	return report.Figure{
		File: file, XLabel: "percentile", YLabel: "lateness at callback entry", Panels: panels,
		XTicks: percentileTicks(10, 50, 75, 90, 95, 98, 99, 99.5),
	}
}

func latenessCurves(row, load string, sides ...string) []report.Curve {
	var list []report.Curve
	for _, side := range sides {
		c := curves[side]
		c.Row = row
		for _, p := range workload.Percentiles {
			if p < 100 {
				c.Points = append(c.Points, tailPoint(load, side, p))
			}
		}
		list = append(list, c)
	}
	return list
}

func growthPanel(title, operation string) report.Panel {
	panel := report.Panel{Title: title}
	for _, side := range []string{std, epoll, floor} {
		c := curves[side]
		c.Row = "growth"
		for _, population := range populations {
			key := report.Key(growthVariant(operation, population), side)
			c.Points = append(c.Points, report.Point{
				X: report.Metric(side, key, workload.Resident), Y: report.Metric(side, key, workload.CPU),
			})
		}
		panel.Curves = append(panel.Curves, c)
	}
	return panel
}
