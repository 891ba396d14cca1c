package trigger_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestDescribe(t *testing.T) {
	daily, start := cron("@daily"), trigger.Start(future)
	window := func(w trigger.Window) trigger.Trigger { return must(trigger.Except(cron("@hourly"), w, utc)) }
	const hourly = "at minute 0 of every hour, UTC"
	for want, tr := range map[string]trigger.Trigger{
		"at 09:30 on Monday to Friday, Europe/Berlin":                           cron("TZ=Europe/Berlin 30 9 * * mon-fri"),
		"at 09:00 and 17:00 every day, local time":                              cron("TZ=Local 0 9,17 * * *"),
		"at 09:00:05 on Saturday and Sunday, UTC+05:30":                         cron("TZ=+05:30 5 0 9 * * 0,6"),
		"at 00:00 on Sunday to Thursday, UTC":                                   cron("0 0 * * 0-4"),
		"at 00:00 every day, UTC":                                               cron("0 0 13 * 0-6"),
		"every second, UTC":                                                     cron("* * * * * *"),
		"every minute of hour 9, UTC":                                           cron("* 9 * * *"),
		"every 5 minutes of hours 9 to 17 on Monday, UTC":                       cron("*/5 9-17 * * 1"),
		"every 15 seconds of minutes 1 and 2 of every hour, UTC":                cron("*/15 1,2 * * * *"),
		"at second 5 of every minute, UTC":                                      cron("5 * * * * *"),
		"at minutes 0 to 56 in steps of 7 of every hour, UTC":                   cron("*/7 * * * *"),
		"at minute 0 of hours 0 to 22 in steps of 2, UTC":                       cron("0 */2 * * *"),
		"at 00:00 on day 13 of the month and also on Friday, UTC":               cron("0 0 13 * fri"),
		"at 00:00 on days 1 to 7 of the month if that is Monday or Friday, UTC": parse("spring(0 0 0 1-7 * mon,fri)"),
		"at 00:00 on the second Friday and the last Sunday of the month, UTC":   cron("0 0 * * 5#2,0L"),
		"at 00:00 on the weekday nearest day 15, 2 days before the last day and the weekday nearest the last day of the month, UTC": cron("0 0 15W,L-2,LW * *"),
		"at 12:00 on the last day of the month in January to March and July in 2130 to 2132, UTC":                                   parse("cron(0 12 L 1-3,7 ? 2130-2132)"),
		"at 00:00 on Monday in ISO weeks 1 and 53, UTC":                                                                             must(trigger.Calendar(trigger.Fields{Week: "1,53", DayOfWeek: "0"}, utc)),
		`never, as no date matches month="2" day="30"`:                                                                              must(trigger.Calendar(trigger.Fields{Month: "2", Day: "30"})),
		"every second from 2120-01-01 00:00, UTC":                                                                                   every(time.Second, future.Add(250*time.Millisecond)),
		"every 100ms from 2120-01-01 00:00:00.25, UTC":                                                                              every(100*time.Millisecond, future.Add(250*time.Millisecond)),
		"every day from 2120-01-01 00:00, UTC":                                                                                      parse("@every 1d", trigger.Start(future.Add(250*time.Millisecond))),
		"once at 2120-01-01 00:00:01, UTC":                                                                                          trigger.At(future.Add(1500 * time.Millisecond)),
		"once at 2120-01-01 00:00:29, UTC":                                                                                          trigger.At(future.Add(29_118_280_738)),
		"every hour from 2120-01-01 09:00 until 2120-01-01 10:00, Asia/Tokyo":                                                       cron("TZ=Asia/Tokyo @every 1h", start, trigger.End(future.Add(time.Hour))),
		"every 1 minute 30 seconds from 2120-01-01 00:00, UTC":                                                                      every(90*time.Second, future),
		"every 2 weeks from 2120-01-01 00:00, UTC":                                                                                  parse("@every 14d", start),
		"every 1 year 2 months 3 days from 2120-01-01 00:00, UTC":                                                                   must(trigger.EveryDate(0, 14, 3, utc, start)),
		"(at 00:00 every day, UTC) or (" + hourly + ")":                                                                             must(trigger.Or(daily, cron("@hourly"))),
		"whenever these coincide: (at 00:00 every day, UTC) and (" + hourly + ")":                                                   must(trigger.And(daily, cron("@hourly"))),
		hourly + "; moved by up to 500ms either way":                                                                                must(trigger.Jitter(cron("@hourly"), time.Second/2)),
		"once at 2120-01-01 00:00, UTC; delayed by up to 1 hour":                                                                    must(trigger.Jitter(trigger.At(future), time.Hour, trigger.LaterOnly())),
		hourly + "; only from 09:00 to 24:00 on Monday to Friday, UTC":                                                              must(trigger.During(cron("@hourly"), trigger.Window{From: "9:00", DayOfWeek: "0-4"}, utc)),
		hourly + "; except from 22:00 to 06:00, UTC":                                                                                window(trigger.Window{From: "22:00", To: "06:00"}),
		hourly + "; except on 2120-01-01 and 2120-12-25, UTC":                                                                       window(trigger.Window{Dates: []string{"2120-12-25", "2120-01-01"}}),
		hourly + "; except on no date, UTC":                                                                                         window(trigger.Window{Dates: []string{}}),
	} {
		for _, tr := range []trigger.Trigger{tr, roundTrip(t, tr)} {
			if got := trigger.Describe(tr); got != want {
				t.Errorf("%v:\n got %s\nwant %s", tr, got, want)
			}
		}
	}
	got := []string{trigger.Describe(nil), trigger.Describe(trigger.Spec{}), trigger.Describe(nextFunc(daily.Next))}
	if !slices.Equal(got, []string{"never", "never", "trigger_test.nextFunc"}) {
		t.Errorf("got %q", got)
	}
}
