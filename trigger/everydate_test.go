package trigger_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestEveryDateMatchesAddDate(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for range 60 {
		years, months, days := rng.IntN(2)*rng.IntN(5), rng.IntN(2)*rng.IntN(15), rng.IntN(2)*rng.IntN(40)
		if years+months+days == 0 {
			days = 1
		}
		start := time.Date(1960+4*rng.IntN(20), time.Month(1+rng.IntN(3)), 27+rng.IntN(5), rng.IntN(24), 4, 5, 6, time.FixedZone("", 3600*(rng.IntN(25)-12)))
		var want []time.Time
		for k := range 1000 {
			if d := start.AddDate(k*years, k*months, 0); d.Day() == start.Day() {
				want = append(want, d.AddDate(0, 0, k*days))
			}
		}
		tr := must(trigger.EveryDate(years, months, days, trigger.Start(start), trigger.In(start.Location()), trigger.End(want[len(want)-1])))
		checkTimes(t, tr, time.Time{}, len(want)+1, want)
	}
}

func TestEveryDateFollowsTheDaylightSavingRule(t *testing.T) {
	eachChange(t, func(t *testing.T, rng *rand.Rand, loc *time.Location, change time.Time) {
		rs, step := walkAround(loc, change, false)
		for _, shift := range []time.Duration{0, time.Duration(rng.IntN(81)-40) * time.Minute} {
			hour, minute, second := rs[len(rs)/2-1].shows.Add(step + shift).Clock()
			earlier := change.AddDate(0, 0, -5)
			start := time.Date(earlier.Year(), earlier.Month(), earlier.Day(), hour, minute, second, 0, loc)
			want := fires(rs, step, true, func(shows time.Time) bool {
				h, m, s := shows.Clock()
				return h == hour && m == minute && s == second
			})
			compare(t, rng, must(trigger.EveryDate(0, 0, 1, trigger.Start(start), trigger.In(loc))), rs, want)
		}
	})
}

func TestEveryDateCountsFromNowByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(at("2025-01-31T09:00:00Z")))
		checkTimes(t, must(trigger.EveryDate(0, 1, 0, utc)), time.Time{}, 2, times("2025-03-31T09:00:00Z 2025-05-31T09:00:00Z"))
		checkTimes(t, parse("@every 1W 2d"), time.Time{}, 1, times("2025-02-09T09:00:00Z"))

		time.Sleep(time.Until(at("2025-03-08T02:30:00-05:00")))
		checkTimes(t, parse("TZ=America/New_York @every 1d"), time.Time{}, 2, times("2025-03-09T03:00:00-04:00 2025-03-10T02:30:00-04:00"))
	})
}

func TestEveryDateLimits(t *testing.T) {
	for _, step := range [][3]int{{}, {1, -1, 0}, {0, 0, math.MaxInt}, {math.MaxInt, math.MaxInt, 0}, {9999, 12, 0}} {
		refusal(t, "one positive")(trigger.EveryDate(step[0], step[1], step[2]))
	}
	checkTimes(t, must(trigger.EveryDate(4000, 0, 0, utc, trigger.Start(future))), future, 3, times("6120-01-01T00:00:00Z"))
	checkTimes(t, must(trigger.EveryDate(9999, 0, 3_000_000, utc)), time.Time{}, 1, nil)
}
