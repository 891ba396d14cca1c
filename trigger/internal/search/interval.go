package search

import (
	"math/bits"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

type once struct{ *schedule.Once }

func (o once) Next(after time.Time) time.Time {
	if o.When.After(after) {
		return o.When
	}
	return time.Time{}
}

func (o once) outline() outline { return leafOutline(schedule.Bounds{}) }

func (o once) probe(from time.Time, s *search) (time.Time, bool) {
	return probeInstant(o.When, from, s)
}

// probeInstant is probe for a rule whose only time is when.
func probeInstant(when, from time.Time, s *search) (time.Time, bool) {
	s.steps--
	if when.Before(from) || when.After(schedule.LastInstant) {
		return time.Time{}, false
	}
	return when, true
}

type interval struct{ *schedule.Interval }

func (v interval) Next(after time.Time) time.Time { return v.firstFrom(justAfter(after)) }

func (v interval) outline() outline { return leafOutline(v.Bounds) }

func (v interval) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps--
	t := v.firstFrom(from)
	return t, !t.IsZero()
}

// firstFrom returns the first time that is not before from.
func (v interval) firstFrom(from time.Time) time.Time {
	t := schedule.Later(from, v.Start)
	if t.After(v.Last()) {
		return time.Time{}
	}
	if past := v.phase(t); past > 0 {
		t = t.Add(v.Period - past)
	}
	if t.After(v.Last()) {
		return time.Time{}
	}
	return t.In(v.Zone)
}

// phase returns (t - Start) mod Period. It works in 128 bits because a
// Duration holds only 292 years.
func (v interval) phase(t time.Time) time.Duration {
	seconds, nanos := t.Unix()-v.Start.Unix(), t.Nanosecond()-v.Start.Nanosecond()
	if nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	hi, lo := bits.Mul64(uint64(seconds), 1e9)
	lo, carry := bits.Add64(lo, uint64(nanos), 0)
	return time.Duration(bits.Rem64(hi+carry, lo, uint64(v.Period)))
}

type dateInterval struct{ *schedule.DateInterval }

func (v dateInterval) Next(after time.Time) time.Time {
	var steps int
	return v.firstFrom(justAfter(after), &steps)
}

func (v dateInterval) outline() outline {
	return leafOutline(schedule.Bounds{Start: v.Base, End: v.End})
}

func (v dateInterval) probe(from time.Time, s *search) (time.Time, bool) {
	t := v.firstFrom(from, &s.steps)
	return t, !t.IsZero()
}

// firstFrom returns the first time that is not before from. It estimates how
// many strides lead from Base to just before from, and tries each from there on.
func (v dateInterval) firstFrom(from time.Time, steps *int) time.Time {
	const day = calendar.SecondsPerDay
	*steps -= 2
	if from.After(v.Last()) {
		return time.Time{}
	}
	if !v.Start.IsZero() && !from.After(v.Start) {
		return v.Start.In(v.Zone)
	}
	offset, _ := zone.OffsetAt(v.Zone, v.Base.Unix())
	baseDate, clock := calendar.Split(v.Base.Unix() + offset)
	baseYear, baseMonth, baseDay := calendar.Midnight(baseDate).Date()

	// The clock first reaches any reading below soonest before from.
	from = schedule.Later(from, v.Base.Add(1))
	offset, _ = zone.OffsetAt(v.Zone, from.Unix())
	soonest := from.Unix() + offset - zone.MaxShift

	// No span of whole months is a week longer than as many average ones.
	const averageMonth, margin = 2_629_746, 7 * day
	stride := int64(v.Months)*averageMonth + int64(v.Days)*day
	for strides := max((soonest-margin-baseDate*day)/stride, 1); ; strides++ {
		*steps--
		months := int64(baseYear)*12 + int64(baseMonth-1) + strides*int64(v.Months)
		year, month := int(months/12), int(months%12)+1
		date := calendar.FirstOfMonth(year, month) + int64(baseDay-1) + strides*int64(v.Days)
		if date > calendar.LastDate {
			return time.Time{}
		}
		reading := date*day + int64(clock)
		if reading < soonest || baseDay > calendar.MonthLength(year, month) {
			continue
		}
		t := zone.FirstShowing(v.Zone, reading, v.Base.Nanosecond())
		if t.After(v.Last()) {
			return time.Time{}
		}
		if !t.Before(from) {
			return t
		}
	}
}
