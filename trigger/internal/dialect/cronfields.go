package dialect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
)

// This file has the grammar that the dialects of cron share.

var (
	cronDayField     = field{name: "day-of-month", min: 1, max: 31, cycle: 31, extra: " (or L, L-2, LW, 15W)"}
	cronWeekdayField = field{name: "day-of-week", max: 7, cycle: 7, extra: " or sun-sat (or 5L, fri#2)", names: namesFromSunday}

	cronMacros = map[string]string{
		"@yearly":   "0 0 1 1 *",
		"@annually": "0 0 1 1 *",
		"@monthly":  "0 0 1 * *",
		"@weekly":   "0 0 * * 0",
		"@daily":    "0 0 * * *",
		"@midnight": "0 0 * * *",
		"@hourly":   "0 * * * *",
	}
)

// expandMacro returns the five fields that a macro stands for. It returns other fields as they are.
func expandMacro(fields []string, macros map[string]string) ([]string, error) {
	if len(fields) == 0 || !strings.HasPrefix(fields[0], "@") {
		return fields, nil
	}
	name := strings.ToLower(strings.Join(fields, " "))
	expanded, ok := macros[name]
	switch {
	case ok:
		return strings.Fields(expanded), nil
	case name == "@reboot":
		return nil, errors.New("@reboot names no time; to run once at the start, use At with the zero time")
	}
	return nil, errors.New("unknown macro; want @yearly, @annually, @monthly, @weekly, @daily, @midnight or @hourly, or in crontab @every and a duration")
}

func wrongCount(fields []string, want string) error {
	if len(fields) == 1 {
		return fmt.Errorf("found 1 field; want %s", want)
	}
	return fmt.Errorf("found %d fields; want %s", len(fields), want)
}

// cronFields is the text of each field.
type cronFields struct{ second, minute, hour, day, month, weekday string }

// nameFields names five fields, or six with the seconds first.
func nameFields(f []string) cronFields {
	if len(f) == 5 {
		return cronFields{"0", f[0], f[1], f[2], f[3], f[4]}
	}
	return cronFields{f[0], f[1], f[2], f[3], f[4], f[5]}
}

// parse returns a pattern in which both day fields must match. The dialects
// number the weekdays differently, so each passes its own way to read them.
func (f cronFields) parse(parseWeekdays func(list string) (calendar.Days, error)) (calendar.Pattern, error) {
	p, err := parseTimeAndMonth(f.second, f.minute, f.hour, f.month)
	if err != nil {
		return p, err
	}
	err = cronDayField.eachItem(f.day, func(item string) error { return addCronDay(&p.DayOfMonth, item) })
	if err != nil {
		return p, err
	}
	p.DayOfWeek, err = parseWeekdays(f.weekday)
	return p, err
}

// checkQuestionMarks allows a ? only as the whole of a day field, as Quartz and Spring do.
func (f cronFields) checkQuestionMarks() error {
	for _, text := range []string{f.second, f.minute, f.hour, f.month} {
		if text == "?" {
			return questionMarkError(text)
		}
	}
	for _, text := range []string{f.second, f.minute, f.hour, f.day, f.month, f.weekday} {
		if text != "?" && strings.Contains(text, "?") {
			return questionMarkError(text)
		}
	}
	return nil
}

func questionMarkError(text string) error {
	return fmt.Errorf("field %q: want ? only alone, as the day-of-month or day-of-week", text)
}

// addCronDay reads an item of the day-of-month field, which may be L, L-2, LW or 15W.
func addCronDay(d *calendar.Days, item string) error {
	item, nearest := strings.CutSuffix(item, "w")
	if offset, fromEnd := strings.CutPrefix(item, "l"); fromEnd {
		n, err := parseDaysBack(offset)
		if err != nil {
			return err
		}
		if nearest {
			d.NearestFromEnd |= 1 << n
		} else {
			d.FromEnd |= 1 << n
		}
		return nil
	}
	if nearest {
		day, err := cronDayField.parseValue(item)
		d.Nearest |= 1 << day
		return err
	}
	return cronDayField.add(&d.Numbered, item)
}

// parseDaysBack reads what follows an L: nothing, or -2.
func parseDaysBack(offset string) (int, error) {
	if offset == "" {
		return 0, nil
	}
	n, ok := parseNumber(offset[1:])
	if offset[0] != '-' || !ok || n > 30 {
		return 0, errors.New("needs L alone or L-0 to L-30")
	}
	return n, nil
}

// parseCronWeekdays reads a day-of-week field in which 0 and 7 are Sunday.
func parseCronWeekdays(list string) (d calendar.Days, err error) {
	err = cronWeekdayField.eachItem(list, func(item string) error { return addWeekday(&d, &cronWeekdayField, item) })
	return d, err
}

// addWeekday reads an item, which may be 5L or fri#2, of a field f whose lowest value is Sunday.
func addWeekday(d *calendar.Days, f *field, item string) error {
	fromSunday := func(value int) int { return (value + 7 - f.min) % 7 }
	if name, nth, ok := strings.Cut(item, "#"); ok {
		n, ok := parseNumber(nth)
		if !ok || n < 1 || n > 5 {
			return errors.New("needs 1 to 5 after the #")
		}
		value, err := f.parseValue(name)
		d.Nth |= 1 << (7*(n-1) + fromSunday(value))
		return err
	}
	if name, ok := strings.CutSuffix(item, "l"); ok {
		value, err := f.parseValue(name)
		d.Last |= 1 << fromSunday(value)
		return err
	}
	var values calendar.Set
	err := f.add(&values, item)
	d.Nth |= calendar.EveryWeek(values >> f.min)
	return err
}
