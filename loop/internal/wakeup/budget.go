package wakeup

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// The budget pays for perSecond wake-ups a second. A process that has used fewer may take up to
	// burst of them as close together as it likes.
	perSecond = 6000
	burst     = 64
	price     = int64(time.Second / perSecond)

	// Waits that use the budget up are too dense to be punctual, however it is spent on them. So for
	// rationTime they get half of it, which halves their cost. Then the full budget is tried again.
	rationTime    = int64(100 * time.Millisecond)
	rationedPrice = 2 * price
)

// A budget is a token bucket.
type budget struct {
	nextAt atomic.Int64

	mu            sync.Mutex
	latest        int64 // the latest wake-up that was paid for
	fullAt        int64 // when the bucket will be full again
	rationedUntil int64
}

// next returns the earliest time at which the budget can pay for a wake-up. It never decreases.
func (b *budget) next() int64 { return b.nextAt.Load() }

// isRationed reports whether the budget has lately been used up.
func (b *budget) isRationed(now int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return now < b.rationedUntil
}

// spend pays for a wake-up that came at when.
func (b *budget) spend(when int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// An alarm is paid for only when the next one is set, and naps may have come in between.
	when = max(when, b.latest)
	b.latest, b.fullAt = when, max(b.fullAt, when)+price
	next := b.fullAt - (burst-1)*price
	if next > when && when >= b.rationedUntil {
		b.rationedUntil = when + rationTime
	}
	if when < b.rationedUntil {
		next = max(next, when+rationedPrice)
	}
	b.nextAt.Store(max(next, b.next()))
}
