// Package report turns samples into ratios and verdicts, and shows them as tables and plots.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tickloop/tickloop/bench/internal/workload"
)

// Results is a whole run, as saved in JSON.
type Results struct {
	Machine Machine `json:"machine"`
	// Scale and Length are the flags of those names; targets are set for 1 and 1.
	Scale  float64 `json:"scale"`
	Length float64 `json:"length"`
	// Rounds is the fewest that a row had.
	Rounds int   `json:"rounds"`
	Rows   []Row `json:"rows"`
}

// Machine says where a run took place.
type Machine struct {
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Procs    int    `json:"gomaxprocs"`
}

// A Row is one workload: its lines in the table, and the samples behind them.
type Row struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Title    string   `json:"title"`
	Seconds  float64  `json:"seconds"`
	Lines    []Line   `json:"lines"`
	Rounds   []Round  `json:"rounds"`
	Failures []string `json:"failures,omitempty"`
}

// CompareIDs orders rows by number, and those with a letter in front after those without.
func CompareIDs(a, b string) int {
	prefix := func(id string) string { return strings.TrimRight(id, "0123456789") }
	return cmp.Or(cmp.Compare(prefix(a), prefix(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// A Round holds one sample of each of a row's measurements, by [Key].
type Round map[string]workload.Sample

// Key names a measurement within its row. A row with one variant leaves it unnamed.
func Key(variant, side string) string { return strings.TrimPrefix(variant+"/"+side, "/") }

// Merge adds the rows of a later run, which replace those with the same ID.
func (r *Results) Merge(later *Results) error {
	if later.Machine != r.Machine || later.Scale != r.Scale || later.Length != r.Length {
		return fmt.Errorf("a run of %q does not go with one of %q", later.heading(), r.heading())
	}
	r.Rows = slices.Concat(later.Rows, r.Rows)
	slices.SortStableFunc(r.Rows, func(a, b Row) int { return CompareIDs(a.ID, b.ID) })
	r.Rows = slices.CompactFunc(r.Rows, func(a, b Row) bool { return a.ID == b.ID })
	r.Rounds = len(slices.MinFunc(r.Rows, func(a, b Row) int { return len(a.Rounds) - len(b.Rounds) }).Rounds)
	return nil
}

// Failed reports whether any measurement failed its work check.
func (r *Results) Failed() bool {
	for _, row := range r.Rows {
		if len(row.Failures) > 0 {
			return true
		}
	}
	return false
}

func (r *Results) heading() string {
	seconds := 0.0
	for _, row := range r.Rows {
		seconds += row.Seconds
	}
	s := fmt.Sprintf("%s %s, GOMAXPROCS %d, rounds %d, %.0f s", r.Machine.Go, r.Machine.Platform, r.Machine.Procs, r.Rounds, seconds)
	if r.Scale != 1 || r.Length != 1 {
		s += fmt.Sprintf("; scale %g and length %g, which the targets were not set for", r.Scale, r.Length)
	}
	return s
}

func (r *Results) summary() string {
	verdicts, failures := map[Verdict]int{}, 0
	for _, row := range r.Rows {
		failures += len(row.Failures)
		for _, line := range row.Lines {
			verdicts[line.Verdict]++
		}
	}
	return fmt.Sprintf("Targets met: %d, missed: %d. Failed measurements: %d.", verdicts[Met], verdicts[Missed], failures)
}
