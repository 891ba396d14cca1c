package policy_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/policy"
	"github.com/tickloop/tickloop/trigger"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int64) time.Time { return time.Unix(start.Unix()+n, 0).UTC() }

type triggerFunc func(time.Time) time.Time

func (f triggerFunc) Next(after time.Time) time.Time { return f(after) }

var everyTen = triggerFunc(func(after time.Time) time.Time { return after.Truncate(10 * time.Second).Add(10 * time.Second) })

func TestCollect(t *testing.T) {
	const ages = 20_000_000_000 // seconds; more than a Duration holds
	for name, c := range map[string]struct {
		policy       policy.Missed
		now          int64
		run          []int64
		missed       uint64
		next, asking int64
	}{
		"early":       {now: 9, next: 10},
		"on time":     {now: 10, run: []int64{10}, next: 20, asking: 1},
		"merged":      {now: 45, run: []int64{40}, missed: 3, next: 50, asking: 4},
		"caught up":   {policy.Missed{CatchUp: 2}, 45, []int64{30, 40}, 2, 50, 4},
		"part late":   {policy.Missed{CatchUp: 9, Grace: 15 * time.Second}, 45, []int64{30, 40}, 2, 50, 4},
		"all late":    {policy.Missed{Grace: time.Second}, 45, nil, 4, 50, 4},
		"a long time": {policy.Missed{CatchUp: 2}, ages, []int64{ages - 10, ages}, 1000, ages + 10, 1200},
	} {
		var asked int64
		due, err := c.policy.Collect(func(after time.Time) (time.Time, error) {
			asked++
			return policy.Ask(everyTen, after)
		}, second(10), second(c.now), nil)
		same := slices.EqualFunc(due.Run, c.run, func(t time.Time, n int64) bool { return t.Equal(second(n)) })
		if err != nil || !same || due.Missed != c.missed || !due.Next.Equal(second(c.next)) || asked > c.asking ||
			due.Capped != (c.now == ages) || due.Latest.Equal(second(c.next-10)) != (c.now >= 10) {
			t.Errorf("%s: got %+v, %v after %d questions", name, due, err, asked)
		}
	}
}

func TestCollectAgreesWithAWalk(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		period := time.Duration(1 + rng.Int64N(1<<rng.IntN(42)))
		every := func(d time.Duration) trigger.Trigger { return trigger.Must(trigger.Every(d, trigger.Start(start))) }
		uneven := trigger.Must(trigger.Or(every(2*period), every(3*period+1)))
		now, keep := start.Add(period*time.Duration(rng.IntN(4000))), 1+rng.IntN(5)

		due, err := policy.Missed{CatchUp: keep}.Collect(policy.Asking(uneven), start, now, nil)
		all := slices.Collect(trigger.Times(uneven, start.Add(-1), now))
		if want := all[max(len(all)-keep, 0):]; err != nil || !slices.EqualFunc(due.Run, want, time.Time.Equal) ||
			!due.Next.Equal(uneven.Next(now)) || due.Missed != uint64(min(len(all)-len(want), policy.MaxCatchUp)) {
			t.Fatalf("period %v: got %+v, %v; want %v of %d", period, due, err, want, len(all))
		}
	}
}

func TestCollectKeepsWhatCameBeforeAnError(t *testing.T) {
	broken := errors.New("broken")
	due, err := policy.Missed{}.Collect(func(time.Time) (time.Time, error) { return time.Time{}, broken }, start, start, nil)
	if !errors.Is(err, broken) || len(due.Run) != 1 || !due.Next.IsZero() {
		t.Errorf("got %+v, %v", due, err)
	}
}

func TestAskRefusesATriggerThatDoesNotAdvance(t *testing.T) {
	_, err := policy.Ask(triggerFunc(func(after time.Time) time.Time { return after }), start)
	if err == nil || !strings.Contains(err.Error(), "does not advance") {
		t.Errorf("got %v", err)
	}
}

func TestAPastOneShotRunsUnlessSinceCoversIt(t *testing.T) {
	at := trigger.At(start)
	if got := at.Next(policy.Origin(at, second(5), time.Time{})); !got.Equal(start) {
		t.Errorf("without since: %v", got)
	}
	if got := at.Next(policy.Origin(at, second(5), start)); !got.IsZero() {
		t.Errorf("with since: %v", got)
	}
}

func TestAMarkIsBelievedUpToADayAhead(t *testing.T) {
	day := start.Add(24 * time.Hour)
	if !policy.Believed(time.Time{}, start) || !policy.Believed(day, start) || policy.Believed(day.Add(1), start) {
		t.Error("the limit is not one day")
	}
}

func TestRetryWaitsDoubleWithJitter(t *testing.T) {
	r := policy.Retry{Attempts: math.MaxInt, First: time.Second, Longest: 5 * time.Second}
	for attempt, most := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 3: 4 * time.Second, 4: r.Longest, 1000: r.Longest} {
		seen := map[time.Duration]bool{}
		for range 100 {
			wait, again := r.Wait(attempt)
			if seen[wait] = true; !again || wait < most/2 || wait > most {
				t.Fatalf("after attempt %d: %v, %v", attempt, wait, again)
			}
		}
		if len(seen) < 50 {
			t.Errorf("after attempt %d: only %d different waits", attempt, len(seen))
		}
	}
	if _, again := (policy.Retry{Attempts: 3, First: 1, Longest: 1}).Wait(3); again {
		t.Error("a fourth of three attempts")
	}
}

func TestLimitsAreChecked(t *testing.T) {
	for _, r := range []policy.Retry{{First: 1, Longest: 1}, {Attempts: 1, Longest: 1}, {Attempts: 1, First: 2, Longest: 1}} {
		if r.Check() == nil {
			t.Errorf("%+v passed", r)
		}
	}
	if policy.CheckCatchUp(0) == nil || policy.CheckCatchUp(1001) == nil {
		t.Error("a bad CatchUp passed")
	}
	if err := errors.Join(policy.Retry{Attempts: 1, First: 1, Longest: 1}.Check(), policy.CheckCatchUp(1000)); err != nil {
		t.Error(err)
	}
}
