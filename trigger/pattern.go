package trigger

import (
	"math"
	"math/bits"
	"time"
)

// This file matches clock readings and knows no zones. A reading ("wall") is
// counted in seconds, and a date in days, from 1970-01-01 00:00 on that clock.

const (
	secondsPerDay = 24 * 60 * 60
	lastYear      = 9999
	lastDate      = 2_932_896     // its 31 December
	never         = math.MaxInt64 // as a reading, date or Unix time: there is none
)

// A pattern is a set of clock readings. In the bit sets, bit n is the value n.
type pattern struct {
	seconds, minutes, hours, months uint64 // never empty

	byMonth, byWeek daySet // the day-of-month and day-of-week fields
	eitherDay       bool   // one of the two is enough

	weeks uint64 // ISO weeks; empty means any
	years []run  // empty means any

	daily bool // every date matches; a short cut that may be left false
}

// next returns the first match that is not before wall. It deducts a step for
// each month that it examines.
func (p *pattern) next(wall int64, steps *int) int64 {
	date, clock := splitWall(wall)
	if clock = p.nextClock(clock); clock < 0 {
		date++
	}
	match := p.nextDate(date, steps)
	if match == never {
		return never
	}
	if match != date || clock < 0 {
		clock = lowest(p.hours)*3600 + lowest(p.minutes)*60 + lowest(p.seconds)
	}
	return match*secondsPerDay + int64(clock)
}

// nextClock returns the first matching second of the day from clock on, or -1.
func (p *pattern) nextClock(clock int) int {
	hour, minute, second := clock/3600, clock/60%60, clock%60
	if has(p.hours, hour) {
		if rest := atLeast(p.seconds, second); rest != 0 && has(p.minutes, minute) {
			return hour*3600 + minute*60 + lowest(rest)
		}
		if rest := atLeast(p.minutes, minute+1); rest != 0 {
			return hour*3600 + lowest(rest)*60 + lowest(p.seconds)
		}
	}
	if rest := atLeast(p.hours, hour+1); rest != 0 {
		return lowest(rest)*3600 + lowest(p.minutes)*60 + lowest(p.seconds)
	}
	return -1
}

// nextDate returns the first matching date from date on.
func (p *pattern) nextDate(date int64, steps *int) int64 {
	if p.daily && date <= lastDate {
		return date
	}
	year, m, day := midnight(date).Date()
	for month := int(m); year <= lastYear; year, month, day = year+1, 1, 1 {
		if len(p.years) > 0 {
			*steps -= len(p.years)
			if y := p.nextYear(year); y > lastYear {
				break
			} else if y != year {
				year, month, day = y, 1, 1
			}
		}
		for months := atLeast(p.months, month); months != 0; months &= months - 1 {
			*steps--
			candidate := lowest(months)
			first := firstOfMonth(year, candidate)
			days := p.daysIn(first, monthLength(year, candidate))
			if candidate == month {
				days = atLeast(days, day)
			}
			if days != 0 {
				return first + int64(lowest(days)-1)
			}
		}
	}
	return never
}

func (p *pattern) nextYear(year int) int {
	next := lastYear + 1
	for _, r := range p.years {
		y := r.first + (max(year-r.first, 0)+r.step-1)/r.step*r.step
		if y <= r.last {
			next = min(next, y)
		}
	}
	return next
}

// daysIn returns the matching days of the month that begins on the date first.
func (p *pattern) daysIn(first int64, length int) uint64 {
	weekday := weekdayOf(first)
	days := p.daysOfMonth(weekday, length)
	if p.weeks != 0 {
		for rest := days; rest != 0; {
			day := lowest(rest)
			nextMonday := day + 7 - (weekday+day+5)%7
			if _, week := midnight(first + int64(day-1)).ISOWeek(); !has(p.weeks, week) {
				days &^= rest &^ atLeast(rest, nextMonday)
			}
			rest = atLeast(rest, nextMonday)
		}
	}
	return days
}

// daysOfMonth returns what the two day fields pick in a month that begins on the
// given weekday.
func (p *pattern) daysOfMonth(weekday, length int) uint64 {
	if p.eitherDay {
		return p.byMonth.in(weekday, length) | p.byWeek.in(weekday, length)
	}
	return p.byMonth.in(weekday, length) & p.byWeek.in(weekday, length)
}

// A daySet picks days of a month. Weekdays count from Sunday = 0.
type daySet struct {
	numbered       uint64 // bit n: day n
	fromEnd        uint64 // bit n: n days before the last
	nearest        uint64 // bit n: the Monday to Friday nearest to day n
	nearestFromEnd uint64 // the same for fromEnd
	nth            uint64 // bit 7n+w: weekday w in days 7n+1 to 7n+7
	last           uint64 // bit w: weekday w in the last seven days
}

// everyWeek, times a set of weekdays, repeats it for the five weeks of a month.
const everyWeek = 1 | 1<<7 | 1<<14 | 1<<21 | 1<<28

// in returns the days picked in a month that begins on the given weekday.
func (d *daySet) in(weekday, length int) uint64 {
	days := d.numbered | countBack(d.fromEnd, length) | rotateWeeks(d.nth, weekday)<<1
	if d.last != 0 {
		days |= atLeast(rotateWeeks(d.last*everyWeek, weekday)<<1, length-6)
	}
	inMonth := uint64(1)<<(length+1) - 2
	for rest := (d.nearest | countBack(d.nearestFromEnd, length)) & inMonth; rest != 0; rest &= rest - 1 {
		days |= 1 << nearestWorkday(lowest(rest), weekday, length)
	}
	return days & inMonth
}

// countBack moves bit n to bit length-n.
func countBack(set uint64, length int) uint64 {
	if set == 0 {
		return 0
	}
	return bits.Reverse64(set) >> (63 - length)
}

// rotateWeeks rotates each group of seven bits so that it begins with weekday.
func rotateWeeks(set uint64, weekday int) uint64 {
	before := (uint64(1)<<weekday - 1) * everyWeek
	return set&^before>>weekday | set&before<<(7-weekday)
}

// nearestWorkday moves day off a weekend without leaving the month.
func nearestWorkday(day, firstWeekday, length int) int {
	switch time.Weekday((firstWeekday + day - 1) % 7) {
	case time.Saturday:
		if day == 1 {
			return day + 2
		}
		return day - 1
	case time.Sunday:
		if day == length {
			return day - 2
		}
		return day + 1
	}
	return day
}

func has(set uint64, n int) bool { return set>>uint(n)&1 != 0 }

func atLeast(set uint64, n int) uint64 { return set >> uint(n) << uint(n) }

func lowest(set uint64) int { return bits.TrailingZeros64(set) }

func splitWall(wall int64) (date int64, clock int) {
	date, clock = wall/secondsPerDay, int(wall%secondsPerDay)
	if clock < 0 {
		return date - 1, clock + secondsPerDay
	}
	return date, clock
}

func midnight(date int64) time.Time { return time.Unix(date*secondsPerDay, 0).UTC() }

func weekdayOf(date int64) int { return int(date%7+7+int64(time.Thursday)) % 7 }

// firstOfMonth counts years from March, so that a leap day comes last, and
// from 400 years before year 0, so that divisions round down.
func firstOfMonth(year, month int) int64 {
	y, m := uint32(year+400), uint32(month+9)%12
	if month <= 2 {
		y--
	}
	const daysTo1970 = 146_097 + 719_468
	return int64(y*365+y/4-y/100+y/400+(153*m+2)/5) - daysTo1970
}

var monthLengths = [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

func monthLength(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return monthLengths[month]
}
