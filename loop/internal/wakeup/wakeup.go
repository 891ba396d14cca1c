// Package wakeup makes the runtime's timers punctual, within a budget for the whole process.
//
// A runtime timer is late in an idle process only because Go's scheduler sleeps in whole
// milliseconds. Any event in Go's poller ends that sleep. So the process keeps one timerfd there,
// set for the earliest pending [Request]. No goroutine reads it or waits for it.
//
// A request only wakes the scheduler. The runtime's timer does the rest, and keeps all its
// behaviour. A request that is put off or lost therefore leaves the timer as late as package time
// would, and no later. Off Linux and in a synctest bubble, requests do nothing.
package wakeup

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/slack"
)

// A Request asks for the scheduler to be awake when one runtime timer is due. The zero Request
// asks for nothing. Its methods are safe for concurrent use, and allocate nothing in the steady
// state. Until it is cancelled it may stay reachable, and so may any struct that embeds it.
type Request struct {
	shard atomic.Pointer[shard] // set at first use; its lock guards the other fields
	terms
	// key orders the heap. A move to a later time leaves key as it is, and so costs no sifting.
	key      int64
	position int32 // the index in the shard's heap plus one, or 0 if not pending
}

// terms are what a request asks for.
type terms struct {
	when   int64
	period time.Duration // 0 unless the request repeats
	// spacing is the least time from the process's previous wake-up to this one, in nanoseconds.
	spacing int32
	// exempt is for a wake-up that neither waits for the budget nor draws on it.
	exempt bool
}

// After replaces r with a wake-up d from now. Call it straight after arming the runtime timer for
// the same d: a wake-up that comes before the timer is due is wasted.
//
// It makes a system call only if this is the process's earliest request. The wake-up may be put
// off to share one with its neighbours: see spacingFor and budget.
func (r *Request) After(d time.Duration) {
	if now, ok := Now(); ok {
		r.At(now, d)
	}
}

// At is [Request.After] for a caller that has read [Now] already.
func (r *Request) At(now int64, d time.Duration) { process.set(r, now, once(now, d)) }

// Every is [Request.At] for a ticker: the wake-up repeats until r is cancelled. If [MaxRepeating]
// requests of about this period are pending, it only cancels r.
func (r *Request) Every(now int64, period time.Duration) { process.set(r, now, every(now, period)) }

// Exactly is [Request.After] for a caller whose user has chosen precision. The wake-up is never
// put off, and is outside the budget.
func (r *Request) Exactly(d time.Duration) {
	if now, ok := Now(); ok {
		process.set(r, now, exactly(now, d))
	}
}

// Cancel withdraws r. It makes no system call, so one needless wake-up may follow.
func (r *Request) Cancel() {
	if s := r.shard.Load(); s != nil {
		s.remove(r)
	}
}

// Now reads the clock of [Request.At]. It reports false where requests do nothing.
func Now() (now int64, ok bool) {
	if runtime.GOOS != "linux" {
		return 0, false
	}
	reading, isReal := gotime.ReadReal()
	return int64(reading), isReal
}

// Since returns the time since a reading that [Now] reported true for.
func Since(reading int64) time.Duration { return time.Duration(int64(gotime.Read()) - reading) }

func once(now int64, d time.Duration) terms {
	return terms{when: gotime.After(now, max(int64(d), 0)), spacing: spacingFor(d)}
}

func every(now int64, period time.Duration) terms {
	t := once(now, period)
	t.period = period
	return t
}

func exactly(now int64, d time.Duration) terms {
	return terms{when: once(now, d).when, exempt: true}
}

// spacingFor gives a wait the slack that a loop gives to one 32 times as long. With a loop's own
// slack, a few hundred goroutines that sleep 20 ms at a time would use up the budget.
func spacingFor(d time.Duration) int32 {
	return int32(slack.Proportional.For(32 * min(max(d, 0), time.Second)))
}
