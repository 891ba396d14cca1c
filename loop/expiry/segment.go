package expiry

import "slices"

type entry[K comparable, V any] struct {
	value    V // first, since a last field of size zero is padded
	key      K
	deadline int64
}

// A segment is a small hash table with linear probing. It has no pointer for each entry, so with
// pointer-free keys and values the collector does not look inside.
//
// Entries are not kept in deadline order. Instead each group of slots has a lower bound on its
// deadlines. Removing an entry or moving it later leaves the bound alone; sweep corrects it when
// its time comes.
type segment[K comparable, V any] struct {
	hashes  []uint32 // zero in a free slot, of which there is always one
	entries []entry[K, V]
	bounds  []int64 // one for each group
	count   int
}

const (
	groupSize = 8
	// A segment of this many slots is not shrunk, so that a small map settles and stops allocating.
	smallSegment = 64
)

// newSegment returns a segment that count entries will fill a little more than half.
func newSegment[K comparable, V any](count int) segment[K, V] {
	groups := count*15/8/groupSize + 1
	return segment[K, V]{
		hashes:  make([]uint32, groups*groupSize),
		entries: make([]entry[K, V], groups*groupSize),
		bounds:  slices.Repeat([]int64{never}, groups),
	}
}

func (s *segment[K, V]) crowded() bool { return s.count*5 >= len(s.hashes)*4 }
func (s *segment[K, V]) sparse() bool {
	return s.count*8 < len(s.hashes) && len(s.hashes) > smallSegment
}

// home uses the hash's high bits. The low ones chose the segment.
func (s *segment[K, V]) home(hash uint32) int { return int(uint64(hash) * uint64(len(s.hashes)) >> 32) }

func (s *segment[K, V]) after(slot int) int {
	if slot++; slot == len(s.hashes) {
		return 0
	}
	return slot
}

// distance returns how many probes lead from one slot to another.
func (s *segment[K, V]) distance(from, to int) int {
	if to < from {
		to += len(s.hashes)
	}
	return to - from
}

func (s *segment[K, V]) find(hash uint32, key K) (slot int, ok bool) {
	for slot = s.home(hash); s.hashes[slot] != 0; slot = s.after(slot) {
		if s.hashes[slot] == hash && s.entries[slot].key == key {
			return slot, true
		}
	}
	return 0, false
}

func (s *segment[K, V]) insert(hash uint32, e *entry[K, V]) {
	slot := s.home(hash)
	for s.hashes[slot] != 0 {
		slot = s.after(slot)
	}
	s.hashes[slot], s.entries[slot] = hash, *e
	s.lowerBound(slot, e.deadline)
	s.count++
}

func (s *segment[K, V]) lowerBound(slot int, deadline int64) {
	if bound := &s.bounds[uint(slot)/groupSize]; deadline < *bound {
		*bound = deadline
	}
}

// remove frees a slot, and moves back the entries that were probed past it.
func (s *segment[K, V]) remove(hole int) {
	for slot := s.after(hole); s.hashes[slot] != 0; slot = s.after(slot) {
		if s.distance(s.home(s.hashes[slot]), slot) >= s.distance(hole, slot) {
			s.hashes[hole], s.entries[hole] = s.hashes[slot], s.entries[slot]
			s.lowerBound(hole, s.entries[hole].deadline)
			hole = slot
		}
	}
	s.hashes[hole], s.entries[hole] = 0, entry[K, V]{}
	s.count--
}

// copyTo inserts into dst the entries whose hashes, under mask, are want.
func (s *segment[K, V]) copyTo(dst *segment[K, V], mask, want uint32) {
	for slot, hash := range s.hashes {
		if hash != 0 && hash&mask == want {
			dst.insert(hash, &s.entries[slot])
		}
	}
}

func (s *segment[K, V]) resize() {
	resized := newSegment[K, V](s.count)
	s.copyTo(&resized, 0, 0)
	*s = resized
}

// sweep moves the entries that are due at now to the end of due. It also returns the segment's
// new lower bound, which is after now.
//
// No due entry escapes by being moved back: it lands on the slot in hand or a later one, and takes
// its bound with it. Slots that a probe reaches by wrapping round have been swept already.
func (s *segment[K, V]) sweep(now int64, due []entry[K, V]) (_ []entry[K, V], earliest int64) {
	earliest = never
	for group, bound := range s.bounds {
		if bound <= now {
			bound = never
			for slot := group * groupSize; slot < (group+1)*groupSize; slot++ {
				for s.hashes[slot] != 0 && s.entries[slot].deadline <= now {
					due = append(due, s.entries[slot])
					s.remove(slot)
				}
				if s.hashes[slot] != 0 {
					bound = min(bound, s.entries[slot].deadline)
				}
			}
			s.bounds[group] = bound
		}
		earliest = min(earliest, bound)
	}
	return due, earliest
}

func (s *segment[K, V]) countDue(now int64) (n int) {
	for group, bound := range s.bounds {
		for slot := group * groupSize; bound <= now && slot < (group+1)*groupSize; slot++ {
			if s.hashes[slot] != 0 && s.entries[slot].deadline <= now {
				n++
			}
		}
	}
	return n
}
