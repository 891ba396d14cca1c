package expiry

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/slack"
)

// A slackTracker finds a slack that suits every key, with no record for each.
//
// Like a timer, a key may be late by a thousandth of its ttl to share a wake-up. The loop cannot
// grant that, because it sees only the short waits from one key's deadline to the next.
type slackTracker struct {
	// No key of class c has a deadline after until[c]. It is written under the dispatcher's lock.
	until [ttlClasses]atomic.Int64
}

// Class 0 holds the ttls of up to shortestBits bits, about a millisecond, which get no slack. Each
// further class holds the ttls of one bit more. Longer ttls, from about a second, get the most slack.
const (
	shortestBits = 20
	ttlClasses   = 11
)

func ttlClass(now, deadline int64) int { return bits.Len64(uint64(deadline-now) >> shortestBits) }

// covers reports whether a deadline that was set at now is accounted for.
func (s *slackTracker) covers(now, deadline int64) bool {
	class := ttlClass(now, deadline)
	return class >= ttlClasses || deadline <= s.until[class].Load()
}

// cover accounts for a deadline. It adds one more ttl, so that the next keys with this ttl are
// covered already and need no lock.
func (s *slackTracker) cover(now, deadline int64) {
	if !s.covers(now, deadline) {
		s.until[ttlClass(now, deadline)].Store(deadline + (deadline - now))
	}
}

// at returns the least slack of the keys whose deadlines are after now.
func (s *slackTracker) at(now int64) int64 {
	class := 0
	for class < ttlClasses && s.until[class].Load() <= now {
		class++
	}
	shortestTTL := time.Duration(1) << class / 2 << shortestBits
	return int64(slack.Proportional.For(shortestTTL))
}
