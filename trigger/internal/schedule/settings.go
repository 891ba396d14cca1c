package schedule

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
)

// The first and last instants at which a recurring schedule can fire. The zero
// time itself means "none".
var (
	FirstInstant = time.Time{}.Add(1)
	LastInstant  = time.Date(calendar.LastYear, 12, 31, 23, 59, 59, 999_999_999, time.UTC)
)

// Settings are the zone and the bounds of a schedule.
type Settings struct {
	Zone *time.Location
	Bounds
}

// NewSettings checks a zone and bounds. An end after LastInstant is no end.
func NewSettings(loc *time.Location, start, end time.Time) (Settings, error) {
	if end.After(LastInstant) {
		end = time.Time{}
	}
	switch {
	case loc == nil:
		return Settings{}, errors.New("a nil location was given to In")
	case start.Before(time.Time{}) || start.After(LastInstant):
		return Settings{}, fmt.Errorf("the Start %s is outside the years 1 to %d", FormatTime(start), calendar.LastYear)
	case !end.IsZero() && end.Before(start):
		return Settings{}, fmt.Errorf("the End %s is before Start %s", FormatTime(end), FormatTime(start))
	}
	return Settings{loc, Bounds{start, end}}, nil
}

// Bounds are an inclusive range of time. A zero Start or End is no limit.
type Bounds struct{ Start, End time.Time }

// First returns the first instant within the bounds.
func (b Bounds) First() time.Time { return Later(b.Start, FirstInstant) }

// Last returns the last instant within the bounds.
func (b Bounds) Last() time.Time {
	if b.End.IsZero() {
		return LastInstant
	}
	return b.End
}

// Contains reports whether t is within the bounds.
func (b Bounds) Contains(t time.Time) bool { return !t.Before(b.First()) && !t.After(b.Last()) }

// Intersect returns what lies within both b and c.
func (b Bounds) Intersect(c Bounds) Bounds {
	return Bounds{Later(b.Start, c.Start), Earlier(b.Last(), c.Last())}
}

// Hull returns the narrowest bounds that hold both b and c.
func (b Bounds) Hull(c Bounds) Bounds {
	return Bounds{Earlier(b.Start, c.Start), Later(b.Last(), c.Last())}
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Now returns the time without its monotonic reading, since schedules follow the wall clock.
func Now() time.Time { return time.Now().Round(0) }

// FormatTime writes t for an error or a log.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
