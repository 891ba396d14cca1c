package report

import (
	"fmt"
	"slices"
	"strings"
)

// A Headline picks one line of the full table, and says in a user's words what it measures.
type Headline struct {
	// Row and Label name the line. Of several with that label, the first counts.
	Row, Label string
	// What and Peer are Markdown.
	What, Peer string
}

// Headlines is a short table in Markdown. It fails if the run lacks one of the lines.
func (r *Results) Headlines(headlines []Headline) (string, error) {
	var b strings.Builder
	b.WriteString("| Workload | tickloop | Compared with | | Ratio | Benchmark |\n|---|--:|---|--:|--:|---|\n")
	for _, h := range headlines {
		line := r.find(h.Row, h.Label)
		if line.Ratio == nil {
			return "", fmt.Errorf("the run has no ratio for %q in row %s", h.Label, h.Row)
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s× | `%s` |\n", h.What,
			line.Unit.format(line.Ours.Value), h.Peer, line.Unit.format(line.Peer.Value), threeDigits(line.Ratio.Value), h.Row)
	}
	return b.String(), nil
}

// find returns the zero Line if there is none.
func (r *Results) find(name, label string) Line {
	for _, row := range r.Rows {
		i := slices.IndexFunc(row.Lines, func(l Line) bool { return l.Label == label })
		if row.Name == name && i >= 0 {
			return row.Lines[i]
		}
	}
	return Line{}
}
