package trigger

import (
	"fmt"
	"strconv"
	"strings"
)

// This file writes a dialect's pattern in the terms of Cron and Calendar, so
// that version 1 of the stored format holds it.

// translate returns a cron spec or fields with the times of c. Where neither
// alone can say it, as with "L-2" in one year, it returns both, and a time must
// match both.
func (c *calendar) translate() (spec string, fields *Fields) {
	f := Fields{
		Month: monthField.format(c.months), Day: "*", DayOfWeek: "*",
		Hour: hourField.format(c.hours), Minute: minuteField.format(c.minutes), Second: secondField.format(c.seconds),
	}
	// Whether these two begin with * decides what daylight saving does.
	switch {
	case c.fixedTime:
		f.Hour, f.Minute = formatRuns(runsOf(valuesOf(c.hours))), formatRuns(runsOf(valuesOf(c.minutes)))
	case isWildcard(f.Hour) || isWildcard(f.Minute):
	case has(c.minutes, 0):
		f.Minute = "*/60," + f.Minute
	default:
		f.Hour = "*/24," + f.Hour
	}
	cron := func(day, weekday string) string {
		return strings.TrimPrefix(strings.Join([]string{f.Second, f.Minute, f.Hour, day, f.Month, weekday}, " "), "0 ")
	}
	anyDay, anyWeekday := c.byMonth.isEveryDay(), c.byWeek.isEveryDay()
	if c.years == nil && (anyDay || anyWeekday) {
		return cron(c.byMonth.cronDays(), c.byWeek.cronWeekdays()), nil
	}
	f.Year = formatRuns(c.years)
	weekdays, others := c.byWeek.splitWeekdays()
	if others == (daySet{}) {
		f.DayOfWeek = c.byWeek.cronWeekdays()
	} else {
		others.nth |= weekdays * everyWeek
		f.Day = others.namedDays()
	}
	switch d := c.byMonth; {
	case anyDay:
	case f.Day == "*" && d.fromEnd <= 1 && d.nearest|d.nearestFromEnd == 0:
		f.Day = d.namedDays()
	default:
		spec = cron(d.cronDays(), "*")
	}
	return spec, &f
}

// rejoin returns the one calendar that translate wrote as cron and named, or
// nil if it did not.
func rejoin(cron, named *calendar) *calendar {
	if cron.fields != nil || named.fields == nil || !sameSettings(cron.settings, named.settings) || cron.eitherDay {
		return nil
	}
	c := *cron
	c.daily, c.years, c.byWeek = false, named.years, named.byWeek
	if !named.byMonth.isEveryDay() {
		c.byWeek = named.byMonth
	}
	if c.spec, c.fields = c.translate(); c.spec != cron.spec || c.fields == nil || *c.fields != *named.fields {
		return nil
	}
	return &c
}

func (d daySet) cronDays() string {
	if d.isEveryDay() {
		return "*"
	}
	items := appendRuns(nil, runsOf(valuesOf(d.numbered)))
	for _, n := range valuesOf(d.nearest) {
		items = append(items, fmt.Sprint(n, "W"))
	}
	beforeLast := func(n int) string { return strings.TrimSuffix(fmt.Sprint("L-", n), "-0") }
	for _, n := range valuesOf(d.fromEnd) {
		items = append(items, beforeLast(n))
	}
	for _, n := range valuesOf(d.nearestFromEnd) {
		items = append(items, beforeLast(n)+"W")
	}
	return strings.Join(items, ",")
}

func shortWeekday(weekday int) string { return cronWeekdayField.names[weekday%7][:3] }

// cronWeekdays writes names, which Cron and Calendar read alike.
func (d daySet) cronWeekdays() string {
	if d.isEveryDay() {
		return "*"
	}
	weekdays, others := d.splitWeekdays()
	items := spans(valuesOf(weekdays), "-", shortWeekday)
	for _, n := range valuesOf(others.nth) {
		items = append(items, fmt.Sprint(shortWeekday(n), "#", n/7+1))
	}
	for _, n := range valuesOf(others.last) {
		items = append(items, shortWeekday(n)+"L")
	}
	return strings.Join(items, ",")
}

// namedDays writes d as the Day of Fields.
func (d daySet) namedDays() string {
	items := appendRuns(nil, runsOf(valuesOf(d.numbered)))
	if d.fromEnd != 0 {
		items = append(items, "last")
	}
	for _, n := range valuesOf(d.nth) {
		items = append(items, ordinals[n/7]+" "+shortWeekday(n))
	}
	for _, n := range valuesOf(d.last) {
		items = append(items, "last "+shortWeekday(n))
	}
	return strings.Join(items, ",")
}

func (f *field) format(set uint64) string {
	runs := runsOf(valuesOf(set))
	switch r := runs[0]; {
	case set == f.all():
		return "*"
	case len(runs) == 1 && r.first == f.min && r.last+r.step > f.max:
		return fmt.Sprint("*/", r.step)
	}
	return formatRuns(runs)
}

func formatRuns(runs []run) string { return strings.Join(appendRuns(nil, runs), ",") }

func appendRuns(items []string, runs []run) []string {
	for _, r := range runs {
		item := strconv.Itoa(r.first)
		if r.last > r.first {
			item += fmt.Sprint("-", r.last)
		}
		if r.step > 1 {
			item += fmt.Sprint("/", r.step)
		}
		items = append(items, item)
	}
	return items
}
