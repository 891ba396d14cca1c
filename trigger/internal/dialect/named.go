package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/search"
)

// This file reads schedules whose fields have names: APScheduler's calendar, and windows.

// maxDates is the most dates in one window.
const maxDates = 10_000

var (
	yearField        = field{name: "year", min: 1970, max: calendar.LastYear}
	dayField         = field{name: "day", min: 1, max: 31, cycle: 31, extra: " (or last, 2nd fri, last sun)"}
	weekField        = field{name: "week", min: 1, max: 53, cycle: 53}
	mondayFirstField = field{name: "day-of-week", max: 6, cycle: 7, extra: " or mon-sun", names: namesFromMonday}

	ordinals = []string{"1st", "2nd", "3rd", "4th", "5th"}

	// trailingDefaults are the values of the empty fields after the last one that is set.
	trailingDefaults = schedule.Fields{Month: "1", Day: "1", Week: "*", DayOfWeek: "*", Hour: "0", Minute: "0", Second: "0"}
)

// Fields returns the calendar on which all the fields match. It deducts its work from steps.
func Fields(f schedule.Fields, set schedule.Settings, steps *int) (*schedule.Calendar, error) {
	for _, text := range f.List() {
		*text = strings.TrimSpace(*text)
	}
	if f == (schedule.Fields{}) {
		return nil, errors.New("calendar: no field is set")
	}
	p, err := parseFields(withDefaults(f))
	if err != nil {
		return nil, fmt.Errorf("calendar: %w", err)
	}
	return &schedule.Calendar{Pattern: p, Settings: set, NoDate: !search.HasDate(&p, steps), Fields: &f}, nil
}

// withDefaults fills in the empty fields. Those before the last one that is set become *.
func withDefaults(f schedule.Fields) schedule.Fields {
	fields, defaults := f.List(), trailingDefaults.List()
	beforeLastSet := false
	for i, text := range slices.Backward(fields[:]) {
		switch {
		case *text != "":
			beforeLastSet = true
		case beforeLastSet:
			*text = "*"
		default:
			*text = *defaults[i]
		}
	}
	return f
}

func parseFields(f schedule.Fields) (calendar.Pattern, error) {
	p, errTime := parseTimeAndMonth(f.Second, f.Minute, f.Hour, f.Month)
	errDay := dayField.eachItem(f.Day, func(item string) error { return addNamedDay(&p.DayOfMonth, item) })
	weekdays, errWeekday := mondayFirstField.parse(f.DayOfWeek)
	p.DayOfWeek.Nth = calendar.EveryWeek(sundayFirst(weekdays))
	var errWeek, errYear error
	if f.Week != "*" {
		p.Weeks, errWeek = weekField.parse(f.Week)
	}
	p.Years, errYear = yearField.parseYears(f.Year)
	return p, cmp.Or(errTime, errDay, errWeekday, errWeek, errYear)
}

// sundayFirst renumbers weekdays in which Monday is 0 so that Sunday is 0.
func sundayFirst(weekdays calendar.Set) calendar.Set {
	return (weekdays<<1 | weekdays>>6) & calendar.AllWeekdays
}

// addNamedDay reads an item of the day field, which may be "last", "2nd fri" or "last sun".
func addNamedDay(d *calendar.Days, item string) error {
	if item == "last" {
		d.FromEnd |= 1 << 0
		return nil
	}
	words := strings.Fields(item)
	if len(words) != 2 || words[0] != "last" && !slices.Contains(ordinals, words[0]) {
		return dayField.add(&d.Numbered, item)
	}
	value, err := mondayFirstField.parseValue(words[1])
	weekday := sundayFirst(1 << value)
	if words[0] == "last" {
		d.Last |= weekday
	} else {
		d.Nth |= weekday << (7 * slices.Index(ordinals, words[0]))
	}
	return err
}

// Window returns the opening hours of a window.
func Window(w schedule.Window) (calendar.OpeningHours, error) {
	h, err := parseWindow(w)
	if err != nil {
		return h, fmt.Errorf("window: %w", err)
	}
	return h, nil
}

func parseWindow(w schedule.Window) (h calendar.OpeningHours, err error) {
	from, to, weekdays := strings.TrimSpace(w.From), strings.TrimSpace(w.To), strings.TrimSpace(w.DayOfWeek)
	switch {
	case from == "" && to == "" && weekdays == "" && w.Dates == nil:
		return h, errors.New("no field is set")
	case len(w.From) > maxText || len(w.To) > maxText:
		return h, errTooLong
	case len(w.Dates) > maxDates:
		return h, fmt.Errorf("more than %d dates", maxDates)
	}
	opens, err := calendar.ParseClock(cmp.Or(from, "00:00"))
	if err != nil {
		return h, fmt.Errorf("opening time %q: %w", w.From, err)
	}
	closes, err := calendar.ParseClock(cmp.Or(to, "24:00"))
	if err != nil {
		return h, fmt.Errorf("closing time %q: %w", w.To, err)
	}
	if opens == closes || opens == calendar.SecondsPerDay {
		return h, fmt.Errorf("from %q to %q: want two different times, the first before 24:00", w.From, w.To)
	}
	if closes < opens {
		closes += calendar.SecondsPerDay
	}
	days, err := mondayFirstField.parse(cmp.Or(weekdays, "*"))
	if err != nil {
		return h, err
	}
	h = calendar.OpeningHours{Opens: int64(opens), Length: int64(closes - opens), Weekdays: sundayFirst(days)}
	if w.Dates != nil {
		h.Dates, err = parseDates(w.Dates, h.Weekdays)
	}
	return h, err
}

// parseDates returns in order those of the dates that fall on the given weekdays.
func parseDates(texts []string, weekdays calendar.Set) ([]int64, error) {
	dates := make([]int64, 0, len(texts))
	for _, text := range texts {
		day, err := time.Parse(time.DateOnly, strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("date %.40q: want a day that exists, written as 2030-12-25", text)
		}
		if weekdays.Has(int(day.Weekday())) {
			dates = append(dates, day.Unix()/calendar.SecondsPerDay)
		}
	}
	slices.Sort(dates)
	return dates, nil
}
