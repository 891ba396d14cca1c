package trigger

import (
	"fmt"
	"time"
)

// foreign is a user's own trigger as a member. Nothing it does is trusted.
type foreign struct{ trigger Trigger }

func (f foreign) shape() shape { return leaf(bounds{}) }

func (f foreign) String() string {
	if s, ok := f.trigger.(fmt.Stringer); ok {
		return fmt.Sprint(s)
	}
	return fmt.Sprintf("%T", f.trigger)
}

func (f foreign) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps -= foreignSteps
	t, err := f.next(from.Add(-1).In(s.loc))
	if err != nil {
		s.err = fmt.Errorf("%w: member %T: %w", ErrSearchLimit, f.trigger, err)
		return from, false
	}
	if t.IsZero() || t.After(lastInstant) {
		return time.Time{}, false
	}
	return t.Round(0), true
}

func (f foreign) next(after time.Time) (t time.Time, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	if s, ok := f.trigger.(interface {
		Search(after time.Time) (time.Time, error)
	}); ok {
		t, err = s.Search(after)
	} else {
		t = f.trigger.Next(after)
	}
	if err == nil && !t.IsZero() && !t.After(after) {
		err = fmt.Errorf("does not advance: Next(%s) is %s", formatTime(after), formatTime(t))
	}
	return t, err
}

// checkFixedTimes refuses a trigger that counts from whenever it is asked, since
// a search asks from times that are not its own. Other faults are left to the search.
func (f foreign) checkFixedTimes() error {
	var asked [3]time.Time // now, and the two times that follow
	asked[0] = now()
	for i := range 2 {
		t, err := f.next(asked[i])
		if err != nil || t.IsZero() {
			return nil
		}
		asked[i+1] = t
	}
	from, want := asked[1], asked[2]
	between := from.Add(want.Sub(from) / 2)
	if got, err := f.next(between); err == nil && !got.Equal(want) {
		return fmt.Errorf("trigger: the Next of %T depends on when it is asked: after %s it gives %s, but after %s it gives %s; for an interval, use Every",
			f.trigger, formatTime(from), formatTime(want), formatTime(between), formatTime(got))
	}
	return nil
}
