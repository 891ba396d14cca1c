package trigger_test

import (
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

var benchSpecs = []struct{ name, spec string }{
	{"FiveMinutes", "*/5 * * * *"},
	{"Weekdays", "30 9 * * mon-fri"},
	{"Monthly", "0 0 1 * *"},
	{"LeapDay", "0 0 29 2 *"},
}

// benchNext asks from instants spread over a year, so that the zone's cached
// offset serves only some of them.
func benchNext(b *testing.B, tr trigger.Trigger) {
	var instants [1024]time.Time
	for i := range instants {
		instants[i] = at("2027-01-01T00:00:00Z").Add(time.Duration(i) * 30_797 * time.Second)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		tr.Next(instants[i%len(instants)])
	}
}

func BenchmarkCronNext(b *testing.B) {
	for _, s := range benchSpecs {
		b.Run(s.name, func(b *testing.B) { benchNext(b, cron(s.spec, trigger.In(zone("America/New_York")))) })
	}
}

func BenchmarkCronParse(b *testing.B) {
	in := trigger.In(zone("America/New_York"))
	for _, s := range benchSpecs {
		b.Run(s.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(trigger.Cron(s.spec, in))
			}
		})
	}
}

func BenchmarkNext(b *testing.B) {
	minutely := every(time.Minute, at("2020-01-01T00:00:00Z"))
	for _, c := range []struct {
		name string
		tr   trigger.Trigger
	}{
		{"Every", minutely},
		{"Calendar", must(trigger.Calendar(trigger.Fields{Week: "*/2", DayOfWeek: "fri", Hour: "9"}, utc))},
		{"And", must(trigger.And(cron("0 0 13 * *"), cron("0 0 * * fri")))},
		{"Or", must(trigger.Or(cron("0 9 * * 1-5"), cron("0 11 * * 0,6")))},
		{"During", must(trigger.During(minutely, trigger.Window{From: "09:00", To: "17:00"}, utc))},
		{"Jitter", must(trigger.Jitter(minutely, 10*time.Second))},
	} {
		b.Run(c.name, func(b *testing.B) { benchNext(b, c.tr) })
	}
}

func BenchmarkAndRefusal(b *testing.B) {
	mondays, tuesdays := cron("* * * * mon"), cron("* * * * tue")
	for b.Loop() {
		refusal(b, "never met")(trigger.And(mondays, tuesdays))
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	tr := cron("30 9 * * mon-fri", trigger.In(zone("America/New_York")))
	for b.Loop() {
		roundTrip(b, tr)
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	triggers := []trigger.Trigger{every(time.Second, at("2020-01-01T00:00:00Z")), trigger.At(future), parse("@every 2d"), parse("quartz(0 0 9 L-2 * ? 2130)")}
	for text := range crontabEquivalents {
		triggers = append(triggers, parse(text))
	}
	triggers = append(triggers, parse("jenkins(H 9 * * 1-5\n@midnight)", trigger.Hash("job")))
	for _, s := range benchSpecs {
		triggers = append(triggers, cron(s.spec, trigger.In(zone("America/New_York"))))
	}
	for _, tr := range triggers {
		for _, after := range times("2027-03-14T06:59:00Z 2027-11-07T06:00:00Z 2100-01-01T00:00:00Z") {
			if n := testing.AllocsPerRun(10, func() { tr.Next(after) }); n != 0 {
				t.Errorf("%v after %v: %v allocations", tr, after, n)
			}
		}
	}
}
