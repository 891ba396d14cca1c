package durable

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

func TestAPutUnderAWrongClockNeitherSilencesNorRepeats(t *testing.T) {
	noon := time.Date(2200, 1, 1, 12, 0, 0, 0, time.UTC)
	boot := time.Unix(0, 0).UTC()
	// put is Put of one job at now, and runAll is a replica that runs what is then due.
	put := func(t *testing.T, old *row, schedule trigger.Trigger, now time.Time) *row {
		wanted, err := prepare([]Job{{Name: "j", Handler: "h", Trigger: schedule}})
		if err != nil {
			t.Fatal(err)
		}
		p := putter{tx: &tx{clockReading: clockReading{now: now}}, triggers: triggerCache{}}
		r, err := p.merge(wanted[0], old)
		if err != nil {
			t.Fatal(err)
		}
		return r
	}
	runAll := func(r *row, now time.Time) (runs []time.Time) {
		s, catchUp := &r.state, rules{CatchUp: 5}
		s.advance(trigger.Must(r.trigger(triggerCache{})), catchUp, now)
		for s.acquire(catchUp, now, "token", now) {
			runs = append(runs, s.Run.Scheduled)
			s.finish(catchUp, span{now, now}, now, Succeeded, "")
		}
		return runs
	}
	hourly := trigger.Must(trigger.Cron("CRON_TZ=UTC @hourly"))
	for name, c := range map[string]struct {
		schedule trigger.Trigger
		added    time.Duration // before noon
		want     []time.Time
	}{
		"has run":        {hourly, 3 * time.Hour, []time.Time{noon.Add(time.Hour)}},
		"has not run":    {hourly, 0, []time.Time{noon.Add(time.Hour)}},
		"a finished one": {trigger.At(noon), time.Hour, nil},
	} {
		t.Run("at 1970, "+name, func(t *testing.T) {
			r := put(t, nil, c.schedule, noon.Add(-c.added))
			runAll(r, noon)
			r = put(t, r, c.schedule, boot)
			if got := runAll(r, noon.Add(90*time.Minute)); !slices.EqualFunc(got, c.want, time.Time.Equal) || r.state.Missed > 0 {
				t.Errorf("once the clock is set it runs %v and misses %d, want %v", got, r.state.Missed, c.want)
			}
		})
	}
	t.Run("added a year ahead", func(t *testing.T) {
		r := put(t, put(t, nil, hourly, noon.AddDate(1, 0, 0)), hourly, noon)
		for now := noon.Add(time.Hour); now.Before(noon.AddDate(1, 0, 2)); now = now.Add(time.Hour) {
			if got := runAll(r, now); len(got) != 1 || !got[0].Equal(now) {
				t.Fatalf("at %v it runs %v", now, got)
			}
		}
	})
	t.Run("a finished At of now, from a replica far behind", func(t *testing.T) {
		r := put(t, nil, trigger.At(noon), noon)
		r.state.Immediate = true
		runAll(r, noon)
		if got := runAll(put(t, r, trigger.At(time.Time{}), noon), noon); got != nil {
			t.Errorf("it runs again for %v", got)
		}
	})
}

// The tests on real databases are in bench/durable. This one takes a job's state through random
// claims, results and deaths, storing it after each, and accounts for every occurrence.
func TestEveryOccurrenceEndsOnceOrIsCounted(t *testing.T) {
	const occurrences, lease = 60, 150 * time.Second
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		pick := func(longest time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(longest))) }
		now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		schedule := trigger.Must(trigger.Every(time.Minute, trigger.Start(now.Add(time.Minute)), trigger.End(now.Add(occurrences*time.Minute))))
		r := rules{CatchUp: rng.IntN(5), Grace: time.Duration(rng.IntN(3)) * time.Minute, AtMostOnce: rng.IntN(3) == 0}
		if rng.IntN(2) == 0 {
			r.Attempts, r.RetryFirst, r.RetryLongest = 3, 20*time.Second, 2*time.Minute
		}
		var s state
		if err := s.follow(schedule, now); err != nil {
			t.Fatal(err)
		}

		attempts := map[time.Time]int{}
		over := map[time.Time]bool{}
		for steps := 0; !s.finished(); steps++ {
			stored, err := json.Marshal(&s)
			if s = (state{}); err != nil || json.Unmarshal(stored, &s) != nil || s.wakeTime().IsZero() || steps > 1000 {
				t.Fatalf("seed %d: stuck at %s, with error %v", seed, stored, err)
			}
			if wake := s.wakeTime(); wake.After(now) {
				now = wake
			}
			if rng.IntN(5) == 0 {
				now = now.Add(pick(5 * time.Minute)) // no replica is up
			}
			s.expireLease(r, now)
			s.advance(schedule, r, now)
			if !s.acquire(r, now, "token", now.Add(lease)) {
				continue
			}
			run := *s.Run
			if over[run.Scheduled] || run.Attempt != attempts[run.Scheduled]+1 || run.Scheduled.After(now) ||
				run.Attempt == 1 && r.Grace > 0 && now.Sub(run.Scheduled) > r.Grace {
				t.Fatalf("seed %d: at %v leased %+v, after %d attempts", seed, now, run, attempts[run.Scheduled])
			}
			if s.expireLease(r, now.Add(lease-1)) || s.acquire(r, now.Add(lease-1), "rival", now) {
				t.Fatalf("seed %d: a live lease was taken over", seed)
			}
			took := span{now, now.Add(pick(2 * time.Minute))}
			switch rng.IntN(6) {
			case 0:
				s.release(now)
				continue
			case 1: // the replica dies
				over[run.Scheduled] = r.AtMostOnce
			case 2:
				s.finish(r, took, took.To, Failed, "no")
				over[run.Scheduled] = run.Attempt >= r.Attempts
			default:
				s.finish(r, took, took.To, Succeeded, "")
				over[run.Scheduled] = true
			}
			attempts[run.Scheduled], now = run.Attempt, took.To
		}
		for scheduled, ended := range over {
			if !ended {
				t.Errorf("seed %d: the run for %v was not tried again", seed, scheduled)
			}
		}
		if got := uint64(len(over)) + s.Skipped + s.Missed; got != occurrences {
			t.Errorf("seed %d: %d ran, %d were skipped and %d missed, of %d", seed, len(over), s.Skipped, s.Missed, occurrences)
		}
	}
}
