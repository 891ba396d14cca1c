package search

import (
	"time"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// Prev returns the last time of r that is strictly before the given one. It
// returns the zero time if there is none, or if the search gives up.
func Prev(r Rule, before time.Time) time.Time {
	if o, ok := r.(once); ok && o.When.Before(before) {
		return o.When // even outside the years 1 to 9999
	}
	s := newSearch(r, before.Location())
	s.steps += 3 * baseSteps // it asks some dozens of questions where Next asks one
	bounds := r.outline().bounds

	// No time lies from end up to before. Move end back, ever further, until one turns up.
	const widest = 250 * 365 * 24 * time.Hour
	var last time.Time
	end := schedule.Earlier(before.Round(0), bounds.Last().Add(1))
	for width := time.Millisecond; end.After(bounds.First()) && !s.stopped(); width = min(width, widest/8) * 8 {
		from := schedule.Later(end.Add(-width), bounds.First())
		last = s.firstBetween(r, from, end)
		if !last.IsZero() {
			break
		}
		end = from
	}

	// While another time lies between last and end, halve that span.
	for !last.IsZero() && !s.stopped() {
		next := s.firstBetween(r, last.Add(1), end)
		if next.IsZero() {
			break
		}
		middle := next.Add(end.Sub(next) / 2)
		last = s.firstBetween(r, middle, end)
		if last.IsZero() {
			last, end = next, middle
		}
	}
	if s.stopped() {
		return time.Time{}
	}
	return last
}

// firstBetween returns the first time of r that is not before from and is before
// end. It returns the zero time if there is none, or if s has stopped.
func (s *search) firstBetween(r Rule, from, end time.Time) time.Time {
	found := false
	for !from.IsZero() && from.Before(end) && !s.stopped() {
		if found {
			return from
		}
		from, found = r.probe(from, s)
	}
	return time.Time{}
}
