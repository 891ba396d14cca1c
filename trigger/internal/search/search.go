// Package search finds the times of a schedule.
//
// Compile turns a schedule into a tree of rules. A simple rule works out its
// next time directly. A combination has to search, and may find nothing however
// long it looks, so each search has an allowance of steps.
package search

import (
	"fmt"
	"sync"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// A search may take baseSteps, and stepsPerMember more for each schedule
// involved. A step is about one question to a simple built-in rule.
const (
	baseSteps      = 1 << 18
	stepsPerMember = 64
)

// A Rule is a schedule that is ready to be searched.
type Rule interface {
	// Next returns the first time strictly after the given one. It returns the
	// zero time if there is none, or if the search gives up.
	Next(after time.Time) time.Time

	// probe looks a little way for the first time that is not before from:
	//
	//	t, true      it is t
	//	t, false     it is not before t; t is after from, unless s has stopped
	//	zero, false  there is none
	//
	// A combination only probes its members, and all draw on the steps of s. So
	// nesting does not multiply the work.
	probe(from time.Time, s *search) (t time.Time, found bool)

	outline() outline
}

// An outline is what a combination needs to know of a member without searching it.
type outline struct {
	bounds   schedule.Bounds // no time lies outside them
	common   schedule.Bounds // what lies within every Start and End in the rule
	size     int             // the number of rules in it, itself included
	jittered bool            // it is or holds a jitter
}

func leafOutline(b schedule.Bounds) outline { return outline{bounds: b, common: b, size: 1} }

// A search is the state of one question to a rule.
type search struct {
	steps   int            // left to take
	err     error          // what a user's trigger did wrong
	loc     *time.Location // of the question; a user's trigger may read the clock in it
	reached time.Time      // where run last probed from
}

func newSearch(r Rule, loc *time.Location) search {
	return search{steps: baseSteps + stepsPerMember*r.outline().size, loc: loc}
}

func (s *search) stopped() bool { return s.steps <= 0 || s.err != nil }

// run returns the first time of r that is not before from.
func (s *search) run(r Rule, from time.Time) (time.Time, error) {
	for !from.After(schedule.LastInstant) {
		s.reached = from
		t, found := r.probe(from, s)
		switch {
		case s.err != nil:
			return time.Time{}, s.err
		case found || t.IsZero():
			return t, nil
		case s.stopped():
			return time.Time{}, fmt.Errorf("%w at %s", schedule.ErrSearchLimit, schedule.FormatTime(t))
		}
		from = t
	}
	return time.Time{}, nil
}

// firesAt reports whether t is a time of r.
func (s *search) firesAt(r Rule, t time.Time) bool {
	if s.stopped() {
		return false
	}
	first, found := r.probe(t, s)
	return found && first.Equal(t)
}

// idleSearches lets Next run without allocating. A search cannot stay on the
// stack, because it is passed through an interface.
var idleSearches = sync.Pool{New: func() any { return new(search) }}

// Next is r.Next, with an error that wraps schedule.ErrSearchLimit if the search gives up.
func Next(r Rule, after time.Time) (time.Time, error) {
	s := idleSearches.Get().(*search)
	defer idleSearches.Put(s)
	*s = newSearch(r, after.Location())
	return s.run(r, justAfter(after))
}

func nextOrZero(r Rule, after time.Time) time.Time {
	t, _ := Next(r, after)
	return t
}

// justAfter turns the exclusive bound of Next into the inclusive one of probe,
// without its monotonic reading.
func justAfter(t time.Time) time.Time {
	if t.After(schedule.LastInstant) {
		return t.Round(0)
	}
	return schedule.Later(t.Round(0).Add(1), schedule.FirstInstant)
}

// CheckFires looks for a first time of r, from its Start or else from now. If
// the search gives up, the error ends with advice. A rule that has ended passes.
func CheckFires(r Rule, advice string) error {
	from := r.outline().bounds.Start
	if from.IsZero() {
		from = schedule.Now()
	}
	s := newSearch(r, time.Local)
	t, err := s.run(r, from)
	switch {
	case s.err != nil:
		return err
	case err != nil:
		return fmt.Errorf("%w: %s", err, advice)
	case t.IsZero() && s.reached.Year() > calendar.LastYear-500:
		// Members that fire rarely reach the last centuries with steps to spare.
		return fmt.Errorf("%w at the year %d: %s", schedule.ErrSearchLimit, calendar.LastYear, advice)
	}
	return nil
}
