package idle

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestClassesAreOrderedAndNarrow(t *testing.T) {
	first := time.Duration(1)
	for c := classOf(first); ; c++ {
		last := c.longest()
		if c >= noClass || classOf(first) != c || classOf(last) != c || last < first || last-first > first/256 {
			t.Fatalf("class %d runs from %d in class %d to %d in class %d", c, first, classOf(first), last, classOf(last))
		}
		if last == math.MaxInt64 {
			return
		}
		first = last + 1
	}
}

func TestCensusFindsTheShortestClassInARange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		defer f.close()
		census, random := f.bind(f.Worker).timeout.census, rand.New(rand.NewPCG(1, 2))
		// These lie at the edges of pages, and leave pages between them unmade.
		pick := func() class {
			return class(random.IntN(pages/3)*3*pageSize + []int{0, 1, pageSize - 1}[random.IntN(3)])
		}
		var in []class
		for range 2000 {
			if i := random.IntN(6); i < len(in) {
				*census.counter(in[i])--
				in = slices.Delete(in, i, i+1)
			} else {
				in = append(in, pick())
				*census.counter(in[len(in)-1])++
			}
			from, limit := pick(), pick()
			want := limit
			for _, c := range in {
				if c >= from {
					want = min(want, c)
				}
			}
			if got := census.shortest(from, limit); got != want {
				t.Fatalf("from %d up to %d in %v: got %d, want %d", from, limit, in, got, want)
			}
		}
	})
}

func TestClockFollowsTheShortestTimeoutHoweverItEnds(t *testing.T) {
	for name, end := range map[string]func(*Timeout){
		"Stop":           func(t *Timeout) { t.Stop() },
		"StopWait":       func(t *Timeout) { _, _ = t.StopWait(context.Background()) },
		"a zero Reset":   func(t *Timeout) { t.Reset(0) },
		"a longer Reset": func(t *Timeout) { t.Reset(2 * time.Minute) },
		"firing":         func(*Timeout) { time.Sleep(2 * time.Second) },
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			defer f.close()
			f.bind(f.System).timeout.Reset(time.Minute)
			short := &f.bind(f.Worker).timeout
			short.Reset(time.Second)
			if f.period() != Period(time.Second) {
				t.Errorf("%s: the period is %v with a timeout of 1s", name, f.period())
			}
			end(short)
			time.Sleep(2 * Period(time.Second))
			if f.period() != Period(time.Minute) {
				t.Errorf("%s: the period is %v with a timeout of 1m", name, f.period())
			}
			time.Sleep(3 * time.Minute)
			if f.clock.Ticking() || f.counted() != 0 {
				t.Errorf("%s: the period is %v with none armed, and %d are counted", name, f.period(), f.counted())
			}
		})
	}
}
