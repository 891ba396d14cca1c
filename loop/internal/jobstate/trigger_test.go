package jobstate

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int64) time.Time { return time.Unix(start.Unix()+n, 0).UTC() }

type triggerFunc func(time.Time) time.Time

func (f triggerFunc) Next(after time.Time) time.Time { return f(after) }

var everyTen = triggerFunc(func(after time.Time) time.Time { return after.Truncate(10 * time.Second).Add(10 * time.Second) })

func asking(t trigger.Trigger) nextFunc {
	return func(after time.Time) (time.Time, error) { return ask(t, after) }
}

func TestWalkAsksFewQuestions(t *testing.T) {
	const ages = 20_000_000_000 // seconds; more than a Duration holds
	for name, c := range map[string]struct {
		keep         int
		now          int64
		latest       []int64
		count        uint64
		next, asking int64
	}{
		"early":       {1, 9, nil, 0, 10, 0},
		"on time":     {1, 10, []int64{10}, 1, 20, 1},
		"late":        {2, 45, []int64{30, 40}, 4, 50, 4},
		"a long time": {2, ages, []int64{ages - 10, ages}, 1002, ages + 10, 1200},
	} {
		var asked int64
		w, err := walk(func(after time.Time) (time.Time, error) {
			asked++
			return ask(everyTen, after)
		}, second(10), second(c.now), c.keep, nil)
		same := slices.EqualFunc(w.latest, c.latest, func(t time.Time, n int64) bool { return t.Equal(second(n)) })
		if err != nil || !same || w.count != c.count || !w.next.Equal(second(c.next)) || asked > c.asking {
			t.Errorf("%s: got %+v, %v after %d questions", name, w, err, asked)
		}
	}
}

func TestWalkAgreesWithAListOfAllTimes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		period := time.Duration(1 + rng.Int64N(1<<rng.IntN(42)))
		every := func(d time.Duration) trigger.Trigger { return trigger.Must(trigger.Every(d, trigger.Start(start))) }
		uneven := trigger.Must(trigger.Or(every(2*period), every(3*period+1)))
		now, keep := start.Add(period*time.Duration(rng.IntN(4000))), 1+rng.IntN(5)

		w, err := walk(asking(uneven), start, now, keep, nil)
		all := slices.Collect(trigger.Times(uneven, start.Add(-1), now))
		if want := all[max(len(all)-keep, 0):]; err != nil || !slices.EqualFunc(w.latest, want, time.Time.Equal) ||
			!w.next.Equal(uneven.Next(now)) || w.count != uint64(min(len(all), keep+MaxCatchUp)) {
			t.Fatalf("period %v: got %+v, %v; want %v of %d", period, w, err, want, len(all))
		}
	}
}

func TestWalkKeepsWhatCameBeforeAnError(t *testing.T) {
	stuck := triggerFunc(func(after time.Time) time.Time { return after })
	w, err := walk(asking(stuck), start, start, 1, nil)
	if err == nil || !strings.Contains(err.Error(), "does not advance") || len(w.latest) != 1 || !w.next.IsZero() {
		t.Errorf("got %+v, %v", w, err)
	}
}

func TestAMarkIsBelievedUpToADayAhead(t *testing.T) {
	day := start.Add(24 * time.Hour)
	if !Believed(time.Time{}, start) || !Believed(day, start) || Believed(day.Add(1), start) {
		t.Error("the limit is not one day")
	}
}

func TestRetryWaitsDoubleWithJitter(t *testing.T) {
	r := Retry{Attempts: math.MaxInt, First: time.Second, Longest: 5 * time.Second}
	for failures, most := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 3: 4 * time.Second, 4: r.Longest, 1000: r.Longest} {
		seen := map[time.Duration]bool{}
		for range 100 {
			wait := r.wait(failures)
			seen[wait] = true
			if wait < most/2 || wait > most {
				t.Fatalf("after %d failures: %v", failures, wait)
			}
		}
		if len(seen) < 50 {
			t.Errorf("after %d failures: only %d different waits", failures, len(seen))
		}
	}
}

func TestLimitsAreChecked(t *testing.T) {
	for _, r := range []Retry{{First: 1, Longest: 1}, {Attempts: 1, Longest: 1}, {Attempts: 1, First: 2, Longest: 1}} {
		if r.Check() == nil {
			t.Errorf("%+v passed", r)
		}
	}
	if CheckCatchUp(0) == nil || CheckCatchUp(1001) == nil {
		t.Error("a bad CatchUp passed")
	}
	if err := errors.Join(Retry{Attempts: 1, First: 1, Longest: 1}.Check(), CheckCatchUp(1000)); err != nil {
		t.Error(err)
	}
}
