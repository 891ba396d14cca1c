package loop

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

func TestStatsFollowTimersThroughTheirStates(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open(WithWorkers(1), withoutLog)
		want := func(state string, want Stats) {
			t.Helper()
			got := l.Stats()
			got.Wakeups, got.Lateness, got.BlockedBy = 0, Histogram{}, ""
			if got != want {
				t.Errorf("%s:\n got %+v\nwant %+v", state, got, want)
			}
		}
		want("new", Stats{})
		l.AfterFunc(time.Second, func() { time.Sleep(3 * time.Second) })
		l.AfterFunc(2*time.Second, failByPanic)
		l.AfterFunc(2*time.Second, doNothing, Inline())
		l.AfterFunc(time.Hour, doNothing).Reset(2 * time.Hour)
		l.AfterFunc(time.Hour, doNothing).Stop()
		want("armed", Stats{Pending: 4})
		pass(2 * time.Second)
		want("saturated", Stats{Pending: 2, Queued: 1, Running: 1, Workers: 1, Fired: 2, BlockedFor: time.Second})
		pass(2 * time.Second)
		want("drained", Stats{Pending: 1, Fired: 3, Panics: 1})
		_ = l.Close()
		want("closed", Stats{Fired: 3, Panics: 1})

		stats := l.Stats()
		if late := (Histogram{Counts: [24]uint64{0: 2, 21: 1}, Sum: 2 * time.Second}); stats.Lateness != late {
			t.Errorf("Lateness = %v, want %v", stats.Lateness, late)
		}
		if stats.Wakeups != 2 {
			t.Errorf("Wakeups = %d for two deadlines", stats.Wakeups)
		}
		var decoded Stats
		if text, err := json.Marshal(stats); err != nil || json.Unmarshal(text, &decoded) != nil || decoded != stats {
			t.Errorf("as JSON: %s, %v", text, err)
		}
	})
}

func TestHistogramBucketsEndAtTheirBounds(t *testing.T) {
	var empty Histogram
	last := len(empty.Counts) - 1
	if empty.Bound(0) != time.Microsecond || empty.Bound(last) != math.MaxInt64 {
		t.Errorf("the bounds run from %v to %v", empty.Bound(0), empty.Bound(last))
	}
	var least time.Duration
	for i := range empty.Counts {
		for _, d := range []time.Duration{least, empty.Bound(i)} {
			var h Histogram
			(*engine.Histogram)(&h).Record(d)
			if h.Counts[i] != 1 || h.Count() != 1 || h.Sum != d {
				t.Errorf("%v belongs in bucket %d: %v", d, i, h)
			}
		}
		least = empty.Bound(i) + 1
	}
}

func TestLatenessSumStopsAtTheLargestDuration(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open(WithWorkers(1), withoutLog)
		_, release := blockCallback(t, l)
		for range 2000 { // on several shards, and too much for each
			timer := new(Timer)
			timer.Init(l, funcHandler(doNothing))
			timer.Reset(time.Second)
		}
		pass(20 * 365 * 24 * time.Hour)
		release()
		pass(time.Second)
		if l.Stats().Lateness.Sum != math.MaxInt64 {
			t.Errorf("Sum = %d after 40,000 years of lateness", l.Stats().Lateness.Sum)
		}
	})
}

func TestHistogramQuantileIsTheBoundOfItsBucket(t *testing.T) {
	if got := (Histogram{}).Quantile(0.5); got != 0 {
		t.Errorf("the median of nothing is %v", got)
	}
	h := Histogram{Counts: [24]uint64{1: 50, 3: 49, 10: 1}}
	for q, micros := range map[float64]time.Duration{-1: 2, 0: 2, 0.5: 2, 0.51: 8, 0.99: 8, 0.999: 1024, 1: 1024, 2: 1024} {
		if got := h.Quantile(q); got != micros*time.Microsecond {
			t.Errorf("Quantile(%v) = %v, want %dµs", q, got, micros)
		}
	}
}
