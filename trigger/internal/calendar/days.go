package calendar

import (
	"math/bits"
	"time"
)

// Days picks days of a month: those that any of its sets picks. Sunday is weekday 0.
type Days struct {
	Numbered       Set // n: day n
	FromEnd        Set // n: n days before the last
	Nearest        Set // n: the Monday to Friday nearest to day n
	NearestFromEnd Set // n: the Monday to Friday nearest to n days before the last
	Nth            Set // 7n+w: weekday w among days 7n+1 to 7n+7
	Last           Set // w: weekday w among the last seven days
}

// EveryWeek repeats a set of weekdays for the five weeks of a month, as Days.Nth holds them.
func EveryWeek(weekdays Set) Set { return weekdays * (1 | 1<<7 | 1<<14 | 1<<21 | 1<<28) }

// IsEveryDay reports whether d has all the numbers or all the weekdays.
func (d *Days) IsEveryDay() bool { return d.Numbered == AllDays || d.Nth == EveryWeek(AllWeekdays) }

// SplitWeekly returns the weekdays that d picks in every week, and the rest of d.
func (d *Days) SplitWeekly() (weekly Set, rest Days) {
	weekly = d.Nth & (d.Nth >> 7) & (d.Nth >> 14) & (d.Nth >> 21) & (d.Nth >> 28)
	rest = *d
	rest.Nth &^= EveryWeek(weekly)
	return weekly, rest
}

// in returns the numbers of the days that d picks in a month.
func (d *Days) in(firstWeekday, length int) Set {
	days := d.Numbered | countBack(d.FromEnd, length) | dayNumbers(d.Nth, firstWeekday)
	if d.Last != 0 {
		days |= dayNumbers(EveryWeek(d.Last), firstWeekday).AtLeast(length - 6)
	}
	inMonth := Set(1)<<(length+1) - 2
	targets := (d.Nearest | countBack(d.NearestFromEnd, length)) & inMonth
	for ; targets != 0; targets = targets.WithoutLowest() {
		days |= 1 << nearestWorkday(targets.Lowest(), firstWeekday, length)
	}
	return days & inMonth
}

// countBack turns each n into length-n.
func countBack(s Set, length int) Set {
	if s == 0 {
		return 0
	}
	return Set(bits.Reverse64(uint64(s))) >> (63 - length)
}

// dayNumbers turns a set like Days.Nth into the numbers of those days. It
// rotates each week's seven bits to begin with the month's first weekday.
func dayNumbers(nth Set, firstWeekday int) Set {
	earlier := EveryWeek(1<<firstWeekday - 1)
	rotated := (nth&^earlier)>>firstWeekday | (nth&earlier)<<(7-firstWeekday)
	return rotated << 1 // days count from 1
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
