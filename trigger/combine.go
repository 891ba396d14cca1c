package trigger

import (
	"errors"
	"strings"
	"time"
)

// And returns a trigger that fires when all of ts do, to the nanosecond. To
// keep a trigger within certain hours or days, use [During] instead.
//
// The search for a common time is bounded. And returns an error wrapping
// [ErrSearchLimit] if it gives up before the first one, searching from the
// members' latest [Start], or from now if none has one.
func And(ts ...Trigger) (Trigger, error) {
	members, err := asMembers(ts)
	if err != nil {
		return nil, err
	}
	c, err := newIntersection(members)
	if err != nil {
		return nil, err
	}
	return c.checkFires("the members of And never met; to fire only inside or outside a window, use During or Except")
}

// Or returns a trigger that fires when any of ts does, and once where several
// coincide.
func Or(ts ...Trigger) (Trigger, error) {
	members, err := asMembers(ts)
	if err != nil {
		return nil, err
	}
	c, err := newUnion(members)
	if err != nil {
		return nil, err
	}
	return c, nil
}

var errNoMembers = errors.New("trigger: And and Or need at least one member")

func asMembers(ts []Trigger) ([]node, error) {
	if len(ts) == 0 {
		return nil, errNoMembers
	}
	members := make([]node, len(ts))
	for i, t := range ts {
		var err error
		if members[i], err = asMember(t); err != nil {
			return nil, err
		}
	}
	return members, nil
}

func mergeBounds(members []node, merge func(a, b bounds) bounds) bounds {
	b := members[0].shape().bounds
	for _, m := range members[1:] {
		b = merge(b, m.shape().bounds)
	}
	return b
}

func formatMembers(name string, members []node) string {
	return name + "(" + joinMembers(members, ", ", node.String) + ")"
}

// joinMembers cuts a list short once its text is past reading, since a member
// that is listed many times costs its memory only once.
func joinMembers(members []node, separator string, text func(node) string) string {
	const enough = 16 << 10
	var parts []string
	for size := 0; len(members) > 0 && size < enough; members = members[1:] {
		parts = append(parts, text(members[0]))
		size += len(parts[len(parts)-1])
	}
	return strings.Join(appendCount(parts, int64(len(members)), "more trigger"), separator)
}

type intersection []node

func newIntersection(members []node) (*combination, error) {
	return combine(intersection(members), mergeBounds(members, bounds.intersect), members...)
}

func (x intersection) String() string { return formatMembers("and", x) }

// probe lets each member in turn push the candidate forward.
func (x intersection) probe(from time.Time, s *search) (time.Time, bool) {
	candidate, agreed := x[0].probe(from, s)
	for _, m := range x[1:] {
		if candidate.IsZero() || s.stopped() {
			return candidate, false
		}
		t, found := m.probe(candidate, s)
		if !found || !t.Equal(candidate) {
			candidate, agreed = t, false
		}
	}
	return candidate, agreed
}

type union []node

func newUnion(members []node) (*combination, error) {
	return combine(union(members), mergeBounds(members, bounds.hull), members...)
}

func (u union) String() string { return formatMembers("or", u) }

// probe takes the earliest answer, so a member is searched no further than the
// next time of another.
func (u union) probe(from time.Time, s *search) (first time.Time, certain bool) {
	for _, m := range u {
		if s.stopped() {
			return from, false
		}
		t, found := m.probe(from, s)
		if !t.IsZero() && (first.IsZero() || t.Before(first) || t.Equal(first) && !certain) {
			first, certain = t, found
		}
	}
	return first, certain
}
