package trigger

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// FixZone returns t with a named zone wherever its times depend on time.Local,
// so that it means the same on every machine.
//
// If stored is t apart from those zones, they are taken from stored. Otherwise,
// or if stored is nil, they are this machine's zone.
func FixZone(t, stored Trigger) (Trigger, error) {
	n, err := asNode(t)
	if err != nil {
		return nil, err
	}
	if model, err := asNode(stored); err == nil {
		fixed, err := fixZone(n, model)
		if err == nil && same(fixed, model) {
			return fixed.(Trigger), nil
		}
	}
	if _, ok := n.(foreign); ok {
		return t, nil
	}
	fixed, err := fixZone(n, nil)
	if err != nil {
		return nil, fmt.Errorf("trigger: %w", err)
	}
	return fixed.(Trigger), nil
}

func fixZone(n, model node) (_ node, err error) {
	members, models := slices.Clone(membersOf(n)), membersOf(model)
	for i := range members {
		var m node
		if i < len(models) {
			m = models[i]
		}
		if members[i], err = fixZone(members[i], m); err != nil {
			return nil, err
		}
	}
	fix := func(loc *time.Location) (*time.Location, error) {
		switch m := ruleOf(model).(type) {
		case *calendar:
			loc = pickZone(loc, m.loc)
		case *dateInterval:
			loc = pickZone(loc, m.loc)
		case *filter:
			loc = pickZone(loc, m.loc)
		}
		if zone.IsLocal(loc) {
			return zone.NamedLocal()
		}
		return loc, nil
	}
	switch r := ruleOf(n).(type) {
	case *calendar:
		c := *r
		c.loc, err = fix(c.loc)
		return &c, err
	case *dateInterval:
		c := *r
		c.loc, err = fix(c.loc)
		return &c, err
	case union:
		return newUnion(members)
	case intersection:
		return newIntersection(members)
	case *filter:
		c := *r
		c.member = members[0]
		if c.loc, err = fix(c.loc); err != nil {
			return nil, err
		}
		return c.combine()
	case *jitter:
		c := *r
		c.member, c.only = members[0], nil
		return c.asNode()
	}
	return n, nil
}

func pickZone(own, stored *time.Location) *time.Location {
	if zone.IsLocal(own) {
		return stored
	}
	return own
}
