package deadline

// Batch bounds the entries that one Advance handles, and so how long its caller holds a lock.
// See also MaxSifted.
const Batch = 128

// Advance moves expired entries to the due list, in deadline order unless OrderWithinSlack is set.
// It spends the rest of its batch on sorting later entries. It returns the watermark: no entry
// outside the due list is earlier. That is now, unless the batch ran out.
//
// A bucket that is being sifted lowers the watermark only once its slack is used up. Otherwise, with
// two such buckets that overlap, more of one would come due during each batch of the other, and the
// caller would never sleep.
func (s *Store) Advance(now int64) (watermark int64) {
	horizon := s.config.Slack.Horizon(now)
	for budget := Batch; ; {
		// Each step below may insert entries that are due already, so the index is read again.
		s.pull(horizon)
		watermark = min(now, s.unsorted.first())
		switch {
		case budget <= 0 && len(s.sorted) > 0 && !s.sorted[0].inOrder && s.OrderWithinSlack:
			return min(watermark, s.config.Slack.Limit(s.sorted[0].first, s.sorted[0].slack))
		case budget <= 0:
			return min(watermark, s.sorted.first())
		case s.sorted.first() <= watermark:
			budget -= s.expire(watermark, now, budget)
		case len(s.unsorted) > 0:
			budget -= s.refine(s.unsorted[0], now, budget)
		default:
			return now
		}
	}
}

// pull takes the buckets whose check time is at most horizon out of the index.
func (s *Store) pull(horizon int64) {
	for b := s.index.popBy(horizon); b != nil; b = s.index.popBy(horizon) {
		s.seal(b)
		if b == s.spare {
			s.spare = nil
		}
		s.admit(b)
	}
}

// admit puts a bucket in the sorted or the unsorted heap. It must be in no index or heap.
func (s *Store) admit(b *bucket) {
	switch {
	case b.inOrder || b.count == 0:
		s.addSorted(b)
	case s.canSift(b):
		b.stage = sorted
		s.sorted.add(b)
	default:
		b.stage = unsorted
		s.unsorted.add(b)
	}
}

func (s *Store) addSorted(b *bucket) {
	if b.count == 0 {
		s.release(b)
		return
	}
	b.stage, b.first = sorted, b.front().key
	s.sorted.add(b)
}

// expire merges the sorted buckets into the due list, up to limit. It returns the work done.
func (s *Store) expire(limit, now int64, budget int) (work int) {
	for work < budget && s.sorted.first() <= limit {
		b, through := s.sorted[0], s.sorted.leadsUntil()
		if !b.inOrder {
			if s.OrderWithinSlack {
				return work + s.sift(b, limit)
			}
			s.sorted.remove(b)
			s.admit(b)
			return work + 1
		}
		if s.OrderWithinSlack {
			through = s.config.Slack.Limit(through, b.slack)
		}
		if c := b.head; !b.lazy && (b.last <= min(limit, through) || c.back().key <= min(limit, through)) {
			work += int(c.live)
			s.expireChunk(b, c)
			s.frontChanged(b)
			continue
		}
		s.arena.prefetch(b.head)
		// A run ends with b's first chunk, or where another bucket takes the lead.
		for c := b.head; b.head == c && b.front().key <= min(limit, through); work++ {
			if e := s.arena.popFront(b); e.Lazy && s.postponed(e, now) {
				s.insert(e, now)
				limit = min(limit, e.key)
			} else {
				s.arena.pushBack(s.due, e)
			}
			if b.count == 0 {
				break
			}
		}
		s.frontChanged(b)
		work++
	}
	return work
}

// expireChunk moves a whole chunk of b to the due list.
func (s *Store) expireChunk(b *bucket, c *chunk) {
	if s.due.count == 0 {
		s.arena.prefetch(c) // popFront does that for the chunks that follow
	}
	s.arena.moveChunk(c, b, s.due)
}

// postponed brings the deadline of a lazy entry up to date, and reports whether that changed it.
func (s *Store) postponed(e *Entry, now int64) bool {
	when := s.config.Postpone(e, now)
	if when <= e.key {
		return false
	}
	e.key = when
	return true
}

// ReinsertIfPostponed takes a due entry back if it is lazy and its deadline has moved.
func (s *Store) ReinsertIfPostponed(e *Entry, now int64) bool {
	if !e.Lazy || !s.postponed(e, now) {
		return false
	}
	s.Remove(e)
	s.insert(e, now)
	return true
}
