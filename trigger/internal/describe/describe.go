// Package describe puts a schedule into words: English for people, and a
// compact notation for logs.
package describe

import (
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

// maxDatesShown is the most dates of a window that are written out.
const maxDatesShown = 10

// English says when s fires, as in "at 09:30 on Monday to Friday, Europe/Berlin".
func English(s schedule.Schedule) string {
	inParentheses := func(m schedule.Schedule) string { return "(" + English(m) + ")" }
	switch s := s.(type) {
	case *schedule.Once:
		return "once at " + instant(s.When, time.UTC) + ", UTC"
	case *schedule.Interval:
		if s.Period < time.Second {
			return every(duration(s.Period)) + bounds(s.Settings, exactInstant) + zoneName(s.Zone)
		}
		return every(duration(s.Period)) + settings(s.Settings)
	case *schedule.DateInterval:
		if s.Start.IsZero() {
			return every(dateStep(s)) + " after " + instant(s.Base, s.Zone) + settings(s.Settings)
		}
		return every(dateStep(s)) + settings(s.Settings)
	case *schedule.Calendar:
		if s.NoDate && s.Fields != nil {
			return "never, as no date matches " + fields(s.Fields)
		}
		return pattern(&s.Pattern) + settings(s.Settings)
	case *schedule.And:
		return "whenever these coincide: " + joinMembers(s.Members, " and ", inParentheses)
	case *schedule.Or:
		return joinMembers(s.Members, " or ", inParentheses)
	case *schedule.Filter:
		if s.KeepInside {
			return English(s.Member) + "; only" + openingHours(&s.Hours) + settings(s.Settings)
		}
		return English(s.Member) + "; except" + openingHours(&s.Hours) + settings(s.Settings)
	case *schedule.Jitter:
		return English(s.Member) + jitter(s)
	}
	return Compact(s)
}

func dateStep(v *schedule.DateInterval) string {
	parts := appendCount(nil, v.Months/12, "year")
	parts = appendCount(parts, v.Months%12, "month")
	if v.Days%7 == 0 {
		parts = appendCount(parts, v.Days/7, "week")
	} else {
		parts = appendCount(parts, v.Days, "day")
	}
	return strings.Join(parts, " ")
}

func jitter(j *schedule.Jitter) string {
	switch {
	case j.Reach == 0:
		return ""
	case j.LaterOnly:
		return "; delayed by up to " + duration(j.Reach)
	}
	return "; moved by up to " + duration(j.Reach) + " either way"
}

func openingHours(h *calendar.OpeningHours) (text string) {
	closes := h.Opens + h.Length
	if closes > calendar.SecondsPerDay {
		closes -= calendar.SecondsPerDay
	}
	if h.Length != calendar.SecondsPerDay {
		text = " from " + clock(int(h.Opens)) + " to " + clock(int(closes))
	}
	switch {
	case h.Dates != nil && len(h.Dates) == 0:
		return text + " on no date"
	case h.Dates != nil: // the weekdays add nothing, since all the dates are on them
		var dates []string
		for _, date := range h.Dates[:min(len(h.Dates), maxDatesShown)] {
			dates = append(dates, calendar.Midnight(date).Format(time.DateOnly))
		}
		return text + " on " + list("and", appendCount(dates, len(h.Dates)-len(dates), "more date"))
	case h.Weekdays != calendar.AllWeekdays:
		return text + " on " + list("and", weekdays(h.Weekdays))
	case text == "":
		return " at any time"
	}
	return text
}

func settings(s schedule.Settings) string { return bounds(s, instant) + zoneName(s.Zone) }

func bounds(s schedule.Settings, format func(time.Time, *time.Location) string) (text string) {
	if !s.Start.IsZero() {
		text = " from " + format(s.Start, s.Zone)
	}
	if !s.End.IsZero() {
		text += " until " + format(s.End, s.Zone)
	}
	return text
}

func zoneName(loc *time.Location) string {
	name := zone.Name(loc)
	switch {
	case name == "Local":
		name = "local time"
	case strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-"):
		name = "UTC" + name
	}
	return ", " + name
}
