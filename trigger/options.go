package trigger

import (
	"errors"
	"fmt"
	"time"
)

// An Option sets the zone or the bounds of a trigger, or the key for its H.
type Option func(*settings)

// In sets the zone whose clock a trigger reads, and in which its times are
// given. The default is time.Local.
func In(loc *time.Location) Option { return func(s *settings) { s.loc = loc } }

// Start sets the earliest time at which a trigger may fire, inclusive. For
// [Every] it is also the first time. The zero time leaves the default.
func Start(t time.Time) Option { return func(s *settings) { s.start = t.Round(0) } }

// End sets the latest time at which a trigger may fire, inclusive. The zero
// time means no end.
func End(t time.Time) Option { return func(s *settings) { s.end = t.Round(0) } }

type settings struct {
	loc *time.Location
	bounds
	origin origin // of start

	hashed bool // Hash was given
	hash   uint64
}

var errNilOption = errors.New("trigger: an option is nil")

func newSettings(opts []Option) (settings, error) {
	s := settings{loc: time.Local}
	for _, opt := range opts {
		if opt == nil {
			return s, errNilOption
		}
		opt(&s)
	}
	if s.end.After(lastInstant) {
		s.end = time.Time{}
	}
	switch {
	case s.loc == nil:
		return s, errors.New("trigger: In was given a nil location")
	case s.start.Before(time.Time{}) || s.start.After(lastInstant):
		return s, fmt.Errorf("trigger: Start %s is outside the years 1 to %d", formatTime(s.start), lastYear)
	case !s.end.IsZero() && s.end.Before(s.start):
		return s, fmt.Errorf("trigger: End %s is before Start %s", formatTime(s.end), formatTime(s.start))
	}
	return s, nil
}

func (s settings) String() string { return " in " + zoneName(s.loc) + s.bounds.String() }

// bounds is an inclusive range of time. A zero limit is no limit.
type bounds struct{ start, end time.Time }

// last returns the last instant within the bounds.
func (b bounds) last() time.Time {
	if b.end.IsZero() {
		return lastInstant
	}
	return b.end
}

func (b bounds) contains(t time.Time) bool {
	return !t.Before(later(b.start, firstInstant)) && !t.After(b.last())
}

func (b bounds) intersect(c bounds) bounds {
	return bounds{later(b.start, c.start), earlier(b.last(), c.last())}
}

// hull returns the narrowest bounds that hold both b and c.
func (b bounds) hull(c bounds) bounds {
	return bounds{earlier(b.start, c.start), later(b.last(), c.last())}
}

func (b bounds) String() string {
	var s string
	if !b.start.IsZero() {
		s = " from " + formatTime(b.start)
	}
	if !b.end.IsZero() {
		s += " until " + formatTime(b.end)
	}
	return s
}
