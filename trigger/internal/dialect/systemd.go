package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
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

	systemdWeekdays = lazyRegexp(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*((\.\.|-|, ?)[a-z]+)*,?( |$)`)
	systemdDate     = lazyRegexp(`^(?:([^-~]+)-)?([^-~]+)([-~])([^-~]+)$`)
	systemdItem     = lazyRegexp(`^(\d{1,4})(?:\.\.(\d{1,4}))?(?:/(\d{1,4}))?$`)
	zeroFraction    = lazyRegexp(`(\d)\.0+\b`)
	fraction        = lazyRegexp(`\d\.\d`)
)

// readSystemd reads a calendar event of systemd.time(7):
//
//	[weekdays] [[year-]month-day] [hour:minute[:second]] [zone]
func readSystemd(line string, o Options) (schedule.Schedule, error) {
	words := strings.Fields(line)
	if len(words) == 0 {
		return nil, errors.New("want an event after OnCalendar=, such as Mon..Fri 09:30")
	}
	if last := words[len(words)-1]; len(words) > 1 && unicode.IsLetter(rune(last[0])) && !systemdWeekdays().MatchString(last) {
		loc, err := zone.Load(last)
		if err != nil {
			return nil, err
		}
		o, err = o.withZone(loc)
		if err != nil {
			return nil, err
		}
		words = words[:len(words)-1]
	}
	event := strings.ToLower(strings.Join(words, " "))
	if unix, ok := strings.CutPrefix(event, "@"); ok {
		seconds, err := strconv.ParseInt(unix, 10, 40)
		if err != nil {
			return nil, fmt.Errorf("want seconds since 1970 after the @, not %q", unix)
		}
		return newOnce(time.Unix(seconds, 0), o)
	}
	p, err := parseSystemdEvent(cmp.Or(systemdShorthands[event], event))
	if err != nil {
		return nil, err
	}
	return newCalendar(p, o), nil
}

func parseSystemdEvent(event string) (p calendar.Pattern, err error) {
	weekdays := systemdWeekdays().FindString(event)
	list := strings.ReplaceAll(strings.TrimRight(weekdays, ", "), "..", "-")
	days, err := mondayFirstField.withoutWrap().parse(cmp.Or(list, "*"))
	if err != nil {
		return p, fmt.Errorf("weekdays %q: want names, as a list or as ranges within Mon..Sun", strings.TrimSpace(weekdays))
	}
	p.DayOfWeek.Nth = calendar.EveryWeek(sundayFirst(days))

	date, clock := "*-*", "0:0"
	words := strings.Fields(strings.ReplaceAll(event[len(weekdays):], ", ", ","))
	if len(words) > 0 && systemdDate().MatchString(words[0]) && !strings.Contains(words[0], ":") {
		date, words = words[0], words[1:]
	}
	if len(words) > 0 && strings.Contains(words[0], ":") {
		clock, words = words[0], words[1:]
	}
	if len(words) > 0 {
		return p, fmt.Errorf("%q is out of place; want [weekdays] [year-month-day] [hour:minute[:second]] [zone], or a word such as daily", words[0])
	}
	err = cmp.Or(setSystemdDate(&p, date), setSystemdClock(&p, clock))
	return p, err
}

func setSystemdDate(p *calendar.Pattern, date string) error {
	m := systemdDate().FindStringSubmatch(date)
	year, month, fromEnd, day := cmp.Or(m[1], "*"), m[2], m[3] == "~", m[4]
	var errYear, errMonth, errDay error
	if year != "*" {
		p.Years, errYear = systemdRuns(&quartzYearField, year)
	}
	p.Months, errMonth = systemdSet(&monthField, month)
	if fromEnd && day != "*" {
		p.DayOfMonth.FromEnd, errDay = systemdSet(&systemdFromEndField, day)
		p.DayOfMonth.FromEnd >>= 1 // ~1 is the last day
	} else {
		p.DayOfMonth.Numbered, errDay = systemdSet(&systemdDayField, day)
	}
	return cmp.Or(errYear, errMonth, errDay)
}

func setSystemdClock(p *calendar.Pattern, clock string) error {
	parts := append(strings.SplitN(clock, ":", 3), "0") // the seconds default to 0
	hour, minute, second := parts[0], parts[1], zeroFraction().ReplaceAllString(parts[2], "$1")
	if fraction().MatchString(second) {
		return fmt.Errorf("second field %q: fractions are not supported; want whole seconds, or use @every", parts[2])
	}
	p.FixedTime = isFixedTime(minute, hour)
	var errHour, errMinute, errSecond error
	p.Hours, errHour = systemdSet(&hourField, hour)
	p.Minutes, errMinute = systemdSet(&minuteField, minute)
	p.Seconds, errSecond = systemdSet(&secondField, second)
	return cmp.Or(errHour, errMinute, errSecond)
}

func systemdSet(f *field, list string) (set calendar.Set, err error) {
	if list == "*" {
		return f.parse(list)
	}
	runs, err := systemdRuns(f, list)
	for _, r := range runs {
		for v := r.First; v <= r.Last; v += r.Step {
			set |= 1 << v
		}
	}
	return set, err
}

func systemdRuns(f *field, list string) (runs []calendar.Run, err error) {
	for item := range strings.SplitSeq(list, ",") {
		r, err := systemdRun(f, item)
		if err != nil {
			return nil, fmt.Errorf("%s field %q: %q %w; want * alone, or a list of values and ranges a..b within %d..%d, each with an optional /step",
				f.name, list, item, err, f.min, f.max)
		}
		runs = append(runs, r)
	}
	return runs, nil
}

// systemdRun reads 5, 5..9, 5..9/2 or 5/2.
func systemdRun(f *field, item string) (calendar.Run, error) {
	m := systemdItem().FindStringSubmatch(item)
	if m == nil {
		return calendar.Run{}, errUnknownItem
	}
	first, last, step := m[1], m[2], m[3]
	value := func(text string) int {
		n, _ := parseNumber(text)
		if f == &quartzYearField && n < 100 {
			return 1970 + (n+30)%100 // 70 is 1970, and 69 is 2069
		}
		return n
	}
	r := calendar.Run{First: value(first), Last: value(cmp.Or(last, first))}
	r.Step, _ = parseNumber(cmp.Or(step, "1"))
	switch {
	case r.First < f.min || r.Last > f.max:
		return r, errOutOfRange
	case r.Last < r.First:
		return r, errBackwards
	case r.Step == 0:
		return r, errBadStep
	case last != "" || step == "":
		return r, nil
	case f == &systemdFromEndField: // a step with no end runs towards the month's end, which is 1
		r.First = 1 + (r.Last-1)%r.Step
	default:
		r.Last = f.max
	}
	if r.First+r.Step > r.Last {
		return r, errors.New("has a step that leads out of range")
	}
	return r, nil
}
