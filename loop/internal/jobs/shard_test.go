package jobs

import (
	"context"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// Every lock that the scheduler has is held here, but for that of the job's own shard.
func TestARunNeedsOnlyItsOwnShard(t *testing.T) {
	t.Parallel()
	s := open()
	defer s.shut()
	ran := make(chan struct{}, 1)
	run := func(context.Context) error {
		select {
		case ran <- struct{}{}:
		default:
		}
		return nil
	}
	j := must(s.Schedule(must(trigger.Every(time.Millisecond)), run, plain()))
	for i := range s.shards {
		if sh := &s.shards[i]; sh != j.shard {
			sh.lock()
			defer sh.unlock()
		}
	}
	s.events.mu.Lock()
	defer s.events.mu.Unlock()
	s.watch.poll.Stop() // a poll, off Linux, takes the watch's lock on the reactor
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	for range 5 {
		select {
		case <-ran:
		case <-time.After(20 * time.Second):
			t.Fatal("the job does not run")
		}
	}
}

func TestEachVisitsInBatchesWhileJobsComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, rng := open(), rand.New(rand.NewPCG(1, 2))
		defer s.shut()
		var all []*Job
		for range 3000 {
			all = append(all, must(s.Every(time.Hour, nothing, plain())))
		}
		visits, inBatch := map[*Job]int{}, 0
		s.each(func(j *Job) { visits[j]++; inBatch++ }, func() bool {
			if inBatch > batchSize {
				t.Errorf("%d jobs in one hold of a lock", inBatch)
			}
			inBatch = 0
			for range 50 {
				all[rng.IntN(len(all))].Cancel()
			}
			must(s.Every(time.Hour, nothing, plain()))
			if listed := s.List(); len(listed) != s.Stats().Pending { // it passes the other walk's bookmarks
				t.Errorf("%d jobs are listed, of %d", len(listed), s.Stats().Pending)
			}
			return true
		})
		for i, j := range all {
			if visits[j] > 1 || visits[j] == 0 && j.Err() == nil {
				t.Fatalf("job %d was visited %d times", i, visits[j])
			}
		}
	})
}

func TestJobsSpreadOverTheShards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open()
		defer s.shut()
		unnamed, named := map[*shard]int{}, map[*shard]int{}
		for i := range 1000 {
			o := plain()
			unnamed[must(s.Every(time.Hour, nothing, o)).shard]++
			o.Name = "job " + strconv.Itoa(i)
			named[must(s.Every(time.Hour, nothing, o)).shard]++
		}
		for i := range s.shards {
			if sh := &s.shards[i]; unnamed[sh] < 150 || named[sh] < 150 {
				t.Errorf("shard %d has %d and %d of 1,000 each", i, unnamed[sh], named[sh])
			}
		}
	})
}

func TestSparesAreDroppedAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open()
		defer s.shut()
		for range 3000 {
			must(s.Every(time.Second, nothing, plain()))
		}
		pass(time.Second)
		for i := range s.shards {
			sh := &s.shards[i]
			sh.lock()
			if n := len(sh.spareCalls) + len(sh.spareWork); n > 0 {
				t.Errorf("shard %d keeps %d", i, n)
			}
			sh.unlock()
		}
	})
}

func TestSlackRoundsDownToCommonSteps(t *testing.T) {
	for given, want := range map[time.Duration]time.Duration{
		0: 0, 999: 0, 1999: time.Microsecond, 499 * time.Microsecond: 200 * time.Microsecond,
		time.Millisecond: time.Millisecond, 7 * time.Second: 5 * time.Second, 1 << 62: 1000 * time.Second,
	} {
		if got := slackOf(given).duration(); got != want {
			t.Errorf("%v becomes %v, want %v", given, got, want)
		}
	}
}

// lockProbe is a user's error that says whether it is formatted under a shard's lock.
type lockProbe struct{ shard *shard }

func (p *lockProbe) Unwrap() error { return jobstate.ErrStop }

func (p *lockProbe) Error() string {
	if !p.shard.mu.TryLock() {
		return "locked"
	}
	p.shard.mu.Unlock()
	return "free"
}

func TestAUsersErrorIsNotFormattedUnderTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, probe := open(), new(lockProbe)
		defer s.shut()
		j := must(s.Every(time.Second, func(context.Context) error { return probe }, plain()))
		probe.shard = j.shard
		pass(time.Second)
		if got, want := j.Pause().Error(), "loop: the job has ended: free"; got != want {
			t.Errorf("Pause returned %q, want %q", got, want)
		}
	})
}
