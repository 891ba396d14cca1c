package trigger_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestJitterFiresOnceForEachHour(t *testing.T) {
	const d = 120 * time.Second
	for least, opts := range map[time.Duration][]trigger.JitterOption{
		-d: {trigger.Seed(1)},
		0:  {trigger.Seed(2), trigger.LaterOnly()},
	} {
		var quarters [4]int
		for i, got := range take(must(trigger.Jitter(cron("@hourly"), d, opts...)), future.Add(-30*time.Minute), 1000) {
			shift := got.Sub(future.Add(time.Duration(i) * time.Hour))
			if shift < least || shift > d {
				t.Fatalf("run %d is moved by %v", i, shift)
			}
			quarters[4*(shift-least)/(d-least+1)]++
		}
		if slices.Min(quarters[:]) < 200 {
			t.Errorf("the amounts are uneven: %v", quarters)
		}
	}
}

// Periods of a few nanoseconds would make independent amounts collide.
func TestJitterThatReordersLosesNothing(t *testing.T) {
	skipIfShort(t)
	rng := rand.New(rand.NewPCG(5, 6))
	for round := range 120 {
		const count = 100
		period := time.Duration(1 + rng.Int64N(1<<rng.IntN(30)))
		d, end := time.Duration(rng.Int64N(20*int64(period))), future.Add((count-1)*period)
		opts := []trigger.JitterOption{trigger.Seed(rng.Uint64()), trigger.LaterOnly()}[:1+round%2]
		tr := must(trigger.Jitter(every(period, future, trigger.End(end)), d, opts...))
		all := take(tr, time.Time{}, count+1)
		if len(all) != count || all[0].Before(future) || all[count-1].After(end) {
			t.Fatalf("%v: %d times from %v to %v", tr, len(all), all[0], all[len(all)-1])
		}
		for i, got := range all {
			if shift := got.Sub(future) - time.Duration(i)*period; shift.Abs() > d || round%2 == 1 && shift < 0 {
				t.Fatalf("%v: time %d is %v off the grid", tr, i, shift)
			}
			if i > 0 {
				after := all[i-1].Add(time.Duration(rng.Int64N(int64(got.Sub(all[i-1])))))
				if again := tr.Next(after); !again.Equal(got) {
					t.Fatalf("%v after %v: got %v, want %v", tr, after, again, got)
				}
			}
		}
	}
}

func TestJitterDependsOnlyOnSeedAndOccurrence(t *testing.T) {
	first := func(tr trigger.Trigger, opts ...trigger.JitterOption) []time.Time {
		return take(must(trigger.Jitter(tr, 5*time.Minute, opts...)), future, 50)
	}
	mornings := cron("*/2 9 * * *")
	// The same times, from a member that answers a step at a time.
	filtered := must(trigger.During(cron("*/2 * * * *"), trigger.Window{From: "09:00", To: "10:00"}, utc))
	want := first(mornings, trigger.Seed(7))
	if got := first(filtered, trigger.Seed(7)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if slices.Equal(first(mornings, trigger.Seed(8)), want) || slices.Equal(first(mornings), first(mornings)) {
		t.Error("different seeds gave the same times")
	}
}

func TestJitterDoesNotMoveIntoThePast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		made, kept := time.Now(), 0
		due := made.Add(time.Second)
		for seed := range uint64(100) {
			tr := must(trigger.Jitter(trigger.At(due), time.Hour, trigger.Seed(seed)))
			got := tr.Next(time.Time{})
			if got.Before(made) {
				t.Fatalf("seed %d: %v is before %v", seed, got, made)
			}
			if got.Equal(due) {
				kept++
			}
		}
		if kept < 30 || kept > 70 {
			t.Errorf("%d of 100 kept their own time, want about half", kept)
		}
	})
}

func TestJitterIsTheSameAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		build := func() trigger.Trigger { return must(trigger.Jitter(cron("@hourly"), time.Minute, trigger.Seed(9))) }
		time.Sleep(30 * time.Minute)
		start := time.Now()
		want := take(build(), start, 20)
		time.Sleep(10 * time.Hour)
		checkTimes(t, build(), start, 20, want)
	})
}

func TestJitterLimits(t *testing.T) {
	skipIfShort(t)
	for _, secondly := range []trigger.Trigger{every(time.Second, future), cron("* * * * * *"), cron("* * 9 * * *")} {
		if tr := must(trigger.Jitter(secondly, 1024*time.Second)); len(take(tr, future, 3)) != 3 {
			t.Errorf("%v has no times", tr)
		}
		refusal(t, "1024 occurrences")(trigger.Jitter(secondly, 1025*time.Second))
		refusal(t, "negative")(trigger.Jitter(secondly, -1))
		refusal(t, "option is nil")(trigger.Jitter(secondly, 1, nil))
	}

	burstFarOff := must(trigger.Or(cron("@hourly"), every(1, future)))
	if _, err := must(trigger.Jitter(burstFarOff, time.Second)).(searcher).Search(future); !errors.Is(err, trigger.ErrSearchLimit) {
		t.Errorf("in the burst: got %v", err)
	}

	tr, err := cron("* * * * *"), error(nil)
	for err == nil {
		tr, err = trigger.Jitter(tr, 10*time.Minute, trigger.Seed(1))
	}
	refusal(t, "nest fewer")(tr, err)
}

func TestJitterOfAtKeepsItsInstant(t *testing.T) {
	for seed := range uint64(20) {
		inner := must(trigger.Jitter(trigger.At(time.Time{}), time.Hour, trigger.Seed(seed)))
		for _, tr := range []trigger.Trigger{inner, roundTrip(t, inner), must(trigger.Jitter(inner, time.Minute))} {
			once, ok := tr.(interface{ Instant() time.Time })
			if !ok {
				t.Fatalf("%v has no Instant", tr)
			}
			checkTimes(t, tr, time.Time{}, 2, []time.Time{once.Instant()})
		}
	}
}

func TestJitterKeepsToTheBoundsOfEachMember(t *testing.T) {
	firstEnd, secondStart := future.Add(2*time.Hour), future.Add(24*time.Hour)
	either := must(trigger.Or(every(time.Hour, future, trigger.End(firstEnd)), every(time.Hour, secondStart)))
	filtered := must(trigger.During(either, trigger.Window{To: "12:00"}, utc))
	for _, member := range []trigger.Trigger{either, filtered, must(trigger.And(either, cron("@hourly")))} {
		for seed := range uint64(20) {
			tr := must(trigger.Jitter(member, 10*time.Minute, trigger.Seed(seed)))
			got := take(tr, time.Time{}, 5)
			if got[2].After(firstEnd) || got[3].Before(secondStart) {
				t.Fatalf("%v leaves a member's bounds: %v", tr, got)
			}
			if got[1].Equal(future.Add(time.Hour)) || got[4].Equal(secondStart.Add(time.Hour)) {
				t.Fatalf("%v does not move times that have room: %v", tr, got)
			}
		}
	}
}
