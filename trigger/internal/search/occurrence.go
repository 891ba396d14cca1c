package search

import (
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// Occurrence returns the time that t, one of the times of r, had before any
// jitter. Where members of a union coincide, the first one listed counts.
func Occurrence(r Rule, t time.Time) time.Time {
	if !r.outline().jittered {
		return t.Round(0)
	}
	s := newSearch(r, t.Location())
	return s.beforeJitter(r, t.Round(0))
}

func (s *search) beforeJitter(r Rule, t time.Time) time.Time {
	if !r.outline().jittered {
		return t
	}
	members := membersOf(r)
	switch r := r.(type) {
	case *jitter:
		if source := r.sourceOf(t, s); !source.IsZero() {
			return s.beforeJitter(r.member(), source)
		}
	case *union:
		if i := slices.IndexFunc(members, func(m Rule) bool { return s.firesAt(m, t) }); i >= 0 {
			return s.beforeJitter(members[i], t)
		}
	default:
		i := slices.IndexFunc(members, func(m Rule) bool { return m.outline().jittered })
		return s.beforeJitter(members[i], t)
	}
	return t
}

// sourceOf returns the member's occurrence that lands on t, or the zero time.
func (j *jitter) sourceOf(t time.Time, s *search) time.Time {
	cursor, last := schedule.Later(t.Add(-j.Reach), schedule.FirstInstant), t.Add(j.advance())
	for !s.stopped() {
		next, found := j.member().probe(cursor, s)
		if next.IsZero() || next.After(last) {
			break
		}
		cursor = next
		if found {
			if (next.Equal(t) || j.target(next).Equal(t)) && j.landing(next, s).Equal(t) {
				return next
			}
			cursor = next.Add(1)
		}
	}
	return time.Time{}
}

// Immediate returns the first time of r that comes from a Once whose time was
// left to default, or else the zero time.
func Immediate(r Rule) time.Time {
	s := newSearch(r, time.Local)
	return s.immediate(r)
}

func (s *search) immediate(r Rule) (first time.Time) {
	if o, ok := r.(once); ok && o.Origin == schedule.Defaulted {
		return o.When
	}
	for _, m := range membersOf(r) {
		if t := s.immediate(m); !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	if first.IsZero() {
		return first
	}
	switch r := r.(type) {
	case *jitter:
		return r.landing(first, s)
	case *intersection, *filter:
		if !s.firesAt(r, first) {
			return time.Time{}
		}
	}
	return first
}
