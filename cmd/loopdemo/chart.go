package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

func printRow[T string | time.Duration](label string, ours, theirs T) {
	fmt.Printf("  %-23s %11v %16v\n", label, ours, theirs)
}

// progress is how many quarters of some work have been reported.
type progress int

// advance reports each quarter as it is done, and returns false after the last.
func (p *progress) advance(done, total int) bool {
	for ; int(*p) < 4*done/total; *p++ {
		fmt.Printf(" %d%%", 25*(*p+1))
	}
	if done == total {
		fmt.Println()
	}
	return done < total
}

func printCosts(ours, theirs measurement) {
	fmt.Println()
	printRow("", "tickloop", "time.AfterFunc")
	for _, line := range []struct {
		label string
		cell  func(measurement) string
	}{
		{"start a timer", func(m measurement) string { return fmt.Sprintf("%.0f ns", m.start) }},
		{"reset one at random", func(m measurement) string { return fmt.Sprintf("%.0f ns", m.reset) }},
		{"stop one at random", func(m measurement) string { return fmt.Sprintf("%.0f ns", m.stop) }},
		{"heap for each", func(m measurement) string { return fmt.Sprintf("%d B", m.heap/int64(m.timers)) }},
		{"heap for all", func(m measurement) string { return megabytes(m.heap) }},
	} {
		printRow(line.label, line.cell(ours), line.cell(theirs))
	}
}

// latenessBounds are the upper bounds of every row of the histogram but the last.
var latenessBounds = []time.Duration{
	10 * time.Microsecond, 20 * time.Microsecond, 50 * time.Microsecond,
	100 * time.Microsecond, 200 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2 * time.Millisecond, 5 * time.Millisecond,
}

func printLateness(ours, theirs []time.Duration) {
	fmt.Printf("\nLateness of %s of them, restarted with delays of %v to %v, %d at a time\n\n",
		grouped(len(ours)), shortestFiredDelay, longestFiredDelay, firingAtOnce)
	row := func(label, left, right string) {
		fmt.Println(strings.TrimRight(fmt.Sprintf("  %10s   %-31s %s", label, left, right), " "))
	}
	row("", "tickloop", "time.AfterFunc")
	ourShares, theirShares := histogram(ours), histogram(theirs)
	for i, bound := range latenessBounds {
		row("< "+bound.String(), bar(ourShares[i]), bar(theirShares[i]))
	}
	row("more", bar(ourShares[len(latenessBounds)]), bar(theirShares[len(latenessBounds)]))
	fmt.Println()
	for _, line := range []struct {
		label string
		q     float64
	}{{"least", 0}, {"median", 0.5}, {"99%", 0.99}, {"most", 1}} {
		row(line.label, rounded(quantile(ours, line.q)).String(), rounded(quantile(theirs, line.q)).String())
	}
}

// histogram returns the share of sorted that falls in each row.
func histogram(sorted []time.Duration) []float64 {
	var shares []float64
	counted := 0
	for _, bound := range latenessBounds {
		below, _ := slices.BinarySearch(sorted, bound)
		shares = append(shares, float64(below-counted)/float64(len(sorted)))
		counted = below
	}
	return append(shares, float64(len(sorted)-counted)/float64(len(sorted)))
}

func bar(share float64) string {
	const fullWidth = 24
	if share == 0 {
		return "    -"
	}
	return fmt.Sprintf("%4.1f%% %s", max(100*share, 0.1), strings.Repeat("█", int(share*fullWidth+0.5)))
}
