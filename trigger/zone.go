package trigger

import (
	"fmt"
	"strings"
	"time"
)

// maxShift exceeds the difference, in seconds, between any two offsets of one
// zone. The largest, where a country crossed the date line, are about a day.
const maxShift = 2 * secondsPerDay

// zoneAt returns the offset in force at a Unix time, and a later time before
// which it does not change.
//
// Past a zone file's last listed transition, ZoneBounds works from a yearly
// rule. Its start can then lie before that transition, so it is not used, and
// its end stops one day short in a leap year.
func zoneAt(loc *time.Location, unix int64) (offset, end int64) {
	t := time.Unix(unix, 0).In(loc)
	_, seconds := t.Zone()
	_, until := t.ZoneBounds()
	if until.IsZero() {
		return int64(seconds), never
	}
	if end = until.Unix(); end <= unix {
		date, _ := splitWall(unix)
		end = (date + 1) * secondsPerDay
	}
	return int64(seconds), end
}

// firstShowing returns when the clock of loc first reaches or passes a reading.
func firstShowing(loc *time.Location, wall int64, nanos int) time.Time {
	offset, _ := zoneAt(loc, wall)
	for begin := wall - offset - maxShift; ; {
		offset, end := zoneAt(loc, begin)
		switch {
		case wall-offset < begin:
			return time.Unix(begin, 0).In(loc)
		case wall-offset < end:
			return time.Unix(wall-offset, int64(nanos)).In(loc)
		}
		begin = end
	}
}

// A zoneCache loads each name once.
type zoneCache map[string]*time.Location

func (z zoneCache) load(name string) (loc *time.Location, err error) {
	if loc = z[name]; loc == nil {
		loc, err = loadZone(name)
		z[name] = loc
	}
	return loc, err
}

// zoneName returns "Local", "UTC", a fixed offset such as "+05:30", or else
// the name that loc was loaded under.
func zoneName(loc *time.Location) string {
	if loc == time.Local && loc != time.UTC {
		return "Local"
	}
	t := time.Unix(0, 0).In(loc)
	if start, end := t.ZoneBounds(); !start.IsZero() || !end.IsZero() {
		return loc.String()
	}
	_, offset := t.Zone()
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

// loadZone is the inverse of zoneName.
func loadZone(name string) (*time.Location, error) {
	switch name = strings.TrimSpace(name); {
	case name == "":
		return nil, fmt.Errorf("the zone is empty; want a name such as %q", "Europe/Berlin")
	case len(name) > maxText:
		return nil, errTooLong
	case strings.EqualFold(name, "Local"):
		return time.Local, nil
	case strings.EqualFold(name, "UTC"):
		return time.UTC, nil
	case name[0] == '+' || name[0] == '-':
		offset, err := parseClock(name[1:])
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

// storableZone returns a name that loadZone turns back into loc.
func storableZone(loc *time.Location, zones zoneCache) (string, error) {
	name := zoneName(loc)
	loaded, err := zones.load(name)
	if err != nil {
		return "", fmt.Errorf("trigger: cannot store the zone: %w", err)
	}
	// LoadLocationFromTZData puts any name on any rules.
	const decade = 3653 * secondsPerDay
	today := now().Unix()
	for unix := today; unix < today+decade; {
		want, wantUntil := zoneAt(loc, unix)
		got, gotUntil := zoneAt(loaded, unix)
		if got != want {
			return "", fmt.Errorf("trigger: cannot store zone %q: the zone of that name has other offsets", name)
		}
		unix = min(wantUntil, gotUntil)
	}
	return name, nil
}
