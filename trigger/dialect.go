package trigger

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// This file reads the relatives of cron: Quartz, AWS EventBridge and Spring.

const lastDialectYear = 2199 // in Quartz, EventBridge and systemd alike

var (
	dialectYearField   = field{name: "year", min: 1970, max: lastDialectYear}
	quartzWeekdayField = field{name: "day-of-week", min: 1, max: 7, cycle: 7, extra: " or sun-sat (or 6L, fri#2)", names: cronWeekdayField.names}

	stepAfterName = lazyRegexp(`(?i)[a-z]{3}/`)
)

func parseQuartz(text string, set settings) (Trigger, error) {
	words := splitSpec(text)
	if len(words) == 6 {
		words = append(words, "*")
	}
	if len(words) != 7 {
		return nil, fmt.Errorf("found %d fields; want Quartz's 6 or 7 (second minute hour day-of-month month day-of-week [year])", len(words))
	}
	if i := slices.IndexFunc(words, stepAfterName().MatchString); i >= 0 {
		return nil, fmt.Errorf("in %q a step follows a name, where Quartz ignores it; want numbers", words[i])
	}
	return parseQuartzFields(words, set)
}

func parseEventBridge(text string, set settings) (Trigger, error) {
	words := splitSpec(text)
	if len(words) != 6 {
		return nil, fmt.Errorf("found %d fields; want EventBridge's 6 (minute hour day-of-month month day-of-week year), or a crontab line without cron(…)", len(words))
	}
	return parseQuartzFields(slices.Insert(words, 0, "0"), set)
}

func parseQuartzFields(words []string, set settings) (Trigger, error) {
	if (words[3] == "?") == (words[5] == "?") {
		return nil, fmt.Errorf("day-of-month is %q and day-of-week is %q; want ? in exactly one of them", words[3], words[5])
	}
	for i, word := range words {
		if strings.HasPrefix(word, "/") {
			words[i] = "*" + word
		}
	}
	c, err := parseSharedFields(words, set)
	if err != nil {
		return nil, err
	}
	err = quartzWeekdayField.each(words[5], func(item string) error {
		if item == "l" {
			item = "sat"
		}
		return c.byWeek.addWeekday(&quartzWeekdayField, item)
	})
	if err == nil && words[6] != "*" {
		c.years, err = dialectYearField.parseRuns(words[6])
	}
	if err != nil {
		return nil, err
	}
	return c.finishDialect()
}

func parseSpring(text string, set settings) (_ Trigger, err error) {
	words := splitSpec(text)
	if macro, ok := macros[strings.ToLower(strings.TrimSpace(text))]; ok {
		words = strings.Fields("0 " + macro)
	}
	if len(words) != 6 {
		return nil, fmt.Errorf("found %d fields; want Spring's 6 (second minute hour day-of-month month day-of-week)", len(words))
	}
	c, err := parseSharedFields(words, set)
	if err != nil {
		return nil, err
	}
	err = cronWeekdayField.each(words[5], func(item string) error {
		// Spring's week runs from 1 to 7, so an open step can reach Sunday.
		if first, step, ok := strings.Cut(item, "/"); ok && !strings.Contains(first, "-") {
			item = strings.Replace(first, "*", "1", 1) + "-7/" + step
		}
		return c.byWeek.addWeekday(&cronWeekdayField, item)
	})
	if err != nil {
		return nil, err
	}
	return c.finishDialect()
}

// parseSharedFields reads second to month, which the three write alike.
func parseSharedFields(words []string, set settings) (*calendar, error) {
	for i, word := range words {
		if strings.Contains(word, "?") && (word != "?" || i != 3 && i != 5) {
			return nil, fmt.Errorf("field %q: want ? only alone, as the day-of-month or day-of-week", word)
		}
	}
	c := blankCalendar(set)
	if err := c.parseTimeAndMonth(words[0], words[1], words[2], words[4]); err != nil {
		return nil, err
	}
	return c, cronDayField.each(words[3], c.byMonth.addCronDay)
}

// finishDialect checks a pattern that was read from outside crontab, and gives
// it the text under which it prints and is stored.
func (c *calendar) finishDialect() (Trigger, error) {
	c.fixedTime = c.fixedTime && c.hours != hourField.all()
	c.daily = c.byMonth.isEveryDay() && c.byWeek.isEveryDay() && c.months == monthField.all() && c.years == nil
	anyYear := *c
	anyYear.years = nil
	if err := anyYear.checkCanFire(new(int)); err != nil {
		return nil, err
	}
	if c.years = runsOf(c.listedYears()); c.nextDate(0, new(int)) == never {
		return nil, errors.New("it can never fire: no date in its years matches its other fields")
	}
	c.spec, c.fields = c.translate()
	return c, nil
}

var rateForm = lazyRegexp(`(?i)^\s*(\d+)\s*(minute|hour|day)s?\s*$`)

func parseRate(text string, set settings) (Trigger, error) {
	if m := rateForm().FindStringSubmatch(text); m != nil {
		unit := map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}[strings.ToLower(m[2])]
		if n, _ := parseNumber(m[1]); n > 0 && time.Duration(n) <= math.MaxInt64/unit {
			return newInterval(time.Duration(n)*unit, set)
		}
	}
	return nil, errors.New("want a positive whole number of minutes, hours or days, up to 292 years, as in rate(5 minutes)")
}

func parseLocalTime(text string, set settings) (Trigger, error) {
	shown, err := time.Parse("2006-01-02T15:04:05", normalTimestamp(text))
	if err != nil {
		return nil, fmt.Errorf("%w; want at(2030-01-02T15:04:05), or a time with its offset and without at(…)", err)
	}
	return onceWithin(firstShowing(set.loc, shown.Unix(), shown.Nanosecond()), set)
}
