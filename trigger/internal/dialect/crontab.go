package dialect

import (
	"fmt"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// This file reads Debian's crontab, with optional seconds and the usual
// extensions. Cron, Parse and stored triggers each accept slightly different text.

// readCrontab reads a line for Parse: what Cron does, and also H and "@every 2d".
func readCrontab(line string, o Options) (schedule.Schedule, error) {
	fields := splitFields(line)
	if period, ok := cutEvery(fields); ok && strings.ContainsAny(period, "dDwW") {
		return parseEveryDays(period, o)
	}
	fields, err := resolveHashes(fields, o)
	if err != nil {
		return nil, err
	}
	return parseTypedCrontab(fields, o)
}

// readCronOnly is the reader for Cron.
func readCronOnly(text string, o Options) (schedule.Schedule, error) {
	line, o, err := o.cutZone(text, zone.Load)
	if err != nil {
		return nil, err
	}
	s, err := parseTypedCrontab(splitFields(line), o)
	if err != nil {
		return nil, err
	}
	return s, checkFires(s, new(int))
}

// StoredCrontab reads a spec that was stored. It deducts its work from steps.
func StoredCrontab(spec string, set schedule.Settings, load zone.Loader, steps *int) (schedule.Schedule, error) {
	if len(spec) > maxText {
		return nil, errTooLong
	}
	line, o, err := Options{Settings: set}.cutZone(tidy(spec), load)
	if err != nil {
		return nil, err
	}
	s, err := parseCrontab(splitFields(line), o)
	if err != nil {
		return nil, err
	}
	return s, checkFires(s, steps)
}

// parseTypedCrontab refuses two spellings that are valid but were surely meant
// otherwise. Stored triggers have them, so parseCrontab must go on reading them.
func parseTypedCrontab(fields []string, o Options) (schedule.Schedule, error) {
	if period, ok := cutEvery(fields); ok && strings.HasSuffix(period, "M") && !strings.ContainsAny(period, "hHsS") {
		return nil, fmt.Errorf("@every %s could mean minutes or months; want %s for minutes, or @monthly or EveryDate for months",
			period, strings.ToLower(period))
	}
	if err := checkNotEventBridge(fields, o); err != nil {
		return nil, err
	}
	return parseCrontab(fields, o)
}

func parseCrontab(written []string, o Options) (schedule.Schedule, error) {
	if period, ok := cutEvery(written); ok {
		return parseEvery(period, o)
	}
	fields, err := expandMacro(written, cronMacros)
	if err != nil {
		return nil, err
	}
	const want = "5 (minute hour day-of-month month day-of-week), or 6 with seconds first"
	switch len(fields) {
	case 5, 6:
	case 7:
		return nil, wrongCount(fields, want+"; only Quartz has a seventh field, the year")
	default:
		return nil, wrongCount(fields, want)
	}
	f := nameFields(fields)
	p, err := f.parse(parseCronWeekdays)
	if err != nil && len(fields) == 6 { // they may be five and a command
		return nil, fmt.Errorf("%w (six fields are read with seconds first)", err)
	}
	if err != nil {
		return nil, err
	}
	p.EitherDay = !isWildcard(f.day) && !isWildcard(f.weekday)
	return &schedule.Calendar{Pattern: p, Settings: o.Settings, Crontab: strings.Join(written, " ")}, nil
}

// cutEvery returns what follows @every, without spaces.
func cutEvery(fields []string) (period string, ok bool) {
	if len(fields) == 0 || !strings.EqualFold(fields[0], "@every") {
		return "", false
	}
	return strings.Join(fields[1:], ""), true
}

func parseEvery(text string, o Options) (*schedule.Interval, error) {
	period, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || period <= 0 {
		return nil, fmt.Errorf("@every needs a positive duration such as 90s or 1h30m, not %q", text)
	}
	return schedule.NewInterval(period, o.Settings)
}

var weeksAndDays = lazyRegexp(`(?i)^(?:(\d{1,5})w)?(?:(\d{1,6})d)?$`)

func parseEveryDays(period string, o Options) (*schedule.DateInterval, error) {
	m := weeksAndDays().FindStringSubmatch(period)
	if m == nil {
		return nil, fmt.Errorf("@every %q: want whole weeks and days by the calendar, such as 2d or 1w3d, or else elapsed time, such as 36h", period)
	}
	weeks, _ := parseNumber(m[1])
	days, _ := parseNumber(m[2])
	return schedule.NewDateInterval(0, 0, 7*weeks+days, o.Settings)
}
