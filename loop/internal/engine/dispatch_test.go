package engine

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop/internal/slack"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// workInTurns gives one worker a backlog in each shard, and returns whose callbacks it ran.
func workInTurns(t *testing.T, each int, shards func(e fixture) []*shard) (ran []int) {
	e := newFixture(t, func(c *Config) { c.Shards = 4 })
	defer e.close()
	for i, s := range shards(e) {
		for range each {
			timer := e.timer(s.queue, s.number, func() {
				ran = append(ran, i)
				time.Sleep(time.Duration(shardTurn) / 5)
			})
			s.enqueue(&timer.Timer, 0) // which wakes no worker
		}
	}
	e.work()
	return ran
}

// work is one worker that spawns no other.
func (e fixture) work() {
	d := (*dispatcher)(e.Engine)
	for c, ok := d.Take(); ok; c, ok = d.Take() {
		for ok {
			c, ok = d.Run(c, true)
		}
	}
}

func TestShardsTakeTurnsAtAWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ran := workInTurns(t, 100, func(e fixture) []*shard {
			return []*shard{e.Worker.shards[0], e.Worker.shards[2], e.Worker.shards[3]}
		})
		if len(ran) != 300 {
			t.Fatalf("%d of 300 callbacks ran", len(ran))
		}
		// A turn is five callbacks, and with no job waiting a shard has two in a row.
		for round := range slices.Chunk(ran[:270], 30) {
			if !slices.Contains(round, 0) || !slices.Contains(round, 1) || !slices.Contains(round, 2) {
				t.Fatalf("a shard was left out of %v", round)
			}
		}
		if switches := len(slices.Compact(ran)); switches > 300/5 {
			t.Errorf("the worker changed shards %d times, more than once a turn", switches)
		}
	})
}

func TestJobsAndTimersGetHalfOfAWorkerEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ran := workInTurns(t, 100, func(e fixture) []*shard {
			return []*shard{e.Worker.shards[1], e.Job.shards[0], e.Job.shards[1], e.Job.shards[2]}
		})
		for round := range slices.Chunk(ran[:200], 10) {
			if timers := len(slices.DeleteFunc(slices.Clone(round), func(i int) bool { return i != 0 })); timers != 5 {
				t.Fatalf("timers had %d of the calls in %v", timers, round)
			}
		}
	})
}

// startOrder makes n timers due in one shard, and returns the order in which workers start them if
// every callback blocks.
func startOrder(t *testing.T, n int, configure ...func(*Config)) (started []int) {
	e := newFixture(t, configure...)
	defer e.close()
	for i := range n {
		timer := e.timer(e.Worker, 0, func() { started = append(started, i) })
		timer.shard.enqueue(&timer.Timer, 0) // which wakes no worker
	}
	d := (*dispatcher)(e.Engine)
	for c, ok := d.Take(); ok; c, ok = d.Take() {
		d.Run(c, false)
	}
	return started
}

func TestTimerBehindALongBacklogStartsAtOnceAndTheBacklogGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 1000
		started := startOrder(t, n)
		if want := []int{n - 1, 0, n - 2, 1}; !slices.Equal(started[:4], want) {
			t.Errorf("the first to start were %v, want %v", started[:4], want)
		}
		slices.Sort(started)
		if len(started) != n || len(slices.Compact(started)) != n {
			t.Errorf("want each of %d timers started once", n)
		}
	})
}

func TestShortBacklogOrOneUnderAWorkerLimitStartsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, started := range [][]int{startOrder(t, 100), startOrder(t, 1000, withWorkers(8))} {
			if len(started) == 0 || !slices.IsSorted(started) {
				t.Errorf("started in the order %v", started)
			}
		}
	})
}

func TestAtTheLimitJobsAndTimersAlternateEachInDeadlineOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newFixture(t, withWorkers(1))
		defer e.close()
		var ran []int
		for i := range 8 {
			e.timer([]*Queue{e.Job, e.Worker}[i/4], i%2, func() { ran = append(ran, i) }).Arm(int64(ms)+int64(i), 0)
		}
		e.timer(e.Inline, 0, func() { time.Sleep(2 * ms) }).Reset(1) // so that one pass finds them all
		time.Sleep(time.Second)
		synctest.Wait()
		if want := []int{0, 4, 1, 5, 2, 6, 3, 7}; !slices.Equal(ran, want) {
			t.Errorf("ran %v, want %v", ran, want)
		}
	})
}

// startSolo makes a worker start first at 1050 µs, on its own. The next wake-up is at 2 ms.
func startSolo(t *testing.T, first func(fixture)) fixture {
	e := newFixture(t, func(c *Config) { c.Slack = slack.Rule(100 * us) })
	e.timer(e.Worker, 0, func() { first(e) }).Reset(ms)
	for _, d := range []time.Duration{850 * us, 1050 * us, 2 * ms} { // the first plans a shared wake-up
		e.timer(e.System, 0, func() {}).Reset(d)
	}
	return e
}

func TestNextWakeUpStartsWhatABlockedSoloWorkerLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		e := startSolo(t, func(fixture) { <-release })
		defer e.close()
		var startedAt [3]atomic.Int64
		for i := range startedAt {
			e.timer(e.Worker, 0, func() { startedAt[i].Store(e.Now()); <-release }).Reset(ms + 10*us)
		}
		time.Sleep(time.Second)
		for i := range startedAt {
			if at := time.Duration(startedAt[i].Load()); at != 2*ms {
				t.Errorf("callback %d started at %v, want 2ms", i, at)
			}
		}
	})
}

func TestSoloEndsWithTheNextWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		var started atomic.Int64
		e := startSolo(t, func(e fixture) {
			time.Sleep(10 * ms)
			for range 2 {
				// Enqueue, had it come while this worker was searching, would have woken no other.
				timer := e.timer(e.Worker, 0, func() { started.Add(1); <-release })
				timer.shard.enqueue(&timer.Timer, 0)
			}
		})
		defer e.close()
		time.Sleep(time.Second)
		if started.Load() != 2 {
			t.Errorf("%d of 2 callbacks started", started.Load())
		}
	})
}

func TestQuickCallbacksShareAReadingButNotWithATimerThatCameDueSince(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newFixture(t)
		defer e.close()
		s := e.Worker.shards[0]
		enqueue := func(f func()) { s.enqueue(&e.timer(e.Worker, 0, f).Timer, e.Now()) } // which wakes no worker
		enqueue(func() {})
		enqueue(func() {
			time.Sleep(time.Second)
			enqueue(func() {})
			time.Sleep(3 * ms)
		})
		e.work()
		if got := e.Stats().Lateness.Sum; got != 3*ms {
			t.Errorf("the callbacks were %v late in all, want 3ms", got)
		}
	})
}

func TestSlowCallbacksAreEachTimedSoonAfterQuickOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newFixture(t)
		defer e.close()
		const slow = 100
		for i := range 1 + slow {
			timer := e.timer(e.Worker, 0, func() { time.Sleep(time.Duration(min(i, 1)) * ms) })
			timer.shard.enqueue(&timer.Timer, 0)
		}
		e.work()
		exact := slow * (slow - 1) / 2 * ms
		if lost := exact - e.Stats().Lateness.Sum; lost < 0 || lost > 7*(7+1)/2*ms {
			t.Errorf("%v of the lateness went uncounted, more than that of 7 callbacks", lost)
		}
	})
}

func TestAtTheLimitOrderHoldsAfterAWorkersTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newFixture(t, withWorkers(1))
		defer e.close()
		time.Sleep(time.Second)
		var ran []int64
		for due, shard := range []int{0, 0, 1, 0} {
			timer := e.timer(e.Worker, shard, func() { ran = append(ran, int64(due)) })
			timer.shard.enqueue(&timer.Timer, int64(due))
		}
		d := (*dispatcher)(e.Engine)
		c, _ := e.Worker.shards[0].take(anyDeadline, e.Now())
		c.turn.left = uint16(shardTurn)
		c, _ = d.Run(c, true) // takes the second, and does not publish the time of the last
		d.Run(c, false)
		e.pool.Wake()
		synctest.Wait()
		if !slices.IsSorted(ran) || len(ran) != 4 {
			t.Errorf("ran %v", ran)
		}
	})
}
