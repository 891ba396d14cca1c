package trigger

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Cron returns a trigger for the schedule part of a crontab line:
//
//	[CRON_TZ=zone] [second] minute hour day-of-month month day-of-week
//
// It reads what Debian's cron reads, with the same meaning: 0 and 7 are Sunday,
// and a day matches if either day field does, unless one of them begins with *
// or is ?. It also reads 5/20, wrapping ranges (22-2, fri-mon), full names,
// L, L-2, LW and 15W as days of the month, 5L and fri#2 as days of the week,
// @yearly, @annually, @monthly, @weekly, @daily, @midnight, @hourly, and
// "@every 90s", which is [Every]. A CRON_TZ= or TZ= prefix overrides [In].
//
// If daylight saving skips a fixed time, the trigger fires once, right after
// the gap; if it repeats one, the trigger fires in the first pass only. When
// the hour or minute field begins with *, it fires whenever the clock shows a
// match.
//
// A spec that can never fire, such as "0 0 30 2 *", is an error. So are two
// that are meant otherwise: AWS EventBridge's "0 12 * * ? *", which [Parse] reads
// as cron(0 12 * * ? *), and "@every 1M", which is not a month.
func Cron(spec string, opts ...Option) (Trigger, error) {
	return readTyped("cron spec", spec, opts, func(text string, set settings) (Trigger, error) {
		words, set, err := cutZone(splitSpec(text), set, loadZone)
		if err != nil {
			return nil, err
		}
		return parseCronWords(words, set)
	})
}

var (
	cronDayField     = field{name: "day-of-month", min: 1, max: 31, cycle: 31, extra: " (or L, L-2, LW, 15W)"}
	cronWeekdayField = field{name: "day-of-week", max: 7, cycle: 7, extra: " or sun-sat (or 5L, fri#2)", names: []string{
		"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday",
	}}

	macros = map[string]string{
		"@yearly":   "0 0 1 1 *",
		"@annually": "0 0 1 1 *",
		"@monthly":  "0 0 1 * *",
		"@weekly":   "0 0 * * 0",
		"@daily":    "0 0 * * *",
		"@midnight": "0 0 * * *",
		"@hourly":   "0 * * * *",
	}
)

// parseCronWords reads a spec that was typed, and so refuses the two spellings
// that only a stored one may have.
func parseCronWords(words []string, set settings) (Trigger, error) {
	if period, ok := cutEvery(words); ok && strings.HasSuffix(period, "M") && !strings.ContainsAny(period, "hHsS") {
		return nil, fmt.Errorf("@every %s could mean minutes or months; want %s for minutes, or @monthly or EveryDate for months",
			period, strings.ToLower(period))
	}
	if err := checkNotEventBridge(words, set); err != nil {
		return nil, err
	}
	return newCron(words, set, new(int))
}

// splitSpec splits at white space, except inside a field.
func splitSpec(spec string) []string {
	all := strings.Fields(strings.TrimPrefix(spec, byteOrderMark))
	words := all[:0]
	var previous string
	for _, word := range all {
		if previous != "" && continuesField(previous, word) {
			words[len(words)-1] += word
		} else {
			words = append(words, word)
		}
		previous = word
	}
	return words
}

// continuesField accepts "1, 15" and "mon - fri". It leaves "1, *" and "0 -4"
// apart: those are slips, and joined they could make another valid spec.
func continuesField(previous, word string) bool {
	isSign := func(s string) bool { return len(s) == 1 && strings.Contains("-/#=", s) }
	if isSign(previous) || isSign(word) {
		return true
	}
	return (word[0] == ',' || strings.HasSuffix(previous, ",")) && !isWildcard(word) && previous != "*" && previous != "?"
}

// parseCron reads a spec as it was stored.
func parseCron(spec string, set settings, load zoneLoader, steps *int) (Trigger, error) {
	if len(spec) > maxText {
		return nil, errTooLong
	}
	words, set, err := cutZone(splitSpec(spec), set, load)
	if err != nil {
		return nil, err
	}
	return newCron(words, set, steps)
}

type zoneLoader func(name string) (*time.Location, error)

// cutZone moves a CRON_TZ= or TZ= prefix from words to set.
func cutZone(words []string, set settings, load zoneLoader) (_ []string, _ settings, err error) {
	if len(words) > 0 {
		key, zone, ok := strings.Cut(words[0], "=")
		if ok && (strings.EqualFold(key, "CRON_TZ") || strings.EqualFold(key, "TZ")) {
			set.loc, err = load(unquoteZone(zone))
			words = words[1:]
		}
	}
	return words, set, err
}

func unquoteZone(zone string) string { return strings.Trim(zone, `"'`) }

func cutEvery(words []string) (period string, ok bool) {
	if len(words) == 0 || !strings.EqualFold(words[0], "@every") {
		return "", false
	}
	return strings.Join(words[1:], ""), true
}

func newCron(words []string, set settings, steps *int) (_ Trigger, err error) {
	if text, ok := cutEvery(words); ok {
		period, err := time.ParseDuration(strings.ToLower(text))
		if err != nil || period <= 0 {
			return nil, fmt.Errorf("@every needs a positive duration such as 90s or 1h30m, not %q", text)
		}
		return newInterval(period, set)
	}

	c := blankCalendar(set)
	c.spec = strings.Join(words, " ")
	if strings.HasPrefix(c.spec, "@") {
		if words, err = expandMacro(c.spec); err != nil {
			return nil, err
		}
	}
	if err := c.parseCronFields(words); err != nil {
		if len(words) == 6 { // perhaps five and a command
			err = fmt.Errorf("%w (six fields are read with seconds first)", err)
		}
		return nil, err
	}
	if err := c.checkCanFire(steps); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *calendar) checkCanFire(steps *int) error {
	today := now().Unix()
	switch {
	case c.first(today, lastInstant.Unix(), steps) != never:
		return nil
	case c.next(today, steps) == never:
		return errors.New("it can never fire: no date matches its day-of-month, month and day-of-week fields")
	}
	return fmt.Errorf("it can never fire: daylight saving in %s skips all its times", zoneName(c.loc))
}

func expandMacro(spec string) ([]string, error) {
	if strings.EqualFold(spec, "@reboot") {
		return nil, errors.New("@reboot names no time; to run once at the start, use At with the zero time")
	}
	fields, ok := macros[strings.ToLower(spec)]
	if !ok {
		return nil, errors.New("unknown macro; want @yearly, @annually, @monthly, @weekly, @daily, @midnight, @hourly or @every and a duration")
	}
	return strings.Fields(fields), nil
}

func (c *calendar) parseCronFields(words []string) error {
	second := "0"
	switch len(words) {
	case 5:
	case 6:
		second, words = words[0], words[1:]
	default:
		return fmt.Errorf("found %d fields; want 5 (minute hour day-of-month month day-of-week), or 6 with seconds first", len(words))
	}
	minute, hour, day, month, weekday := words[0], words[1], words[2], words[3], words[4]
	c.eitherDay = !isWildcard(day) && !isWildcard(weekday)
	c.daily = day == "*" && month == "*" && weekday == "*"
	if err := c.parseTimeAndMonth(second, minute, hour, month); err != nil {
		return err
	}
	if err := cronDayField.each(day, c.byMonth.addCronDay); err != nil {
		return err
	}
	return cronWeekdayField.each(weekday, func(item string) error { return c.byWeek.addWeekday(&cronWeekdayField, item) })
}

func (d *daySet) addCronDay(item string) error {
	item, nearest := strings.CutSuffix(item, "w")
	if back, ok := strings.CutPrefix(item, "l"); ok {
		n := 0
		if back != "" {
			if n, ok = parseNumber(back[1:]); !ok || back[0] != '-' || n > 30 {
				return errors.New("needs L alone or L-0 to L-30")
			}
		}
		if nearest {
			d.nearestFromEnd |= 1 << n
		} else {
			d.fromEnd |= 1 << n
		}
		return nil
	}
	if nearest {
		day, err := cronDayField.parseValue(item)
		d.nearest |= 1 << day
		return err
	}
	return cronDayField.add(&d.numbered, item)
}

// addWeekday reads an item of f, whose lowest value is Sunday.
func (d *daySet) addWeekday(f *field, item string) error {
	if name, nth, ok := strings.Cut(item, "#"); ok {
		n, ok := parseNumber(nth)
		if !ok || n < 1 || n > 5 {
			return errors.New("needs 1 to 5 after the #")
		}
		weekday, err := f.parseValue(name)
		d.nth |= 1 << (7*(n-1) + (weekday+7-f.min)%7)
		return err
	}
	if name, ok := strings.CutSuffix(item, "l"); ok {
		weekday, err := f.parseValue(name)
		d.last |= 1 << ((weekday + 7 - f.min) % 7)
		return err
	}
	var weekdays uint64
	err := f.add(&weekdays, item)
	d.nth |= weekdays >> f.min * everyWeek
	return err
}
