package schedule

import (
	"reflect"
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// Same reports whether a and b are one schedule, apart from the times and
// seeds that both may have left to default.
func Same(a, b Schedule) bool {
	return sameWithoutMembers(a, b) && slices.EqualFunc(Members(a), Members(b), Same)
}

func sameWithoutMembers(a, b Schedule) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	switch a := a.(type) {
	case *Once:
		b := b.(*Once)
		return sameOrDefault(a.When, b.When, a.Origin, b.Origin, Now())
	case *Interval:
		b := b.(*Interval)
		return a.Period == b.Period && zone.Same(a.Zone, b.Zone) && a.End.Equal(b.End) &&
			sameOrDefault(a.Start, b.Start, a.Origin, b.Origin, Now().Add(a.Period))
	case *DateInterval:
		b := b.(*DateInterval)
		return a.Months == b.Months && a.Days == b.Days && SameSettings(a.Settings, b.Settings) &&
			sameOrDefault(a.Base, b.Base, a.Origin, b.Origin, Now())
	case *Calendar:
		b := b.(*Calendar)
		return a.FixedTime == b.FixedTime && a.SameReadings(&b.Pattern) && SameSettings(a.Settings, b.Settings)
	case *Filter:
		b := b.(*Filter)
		return a.KeepInside == b.KeepInside && a.Hours.Equal(&b.Hours) && SameSettings(a.Settings, b.Settings)
	case *Jitter:
		b := b.(*Jitter)
		return a.Reach == b.Reach && a.LaterOnly == b.LaterOnly && (a.Seed == b.Seed || mayBothBeDefaults(a.Origin, b.Origin))
	case *Custom:
		return reflect.DeepEqual(a.Trigger, b.(*Custom).Trigger)
	}
	return true
}

// SameSettings reports whether s and t have the same zone and bounds.
func SameSettings(s, t Settings) bool {
	return zone.Same(s.Zone, t.Zone) && s.Start.Equal(t.Start) && s.End.Equal(t.End)
}

// mayBothBeDefaults reports whether one value is a default, and the other is one or may have been.
func mayBothBeDefaults(a, b Origin) bool {
	return a != Given && b != Given && (a == Defaulted || b == Defaulted)
}

// sameOrDefault reports whether two times are equal, or may both be defaults.
// A stored time was no default if it lies well after what the default is today.
func sameOrDefault(a, b time.Time, originA, originB Origin, defaultToday time.Time) bool {
	latest := defaultToday.Add(24 * time.Hour) // the writer's clock may be somewhat ahead
	tooLate := originA == Restored && a.After(latest) || originB == Restored && b.After(latest)
	return a.Equal(b) || mayBothBeDefaults(originA, originB) && !tooLate
}
