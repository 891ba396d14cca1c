// Package dialect reads the text of a schedule as each tool writes it, and
// returns a schedule.Schedule. No other package knows any tool's syntax.
//
// To add a dialect, write its reader in a file of its own, and list it in dialects.
package dialect

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/search"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// A dialect is one tool's way to write a schedule.
type dialect struct {
	open, close string // the text around the schedule that names the dialect

	// read parses one line that has no zone prefix. It need not check that the result ever fires.
	read func(line string, o Options) (schedule.Schedule, error)

	// mayOwn reports whether text that names no dialect may have been written
	// for this one. Such text is refused if this dialect reads it differently
	// from crontab.
	mayOwn func(text string) bool
}

// crontab is also the dialect of text that names none.
var crontab = &dialect{"crontab(", ")", readCrontab, always}

var dialects = []*dialect{
	crontab,
	{"kubernetes(", ")", readKubernetes, always},
	{"jenkins(", ")", readJenkins, looksLikeJenkins},
	{"quartz(", ")", readQuartz, always},
	{"spring(", ")", readSpring, always},
	{"robfig(", ")", readRobfigWithSeconds, always},
	{"cron(", ")", readEventBridgeCron, always},
	{"rate(", ")", readEventBridgeRate, never},
	{"at(", ")", readEventBridgeAt, never},
	{"OnCalendar=", "", readSystemd, never},
}

func always(string) bool { return true }
func never(string) bool  { return false }

// Options are what a reader needs beside the text.
type Options struct {
	schedule.Settings
	HasKey bool   // a key was given for H
	Key    uint64 // from HashKey

	zoneNamed bool // the text has named its zone
}

// Parse reads a schedule in any dialect.
func Parse(text string, o Options) (schedule.Schedule, error) {
	return readTyped("schedule", text, o, readAny, explain)
}

// Cron reads one crontab line.
func Cron(text string, o Options) (schedule.Schedule, error) {
	return readTyped("cron spec", text, o, readCronOnly, explainCron)
}

// A reader turns the whole of a text into a schedule that can fire.
type reader func(text string, o Options) (schedule.Schedule, error)

// readTyped reads text that a person wrote, and explains a failure.
func readTyped(kind, text string, o Options, read reader, explain explainer) (schedule.Schedule, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("%s: %w", kind, errTooLong)
	}
	clean := tidy(text)
	s, err := read(clean, o)
	if err != nil {
		return nil, fmt.Errorf("%s %q: %w", kind, text, explain(clean, o, read, err))
	}
	return s, nil
}

func readAny(text string, o Options) (schedule.Schedule, error) {
	rest, o, err := o.cutZone(text, zone.Load)
	if err != nil {
		return nil, err
	}
	if d, body := cutName(rest); d != nil {
		body, closed := strings.CutSuffix(body, d.close)
		if !closed {
			return nil, fmt.Errorf("want a %s at the end, to close %s", d.close, d.open)
		}
		return d.readChecked(body, o)
	}
	if timestampLike().MatchString(rest) {
		return readTimestamp(rest, o)
	}
	return readBare(text, rest, o)
}

var leadingName = lazyRegexp(`^([a-zA-Z]+)\s*([(=])`)

// cutName returns the dialect that text begins by naming, and the text after
// the name. It returns nil and the whole text if there is none.
func cutName(text string) (*dialect, string) {
	if m := leadingName().FindStringSubmatch(text); m != nil {
		for _, d := range dialects {
			if strings.EqualFold(m[1]+m[2], d.open) {
				return d, text[len(m[0]):]
			}
		}
	}
	return nil, text
}

// form returns the text that asks for this dialect's reading of body.
func (d *dialect) form(body string) string { return d.open + body + d.close }

func (d *dialect) readChecked(body string, o Options) (schedule.Schedule, error) {
	s, err := d.readLines(body, o)
	if err != nil {
		return nil, err
	}
	return s, checkFires(s, new(int))
}

// newCalendar returns the schedule for a pattern from any dialect but crontab.
// Unlike crontab, these treat an hour field that covers the whole day as *.
func newCalendar(p calendar.Pattern, o Options) *schedule.Calendar {
	p.FixedTime = p.FixedTime && p.Hours != calendar.AllHours
	p.Years = calendar.RunsOf(p.ListYears()) // equal years get equal runs
	return &schedule.Calendar{Pattern: p, Settings: o.Settings}
}

// checkFires refuses a calendar that can never fire. One whose years have
// merely passed is valid. It deducts its work from steps.
func checkFires(s schedule.Schedule, steps *int) error {
	for _, line := range schedule.Members(s) {
		if err := checkFires(line, steps); err != nil {
			return err
		}
	}
	c, ok := s.(*schedule.Calendar)
	if !ok {
		return nil
	}
	anyYear := c.Pattern
	anyYear.Years = nil
	switch {
	case search.FiresAgain(&anyYear, c.Zone, steps):
	case search.HasDate(&anyYear, steps):
		return fmt.Errorf("it can never fire: daylight saving in %s skips all its times; want another time of day", zone.Name(c.Zone))
	default:
		return errors.New("it can never fire: no date matches its day-of-month, month and day-of-week fields; want a date that exists")
	}
	if len(c.Years) > 0 && !search.HasDate(&c.Pattern, steps) {
		return errors.New("it can never fire: no date in its years matches its other fields; want other years")
	}
	return nil
}

var timestampLike = lazyRegexp(`^\d{4}-\d\d-\d\d([Tt\s]+\d\d:.*)?$`)

// readTimestamp reads RFC 3339.
func readTimestamp(text string, o Options) (schedule.Schedule, error) {
	when, err := time.Parse(time.RFC3339, normalTimestamp(text))
	if err != nil {
		return nil, fmt.Errorf("%w; want 2030-01-02T15:04:05Z or 2030-01-02T15:04:05+01:00, or at(2030-01-02T15:04:05) for the schedule's zone", err)
	}
	return newOnce(when, o)
}

func normalTimestamp(text string) string {
	return strings.ToUpper(strings.Replace(singleSpaced(text), " ", "T", 1))
}

func newOnce(when time.Time, o Options) (schedule.Schedule, error) {
	if !o.Contains(when) {
		return nil, errors.New("it can never fire: the time lies outside Start and End, or the years 1 to 9999; want one within them")
	}
	return &schedule.Once{When: when.In(o.Zone)}, nil
}
