package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var (
	systemdShorthands = map[string]string{
		"minutely":      "*:*",
		"hourly":        "*:00",
		"daily":         "00:00",
		"weekly":        "mon",
		"monthly":       "*-01",
		"quarterly":     "01,04,07,10-01",
		"semiannually":  "01,07-01",
		"semi-annually": "01,07-01",
		"biannually":    "01,07-01",
		"bi-annually":   "01,07-01",
		"yearly":        "01-01",
		"annually":      "01-01",
	}

	systemdDayField     = field{name: "day", min: 1, max: 31}
	systemdFromEndField = field{name: "day after ~", min: 1, max: 28}
	systemdWeekdayField = field{name: "day-of-week", max: 6, names: weekdayField.names}

	systemdWeekdays = lazyRegexp(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*((\.\.|-|, ?)[a-z]+)*,?( |$)`)
	systemdDate     = lazyRegexp(`^(?:([^-~]+)-)?([^-~]+)([-~])([^-~]+)$`)
	systemdItem     = lazyRegexp(`^(\d{1,4})(?:\.\.(\d{1,4}))?(?:/(\d{1,4}))?$`)
	zeroFraction    = lazyRegexp(`(\d)\.0+\b`)
	fraction        = lazyRegexp(`\d\.\d`)
)

// parseSystemd reads a calendar event of systemd.time(7):
//
//	[weekdays] [[year-]month-day] [hour:minute[:second]] [zone]
func parseSystemd(text string, set settings, hasZone bool) (_ Trigger, err error) {
	words := strings.Fields(text)
	if len(words) == 0 {
		return nil, errors.New("want an event after OnCalendar=, such as Mon..Fri 09:30")
	}
	if last := words[len(words)-1]; len(words) > 1 && unicode.IsLetter(rune(last[0])) && !systemdWeekdays().MatchString(last) {
		loc, err := loadZone(last)
		if err != nil {
			return nil, err
		}
		if hasZone && !sameZone(loc, set.loc) {
			return nil, fmt.Errorf("it names two zones, %s and %s; want one", zoneName(set.loc), last)
		}
		set.loc, words = loc, words[:len(words)-1]
	}
	text = strings.ToLower(strings.Join(words, " "))
	if unix, ok := strings.CutPrefix(text, "@"); ok {
		seconds, err := strconv.ParseInt(unix, 10, 40)
		if err != nil {
			return nil, fmt.Errorf("want seconds since 1970 after the @, not %q", unix)
		}
		return onceWithin(time.Unix(seconds, 0), set)
	}
	c := blankCalendar(set)
	if err := c.parseSystemdEvent(cmp.Or(systemdShorthands[text], text)); err != nil {
		return nil, err
	}
	return c.finishDialect()
}

func (c *calendar) parseSystemdEvent(text string) error {
	weekdays := systemdWeekdays().FindString(text)
	days, err := systemdWeekdayField.parse(cmp.Or(strings.ReplaceAll(strings.TrimRight(weekdays, ", "), "..", "-"), "*"))
	if err != nil {
		return fmt.Errorf("weekdays %q: want names, as a list or as ranges within Mon..Sun", strings.TrimSpace(weekdays))
	}
	c.byWeek.nth = rotateWeeks(days, 6) * everyWeek

	date, clock := "*-*", "0:0"
	words := strings.Fields(strings.ReplaceAll(text[len(weekdays):], ", ", ","))
	if len(words) > 0 && systemdDate().MatchString(words[0]) && !strings.Contains(words[0], ":") {
		date, words = words[0], words[1:]
	}
	if len(words) > 0 && strings.Contains(words[0], ":") {
		clock, words = words[0], words[1:]
	}
	if len(words) > 0 {
		return fmt.Errorf("%q is out of place; want [weekdays] [year-month-day] [hour:minute[:second]] [zone], or a word such as daily", words[0])
	}
	if err := c.parseSystemdDate(date); err != nil {
		return err
	}
	return c.parseSystemdClock(clock)
}

func (c *calendar) parseSystemdDate(text string) (err error) {
	m := systemdDate().FindStringSubmatch(text)
	year, month, fromEnd, day := cmp.Or(m[1], "*"), m[2], m[3] == "~", m[4]
	if year != "*" {
		if c.years, err = dialectYearField.systemdRuns(year); err != nil {
			return err
		}
	}
	if c.months, err = monthField.systemdSet(month); err != nil {
		return err
	}
	if fromEnd && day != "*" {
		days, err := systemdFromEndField.systemdSet(day)
		c.byMonth.fromEnd = days >> 1 // ~1 is the last day
		return err
	}
	c.byMonth.numbered, err = systemdDayField.systemdSet(day)
	return err
}

func (c *calendar) parseSystemdClock(text string) (err error) {
	parts := append(strings.SplitN(text, ":", 3), "0")
	hour, minute, second := parts[0], parts[1], zeroFraction().ReplaceAllString(parts[2], "$1")
	if fraction().MatchString(second) {
		return fmt.Errorf("second field %q: fractions are not supported; want whole seconds, or use @every", parts[2])
	}
	c.fixedTime = hour != "*" && minute != "*"
	if c.hours, err = hourField.systemdSet(hour); err != nil {
		return err
	}
	if c.minutes, err = minuteField.systemdSet(minute); err != nil {
		return err
	}
	c.seconds, err = secondField.systemdSet(second)
	return err
}

func (f *field) systemdSet(list string) (set uint64, err error) {
	if list == "*" {
		return f.all(), nil
	}
	runs, err := f.systemdRuns(list)
	for _, r := range runs {
		for v := r.first; v <= r.last; v += r.step {
			set |= 1 << v
		}
	}
	return set, err
}

func (f *field) systemdRuns(list string) (runs []run, err error) {
	for item := range strings.SplitSeq(list, ",") {
		r, err := f.systemdRun(item)
		if err != nil {
			return nil, fmt.Errorf("%s field %q: %q %w; want * alone, or a list of values and ranges a..b within %d..%d, each with an optional /step",
				f.name, list, item, err, f.min, f.max)
		}
		runs = append(runs, r)
	}
	return runs, nil
}

func (f *field) systemdRun(item string) (run, error) {
	m := systemdItem().FindStringSubmatch(item)
	if m == nil {
		return run{}, errUnknownItem
	}
	value := func(text string) int {
		n, _ := parseNumber(text)
		if f == &dialectYearField && n < 100 {
			return 1970 + (n+30)%100
		}
		return n
	}
	step, _ := parseNumber(cmp.Or(m[3], "1"))
	r := run{value(m[1]), value(cmp.Or(m[2], m[1])), step}
	switch {
	case r.first < f.min || r.last > f.max:
		return r, errors.New("is out of range")
	case r.last < r.first:
		return r, errors.New("ends before it begins")
	case step == 0:
		return r, errors.New("needs a positive number as its step")
	case m[2] != "" || m[3] == "":
		return r, nil
	case f == &systemdFromEndField: // an open step runs towards the month's end
		r.first = 1 + (r.last-1)%step
	default:
		r.last = f.max
	}
	if r.first+step > r.last {
		return r, errors.New("has a step that leads out of range")
	}
	return r, nil
}
