package trigger

import (
	"fmt"
	"strings"
	"time"
)

// Describe says in English when t fires, as in
// "at 09:30 on Monday to Friday, Europe/Berlin". The words are for people, and
// may change. Very long lists are cut short. A trigger of your own is described
// by its String method, or else its type.
func Describe(t Trigger) string {
	n, err := asNode(t)
	if err != nil {
		return "never"
	}
	return n.describe()
}

func (f foreign) describe() string { return f.String() }

func (o *once) describe() string { return "once at " + describeTime(o.when, time.UTC) + ", UTC" }

func (v *interval) describe() string {
	return "every " + withoutOne(describeDuration(v.period)) + v.settings.describe()
}

func (v *dateInterval) describe() string {
	text := "every " + withoutOne(v.describeStep())
	if v.start.IsZero() {
		text += " after " + describeTime(v.base, v.loc)
	}
	return text + v.settings.describe()
}

func (v *dateInterval) describeStep() string {
	parts := appendCount(appendCount(nil, int64(v.months/12), "year"), int64(v.months%12), "month")
	if v.days%7 == 0 {
		return strings.Join(appendCount(parts, int64(v.days/7), "week"), " ")
	}
	return strings.Join(appendCount(parts, int64(v.days), "day"), " ")
}

func inParentheses(n node) string { return "(" + n.describe() + ")" }

func (u union) describe() string { return joinMembers(u, " or ", inParentheses) }

func (x intersection) describe() string {
	return "whenever these coincide: " + joinMembers(x, " and ", inParentheses)
}

func (j *jitter) describe() string {
	switch {
	case j.reach == 0:
		return j.member.describe()
	case j.laterOnly:
		return j.member.describe() + "; delayed by up to " + describeDuration(j.reach)
	}
	return j.member.describe() + "; moved by up to " + describeDuration(j.reach) + " either way"
}

func (f *filter) describe() string {
	text, h := f.member.describe()+"; except", f.hours
	if f.keepInside {
		text = f.member.describe() + "; only"
	}
	if closes := h.opens + h.length; h.opens != 0 || closes != secondsPerDay {
		text += " from " + describeClock(int(h.opens)) + " to " + describeClock(int((closes-1)%secondsPerDay+1))
	} else if h.dates == nil && h.weekdays == allWeekdays {
		text += " at any time"
	}
	switch {
	case h.dates != nil && len(h.dates) == 0:
		text += " on no date"
	case h.dates != nil: // all are on the window's weekdays
		var dates []string
		for _, date := range h.dates[:min(len(h.dates), maxDatesShown)] {
			dates = append(dates, midnight(date).Format(time.DateOnly))
		}
		text += " on " + listWith("and", appendCount(dates, int64(len(h.dates)-len(dates)), "more date"))
	case h.weekdays != allWeekdays:
		text += " on " + listWith("and", describeWeekdays(h.weekdays))
	}
	return text + f.settings.describe()
}

func (s settings) describe() (text string) {
	if !s.start.IsZero() {
		text = " from " + describeTime(s.start, s.loc)
	}
	if !s.end.IsZero() {
		text += " until " + describeTime(s.end, s.loc)
	}
	switch zone := zoneName(s.loc); {
	case zone == "Local":
		return text + ", local time"
	case strings.IndexAny(zone, "+-") == 0:
		return text + ", UTC" + zone
	default:
		return text + ", " + zone
	}
}

func describeClock(seconds int) string {
	text := fmt.Sprintf("%02d:%02d", seconds/3600, seconds/60%60)
	if seconds%60 != 0 {
		text += fmt.Sprintf(":%02d", seconds%60)
	}
	return text
}

func describeTime(t time.Time, loc *time.Location) string {
	return strings.TrimSuffix(t.In(loc).Format("2006-01-02 15:04:05.999999999"), ":00")
}

// describeDuration has no days, which would suggest the calendar's.
func describeDuration(d time.Duration) string {
	if d%time.Second != 0 {
		return d.String()
	}
	parts := appendCount(nil, int64(d/time.Hour), "hour")
	parts = appendCount(parts, int64(d/time.Minute%60), "minute")
	return strings.Join(appendCount(parts, int64(d/time.Second%60), "second"), " ")
}

// appendCount appends "1 hour" or "2 hours", and nothing for none.
func appendCount(parts []string, n int64, unit string) []string {
	switch n {
	case 0:
		return parts
	case 1:
		return append(parts, "1 "+unit)
	}
	return append(parts, fmt.Sprint(n, " ", unit, "s"))
}

// withoutOne turns "1 hour" into "hour", to follow "every".
func withoutOne(count string) string {
	if unit, ok := strings.CutPrefix(count, "1 "); ok && !strings.Contains(unit, " ") {
		return unit
	}
	return count
}

func listWith(conjunction string, items []string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}
