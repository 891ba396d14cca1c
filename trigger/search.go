package trigger

import (
	"errors"
	"fmt"
	"time"
)

// ErrSearchLimit means that the search for a combined trigger's next time gave
// up, so there may or may not be one.
var ErrSearchLimit = errors.New("trigger: search gave up")

const (
	maxDepth = 64     // levels of nesting in one trigger
	maxSize  = 10_000 // triggers in one trigger, itself included

	// A search may take baseSteps, and stepsPerMember more for each trigger
	// involved. A step is about one question to a simple built-in trigger.
	baseSteps      = 1 << 18
	stepsPerMember = 64
	foreignSteps   = 16 // the price of a question to a user's trigger
)

// A rule is a set of instants that can be searched a little at a time. A
// combination asks its members to probe, never to search, and all draw on one
// allowance of steps, so nested searches do not multiply.
type rule interface {
	// probe looks for the first occurrence that is not before from:
	//
	//	t, true      it is t
	//	t, false     it is not before t; t is after from, unless s has stopped
	//	zero, false  there is none
	probe(from time.Time, s *search) (t time.Time, found bool)
	store(w *writer) (storedTrigger, error)
	describe() string
	fmt.Stringer
}

// A node is a rule that can be a member of a combination.
type node interface {
	rule
	shape() shape
}

// shape is what a combination needs to know of a member without searching it.
type shape struct {
	bounds             // its Start and End
	common      bounds // what lies within every Start and End inside it
	size, depth int
	jittered    bool // it is or holds a jitter
}

func leaf(b bounds) shape { return shape{bounds: b, common: b, size: 1, depth: 1} }

// A search is the state of one question to a combination.
type search struct {
	steps   int            // left to take
	err     error          // what a user's trigger did wrong
	loc     *time.Location // of the question; a user's trigger may read the clock in it
	reached time.Time      // where run last probed from
}

func newSearch(n node, loc *time.Location) *search {
	return &search{steps: baseSteps + stepsPerMember*n.shape().size, loc: loc}
}

func (s *search) stopped() bool { return s.steps <= 0 || s.err != nil }

// run returns the first occurrence of r that is not before from.
func (s *search) run(r rule, from time.Time) (time.Time, error) {
	for !from.After(lastInstant) {
		s.reached = from
		t, found := r.probe(from, s)
		switch {
		case s.err != nil:
			return time.Time{}, s.err
		case found || t.IsZero():
			return t, nil
		case s.stopped():
			return time.Time{}, fmt.Errorf("%w at %s", ErrSearchLimit, formatTime(t))
		}
		from = t
	}
	return time.Time{}, nil
}

// A combination is the Trigger for any rule that has members.
type combination struct {
	rule
	outline shape
}

func combine(r rule, b bounds, members ...node) (*combination, error) {
	outline := leaf(b)
	_, outline.jittered = r.(*jitter)
	for _, m := range members {
		inner := m.shape()
		outline.common = outline.common.intersect(inner.common)
		outline.size += inner.size
		outline.jittered = outline.jittered || inner.jittered
		outline.depth = max(outline.depth, inner.depth+1)
		if err := checkLimits(outline.size, outline.depth); err != nil {
			return nil, err
		}
	}
	return &combination{r, outline}, nil
}

// ruleOf returns the rule behind n, for a switch on its type.
func ruleOf(n node) rule {
	switch n := n.(type) {
	case *combination:
		return n.rule
	case *movedOnce:
		return n.rule
	}
	return n
}

func membersOf(n node) []node {
	switch r := ruleOf(n).(type) {
	case union:
		return r
	case intersection:
		return r
	case *filter:
		return []node{r.member}
	case *jitter:
		return []node{r.member}
	}
	return nil
}

func checkLimits(size, depth int) error {
	switch {
	case depth > maxDepth:
		return fmt.Errorf("trigger: nested more than %d deep", maxDepth)
	case size > maxSize:
		return fmt.Errorf("trigger: more than %d triggers combined", maxSize)
	}
	return nil
}

func (c *combination) shape() shape { return c.outline }

func (c *combination) Next(after time.Time) time.Time {
	t, _ := c.Search(after)
	return t
}

func (c *combination) Search(after time.Time) (time.Time, error) {
	return newSearch(c, after.Location()).run(c.rule, justAfter(after))
}

// checkFires looks for a first time, from Start or else from now, and explains
// a failure with advice. Having ended is no failure.
func (c *combination) checkFires(advice string) (Trigger, error) {
	from := c.outline.start
	if from.IsZero() {
		from = now()
	}
	s := newSearch(c, time.Local)
	t, err := s.run(c.rule, from)
	// Sparse members reach the last centuries with steps to spare.
	if err == nil && t.IsZero() && s.reached.Year() > lastYear-500 {
		err = fmt.Errorf("%w at the year %d", ErrSearchLimit, lastYear)
	}
	switch {
	case s.err != nil:
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %s", err, advice)
	}
	return c, nil
}

func asNode(t Trigger) (node, error) {
	switch t := t.(type) {
	case nil:
		return nil, errors.New("trigger: a nil trigger was given")
	case Spec:
		if t.IsZero() {
			return nil, errors.New("trigger: an empty Spec was given")
		}
		return asNode(t.trigger)
	case *Spec:
		if t == nil {
			return asNode(nil)
		}
		return asNode(*t)
	case node:
		return t, nil
	}
	return foreign{t}, nil
}

// asMember is asNode for a trigger that is about to be searched.
func asMember(t Trigger) (node, error) {
	n, err := asNode(t)
	if f, ok := n.(foreign); ok {
		err = f.checkFixedTimes()
	}
	return n, err
}
