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
	ratio, spread := l.Ratio.format()
	return append(cells, ratio, spread, l.Target.format(l.Unit), string(l.Verdict))
}

func (r *Ratio) format() (ratio, spread string) {
	if r == nil {
		return "", ""
	}
	ratio = threeDigits(r.Value) + "×"
	if r.Rounds == 1 {
		return ratio, "one round"
	}
	return ratio, threeDigits(r.Min) + "–" + threeDigits(r.Max)
}

func (t Target) format(u Unit) string {
	switch t.Bound {
	case RatioAtLeast:
		return "≥" + threeDigits(t.Limit) + "×"
	case ValueAtMost:
		return "≤" + u.format(t.Limit)
	case ValueBelow:
		return "<" + u.format(t.Limit)
	}
	return ""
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
		fmt.Fprintf(&b, "%s: %s\n", row.Name, row.Title)
		take(len(row.Lines))
		for _, failure := range row.Failures {
			fmt.Fprintf(&b, "    FAILED %s\n", failure)
		}
	}
	fmt.Fprintf(&b, "\n%s\n", r.summary())
	return b.String()
}

var escape = strings.NewReplacer("*", `\*`, "|", `\|`, "<", `\<`, "\n", " ")

// Markdown has a section with a table for each row. It marks only the targets that were missed.
func (r *Results) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\n%s\n", r.heading(), r.summary())
	for _, row := range r.Rows {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n", row.Name, escape.Replace(row.Title))
		b.WriteString("Measure | Ours | Peer | Ratio (spread) | Target\n---|---|---|---|---\n")
		for _, line := range row.Lines {
			fmt.Fprintln(&b, line.markdown())
		}
		for _, failure := range row.Failures {
			fmt.Fprintf(&b, "\nFAILED %s\n", escape.Replace(failure))
		}
	}
	return b.String()
}

func (l Line) markdown() string {
	side := func(m *Median) string {
		if m == nil {
			return ""
		}
		return m.Name + " " + l.Unit.format(m.Value)
	}
	ratio, spread := l.Ratio.format()
	if spread != "" {
		ratio += " (" + spread + ")"
	}
	cells := []string{l.Label, side(l.Ours), side(l.Peer), ratio, l.Target.format(l.Unit)}
	for i := range cells {
		cells[i] = escape.Replace(cells[i])
	}
	text := strings.TrimRight(strings.Join(cells, " | "), " |")
	if l.Verdict == Missed {
		text += " **MISSED**"
	}
	return text
}
