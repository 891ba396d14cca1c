package deadline

import "math/bits"

// Entries that share a wake-up need no order among themselves. So under OrderWithinSlack a dense
// bucket is not sorted. Each wake-up reads all of it instead, and takes out what is due.
const (
	// MaxSifted bounds the entries by which one Advance may then exceed its batch.
	MaxSifted       = 8 * Batch
	maxSiftedSlacks = 4 // the widest bucket, in slacks; about how many wake-ups read it
)

func (s *Store) canSift(b *bucket) bool {
	if !s.OrderWithinSlack || !b.exact || b.lazy || b.count > MaxSifted {
		return false
	}
	slack := s.config.Slack.Limit(0, b.slack)
	return (b.last-b.first)/maxSiftedSlacks <= slack && b.denseWithin(slack)
}

// sift moves the entries of b that are at most limit to the due list. It returns the work done.
func (s *Store) sift(b *bucket, limit int64) (work int) {
	work, first := b.count, int64(Never)
	var next *chunk
	for c := b.head; c != nil; c = next {
		next = c.next
		if b.last <= limit {
			s.expireChunk(b, c)
			continue
		}
		// Collect the expired slots as bits, with no branch on the deadline: the processor could
		// not predict one.
		var expired uint32
		for slot := c.lo; slot < c.hi; slot++ {
			if e := c.slots[slot]; e != nil {
				key := e.key
				isDue := (key - limit - 1) >> 63 // all ones if key <= limit, else zero
				expired |= uint32(isDue&1) << (slot % 32)
				first = min(first, key|isDue&Never) // an expired entry counts as Never
			}
		}
		for ; expired != 0; expired &= expired - 1 {
			e := c.slots[bits.TrailingZeros32(expired)]
			c.unset(e)
			b.count--
			s.arena.pushBack(s.due, e)
		}
		if c.live == 0 {
			s.arena.dropChunk(b, c)
		}
	}
	s.sorted.remove(b)
	b.first = first
	s.admit(b)
	return work
}
