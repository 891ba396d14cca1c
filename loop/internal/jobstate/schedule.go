package jobstate

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Schedule is a job's place among its trigger's times.
//
// It remembers which wall-clock occurrences were handled: run, or skipped because the job was busy.
// When the clock is set back, the job passes over those and runs all others. Occurrences that were
// missed, or dropped by a pause, leave a gap between two spans.
type Schedule struct {
	Next    time.Time `json:"next,omitzero"`    // the first occurrence that has not come due; zero if there is none
	Handled Span      `json:"handled,omitzero"` // the span that Next will extend
	Others  *[]Span   `json:"others,omitzero"`  // the other spans, in order; replaced, never changed in place

	mark time.Time // given to Since, it leads to Next; see restart.go
}

// Span is the times after From and up to To, in Unix nanoseconds. An empty span records a time at
// which the job has stood. Times before 1678 or after 2262 are in no span.
type Span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// maxSpans bounds Others.
const maxSpans = 8

// HandledUpTo returns the span of a job of which only the latest handled time is known. All before
// it is taken for handled, unless the clock is more than MaxAhead behind it.
func HandledUpTo(t time.Time) Span { return Span{From: math.MinInt64, To: nanos(t)} }

// nanos is UnixNano, but stops at the ends of its range.
func nanos(t time.Time) int64 {
	const limit = math.MaxInt64 / int64(time.Second)
	switch seconds := t.Unix(); {
	case seconds >= limit:
		return math.MaxInt64
	case seconds <= -limit:
		return math.MinInt64
	}
	return t.UnixNano()
}

func (s Span) contains(t int64) bool { return s.From < t && t <= s.To && t != math.MaxInt64 }

func (s Span) end() time.Time { return time.Unix(0, s.To) }

func (s *Schedule) others() []Span {
	if s.Others == nil {
		return nil
	}
	return *s.Others
}

// handledUntil returns the end of the span in Others that contains t, or the zero time.
func (s *Schedule) handledUntil(t time.Time) time.Time {
	for _, span := range s.others() {
		if span.contains(nanos(t)) {
			return span.end().In(t.Location())
		}
	}
	return time.Time{}
}

// startSpan moves the current span to Others, and starts an empty one at t. A span of HandledUpTo
// whose end is not believed shrinks to that end, or it would silence the job.
func (s *Schedule) startSpan(t, now time.Time) {
	if s.Handled != (Span{}) {
		spans := append(slices.Clone(s.others()), s.Handled)
		for i, span := range spans {
			if span.From == math.MinInt64 && !Believed(span.end(), now) {
				spans[i].From = span.To - 1
			}
		}
		spans = tidy(spans, nanos(now))
		s.Others = &spans
	}
	s.Handled = Span{nanos(t), nanos(t)}
}

// tidy sorts spans, and joins those that touch. If there are still too many, it closes the gap that
// matters least: the shortest for its distance from now.
func tidy(spans []Span, now int64) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	joined := spans[:1]
	for _, span := range spans[1:] {
		if last := &joined[len(joined)-1]; span.From <= last.To {
			last.To = max(last.To, span.To)
		} else {
			joined = append(joined, span)
		}
	}
	if len(joined) <= maxSpans {
		return joined
	}
	weight := func(i int) float64 {
		from, to := float64(joined[i].To), float64(joined[i+1].From)
		return (to - from) / (math.Abs(float64(now)-to) + float64(time.Hour))
	}
	least := 0
	for i := range len(joined) - 1 {
		if weight(i) < weight(least) {
			least = i
		}
	}
	joined[least].To = joined[least+1].To
	return slices.Delete(joined, least+1, least+2)
}

// returnedTo detects a clock that was behind and has been corrected, as after a boot at 1970. If the
// clock has jumped forward to the end of an earlier span, it returns that end, and otherwise the zero
// time. Nothing up to that end was missed.
func (s *Schedule) returnedTo(now time.Time) (reached time.Time) {
	const year = 365 * 24 * time.Hour
	spans, jump := s.others(), now.Sub(s.Next)
	if len(spans) == 0 || jump < year && spans[0].From <= nanos(s.Next) {
		// The job has been at an earlier time too, so the later spans are from a clock that was ahead.
		return time.Time{}
	}
	for _, span := range spans {
		end := span.end()
		jumpedPast := jump > stepTolerance && !end.After(now)
		jumpedNear := jump > MaxAhead && Believed(end, now)
		if end.After(s.Next) && (jumpedPast || jumpedNear) {
			reached = end.In(now.Location())
		}
	}
	return reached
}
