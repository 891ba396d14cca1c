//go:build unix

package main

import (
	"os"
	"strings"
	"testing"
)

func TestHelp(t *testing.T) {
	start(t, "-h").exits(0, "loopdemo next", "loopdemo serve", "loopdemo load", "-backend", `-timers`)
	start(t, "help").exits(0, "-timers")
	start(t, "help", "load").exits(0, "Usage: loopdemo load", "-silent")
	start(t, "next", "--help").exits(0, "Usage: loopdemo next", "-tz zone")
	start(t, "serve", "-h").exits(0, "Usage: loopdemo serve", `default 7007`)
}

func TestBadCommandLines(t *testing.T) {
	for line, complaint := range map[string]string{
		"sevre":                         `unknown command "sevre"`,
		"-bogus":                        `-bogus \(see loopdemo -h\)`,
		"-timers":                       "needs an argument",
		"-timers 0":                     "from 100 to 5000000",
		"-timers 99999999999999999999":  "from 100 to 5000000",
		"-timers many":                  "whole number",
		"-backend kqueue":               "kqueue.*wheel",
		"-timers 100 serve":             `unexpected argument "serve"`,
		"expiry -keys 0":                "from 10 to 2000000",
		"pace -gap 200":                 "duration with its unit",
		"pace -duration 1ms":            "from 20ms",
		"serve -port 70000":             "from 0 to 65535",
		"serve -timeout 5":              "duration with its unit",
		"serve -stats 0s":               "from 10ms",
		"load -port localhost:80":       "whole number",
		"load -silent 50":               "25%",
		"load -silent NaN":              "25%",
		"load -conns -1":                "from 1 to",
		"load -timeout 2s -duration 1s": "want 2.5s or more",
		"next":                          "needs a cron spec",
		"next 30 2 go.mod go.sum loop":  "put it in quotes",
		"next @reboot":                  "@reboot",
		"next @daily -n 0":              "from 1 to",
		"next @daily -tz Mars/Olympus":  `unknown time zone "Mars/Olympus"`,
		"next @daily -tz=":              `unknown time zone ""`,
		"next @daily -from 2027-02-30":  "not a time",
	} {
		t.Run(line, func(t *testing.T) {
			if c := start(t, strings.Fields(line)...).exits(2, complaint); c.stdout.String() != "" {
				t.Errorf("printed %q as well as the error", c.stdout.String())
			}
		})
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	start(t, "-timers", "1,000", "-backend", "Wheel").exits(0,
		"on the wheel backend", "Holding 1,000 timers",
		`start a timer +\d+ ns +\d+ ns`, `heap for each +\d+ B +\d+ B`,
		"Lateness of 500 of them", `█`, `least +\d\S*s +\d\S*s`,
		"Pacing: 1,250 UDP packets", "Mass expiry: 200 keys",
		`interval +ran`, `cron +ran`, `slow +skipped`)
}

func TestExpiryAndPace(t *testing.T) {
	t.Parallel()
	const twoTimes = ` +\d\S*s +\d\S*s\n`
	start(t, "Expiry", "-keys", "2,000").exits(0, "2,000 keys", `(?s)(expiring 25% 50% 75% 100%\n.*){2}`,
		"slowest request"+twoTimes, "until all had expired"+twoTimes, `memory taken +[\d.]+ MB +[\d.]+ MB`)
	start(t, "pace", "-gap", "500 us", "-duration", "50ms").exits(0, "100 UDP packets", `(?s)(sending 25% 50% 75% 100%\n.*){2}`,
		"median lateness"+twoTimes, `a whole gap late +[\d.]+% +[\d.]+%`)

	for phase, args := range map[string][]string{"setting": {"expiry"}, "sending": {"pace", "-duration", "1m"}} {
		c := start(t, args...)
		c.await(phase)
		c.signal(os.Interrupt).exits(0, "Interrupted.\n$")
	}
}

func TestDemoEndsOnInterrupt(t *testing.T) {
	for _, phase := range []string{"Holding", "interval +ran"} {
		c := start(t, "-timers", "1000")
		c.await(phase)
		c.signal(os.Interrupt).exits(0, "Interrupted.\n$")
	}
}

func TestFindZone(t *testing.T) {
	for typed, want := range map[string]string{
		"local":                          "Local",
		"tokyo":                          "Asia/Tokyo",
		"us/eastern":                     "US/Eastern",
		"etc/gmt+5":                      "Etc/GMT+5",
		"dar es salaam":                  "Africa/Dar_es_Salaam",
		"america/argentina/buenos aires": "America/Argentina/Buenos_Aires",
		"Antarctica/McMurdo":             "Antarctica/McMurdo",
	} {
		// A file system that ignores case finds a zone under the name as typed.
		if zone, err := findZone(typed); err != nil || !strings.EqualFold(zone.String(), want) {
			t.Errorf("findZone(%q) = %v, %v; want %s", typed, zone, err, want)
		}
	}
}
