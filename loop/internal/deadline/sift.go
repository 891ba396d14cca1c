package deadline

import "math/bits"

// Entries that share a wake-up need no order among themselves. So under OrderWithinSlack a dense
// bucket is not sorted. Each wake-up reads all of it instead, and takes out what is due.
const (
	// MaxSifted bounds the entries by which one Advance may then exceed its batch.
	MaxSifted       = 8 * Batch
	maxSiftedSlacks = 4 // a bucket's width, and so about how often it is read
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
		if next = c.next; b.last <= limit {
			s.expireChunk(b, c)
			continue
		}
		var expired uint32 // a set of slots, since a branch on each deadline would go either way at random
		for slot := c.lo; slot < c.hi; slot++ {
			if e := c.slots[slot]; e != nil {
				key := e.key
				isDue := (key - limit - 1) >> 63 // all ones or none
				expired |= uint32(isDue&1) << (slot % 32)
				first = min(first, key|isDue&Never)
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
