package search

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// maxSpanned is the most occurrences that a jitter may span.
const maxSpanned = 1024

type jitter struct {
	*schedule.Jitter
	combination

	// instant is the one time of a jitter around a Once, and otherwise zero.
	instant time.Time
}

func newJitter(source *schedule.Jitter, member Rule) (Rule, error) {
	if source.Reach < 0 {
		return nil, fmt.Errorf("jitter %v is negative", source.Reach)
	}
	j := &jitter{Jitter: source, combination: combine([]Rule{member}, member.outline().bounds)}
	j.summary.jittered = true
	var allYears schedule.Bounds
	if when := Instant(member); allYears.Contains(when) {
		j.instant = j.target(when)
		if !allYears.Contains(j.instant) {
			j.instant = when
		}
	}
	return j, nil
}

// Instant returns the one time of a Once, after any jitters around it. For any
// other rule it returns the zero time.
func Instant(r Rule) time.Time {
	switch r := r.(type) {
	case once:
		return r.When
	case *jitter:
		return r.instant
	}
	return time.Time{}
}

// CheckSpan refuses a jitter whose reach holds too many of its member's first
// occurrences. It cannot see a burst that is far off; there the search's own
// limit applies.
func CheckSpan(r Rule) error {
	j, ok := r.(*jitter)
	if !ok || j.Reach/leastGap(j.member()) < maxSpanned {
		return nil
	}
	s := newSearch(j.member(), time.Local)
	from := schedule.Later(j.Made, j.summary.bounds.Start)
	var seen []time.Time
	for i := range 4 * maxSpanned {
		t, _ := s.run(j.member(), from)
		if t.IsZero() {
			break
		}
		if i >= maxSpanned && t.Sub(seen[i-maxSpanned]) < j.Reach {
			return fmt.Errorf("jitter %v spans more than %d occurrences", j.Reach, maxSpanned)
		}
		seen, from = append(seen, t), t.Add(1)
	}
	return nil
}

// leastGap returns a lower bound on the time between two occurrences of r.
func leastGap(r Rule) time.Duration {
	switch r := r.(type) {
	case interval:
		return r.Period
	case *calendarRule:
		if r.Seconds.Len() == 1 {
			return time.Minute
		}
		return time.Second
	}
	return time.Nanosecond
}

func (j *jitter) member() Rule { return j.members[0] }

// advance returns the most by which an occurrence can come early.
func (j *jitter) advance() time.Duration {
	if j.LaterOnly {
		return 0
	}
	return j.Reach
}

func (j *jitter) Next(after time.Time) time.Time { return nextOrZero(j, after) }

// probe scans the member's occurrences that can land at or after from. It stops
// when none that is left can land before the best so far.
func (j *jitter) probe(from time.Time, s *search) (time.Time, bool) {
	if !j.instant.IsZero() {
		return probeInstant(j.instant, from, s)
	}
	advance := j.advance()
	var best time.Time
	improves := func(t time.Time) bool { return !t.Before(from) && (best.IsZero() || t.Before(best)) }
	cursor := schedule.Later(from.Add(-j.Reach), schedule.FirstInstant)
	for !s.stopped() {
		t, found := j.member().probe(cursor, s)
		soonest := t.Add(-advance)
		switch {
		case t.IsZero() || !best.IsZero() && !soonest.Before(best):
			return best, !best.IsZero()
		case found:
			// Finding where t lands takes steps, so first see whether it could matter.
			if improves(t) || improves(j.target(t)) {
				if landed := j.landing(t, s); improves(landed) {
					best = landed
				}
			}
			t = t.Add(1)
		case soonest.Add(-advance).Add(-j.Reach).After(from):
			// The next probe will begin one reach before soonest. That is now
			// far enough from here for it to repeat little of this one's work.
			return soonest, false
		}
		cursor = t
	}
	return from, false
}

// landing returns the time at which the member's occurrence t fires.
func (j *jitter) landing(t time.Time, s *search) time.Time {
	moved := j.target(t)
	if moved.Equal(t) || !mayMove(j.member(), t, moved, s) || s.firesAt(j.member(), moved) {
		return t
	}
	return moved
}

// mayMove reports whether r's occurrence t, if moved, stays within the Start
// and End of the rules that it comes from. Of a union, one member is enough.
func mayMove(r Rule, t, moved time.Time, s *search) bool {
	if r.outline().common.Contains(moved) {
		return true
	}
	if !r.outline().bounds.Contains(moved) {
		return false
	}
	switch r.(type) {
	case *union:
		return slices.ContainsFunc(membersOf(r), func(m Rule) bool { return s.firesAt(m, t) && mayMove(m, t, moved, s) })
	case *intersection, *filter:
		return !slices.ContainsFunc(membersOf(r), func(m Rule) bool { return !mayMove(m, t, moved, s) })
	}
	return true // an inner jitter does not say which member t came from
}

// target returns where the occurrence t goes, unless a bound or another
// occurrence is in the way.
func (j *jitter) target(t time.Time) time.Time {
	moved := t.Add(j.shift(t))
	if moved.Before(j.Made) && !t.Before(j.Made) {
		return t
	}
	return moved
}

// shift returns the amount for the occurrence t. Stored triggers depend on it,
// so it must not change.
//
// No two instants land together, because the shift is a permutation of the
// time line. Lay the nanoseconds out in rows about √Reach wide. Each row is
// rotated by a random amount, then each column slides by a random number of
// rows, and both moves can be undone.
func (j *jitter) shift(t time.Time) time.Duration {
	widthBits := max(bits.Len64(uint64(j.Reach))-1, 0) / 2
	lastColumn := int64(1)<<widthBits - 1
	nanos := uint64(t.Unix())*1e9 + uint64(t.Nanosecond()) // overflows only between rows
	key := schedule.Mix(j.Seed)
	row, column := nanos>>widthBits, int64(nanos)&lastColumn
	rotated := int64(nanos+schedule.Mix(key^row)) & lastColumn

	// The slide leaves room for the rotation at both ends of the range.
	most := (int64(j.Reach) - lastColumn) >> widthBits
	least := -most
	if j.LaterOnly {
		least = min(lastColumn, 1)
	}
	rows := least + int64(schedule.Mix(^key^uint64(rotated))%uint64(most-least+1))
	return time.Duration(rows<<widthBits + rotated - column)
}
