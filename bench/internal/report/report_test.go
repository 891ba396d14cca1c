package report

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

// rounds pairs our values with the peer's; NaN stands for a missing measurement.
func rounds(pairs ...[2]float64) []Round {
	var all []Round
	for _, pair := range pairs {
		r := Round{}
		for i, side := range []string{"ours", "peer"} {
			if !math.IsNaN(pair[i]) {
				r[side] = map[string]float64{"cost": pair[i]}
			}
		}
		all = append(all, r)
	}
	return all
}

func comparison(unit Unit, target Target) Comparison {
	return Comparison{Label: "a*b", Unit: unit, Target: target, Ours: Metric("ours", "ours", "cost"), Peer: Metric("peer", "peer", "cost")}
}

func TestRatioAndSpread(t *testing.T) {
	measured := rounds([2]float64{10, 20}, [2]float64{100, 400}, [2]float64{20, 100})
	c := comparison(Nanoseconds, Target{})
	if got, want := *c.Evaluate(measured).Ratio, (Ratio{5, 2, 5, 3}); got != want {
		t.Errorf("ratio of medians = %v, want %v", got, want)
	}
	c.Paired = true
	if got, want := *c.Evaluate(measured).Ratio, (Ratio{4, 2, 5, 3}); got != want {
		t.Errorf("median of ratios = %v, want %v", got, want)
	}
}

func TestVerdict(t *testing.T) {
	for _, tc := range []struct {
		name       string
		unit       Unit
		target     Target
		ours, peer float64
		want       Verdict
	}{
		{"on the target", Nanoseconds, Target{RatioAtLeast, 3}, 100, 300, Met},
		{"short of it, though it prints alike", Nanoseconds, Target{RatioAtLeast, 3}, 100, 299.9, Missed},
		{"a higher rate", PerSecond, Target{RatioAtLeast, 1}, 101, 100, Met},
		{"a lower rate", PerSecond, Target{RatioAtLeast, 0.98}, 97, 100, Missed},
		{"at most", Bytes, Target{ValueAtMost, 65}, 65, 1, Met},
		{"over", Allocations, Target{ValueAtMost, 0}, 0.001, 1, Missed},
		{"not below", Percent, Target{ValueBelow, 1}, 1, 50, Missed},
		{"zero cost", Percent, Target{ValueBelow, 1}, 0, 50, Met},
		{"no peer", Nanoseconds, Target{RatioAtLeast, 3}, 1, math.NaN(), ""},
		{"not ours", Bytes, Target{ValueAtMost, 65}, math.NaN(), 1, ""},
		{"no target", Nanoseconds, Target{}, 1, 2, ""},
	} {
		line := comparison(tc.unit, tc.target).Evaluate(rounds([2]float64{tc.ours, tc.peer}))
		if line.Verdict != tc.want {
			t.Errorf("%s: verdict %q, want %q", tc.name, line.Verdict, tc.want)
		}
		if _, err := json.Marshal(line); err != nil {
			t.Errorf("%s: %v", tc.name, err)
		}
	}
}

func TestAverages(t *testing.T) {
	if got := median([]float64{9, 1, 2, 4}); got != 3 {
		t.Errorf("median = %v, want 3", got)
	}
	if got := GeometricMean([]float64{2, 8}); math.Abs(got-4) > 1e-9 {
		t.Errorf("geometric mean = %v, want 4", got)
	}
}

func TestLinesRepeatNoValue(t *testing.T) {
	whole := comparison(Nanoseconds, Target{})
	partial := whole
	partial.Peer = Metric("absent", "absent", "cost")
	lines := Lines([]Comparison{partial, whole}, rounds([2]float64{1, 2}))
	if len(lines) != 1 || lines[0].Ratio == nil {
		t.Errorf("lines = %+v, want only the one with a ratio", lines)
	}
	if lines := Lines([]Comparison{partial, whole}, rounds([2]float64{1, math.NaN()})); len(lines) != 1 {
		t.Errorf("%d lines for one value", len(lines))
	}
}

func TestTables(t *testing.T) {
	line := comparison(Nanoseconds, Target{RatioAtLeast, 3}).Evaluate(rounds([2]float64{999.7, 2e6}))
	r := &Results{Rows: []Row{{ID: "1", Title: "Title", Lines: []Line{line}, Failures: []string{"broken"}}}}
	if want := `a\*b | ours 1 µs | peer 2 ms | 2001× (one round) | ≥3×` + "\n"; !strings.Contains(r.Markdown(), want) {
		t.Errorf("no %q in\n%s", want, r.Markdown())
	}
	for _, want := range []string{"2001×", "FAILED broken", "met: 1, missed: 0. Failed measurements: 1."} {
		if !strings.Contains(r.Text(), want) {
			t.Errorf("no %q in\n%s", want, r.Text())
		}
	}
}

func TestMerge(t *testing.T) {
	run := func(title string, rounds int, ids ...string) *Results {
		r := &Results{Scale: 1, Length: 1, Rounds: rounds}
		for _, id := range ids {
			r.Rows = append(r.Rows, Row{ID: id, Title: title, Rounds: make([]Round, rounds)})
		}
		return r
	}
	all := run("a", 5, "2", "10", "c1")
	if err := all.Merge(run("b", 3, "9", "10", "c10", "c2")); err != nil {
		t.Fatal(err)
	}
	var got string
	for _, row := range all.Rows {
		got += " " + row.ID + row.Title
	}
	if want := " 2a 9b 10b c1a c2b c10b"; got != want || all.Rounds != 3 {
		t.Errorf("rows%s in %d rounds, want%s in 3", got, all.Rounds, want)
	}
	small := run("c", 5, "1")
	small.Scale = 0.1
	if err := all.Merge(small); err == nil {
		t.Error("runs of different sizes were merged")
	}
}
