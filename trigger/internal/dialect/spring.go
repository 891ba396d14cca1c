package dialect

import (
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// readSpring reads a CronExpression of Spring 5.3 or later. Both day fields must match.
func readSpring(line string, o Options) (schedule.Schedule, error) {
	written := splitFields(line)
	fields, err := expandMacro(written, cronMacros)
	if err != nil {
		return nil, err
	}
	if isMacro := len(fields) != len(written); !isMacro && len(fields) != 6 {
		return nil, wrongCount(fields, "Spring's 6 (second minute hour day-of-month month day-of-week)")
	}
	f := nameFields(fields)
	if err := f.checkQuestionMarks(); err != nil {
		return nil, err
	}
	p, err := f.parse(parseSpringWeekdays)
	if err != nil {
		return nil, err
	}
	return newCalendar(p, o), nil
}

var sundayName = lazyRegexp(`\bsun(d(ay?)?)?\b`)

func parseSpringWeekdays(list string) (d calendar.Days, err error) {
	err = cronWeekdayField.eachItem(list, func(item string) error {
		return addWeekday(&d, &cronWeekdayField, springToCrontab(item))
	})
	return d, err
}

// springToCrontab rewrites an item of Spring's day-of-week field as crontab
// would say it. Spring's week runs from 1 to 7 and SUN is 7, except that a 7
// which begins a range is 0. So SUN/2 is only Sunday, and SUN-SUN is every day.
func springToCrontab(item string) string {
	span, step, stepped := strings.Cut(sundayName().ReplaceAllString(item, "7"), "/")
	first, last, ranged := strings.Cut(span, "-")
	switch n, _ := parseNumber(first); {
	case ranged && n == 7:
		span = "0-" + last
	case stepped && span == "*":
		span = "1-7"
	case stepped && !ranged:
		span += "-7"
	}
	if stepped {
		return span + "/" + step
	}
	return span
}
