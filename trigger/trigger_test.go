package trigger_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestAt(t *testing.T) {
	checkTimes(t, trigger.At(future), future.Add(-1), 2, []time.Time{future})
	checkTimes(t, trigger.At(future), future, 1, nil)
	synctest.Test(t, func(t *testing.T) {
		made, tr := time.Now(), trigger.At(time.Time{})
		time.Sleep(time.Hour)
		if got := roundTrip(t, tr).(interface{ Instant() time.Time }).Instant(); !got.Equal(made) {
			t.Errorf("Instant = %v, want %v", got, made)
		}
	})
}

func TestEveryStartsOnePeriodAfterItIsMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		made, tr := time.Now(), must(trigger.Every(time.Minute))
		endsFirst := must(trigger.Every(time.Minute, trigger.End(made.Add(time.Second))))
		time.Sleep(7 * time.Second)
		checkTimes(t, tr, time.Time{}, 2, []time.Time{made.Add(time.Minute), made.Add(2 * time.Minute)})
		checkTimes(t, endsFirst, time.Time{}, 1, nil)
	})
}

func TestEveryIsExactOverMillennia(t *testing.T) {
	nanos := func(t time.Time) *big.Int {
		n := new(big.Int).Mul(big.NewInt(t.Unix()), big.NewInt(1e9))
		return n.Add(n, big.NewInt(int64(t.Nanosecond())))
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		period := time.Duration(max(math.MaxInt64>>rng.IntN(63)-rng.Int64N(3), 1))
		start := time.Unix(-rng.Int64N(6e10), rng.Int64N(1e9))
		after := time.Unix(rng.Int64N(2e11), rng.Int64N(1e9))
		got := every(period, start).Next(after)
		elapsed := new(big.Int).Sub(nanos(got), nanos(start))
		if !got.After(after) || got.Add(-period).After(after) || elapsed.Mod(elapsed, big.NewInt(int64(period))).Sign() != 0 {
			t.Fatalf("every %v from %v, after %v: got %v", period, start, after, got)
		}
	}
}

func TestTimesCarryNoMonotonicReading(t *testing.T) {
	now := time.Now()
	hourly := must(trigger.Every(time.Hour))
	for _, tr := range []trigger.Trigger{trigger.At(now.Add(time.Hour)), hourly, every(1, now), must(trigger.Jitter(hourly, time.Second))} {
		if got := tr.Next(now); got != got.Round(0) {
			t.Errorf("%v: %v would not follow a step of the wall clock", tr, got)
		}
	}
}

func TestBoundsAreInclusive(t *testing.T) {
	second := func(n time.Duration) time.Time { return future.Add(n * time.Second) }
	checkTimes(t, cron("* * * * * *", trigger.Start(future), trigger.End(second(1))), time.Time{}, 3, []time.Time{future, second(1)})
	checkTimes(t, cron("* * * * * *", trigger.Start(future.Add(1)), trigger.End(second(2).Add(-1))), time.Time{}, 3, []time.Time{second(1)})
}

func TestBadOptions(t *testing.T) {
	refusal(t, "not positive")(trigger.Every(0))
	refusal(t, "not positive")(trigger.Every(math.MinInt64))
	refusal(t, "nil location")(trigger.Cron("@daily", trigger.In(nil)))
	refusal(t, "option is nil")(trigger.Calendar(trigger.Fields{Hour: "1"}, nil))
	refusal(t, "before Start")(trigger.Every(1, trigger.Start(future), trigger.End(future.Add(-1))))
	refusal(t, "9999")(trigger.Every(1, trigger.Start(future.AddDate(9000, 0, 0))))
}

func TestMustPanicsWithTheError(t *testing.T) {
	defer func() {
		if _, ok := recover().(error); !ok {
			t.Error("no panic with an error")
		}
	}()
	trigger.Must(trigger.Every(0))
}

func TestTimes(t *testing.T) {
	hourly := cron("@hourly")
	got := slices.Collect(trigger.Times(hourly, future, future.Add(2*time.Hour)))
	if want := take(hourly, future, 2); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	n := 0
	for range trigger.Times(hourly, future, time.Time{}) {
		n++
		if n == 100 {
			break
		}
	}
	if n != 100 {
		t.Errorf("an open range ended after %d times", n)
	}
	for _, tr := range []trigger.Trigger{nil, nextFunc(func(after time.Time) time.Time { return after })} {
		if got := slices.Collect(trigger.Times(tr, future, time.Time{})); got != nil {
			t.Errorf("got %v, want nothing", got)
		}
	}
}

func oneOfEachKind() []trigger.Trigger {
	in := trigger.In(zone("Pacific/Auckland"))
	hourly, night := every(time.Hour, time.Time{}.Add(time.Hour)), trigger.Window{From: "22:00", To: "06:00"}
	return []trigger.Trigger{
		trigger.At(future), hourly, every(1, time.Time{}.Add(1)), every(math.MaxInt64, future),
		cron("* * * * * *", in), cron("0 0 29 2 *", trigger.In(time.FixedZone("", -12*3600-1))),
		must(trigger.Calendar(trigger.Fields{Year: "9999", Week: "52"}, in)),
		must(trigger.And(hourly, cron("@weekly"))), must(trigger.Or(hourly, trigger.At(future))),
		must(trigger.During(hourly, night, in)), must(trigger.Except(hourly, night, in)),
		must(trigger.Jitter(hourly, 3*time.Hour)), must(trigger.Jitter(every(math.MaxInt64, future), math.MaxInt64)),
	}
}

func TestExtremeInstants(t *testing.T) {
	instants := slices.Concat(
		[]time.Time{time.Unix(math.MinInt64, 0), time.Unix(-1<<62, 0), time.Time{}.Add(-1), {}},
		times("1969-12-31T23:59:59.5Z 2262-04-11T23:47:16.854775807Z 9999-12-20T00:00:00Z 9999-12-31T23:59:58Z 9999-12-31T23:59:59.999999999Z"),
		[]time.Time{time.Unix(1<<62, 0), time.Unix(math.MaxInt64-62135596800, 999_999_999)},
	)
	for _, tr := range oneOfEachKind() {
		stored, previous := roundTrip(t, tr), tr.Next(instants[0])
		if previous.IsZero() {
			t.Errorf("%v has no first time", tr)
		}
		for _, after := range instants {
			got := tr.Next(after)
			if !got.Equal(stored.Next(after)) || !got.IsZero() && (!got.After(after) || previous.IsZero() || got.Before(previous)) {
				t.Errorf("%v after %v: got %v, and %v from an earlier instant", tr, after, got, previous)
			}
			previous = got
		}
		if !previous.IsZero() {
			t.Errorf("%v goes on to %v", tr, previous)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	var wg sync.WaitGroup
	for _, tr := range oneOfEachKind() {
		want := take(roundTrip(t, tr), future.Add(-1), 20)
		for range 3 {
			wg.Go(func() {
				if got := take(tr, future.Add(-1), 20); !slices.EqualFunc(got, want, time.Time.Equal) {
					t.Errorf("%v: got %v, want %v", tr, got, want)
				}
			})
		}
	}
	wg.Wait()
}

func TestString(t *testing.T) {
	daily := cron("@daily")
	for want, tr := range map[string]trigger.Trigger{
		`every 1m30s from 2120-01-01T00:00:00Z`:                  every(90*time.Second, future),
		`cron "0 9 * * Mon" in Europe/Paris`:                     cron("TZ=Europe/Paris 0  9 * * Mon"),
		`cron "@daily" in -03:30 until 2120-01-01T00:00:00Z`:     cron("@daily", trigger.In(time.FixedZone("NST", -12600)), trigger.End(future)),
		`calendar day="last" hour="9" in UTC`:                    must(trigger.Calendar(trigger.Fields{Day: "last", Hour: "9"}, utc)),
		`and(cron "@daily" in UTC, at 2120-01-01T00:00:00Z)`:     must(trigger.And(daily, trigger.At(future))),
		`or(trigger_test.nextFunc)`:                              must(trigger.Or(nextFunc(daily.Next))),
		`jitter(cron "@daily" in UTC, ±1m0s)`:                    must(trigger.Jitter(daily, time.Minute)),
		`except(cron "@daily" in UTC, 00:00-24:00 sat in UTC)`:   must(trigger.Except(daily, trigger.Window{DayOfWeek: "sat"}, utc)),
		`during(cron "@daily" in UTC, 00:00-01:00 [] in +01:00)`: must(trigger.During(daily, trigger.Window{To: "01:00", Dates: []string{}}, trigger.In(time.FixedZone("", 3600)))),
	} {
		if got := fmt.Sprint(tr); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
