package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

const nextHelp = `Usage: loopdemo next SPEC [flags]

Describes a schedule and lists its next times. Quote SPEC, or the shell will split it and turn
each * into file names. Flags may stand before or after it.

  SPEC is  [CRON_TZ=zone] [second] minute hour day-of-month month day-of-week
  or       @yearly, @monthly, @weekly, @daily, @hourly, '@every 90s' or '@every 2d'
  or       crontab(...), kubernetes(...), robfig(...), jenkins(...), quartz(...) or spring(...)
  or       cron(...), rate(...) or at(...) from AWS EventBridge
  or       OnCalendar=... from systemd, or an RFC 3339 time

A SPEC that two tools read differently is refused, with each reading and the form to write.

Examples:
  loopdemo next '30 2 * * *' -tz America/New_York -n 5
  loopdemo next '30 2 * * *' -tz 'new york' -from 2027-03-13
  loopdemo next 'kubernetes(0 3 */2 * 5)'
  loopdemo next 'cron(0 12 ? * 2 *)' -tz utc
  loopdemo next 'OnCalendar=Mon..Fri 09:30'
  loopdemo next 'H H(0-7) * * *' -key backup
`

func next(args []string) error {
	count := 5
	flags := newFlagSet("loopdemo next", nextHelp)
	flags.count(&count, "n", 1, 10_000, "the `number` of times to list, up to 10,000")
	zoneName := flags.String("tz", "Local", "the `zone` of the schedule: Europe/Berlin, tokyo, UTC, +05:30")
	fromText := flags.String("from", "now", "list what comes after this `time`: 2027-03-13, '2027-03-13 09:30' or RFC 3339")
	key := flags.String("key", "loopdemo", "the `name` from which an H in SPEC is picked")
	operands, err := flags.parseOperands(args)
	switch {
	case err != nil:
		return err
	case len(operands) == 0:
		return usagef("next needs a cron spec, as in: loopdemo next '30 2 * * *'")
	case len(operands) > 1:
		return usagef("got %d arguments for one spec; put it in quotes, as in: loopdemo next '30 2 * * *'", len(operands))
	}
	zone, err := findZone(*zoneName)
	if err != nil {
		return err
	}
	from, err := parseTime(*fromText, zone)
	if err != nil {
		return err
	}
	schedule, err := trigger.Parse(operands[0], trigger.In(zone), trigger.Hash(*key))
	if err != nil {
		return usagef("%s", strings.TrimPrefix(err.Error(), "trigger: "))
	}
	if interval, ok := schedule.(interface {
		CountFrom(time.Time) trigger.Trigger
	}); ok {
		schedule = interval.CountFrom(from)
	}
	fmt.Println(trigger.Describe(schedule))
	listed := 0
	for when := range trigger.Times(schedule, from, time.Time{}) {
		fmt.Printf("%s   in %s\n", when.In(zone).Format("Mon 2006-01-02 15:04:05.999 -07:00 MST"), span(from, when))
		listed++
		if listed == count {
			return nil
		}
	}
	fmt.Println("There is no later time.")
	return nil
}

// parseTime reads a time in zone, unless it carries an offset of its own.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	clean := strings.ToUpper(strings.Join(strings.Fields(text), "T"))
	if clean == "NOW" {
		return time.Now().Truncate(time.Second), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-1-2T15:04:05", "2006-1-2T15:04", "2006-1-2"} {
		if t, err := time.ParseInLocation(layout, clean, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, usagef("-from %q is not a time; want 2027-03-13, '2027-03-13 09:30' or 2027-03-13T09:30:00Z", text)
}

// span writes the time between two instants. It counts seconds because a Duration ends at 292 years.
func span(from, to time.Time) string {
	const day = 24 * 60 * 60
	seconds := to.Unix() - from.Unix()
	switch {
	case seconds < 60:
		return to.Sub(from).String()
	case seconds < 60*60:
		return fmt.Sprintf("%dm %02ds", seconds/60, seconds%60)
	case seconds < day:
		return fmt.Sprintf("%dh %02dm", seconds/3600, seconds%3600/60)
	}
	return fmt.Sprintf("%dd %02dh %02dm", seconds/day, seconds%day/3600, seconds%3600/60)
}
