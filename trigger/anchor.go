package trigger

import (
	"slices"
	"time"
)

// An origin says where a start, a time or a seed came from.
type origin uint8

const (
	given     origin = iota // by the caller
	defaulted               // from the clock, or at random
	restored                // from the stored form, which does not say which of the two
)

// A move says which defaults of a trigger are taken again, and at what time.
type move struct {
	to     time.Time
	rewind bool // every reading later than to, rather than every start
}

func rewind(n node, now time.Time) Trigger { return move{now.Round(0), true}.apply(n).(Trigger) }

func countFrom(n node, since time.Time) Trigger {
	return move{since.Round(0), false}.apply(n).(Trigger)
}

func (o *once) Anchor() time.Time         { return anchorOf(o) }
func (v *interval) Anchor() time.Time     { return anchorOf(v) }
func (v *dateInterval) Anchor() time.Time { return anchorOf(v) }
func (c *combination) Anchor() time.Time  { return anchorOf(c) }

func (o *once) Rewind(now time.Time) Trigger         { return rewind(o, now) }
func (v *interval) Rewind(now time.Time) Trigger     { return rewind(v, now) }
func (v *dateInterval) Rewind(now time.Time) Trigger { return rewind(v, now) }
func (c *combination) Rewind(now time.Time) Trigger  { return rewind(c, now) }

func (v *interval) CountFrom(since time.Time) Trigger     { return countFrom(v, since) }
func (v *dateInterval) CountFrom(since time.Time) Trigger { return countFrom(v, since) }
func (c *combination) CountFrom(since time.Time) Trigger  { return countFrom(c, since) }

// anchorOf returns the latest reading of the clock that n holds as a default.
func anchorOf(n node) (anchor time.Time) {
	switch r := ruleOf(n).(type) {
	case *once:
		if r.origin == defaulted {
			return r.when
		}
	case *interval:
		if r.origin == defaulted {
			return r.start.Add(-r.period)
		}
	case *dateInterval:
		if r.origin == defaulted {
			return r.base
		}
	case *jitter:
		anchor = r.made
	}
	for _, m := range membersOf(n) {
		anchor = later(anchor, anchorOf(m))
	}
	return anchor
}

// apply returns a copy of n with its defaults moved.
func (m move) apply(n node) node {
	members := slices.Clone(membersOf(n))
	for i, member := range members {
		members[i] = m.apply(member)
	}
	// The copies have the size of the originals, so combining them cannot fail.
	switch r := ruleOf(n).(type) {
	case *once:
		if m.rewind && anchorOf(r).After(m.to) {
			return &once{m.to, defaulted}
		}
	case *interval:
		if r.origin == defaulted && (!m.rewind || anchorOf(r).After(m.to)) {
			moved := *r
			moved.start = m.to.Add(r.period)
			return &moved
		}
	case *dateInterval:
		if r.origin == defaulted && (!m.rewind || r.base.After(m.to)) {
			moved := *r
			moved.base = m.to
			return &moved
		}
	case union:
		n, _ = newUnion(members)
	case intersection:
		n, _ = newIntersection(members)
	case *filter:
		moved := *r
		moved.member = members[0]
		n, _ = moved.combine()
	case *jitter:
		moved := *r
		moved.member, moved.only = members[0], nil
		if m.rewind || r.origin != restored {
			moved.made = earlier(r.made, m.to)
		}
		n, _ = moved.asNode()
	}
	return n
}

func (o *once) WithAnchor(anchor time.Time) Trigger         { return withAnchor(o, anchor).(Trigger) }
func (v *interval) WithAnchor(anchor time.Time) Trigger     { return withAnchor(v, anchor).(Trigger) }
func (v *dateInterval) WithAnchor(anchor time.Time) Trigger { return withAnchor(v, anchor).(Trigger) }
func (c *combination) WithAnchor(anchor time.Time) Trigger  { return withAnchor(c, anchor).(Trigger) }

// withAnchor marks as defaults the stored times that were read from the clock at anchor.
func withAnchor(n node, anchor time.Time) node {
	members := slices.Clone(membersOf(n))
	for i, member := range members {
		members[i] = withAnchor(member, anchor)
	}
	wasRead := func(o origin, reading time.Time) bool {
		return o == restored && !reading.After(anchor) && anchor.Sub(reading) <= time.Second
	}
	switch r := ruleOf(n).(type) {
	case *once:
		if wasRead(r.origin, r.when) {
			return &once{r.when, defaulted}
		}
	case *interval:
		if wasRead(r.origin, r.start.Add(-r.period)) {
			marked := *r
			marked.origin = defaulted
			return &marked
		}
	case *dateInterval:
		if r.start.IsZero() && wasRead(r.origin, r.base) {
			marked := *r
			marked.origin = defaulted
			return &marked
		}
	case union:
		n, _ = newUnion(members)
	case intersection:
		n, _ = newIntersection(members)
	case *filter:
		marked := *r
		marked.member = members[0]
		n, _ = marked.combine()
	case *jitter:
		marked := *r
		marked.member, marked.only = members[0], nil
		n, _ = marked.asNode()
	}
	return n
}
