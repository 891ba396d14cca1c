package trigger

import (
	"reflect"
	"slices"
	"time"
)

// Same reports whether a and b are the same schedule, apart from a start, a
// seed or a "now" that both left to default. Spelling does not matter:
// "0 9 * * mon" is the same as "0 9 * * 1". The order of members does.
//
// The stored form does not say what was left to default, so a default also
// matches what [Unmarshal] read, unless that lies too far ahead to have been
// one. Triggers of other packages are compared with [reflect.DeepEqual].
func Same(a, b Trigger) bool {
	x, errX := asNode(a)
	y, errY := asNode(b)
	if errX != nil || errY != nil {
		return errX != nil && errY != nil
	}
	return same(x, y)
}

func same(a, b node) bool {
	return sameRule(ruleOf(a), ruleOf(b)) && slices.EqualFunc(membersOf(a), membersOf(b), same)
}

// sameRule compares two rules without their members.
func sameRule(a, b rule) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	switch a := a.(type) {
	case *once:
		b := b.(*once)
		return sameAnchor(a.when, b.when, a.origin, b.origin, now())
	case *interval:
		b := b.(*interval)
		return a.period == b.period && sameZone(a.loc, b.loc) && a.end.Equal(b.end) &&
			sameAnchor(a.start, b.start, a.origin, b.origin, now().Add(a.period))
	case *dateInterval:
		b := b.(*dateInterval)
		return a.months == b.months && a.days == b.days && sameSettings(a.settings, b.settings) &&
			sameAnchor(a.base, b.base, a.origin, b.origin, now())
	case *calendar:
		b := b.(*calendar)
		return a.fixedTime == b.fixedTime && samePattern(&a.pattern, &b.pattern) && sameSettings(a.settings, b.settings)
	case *filter:
		b := b.(*filter)
		return a.keepInside == b.keepInside && a.hours.equal(&b.hours) && sameSettings(a.settings, b.settings)
	case *jitter:
		b := b.(*jitter)
		return a.reach == b.reach && a.laterOnly == b.laterOnly && (a.seed == b.seed || bothMayBeDefaults(a.origin, b.origin))
	case foreign:
		return reflect.DeepEqual(a.trigger, b.(foreign).trigger)
	}
	return true
}

func bothMayBeDefaults(a, b origin) bool {
	return a != given && b != given && (a == defaulted || b == defaulted)
}

// sameAnchor compares two times whose default would now be today's.
func sameAnchor(a, b time.Time, fromA, fromB origin, todays time.Time) bool {
	latest := todays.Add(24 * time.Hour) // the writer's clock may be somewhat ahead
	tooLate := fromA == restored && a.After(latest) || fromB == restored && b.After(latest)
	return a.Equal(b) || bothMayBeDefaults(fromA, fromB) && !tooLate
}

func sameZone(a, b *time.Location) bool { return a == b || zoneName(a) == zoneName(b) }

func sameSettings(s, t settings) bool {
	return sameZone(s.loc, t.loc) && s.start.Equal(t.start) && s.end.Equal(t.end)
}

func samePattern(p, q *pattern) bool {
	if p.seconds != q.seconds || p.minutes != q.minutes || p.hours != q.hours || p.months != q.months ||
		p.weeks != q.weeks || !slices.Equal(p.years, q.years) {
		return false
	}
	// The same days have several spellings, so try every kind of month.
	for weekday := range 7 {
		for length := 28; length <= 31; length++ {
			if p.daysOfMonth(weekday, length) != q.daysOfMonth(weekday, length) {
				return false
			}
		}
	}
	return true
}

func (h *openingHours) equal(g *openingHours) bool {
	return h.opens == g.opens && h.length == g.length && h.weekdays == g.weekdays &&
		(h.dates == nil) == (g.dates == nil) && slices.Equal(h.dates, g.dates)
}
