package wakeup

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// fakeAlarms is a clock that a test moves, and a record of the wake-ups on the way.
type fakeAlarms struct {
	w                        *waker
	clock, alarm, followUpAt int64
	alarmsSet, followUps     int
	wakeups                  []int64
}

func newFake() *fakeAlarms {
	f := &fakeAlarms{clock: int64(time.Second)}
	f.w = &waker{system: f}
	return f
}

func (f *fakeAlarms) now() int64                       { return f.clock }
func (f *fakeAlarms) setAlarm(when int64)              { f.alarm = when; f.alarmsSet++ }
func (f *fakeAlarms) setFollowUp(_ *waker, when int64) { f.followUpAt = when }

func (f *fakeAlarms) after(r *Request, d time.Duration)   { f.w.set(r, f.clock, once(f.clock, d)) }
func (f *fakeAlarms) every(r *Request, d time.Duration)   { f.w.set(r, f.clock, every(f.clock, d)) }
func (f *fakeAlarms) exactly(r *Request, d time.Duration) { f.w.set(r, f.clock, exactly(f.clock, d)) }

func (f *fakeAlarms) pass(d time.Duration) {
	end := f.clock + int64(d)
	for {
		switch {
		case f.alarm != 0 && f.alarm <= end && (f.followUpAt == 0 || f.alarm <= f.followUpAt):
			f.clock, f.alarm = f.alarm, 0
			f.wakeups = append(f.wakeups, f.clock)
		case f.followUpAt != 0 && f.followUpAt <= end:
			f.clock, f.followUpAt = f.followUpAt, 0
			f.followUps++
			f.w.followUp()
		default:
			f.clock = end
			return
		}
	}
}

func TestEveryRequestGetsAWakeupWithinItsSpacingOrTheBudgets(t *testing.T) {
	type wanted struct {
		Request
		due           int64 // 0 if none
		delay, period time.Duration
	}
	for seed := range uint64(20) {
		rng, f := rand.New(rand.NewPCG(seed, 0)), newFake()
		requests := make([]wanted, 1+rng.IntN(60))
		for range 1000 {
			r := &requests[rng.IntN(len(requests))]
			d := time.Duration(20_000 + rng.Int64N(20_000<<rng.IntN(12)))
			switch rng.IntN(8) {
			case 0:
				r.Cancel()
				r.due = 0
			case 1:
				f.every(&r.Request, d)
				r.due, r.delay, r.period = f.clock+int64(d), d, d
			default:
				f.after(&r.Request, d)
				r.due, r.delay, r.period = f.clock+int64(d), d, 0
			}
			f.wakeups = f.wakeups[:0]
			f.pass(time.Duration(rng.Int64N(1000 << rng.IntN(12))))
			for i := range requests {
				r := &requests[i]
				for _, at := range append(f.wakeups, f.clock) {
					if late := at - r.due; r.due != 0 && late > max(int64(spacingFor(r.delay)), rationedPrice) {
						t.Fatalf("seed %d: a request for %v had no wake-up %v after it was due", seed, r.delay, time.Duration(late))
					}
					woke := at != f.clock || len(f.wakeups) > 0 && f.wakeups[len(f.wakeups)-1] == at
					for woke && r.due != 0 && r.due <= at {
						r.due += int64(r.period)
						if r.period == 0 {
							r.due = 0
						}
					}
				}
			}
		}
	}
}

func TestLoneChainIsExactAndStartsNoGoroutine(t *testing.T) {
	f := newFake()
	for _, d := range []time.Duration{time.Millisecond, 10 * time.Microsecond, 90 * time.Millisecond, time.Hour} {
		f.wakeups = nil
		f.after(new(Request), d)
		f.pass(d)
		if len(f.wakeups) != 1 || f.wakeups[0] != f.clock || f.followUps != 0 {
			t.Errorf("%v: wake-ups at %v and %d follow-ups, want one at %d and none", d, f.wakeups, f.followUps, f.clock)
		}
	}
}

func TestTimeoutsThatNeverComeCostFewWakeups(t *testing.T) {
	f := newFake()
	var moved Request
	for range 10_000 {
		var stopped Request
		f.after(&stopped, 10*time.Millisecond)
		f.after(&moved, 10*time.Millisecond)
		f.pass(10 * time.Microsecond)
		stopped.Cancel()
	}
	moved.Cancel()
	f.pass(time.Hour)
	if f.alarmsSet > 12 || len(f.wakeups) > 12 {
		t.Errorf("%d system calls and %d wake-ups in ten times the delay", f.alarmsSet, len(f.wakeups))
	}
}

func TestDenseRequestsShareWakeupsAndLeaveNoMemory(t *testing.T) {
	f := newFake()
	for range 50_000 {
		f.after(new(Request), 64*time.Millisecond)
		f.pass(time.Microsecond)
	}
	f.pass(time.Hour)
	if len(f.wakeups) > 52 {
		t.Errorf("%d wake-ups in 50 ms, want one a millisecond", len(f.wakeups))
	}
	for i := range f.w.shards {
		if h := f.w.shards[i].pending; len(h) != 0 || cap(h) > 524 {
			t.Errorf("shard %d holds %d requests and has room for %d", i, len(h), cap(h))
		}
	}
}

func TestRepeatingRequestsAreLimitedByPeriod(t *testing.T) {
	f := newFake()
	requests := make([]Request, MaxRepeating+1)
	for i := range requests {
		f.every(&requests[i], time.Millisecond)
	}
	extra := &requests[MaxRepeating]
	if extra.position != 0 || requests[MaxRepeating-1].position == 0 {
		t.Fatal("the limit is not MaxRepeating")
	}
	f.every(extra, 200*time.Microsecond)
	if extra.position == 0 {
		t.Error("a request with another period was refused")
	}
	requests[0].Cancel()
	f.every(extra, time.Millisecond)
	if extra.position == 0 {
		t.Error("a cancelled request kept its place")
	}
}

func TestDelaysThatNeedNoWakeup(t *testing.T) {
	f := newFake()
	for _, d := range []time.Duration{0, -1, math.MinInt64, math.MaxInt64} {
		var r Request
		f.after(&r, time.Second)
		f.after(&r, d)
		if r.position != 0 {
			t.Errorf("a request for %v is pending", d)
		}
	}
}

func TestRequestInABubbleDoesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r Request
		r.After(time.Millisecond)
		if r.shard.Load() != nil {
			t.Error("the request reached the process's waker")
		}
	})
}
