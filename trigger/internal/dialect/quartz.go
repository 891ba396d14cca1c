package dialect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

var (
	// quartzYearField also serves EventBridge and systemd, which have the same years.
	quartzYearField    = field{name: "year", min: 1970, max: 2199}
	quartzWeekdayField = field{name: "day-of-week", min: 1, max: 7, cycle: 7, extra: " or sun-sat (or 6L, fri#2)", names: namesFromSunday}

	stepAfterName = lazyRegexp(`(?i)[a-z]{3}/`)
)

// readQuartz reads a Quartz CronExpression, in which 1 is Sunday.
func readQuartz(line string, o Options) (schedule.Schedule, error) {
	fields := splitFields(line)
	if len(fields) == 6 {
		fields = append(fields, "*")
	}
	if len(fields) != 7 {
		return nil, wrongCount(fields, "Quartz's 6 or 7 (second minute hour day-of-month month day-of-week [year])")
	}
	if i := slices.IndexFunc(fields, stepAfterName().MatchString); i >= 0 {
		return nil, fmt.Errorf("in %q a step follows a name, where Quartz ignores it; want numbers", fields[i])
	}
	return parseQuartz(fields, o)
}

// parseQuartz reads seven fields, from the second to the year.
func parseQuartz(fields []string, o Options) (schedule.Schedule, error) {
	for i, text := range fields {
		if strings.HasPrefix(text, "/") {
			fields[i] = "*" + text
		}
	}
	f, year := nameFields(fields[:6]), fields[6]
	if (f.day == "?") == (f.weekday == "?") {
		return nil, fmt.Errorf("day-of-month is %q and day-of-week is %q; want ? in exactly one of them", f.day, f.weekday)
	}
	if err := f.checkQuestionMarks(); err != nil {
		return nil, err
	}
	if strings.Contains(year, "?") {
		return nil, questionMarkError(year)
	}
	p, err := f.parse(parseQuartzWeekdays)
	if err != nil {
		return nil, err
	}
	p.Years, err = quartzYearField.parseYears(year)
	if err != nil {
		return nil, err
	}
	return newCalendar(p, o), nil
}

func parseQuartzWeekdays(list string) (d calendar.Days, err error) {
	err = quartzWeekdayField.eachItem(list, func(item string) error {
		if item == "l" { // the last day of the week
			item = "sat"
		}
		return addWeekday(&d, &quartzWeekdayField, item)
	})
	return d, err
}
