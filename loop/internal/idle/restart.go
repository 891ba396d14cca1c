package idle

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

// A rangedTimeout is a timeout, packed with the least class that may replace it without the lock.
//
// While Timeout.ranged is not zero, it is the true timeout. The timer is then pending, is stored
// early enough for the least class, and is counted under it. Restart touches and then swaps in its
// timeout. Whoever stops the timer or relies on its deadline first swaps in zero, and then reads
// the touch. So a Restart comes before that and is honoured, or fails and takes the lock.
// Only StopWait swaps afterwards, but before it returns, so a Restart in between counts as earlier.
type rangedTimeout int64

const (
	classBits     = 14
	longestRanged = 1<<(63-classBits) - 1 // over six days
)

func newRanged(timeout time.Duration, least class) rangedTimeout {
	return rangedTimeout(timeout)<<classBits | rangedTimeout(least)
}

func (r rangedTimeout) timeout() time.Duration { return time.Duration(r >> classBits) }
func (r rangedTimeout) least() class           { return class(r & (1<<classBits - 1)) }

// admits ends the range at twice its least, so that the clock does not tick much too often.
func (r rangedTimeout) admits(c class) bool { return r != 0 && uint32(c-r.least()) < pageSize }

// Restart is Reset, but counts as a Touch does. So it reads no time while the clock ticks, and
// takes no lock if t is pending with much the same timeout.
func (t *Timeout) Restart(timeout time.Duration) bool {
	if timeout <= 0 || timeout > longestRanged || t.clock == nil {
		return t.Reset(timeout)
	}
	if r := rangedTimeout(t.ranged.Load()); r.admits(classOf(timeout)) {
		t.Touch()
		if t.replaceRanged(r, newRanged(timeout, r.least())) {
			return true
		}
	}
	return t.restartLocking(timeout)
}

func (t *Timeout) replaceRanged(from, to rangedTimeout) bool {
	if from == to {
		return t.ranged.Load() == int64(from)
	}
	return t.ranged.CompareAndSwap(int64(from), int64(to))
}

func (t *Timeout) restartLocking(timeout time.Duration) bool {
	now, delay := t.clock.recent.Load(), timeout
	ticking := classOf(timeout) >= class(t.clock.shortest.Load())
	if !ticking {
		now = engine.After(t.timer.Now(), 0) // may panic, so not under the lock
	}
	locked := t.timer.Lock()
	t.closeRange()
	if ticking {
		t.Touch()
		// A timeout that has changed a little is likely to be random. Leave room for shorter ones.
		if change := (timeout - t.timeout).Abs(); change != 0 && change < timeout/4 {
			delay -= timeout / 4
		}
	}
	least := classOf(delay)
	t.recount(locked, timeout, least)
	if !locked.Closed() {
		t.ranged.Store(int64(newRanged(timeout, least)))
	}
	return locked.ArmAndUnlock(t.clock.tickAfter(engine.After(now, delay)), now)
}

// closeRange makes t.timeout the true timeout, and Restart take the lock. The caller holds that.
func (t *Timeout) closeRange() {
	if t.ranged.Load() != 0 {
		t.timeout = rangedTimeout(t.ranged.Swap(0)).timeout()
	}
}
