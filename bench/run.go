package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/suite"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// run measures the rows in turn. When ctx ends it returns those that are complete.
func (o *options) run(ctx context.Context) *report.Results {
	results := &report.Results{
		Machine: report.Machine{Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, Procs: runtime.GOMAXPROCS(0)},
		Scale:   o.size.Scale, Length: o.size.Length, Rounds: o.rounds,
	}
	for i, row := range o.rows {
		fmt.Fprintf(os.Stderr, "[%d/%d] %s: %s ", i+1, len(o.rows), row.Name, row.Title)
		start := time.Now()
		result := o.runRow(ctx, row)
		result.Seconds = time.Since(start).Seconds()
		fmt.Fprintf(os.Stderr, " %.1f s\n", result.Seconds)
		if ctx.Err() != nil {
			break
		}
		results.Rows = append(results.Rows, result)
	}
	return results
}

// runRow prints a dot for each measurement, and an x for one that fails and is then left out.
func (o *options) runRow(ctx context.Context, row suite.Row) report.Row {
	result := report.Row{ID: row.ID, Name: row.Name, Title: row.Title}
	trials, failed := slices.Clone(row.Trials), map[string]bool{}
	for round := range o.rounds {
		samples := report.Round{}
		for _, trial := range trials {
			key, program := trial.Key(), o.self
			if trial.Before {
				key, program = report.BeforeKey(key), o.against
			}
			if failed[key] || trial.Aside && round >= o.asideRounds {
				continue
			}
			sample, err := measure(ctx, program, request{
				Size: o.size, Row: row.ID, Key: trial.Key(),
				Env: workload.Env{Seed: o.seed + uint64(round), Profile: o.profile},
			})
			switch {
			case ctx.Err() != nil:
				return result
			case err != nil:
				failed[key] = true
				result.Failures = append(result.Failures, fmt.Sprintf("%s: %v", key, err))
				fmt.Fprint(os.Stderr, "x")
			default:
				samples[key] = sample
				fmt.Fprint(os.Stderr, ".")
			}
		}
		result.Rounds = append(result.Rounds, samples)
		slices.Reverse(trials) // so that no side always runs first
	}
	result.Lines = report.Lines(row.Comparisons, result.Rounds)
	return result
}
