// Package calendar describes sets of clock readings, such as "09:30 on the last
// Friday of each month". Every dialect is parsed into this one description. It
// knows no syntax and no zone.
package calendar

import "slices"

// A Pattern is a set of clock readings.
type Pattern struct {
	Seconds, Minutes, Hours, Months Set // never empty

	// A day must be in both of the day fields, or in one if EitherDay is set.
	DayOfMonth, DayOfWeek Days
	EitherDay             bool

	Weeks Set   // ISO weeks; empty means any
	Years []Run // empty means any

	// FixedTime decides what daylight saving does. If it is set, the pattern
	// fires when the clock first reaches or passes a match. Otherwise it fires
	// whenever the clock shows one.
	FixedTime bool
}

// Every value of each of a Pattern's sets.
const (
	AllSeconds  Set = 1<<60 - 1
	AllMinutes  Set = 1<<60 - 1
	AllHours    Set = 1<<24 - 1
	AllDays     Set = 1<<32 - 2
	AllMonths   Set = 1<<13 - 2
	AllWeeks    Set = 1<<54 - 2
	AllWeekdays Set = 1<<7 - 1
)

// DaysIn returns what the two day fields pick in a month of the given length
// that begins on the given weekday.
func (p *Pattern) DaysIn(firstWeekday, length int) Set {
	if p.EitherDay {
		return p.DayOfMonth.in(firstWeekday, length) | p.DayOfWeek.in(firstWeekday, length)
	}
	return p.DayOfMonth.in(firstWeekday, length) & p.DayOfWeek.in(firstWeekday, length)
}

// IsEveryDay reports whether the two day fields plainly leave out no day.
func (p *Pattern) IsEveryDay() bool {
	if p.EitherDay {
		return p.DayOfMonth.IsEveryDay() || p.DayOfWeek.IsEveryDay()
	}
	return p.DayOfMonth.IsEveryDay() && p.DayOfWeek.IsEveryDay()
}

// NextYear returns the first of p.Years that is not before year, or LastYear+1.
func (p *Pattern) NextYear(year int) int {
	next := LastYear + 1
	for _, r := range p.Years {
		y := r.First + (max(year-r.First, 0)+r.Step-1)/r.Step*r.Step
		if y <= r.Last {
			next = min(next, y)
		}
	}
	return next
}

// ListYears returns the values of p.Years in order.
func (p *Pattern) ListYears() (years []int) {
	for y := p.NextYear(0); y <= LastYear; y = p.NextYear(y + 1) {
		years = append(years, y)
	}
	return years
}

// SameReadings reports whether p and q match the same readings. It ignores FixedTime.
func (p *Pattern) SameReadings(q *Pattern) bool {
	if p.Seconds != q.Seconds || p.Minutes != q.Minutes || p.Hours != q.Hours || p.Months != q.Months ||
		p.Weeks != q.Weeks || !slices.Equal(p.Years, q.Years) {
		return false
	}
	// The same days can be described in several ways, so compare them in each
	// kind of month that the patterns have.
	const commonYear, leapYear = 2001, 2004
	var lengths Set
	for _, month := range p.Months.Values() {
		lengths |= 1<<MonthLength(commonYear, month) | 1<<MonthLength(leapYear, month)
	}
	for _, length := range lengths.Values() {
		for weekday := range 7 {
			if p.DaysIn(weekday, length) != q.DaysIn(weekday, length) {
				return false
			}
		}
	}
	return true
}

// OpeningHours are the readings inside a window that opens once on certain days.
type OpeningHours struct {
	Opens, Length int64   // in seconds; a window may stay open past midnight
	Weekdays      Set     // on which it opens; never empty
	Dates         []int64 // on which it opens, sorted and all on those weekdays; nil means any
}

// Equal reports whether h and g are open at the same readings.
func (h *OpeningHours) Equal(g *OpeningHours) bool {
	return h.Opens == g.Opens && h.Length == g.Length && h.Weekdays == g.Weekdays &&
		(h.Dates == nil) == (g.Dates == nil) && slices.Equal(h.Dates, g.Dates)
}
