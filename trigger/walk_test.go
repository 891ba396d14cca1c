package trigger_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// These tests compare triggers with a walk of the clock that shares no code
// with them and does not use Time.ZoneBounds.

// A reading is an instant and what a zone's clock shows then, as a UTC time.
type reading struct{ instant, shows time.Time }

func offsetAt(loc *time.Location, unix int64) int64 {
	_, offset := time.Unix(unix, 0).In(loc).Zone()
	return int64(offset)
}

func walk(loc *time.Location, middle time.Time, radius, step time.Duration) (rs []reading) {
	for t := middle.Add(-radius); !t.After(middle.Add(radius)); t = t.Add(step) {
		rs = append(rs, reading{t, time.Unix(t.Unix()+offsetAt(loc, t.Unix()), 0).UTC()})
	}
	return rs
}

// changes finds the instants in a year at which the offset changes.
func changes(loc *time.Location, year int) (ts []time.Time) {
	const day = 86400
	first := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	for d := first; d < first+366*day; d += day {
		lo, hi := d, d+day
		if offsetAt(loc, lo) == offsetAt(loc, hi) {
			continue
		}
		for hi-lo > 1 {
			if mid := (lo + hi) / 2; offsetAt(loc, mid) == offsetAt(loc, lo) {
				lo = mid
			} else {
				hi = mid
			}
		}
		ts = append(ts, time.Unix(hi, 0).UTC())
	}
	return ts
}

// fires applies the daylight-saving rule as it is documented.
func fires(rs []reading, step time.Duration, fixedTime bool, matches func(time.Time) bool) (ts []time.Time) {
	unseen := rs[0].shows
	for _, r := range rs {
		fire := !fixedTime && matches(r.shows)
		for ; fixedTime && !unseen.After(r.shows); unseen = unseen.Add(step) {
			fire = fire || matches(unseen)
		}
		if fire {
			ts = append(ts, r.instant)
		}
	}
	return ts
}

// compare asks for the next and the previous time of tr from many instants of a walk, most of them near its middle.
func compare(t *testing.T, rng *rand.Rand, tr trigger.Trigger, rs []reading, want []time.Time) {
	t.Helper()
	first, middle, last := rs[0].instant, rs[len(rs)/2].instant, rs[len(rs)-1].instant
	questions := []time.Time{first, middle, middle.Add(-1), middle.Add(-time.Second), middle.Add(time.Second)}
	for range 20 {
		questions = append(questions, rs[rng.IntN(len(rs))].instant, middle.Add(time.Duration(rng.Int64N(4*3600e9)-2*3600e9)))
		if len(want) > 0 {
			fire := want[rng.IntN(len(want))]
			questions = append(questions, fire, later(fire.Add(-1), first))
		}
	}
	for _, before := range questions[2:8] {
		got := trigger.Prev(tr, before)
		if i, _ := slices.BinarySearchFunc(want, before, time.Time.Compare); i > 0 && !got.Equal(want[i-1]) || i == 0 && !got.Before(first) {
			t.Fatalf("%v before %v: got %v", tr, before, got.UTC())
		}
	}
	for _, after := range questions {
		got := tr.Next(after)
		if i, _ := slices.BinarySearchFunc(want, after.Add(1), time.Time.Compare); i < len(want) {
			if !got.Equal(want[i]) {
				t.Fatalf("%v after %v: got %v, want %v", tr, after, got.UTC(), want[i])
			}
		} else if !got.IsZero() && !got.After(last) {
			t.Fatalf("%v after %v: got %v, want none until %v", tr, after, got.UTC(), last)
		}
	}
}

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// randomField returns a field for the values 0 to size-1 that tends to hold near.
func randomField(rng *rand.Rand, size, near int) (text string, set []bool) {
	set = make([]bool, size)
	first, step := (near+size-rng.IntN(2))%size, 1+rng.IntN(size/4)
	mark := func(first, count, step int) {
		for i := 0; i < count; i += step {
			set[(first+i)%size] = true
		}
	}
	switch other := rng.IntN(size); rng.IntN(7) {
	case 0:
		mark(0, size, step)
		return fmt.Sprintf("*/%d", step), set
	case 1:
		mark(first, size-first, step)
		return fmt.Sprintf("%d/%d", first, step), set
	case 2:
		mark(first, other+1, step)
		return fmt.Sprintf("%d-%d/%d", first, (first+other)%size, step), set
	case 3:
		set[first], set[other] = true, true
		return fmt.Sprintf("%d,%d", first, other), set
	case 4:
		mark(0, size, 1)
		return "*", set
	}
	set[first] = true
	return strconv.Itoa(first), set
}

// eachChange calls f at offset changes of many kinds, and at the turn of a leap
// year that is past every zone file's list of transitions.
func eachChange(t *testing.T, f func(t *testing.T, rng *rand.Rand, loc *time.Location, change time.Time)) {
	for name, years := range map[string][]int{
		"America/New_York":      {1883, 1967, 2007, 2037, 2038, 2400, 9996},
		"Europe/London":         {1947, 2040},
		"Europe/Dublin":         {2024},
		"Australia/Lord_Howe":   {2024, 2044}, // half an hour
		"Australia/Sydney":      {2040},
		"America/Sao_Paulo":     {2018}, // at midnight
		"America/Havana":        {2025},
		"America/Santiago":      {2052},
		"Africa/Cairo":          {2014},
		"Africa/Casablanca":     {2026},
		"Africa/Monrovia":       {1972}, // 44 minutes 30 seconds
		"Pacific/Apia":          {2011}, // a day skipped
		"Pacific/Kwajalein":     {1969}, // 23 hours repeated
		"America/Juneau":        {1867}, // a day repeated
		"Pacific/Chatham":       {2030},
		"Antarctica/Troll":      {2041}, // two hours
		"Asia/Kathmandu":        {1985},
		"America/Ciudad_Juarez": {2022}, // a last listed transition that is off the yearly rule
		"America/Nuuk":          {2023, 2024},
	} {
		t.Run(name, func(t *testing.T) {
			loc, rng := zone(name), rand.New(rand.NewPCG(1, uint64(years[0])))
			instants := times("2040-12-31T00:00:00Z")
			for _, year := range years {
				instants = append(instants, changes(loc, year)...)
			}
			if len(instants) == 1 {
				t.Fatalf("no change in %v", years)
			}
			if testing.Short() {
				instants = instants[len(instants)-1:]
			}
			for _, change := range instants {
				f(t, rng, loc, change)
			}
		})
	}
}

// walkAround walks by minutes, or by seconds and less far if the offsets need it.
func walkAround(loc *time.Location, change time.Time, bySeconds bool) ([]reading, time.Duration) {
	if bySeconds || offsetAt(loc, change.Unix()-1)%60 != 0 || offsetAt(loc, change.Unix())%60 != 0 {
		return walk(loc, change, 130*time.Minute, time.Second), time.Second
	}
	return walk(loc, change, 60*time.Hour, time.Minute), time.Minute
}

func TestDaylightSavingMatchesClockWalk(t *testing.T) {
	skipIfShort(t)
	eachChange(t, func(t *testing.T, rng *rand.Rand, loc *time.Location, change time.Time) {
		for _, bySeconds := range []bool{false, true} {
			rs, step := walkAround(loc, change, bySeconds)
			for range 6 {
				checkRandomTimes(t, rng, loc, rs, step)
			}
		}
	})
}

func checkRandomTimes(t *testing.T, rng *rand.Rand, loc *time.Location, rs []reading, step time.Duration) {
	near := rs[len(rs)/2-1].shows.Add(step)
	hour, hours := randomField(rng, 24, near.Hour())
	minute, minutes := randomField(rng, 60, rng.IntN(2)*rng.IntN(60))
	second, seconds := "0", append([]bool{true}, make([]bool, 59)...)
	if step == time.Second {
		second, seconds = randomField(rng, 60, rng.IntN(60))
	}
	f := trigger.Fields{Month: "*", Day: "*", Hour: hour, Minute: minute, Second: second}
	oneDay := rng.IntN(2) == 0
	if oneDay {
		f.Month, f.Day = near.Month().String(), strconv.Itoa(near.Day())
	}
	want := fires(rs, step, hour[0] != '*' && minute[0] != '*', func(shows time.Time) bool {
		h, m, s := shows.Clock()
		return hours[h] && minutes[m] && seconds[s] && (!oneDay || shows.Day() == near.Day())
	})
	for _, tr := range []trigger.Trigger{
		cron(strings.Join([]string{second, minute, hour, f.Day, f.Month, "*"}, " "), trigger.In(loc)),
		must(trigger.Calendar(f, trigger.In(loc))),
	} {
		compare(t, rng, tr, rs, want)
		// From far off, the search leaps over the changes between.
		if far := rs[0].instant.AddDate(0, 0, -3-rng.IntN(350)); oneDay && step == time.Minute && len(want) > 0 {
			if got := tr.Next(far); !got.Equal(want[0]) {
				t.Fatalf("%v after %v: got %v, want %v", tr, far, got.UTC(), want[0])
			}
		}
	}
}

func TestWindowsMatchClockWalk(t *testing.T) {
	skipIfShort(t)
	eachChange(t, func(t *testing.T, rng *rand.Rand, loc *time.Location, change time.Time) {
		rs, step := walkAround(loc, change, false)
		for range 4 {
			near := rs[len(rs)/2].shows.Add(time.Duration(rng.IntN(181)-90) * time.Minute).Truncate(time.Minute)
			from, to := near, near.Add(time.Duration(1+rng.IntN(1439))*time.Minute)
			if rng.IntN(2) == 0 {
				from, to = near.Add(-to.Sub(from)), near
			}
			w, repeat := trigger.Window{From: from.Format("15:04"), To: to.Format("15:04:05")}, 24*time.Hour
			switch rng.IntN(3) {
			case 0:
				w.DayOfWeek, repeat = from.Weekday().String(), 7*24*time.Hour
			case 1:
				w.Dates, repeat = []string{from.Format(time.DateOnly)}, 1000*time.Hour
			}
			var inside, outside []time.Time
			for _, r := range rs {
				if (r.shows.Sub(from)+10*repeat)%repeat < to.Sub(from) {
					inside = append(inside, r.instant)
				} else {
					outside = append(outside, r.instant)
				}
			}
			grid := every(step, rs[0].instant)
			compare(t, rng, must(trigger.During(grid, w, trigger.In(loc))), rs, inside)
			compare(t, rng, must(trigger.Except(grid, w, trigger.In(loc))), rs, outside)
		}
	})
}

func lastDay(d time.Time) int { return d.AddDate(0, 1, -d.Day()+1).AddDate(0, 0, -1).Day() }

// isNearestWorkday tries the days of the month in order of distance.
func isNearestWorkday(d time.Time, day int) bool {
	if day < 1 || day > lastDay(d) {
		return false
	}
	for _, shift := range []int{0, -1, 1, -2, 2} {
		c := d.AddDate(0, 0, day+shift-d.Day())
		if c.Month() == d.Month() && c.Weekday() != time.Saturday && c.Weekday() != time.Sunday {
			return c.Equal(d)
		}
	}
	return false
}

func TestDayRulesMatchCalendarWalk(t *testing.T) {
	skipIfShort(t)
	type rule = func(d time.Time) bool
	nth := func(n int, w time.Weekday) rule {
		return func(d time.Time) bool { return d.Weekday() == w && (d.Day()+6)/7 == n }
	}
	last := func(w time.Weekday) rule {
		return func(d time.Time) bool { return d.Weekday() == w && d.Day()+7 > lastDay(d) }
	}
	week := func(d time.Time) int { _, w := d.ISOWeek(); return w }
	days := map[string]rule{
		"*":       func(time.Time) bool { return true },
		"?":       func(time.Time) bool { return true },
		"*/3":     func(d time.Time) bool { return d.Day()%3 == 1 },
		"29-2":    func(d time.Time) bool { return d.Day() >= 29 || d.Day() <= 2 },
		"L":       func(d time.Time) bool { return d.Day() == lastDay(d) },
		"L-2,10":  func(d time.Time) bool { return d.Day() == lastDay(d)-2 || d.Day() == 10 },
		"L-30":    func(d time.Time) bool { return d.Day() == lastDay(d)-30 },
		"LW":      func(d time.Time) bool { return isNearestWorkday(d, lastDay(d)) },
		"L-29W":   func(d time.Time) bool { return isNearestWorkday(d, lastDay(d)-29) },
		"1W,15w":  func(d time.Time) bool { return isNearestWorkday(d, 1) || isNearestWorkday(d, 15) },
		"31W,28W": func(d time.Time) bool { return isNearestWorkday(d, 31) || isNearestWorkday(d, 28) },
	}
	weekdays := map[string]rule{
		"?":         func(time.Time) bool { return true },
		"*/2":       func(d time.Time) bool { return d.Weekday()%2 == 0 },
		"fri-mon":   func(d time.Time) bool { return d.Weekday() >= 5 || d.Weekday() <= 1 },
		"sat-tue/2": func(d time.Time) bool { return d.Weekday() == 6 || d.Weekday() == 1 },
		"7-1":       func(d time.Time) bool { return d.Weekday() <= 1 },
		"friL,7#5":  func(d time.Time) bool { return last(time.Friday)(d) || nth(5, time.Sunday)(d) },
	}
	rules := map[trigger.Trigger]rule{}
	for day, onDay := range days {
		for weekday, onWeekday := range weekdays {
			either := !strings.ContainsAny(day[:1]+weekday[:1], "*?")
			rules[cron("0 0 "+day+" * "+weekday)] = func(d time.Time) bool {
				return onDay(d) && onWeekday(d) || either && (onDay(d) || onWeekday(d))
			}
		}
	}
	for f, r := range map[trigger.Fields]rule{
		{Day: "2nd fri, last  sun"}:     func(d time.Time) bool { return nth(2, time.Friday)(d) || last(time.Sunday)(d) },
		{Week: "53,1"}:                  func(d time.Time) bool { return week(d) == 53 || week(d) == 1 },
		{Week: "*/2", DayOfWeek: "6-0"}: func(d time.Time) bool { return week(d)%2 == 1 && d.Weekday() <= 1 },
		{Year: "*/3,2101", Month: "nov-feb", Day: "last"}: func(d time.Time) bool {
			return d.Year() >= 1970 && ((d.Year()-1970)%3 == 0 || d.Year() == 2101) && (d.Month()+1)%12 < 4 && d.Day() == lastDay(d)
		},
	} {
		rules[must(trigger.Calendar(f, utc))] = r
	}
	for tr, matches := range rules {
		for _, first := range times("1968-01-01T00:00:00Z 2096-01-01T00:00:00Z") {
			var want []time.Time
			for d, end := first, first.AddDate(7, 0, 0); d.Before(end); d = d.Add(24 * time.Hour) {
				if matches(d) {
					want = append(want, d)
				}
			}
			if len(want) == 0 {
				t.Fatalf("%v: the walk found nothing", tr)
			}
			checkTimes(t, tr, first.Add(-1), len(want), want)
		}
	}
}
