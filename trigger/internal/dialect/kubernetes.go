package dialect

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// This file reads robfig/cron, which Kubernetes uses for a CronJob. It differs
// from Debian's cron in when both day fields must match, and has no extensions.

var (
	robfigDayField     = field{name: "day-of-month", min: 1, max: 31}
	robfigWeekdayField = field{name: "day-of-week", max: 6, extra: " or sun-sat", names: namesFromSunday}
)

// readKubernetes reads what robfig/cron's standard parser does.
func readKubernetes(line string, o Options) (schedule.Schedule, error) {
	fields := splitFields(line)
	if _, ok := cutEvery(fields); ok {
		s, err := parseTypedCrontab(fields, o)
		if err == nil && s.(*schedule.Interval).Period%time.Second != 0 {
			return nil, errors.New("robfig/cron drops fractions of a second from @every; want whole seconds")
		}
		return s, err
	}
	fields, err := expandMacro(fields, cronMacros)
	if err != nil {
		return nil, err
	}
	if len(fields) != 5 {
		return nil, wrongCount(fields, "a CronJob's 5 (minute hour day-of-month month day-of-week)")
	}
	return parseRobfig(nameFields(fields), o)
}

// readRobfigWithSeconds reads what robfig/cron does with its option WithSeconds.
func readRobfigWithSeconds(line string, o Options) (schedule.Schedule, error) {
	fields := splitFields(line)
	if len(fields) != 6 {
		return nil, wrongCount(fields, "6 (second minute hour day-of-month month day-of-week)")
	}
	return parseRobfig(nameFields(fields), o)
}

func parseRobfig(f cronFields, o Options) (schedule.Schedule, error) {
	seconds, errSecond := secondField.withoutWrap().parse(f.second)
	minutes, errMinute := minuteField.withoutWrap().parse(f.minute)
	hours, errHour := hourField.withoutWrap().parse(f.hour)
	days, errDay := robfigDayField.parse(f.day)
	months, errMonth := monthField.withoutWrap().parse(f.month)
	weekdays, errWeekday := robfigWeekdayField.parse(f.weekday)
	if err := cmp.Or(errSecond, errMinute, errHour, errDay, errMonth, errWeekday); err != nil {
		return nil, err
	}
	return newCalendar(calendar.Pattern{
		Seconds: seconds, Minutes: minutes, Hours: hours, Months: months,
		DayOfMonth: calendar.Days{Numbered: days},
		DayOfWeek:  calendar.Days{Nth: calendar.EveryWeek(weekdays)},
		EitherDay:  !hasPlainStar(f.day) && !hasPlainStar(f.weekday),
		FixedTime:  isFixedTime(f.minute, f.hour),
	}, o), nil
}

// hasPlainStar reports whether any item of a list is * or ?, with no step or a
// step of 1. Debian's cron looks at the field's first character instead, so the
// two disagree on */2 and on 5,*.
func hasPlainStar(list string) bool {
	for item := range strings.SplitSeq(list, ",") {
		span, step, _ := strings.Cut(item, "/")
		if n, _ := parseNumber(step); isWildcard(span) && n <= 1 {
			return true
		}
	}
	return false
}
