package poller

import (
	"sync"
	"time"
)

const (
	// The backstop is used only for a wake-up that is at most this far away.
	denseGap = 1250 * time.Microsecond
	// backstopDelay is the most that a wake-up is late if the timerfd fails to bring it.
	backstopDelay = 4 * time.Millisecond
	// A wake-up by the timerfd that is this late counts as a failure: no processor was free for it.
	tooLate = time.Millisecond
	// The process counts as idle once the timerfd has brought so many wake-ups in a row.
	idleStreak = 16

	// After a failure, both timers are set for every wake-up, for a time that doubles between these.
	minBackstopPause = time.Second
	maxBackstopPause = time.Minute
)

// A backstop saves setting the Go timer for every wake-up. Setting it wakes two more threads, which
// doubles the cost of a wake-up.
//
// When shared wake-ups follow each other closely in an idle process, the timerfd alone brings them.
// The Go timer is then set only now and again, a few milliseconds further on. It fires if every
// processor turns busy, or if a callback blocks the goroutine that waits for the timerfd.
type backstop struct {
	mu          sync.Mutex
	at          time.Time // zero unless the Go timer is a backstop
	streak      int
	pause       time.Duration
	pausedUntil time.Time
}

// plan returns how long after a wake-up that is delay away to set the Go timer, or false to leave
// it as it is.
func (b *backstop) plan(now time.Time, delay time.Duration, shared bool) (after time.Duration, set bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !shared || delay > denseGap || b.streak < idleStreak || now.Before(b.pausedUntil) {
		b.at = time.Time{}
		return 0, true
	}
	if lead := b.at.Sub(now.Add(delay)); lead >= backstopDelay/8 && lead <= backstopDelay {
		return 0, false
	}
	b.at = now.Add(delay + backstopDelay)
	return backstopDelay, true
}

// forget records that the Go timer was stopped, or set without a plan.
func (b *backstop) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.at = time.Time{}
}

// woke records which of the two timers brought a wake-up.
func (b *backstop) woke(byTimerfd bool, late time.Duration, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if byTimerfd && late < tooLate {
		b.streak = min(b.streak+1, idleStreak)
		return
	}
	if !b.at.IsZero() {
		if now.Sub(b.pausedUntil) > maxBackstopPause {
			b.pause = 0
		}
		b.pause = min(max(2*b.pause, minBackstopPause), maxBackstopPause)
		b.pausedUntil = now.Add(b.pause)
	}
	b.at, b.streak = time.Time{}, 0
}
