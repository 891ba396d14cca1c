package trigger

import "time"

// Prev returns the last time of t that is strictly before the given one. It
// returns the zero time if there is none, or if its bounded search gives up.
//
// It asks only what Next asks, so it works on a trigger of your own too, unless
// that one's times depend on when it is asked.
func Prev(t Trigger, before time.Time) time.Time {
	n, err := asMember(t)
	if err != nil {
		return time.Time{}
	}
	if o, ok := n.(*once); ok && o.when.Before(before) {
		return o.when // in any year
	}
	s := newSearch(n, before.Location())
	s.steps += 3 * baseSteps // it asks some dozens of questions
	earliest := later(n.shape().start, firstInstant)

	// No occurrence lies from end up to before. Move end back, ever further,
	// until one turns up.
	const widest = 250 * 365 * 24 * time.Hour
	var last time.Time
	end := earlier(before.Round(0), n.shape().last().Add(1))
	for width := time.Millisecond; end.After(earliest) && !s.stopped(); width = min(width, widest/8) * 8 {
		from := later(end.Add(-width), earliest)
		if last = s.firstBetween(n, from, end); !last.IsZero() {
			break
		}
		end = from
	}

	// While another lies between last and end, halve that span.
	for !last.IsZero() && !s.stopped() {
		next := s.firstBetween(n, last.Add(1), end)
		if next.IsZero() {
			break
		}
		middle := next.Add(end.Sub(next) / 2)
		if last = s.firstBetween(n, middle, end); last.IsZero() {
			last, end = next, middle
		}
	}
	if s.stopped() {
		return time.Time{}
	}
	return last
}

// firstBetween returns the first occurrence from from up to, but without, end.
// It returns the zero time if there is none or s has stopped.
func (s *search) firstBetween(r rule, from, end time.Time) time.Time {
	for found := false; !from.IsZero() && from.Before(end) && !s.stopped(); from, found = r.probe(from, s) {
		if found {
			return from
		}
	}
	return time.Time{}
}
