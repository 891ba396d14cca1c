package trigger

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"
)

// maxSpanned is the most occurrences that a jitter may span.
const maxSpanned = 1024

// A JitterOption adjusts [Jitter].
type JitterOption func(*jitter)

// LaterOnly makes [Jitter] delay occurrences by up to d and never advance them.
func LaterOnly() JitterOption { return func(j *jitter) { j.laterOnly = true } }

// Seed fixes the amounts by which [Jitter] moves occurrences, for a trigger
// that is rebuilt at each start of a program. The default seed is random.
//
// Use it with [LaterOnly]. A rebuilt trigger does not know what has run, so an
// occurrence that ran early comes again if its own time is still ahead. One
// that is kept with [Marshal] has no such gap.
func Seed(seed uint64) JitterOption { return func(j *jitter) { j.seed, j.origin = seed, given } }

// Jitter returns a trigger that moves each occurrence of t by its own amount
// within ±d. The amount depends only on the seed and the occurrence, so each
// fires exactly once and nothing drifts.
//
// An occurrence keeps its own time if it would move from the future to before
// Jitter was called, out of t's [Start] and [End], or onto another occurrence.
// A d that is negative or spans more than 1,024 occurrences is an error.
//
// Jitter of an [At] is still an At to a scheduler: it runs even if past.
func Jitter(t Trigger, d time.Duration, opts ...JitterOption) (Trigger, error) {
	member, err := asMember(t)
	if err != nil {
		return nil, err
	}
	j := &jitter{member: member, reach: d, seed: rand.Uint64(), origin: defaulted, made: now()}
	for _, opt := range opts {
		if opt == nil {
			return nil, errNilOption
		}
		opt(j)
	}
	n, err := j.asNode()
	if err != nil {
		return nil, err
	}
	if j.tooDense() {
		return nil, fmt.Errorf("trigger: jitter %v spans more than %d occurrences", d, maxSpanned)
	}
	if c, ok := n.(*combination); ok {
		return c.checkFires("Jitter found no first time; nest fewer of them, or use smaller amounts")
	}
	return n.(Trigger), nil
}

type jitter struct {
	member    node
	reach     time.Duration
	laterOnly bool
	seed      uint64
	origin    origin // of seed
	made      time.Time
	only      *once // where the member's Instant lands, which spares a search
}

// advance returns the most by which an occurrence can come early.
func (j *jitter) advance() time.Duration {
	if j.laterOnly {
		return 0
	}
	return j.reach
}

// movedOnce is the jitter of a trigger that has an Instant.
type movedOnce struct {
	*combination
	when time.Time
}

func (m *movedOnce) Instant() time.Time { return m.when }

// asNode passes the member's Instant method on. Without it, a scheduler would
// take or refuse a jittered "now" by the luck of the seed.
func (j *jitter) asNode() (node, error) {
	if j.reach < 0 {
		return nil, fmt.Errorf("trigger: jitter %v is negative", j.reach)
	}
	c, err := combine(j, j.member.shape().bounds, j.member)
	if err != nil {
		return nil, err
	}
	var allYears bounds
	member, ok := j.member.(interface{ Instant() time.Time })
	if !ok || !allYears.contains(member.Instant()) {
		return c, nil
	}
	when := j.target(member.Instant())
	if !allYears.contains(when) {
		when = member.Instant()
	}
	j.only = &once{when: when}
	return &movedOnce{c, when}, nil
}

func (j *jitter) String() string {
	sign := "±"
	if j.laterOnly {
		sign = "+"
	}
	return fmt.Sprintf("jitter(%v, %s%v)", j.member, sign, j.reach)
}

// tooDense reports whether more than maxSpanned of the member's first
// occurrences lie within one reach. It cannot see a burst that is far off;
// there the search's own limit applies.
func (j *jitter) tooDense() bool {
	if j.reach/leastGap(j.member) < maxSpanned {
		return false
	}
	s := newSearch(j.member, time.Local)
	from := later(j.made, j.member.shape().start)
	var seen []time.Time
	for i := range 4 * maxSpanned {
		t, _ := s.run(j.member, from)
		if t.IsZero() {
			break
		}
		if i >= maxSpanned && t.Sub(seen[i-maxSpanned]) < j.reach {
			return true
		}
		seen, from = append(seen, t), t.Add(1)
	}
	return false
}

// leastGap returns a lower bound on the time between occurrences of n.
func leastGap(n node) time.Duration {
	switch n := n.(type) {
	case *interval:
		return n.period
	case *calendar:
		if bits.OnesCount64(n.seconds) == 1 {
			return time.Minute
		}
		return time.Second
	}
	return 1
}

// probe scans the occurrences that can land at or after from, until none that
// is left can land before the best so far.
func (j *jitter) probe(from time.Time, s *search) (time.Time, bool) {
	if j.only != nil {
		return j.only.probe(from, s)
	}
	advance := j.advance()
	var best time.Time
	for cursor := later(from.Add(-j.reach), firstInstant); !s.stopped(); {
		t, found := j.member.probe(cursor, s)
		soonest := t.Add(-advance)
		switch {
		case t.IsZero() || !best.IsZero() && !soonest.Before(best):
			return best, !best.IsZero()
		case found:
			if improves(t, from, best) || improves(j.target(t), from, best) {
				if moved := j.landing(t, s); improves(moved, from, best) {
					best = moved
				}
			}
			t = t.Add(1)
		case soonest.Add(-advance).Add(-j.reach).After(from):
			// Far enough that the next probe's overlap with this one is cheap.
			return soonest, false
		}
		cursor = t
	}
	return from, false
}

// landing returns the time at which the member's occurrence t fires.
func (j *jitter) landing(t time.Time, s *search) time.Time {
	moved := j.target(t)
	if moved.Equal(t) || !mayMove(j.member, t, moved, s) || occursAt(j.member, moved, s) {
		return t
	}
	return moved
}

func improves(t, from, best time.Time) bool {
	return !t.Before(from) && (best.IsZero() || t.Before(best))
}

func occursAt(n node, t time.Time, s *search) bool {
	if s.stopped() {
		return false
	}
	first, found := n.probe(t, s)
	return found && first.Equal(t)
}

// mayMove reports whether n's occurrence t, if moved, stays within the Start
// and End of the triggers that it comes from. Of an Or, one member is enough.
func mayMove(n node, t, moved time.Time, s *search) bool {
	if n.shape().common.contains(moved) {
		return true
	}
	c, ok := n.(*combination)
	if !ok || !n.shape().contains(moved) {
		return false
	}
	switch r := c.rule.(type) {
	case union:
		return slices.ContainsFunc(r, func(m node) bool { return occursAt(m, t, s) && mayMove(m, t, moved, s) })
	case intersection:
		return !slices.ContainsFunc(r, func(m node) bool { return !mayMove(m, t, moved, s) })
	case *filter:
		return mayMove(r.member, t, moved, s)
	}
	return true // an inner jitter does not say where t came from
}

// target returns where the occurrence t goes, unless a bound or another
// occurrence is in the way.
func (j *jitter) target(t time.Time) time.Time {
	moved := t.Add(j.shift(t))
	if moved.Before(j.made) && !t.Before(j.made) {
		return t
	}
	return moved
}

// shift returns the amount for the occurrence t. It is part of the stored
// format and must not change.
//
// No two instants land together, because the shift is a permutation of the
// time line. Lay the nanoseconds out in rows about √reach wide. Each row is
// rotated by a random amount, then each column slides by a random number of
// rows, and both moves can be undone.
func (j *jitter) shift(t time.Time) time.Duration {
	widthBits := max(bits.Len64(uint64(j.reach))-1, 0) / 2
	lastColumn := int64(1)<<widthBits - 1
	nanos := uint64(t.Unix())*1e9 + uint64(t.Nanosecond()) // wraps between rows only
	key := mix(j.seed)
	column := int64(nanos) & lastColumn
	rotated := int64(nanos+mix(key^nanos>>widthBits)) & lastColumn

	// The slide leaves room for the rotation at both ends of the range.
	most := (int64(j.reach) - lastColumn) >> widthBits
	least := -most
	if j.laterOnly {
		least = min(lastColumn, 1)
	}
	rows := least + int64(mix(^key^uint64(rotated))%uint64(most-least+1))
	return time.Duration(rows<<widthBits + rotated - column)
}

// mix is one step of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
