//go:build unix

package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestNext(t *testing.T) {
	const acrossTheGap = "at 02:30 every day, America/New_York\n" +
		"Sat 2027-03-13 02:30:00 -05:00 EST   in 2h 30m\n" +
		"Sun 2027-03-14 03:00:00 -04:00 EDT   in 1d 02h 00m\n" +
		"Mon 2027-03-15 02:30:00 -04:00 EDT   in 2d 01h 30m\n"
	for _, test := range []struct {
		args []string
		want string
	}{
		{[]string{"30 2 * * *", "-tz", "America/New_York", "-n", "3", "-from", "2027-03-13"}, acrossTheGap},
		{[]string{"-n=3", "-tz", " new  york", "-from", "2027-3-13 00:00", " 30  2 * * * "}, acrossTheGap},
		{[]string{"-tz", "AMERICA/NEW_YORK", "30 2 * * *", "-n", "3", "-from", "2027-03-13t05:00:00z"}, acrossTheGap},
		{
			[]string{"@every 90s", "-tz", "utc", "-n", "1", "-from", "2001-01-01"},
			"every 1 minute 30 seconds from 2001-01-01 00:01:30, UTC\nMon 2001-01-01 00:01:30 +00:00 UTC   in 1m 30s\n",
		},
		{
			[]string{"CRON_TZ=Asia/Tokyo 0 9 * * *", "-tz", "+05:30", "-n", "1", "-from", "2027-01-01"},
			"at 09:00 every day, Asia/Tokyo\nFri 2027-01-01 05:30:00 +05:30 UTC+05:30   in 5h 30m\n",
		},
	} {
		if got := start(t, append([]string{"next"}, test.args...)...).exits(0).output(); got != test.want {
			t.Errorf("next %q printed\n%swant\n%s", test.args, got, test.want)
		}
	}
	start(t, "next", "* * * * *").exits(0, `^every minute, .*\n(.* in .*\n){5}$`)
	start(t, "next", "60 * * * *").exits(2, "minute.*60")
	start(t, "next", "0 0 30 2 *").exits(2, "never")
}

func TestNextTakesWhatParseDoes(t *testing.T) {
	for spec, want := range map[string]string{
		"cron(0 12 ? * 2 *)":                       "^at 12:00 on Monday, UTC\nMon 2027-01-04 12:00",
		"OnCalendar=Sat 09:30":                     "\nSat 2027-01-02 09:30",
		"kubernetes(0 3 */2 * 5)":                  "\nSun 2027-01-03 03:00",
		"jenkins(# twice\n0 9 1-7 * 6\n0 8 3 * *)": "\nSat 2027-01-02 09:00.*\nSun 2027-01-03 08:00",
		"@every 1w":                                "\nFri 2027-01-08 00:00",
		"H H H H *":                                "\nSat 2027-09-18 00:27",
		"2020-01-02T15:04:05Z":                     "^once at 2020-01-02 15:04:05, UTC\nThere is no later time",
	} {
		start(t, "next", spec, "-tz", "utc", "-from", "2027-01-01", "-key", "backup").exits(0, want)
	}
	start(t, "next", "0 12 * * ? *").exits(2, `Parse cron\(0 12`)
	start(t, "next", "30 2 * * * /usr/bin/backup").exits(2, "is a command")
}

func TestNextRefusesAsParseDoes(t *testing.T) {
	for _, spec := range []string{"0 3 */2 * 5", "0 15 10 ? * 2-6", "R5/PT30M", "cron(0 0 20 ? * * *)"} {
		_, err := trigger.Parse(spec, trigger.In(time.UTC))
		want := regexp.QuoteMeta(strings.TrimPrefix(err.Error(), "trigger: "))
		if got := start(t, "next", spec, "-tz", "utc").exits(2, want).stdout.String(); got != "" {
			t.Errorf("%s: printed %s", spec, got)
		}
	}
}
