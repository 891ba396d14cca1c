package trigger_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// onMachineIn runs f with another local zone.
func onMachineIn(loc *time.Location, f func()) {
	defer func(own *time.Location) { time.Local = own }(time.Local)
	time.Local = loc
	f()
}

func TestFixZoneKeepsTheZoneOfTheFirstMachine(t *testing.T) {
	nineDaily := func(opts ...trigger.Option) trigger.Trigger { return must(trigger.Cron("0 9 * * *", opts...)) }
	for name, build := range map[string]func(...trigger.Option) trigger.Trigger{
		"cron":    nineDaily,
		"dialect": func(opts ...trigger.Option) trigger.Trigger { return must(trigger.Parse("OnCalendar=09:00", opts...)) },
		"dates": func(opts ...trigger.Option) trigger.Trigger {
			return must(trigger.EveryDate(0, 1, 0, append(opts, trigger.Start(future))...))
		},
		"nested": func(opts ...trigger.Option) trigger.Trigger {
			either := must(trigger.Or(nineDaily(opts...), cron("30 * * * *")))
			mornings := must(trigger.During(either, trigger.Window{From: "09:00", To: "10:00"}, opts...))
			return must(trigger.Jitter(mornings, time.Second, trigger.Seed(1)))
		},
	} {
		var stored trigger.Trigger
		onMachineIn(zone("America/New_York"), func() { stored = roundTrip(t, must(trigger.FixZone(build(), nil))) })
		onMachineIn(zone("Asia/Tokyo"), func() {
			want := take(build(trigger.In(zone("America/New_York"))), future, 12)
			checkTimes(t, stored, future, 12, want)
			again := must(trigger.FixZone(build(), stored))
			checkTimes(t, again, future, 12, want)
			if !trigger.Same(again, stored) {
				t.Errorf("%s: %v is not the same as %v", name, again, stored)
			}
			if moved := must(trigger.FixZone(build(utc), stored)); trigger.Same(moved, stored) {
				t.Errorf("%s: a zone that was given gave way to the stored one", name)
			}
			other := must(trigger.FixZone(must(trigger.Cron("0 10 * * *")), stored))
			checkTimes(t, roundTrip(t, other), future, 1, times("2120-01-01T10:00:00+09:00"))
		})
	}
}

func TestFixZoneNamesALocalZoneThatHasNoName(t *testing.T) {
	// A zone file with no transitions, and central Europe's rule at its end.
	header := "TZif2" + string(make([]byte, 34)) + "\x01\x00\x00\x00\x02" + "\x00\x00\x0e\x10\x00\x00X\x00"
	copied, err := time.LoadLocationFromTZData("Local", []byte(header+header+"\nCET-1CEST,M3.5.0,M10.5.0/3\n"))
	if err != nil {
		t.Fatal(err)
	}
	for want, local := range map[string]*time.Location{
		`"Europe/`: copied, `"+05:45"`: time.FixedZone("Local", 20700), `"UTC"`: time.FixedZone("Local", 0),
	} {
		onMachineIn(local, func() {
			data, err := trigger.Marshal(must(trigger.FixZone(must(trigger.Cron("@daily")), nil)))
			if err != nil || !bytes.Contains(data, []byte(want)) {
				t.Errorf("got %s, %v; want the zone %s", data, err, want)
			}
		})
	}
}
