package trigger_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

type anchored interface {
	Anchor() time.Time
	Rewind(now time.Time) trigger.Trigger
	CountFrom(since time.Time) trigger.Trigger
}

func TestSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		build := func() []trigger.Trigger {
			hourly := must(trigger.Every(time.Hour))
			office := trigger.Window{From: "09:00", To: "17:00"}
			return []trigger.Trigger{
				trigger.At(time.Time{}), trigger.At(future), trigger.At(future.Add(1)),
				hourly, cron("@every 2h"), cron("@every 1h", trigger.Start(future)), cron("@every 1h", trigger.End(future)),
				cron("0 9 * * mon"), cron("0 9 * * tue"), cron("CRON_TZ=Asia/Tokyo 0 9 * * mon"),
				parse("@every 2d"), parse("@every 1w"), parse("@every 2d", trigger.Start(future)),
				parse("quartz(0 0 9 L-2 * ? 2130)"), parse("quartz(0 0 9 L-2 * ? 2131)"), parse("quartz(0 0 9 L-1 * ? 2130)"),
				cron("0 * * * *"), cron("0 0-23 * * *"),
				must(trigger.Jitter(hourly, time.Minute)), must(trigger.Jitter(hourly, time.Second)),
				must(trigger.Jitter(hourly, time.Minute, trigger.LaterOnly())),
				must(trigger.Or(hourly, cron("@daily"))), must(trigger.Or(hourly, cron("@weekly"))), must(trigger.Or(hourly)),
				must(trigger.And(hourly)), must(trigger.During(hourly, office)), must(trigger.Except(hourly, office)),
				must(trigger.Except(hourly, trigger.Window{From: "09:00"})),
			}
		}
		old := build()
		time.Sleep(100 * time.Hour)
		for i, b := range build() {
			for j, a := range old {
				for _, a := range []trigger.Trigger{a, roundTrip(t, a)} {
					if got := trigger.Same(a, b); got != (i == j) || got != trigger.Same(b, a) {
						t.Errorf("Same(%v, %v) = %v", a, b, got)
					}
				}
			}
		}
		seeded := func(n uint64) trigger.Trigger { return must(trigger.Jitter(old[3], time.Minute, trigger.Seed(n))) }
		if !trigger.Same(seeded(1), roundTrip(t, seeded(1))) || trigger.Same(seeded(1), seeded(2)) || trigger.Same(seeded(1), must(trigger.Jitter(old[3], time.Minute))) {
			t.Error("a seed that was given must count")
		}
		if trigger.Same(old[3], cron("@every 1h", trigger.Start(time.Now()))) {
			t.Error("a start that was given must count")
		}
		if !trigger.Same(cron("0 9 * * MON"), cron("0 0 9 * * 1")) || !trigger.Same(nil, nil) || trigger.Same(nil, old[0]) {
			t.Error("spelling and nil")
		}
	})
}

func TestDefaultsMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		build := func(first trigger.Trigger) trigger.Trigger {
			mixed := must(trigger.Or(first, cron("@every 24h"), parse("@every 2d"), cron("@every 31h", trigger.Start(time.Unix(0, 0)))))
			return must(trigger.Jitter(must(trigger.Except(mixed, trigger.Window{DayOfWeek: "wed"})), time.Hour, trigger.Seed(1)))
		}
		then, early := time.Now(), build(trigger.At(time.Time{}))
		onlyAtIsLate := build(trigger.At(then.Add(100 * time.Hour)))
		time.Sleep(100 * time.Hour)
		late := build(trigger.At(time.Time{})).(anchored)
		if got := late.Anchor(); !got.Equal(time.Now()) {
			t.Errorf("Anchor = %v", got)
		}
		from := then.Add(-2 * time.Hour)
		checkTimes(t, late.Rewind(then), from, 20, take(early, from, 20))
		checkTimes(t, late.CountFrom(then), from, 20, take(onlyAtIsLate, from, 20))
		checkTimes(t, early.(anchored).Rewind(time.Now()), from, 20, take(early, from, 20))
		if got := roundTrip(t, cron("@every 1h")).(anchored).Anchor(); !got.IsZero() {
			t.Errorf("a stored start has the anchor %v", got)
		}
	})
}

func TestOccurrenceUndoesJitter(t *testing.T) {
	hourly, odd := cron("0 * * * *"), cron("7 */3 * * *")
	inner := must(trigger.Or(must(trigger.Jitter(hourly, 3*time.Hour)), odd))
	tr := must(trigger.Except(must(trigger.Jitter(inner, time.Minute)), trigger.Window{Dates: []string{"2000-01-01"}}))
	var got []time.Time
	for _, when := range take(tr, future.Add(-10*time.Hour), 100) {
		if own := tr.(interface{ Occurrence(time.Time) time.Time }).Occurrence(when); own.After(future) {
			got = append(got, own)
		}
	}
	slices.SortFunc(got, time.Time.Compare)
	checkTimes(t, must(trigger.Or(hourly, odd)), future, 60, got[:60])
}

func TestImmediate(t *testing.T) {
	immediate := func(tr trigger.Trigger) time.Time { return tr.(interface{ Immediate() time.Time }).Immediate() }
	both := must(trigger.Or(trigger.At(time.Time{}), trigger.At(future)))
	for _, tr := range []trigger.Trigger{both, must(trigger.Jitter(both, time.Hour))} {
		if got, want := immediate(tr), tr.Next(time.Time{}); !got.Equal(want) {
			t.Errorf("%v: Immediate = %v, want %v", tr, got, want)
		}
	}
	for _, tr := range []trigger.Trigger{
		must(trigger.Or(trigger.At(time.Unix(1, 0)), cron("@daily"))),
		must(trigger.During(both, trigger.Window{From: "00:00"}, trigger.Start(future))),
	} {
		if got := immediate(tr); !got.IsZero() {
			t.Errorf("%v: Immediate = %v", tr, got)
		}
	}
}

func TestWithAnchorMakesStoredDefaultsMovableAgain(t *testing.T) {
	type anchored interface {
		Anchor() time.Time
		WithAnchor(time.Time) trigger.Trigger
		Rewind(time.Time) trigger.Trigger
	}
	hourly, past := must(trigger.Every(time.Hour, utc)), at("2020-01-01T00:00:00Z")
	for _, tr := range []trigger.Trigger{
		trigger.At(time.Time{}), hourly, must(trigger.EveryDate(0, 0, 1, utc)), must(trigger.Or(hourly, every(time.Minute, future))),
	} {
		original := tr.(anchored)
		stored := roundTrip(t, tr).(anchored)
		marked := stored.WithAnchor(original.Anchor()).(anchored)
		checkTimes(t, marked.Rewind(past), past.Add(-1), 3, take(original.Rewind(past), past.Add(-1), 3))
		if got := stored.WithAnchor(original.Anchor().Add(time.Minute)).(anchored).Anchor(); !got.IsZero() {
			t.Errorf("%v: another anchor made %v a default", tr, got)
		}
	}
}
