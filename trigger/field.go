package trigger

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxText is the most bytes in a crontab line, a field or a zone name.
const maxText = 4096

// byteOrderMark is what some editors put at the start of a file.
const byteOrderMark = "\ufeff"

var errTooLong = fmt.Errorf("the text is longer than %d bytes", maxText)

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
)

// A run is first, first+step and so on, up to last. In a range that wraps,
// last lies beyond the field's max.
type run struct{ first, last, step int }

var errUnknownItem = errors.New("is not allowed")

// each calls add with every item of a list, in lower case and without
// surrounding space, and words any error.
func (f *field) each(list string, add func(item string) error) error {
	if len(list) > maxText {
		return fmt.Errorf("%s field: %w", f.name, errTooLong)
	}
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		if err := add(strings.ToLower(item)); err != nil {
			if cause := strayCharacter(item); cause != nil {
				return fmt.Errorf("%s field %q: %w", f.name, list, cause)
			}
			return fmt.Errorf("%s field %q: %q %w; want %d-%d%s, as *, a value, a range or a list, with an optional /step",
				f.name, list, item, err, f.min, f.max, f.extra)
		}
	}
	return nil
}

// parse returns the values of a list as a bit set.
func (f *field) parse(list string) (set uint64, err error) {
	err = f.each(list, func(item string) error { return f.add(&set, item) })
	return set, err
}

// parseRuns returns the items of a list whose values are too large for a bit set.
func (f *field) parseRuns(list string) (runs []run, err error) {
	err = f.each(list, func(item string) error {
		r, err := f.parseRun(item)
		runs = append(runs, r)
		return err
	})
	return runs, err
}

// add puts the values of one item in a bit set.
func (f *field) add(set *uint64, item string) error {
	r, err := f.parseRun(item)
	if err != nil {
		return err
	}
	for v := r.first; v <= r.last; v += r.step {
		if v < f.min+f.cycle {
			*set |= 1 << v
		} else {
			*set |= 1 << (v - f.cycle)
		}
	}
	return nil
}

func (f *field) parseRun(item string) (r run, err error) {
	span, step, stepped := strings.Cut(item, "/")
	r = run{f.min, f.max, 1}
	if f.cycle > 0 {
		r.last = f.min + f.cycle - 1
	}
	if stepped {
		var ok bool
		if r.step, ok = parseNumber(step); !ok || r.step == 0 {
			return r, errors.New("needs a positive number as its step")
		}
	}
	if span = strings.TrimSpace(span); span == "*" || span == "?" {
		return r, nil
	}
	first, last, ranged := strings.Cut(span, "-")
	if r.first, err = f.parseValue(first); err != nil {
		return r, err
	}
	switch {
	case ranged:
		if r.last, err = f.parseValue(last); err != nil {
			return r, err
		}
	case !stepped:
		r.last = r.first
	}
	if r.last < r.first {
		if f.cycle == 0 {
			return r, errors.New("ends before it begins")
		}
		r.last += f.cycle
	}
	return r, nil
}

// parseValue reads a number, or a name cut to no fewer than three letters.
func (f *field) parseValue(text string) (int, error) {
	if n, ok := parseNumber(text); ok {
		if n < f.min || n > f.max {
			return 0, errors.New("is out of range")
		}
		return n, nil
	}
	if text = strings.TrimSpace(text); len(text) >= 3 {
		for i, name := range f.names {
			if strings.HasPrefix(name, text) {
				return f.min + i, nil
			}
		}
	}
	return 0, errUnknownItem
}

// parseNumber reads decimal digits. The result leaves room for sums in an int.
func parseNumber(text string) (int, bool) {
	text = strings.TrimSpace(text)
	if text == "" || text[0] < '0' || text[0] > '9' {
		return 0, false // spares names the cost of strconv's error
	}
	n, err := strconv.ParseUint(text, 10, 30)
	return int(n), err == nil
}

// parseClock reads hh:mm or hh:mm:ss as seconds.
func parseClock(text string) (int, error) {
	parts := strings.SplitN(text, ":", 4)
	seconds, valid := 0, len(parts) == 2 || len(parts) == 3
	for i := 0; valid && i < len(parts); i++ {
		n, ok := parseNumber(parts[i])
		valid = ok && n < 60
		seconds += n % 60 * [...]int{3600, 60, 1}[i]
	}
	if !valid || seconds > secondsPerDay {
		return 0, errors.New("want hh:mm or hh:mm:ss, from 00:00 to 24:00")
	}
	return seconds, nil
}

func isWildcard(list string) bool {
	return strings.HasPrefix(list, "*") || strings.HasPrefix(list, "?")
}

// parseTimeAndMonth fills in the fields that Cron and Calendar read alike.
func (c *calendar) parseTimeAndMonth(second, minute, hour, month string) (err error) {
	c.fixedTime = !isWildcard(minute) && !isWildcard(hour)
	if c.seconds, err = secondField.parse(second); err != nil {
		return err
	}
	if c.minutes, err = minuteField.parse(minute); err != nil {
		return err
	}
	if c.hours, err = hourField.parse(hour); err != nil {
		return err
	}
	c.months, err = monthField.parse(month)
	return err
}
