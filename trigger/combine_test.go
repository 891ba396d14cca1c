package trigger_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestOrLosesNoMember(t *testing.T) {
	var want []time.Time
	for _, s := range []time.Duration{2, 3, 4, 6, 8, 9} {
		want = append(want, future.Add(s*time.Second))
	}
	checkTimes(t, must(trigger.Or(every(2*time.Second, future), every(3*time.Second, future))), future, 6, want)
}

func TestAndThatNeverMeetsIsRefused(t *testing.T) {
	for _, pair := range [][]trigger.Trigger{
		{cron("0 0 * * mon"), cron("0 0 * * tue")},
		{every(2*time.Minute, at("2024-01-01T07:00:00.123Z")), cron("* 7-17 * * *")},
		{cron("0 0 1 1 *"), cron("0 0 1 2 *")},
	} {
		tr, err := trigger.And(pair...)
		refusal(t, "window", "During")(tr, err)
		if !errors.Is(err, trigger.ErrSearchLimit) {
			t.Errorf("%v is not ErrSearchLimit", err)
		}
	}
}

// meetsOnce fires at future, after which its members never meet again.
func meetsOnce() trigger.Trigger {
	odd := must(trigger.Or(trigger.At(future), every(2*time.Second, future.Add(time.Second))))
	return must(trigger.And(every(2*time.Second, future), odd))
}

func TestSearchTellsGivingUpFromRunningOut(t *testing.T) {
	skipIfShort(t)
	ended := must(trigger.And(cron("@daily", trigger.End(future)), cron("@hourly")))
	for inner, want := range map[trigger.Trigger]error{meetsOnce(): trigger.ErrSearchLimit, ended: nil} {
		for _, tr := range []trigger.Trigger{
			inner,
			must(trigger.Or(inner)),
			must(trigger.Or(struct {
				trigger.Trigger
				searcher
			}{inner, inner.(searcher)})),
			must(trigger.Jitter(inner, time.Second)),
			must(trigger.Except(inner, trigger.Window{DayOfWeek: "sun"}, utc)),
		} {
			if got, err := tr.(searcher).Search(future.Add(time.Minute)); !got.IsZero() || !errors.Is(err, want) {
				t.Errorf("%v: got %v, %v; want the zero time, %v", tr, got, err, want)
			}
		}
	}
}

func TestOrOutlivesAMemberThatStopsMeeting(t *testing.T) {
	hourly, after := cron("@hourly"), future.Add(time.Minute)
	for _, spent := range []trigger.Trigger{meetsOnce(), must(trigger.Jitter(meetsOnce(), time.Second))} {
		checkTimes(t, must(trigger.Or(spent, hourly)), after, 3, take(hourly, after, 3))
	}
}

func TestNestedSearchesDoNotMultiply(t *testing.T) {
	calls, grid := 0, every(2*time.Second, future)
	counted := nextFunc(func(after time.Time) time.Time { calls++; return grid.Next(after) })
	tr := meetsOnce()
	for range 15 {
		tr = must(trigger.And(counted, must(trigger.Or(must(trigger.Jitter(tr, 0))))))
	}
	calls = 0
	if _, err := tr.(searcher).Search(future); !errors.Is(err, trigger.ErrSearchLimit) || calls > 20_000 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func TestMisbehavingMembers(t *testing.T) {
	hourly := cron("@hourly")
	for cause, bad := range map[string]nextFunc{
		"does not advance":                func(after time.Time) time.Time { return after },
		"is 2000-01-01":                   func(time.Time) time.Time { return at("2000-01-01T00:00:00Z") },
		"panic: out of order":             func(time.Time) time.Time { panic("out of order") },
		"member trigger_test.nextFunc: p": nil,
	} {
		refusal(t, cause)(trigger.And(hourly, bad))
		refusal(t, cause)(trigger.Jitter(bad, time.Second))
		refusal(t, cause)(trigger.During(bad, trigger.Window{From: "09:00"}))
		got, err := must(trigger.Or(hourly, bad)).(searcher).Search(future)
		refusal(t, cause)(nil, err)
		if !got.IsZero() {
			t.Errorf("%s: got %v", cause, got)
		}
	}
}

func TestBadMembers(t *testing.T) {
	refusal(t, "at least one")(trigger.And())
	refusal(t, "at least one")(trigger.Or())
	refusal(t, "nil trigger")(trigger.And(cron("@daily"), nil))
	refusal(t, "nil trigger")(trigger.Or(nil))
	refusal(t, "nil trigger")(trigger.Jitter(nil, 0))
	refusal(t, "nil trigger")(trigger.Except(nil, trigger.Window{From: "09:00"}))
}

func TestSizeAndNestingLimits(t *testing.T) {
	once := trigger.At(future)
	deep := once
	for range 63 {
		deep = must(trigger.Or(deep))
	}
	wide := must(trigger.Or(slices.Repeat([]trigger.Trigger{once}, 9999)...))
	checkTimes(t, deep, time.Time{}, 2, []time.Time{future})
	checkTimes(t, wide, time.Time{}, 2, []time.Time{future})
	refusal(t, "64 deep")(trigger.Or(deep))
	refusal(t, "10000")(trigger.Or(wide))
}

func TestMembersAreCopied(t *testing.T) {
	members, dates := []trigger.Trigger{cron("@daily")}, []string{"2120-01-01"}
	tr := must(trigger.During(must(trigger.Or(members...)), trigger.Window{Dates: dates}, utc))
	members[0], dates[0] = nil, "2120-01-02"
	checkTimes(t, tr, time.Time{}, 2, []time.Time{future})
}

// randomTree returns a trigger and the minutes after future at which it fires.
func randomTree(rng *rand.Rand, depth int) (trigger.Trigger, func(minute int) bool) {
	if depth == 0 {
		period, first := 1+rng.IntN(7), rng.IntN(20)
		start := future.Add(time.Duration(first) * time.Minute)
		tr := every(time.Duration(period)*time.Minute, start, trigger.End(future.Add(600*time.Minute)))
		return tr, func(m int) bool { return m >= first && (m-first)%period == 0 }
	}
	a, inA := randomTree(rng, depth-1)
	b, inB := randomTree(rng, rng.IntN(depth))
	w, inside := trigger.Window{From: "02:00", To: "07:30"}, func(m int) bool { return m >= 120 && m < 450 }
	switch rng.IntN(7) {
	case 0, 1:
		return must(trigger.And(a, b)), func(m int) bool { return inA(m) && inB(m) }
	case 2:
		return must(trigger.During(a, w, utc)), func(m int) bool { return inA(m) && inside(m) }
	case 3:
		return must(trigger.Except(a, w, utc)), func(m int) bool { return inA(m) && !inside(m) }
	case 4:
		return must(trigger.Jitter(a, 0)), inA
	}
	return must(trigger.Or(a, b)), func(m int) bool { return inA(m) || inB(m) }
}

func TestCombinationsAreSetOperations(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		tr, firesAt := randomTree(rng, 1+rng.IntN(4))
		var want []time.Time
		for m := range 601 {
			if firesAt(m) {
				want = append(want, future.Add(time.Duration(m)*time.Minute))
			}
		}
		checkTimes(t, tr, time.Time{}, 602, want)
	}
}

func TestWindowErrorsNameTheCause(t *testing.T) {
	for cause, w := range map[string]trigger.Window{
		"no field is set":       {},
		`"9am"`:                 {From: "9am"},
		`"24:01"`:               {To: "24:01"},
		`"09:60"`:               {To: "09:60"},
		"two different times":   {From: "9:00", To: "09:00"},
		"day-of-week field":     {DayOfWeek: "weekdays"},
		`"2030-02-30"`:          {Dates: []string{"2030-02-30"}},
		"more than 10000 dates": {Dates: make([]string, 10_001)},
		"lets none":             {From: "09:00", To: "17:00"},
	} {
		refusal(t, cause)(trigger.During(cron("@daily"), w, utc))
	}
}

func TestWindowEdges(t *testing.T) {
	daily, day := cron("@daily"), func(n int) time.Time { return future.AddDate(0, 0, n) }
	noHolidays := must(trigger.Except(daily, trigger.Window{Dates: []string{}}, utc, trigger.Start(day(1)), trigger.End(day(2))))
	checkTimes(t, noHolidays, time.Time{}, 3, []time.Time{day(1), day(2)})

	w := trigger.Window{DayOfWeek: " Tue-WED ", Dates: []string{"2120-01-03\r\n", "2120-01-01", " 2120-01-02", "2120-01-03"}}
	checkTimes(t, must(trigger.During(daily, w, utc)), time.Time{}, 3, []time.Time{day(1), day(2)})

	nanosecondly := must(trigger.During(every(1, future), trigger.Window{From: "09:00", To: "17:00"}, utc))
	checkTimes(t, nanosecondly, future.Add(17*time.Hour-2), 2, []time.Time{future.Add(17*time.Hour - 1), day(1).Add(9 * time.Hour)})
}
