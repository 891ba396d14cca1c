package workload

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Percentiles lists those that a distribution is reported at.
var Percentiles = []float64{10, 25, 50, 75, 90, 95, 98, 99, 99.5, 100}

// Percentile names the metric for one of [Percentiles].
func Percentile(p float64) string { return fmt.Sprintf("p%g", p) }

// addPercentiles records the distribution of values by nearest rank, at [Percentiles] and any
// others. It sorts values.
func (s Sample) addPercentiles(values []time.Duration, others ...float64) error {
	if len(values) == 0 {
		return fmt.Errorf("nothing was observed: %w", ErrOverrun)
	}
	slices.Sort(values)
	for _, p := range slices.Concat(Percentiles, others) {
		rank := int(math.Ceil(p * float64(len(values)) / 100))
		s[Percentile(p)] = float64(values[rank-1])
	}
	s[Count] = float64(len(values))
	return nil
}
