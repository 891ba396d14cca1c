// Package suite says what is measured: the rows, their sides and their targets.
package suite

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
	"github.com/tickloop/tickloop/loop"
)

// A Row is a workload with everything that is measured and compared for it.
type Row struct {
	// ID is the row's place in [targetNames] or [cliffNames].
	ID          string
	Name, Title string
	Trials      []Trial
	Comparisons []report.Comparison
}

// A Trial is one measurement of a row, taken once per round in a fresh process.
type Trial struct {
	Variant, Side string
	Run           workload.Func
	// Aside marks a slow trial that no target rests on, which is given fewer rounds.
	Aside bool
	// Before marks a trial that another build of this program takes. See [Row.CompareWithBefore].
	Before bool
}

// Key names the trial within its row.
func (t Trial) Key() string { return report.Key(t.Variant, t.Side) }

// Size scales the workloads. The targets are set for 1 and 1.
type Size struct {
	// Scale multiplies the numbers of timers, connections and jobs.
	Scale float64
	// Length multiplies the numbers of steps and samples, and the spans of time.
	Length float64
}

func (s Size) count(n int) int { return max(int(float64(n)*s.Scale), 16) }
func (s Size) steps(n int) int { return max(int(float64(n)*s.Length), 4) }
func (s Size) span(d time.Duration) time.Duration {
	return max(time.Duration(float64(d)*s.Length), 10*time.Millisecond)
}

// lead is the time from the first arming call to the first deadline. It has to
// grow with the number of timers, whatever the length.
func (s Size) lead(d time.Duration) time.Duration {
	return max(time.Duration(float64(d)*s.Scale), s.span(d))
}

// targets returns the rows that are measured by default, in no order.
func targets(s Size) []Row {
	return slices.Concat(
		costRows(s),
		firingRows(s),
		latenessRows(s),
		cronRows(s),
		[]Row{growthRow(s), echoRow(s)},
		loadRows(s),
		[]Row{bulkRow(s)},
		[]Row{heldUpRow(s)},
		timersRows(s),
		[]Row{otherProgramsRow(s)},
		keyedRows(s),
		[]Row{keyTableRow(s)},
		[]Row{durableRow(s), durableOperationsRow(s), dashboardRow(s)},
	)
}

// The sides.
const (
	epoll     = "epoll"
	wheel     = "wheel"
	bare      = "bare-wheel"
	inline    = "inline"
	spin      = "spin"
	std       = "std"
	deadline  = "setdeadline"
	goZero    = "go-zero"
	timerfd   = "timerfd"
	ours      = "tickloop"
	robfig    = "robfig"
	gocron    = "gocron"
	quartz    = "go-quartz"
	floor     = "floor"
	unordered = "unordered"
)

var (
	onEpoll = loop.WithBackend(loop.Epoll)
	onWheel = loop.WithBackend(loop.Wheel)

	engines = map[string]workload.Engine{
		epoll:  workload.Loop(onEpoll),
		wheel:  workload.Loop(onWheel),
		inline: workload.LoopInline(onEpoll),
		spin:   workload.LoopInline(onEpoll, loop.WithSpin(200*time.Microsecond)),
		bare:   workload.BareWheel,
		std:    workload.Std,
		floor:  workload.Floor,
	}
)

// addTrial adds t, unless its side needs Linux and this is not.
func (r *Row) addTrial(t Trial) {
	if runtime.GOOS == "linux" || !slices.Contains([]string{epoll, inline, spin, timerfd}, t.Side) {
		r.Trials = append(r.Trials, t)
	}
}

func (r *Row) add(variant, side string, run workload.Func) {
	r.addTrial(Trial{Variant: variant, Side: side, Run: run})
}

func (r *Row) addAside(variant, side string, run workload.Func) {
	r.addTrial(Trial{Variant: variant, Side: side, Run: run, Aside: true})
}

// addEngines adds the same workload for each side.
func (r *Row) addEngines(variant string, on func(workload.Engine) workload.Func, sides ...string) {
	for _, side := range sides {
		r.add(variant, side, on(engines[side]))
	}
}

// A measure is one metric of one variant of a row.
type measure struct {
	label, variant, metric string
	unit                   report.Unit
}

func timeOf(label, variant, metric string) measure {
	return measure{label, variant, metric, report.Nanoseconds}
}

func (m measure) of(side string) report.Operand {
	if side == "" {
		return report.Operand{}
	}
	return report.Metric(side, report.Key(m.variant, side), m.metric)
}

// compare adds a line to the table. The peer may be empty.
func (r *Row) compare(m measure, side, peer string, target report.Target) {
	r.Comparisons = append(r.Comparisons,
		report.Comparison{Label: m.label, Unit: m.unit, Ours: m.of(side), Peer: m.of(peer), Target: target})
}

// compareBackends holds Epoll to the target, and Wheel to beating the standard library.
func (r *Row) compareBackends(m measure, target report.Target) {
	r.compare(m, epoll, std, target)
	r.compare(m, wheel, std, times(1))
}

var noTarget report.Target

func times(ratio float64) report.Target {
	return report.Target{Bound: report.RatioAtLeast, Limit: ratio}
}

func atMost(value float64) report.Target {
	return report.Target{Bound: report.ValueAtMost, Limit: value}
}

// short writes 10000 as 10k.
func short(n int) string {
	switch {
	case n%1e6 == 0:
		return fmt.Sprint(n/1e6, "M")
	case n%1e3 == 0:
		return fmt.Sprint(n/1e3, "k")
	}
	return fmt.Sprint(n)
}
