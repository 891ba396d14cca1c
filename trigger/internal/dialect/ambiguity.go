package dialect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/describe"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// This file reads text that names no dialect, and refuses it if two tools would read it differently.

// readBare reads text that names no dialect as crontab. Body is the text after its zone.
func readBare(text, body string, o Options) (schedule.Schedule, error) {
	for _, line := range splitLines(dropComments(body)) {
		if err := checkNoComment(line, o); err != nil {
			return nil, err
		}
	}
	s, err := crontab.readLines(body, o)
	if err != nil {
		return nil, err
	}
	if err := checkOneReading(text, body, s, o); err != nil {
		return nil, err
	}
	return s, checkFires(s, new(int))
}

// An ambiguityError lists the readings of a text, and how to ask for each.
type ambiguityError []string

func (e ambiguityError) Error() string {
	if len(e) == 1 {
		return "it is not crontab: " + e[0]
	}
	return "it has more than one reading, so say which you mean: " + strings.Join(e, "; ")
}

// choice puts a reading into words, followed by the advice that leads to it.
func choice(s schedule.Schedule, advice string) string {
	return fmt.Sprintf("for %q, %s", describe.English(s), advice)
}

// A reading is what some dialects make of a text, with the forms that ask for it.
type reading struct {
	schedule schedule.Schedule
	forms    []string
}

// readingsOf returns the different readings of body in the dialects that consider picks.
func readingsOf(body string, o Options, consider func(*dialect) bool) (readings []reading) {
	for _, d := range dialects {
		if !consider(d) {
			continue
		}
		s, err := d.readLines(body, o)
		if err != nil {
			continue
		}
		form := d.form(body)
		if strings.Contains(body, "\n") {
			form = d.form("…")
		}
		i := slices.IndexFunc(readings, func(r reading) bool { return agree(r.schedule, s) })
		if i < 0 {
			readings = append(readings, reading{s, []string{form}})
		} else {
			readings[i].forms = append(readings[i].forms, form)
		}
	}
	return readings
}

func (r reading) fires() bool { return checkFires(r.schedule, new(int)) == nil }

func (r reading) String() string {
	forms := strings.Join(r.forms, " or ")
	if !r.fires() {
		return "as " + forms + " it never fires"
	}
	return choice(r.schedule, "write "+forms)
}

// agree reports whether two readings of one text name the same times of the same days.
func agree(a, b schedule.Schedule) bool {
	if lines := schedule.Members(a); lines != nil {
		return slices.EqualFunc(lines, schedule.Members(b), agree)
	}
	x, isCalendarA := a.(*schedule.Calendar)
	y, isCalendarB := b.(*schedule.Calendar)
	if !isCalendarA || !isCalendarB {
		return schedule.Same(a, b)
	}
	// Jenkins picks a time within the day for @daily, which midnight satisfies.
	isMacro := strings.HasPrefix(x.Crontab, "@")
	return isMacro || x.SameReadings(&y.Pattern)
}

// checkOneReading refuses text if another tool's reading differs from own, which is crontab's.
func checkOneReading(text, body string, own schedule.Schedule, o Options) error {
	if c, ok := own.(*schedule.Calendar); ok && len(strings.Fields(c.Crontab)) == 6 {
		// No tool has both seconds and H, so show them the line with each H resolved.
		body, o.Zone = c.Crontab, c.Zone
	}
	o.HasKey = true // Jenkins needs one for its macros
	readings := readingsOf(body, o, func(d *dialect) bool { return d.mayOwn(text) })
	if len(readings) < 2 {
		return nil
	}
	var choices ambiguityError
	for _, r := range readings {
		choices = append(choices, r.String())
	}
	return choices
}

var spacedHash = lazyRegexp(`\s+#\s*`)

// checkNoComment refuses "0 9 * * fri # 2": the second Friday, or every Friday and a comment.
func checkNoComment(line string, o Options) error {
	at := spacedHash().FindStringIndex(line)
	if at == nil {
		return nil
	}
	var choices ambiguityError
	for _, text := range []string{spacedHash().ReplaceAllString(line, "#"), line[:at[0]]} {
		s, err := readCrontab(text, o)
		if err != nil {
			return nil
		}
		choices = append(choices, choice(s, "write "+singleSpaced(text)))
	}
	return choices
}
