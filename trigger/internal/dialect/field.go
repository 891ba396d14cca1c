package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
)

// A field is the grammar of one part of a date or time: a list of items, each
// a value, a range or *, with an optional step.
type field struct {
	name     string
	min, max int
	cycle    int      // values repeat after this many; 0 if ranges cannot wrap
	names    []string // of the values from min on
	extra    string   // what else is allowed, for errors
}

var (
	secondField = field{name: "second", max: 59, cycle: 60}
	minuteField = field{name: "minute", max: 59, cycle: 60}
	hourField   = field{name: "hour", max: 23, cycle: 24}
	monthField  = field{name: "month", min: 1, max: 12, cycle: 12, extra: " or jan-dec", names: []string{
		"january", "february", "march", "april", "may", "june",
		"july", "august", "september", "october", "november", "december",
	}}

	namesFromSunday = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
	namesFromMonday = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

// What can be wrong with an item. Each follows the item in a sentence.
var (
	errUnknownItem = errors.New("is not allowed")
	errOutOfRange  = errors.New("is out of range")
	errBackwards   = errors.New("ends before it begins")
	errBadStep     = errors.New("needs a positive number as its step")
)

// withoutWrap returns f for a dialect whose ranges must ascend.
func (f field) withoutWrap() *field {
	f.cycle = 0
	return &f
}

// eachItem calls add with every item of a list, in lower case and without
// surrounding space. It turns an error of add into a whole message.
func (f *field) eachItem(list string, add func(item string) error) error {
	if len(list) > maxText {
		return fmt.Errorf("%s field: %w", f.name, errTooLong)
	}
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		err := add(strings.ToLower(item))
		if err == nil {
			continue
		}
		if cause := strayCharacter(item); cause != nil {
			return fmt.Errorf("%s field %q: %w", f.name, list, cause)
		}
		return fmt.Errorf("%s field %q: %q %w; want %d-%d%s, as *, a value, a range or a list, with an optional /step",
			f.name, list, item, err, f.min, f.max, f.extra)
	}
	return nil
}

// parse returns the values of a list.
func (f *field) parse(list string) (set calendar.Set, err error) {
	err = f.eachItem(list, func(item string) error { return f.add(&set, item) })
	return set, err
}

// parseYears returns the items of a list of years, or nil for *.
func (f *field) parseYears(list string) (runs []calendar.Run, err error) {
	if list == "*" {
		return nil, nil
	}
	err = f.eachItem(list, func(item string) error {
		r, err := f.parseRun(item)
		runs = append(runs, r)
		return err
	})
	return runs, err
}

// add puts the values of one item in a set.
func (f *field) add(set *calendar.Set, item string) error {
	r, err := f.parseRun(item)
	if err != nil {
		return err
	}
	if r.Step == 1 && r.Last < f.min+f.cycle {
		*set |= calendar.Range(r.First, r.Last)
		return nil
	}
	for v := r.First; v <= r.Last; v += r.Step {
		if v >= f.min+f.cycle {
			*set |= 1 << (v - f.cycle)
		} else {
			*set |= 1 << v
		}
	}
	return nil
}

// parseRun reads one item. In a range that wraps, Last lies beyond the field's max.
func (f *field) parseRun(item string) (r calendar.Run, err error) {
	r = calendar.Run{First: f.min, Last: f.max, Step: 1}
	if f.cycle > 0 {
		r.Last = f.min + f.cycle - 1 // crontab's weekdays end at 6, though 7 is allowed
	}
	span, stepText, stepped := strings.Cut(item, "/")
	if stepped {
		step, ok := parseNumber(stepText)
		if !ok || step == 0 {
			return r, errBadStep
		}
		r.Step = step
	}
	span = strings.TrimSpace(span)
	if span == "*" || span == "?" {
		return r, nil
	}
	first, last, ranged := strings.Cut(span, "-")
	r.First, err = f.parseValue(first)
	if err != nil {
		return r, err
	}
	switch {
	case ranged:
		r.Last, err = f.parseValue(last)
		if err != nil {
			return r, err
		}
	case !stepped:
		r.Last = r.First
	}
	if r.Last < r.First {
		if f.cycle == 0 {
			return r, errBackwards
		}
		r.Last += f.cycle
	}
	return r, nil
}

// parseValue reads a number, or a name cut to no fewer than three letters.
func (f *field) parseValue(text string) (int, error) {
	if n, ok := parseNumber(text); ok {
		if n < f.min || n > f.max {
			return 0, errOutOfRange
		}
		return n, nil
	}
	text = strings.TrimSpace(text)
	for i, name := range f.names {
		if len(text) >= 3 && strings.HasPrefix(name, text) {
			return f.min + i, nil
		}
	}
	return 0, errUnknownItem
}

// parseNumber reads decimal digits. The result leaves room for sums in a 32-bit int.
func parseNumber(text string) (int, bool) {
	text = strings.TrimSpace(text)
	if text == "" || text[0] < '0' || text[0] > '9' {
		return 0, false // spares names the cost of strconv's error
	}
	n, err := strconv.ParseUint(text, 10, 30)
	return int(n), err == nil
}

// isWildcard reports whether a field begins with * or ?, as */5 does too.
func isWildcard(list string) bool {
	return strings.HasPrefix(list, "*") || strings.HasPrefix(list, "?")
}

// parseTimeAndMonth reads the fields that the dialects of cron and named fields write alike.
func parseTimeAndMonth(second, minute, hour, month string) (calendar.Pattern, error) {
	seconds, errSecond := secondField.parse(second)
	minutes, errMinute := minuteField.parse(minute)
	hours, errHour := hourField.parse(hour)
	months, errMonth := monthField.parse(month)
	return calendar.Pattern{
		Seconds: seconds, Minutes: minutes, Hours: hours, Months: months,
		FixedTime: isFixedTime(minute, hour),
	}, cmp.Or(errSecond, errMinute, errHour, errMonth)
}

// isFixedTime gives a pattern's FixedTime by the rule of Debian's cron.
func isFixedTime(minute, hour string) bool { return !isWildcard(minute) && !isWildcard(hour) }
