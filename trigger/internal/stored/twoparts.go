package stored

import (
	"strings"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// twoPartsMark begins the spec of a pattern that was stored in two parts. It tells
// them from a user's And, in which a spec is always stored without its prefix.
const twoPartsMark = "CRON_TZ="

// joinParts returns the one calendar that the members of an "and" stand for, or nil.
//
// Before version 3, a pattern that fitted neither a cron spec nor named fields,
// such as "L-2" in certain years, was stored as an "and" of both. The spec has
// the day of the month. The fields have the years and the weekdays. Left apart,
// the two would not be the same schedule as the text that they came from, and
// could fire once too often where daylight saving skips to midnight.
func joinParts(nodes []node, members []schedule.Schedule) *schedule.Calendar {
	if len(members) != 2 || nodes[0].Cron == nil || nodes[1].Calendar == nil || !strings.HasPrefix(nodes[0].Cron.Spec, twoPartsMark) {
		return nil
	}
	cron, ok := members[0].(*schedule.Calendar)
	if !ok {
		return nil
	}
	named := members[1].(*schedule.Calendar)
	weekdays := named.DayOfWeek
	switch {
	case cron.EitherDay || !cron.DayOfWeek.IsEveryDay() || named.NoDate || named.Weeks != 0:
		return nil
	case !schedule.SameSettings(cron.Settings, named.Settings) || !sameClockAndMonths(&cron.Pattern, &named.Pattern):
		return nil
	case weekdays.IsEveryDay():
		weekdays = named.DayOfMonth // where named fields keep "2nd fri"
	case !named.DayOfMonth.IsEveryDay():
		return nil
	}
	joined := &schedule.Calendar{Pattern: cron.Pattern, Settings: cron.Settings}
	joined.DayOfWeek, joined.Years = weekdays, named.Years
	years := joined.ListYears()
	if len(years) > maxYears {
		return nil
	}
	joined.Years = calendar.RunsOf(years)
	return joined
}

func sameClockAndMonths(p, q *calendar.Pattern) bool {
	return p.Seconds == q.Seconds && p.Minutes == q.Minutes && p.Hours == q.Hours && p.Months == q.Months && p.FixedTime == q.FixedTime
}
