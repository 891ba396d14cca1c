package trigger

import (
	"slices"
	"time"
)

func (c *combination) Occurrence(t time.Time) time.Time {
	return beforeJitter(c, t.Round(0), newSearch(c, t.Location()))
}

// beforeJitter returns the time from which n's jitters moved an occurrence to
// t. Where members of an Or coincide, the first one listed counts.
func beforeJitter(n node, t time.Time, s *search) time.Time {
	if !n.shape().jittered {
		return t
	}
	members := membersOf(n)
	switch r := ruleOf(n).(type) {
	case *jitter:
		if source := r.source(t, s); !source.IsZero() {
			return beforeJitter(r.member, source, s)
		}
	case union:
		if i := slices.IndexFunc(members, func(m node) bool { return occursAt(m, t, s) }); i >= 0 {
			return beforeJitter(members[i], t, s)
		}
	default:
		return beforeJitter(members[slices.IndexFunc(members, func(m node) bool { return m.shape().jittered })], t, s)
	}
	return t
}

// source returns the member's occurrence that lands on t, or the zero time.
func (j *jitter) source(t time.Time, s *search) time.Time {
	last := t.Add(j.advance())
	for cursor := later(t.Add(-j.reach), firstInstant); !s.stopped(); {
		next, found := j.member.probe(cursor, s)
		if next.IsZero() || next.After(last) {
			break
		}
		if cursor = next; found {
			if (next.Equal(t) || j.target(next).Equal(t)) && j.landing(next, s).Equal(t) {
				return next
			}
			cursor = next.Add(1)
		}
	}
	return time.Time{}
}

func (c *combination) Immediate() time.Time { return immediate(c, newSearch(c, time.Local)) }

// immediate returns the first time of n that comes from an At of the zero time.
func immediate(n node, s *search) (first time.Time) {
	for _, m := range membersOf(n) {
		if t := immediate(m, s); !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	switch r := ruleOf(n).(type) {
	case *once:
		return anchorOf(r)
	case *jitter:
		if !first.IsZero() {
			return r.landing(first, s)
		}
	case intersection, *filter:
		if !first.IsZero() && !occursAt(n, first, s) {
			return time.Time{}
		}
	}
	return first
}
