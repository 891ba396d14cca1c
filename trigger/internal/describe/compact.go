package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// Compact writes s for a log, as in: cron "30 9 * * mon-fri" in Europe/Berlin.
func Compact(s schedule.Schedule) string {
	switch s := s.(type) {
	case *schedule.Once:
		return "at " + schedule.FormatTime(s.When)
	case *schedule.Interval:
		return "every " + s.Period.String() + compactBounds(s.Bounds)
	case *schedule.DateInterval:
		if s.Start.IsZero() {
			return "every " + dateStep(s) + " after " + schedule.FormatTime(s.Base) + compactSettings(s.Settings)
		}
		return "every " + dateStep(s) + compactSettings(s.Settings)
	case *schedule.Calendar:
		return compactCalendar(s) + compactSettings(s.Settings)
	case *schedule.And:
		return "and(" + joinMembers(s.Members, ", ", Compact) + ")"
	case *schedule.Or:
		return "or(" + joinMembers(s.Members, ", ", Compact) + ")"
	case *schedule.Filter:
		name := "except"
		if s.KeepInside {
			name = "during"
		}
		return name + "(" + Compact(s.Member) + ", " + compactWindow(s.Window) + compactSettings(s.Settings) + ")"
	case *schedule.Jitter:
		sign := "±"
		if s.LaterOnly {
			sign = "+"
		}
		return "jitter(" + Compact(s.Member) + ", " + sign + s.Reach.String() + ")"
	case *schedule.Custom:
		if stringer, ok := s.Trigger.(fmt.Stringer); ok {
			return fmt.Sprint(stringer) // which recovers if String panics
		}
		return fmt.Sprintf("%T", s.Trigger)
	}
	panic(fmt.Sprintf("describe: unknown schedule %T", s))
}

func compactCalendar(c *schedule.Calendar) string {
	switch {
	case c.Crontab != "":
		return fmt.Sprintf("cron %q", c.Crontab)
	case c.Fields != nil:
		return "calendar " + fields(c.Fields)
	}
	return fmt.Sprintf("calendar %q", pattern(&c.Pattern))
}

func fields(f *schedule.Fields) string {
	var parts []string
	for i, text := range f.List() {
		if *text != "" {
			parts = append(parts, fmt.Sprintf("%s=%q", schedule.FieldNames[i], *text))
		}
	}
	return strings.Join(parts, " ")
}

func compactWindow(w schedule.Window) string {
	text := cmp.Or(w.From, "00:00") + "-" + cmp.Or(w.To, "24:00") + " " + w.DayOfWeek
	if w.Dates != nil {
		shown := slices.Clone(w.Dates[:min(len(w.Dates), maxDatesShown)])
		text += " " + fmt.Sprint(appendCount(shown, len(w.Dates)-len(shown), "more date"))
	}
	return strings.Join(strings.Fields(text), " ")
}

func compactSettings(s schedule.Settings) string {
	return " in " + zone.Name(s.Zone) + compactBounds(s.Bounds)
}

func compactBounds(b schedule.Bounds) (text string) {
	if !b.Start.IsZero() {
		text = " from " + schedule.FormatTime(b.Start)
	}
	if !b.End.IsZero() {
		text += " until " + schedule.FormatTime(b.End)
	}
	return text
}
