package deadline

// overdueScan bounds the entries that one call of Overdue reads.
const overdueScan = 1 << 14

// Overdue counts the entries whose deadline is at most now, in the due list or yet to be moved
// there, and returns the earliest deadline among them, or Never. Once it has read overdueScan
// entries, it goes by each bucket's range of deadlines instead.
func (s *Store) Overdue(now int64) (count int, oldest int64) {
	count, oldest = s.due.count, Never
	if count > 0 {
		oldest = s.due.front().key
	}
	if s.nextCheck > now {
		return count, oldest
	}
	s.pull(now)
	budget := overdueScan
	for _, buckets := range [...][]*bucket{s.sorted, s.unsorted, s.split.children[:]} {
		for _, b := range buckets {
			if b == nil || b.first > now {
				continue
			}
			if budget <= 0 || b.count > overdueScan {
				count, oldest = count+b.estimateBy(now), min(oldest, b.first)
				continue
			}
			budget -= b.count
			for e := range b.entries {
				when := e.When()
				if e.Lazy && when <= now {
					when = max(when, s.config.Postpone(e, now))
				}
				if when <= now {
					count, oldest = count+1, min(oldest, when)
				}
			}
		}
	}
	return count, oldest
}

// estimateBy returns how many of b's deadlines are at most now, if they are evenly spread.
func (b *bucket) estimateBy(now int64) int {
	if b.last <= now {
		return b.count
	}
	return int(float64(b.count) * float64(now-b.first) / float64(b.last-b.first))
}

func (b *bucket) entries(yield func(*Entry) bool) {
	for c := b.head; c != nil; c = c.next {
		for _, e := range c.slots[c.lo:c.hi] {
			if e != nil && !yield(e) {
				return
			}
		}
	}
}
