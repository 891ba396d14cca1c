package trigger

import (
	"time"

	"github.com/tickloop/tickloop/trigger/internal/dialect"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
)

// Parse returns the trigger for a schedule as one of these tools writes it:
//
//	30 9 * * mon-fri               what [Cron] reads, if all tools agree on it
//	H/15 H(0-7) * * *              the same with Jenkins's H; needs [Hash]
//	crontab(0 3 */2 * 5)           Debian's cron, as [Cron] reads it
//	kubernetes(0 3 */2 * 5)        a CronJob, or robfig/cron's standard parser
//	robfig(0 0 3 */2 * 5)          robfig/cron with seconds
//	jenkins(0 9 1-7 * 6)           Jenkins: both day fields must match
//	cron(0 12 ? * 2 *)             AWS EventBridge: no seconds, a year, 1 is Sunday
//	rate(5 minutes)                the same, as [Every]
//	at(2030-01-02T15:04:05)        the same, as [At]
//	quartz(0 15 10 ? * 2-6)        Quartz: an optional year, 1 is Sunday
//	spring(0 0 0 1-7 * MON)        Spring: both day fields must match
//	OnCalendar=Mon..Fri 09:30 UTC  systemd
//	@every 2d, @every 1w           [EveryDate]
//	2030-01-02T15:04:05Z           [At]
//
// Parse never guesses. If text names no tool, and two tools would read it
// differently, the error gives each reading and how to ask for it.
//
// The zone is that of a CRON_TZ= or TZ= prefix, or else of [In]. As in Jenkins,
// the text may have comment lines that begin with #, and a schedule on each of
// several lines, which makes an [Or]. Daylight saving is treated as by Cron,
// except that in the other dialects an hour field with all 24 hours counts as *.
//
// The details of each dialect:
//
//   - EventBridge and Quartz: exactly one day field is ?, years are 1970-2199, and
//     a bare L as the weekday is Saturday. A step after a name, as in MON-FRI/2, is
//     an error in quartz(…), because Quartz ignores it.
//   - rate(1 day) is 24 elapsed hours, and first fires one period from now.
//     EventBridge Scheduler also fires at once.
//   - Spring: the week runs from 1 to 7, as in Spring 5.3 and later. So */2 is
//     Monday, Wednesday, Friday and Sunday, SUN/2 is Sunday, and SUN-SUN is every day.
//   - Jenkins: @daily and the other macros are picked as H is, but only within jenkins(…).
//   - systemd: .., /, ~, two-digit years and @ with Unix seconds are read.
//     Fractions of a second are an error.
//
// A schedule that no date matches is an error. One whose years have passed is
// valid and has no next time.
func Parse(text string, opts ...Option) (Trigger, error) {
	return withOptions(opts, func(o dialect.Options) (schedule.Schedule, error) { return dialect.Parse(text, o) })
}

// Cron returns a trigger for the schedule part of a crontab line:
//
//	[CRON_TZ=zone] [second] minute hour day-of-month month day-of-week
//
// It reads what Debian's cron reads, with the same meaning. 0 and 7 are Sunday.
// A day matches if either day field does, unless one of them begins with * or ?;
// then both must. Each field is a list of these items:
//
//	5, 9-17        a value, a range
//	*, ?           every value
//	22-2, fri-mon  a range that wraps
//	*/15, 9-17/2   every 15th value from the lowest; every second value of a range
//	*/90           only the lowest, since a step never carries into the next field
//	5/20           from 5 to the field's end (Saturday, for weekdays) in steps of 20
//	L, L-2         the last day of the month; two days before it
//	15W, LW, L-2W  the Monday to Friday nearest that day within the month, if it has the day
//	5L, fri#2      the last Friday of the month; the second
//
// Names may be written in full or cut to three letters or more. Letter case
// matters only in IANA zone names. Spaces may follow a comma, or stand on both
// sides of a sign. A CRON_TZ= or TZ= prefix takes a name or an offset such as
// +05:30, and overrides [In]. The macros are @yearly, @annually, @monthly,
// @weekly, @daily, @midnight, @hourly, and "@every 90s", which is [Every].
//
// If daylight saving skips a fixed time, the trigger fires once, right after
// the gap. If it repeats one, the trigger fires in the first pass only. When
// the hour or minute field begins with *, it fires whenever the clock shows a
// match.
//
// A spec that can never fire, such as "0 0 30 2 *", is an error. So are @reboot,
// "@every 1M", which is not a month, and AWS EventBridge's "0 12 * * ? *", which
// [Parse] reads as cron(0 12 * * ? *).
func Cron(spec string, opts ...Option) (Trigger, error) {
	return withOptions(opts, func(o dialect.Options) (schedule.Schedule, error) { return dialect.Cron(spec, o) })
}

// Calendar returns a trigger that fires when all the fields match, as
// APScheduler's cron trigger does. Daylight saving is treated as by [Cron],
// once the empty fields are filled in.
//
// It is an error if no field is set. A calendar that lies wholly in the past,
// or that no date matches, is valid and has no next time.
func Calendar(f Fields, opts ...Option) (Trigger, error) {
	return withOptions(opts, func(o dialect.Options) (schedule.Schedule, error) {
		return dialect.Fields(f.text(), o.Settings, new(int))
	})
}

// At returns a trigger that fires once. The zero time means now.
func At(when time.Time) Trigger {
	s := &schedule.Once{When: when.Round(0)}
	if when.IsZero() {
		s.When, s.Origin = schedule.Now(), schedule.Defaulted
	}
	return Must(build(s, nil))
}

// Every returns a trigger that fires at [Start] and then every d, exactly:
// daylight saving does not move it. Start defaults to d from now. A d of zero
// or less is an error.
func Every(d time.Duration, opts ...Option) (Trigger, error) {
	return withOptions(opts, func(o dialect.Options) (schedule.Schedule, error) { return schedule.NewInterval(d, o.Settings) })
}

// EveryDate returns a trigger that fires at [Start], and then in steps of the
// calendar, at Start's time of day on the clock of [In]. Start defaults to one
// step from now. No amount may be negative, and one must be positive.
//
// Each step is counted from Start: first the years and months, then the days.
// A month that lacks the day is skipped, so monthly from 31 January goes on to
// 31 March. A time that daylight saving skips fires right after the gap, and one
// that it repeats fires in the first pass.
func EveryDate(years, months, days int, opts ...Option) (Trigger, error) {
	return withOptions(opts, func(o dialect.Options) (schedule.Schedule, error) {
		return schedule.NewDateInterval(years, months, days, o.Settings)
	})
}
