package suite

import (
	"slices"

	"github.com/tickloop/tickloop/bench/internal/report"
)

// allowedGrowth is how far a cost may rise from one build to the next.
const allowedGrowth = 1.05

// CompareWithBefore replaces the row's peers with an earlier build, which has the trials that
// keys names. Each of our trials is taken next to its twin, so their ratios are paired.
func (r *Row) CompareWithBefore(keys []string) {
	var comparisons []report.Comparison
	for _, c := range r.Comparisons {
		repeats := func(seen report.Comparison) bool { return seen.Label == c.Label && seen.Ours.Name == c.Ours.Name }
		if !slices.ContainsFunc(comparisons, repeats) {
			c.Peer, c.Target, c.Paired = c.Ours.Before(), times(1/allowedGrowth), true
			comparisons = append(comparisons, c)
		}
	}
	var trials []Trial
	for _, t := range r.Trials {
		isOurs := t.Side == ours || slices.ContainsFunc(comparisons, func(c report.Comparison) bool { return c.Ours.Name == t.Side })
		if isOurs && slices.Contains(keys, t.Key()) {
			twin := t
			twin.Before = true
			trials = append(trials, t, twin)
		}
	}
	r.Trials, r.Comparisons = trials, comparisons
}
