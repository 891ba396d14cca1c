package main

import (
	"testing"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/suite"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

func TestEarlierBuildReplacesThePeers(t *testing.T) {
	rows, err := suite.Select(suite.Size{Scale: 1, Length: 1}, suite.Filter{Rows: "9"})
	if err != nil {
		t.Fatal(err)
	}
	row := rows[0]
	row.CompareWithBefore(parseList("8   Title\n    wheel\n9   Title\n    dense/wheel dense/std\n")["9"])
	if len(row.Trials) != 2 || row.Trials[0].Before || !row.Trials[1].Before || row.Trials[1].Key() != "dense/wheel" {
		t.Fatalf("trials %+v, want dense/wheel and its twin", row.Trials)
	}
	for cost, want := range map[float64]report.Verdict{104: report.Met, 106: report.Missed} {
		round := report.Round{"dense/wheel": {workload.CPU: cost}, report.BeforeKey("dense/wheel"): {workload.CPU: 100}}
		if lines := report.Lines(row.Comparisons, []report.Round{round}); len(lines) != 1 || lines[0].Verdict != want {
			t.Errorf("from 100 to %v gives %+v, want one line that is %s", cost, lines, want)
		}
	}
}
