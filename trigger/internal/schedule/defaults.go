package schedule

import (
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// This file finds and changes what a schedule took from the machine on which it
// was made: readings of the clock, and the local zone.

// clockReading returns the time at which the part s was made if it left its
// start to default, and the origin of that start. Other parts give Given.
func clockReading(s Schedule) (time.Time, Origin) {
	switch s := s.(type) {
	case *Once:
		return s.When, s.Origin
	case *Interval:
		return s.Start.Add(-s.Period), s.Origin
	case *DateInterval:
		if s.Start.IsZero() {
			return s.Base, s.Origin
		}
	}
	return time.Time{}, Given
}

// takeDefaultAt gives the part s the default start that it would get at the time now.
func takeDefaultAt(s Schedule, now time.Time) {
	switch s := s.(type) {
	case *Once:
		s.When, s.Origin = now, Defaulted
	case *Interval:
		s.Start, s.Origin = now.Add(s.Period), Defaulted
	case *DateInterval:
		s.Base, s.Origin = now, Defaulted
	}
}

// Anchor returns the latest reading of the clock that s holds, or the zero time.
func Anchor(s Schedule) (anchor time.Time) {
	walk(s, func(part Schedule) {
		if reading, origin := clockReading(part); origin == Defaulted {
			anchor = Later(anchor, reading)
		}
		if j, ok := part.(*Jitter); ok {
			anchor = Later(anchor, j.Made)
		}
	})
	return anchor
}

// WithAnchor returns a copy of a stored schedule that knows again which of its
// starts were defaults: those that were read from the clock at anchor, or within
// the second before, since the parts of a tree are made one after another.
func WithAnchor(s Schedule, anchor time.Time) Schedule {
	return edited(s, func(part Schedule) {
		reading, origin := clockReading(part)
		if origin == Restored && !reading.After(anchor) && anchor.Sub(reading) <= time.Second {
			takeDefaultAt(part, reading)
		}
	})
}

// Rewind returns a copy of s in which each reading of the clock that is after now is now.
func Rewind(s Schedule, now time.Time) Schedule {
	return edited(s, func(part Schedule) {
		if reading, origin := clockReading(part); origin == Defaulted && reading.After(now) {
			takeDefaultAt(part, now)
		}
		if j, ok := part.(*Jitter); ok {
			j.Made = Earlier(j.Made, now)
		}
	})
}

// CountFrom returns a copy of s as if its intervals and jitters had been made
// at since. It moves no Once, and nothing that was stored.
func CountFrom(s Schedule, since time.Time) Schedule {
	return edited(s, func(part Schedule) {
		switch part := part.(type) {
		case *Interval, *DateInterval:
			if _, origin := clockReading(part); origin == Defaulted {
				takeDefaultAt(part, since)
			}
		case *Jitter:
			if part.Origin != Restored {
				part.Made = Earlier(part.Made, since)
			}
		}
	})
}

// zonedSettings returns the settings of a part whose times depend on its zone, or else nil.
func zonedSettings(s Schedule) *Settings {
	switch s := s.(type) {
	case *Calendar:
		return &s.Settings
	case *DateInterval:
		return &s.Settings
	case *Filter:
		return &s.Settings
	}
	return nil
}

// zonesOf lists the zones on which the times of s depend.
func zonesOf(s Schedule) (zones []*time.Location) {
	walk(s, func(part Schedule) {
		if set := zonedSettings(part); set != nil {
			zones = append(zones, set.Zone)
		}
	})
	return zones
}

// replaceLocal returns a copy of s in which time.Local has given way to zoneAt(i),
// where i is its index in zonesOf(s).
func replaceLocal(s Schedule, zoneAt func(i int) *time.Location) Schedule {
	i := 0
	return edited(s, func(part Schedule) {
		set := zonedSettings(part)
		if set == nil {
			return
		}
		if zone.IsLocal(set.Zone) {
			set.Zone = zoneAt(i)
		}
		i++
	})
}

// FixZone returns s with a named zone wherever its times depend on time.Local.
// It takes the zones of stored if they make s the Same as stored, and otherwise
// this machine's. Stored may be nil.
func FixZone(s, stored Schedule) (Schedule, error) {
	own, kept := zonesOf(s), zonesOf(stored)
	if !slices.ContainsFunc(own, zone.IsLocal) {
		return s, nil
	}
	if len(kept) == len(own) && !slices.ContainsFunc(kept, zone.IsLocal) {
		fixed := replaceLocal(s, func(i int) *time.Location { return kept[i] })
		if Same(fixed, stored) {
			return fixed, nil
		}
	}
	named, err := zone.NamedLocal()
	if err != nil {
		return nil, err
	}
	return replaceLocal(s, func(int) *time.Location { return named }), nil
}
