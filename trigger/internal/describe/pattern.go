package describe

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
)

// maxClocksListed is the most times of day that are written out one by one.
const maxClocksListed = 6

func pattern(p *calendar.Pattern) (text string) {
	listed := p.Hours.Len()*p.Minutes.Len()*p.Seconds.Len() <= maxClocksListed
	if listed {
		text = listedClocks(p)
	} else {
		text = clocksByField(p)
	}
	switch {
	case !p.IsEveryDay():
		text += " on " + dayFields(p)
	case listed:
		text += " every day"
	}
	if p.Weeks != 0 && p.Weeks != calendar.AllWeeks {
		text += " in " + numbers("ISO week", p.Weeks)
	}
	if p.Months != calendar.AllMonths {
		text += " in " + list("and", spans(p.Months, func(m int) string { return time.Month(m).String() }))
	}
	if len(p.Years) > 0 {
		text += " in " + runs(p.Years)
	}
	return text
}

// listedClocks writes "at 09:00 and 17:00".
func listedClocks(p *calendar.Pattern) string {
	var clocks []string
	for _, h := range p.Hours.Values() {
		for _, m := range p.Minutes.Values() {
			for _, s := range p.Seconds.Values() {
				clocks = append(clocks, clock(h*3600+m*60+s))
			}
		}
	}
	return "at " + list("and", clocks)
}

// clocksByField writes "every 5 minutes of hours 9 to 17".
func clocksByField(p *calendar.Pattern) (text string) {
	parts := []struct {
		unit  string
		cycle int
		set   calendar.Set
	}{{"second", 60, p.Seconds}, {"minute", 60, p.Minutes}, {"hour", 24, p.Hours}}
	if p.Seconds == 1<<0 {
		parts = parts[1:]
	}
	saidEvery := false // the text ends in "every …", to which "of every hour" adds nothing
	for _, part := range parts {
		step := evenStep(part.set, part.cycle)
		switch {
		case text == "" && step > 0:
			text, saidEvery = every(count(step, part.unit)), true
		case text == "":
			text = "at " + numbers(part.unit, part.set)
		case step != 1:
			text += " of " + numbers(part.unit, part.set)
			saidEvery = false
		case !saidEvery:
			text += " of every " + part.unit
			saidEvery = true
		}
	}
	return text
}

// evenStep returns n if set is every nth value from 0 and n divides the cycle.
// Otherwise, and for a single value, it returns 0.
func evenStep(set calendar.Set, cycle int) int {
	if set.Len() == 1 || cycle%set.Len() != 0 {
		return 0
	}
	step := cycle / set.Len()
	for i, v := range set.Values() {
		if v != i*step {
			return 0
		}
	}
	return step
}

func dayFields(p *calendar.Pattern) string {
	switch {
	case p.DayOfMonth.IsEveryDay():
		return days(&p.DayOfWeek, "and")
	case p.DayOfWeek.IsEveryDay():
		return days(&p.DayOfMonth, "and")
	case p.EitherDay:
		return days(&p.DayOfMonth, "and") + " and also on " + days(&p.DayOfWeek, "and")
	}
	return days(&p.DayOfMonth, "and") + " if that is " + days(&p.DayOfWeek, "or")
}

var ordinals = [...]string{"first", "second", "third", "fourth", "fifth"}

func days(all *calendar.Days, conjunction string) string {
	weekly, d := all.SplitWeekly()
	var monthly []string
	if d.Numbered != 0 {
		monthly = append(monthly, numbers("day", d.Numbered))
	}
	for _, n := range d.Nearest.Values() {
		monthly = append(monthly, fmt.Sprint("the weekday nearest day ", n))
	}
	for _, n := range d.FromEnd.Values() {
		monthly = append(monthly, beforeLastDay(n))
	}
	for _, n := range d.NearestFromEnd.Values() {
		monthly = append(monthly, "the weekday nearest "+beforeLastDay(n))
	}
	for _, n := range d.Nth.Values() {
		monthly = append(monthly, fmt.Sprint("the ", ordinals[n/7], " ", time.Weekday(n%7)))
	}
	for _, n := range d.Last.Values() {
		monthly = append(monthly, fmt.Sprint("the last ", time.Weekday(n)))
	}
	if monthly != nil {
		monthly[len(monthly)-1] += " of the month"
	}
	return list(conjunction, append(weekdays(weekly), monthly...))
}

func beforeLastDay(n int) string {
	if n == 0 {
		return "the last day"
	}
	return count(n, "day") + " before the last day"
}

// weekdays names a set of weekdays. Sunday comes last, unless it begins a span
// such as Sunday to Thursday.
func weekdays(set calendar.Set) []string {
	const sunday, monday, tuesday, saturday, sundayAtEnd = 0, 1, 2, 6, 7
	beginsSpan := set.Has(monday) && set.Has(tuesday) && !set.Has(saturday)
	if set.Has(sunday) && !beginsSpan {
		set = set.WithoutLowest() | 1<<sundayAtEnd
	}
	return spans(set, func(n int) string { return time.Weekday(n % 7).String() })
}

// spans names the values of a set, and writes three or more neighbours as "a to c".
func spans(set calendar.Set, name func(int) string) (items []string) {
	for _, r := range calendar.RunsOf(set.Values()) {
		if r.Step == 1 && r.Last > r.First {
			items = append(items, name(r.First)+" to "+name(r.Last))
			continue
		}
		for v := r.First; v <= r.Last; v += r.Step {
			items = append(items, name(v))
		}
	}
	return items
}

// numbers writes "day 1" or "days 1 to 7 and 15".
func numbers(unit string, set calendar.Set) string {
	if set.Len() > 1 {
		unit += "s"
	}
	return unit + " " + runs(calendar.RunsOf(set.Values()))
}

func runs(all []calendar.Run) string {
	items := make([]string, len(all))
	for i, r := range all {
		items[i] = strconv.Itoa(r.First)
		if r.Last > r.First {
			items[i] += fmt.Sprint(" to ", r.Last)
		}
		if r.Step > 1 {
			items[i] += fmt.Sprint(" in steps of ", r.Step)
		}
	}
	return list("and", items)
}
