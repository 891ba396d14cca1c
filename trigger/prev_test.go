package trigger_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func randomLeaf(rng *rand.Rand, in trigger.Option, near time.Time) trigger.Trigger {
	start := trigger.Start(near.Add(-time.Duration(rng.Int64N(int64(100 * time.Hour)))))
	switch rng.IntN(5) {
	case 0:
		return trigger.At(near.Add(time.Duration(rng.Int64N(int64(time.Hour)))))
	case 1:
		return must(trigger.Every(time.Minute+time.Duration(rng.Int64N(int64(time.Hour))), start, in))
	case 2:
		return must(trigger.EveryDate(0, 0, 1+rng.IntN(2), start, in))
	}
	minute, _ := randomField(rng, 60, 30)
	hour, _ := randomField(rng, 24, near.Hour())
	return cron(minute+" "+hour+" * * *", in)
}

func TestPrevAgreesWithNext(t *testing.T) {
	eachChange(t, func(t *testing.T, rng *rand.Rand, loc *time.Location, change time.Time) {
		in := trigger.In(loc)
		jitter := func(tr trigger.Trigger) (trigger.Trigger, error) {
			return trigger.Jitter(tr, time.Duration(rng.Int64N(int64(time.Hour))), trigger.Seed(rng.Uint64()))
		}
		tr := must(jitter(randomLeaf(rng, in, change.In(loc))))
		for range 3 {
			wider, err := trigger.Or(tr, randomLeaf(rng, in, change.In(loc)))
			tr = wider
			switch rng.IntN(12) {
			case 0:
				wider, err = jitter(tr)
			case 1, 2, 3, 4:
				wider, err = trigger.Except(tr, trigger.Window{From: "01:30", To: "02:15"}, in)
			case 5, 6:
				wider, err = trigger.And(tr, must(trigger.Or(tr, nextFunc(cron("@hourly").Next))))
			}
			if err == nil {
				tr = wider
			}
			ts := take(tr, change.Add(-2*time.Hour), 4)
			for i := 1; i < len(ts); i++ {
				for _, before := range []time.Time{ts[i], ts[i-1].Add(1), ts[i-1].Add(1 + time.Duration(rng.Int64N(int64(ts[i].Sub(ts[i-1])))))} {
					if got := trigger.Prev(tr, before); !got.Equal(ts[i-1]) {
						t.Fatalf("%v before %v: got %v, want %v", tr, before, got, ts[i-1])
					}
				}
			}
		}
	})
}

func TestPrevAtTheEdges(t *testing.T) {
	skipIfShort(t)
	far, none := future.AddDate(20_000, 0, 0), time.Time{}
	dense := must(trigger.Jitter(every(time.Second, future), 1000*time.Second, trigger.Seed(1)))
	inDense := dense.Next(future.Add(time.Hour))
	for _, c := range []struct {
		tr           trigger.Trigger
		before, want time.Time
	}{
		{nil, future, none},
		{trigger.At(future), future, none},
		{trigger.At(far), far.Add(1), far},
		{trigger.At(far), future, none},
		{every(1, future), future, none},
		{every(1, future), future.Add(time.Hour), future.Add(time.Hour - 1)},
		{every(1, future, trigger.End(future.Add(5))), far, future.Add(5)},
		{cron("@daily"), none, none},
		{cron("@daily"), far, at("9999-12-31T00:00:00Z")},
		{cron("0 0 29 2 */7"), at("2128-02-29T00:00:00Z"), at("2088-02-29T00:00:00Z")},
		{parse("cron(* * * * ? 1971)"), far, at("1971-12-31T23:59:00Z")},
		{parse("cron(* * * * ? 2199)"), future, none},
		{dense, dense.Next(inDense), inDense},
		{meetsOnce(), future.Add(time.Minute), future},
		{meetsOnce(), far, none}, // it gives up
		{nextFunc(func(after time.Time) time.Time { return after.Add(time.Hour) }), future, none},
		{nextFunc(nil), future, none},
	} {
		if got := trigger.Prev(c.tr, c.before); !got.Equal(c.want) {
			t.Errorf("%v before %v: got %v, want %v", c.tr, c.before, got, c.want)
		}
	}
}
