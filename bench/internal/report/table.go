package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A Unit says how a value is shown. For PerSecond alone, more is better.
type Unit string

// The units.
const (
	Nanoseconds Unit = "ns"
	Bytes       Unit = "B"
	Megabytes   Unit = "MB"
	Allocations Unit = "allocs"
	Cores       Unit = "cores"
	Percent     Unit = "%"
	PerSecond   Unit = "/s"
)

func (u Unit) format(v float64) string {
	suffix := string(u)
	if u == Nanoseconds {
		for _, larger := range []string{"µs", "ms", "s"} {
			if math.Abs(v) >= 999.5 {
				v, suffix = v/1000, larger
			}
		}
	}
	return threeDigits(v) + " " + suffix
}

func threeDigits(v float64) string {
	if math.Abs(v) >= 999.5 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

var columns = []string{"Measure", "Ours", "", "Peer", "", "Ratio", "Spread", "Target", "Verdict"}

func (l Line) cells() []string {
	cells := []string{l.Label}
	for _, side := range []*Median{l.Ours, l.Peer} {
		if side == nil {
			cells = append(cells, "", "")
		} else {
			cells = append(cells, side.Name, l.Unit.format(side.Value))
		}
	}
	var ratio, spread, target string
	if r := l.Ratio; r != nil {
		ratio, spread = threeDigits(r.Value)+"×", threeDigits(r.Min)+"–"+threeDigits(r.Max)
		if r.Rounds == 1 {
			spread = "one round"
		}
	}
	switch l.Target.Bound {
	case RatioAtLeast:
		target = "≥ " + threeDigits(l.Target.Limit) + "×"
	case ValueAtMost:
		target = "≤ " + l.Unit.format(l.Target.Limit)
	case ValueBelow:
		target = "< " + l.Unit.format(l.Target.Limit)
	}
	return append(cells, ratio, spread, target, string(l.Verdict))
}

// Text is the table for a terminal.
func (r *Results) Text() string {
	// Titles go in afterwards: inside the tabwriter they would end its columns.
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(columns, "\t"))
	for _, row := range r.Rows {
		for _, line := range row.Lines {
			fmt.Fprintln(w, strings.Join(line.cells(), "\t"))
		}
	}
	w.Flush()
	lines := strings.Split(aligned.String(), "\n")

	var b strings.Builder
	take := func(n int) {
		for _, line := range lines[:n] {
			fmt.Fprintf(&b, "    %s\n", strings.TrimRight(line, " "))
		}
		lines = lines[n:]
	}
	fmt.Fprintf(&b, "%s\n\n", r.heading())
	take(1)
	for _, row := range r.Rows {
		fmt.Fprintf(&b, "%-3s %s\n", row.ID, row.Title)
		take(len(row.Lines))
		for _, failure := range row.Failures {
			fmt.Fprintf(&b, "    FAILED %s\n", failure)
		}
	}
	fmt.Fprintf(&b, "\n%s\n", r.summary())
	return b.String()
}

var escape = strings.NewReplacer("*", `\*`, "|", `\|`, "<", `\<`, "\n", " ")

// Markdown is the table for a document.
func (r *Results) Markdown() string {
	var b strings.Builder
	write := func(id string, cells ...string) {
		fmt.Fprintf(&b, "| %s |", id)
		for _, cell := range cells {
			fmt.Fprintf(&b, " %s |", cell)
		}
		fmt.Fprintf(&b, "%s\n", strings.Repeat(" |", len(columns)-len(cells)))
	}
	fmt.Fprintf(&b, "%s\n\n", r.heading())
	write("#", columns...)
	fmt.Fprintf(&b, "|%s\n", strings.Repeat("---|", 1+len(columns)))
	for _, row := range r.Rows {
		write(row.ID, "**"+escape.Replace(row.Title)+"**")
		for _, line := range row.Lines {
			cells := line.cells()
			for i := range cells {
				cells[i] = escape.Replace(cells[i])
			}
			write("", cells...)
		}
		for _, failure := range row.Failures {
			write("", "FAILED "+escape.Replace(failure))
		}
	}
	fmt.Fprintf(&b, "\n%s\n", r.summary())
	return b.String()
}
