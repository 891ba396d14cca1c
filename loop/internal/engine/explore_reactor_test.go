//go:build yieldpoints

package engine

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/slack"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// firesBy lets the clock reach limit, and checks that the timers have fired by then.
func firesBy(t *testing.T, o *yieldsync.Order, e fixture, limit time.Duration, timers ...*funcTimer) {
	o.Do(func() { o.Pass(limit - time.Duration(e.Now())) })
	for _, timer := range timers {
		if when, pending := timer.Deadline(); pending {
			t.Errorf("a timer for %v is still pending at %v", time.Duration(when), limit)
		}
	}
}

func TestEveryOrderOfArmingAndGoingToSleep(t *testing.T) {
	for name, shards := range map[string][2]int{"one shard": {0, 0}, "two shards": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
				e := newFixture(t)
				defer e.close()
				e.timer(e.Worker, 0, func() {}).Reset(ms)
				e.timer(e.Worker, 0, func() {}).Reset(time.Hour)
				o.Pass(ms)
				a, b := e.timer(e.Worker, shards[0], func() {}), e.timer(e.Worker, shards[1], func() {})
				o.Race(func() { a.Reset(2 * ms) }, func() { b.Reset(5 * ms) })
				firesBy(t, o, e, 3*ms, a)
				firesBy(t, o, e, 6*ms, b)
			})
		})
	}
}

// The wake-up that a caller asks for may come before the caller's next step.
func TestEveryOrderOfArmingAndItsOwnWakeUp(t *testing.T) {
	yieldsync.Explore(t, 3, func(t *testing.T, o *yieldsync.Order) {
		e := newFixture(t)
		defer e.close()
		a := e.timer(e.Inline, 0, func() {})
		o.Race(func() { a.Reset(ms) }, func() { o.Pass(ms) })
		firesBy(t, o, e, 2*ms, a)
	})
}

// Neither may put the wake-up back, or count on the other to set it.
func TestEveryOrderOfTwoCallersAndASleepingReactor(t *testing.T) {
	for name, shard := range map[string]int{"one shard": 0, "two shards": 1} {
		for _, d := range []time.Duration{ms, 2 * ms} {
			t.Run(name+"/"+d.String(), func(t *testing.T) {
				yieldsync.Explore(t, 3, func(t *testing.T, o *yieldsync.Order) {
					e := newFixture(t)
					defer e.close()
					arm := func(timer *funcTimer, d time.Duration) func() {
						return func() {
							timer.Reset(d)
							if e.alarm.after(int64(d)) {
								t.Errorf("Reset(%v) returned before the wake-up was set", d)
							}
						}
					}
					a, b := e.timer(e.Inline, 0, func() {}), e.timer(e.Inline, shard, func() {})
					o.Race(arm(a, ms), arm(b, d))
					firesBy(t, o, e, ms, a)
					firesBy(t, o, e, d, b)
				})
			})
		}
	}
}

// Two long timers share a wake-up at the later deadline. A short one falls between them, so it
// lowers no next check, and has too little slack to wait.
func TestEveryOrderOfASharedWakeUpAndAShortTimer(t *testing.T) {
	yieldsync.Explore(t, 3, func(t *testing.T, o *yieldsync.Order) {
		e := newFixture(t, func(c *Config) { c.Slack = slack.Proportional })
		defer e.close()
		const start = time.Second - 100*us
		e.timer(e.Inline, 0, func() {}).Reset(time.Second)
		last := e.timer(e.Inline, 0, func() {})
		last.Reset(time.Second + 800*us)
		o.Pass(start)
		e.timer(e.System, 0, func() {}).Reset(0)
		short := e.timer(e.Inline, 0, func() {})
		o.Race(func() { short.Reset(200 * us) })
		firesBy(t, o, e, start+200*us, short)
		firesBy(t, o, e, time.Second+1800*us, last)
	})
}

// A poller may wake a goroutine early, or two at once. The retry under contention is such a wake-up too.
func TestEveryOrderOfSpuriousWakeUpsKeepsOneReactor(t *testing.T) {
	yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
		e := newFixture(t)
		defer e.close()
		var running bool
		fire := func() {
			if running {
				t.Error("two inline callbacks overlap")
			}
			running = true
			o.Yield()
			running = false
		}
		a, b, c := e.timer(e.Inline, 0, fire), e.timer(e.Inline, 1, fire), e.timer(e.Inline, 1, fire)
		a.Reset(ms)
		b.Reset(ms)
		c.Reset(2 * ms)
		o.Race(func() { o.Pass(ms) }, e.serve, e.reactor.resume)
		firesBy(t, o, e, ms, a, b)
		firesBy(t, o, e, 2*ms, c)
	})
}

// The first callback takes a whole time slice, or ends its goroutine.
func TestEveryOrderOfHandingOverTheReactor(t *testing.T) {
	for name, first := range map[string]func(*yieldsync.Order){
		"time slice": func(o *yieldsync.Order) { o.Pass(ms) },
		"Goexit":     func(*yieldsync.Order) { runtime.Goexit() },
	} {
		t.Run(name, func(t *testing.T) {
			yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
				e := newFixture(t)
				defer e.close()
				e.timer(e.Inline, 0, func() { first(o) }).Reset(1)
				left, late := e.timer(e.Inline, 1, func() {}), e.timer(e.Worker, 0, func() {})
				left.Reset(2)
				o.Pass(2)
				o.Race(func() { late.Reset(2 * ms) })
				firesBy(t, o, e, time.Duration(e.Now()), left)
				firesBy(t, o, e, 3*ms+2, late)
			})
		})
	}
}

// armInOrder arms timers a nanosecond apart, in the given shards. They note their turn in fired.
// The last is armed first, so that a shard may spend a batch on sorting and make nothing due.
func armInOrder(e fixture, q *Queue, shards []int, fired *[]int) []*funcTimer {
	timers := make([]*funcTimer, len(shards))
	for i, shard := range slices.Backward(shards) {
		timers[i] = e.timer(q, shard, func() { *fired = append(*fired, i) })
		timers[i].Reset(time.Duration(i + 1))
	}
	return timers
}

func TestEveryOrderOfAStopKeepsDeadlineOrderAcrossShards(t *testing.T) {
	// The first shard needs more than one batch for its timers, which all come before the other's.
	batches := append(make([]int, 2*deadline.Batch+1), 1)
	for name, c := range map[string]struct {
		shards []int
		inline bool
		bound  int
	}{
		"inline":                {[]int{0, 1, 0, 1}, true, 2},
		"inline, in batches":    {batches, true, 1},
		"at the workers' limit": {[]int{0, 1, 0, 1}, false, 2},
	} {
		t.Run(name, func(t *testing.T) {
			yieldsync.Explore(t, c.bound, func(t *testing.T, o *yieldsync.Order) {
				e := newFixture(t, withWorkers(1))
				defer e.close()
				q := e.Worker
				if c.inline {
					q = e.Inline
				}
				var fired []int
				timers := armInOrder(e, q, c.shards, &fired)
				o.Pass(ms)
				want := len(timers)
				o.Race(func() {
					if timers[0].Stop() {
						want--
					}
				})
				if len(fired) != want || !slices.IsSorted(fired) {
					t.Errorf("want %d in order, fired %v", want, fired)
				}
			})
		})
	}
}

// blockers makes timers whose callbacks all block until the end of the scenario.
type blockers struct {
	o             *yieldsync.Order
	e             fixture
	made, started int
	released      bool
}

func (b *blockers) timer(q *Queue, shard int) *funcTimer {
	b.made++
	return b.e.timer(q, shard, func() {
		b.started++
		b.o.Until(func() bool { return b.released })
	})
}

func (b *blockers) finish(t *testing.T) {
	if b.started != b.made {
		t.Errorf("%d of %d callbacks have started", b.started, b.made)
	}
	b.released = true
	b.e.close()
}

func TestEveryOrderOfExpiryAndEnqueueStrandsNoCallback(t *testing.T) {
	yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
		e := newFixture(t)
		b := &blockers{o: o, e: e}
		b.timer(e.Worker, 0).Reset(ms)
		b.timer(e.Worker, 1).Reset(ms)
		o.Pass(ms)
		o.Race(func() { b.timer(e.Job, 0).Enqueue(0) })
		b.finish(t)
	})
}

func TestEveryOrderOfABlockedInlineCallbackAndTheWorkers(t *testing.T) {
	yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
		e := newFixture(t)
		b := &blockers{o: o, e: e}
		b.timer(e.Inline, 0).Reset(ms)
		b.timer(e.Worker, 0).Reset(ms)
		b.timer(e.Worker, 0).Reset(ms)
		o.Pass(ms)
		o.Race()
		b.finish(t)
	})
}

// The wake-up that a solo worker counts on is the last. It may come at any step of that worker.
func TestEveryOrderOfASoloWorkerAndTheNextWakeUp(t *testing.T) {
	for name, c := range map[string]struct{ expiring, enqueued int }{"expiring": {3, 0}, "enqueued": {0, 2}} {
		t.Run(name, func(t *testing.T) {
			yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
				e := newFixture(t, func(c *Config) { c.Slack = slack.Rule(100 * us) })
				b := &blockers{o: o, e: e}
				nextWakeUp := false
				e.timer(e.Worker, 0, func() { o.Until(func() bool { return nextWakeUp }) }).Reset(ms)
				e.timer(e.System, 0, func() {}).Reset(ms + 50*us)
				for range c.expiring {
					b.timer(e.Worker, 0).Reset(2 * ms)
				}
				e.timer(e.System, 0, func() { nextWakeUp = true }).Reset(2 * ms)
				e.timer(e.System, 0, func() {}).Reset(900 * us) // whose wake-up plans the shared one
				o.Do(func() { o.Pass(900 * us) })
				o.Pass(150 * us)
				if !e.alarm.shared {
					t.Error("the wake-up is not shared")
				}
				o.Do()
				o.Race(func() { o.Pass(950 * us) }, func() {
					o.Until(func() bool { return nextWakeUp })
					for range c.enqueued {
						b.timer(e.Job, 0).Enqueue(0)
					}
				})
				b.finish(t)
			})
		})
	}
}

func TestEveryOrderOfShutdownAndAHoldFromACallback(t *testing.T) {
	yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
		e := newFixture(t)
		defer e.close()
		var working, returned bool
		e.timer(e.Job, 1, func() {
			working = true
			e.Hold()
			yieldsync.Go(func() {
				working = false
				e.Release()
			})
		}).Reset(0)
		o.Race(func() {
			e.Refuse(func() {})
			returned = e.Wait(context.Background()) == nil && !working
		})
		if !returned {
			t.Error("Wait did not return, or did so during a Hold")
		}
	})
}

func TestEveryOrderOfCloseAndTheReactorEndsEachTimerOnce(t *testing.T) {
	yieldsync.Explore(t, 2, func(t *testing.T, o *yieldsync.Order) {
		e := newFixture(t)
		ended := 0
		end := func(*Timer) { ended++ }
		kind := NewKind(e.Engine, Behavior[Timer]{Fire: end, Discard: end})
		var timers [3]Timer
		for i := range timers {
			kind.BindShard(&timers[i], e.System, i)
			timers[i].Reset(ms + time.Duration(i/2))
		}
		o.Pass(ms)
		o.Race(e.close)
		wakeups := e.Stats().Wakeups
		o.Do(func() { o.Pass(time.Second) })
		if ended != len(timers) || e.Stats().Wakeups != wakeups {
			t.Errorf("%d timers ended %d times, with %d wake-ups after Close", len(timers), ended, e.Stats().Wakeups-wakeups)
		}
	})
}
