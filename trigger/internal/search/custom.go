package search

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// customSteps is what a question to a user's trigger costs.
const customSteps = 16

// custom is the rule for a user's own trigger, which may panic or fail to advance.
type custom struct{ *schedule.Custom }

func (c custom) Next(after time.Time) time.Time { return nextOrZero(c, after) }

func (c custom) outline() outline { return leafOutline(schedule.Bounds{}) }

func (c custom) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps -= customSteps
	t, err := c.ask(from.Add(-1).In(s.loc))
	if err != nil {
		s.err = fmt.Errorf("%w: member %T: %w", schedule.ErrSearchLimit, c.Trigger, err)
		return from, false
	}
	if t.IsZero() || t.After(schedule.LastInstant) {
		return time.Time{}, false
	}
	return t.Round(0), true
}

// ask returns the trigger's next time, or what it did wrong.
func (c custom) ask(after time.Time) (t time.Time, err error) {
	type searcher interface {
		Search(after time.Time) (time.Time, error)
	}
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	if s, ok := c.Trigger.(searcher); ok {
		t, err = s.Search(after)
	} else {
		t = c.Trigger.Next(after)
	}
	if err == nil && !t.IsZero() && !t.After(after) {
		err = fmt.Errorf("does not advance: Next(%s) is %s", schedule.FormatTime(after), schedule.FormatTime(t))
	}
	return t, err
}

// CheckFixedTimes refuses a user's trigger that counts from whenever it is asked,
// because a search asks from times that are not the trigger's own. It takes two
// times in a row, and asks again from between them. Other faults are left to the search.
func CheckFixedTimes(s *schedule.Custom) error {
	c := custom{s}
	first, err := c.ask(schedule.Now())
	if err != nil || first.IsZero() {
		return nil
	}
	second, err := c.ask(first)
	if err != nil || second.IsZero() {
		return nil
	}
	between := first.Add(second.Sub(first) / 2)
	again, err := c.ask(between)
	if err != nil || again.Equal(second) {
		return nil
	}
	return fmt.Errorf("the Next of %T depends on when it is asked: after %s it gives %s, but after %s it gives %s; for an interval, use Every",
		c.Trigger, schedule.FormatTime(first), schedule.FormatTime(second), schedule.FormatTime(between), schedule.FormatTime(again))
}
