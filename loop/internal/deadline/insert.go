package deadline

import (
	"math/bits"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

const (
	// A bucket is 1<<shift nanoseconds wide: between an eighth and a quarter of its distance from now.
	spanBits = 3
	minShift = 14
	shifts   = 64 - spanBits - minShift

	// A bucket up to this size is ordered quickly enough to wait for its first deadline.
	smallBucket = 512
	// From this size a bucket's first is lowered in coarse steps, so that descending
	// deadlines do not each cost a move in the index and a system call.
	coarseCount = 32
)

// shiftFor returns the log of the width of a bucket at this distance.
func shiftFor(distance int64) int {
	return bits.Len64(uint64(max(distance, 0))>>spanBits | 1<<(minShift-1))
}

// insert appends e to the open bucket for its deadline.
func (s *Store) insert(e *Entry, now int64) {
	shift := shiftFor(e.key - now)
	span := e.key >> shift
	slot := &s.open[shift-minShift][span&(1<<spanBits-1)]
	b := *slot
	if end := gotime.After(span<<shift, 1<<shift); b == nil || b.end != end || b.spoiltBy(e) {
		b = s.newBucket(e.key, now)
		b.end, b.cached, *slot = end, slot, b
		s.addToIndex(b, now)
	}
	s.recent = b
	b.expect(e)
	s.arena.pushBack(b, e)
	if e.Lazy {
		b.inOrder = false
	}
	if e.key < b.first || b.count > b.sizedFor {
		s.reindex(b, e, now)
	}
}

// reindex moves b's check time earlier, because its entry e is earlier than the rest or b has grown.
func (s *Store) reindex(b *bucket, e *Entry, now int64) {
	s.index.remove(b)
	if e.key < b.first {
		b.first = e.key
		if b.count >= coarseCount && !e.Lazy {
			b.first &^= 1<<(shiftFor(e.key-now)-4) - 1
		}
	}
	s.addToIndex(b, now)
}

// addToIndex chooses b's check time: its first deadline, less the time needed to order it.
func (s *Store) addToIndex(b *bucket, now int64) {
	b.stage, b.checkAt, b.sizedFor = indexed, b.first, smallBucket
	if b.count > smallBucket {
		b.sizedFor = 2 * b.count
		b.checkAt -= min(int64(b.sizedFor)*s.config.SortTimePerEntry, max(b.first-now, 0)/2)
		if s.config.TickBefore != nil && b.front().Lazy {
			b.checkAt = s.config.TickBefore(b.checkAt)
			if b.checkAt <= now {
				b.checkAt = b.first
			}
		}
	}
	s.index.add(b)
	s.nextCheck = min(s.nextCheck, b.checkAt)
}

// frontChanged restores the invariants of a sorted bucket that has lost an entry.
func (s *Store) frontChanged(b *bucket) {
	if b.count == 0 {
		s.sorted.remove(b)
		s.release(b)
	} else if first := b.front().key; b.inOrder && first != b.first {
		b.first = first
		s.sorted.fix(b)
	}
}

func (s *Store) dropSpare() {
	if b := s.spare; b != nil && b.count == 0 {
		s.index.remove(b)
		s.release(b)
	}
	s.spare = nil
}

func (s *Store) newBucket(first, now int64) *bucket {
	b := s.arena.newBucket()
	s.serial++
	// A fixed floor keeps a run of ever earlier moves from dragging a large bucket up to now.
	b.serial, b.first, b.floor = s.serial, first, first-(first-now)/2
	return b
}

// release recycles an empty bucket that is in no index or heap.
func (s *Store) release(b *bucket) {
	s.seal(b)
	s.arena.buckets.release(b.id)
}

// seal stops b from taking in new entries.
func (s *Store) seal(b *bucket) {
	if b.cached != nil && *b.cached == b {
		*b.cached = nil
	}
	b.cached = nil
	if s.recent == b {
		s.recent = nil
	}
}
