package describe

import (
	"fmt"
	"strings"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// clock writes seconds since midnight as 09:30 or 09:30:15.
func clock(seconds int) string {
	text := fmt.Sprintf("%02d:%02d", seconds/3600, seconds/60%60)
	if seconds%60 != 0 {
		text += fmt.Sprintf(":%02d", seconds%60)
	}
	return text
}

// instant writes t on the clock of loc. It leaves out a fraction of a second,
// which mostly comes from reading the clock and means nothing to a person.
func instant(t time.Time, loc *time.Location) string {
	return exactInstant(t.Truncate(time.Second), loc)
}

func exactInstant(t time.Time, loc *time.Location) string {
	return strings.TrimSuffix(t.In(loc).Format("2006-01-02 15:04:05.999999999"), ":00")
}

// duration writes 48 hours and not 2 days, which would suggest the calendar's days.
func duration(d time.Duration) string {
	if d%time.Second != 0 {
		return d.String()
	}
	parts := appendCount(nil, int(d/time.Hour), "hour")
	parts = appendCount(parts, int(d/time.Minute%60), "minute")
	parts = appendCount(parts, int(d/time.Second%60), "second")
	return strings.Join(parts, " ")
}

// count writes "1 hour" or "2 hours".
func count(n int, unit string) string {
	if n == 1 {
		return "1 " + unit
	}
	return fmt.Sprint(n, " ", unit, "s")
}

// appendCount appends the count, unless n is 0.
func appendCount(parts []string, n int, unit string) []string {
	if n == 0 {
		return parts
	}
	return append(parts, count(n, unit))
}

// every writes "every 2 hours", but "every hour" for "1 hour".
func every(amount string) string {
	if unit, ok := strings.CutPrefix(amount, "1 "); ok && !strings.Contains(unit, " ") {
		return "every " + unit
	}
	return "every " + amount
}

// list writes "a, b and c".
func list(conjunction string, items []string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

// joinMembers joins the texts of members, and cuts the list short at 16 KiB. A
// small tree can list one long member thousands of times.
func joinMembers(members []schedule.Schedule, separator string, text func(schedule.Schedule) string) string {
	const enough = 16 << 10
	var parts []string
	size := 0
	for _, m := range members {
		if size >= enough {
			break
		}
		part := text(m)
		parts = append(parts, part)
		size += len(part)
	}
	return strings.Join(appendCount(parts, len(members)-len(parts), "more trigger"), separator)
}
