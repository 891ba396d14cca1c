// Package schedule holds a trigger as plain data: a tree whose leaves are
// times, intervals and calendars. The parsers produce such a tree. The search,
// the descriptions and the stored format each consume it. A tree is never
// changed once it is built, so trees may share their parts.
package schedule

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
)

// A Schedule is one of *Once, *Interval, *DateInterval, *Calendar, *And, *Or,
// *Filter, *Jitter and *Custom.
type Schedule interface{ isSchedule() }

func (*Once) isSchedule()         {}
func (*Interval) isSchedule()     {}
func (*DateInterval) isSchedule() {}
func (*Calendar) isSchedule()     {}
func (*And) isSchedule()          {}
func (*Or) isSchedule()           {}
func (*Filter) isSchedule()       {}
func (*Jitter) isSchedule()       {}
func (*Custom) isSchedule()       {}

// An Origin says where a time or a seed came from.
type Origin uint8

// The origins.
const (
	Given     Origin = iota // by the caller
	Defaulted               // from the clock, or at random
	Restored                // from the stored form, which does not say which of the two it was
)

// Once fires at one time.
type Once struct {
	When   time.Time
	Origin Origin
}

// An Interval fires at Start, and then after each Period of elapsed time.
type Interval struct {
	Period time.Duration
	Origin Origin // of Start
	Settings
}

// NewInterval returns an Interval whose Start defaults to one period from now.
func NewInterval(period time.Duration, set Settings) (*Interval, error) {
	if period <= 0 {
		return nil, fmt.Errorf("period %v is not positive", period)
	}
	v := &Interval{Period: period, Settings: set}
	if v.Start.IsZero() {
		v.Start, v.Origin = Now().Add(period), Defaulted
	}
	return v, nil
}

// A DateInterval fires in steps of the calendar, counted from Base.
type DateInterval struct {
	Months, Days int

	// Base is Start, or the time at which the interval was made if Start is
	// zero. A default Start could not stand in for that time, since the first
	// step may be skipped, or moved by daylight saving.
	Base   time.Time
	Origin Origin // of Base
	Settings
}

// NewDateInterval returns a DateInterval that counts from Start, or else from now.
func NewDateInterval(years, months, days int, set Settings) (*DateInterval, error) {
	tooLong := max(years, months/12, days/366) > calendar.LastYear || years+months/12 > calendar.LastYear
	if min(years, months, days) < 0 || max(years, months, days) == 0 || tooLong {
		return nil, fmt.Errorf("a step of %d years, %d months and %d days: want none negative, one positive, and no more than %d years",
			years, months, days, calendar.LastYear)
	}
	v := &DateInterval{Months: 12*years + months, Days: days, Base: set.Start, Settings: set}
	if v.Start.IsZero() {
		v.Base, v.Origin = Now(), Defaulted
	}
	return v, nil
}

// A Calendar fires when the clock of its zone shows a pattern.
type Calendar struct {
	calendar.Pattern
	Settings

	// NoDate says that no date matches, which spares each search a scan of all years.
	NoDate bool

	// A calendar that came from a crontab line or from named fields keeps that
	// text, and is printed and stored under it. At most one of the two is set.
	Crontab string
	Fields  *Fields
}

// Fields is the text of a calendar's named fields.
type Fields struct{ Year, Month, Day, Week, DayOfWeek, Hour, Minute, Second string }

// FieldNames are the names of the Fields, in the order of List.
var FieldNames = [...]string{"year", "month", "day", "week", "day_of_week", "hour", "minute", "second"}

// List returns the fields from the year to the second.
func (f *Fields) List() [len(FieldNames)]*string {
	return [...]*string{&f.Year, &f.Month, &f.Day, &f.Week, &f.DayOfWeek, &f.Hour, &f.Minute, &f.Second}
}

// And fires when all of its members do. It has at least one.
type And struct{ Members []Schedule }

// Or fires when any of its members does. It has at least one.
type Or struct{ Members []Schedule }

// A Filter keeps the times of its member that lie inside some opening hours, or outside them.
type Filter struct {
	Member     Schedule
	KeepInside bool
	Hours      calendar.OpeningHours
	Window     Window // the text that Hours came from, for printing and storing
	Settings
}

// Window is the text of a filter's opening hours.
type Window struct {
	From, To, DayOfWeek string
	Dates               []string
}

// A Jitter moves each time of its member by up to Reach.
type Jitter struct {
	Member    Schedule
	Reach     time.Duration
	LaterOnly bool
	Seed      uint64
	Origin    Origin    // of Seed
	Made      time.Time // no time moves from after Made to before it
}

// Custom is a trigger of the user's own type.
type Custom struct {
	Trigger interface{ Next(time.Time) time.Time }
}

// Members returns the schedules that s combines.
func Members(s Schedule) []Schedule {
	switch s := s.(type) {
	case *And:
		return s.Members
	case *Or:
		return s.Members
	case *Filter:
		return []Schedule{s.Member}
	case *Jitter:
		return []Schedule{s.Member}
	}
	return nil
}

// shallowCopy returns a copy of s that shares its members.
func shallowCopy(s Schedule) Schedule {
	switch s := s.(type) {
	case *Once:
		return copyOf(s)
	case *Interval:
		return copyOf(s)
	case *DateInterval:
		return copyOf(s)
	case *Calendar:
		return copyOf(s)
	case *And:
		return &And{slices.Clone(s.Members)}
	case *Or:
		return &Or{slices.Clone(s.Members)}
	case *Filter:
		return copyOf(s)
	case *Jitter:
		return copyOf(s)
	}
	return s
}

func copyOf[T any](p *T) *T {
	c := *p
	return &c
}

// edited returns a copy of the tree s. It calls edit with each part of the
// copy, a combination before its members, and edit may change that part.
func edited(s Schedule, edit func(part Schedule)) Schedule {
	s = shallowCopy(s)
	edit(s)
	switch s := s.(type) {
	case *And, *Or:
		members := Members(s)
		for i, m := range members {
			members[i] = edited(m, edit)
		}
	case *Filter:
		s.Member = edited(s.Member, edit)
	case *Jitter:
		s.Member = edited(s.Member, edit)
	}
	return s
}

// walk calls visit with each part of the tree s, in the order that edited does.
func walk(s Schedule, visit func(part Schedule)) {
	visit(s)
	for _, m := range Members(s) {
		walk(m, visit)
	}
}
