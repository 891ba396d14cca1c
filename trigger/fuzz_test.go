package trigger_test

import (
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// checkAccepted holds a trigger built from arbitrary input to what all promise.
func checkAccepted(t *testing.T, tr trigger.Trigger, unix int64) {
	after := time.Unix(unix%3e11, 0)
	got, last := take(tr, after, 3), after
	for _, next := range got {
		if !next.After(last) {
			t.Fatalf("%v after %v: got %v", tr, last, next)
		}
		// A search from closer by may give up, but must not disagree.
		if again := tr.Next(next.Add(-1)); !again.Equal(next) {
			if _, searches := tr.(searcher); !searches || !again.IsZero() {
				t.Fatalf("%v: %v from just before %v", tr, again, next)
			}
		}
		last = next
	}
	checkTimes(t, tr, after, 3, got)
}

const repeatedHour = 1730613600 // in New York

func FuzzCron(f *testing.F) {
	for _, spec := range []string{
		"30 1 * * *", "*/5 5/20 22-2 L-2,15W,LW nov-feb 5L,fri#2", "TZ=Pacific/Apia @daily", "@every 90s", "TZ=UTC", "0 0 30 2 ?",
	} {
		f.Add(spec, int64(repeatedHour))
	}
	in := trigger.In(zone("America/New_York"))
	f.Fuzz(func(t *testing.T, spec string, unix int64) {
		if tr, err := trigger.Cron(spec, in); err == nil {
			checkAccepted(t, tr, unix)
		}
	})
}

func FuzzParse(f *testing.F) {
	for text := range crontabEquivalents {
		f.Add(text, int64(repeatedHour))
	}
	for text := range parseRefusals {
		f.Add(text, int64(0))
	}
	for _, text := range []string{
		"quartz(0 0 9 15W * ? 2130/2)", "spring(0 0 9 1,9,L * mon,5#2,6L)", "OnCalendar=Sun *-*~2 0,23:00 America/New_York",
		"jenkins(TZ=UTC\n# twice\n@midnight\nH/15 9 1-7 * 6)", "H H(0-7)/2 H * *", "@every 1w2d", "at(2024-11-03T01:30:00)", "2030-01-02T15:04:05+01:00",
	} {
		f.Add(text, int64(repeatedHour))
	}
	in := trigger.In(zone("America/New_York"))
	f.Fuzz(func(t *testing.T, text string, unix int64) {
		tr, err := trigger.Parse(text, in, trigger.Hash(text))
		if err != nil {
			return
		}
		checkAccepted(t, tr, unix)
		if back := roundTrip(t, tr); !trigger.Same(tr, back) || trigger.Describe(tr) != trigger.Describe(back) {
			t.Fatalf("%q was %q and came back as %q", text, trigger.Describe(tr), trigger.Describe(back))
		}
		if ts := take(tr, time.Unix(unix%3e11, 0), 2); len(ts) == 2 && !trigger.Prev(tr, ts[1]).Equal(ts[0]) {
			t.Fatalf("%q: Prev(%v) = %v, want %v", text, ts[1], trigger.Prev(tr, ts[1]), ts[0])
		}
	})
}

func FuzzCalendar(f *testing.F) {
	f.Add("2024-2100/4", "feb-nov", "last, 2nd fri", "*/2", "fri-mon", "1", "30", "", int64(repeatedHour))
	f.Add("", "", "31", "", "", "*", "", "", int64(0))
	in := trigger.In(zone("America/New_York"))
	f.Fuzz(func(t *testing.T, year, month, day, week, weekday, hour, minute, second string, unix int64) {
		fields := trigger.Fields{Year: year, Month: month, Day: day, Week: week, DayOfWeek: weekday, Hour: hour, Minute: minute, Second: second}
		if tr, err := trigger.Calendar(fields, in); err == nil {
			checkAccepted(t, tr, unix)
		}
	})
}

func FuzzUnmarshal(f *testing.F) {
	for _, g := range readGoldens(f) {
		f.Add([]byte(g.Stored), g.After.Unix())
	}
	f.Fuzz(func(t *testing.T, data []byte, unix int64) {
		if tr, err := trigger.Unmarshal(data); err == nil {
			checkAccepted(t, tr, unix)
		}
	})
}
