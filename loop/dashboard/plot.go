package dashboard

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// Plots are inline SVG whose lengths are percentages. So they fit any width with no script, and
// their text keeps its size.

// A bar is one rectangle of a plot.
type bar struct {
	X, Y, Width, Height float64
	Class, Title        string
	Tick                string // a label on the axis, at the bar's right edge
}

// Right is where the bar ends.
func (b bar) Right() float64 { return b.X + b.Width }

// lateness is the loop's histogram, from each deadline to the start of its callback.
type lateness struct {
	Count   uint64   `json:"count"`
	Median  span     `json:"p50_seconds"`
	P99     span     `json:"p99_seconds"`
	Buckets []bucket `json:"buckets"`
}

type bucket struct {
	AtMost span   `json:"at_most_seconds,omitzero"` // zero for the last, which has no bound
	Count  uint64 `json:"count"`
}

func newLateness(h loop.Histogram) lateness {
	// The last bucket is shown as the bound that it exceeds.
	last := len(h.Counts) - 1
	quantile := func(q float64) span { return span(min(h.Quantile(q), h.Bound(last-1))) }
	l := lateness{Count: h.Count(), Median: quantile(0.5), P99: quantile(0.99)}
	for i, n := range h.Counts {
		l.Buckets = append(l.Buckets, bucket{span(h.Bound(i)), n})
	}
	l.Buckets[last].AtMost = 0
	return l
}

// Bars returns a column for each bucket.
func (l lateness) Bars() []bar {
	const (
		axis       = 85 // the labels take the rest of the height
		leastShown = 2  // one late callback in a million must still show
		late       = span(10 * time.Millisecond)
		tickEvery  = 5
	)
	var tallest uint64
	for _, b := range l.Buckets {
		tallest = max(tallest, b.Count)
	}
	width := 100 / float64(len(l.Buckets))
	bars := make([]bar, len(l.Buckets))
	for i, b := range l.Buckets {
		column := bar{X: (float64(i) + 0.1) * width, Width: 0.9 * width, Class: "prompt"}
		if b.Count > 0 {
			column.Height = max(axis*float64(b.Count)/float64(tallest), leastShown)
		}
		column.Y = axis - column.Height
		column.Title = fmt.Sprintf("up to %v: %s", b.AtMost, thousands(b.Count))
		if b.AtMost == 0 {
			column.Title = fmt.Sprintf("over %v: %s", l.Buckets[i-1].AtMost, thousands(b.Count))
		}
		if b.AtMost == 0 || b.AtMost > late {
			column.Class = "late"
		}
		if i%tickEvery == 0 {
			column.Tick = b.AtMost.String()
		}
		bars[i] = column
	}
	return bars
}

// plotBacklogs gives each handler a stacked bar, all on one scale.
func plotBacklogs(handlers []handlerRow) {
	const leastShown = 1.5
	longest := 1
	for _, h := range handlers {
		longest = max(longest, h.Due+h.Running+h.Retrying)
	}
	for i, h := range handlers {
		var x float64
		counts := []int{h.Due, h.Running, h.Retrying}
		scale := (100 - leastShown*float64(len(counts))) / float64(longest)
		for part, class := range []string{"due", "running", "retrying"} {
			if counts[part] == 0 {
				continue
			}
			width := max(scale*float64(counts[part]), leastShown)
			title := thousands(counts[part]) + " " + class
			handlers[i].Bars = append(handlers[i].Bars, bar{X: x, Width: width, Height: 100, Class: class, Title: title})
			x += width
		}
	}
}
