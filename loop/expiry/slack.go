package expiry

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// A key may be late by a thousandth of its ttl, and by maxSlack at most, to share a wake-up. The
// loop cannot grant that: it sees only the short waits from one key's deadline to the next.
const (
	maxSlack = int64(time.Millisecond)
	// Class c holds the ttls of c bits. Longer ones than any class holds have maxSlack.
	ttlClasses = 31
)

// slackTracker finds the slack that suits every key, with no record for each.
type slackTracker struct {
	// No key of class c has a deadline after until[c]. It is written under the dispatcher's lock.
	until [ttlClasses]atomic.Int64
}

func ttlClass(now, deadline int64) int { return bits.Len64(uint64(deadline - now)) }

// covers reports whether a deadline that was set at now is accounted for.
func (s *slackTracker) covers(now, deadline int64) bool {
	class := ttlClass(now, deadline)
	return class >= ttlClasses || deadline <= s.until[class].Load()
}

// cover accounts for a deadline, and for the like of it during one more ttl.
func (s *slackTracker) cover(now, deadline int64) {
	if !s.covers(now, deadline) {
		s.until[ttlClass(now, deadline)].Store(deadline + (deadline - now))
	}
}

// at returns the least slack of the keys whose deadlines are after now.
func (s *slackTracker) at(now int64) int64 {
	for class := range s.until {
		if s.until[class].Load() > now {
			return int64(1) << class / 2 / 1000
		}
	}
	return maxSlack
}
