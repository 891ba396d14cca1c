package search

import "github.com/tickloop/tickloop/trigger/internal/calendar"

// A matcher finds the clock readings that a pattern matches. It knows no zone.
type matcher struct {
	*calendar.Pattern
	everyDate bool // all dates match, so none needs to be examined
}

func newMatcher(p *calendar.Pattern) matcher {
	return matcher{p, p.IsEveryDay() && p.Months == calendar.AllMonths && p.Weeks == 0 && len(p.Years) == 0}
}

// HasDate reports whether any date from 1970 on matches p. It deducts its work from steps.
func HasDate(p *calendar.Pattern, steps *int) bool {
	m := newMatcher(p)
	return m.nextDate(0, steps) != calendar.Never
}

// nextReading returns the first match that is not before reading, or calendar.Never.
func (m *matcher) nextReading(reading int64, steps *int) int64 {
	today, clock := calendar.Split(reading)
	clock, laterToday := m.nextClock(clock)
	from := today
	if !laterToday {
		from++
	}
	date := m.nextDate(from, steps)
	if date == calendar.Never {
		return calendar.Never
	}
	if date != today {
		clock = m.Hours.Lowest()*3600 + m.Minutes.Lowest()*60 + m.Seconds.Lowest()
	}
	return date*calendar.SecondsPerDay + int64(clock)
}

// nextClock returns the first matching second of the day that is not before clock.
func (m *matcher) nextClock(clock int) (next int, ok bool) {
	hour, minute, second := clock/3600, clock/60%60, clock%60
	if m.Hours.Has(hour) {
		if seconds := m.Seconds.AtLeast(second); seconds != 0 && m.Minutes.Has(minute) {
			return hour*3600 + minute*60 + seconds.Lowest(), true
		}
		if minutes := m.Minutes.AtLeast(minute + 1); minutes != 0 {
			return hour*3600 + minutes.Lowest()*60 + m.Seconds.Lowest(), true
		}
	}
	if hours := m.Hours.AtLeast(hour + 1); hours != 0 {
		return hours.Lowest()*3600 + m.Minutes.Lowest()*60 + m.Seconds.Lowest(), true
	}
	return 0, false
}

// nextDate returns the first matching date that is not before date, or
// calendar.Never. It deducts a step for each month that it examines.
func (m *matcher) nextDate(date int64, steps *int) int64 {
	if m.everyDate && date <= calendar.LastDate {
		return date
	}
	year, firstMonth, fromDay := calendar.Midnight(date).Date()
	fromMonth := int(firstMonth)
	for year <= calendar.LastYear {
		if len(m.Years) > 0 {
			*steps -= len(m.Years)
			listed := m.NextYear(year)
			if listed > calendar.LastYear {
				break
			}
			if listed != year {
				year, fromMonth, fromDay = listed, 1, 1
			}
		}
		for months := m.Months.AtLeast(fromMonth); months != 0; months = months.WithoutLowest() {
			*steps--
			month := months.Lowest()
			first := calendar.FirstOfMonth(year, month)
			days := m.DaysIn(calendar.Weekday(first), calendar.MonthLength(year, month))
			if month == fromMonth {
				days = days.AtLeast(fromDay)
			}
			if m.Weeks != 0 {
				days = m.withinWeeks(days, first)
			}
			if days != 0 {
				return first + int64(days.Lowest()-1)
			}
		}
		year, fromMonth, fromDay = year+1, 1, 1
	}
	return calendar.Never
}

// withinWeeks returns those of a month's days that lie in the pattern's ISO
// weeks. The month begins on the date first.
func (m *matcher) withinWeeks(days calendar.Set, first int64) (kept calendar.Set) {
	for days != 0 {
		date := first + int64(days.Lowest()-1)
		sinceMonday := (calendar.Weekday(date) + 6) % 7
		laterWeeks := days.AtLeast(days.Lowest() + 7 - sinceMonday)
		if _, week := calendar.Midnight(date).ISOWeek(); m.Weeks.Has(week) {
			kept |= days &^ laterWeeks
		}
		days = laterWeeks
	}
	return kept
}
