package report

import (
	"math"
	"slices"
	"strings"
)

// An Operand is one side of a comparison.
type Operand struct {
	Name string
	// Value is false for a round that lacks a measurement it needs.
	Value func(Round) (float64, bool)
}

// Metric is an operand that reads one metric of one measurement.
func Metric(name, key, metric string) Operand {
	return Operand{name, func(r Round) (float64, bool) {
		v, ok := r[key][metric]
		return v, ok
	}}
}

// Combine is an operand computed from others, round by round.
func Combine(name string, f func([]float64) float64, operands ...Operand) Operand {
	return Operand{name, func(r Round) (float64, bool) {
		values := make([]float64, len(operands))
		for i, o := range operands {
			var ok bool
			values[i], ok = o.Value(r)
			if !ok {
				return 0, false
			}
		}
		return f(values), true
	}}
}

// BeforeKey names the measurement that an earlier build took of the same trial.
func BeforeKey(key string) string { return key + beforeSuffix }

const beforeSuffix = "@before"

// Before is o, read from the measurements of the earlier build.
func (o Operand) Before() Operand {
	return Operand{o.Name + " before", func(r Round) (float64, bool) {
		before := Round{}
		for key, sample := range r {
			if key, ok := strings.CutSuffix(key, beforeSuffix); ok {
				before[key] = sample
			}
		}
		return o.Value(before)
	}}
}

// GeometricMean is for [Combine].
func GeometricMean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}

// A Bound says what a [Target] limits.
type Bound string

// The bounds. The zero Bound sets no target.
const (
	RatioAtLeast Bound = "ratio at least"
	ValueAtMost  Bound = "value at most"
	ValueBelow   Bound = "value below"
)

// A Target is what a line must reach.
type Target struct {
	Bound Bound   `json:"bound"`
	Limit float64 `json:"limit"`
}

// A Verdict is empty where there is no target, or too little was measured to judge it.
type Verdict string

// The verdicts.
const (
	Met    Verdict = "met"
	Missed Verdict = "MISSED"
)

// A Comparison is the recipe for a [Line].
type Comparison struct {
	Label      string
	Unit       Unit
	Ours, Peer Operand // Peer may be the zero Operand
	Target     Target
	// Paired takes the median of the rounds' ratios, not the ratio of the medians.
	// It suits sides that were measured at the same time and share their drift.
	Paired bool
}

// A Line is one comparison over all rounds.
type Line struct {
	Label   string  `json:"label"`
	Unit    Unit    `json:"unit"`
	Ours    *Median `json:"ours,omitempty"`
	Peer    *Median `json:"peer,omitempty"`
	Ratio   *Ratio  `json:"ratio,omitempty"`
	Target  Target  `json:"target,omitzero"`
	Verdict Verdict `json:"verdict,omitempty"`
}

// Median is a side's median over the rounds.
type Median struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

// A Ratio is above 1 where ours is better. Min and Max are those of single rounds.
type Ratio struct {
	Value float64 `json:"value"`
	Min   float64 `json:"min"`
	Max   float64 `json:"max"`
	// Rounds is how many measured both sides.
	Rounds int `json:"rounds"`
}

// Evaluate judges the comparison on what was measured.
func (c Comparison) Evaluate(rounds []Round) Line {
	line := Line{Label: c.Label, Unit: c.Unit, Target: c.Target, Ours: c.Ours.median(rounds), Peer: c.Peer.median(rounds)}
	if line.Ours != nil && line.Peer != nil {
		line.Ratio = c.ratio(rounds, line.Ours.Value, line.Peer.Value)
	}
	line.Verdict = line.judge()
	return line
}

func (c Comparison) ratio(rounds []Round, ours, peer float64) *Ratio {
	quotient := func(v []float64) float64 {
		if c.Unit == PerSecond {
			return v[0] / v[1]
		}
		return v[1] / v[0]
	}
	// A cost of zero gives no ratio, and JSON has no infinity.
	undefined := func(r float64) bool { return math.IsNaN(r) || math.IsInf(r, 0) }
	each := slices.DeleteFunc(Combine("", quotient, c.Ours, c.Peer).values(rounds), undefined)
	value := quotient([]float64{ours, peer})
	if len(each) == 0 || undefined(value) {
		return nil
	}
	if c.Paired {
		value = median(each)
	}
	return &Ratio{value, slices.Min(each), slices.Max(each), len(each)}
}

func (l Line) judge() Verdict {
	var met bool
	switch {
	case l.Target.Bound == RatioAtLeast && l.Ratio != nil:
		met = l.Ratio.Value >= l.Target.Limit
	case l.Target.Bound == ValueAtMost && l.Ours != nil:
		met = l.Ours.Value <= l.Target.Limit
	case l.Target.Bound == ValueBelow && l.Ours != nil:
		met = l.Ours.Value < l.Target.Limit
	default:
		return ""
	}
	if met {
		return Met
	}
	return Missed
}

func (o Operand) values(rounds []Round) []float64 {
	if o.Value == nil {
		return nil
	}
	var values []float64
	for _, r := range rounds {
		if v, ok := o.Value(r); ok {
			values = append(values, v)
		}
	}
	return values
}

func (o Operand) median(rounds []Round) *Median {
	values := o.values(rounds)
	if len(values) == 0 {
		return nil
	}
	return &Median{o.Name, median(values)}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Lines evaluates the comparisons. Where only some sides were measured, it leaves
// out the lines that would only repeat a value.
func Lines(comparisons []Comparison, rounds []Round) []Line {
	type value struct{ label, side string }
	shown := map[value]bool{}
	all := make([]Line, len(comparisons))
	whole := func(i int) bool {
		return all[i].Ours != nil && (all[i].Peer != nil || comparisons[i].Peer.Value == nil)
	}
	// show reports whether line i has a value that no other has shown.
	show := func(i int) (fresh bool) {
		for _, side := range []*Median{all[i].Ours, all[i].Peer} {
			if side != nil && !shown[value{all[i].Label, side.Name}] {
				shown[value{all[i].Label, side.Name}], fresh = true, true
			}
		}
		return fresh
	}
	for i, c := range comparisons {
		all[i] = c.Evaluate(rounds)
		if whole(i) {
			show(i)
		}
	}
	var lines []Line
	for i, line := range all {
		if whole(i) || show(i) {
			lines = append(lines, line)
		}
	}
	return lines
}
