// Package wakeup makes the runtime's timers punctual.
//
// A runtime timer is late in an idle process only because Go's scheduler sleeps in whole
// milliseconds. Any event in Go's poller ends that sleep, so the process keeps one timerfd there,
// which nobody reads, set to the earliest pending [Request]. No goroutine waits for it.
//
// A request only wakes the scheduler: the runtime timer does the rest, and keeps all its
// behaviour. A request that is lost or wrong therefore costs a millisecond, and nothing else.
// Off Linux and in a synctest bubble, requests do nothing.
package wakeup

import (
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// A Request asks for the scheduler to be awake when one runtime timer is due. The zero Request
// asks for nothing. Its methods are safe for concurrent use, and allocate nothing in the steady
// state. Until it is cancelled it may stay reachable, and so may any struct that embeds it.
type Request struct {
	shard atomic.Pointer[shard] // set at first use; its lock guards the other fields
	when  int64
	// key orders the heap. It lags behind when after a move to later, which so costs no sifting.
	key int64
	// period is 0 for a request that does not repeat.
	period time.Duration
	// spacing is how long after the previous wake-up this one may be put off, to share the next.
	spacing  int32
	position int32 // in the shard's heap, counted from 1; 0 if not pending
}

// After replaces r with a wake-up d from now. Call it straight after arming the runtime timer for
// the same d: a wake-up that comes before the timer is due is wasted.
//
// It makes a system call only if this is the process's earliest request. Where wake-ups are
// dense, one may be put off by a thirty-second of d: at least 50 µs, and at most 1 ms.
func (r *Request) After(d time.Duration) {
	if now, ok := Now(); ok {
		r.At(now, d)
	}
}

// At is [Request.After] for a caller that has read [Now] already.
func (r *Request) At(now int64, d time.Duration) { process.set(r, now, d, 0) }

// Every is [Request.At] for a ticker: the wake-up repeats until r is cancelled. It does nothing
// more than cancel r if [MaxRepeating] requests of about this period are pending.
func (r *Request) Every(now int64, period time.Duration) { process.set(r, now, period, period) }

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
	elapsed, monotonic := gotime.ReadReal()
	return int64(elapsed), monotonic
}

// Since returns the time since a reading that [Now] reported true for.
func Since(reading int64) time.Duration { return time.Since(gotime.Start) - time.Duration(reading) }

const (
	never = math.MaxInt64

	minSpacing = 50 * time.Microsecond
	maxSpacing = time.Millisecond
)

func spacingFor(d, period time.Duration) int32 {
	spacing := min(max(d/32, minSpacing), maxSpacing)
	if period == 0 {
		// A lone chain of waits is never put off. A ticker is, since it may have no reader.
		spacing = min(spacing, d)
	}
	return int32(spacing)
}
