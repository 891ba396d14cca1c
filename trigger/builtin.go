package trigger

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/describe"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/search"
)

// This file joins the public API to the internal packages. A built-in trigger
// is a schedule and the rule that was compiled from it. Its type decides which
// of the optional methods it has.

// builtin is a calendar, and the base of the other types.
type builtin struct {
	schedule schedule.Schedule
	rule     search.Rule
}

func (b *builtin) Next(after time.Time) time.Time { return b.rule.Next(after) }
func (b *builtin) String() string                 { return describe.Compact(b.schedule) }
func (b *builtin) MarshalJSON() ([]byte, error)   { return Marshal(b) }

// anchored is the base of the triggers that may have read the clock.
type anchored struct{ builtin }

func (a *anchored) Anchor() time.Time { return schedule.Anchor(a.schedule) }

// A changed copy is as large as its original, so building it cannot fail.

func (a *anchored) Rewind(now time.Time) Trigger {
	return Must(build(schedule.Rewind(a.schedule, now.Round(0)), nil))
}

func (a *anchored) WithAnchor(anchor time.Time) Trigger {
	return Must(build(schedule.WithAnchor(a.schedule, anchor), nil))
}

type once struct{ anchored }

func (o *once) Instant() time.Time { return search.Instant(o.rule) }

// counting is an interval, and the base of the triggers that may hold one.
type counting struct{ anchored }

func (c *counting) CountFrom(since time.Time) Trigger {
	return Must(build(schedule.CountFrom(c.schedule, since.Round(0)), nil))
}

type combination struct{ counting }

func (c *combination) Search(after time.Time) (time.Time, error) { return search.Next(c.rule, after) }
func (c *combination) Occurrence(t time.Time) time.Time          { return search.Occurrence(c.rule, t) }
func (c *combination) Immediate() time.Time                      { return search.Immediate(c.rule) }

// A jitteredOnce keeps the method Instant. Without it, a scheduler would take
// or refuse a jittered "now" by the luck of the seed.
type jitteredOnce struct{ combination }

func (j *jitteredOnce) Instant() time.Time { return search.Instant(j.rule) }

// build returns the trigger for s. If err is not nil, it returns that instead.
func build(s schedule.Schedule, err error) (Trigger, error) {
	return buildChecked(s, err, func(search.Rule) error { return nil })
}

// buildChecked is build, and also refuses a trigger whose rule fails check.
func buildChecked(s schedule.Schedule, err error, check func(search.Rule) error) (Trigger, error) {
	if err != nil {
		return nil, prefixed(err)
	}
	rule, err := search.Compile(s)
	if err == nil {
		err = check(rule)
	}
	if err != nil {
		return nil, prefixed(err)
	}
	base := anchored{builtin{s, rule}}
	switch s.(type) {
	case *schedule.Calendar:
		return &builtin{s, rule}, nil
	case *schedule.Once:
		return &once{base}, nil
	case *schedule.Interval, *schedule.DateInterval:
		return &counting{base}, nil
	}
	if !search.Instant(rule).IsZero() {
		return &jitteredOnce{combination{counting{base}}}, nil
	}
	return &combination{counting{base}}, nil
}

// prefixed puts the package's name before an internal error.
func prefixed(err error) error {
	if errors.Is(err, ErrSearchLimit) {
		return err // it begins with the name
	}
	return fmt.Errorf("trigger: %w", err)
}

var errNilTrigger = errors.New("a nil trigger was given")

// scheduleOf is the inverse of build, and also takes a Spec or a user's own trigger.
func scheduleOf(t Trigger) (schedule.Schedule, error) {
	switch t := t.(type) {
	case nil:
		return nil, errNilTrigger
	case Spec:
		if t.IsZero() {
			return nil, errors.New("an empty Spec was given")
		}
		return scheduleOf(t.trigger)
	case *Spec:
		if t == nil {
			return nil, errNilTrigger
		}
		return scheduleOf(*t)
	case interface{ source() schedule.Schedule }:
		return t.source(), nil
	}
	return &schedule.Custom{Trigger: t}, nil
}

func (b *builtin) source() schedule.Schedule { return b.schedule }

// memberSchedule is scheduleOf for a trigger that is about to be searched.
func memberSchedule(t Trigger) (schedule.Schedule, error) {
	s, err := scheduleOf(t)
	if custom, ok := s.(*schedule.Custom); ok {
		err = search.CheckFixedTimes(custom)
	}
	return s, err
}
