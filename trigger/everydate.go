package trigger

import (
	"fmt"
	"time"
)

// EveryDate returns a trigger that fires at [Start], and then in steps of the
// calendar, at Start's time of day on the clock of [In]. Start defaults to one
// step from now. No amount may be negative, and one must be positive.
//
// Each step is counted from Start: first the years and months, then the days.
// A month that lacks the day is skipped, so monthly from 31 January goes on to
// 31 March. A time that daylight saving skips fires right after the gap, and one
// that it repeats fires in the first pass.
func EveryDate(years, months, days int, opts ...Option) (Trigger, error) {
	set, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	t, err := newDateInterval(years, months, days, set)
	if err != nil {
		return nil, fmt.Errorf("trigger: %w", err)
	}
	return t, nil
}

func newDateInterval(years, months, days int, set settings) (Trigger, error) {
	if min(years, months, days) < 0 || max(years, months, days) == 0 || max(years, months/12, days/366) > lastYear || years+months/12 > lastYear {
		return nil, fmt.Errorf("a step of %d years, %d months and %d days: want none negative, one positive, and no more than %d years",
			years, months, days, lastYear)
	}
	v := &dateInterval{months: 12*years + months, days: days, base: set.start, settings: set}
	if v.start.IsZero() {
		v.base, v.origin = now(), defaulted
	}
	return v, nil
}

// A dateInterval counts steps from base, which is Start or else when it was
// made. A default Start cannot stand in for that: the first step may be skipped,
// or moved by daylight saving.
type dateInterval struct {
	months, days int
	base         time.Time
	settings
}

func (v *dateInterval) Next(after time.Time) time.Time {
	var steps int
	return v.first(justAfter(after), &steps)
}

func (v *dateInterval) String() string {
	if !v.start.IsZero() {
		return fmt.Sprintf("every %s%v", v.describeStep(), v.settings)
	}
	return fmt.Sprintf("every %s after %s%v", v.describeStep(), formatTime(v.base), v.settings)
}

func (v *dateInterval) shape() shape { return leaf(bounds{v.base, v.end}) }

func (v *dateInterval) probe(from time.Time, s *search) (time.Time, bool) {
	t := v.first(from, &s.steps)
	return t, !t.IsZero()
}

// first returns the first time that is not before from.
func (v *dateInterval) first(from time.Time, steps *int) time.Time {
	*steps -= 2
	if from.After(v.last()) {
		return time.Time{}
	}
	if !v.start.IsZero() && !from.After(v.start) {
		return v.start.In(v.loc)
	}
	offset, _ := zoneAt(v.loc, v.base.Unix())
	baseDate, clock := splitWall(v.base.Unix() + offset)
	year, month, day := midnight(baseDate).Date()
	from = later(from, v.base.Add(1))
	offset, _ = zoneAt(v.loc, from.Unix())
	soonest := from.Unix() + offset - maxShift // no earlier reading is first reached at or after from

	// No span of whole months is a week longer than as many average ones.
	const averageMonth, margin = 2_629_746, 7 * secondsPerDay
	stride := int64(v.months)*averageMonth + int64(v.days)*secondsPerDay
	for k := max((soonest-margin-baseDate*secondsPerDay)/stride, 1); ; k++ {
		*steps--
		months := int64(year)*12 + int64(month-1) + k*int64(v.months)
		y, m := int(months/12), int(months%12)+1
		wall := (firstOfMonth(y, m)+int64(day-1)+k*int64(v.days))*secondsPerDay + int64(clock)
		if wall >= (lastDate+1)*secondsPerDay {
			return time.Time{}
		}
		if wall < soonest || day > monthLength(y, m) {
			continue
		}
		if t := firstShowing(v.loc, wall, v.base.Nanosecond()); t.After(v.last()) {
			return time.Time{}
		} else if !t.Before(from) {
			return t
		}
	}
}
