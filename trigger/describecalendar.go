package trigger

import (
	"fmt"
	"math/bits"
	"strconv"
	"time"
)

func (c *calendar) describe() string {
	if len(c.years) == 1 && c.years[0] == noYears {
		return "never, as no date matches " + c.fields.describe()
	}
	text, listed := c.describeClock()
	if days := c.describeDays(); days != "" {
		text += " on " + days
	} else if listed {
		text += " every day"
	}
	if c.weeks != 0 && c.weeks != weekField.all() {
		text += " in " + describeNumbers("ISO week", c.weeks)
	}
	if c.months != monthField.all() {
		text += " in " + listWith("and", spans(valuesOf(c.months), " to ", func(m int) string { return time.Month(m).String() }))
	}
	if c.years != nil {
		text += " in " + describeRuns(c.years)
	}
	return text + c.settings.describe()
}

// describeClock words the times of day, and reports whether it listed each.
func (p *pattern) describeClock() (text string, listed bool) {
	const mostListed = 6
	if bits.OnesCount64(p.hours)*bits.OnesCount64(p.minutes)*bits.OnesCount64(p.seconds) <= mostListed {
		var clocks []string
		for _, h := range valuesOf(p.hours) {
			for _, m := range valuesOf(p.minutes) {
				for _, s := range valuesOf(p.seconds) {
					clocks = append(clocks, describeClock(h*3600+m*60+s))
				}
			}
		}
		return "at " + listWith("and", clocks), true
	}
	parts := []struct {
		*field
		set uint64
	}{{&secondField, p.seconds}, {&minuteField, p.minutes}, {&hourField, p.hours}}
	if p.seconds == 1 {
		parts = parts[1:]
	}
	regular := false // the last part went evenly round, so "of every hour" adds nothing
	for _, part := range parts {
		step := part.evenStep(part.set)
		switch {
		case text == "" && step > 0:
			text = "every " + withoutOne(appendCount(nil, int64(step), part.name)[0])
		case text == "":
			text = "at " + describeNumbers(part.name, part.set)
		case step != 1:
			text += " of " + describeNumbers(part.name, part.set)
			step = 0
		case !regular:
			text += " of every " + part.name
		}
		regular = step > 0
	}
	return text, false
}

// evenStep returns n if set is every nth value from 0, evenly round the cycle,
// and otherwise 0.
func (f *field) evenStep(set uint64) int {
	values := valuesOf(set)
	step := f.cycle / len(values)
	for i, v := range values {
		if v != i*step || len(values) == 1 || f.cycle%len(values) != 0 {
			return 0
		}
	}
	return step
}

// describeDays returns "" for every day.
func (p *pattern) describeDays() string {
	anyDay, anyWeekday := p.byMonth.isEveryDay(), p.byWeek.isEveryDay()
	switch {
	case anyDay && anyWeekday || p.eitherDay && (anyDay || anyWeekday):
		return ""
	case anyDay:
		return p.byWeek.describe("and")
	case anyWeekday:
		return p.byMonth.describe("and")
	case p.eitherDay:
		return p.byMonth.describe("and") + " and also on " + p.byWeek.describe("and")
	}
	return p.byMonth.describe("and") + " if that is " + p.byWeek.describe("or")
}

func (d daySet) describe(conjunction string) string {
	weekdays, d := d.splitWeekdays()
	var days []string
	if d.numbered != 0 {
		days = append(days, describeNumbers("day", d.numbered))
	}
	fromEnd := func(n int) string {
		if n == 0 {
			return "the last day"
		}
		return appendCount(nil, int64(n), "day")[0] + " before the last day"
	}
	for _, n := range valuesOf(d.nearest) {
		days = append(days, fmt.Sprint("the weekday nearest day ", n))
	}
	for _, n := range valuesOf(d.fromEnd) {
		days = append(days, fromEnd(n))
	}
	for _, n := range valuesOf(d.nearestFromEnd) {
		days = append(days, "the weekday nearest "+fromEnd(n))
	}
	for _, n := range valuesOf(d.nth) {
		days = append(days, fmt.Sprint("the ", [...]string{"first", "second", "third", "fourth", "fifth"}[n/7], " ", time.Weekday(n%7)))
	}
	for _, n := range valuesOf(d.last) {
		days = append(days, fmt.Sprint("the last ", time.Weekday(n)))
	}
	if days != nil {
		days[len(days)-1] += " of the month"
	}
	return listWith(conjunction, append(describeWeekdays(weekdays), days...))
}

// describeWeekdays puts Sunday last, unless it begins a span.
func describeWeekdays(set uint64) []string {
	if has(set, 0) && (set&0b111 != 0b111 || has(set, 6)) {
		set += 1<<7 - 1
	}
	return spans(valuesOf(set), " to ", func(n int) string { return time.Weekday(n % 7).String() })
}

func describeNumbers(unit string, set uint64) string {
	if bits.OnesCount64(set) > 1 {
		unit += "s"
	}
	return unit + " " + describeRuns(runsOf(valuesOf(set)))
}

func describeRuns(runs []run) string {
	items := make([]string, len(runs))
	for i, r := range runs {
		if items[i] = strconv.Itoa(r.first); r.last > r.first {
			items[i] += fmt.Sprint(" to ", r.last)
		}
		if r.step > 1 {
			items[i] += fmt.Sprint(" in steps of ", r.step)
		}
	}
	return listWith("and", items)
}
