package trigger

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Parse returns the trigger for a schedule as one of these tools writes it:
//
//	30 9 * * mon-fri               what [Cron] reads
//	H/15 H(0-7) * * *              Jenkins; needs [Hash]
//	cron(0 12 ? * 2 *)             AWS EventBridge: no seconds, a year, 1 is Sunday
//	rate(5 minutes)                the same, as [Every]
//	at(2030-01-02T15:04:05)        the same, as [At]
//	quartz(0 15 10 ? * 2-6)        Quartz: an optional year, 1 is Sunday
//	spring(0 0 0 1-7 * MON)        Spring: both day fields must match
//	OnCalendar=Mon..Fri 09:30 UTC  systemd
//	@every 2d, @every 1w           [EveryDate]
//	2030-01-02T15:04:05Z           [At]
//
// The zone is that of a CRON_TZ= prefix, or else of [In], in every dialect.
// Daylight saving is treated as by Cron; outside crontab, an hour field that
// covers all 24 hours counts as *.
//
// Parse never guesses. If two of these tools would read bare text differently,
// the error gives each reading and how to ask for it.
func Parse(text string, opts ...Option) (Trigger, error) {
	return readTyped("schedule", text, opts, parseSchedule)
}

// A reader turns text into a trigger.
type reader func(text string, set settings) (Trigger, error)

// readTyped reads text that a person wrote, and explains a failure.
func readTyped(kind, text string, opts []Option, read reader) (Trigger, error) {
	set, err := newSettings(opts)
	if err != nil {
		return nil, err
	}
	if len(text) > maxText {
		return nil, fmt.Errorf("trigger: %s: %w", kind, errTooLong)
	}
	clean := strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	t, err := read(clean, set)
	if err != nil {
		return nil, fmt.Errorf("trigger: %s %q: %w", kind, text, explain(clean, set, read, err))
	}
	return t, nil
}

// lazyRegexp compiles at first use, so that importing the package costs nothing.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

const zonePrefix = `(?:(?:cron_)?tz(?:=|\s+=\s+)(\S+)\s+)?`

// namedForm matches the zone, if any, and then the name and body of a dialect
// that says what it is, or a time.
var namedForm = lazyRegexp(`(?i)^` + zonePrefix +
	`(?:(cron|rate|at|quartz|spring) ?\((.*)|(oncalendar) ?=(.*)|(\d{4}-\d\d-\d\d(?:[t ]\d\d:.*)?))$`)

func singleSpaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func parseSchedule(text string, set settings) (_ Trigger, err error) {
	m := namedForm().FindStringSubmatch(singleSpaced(text))
	if m == nil {
		return parseBare(text, set)
	}
	zone, name, body, timestamp := m[1], strings.ToLower(m[2]+m[4]), m[3]+m[5], m[6]
	if zone != "" {
		if set.loc, err = loadZone(unquoteZone(zone)); err != nil {
			return nil, err
		}
	}
	switch name {
	case "":
		return parseTimestamp(timestamp, set)
	case "oncalendar":
		return parseSystemd(body, set, zone != "")
	}
	body, closed := strings.CutSuffix(body, ")")
	if !closed {
		return nil, fmt.Errorf("want a ) at the end, to close %s(", name)
	}
	switch name {
	case "cron":
		return parseEventBridge(body, set)
	case "rate":
		return parseRate(body, set)
	case "at":
		return parseLocalTime(body, set)
	case "quartz":
		return parseQuartz(body, set)
	}
	return parseSpring(body, set)
}

// parseBare reads text that does not name its dialect.
func parseBare(text string, set settings) (Trigger, error) {
	words, set, err := cutZone(splitSpec(text), set, loadZone)
	if err != nil {
		return nil, err
	}
	if period, ok := cutEvery(words); ok && strings.ContainsAny(period, "dDwW") {
		return parseEveryDays(period, set)
	}
	hashed, err := resolveHashes(words, set)
	if err != nil {
		return nil, err
	}
	if err := checkOneReading(text, words, hashed, set); err != nil {
		return nil, err
	}
	return parseCronWords(words, set)
}

var weeksAndDays = lazyRegexp(`(?i)^(?:(\d{1,5})w)?(?:(\d{1,6})d)?$`)

func parseEveryDays(period string, set settings) (Trigger, error) {
	m := weeksAndDays().FindStringSubmatch(period)
	if m == nil {
		return nil, fmt.Errorf("@every %q: want whole weeks and days by the calendar, such as 2d or 1w3d, or else elapsed time, such as 36h", period)
	}
	weeks, _ := parseNumber(m[1])
	days, _ := parseNumber(m[2])
	return newDateInterval(0, 0, 7*weeks+days, set)
}

func parseTimestamp(text string, set settings) (Trigger, error) {
	when, err := time.Parse(time.RFC3339, normalTimestamp(text))
	if err != nil {
		return nil, fmt.Errorf("%w; want 2030-01-02T15:04:05Z or 2030-01-02T15:04:05+01:00, or at(2030-01-02T15:04:05) for the schedule's zone", err)
	}
	return onceWithin(when, set)
}

func normalTimestamp(text string) string {
	return strings.ToUpper(strings.Replace(strings.TrimSpace(text), " ", "T", 1))
}

func onceWithin(when time.Time, set settings) (Trigger, error) {
	if !set.contains(when) {
		return nil, errors.New("it can never fire: the time lies outside Start and End, or the years 1 to 9999")
	}
	return At(when.In(set.loc)), nil
}
