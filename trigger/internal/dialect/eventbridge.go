package dialect

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// readEventBridgeCron reads AWS EventBridge's fields, which are Quartz's with no seconds and a required year.
func readEventBridgeCron(line string, o Options) (schedule.Schedule, error) {
	fields := splitFields(line)
	if len(fields) != 6 {
		return nil, wrongCount(fields, "EventBridge's 6 (minute hour day-of-month month day-of-week year)")
	}
	return parseQuartz(slices.Insert(fields, 0, "0"), o)
}

var yearsLike = lazyRegexp(`^(\*$|[12]\d{3})`)

// checkNotEventBridge refuses crontab fields that have EventBridge's shape:
// six of them, with a ? in one day field and a year at the end.
func checkNotEventBridge(fields []string, o Options) error {
	if len(fields) != 6 || (fields[2] == "?") == (fields[4] == "?") || !yearsLike().MatchString(fields[5]) {
		return nil
	}
	line := strings.Join(fields, " ")
	choices := ambiguityError{"for AWS EventBridge's fields, which end in a year, give Parse cron(…)"}
	if s, err := readEventBridgeCron(line, o); err == nil {
		choices[0] = choice(s, "give Parse cron("+line+")")
	}
	starred := strings.ReplaceAll(line, "?", "*")
	if s, err := parseCrontab(strings.Fields(starred), o); err == nil {
		choices = append(choices, choice(s, "write "+starred))
	}
	return choices
}

var (
	rateForm  = lazyRegexp(`(?i)^(\d+)\s*(minute|hour|day)s?$`)
	rateUnits = map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}
)

func readEventBridgeRate(line string, o Options) (schedule.Schedule, error) {
	if m := rateForm().FindStringSubmatch(line); m != nil {
		n, ok := parseNumber(m[1])
		unit := rateUnits[strings.ToLower(m[2])]
		if ok && n > 0 && time.Duration(n) <= math.MaxInt64/unit {
			return schedule.NewInterval(time.Duration(n)*unit, o.Settings)
		}
	}
	return nil, errors.New("want a positive whole number of minutes, hours or days, up to 292 years, as in rate(5 minutes)")
}

// readEventBridgeAt reads a date and a time on the clock of the schedule's zone.
func readEventBridgeAt(line string, o Options) (schedule.Schedule, error) {
	shown, err := time.Parse("2006-01-02T15:04:05", normalTimestamp(line))
	if err != nil {
		return nil, fmt.Errorf("%w; want at(2030-01-02T15:04:05), or a time with its offset and without at(…)", err)
	}
	return newOnce(zone.FirstShowing(o.Zone, shown.Unix(), shown.Nanosecond()), o)
}
