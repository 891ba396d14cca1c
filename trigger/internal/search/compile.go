package search

import (
	"fmt"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// Compile returns the rule for s. It refuses a tree that is too large or too
// deep, and a jitter of a negative amount.
func Compile(s schedule.Schedule) (Rule, error) {
	var c compiler
	return c.compile(s, 1)
}

type compiler struct {
	size int // schedules so far
}

func (c *compiler) compile(s schedule.Schedule, depth int) (Rule, error) {
	c.size++
	if err := schedule.CheckLimits(c.size, depth); err != nil {
		return nil, err
	}
	var members []Rule
	for _, m := range schedule.Members(s) {
		member, err := c.compile(m, depth+1)
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	switch s := s.(type) {
	case *schedule.Once:
		return once{s}, nil
	case *schedule.Interval:
		return interval{s}, nil
	case *schedule.DateInterval:
		return dateInterval{s}, nil
	case *schedule.Calendar:
		return newCalendar(s), nil
	case *schedule.And:
		return &intersection{combine(members, mergeBounds(members, schedule.Bounds.Intersect))}, nil
	case *schedule.Or:
		return &union{combine(members, mergeBounds(members, schedule.Bounds.Hull))}, nil
	case *schedule.Filter:
		return &filter{s, combine(members, s.Intersect(members[0].outline().bounds))}, nil
	case *schedule.Jitter:
		return newJitter(s, members[0])
	case *schedule.Custom:
		return custom{s}, nil
	}
	panic(fmt.Sprintf("search: unknown schedule %T", s))
}

// A combination is the part that all rules with members share.
type combination struct {
	members []Rule
	summary outline
}

func combine(members []Rule, bounds schedule.Bounds) combination {
	summary := leafOutline(bounds)
	for _, m := range members {
		inner := m.outline()
		summary.common = summary.common.Intersect(inner.common)
		summary.size += inner.size
		summary.jittered = summary.jittered || inner.jittered
	}
	return combination{members, summary}
}

func (c *combination) outline() outline { return c.summary }

func mergeBounds(members []Rule, merge func(a, b schedule.Bounds) schedule.Bounds) schedule.Bounds {
	b := members[0].outline().bounds
	for _, m := range members[1:] {
		b = merge(b, m.outline().bounds)
	}
	return b
}

func membersOf(r Rule) []Rule {
	switch r := r.(type) {
	case *intersection:
		return r.members
	case *union:
		return r.members
	case *filter:
		return r.members
	case *jitter:
		return r.members
	}
	return nil
}
