package stored

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
)

// A patternNode is a calendar.Pattern with each set as a list of numbers. A key
// that is left out restricts nothing.
type patternNode struct {
	Seconds    []int     `json:"seconds,omitempty"`
	Minutes    []int     `json:"minutes,omitempty"`
	Hours      []int     `json:"hours,omitempty"`
	DayOfMonth *daysNode `json:"day_of_month,omitempty"`
	DayOfWeek  *daysNode `json:"day_of_week,omitempty"`
	EitherDay  bool      `json:"either_day,omitempty"`
	Weeks      []int     `json:"weeks,omitempty"`
	Months     []int     `json:"months,omitempty"`
	Years      []int     `json:"years,omitempty"`
	FixedTime  bool      `json:"fixed_time,omitempty"`
	settings
}

// A daysNode is a calendar.Days. The weekdays that it has in every week are
// listed under Weekly, and not five times under Nth.
type daysNode struct {
	Numbered       []int `json:"numbered,omitempty"`
	FromEnd        []int `json:"from_end,omitempty"`
	Nearest        []int `json:"nearest,omitempty"`
	NearestFromEnd []int `json:"nearest_from_end,omitempty"`
	Weekly         []int `json:"weekly,omitempty"`
	Nth            []int `json:"nth,omitempty"`
	Last           []int `json:"last,omitempty"`
}

// maxYears is the most years in a pattern. It bounds the work of a search.
const maxYears = 1000

func newPatternNode(p *calendar.Pattern, set settings) *patternNode {
	listUnlessAll := func(s, all calendar.Set) []int {
		if s == all {
			return nil
		}
		return s.Values()
	}
	return &patternNode{
		Seconds:    listUnlessAll(p.Seconds, calendar.AllSeconds),
		Minutes:    listUnlessAll(p.Minutes, calendar.AllMinutes),
		Hours:      listUnlessAll(p.Hours, calendar.AllHours),
		DayOfMonth: newDaysNode(&p.DayOfMonth),
		DayOfWeek:  newDaysNode(&p.DayOfWeek),
		EitherDay:  p.EitherDay,
		Weeks:      p.Weeks.Values(),
		Months:     listUnlessAll(p.Months, calendar.AllMonths),
		Years:      p.ListYears(),
		FixedTime:  p.FixedTime,
		settings:   set,
	}
}

func newDaysNode(all *calendar.Days) *daysNode {
	if all.IsEveryDay() {
		return nil
	}
	weekly, d := all.SplitWeekly()
	return &daysNode{
		d.Numbered.Values(), d.FromEnd.Values(), d.Nearest.Values(), d.NearestFromEnd.Values(),
		weekly.Values(), d.Nth.Values(), d.Last.Values(),
	}
}

// leastBytes is a lower bound on the size of n as JSON.
func (n *patternNode) leastBytes() int {
	return 2*(len(n.Seconds)+len(n.Minutes)+len(n.Hours)) + 5*len(n.Years)
}

func (n *patternNode) pattern() (calendar.Pattern, error) {
	var r setReader
	p := calendar.Pattern{
		Seconds:    r.setOrAll("seconds", n.Seconds, calendar.AllSeconds),
		Minutes:    r.setOrAll("minutes", n.Minutes, calendar.AllMinutes),
		Hours:      r.setOrAll("hours", n.Hours, calendar.AllHours),
		DayOfMonth: r.days(n.DayOfMonth),
		DayOfWeek:  r.days(n.DayOfWeek),
		EitherDay:  n.EitherDay,
		Weeks:      r.set("weeks", n.Weeks, calendar.AllWeeks),
		Months:     r.setOrAll("months", n.Months, calendar.AllMonths),
		Years:      r.years(n.Years),
		FixedTime:  n.FixedTime,
	}
	return p, r.err
}

// A setReader turns lists into sets, and keeps an error if one is not valid.
type setReader struct{ err error }

// set returns the values of a list, which must all be in allowed.
func (r *setReader) set(key string, list []int, allowed calendar.Set) (s calendar.Set) {
	if list != nil && len(list) == 0 {
		r.err = fmt.Errorf("%s is an empty list", key)
	}
	for _, v := range list {
		if v < 0 || !allowed.Has(v) {
			r.err = fmt.Errorf("%s has %d, which is out of range", key, v)
			return 0
		}
		s |= 1 << v
	}
	return s
}

func (r *setReader) setOrAll(key string, list []int, all calendar.Set) calendar.Set {
	if list == nil {
		return all
	}
	return r.set(key, list, all)
}

func (r *setReader) days(n *daysNode) calendar.Days {
	if n == nil {
		return calendar.Days{Numbered: calendar.AllDays}
	}
	const allFromEnd = calendar.AllDays >> 1
	weekly := r.set("weekly", n.Weekly, calendar.AllWeekdays)
	d := calendar.Days{
		Numbered:       r.set("numbered", n.Numbered, calendar.AllDays),
		FromEnd:        r.set("from_end", n.FromEnd, allFromEnd),
		Nearest:        r.set("nearest", n.Nearest, calendar.AllDays),
		NearestFromEnd: r.set("nearest_from_end", n.NearestFromEnd, allFromEnd),
		Nth:            r.set("nth", n.Nth, calendar.EveryWeek(calendar.AllWeekdays)) | calendar.EveryWeek(weekly),
		Last:           r.set("last", n.Last, calendar.AllWeekdays),
	}
	if d == (calendar.Days{}) && r.err == nil {
		r.err = errors.New("a day field lists no day")
	}
	return d
}

func (r *setReader) years(list []int) []calendar.Run {
	if list == nil {
		return nil
	}
	if len(list) == 0 || len(list) > maxYears || slices.Min(list) < 1 || slices.Max(list) > calendar.LastYear {
		r.err = fmt.Errorf("years needs 1 to %d numbers, each from 1 to %d", maxYears, calendar.LastYear)
		return nil
	}
	slices.Sort(list)
	return calendar.RunsOf(slices.Compact(list))
}
