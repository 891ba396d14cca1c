// Package zone names and loads time zones, and finds where their offsets change.
package zone

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
)

// MaxShift exceeds the difference, in seconds, between any two offsets of one
// zone. The largest, where a country crossed the date line, are about a day.
const MaxShift = 2 * calendar.SecondsPerDay

const maxName = 4096 // bytes

// OffsetAt returns the offset in force at a Unix time, and a later time before
// which it does not change. That time is calendar.Never if it never changes.
func OffsetAt(loc *time.Location, unix int64) (offset, end int64) {
	t := time.Unix(unix, 0).In(loc)
	_, seconds := t.Zone()
	// Past a zone file's last listed transition, ZoneBounds works from a yearly
	// rule. Its start can then lie before that transition, so it is not used,
	// and its end stops one day short in a leap year.
	_, until := t.ZoneBounds()
	if until.IsZero() {
		return int64(seconds), calendar.Never
	}
	end = until.Unix()
	if end <= unix {
		date, _ := calendar.Split(unix)
		end = (date + 1) * calendar.SecondsPerDay
	}
	return int64(seconds), end
}

// FirstShowing returns when the clock of loc first reaches or passes a reading.
func FirstShowing(loc *time.Location, reading int64, nanos int) time.Time {
	offset, _ := OffsetAt(loc, reading)
	begin := reading - offset - MaxShift
	for {
		offset, end := OffsetAt(loc, begin)
		switch {
		case reading-offset < begin:
			return time.Unix(begin, 0).In(loc)
		case reading-offset < end:
			return time.Unix(reading-offset, int64(nanos)).In(loc)
		}
		begin = end
	}
}

// Name returns "Local", "UTC", a fixed offset such as "+05:30", or else the
// name under which loc was loaded.
func Name(loc *time.Location) string {
	if IsLocal(loc) {
		return "Local"
	}
	t := time.Unix(0, 0).In(loc)
	start, end := t.ZoneBounds()
	if !start.IsZero() || !end.IsZero() {
		return loc.String()
	}
	_, offset := t.Zone()
	return offsetName(offset)
}

func offsetName(offset int) string {
	if offset == 0 {
		return "UTC"
	}
	sign := '+'
	if offset < 0 {
		sign, offset = '-', -offset
	}
	name := fmt.Sprintf("%c%02d:%02d", sign, offset/3600, offset/60%60)
	if offset%60 != 0 {
		name += fmt.Sprintf(":%02d", offset%60)
	}
	return name
}

// Same reports whether two zones have the same Name.
func Same(a, b *time.Location) bool { return a == b || Name(a) == Name(b) }

// A Loader returns the zone of a name, as Load does.
type Loader func(name string) (*time.Location, error)

// Load is the inverse of Name.
func Load(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	switch {
	case name == "":
		return nil, errors.New(`the zone is empty; want a name such as "Europe/Berlin"`)
	case len(name) > maxName:
		return nil, fmt.Errorf("the zone's name is longer than %d bytes", maxName)
	case strings.EqualFold(name, "Local"):
		return time.Local, nil
	case strings.EqualFold(name, "UTC"):
		return time.UTC, nil
	case name[0] == '+' || name[0] == '-':
		offset, err := calendar.ParseClock(name[1:])
		if err != nil {
			return nil, fmt.Errorf("zone offset %q: %w", name, err)
		}
		if name[0] == '-' {
			offset = -offset
		}
		return time.FixedZone(name, offset), nil
	}
	loc, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("zone %q: %w; want an IANA name in its own letter case, such as Europe/Berlin, or an offset such as +05:30", name, err)
	}
	return loc, nil
}

// A Cache loads each name once.
type Cache map[string]*time.Location

// Load is a Loader.
func (c Cache) Load(name string) (*time.Location, error) {
	if loc, ok := c[name]; ok {
		return loc, nil
	}
	loc, err := Load(name)
	if err == nil {
		c[name] = loc
	}
	return loc, err
}

// SameOffsets reports whether the clocks of two zones agree for the next ten years.
func SameOffsets(a, b *time.Location) bool {
	const decade = 3653 * calendar.SecondsPerDay
	today := time.Now().Unix()
	for unix := today; unix < today+decade; {
		offsetA, endA := OffsetAt(a, unix)
		offsetB, endB := OffsetAt(b, unix)
		if offsetA != offsetB {
			return false
		}
		unix = min(endA, endB)
	}
	return true
}
