package expiry

import (
	"math/bits"
	"slices"
)

// A table is a hash table that can also find its due entries. It knows no clock or lock. The zero
// table is empty.
//
// It grows and shrinks by linear hashing, one segment at a time, so no call moves more than some
// hundreds of entries. A hash's low bits are its segment's index; if that segment is yet to be
// split off, the highest of those bits is dropped.
type table[K comparable, V any] struct {
	segments []*segment[K, V]
	bounds   minTree // a lower bound on each segment's deadlines
	count    int
}

// The mean number of entries in a segment stays between these.
const (
	splitAbove = 256
	mergeBelow = splitAbove / 4
)

// A position is good until the next insert, remove or sweep.
type position struct{ segment, slot int }

// highBit returns the highest bit that is set in n, which is positive.
func highBit(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

func (t *table[K, V]) segmentOf(hash uint32) int {
	high := highBit(len(t.segments))
	i := int(hash & uint32(2*high-1))
	if i >= len(t.segments) {
		i -= high
	}
	return i
}

// earliest returns a lower bound on the deadlines.
func (t *table[K, V]) earliest() int64 { return t.bounds.min() }

// find returns key's entry, due or not, or nil.
func (t *table[K, V]) find(hash uint32, key K) (*entry[K, V], position) {
	if t.count == 0 {
		return nil, position{}
	}
	i := t.segmentOf(hash)
	s := t.segments[i]
	if slot, ok := s.find(hash, key); ok {
		return &s.entries[slot], position{i, slot}
	}
	return nil, position{}
}

// noteDeadline must follow each change of an entry's deadline.
func (t *table[K, V]) noteDeadline(at position, deadline int64) {
	t.segments[at.segment].lowerBound(at.slot, deadline)
	t.bounds.lower(at.segment, deadline)
}

// insert adds an entry whose key is absent.
func (t *table[K, V]) insert(hash uint32, e entry[K, V]) {
	if len(t.segments) == 0 {
		t.addSegment(newSegment[K, V](0), never)
	} else if t.count >= splitAbove*len(t.segments) {
		t.split()
	}
	i := t.segmentOf(hash)
	s := t.segments[i]
	if s.crowded() {
		s.resize()
	}
	s.insert(hash, &e)
	t.bounds.lower(i, e.deadline)
	t.count++
}

func (t *table[K, V]) remove(at position) {
	s := t.segments[at.segment]
	s.remove(at.slot)
	t.count--
	t.shrink(s)
}

// sweep moves the due entries of the earliest segment to the end of due. Call it only while
// earliest is now or before.
func (t *table[K, V]) sweep(now int64, due []entry[K, V]) []entry[K, V] {
	i := t.bounds.minLeaf()
	s, before := t.segments[i], len(due)
	due, earliest := s.sweep(now, due)
	t.bounds.set(i, earliest)
	t.count -= len(due) - before
	t.shrink(s)
	return due
}

// live returns the number of entries that are not due at now.
func (t *table[K, V]) live(now int64) int {
	n := t.count
	t.bounds.eachDue(1, now, func(i int) { n -= t.segments[i].countDue(now) })
	return n
}

// scan appends the keys from cursor to the end of its segment, and returns the cursor that
// follows. A whole scan starts and ends at zero.
//
// A cursor is a hash with its bits reversed. In that order each segment is one range, so splits
// and merges between calls neither repeat a key nor skip one.
func (t *table[K, V]) scan(cursor uint32, keys []K) (_ []K, next uint32) {
	if t.count == 0 {
		return keys, 0
	}
	i := t.segmentOf(bits.Reverse32(cursor))
	s := t.segments[i]
	for slot, hash := range s.hashes {
		if hash != 0 && bits.Reverse32(hash) >= cursor {
			keys = append(keys, s.entries[slot].key)
		}
	}
	high := highBit(len(t.segments))
	mask := uint32(high - 1)
	if i&(high-1)+high < len(t.segments) { // it has been split in this round
		mask = uint32(2*high - 1)
	}
	return keys, (cursor | ^bits.Reverse32(mask)) + 1
}

func (t *table[K, V]) addSegment(s segment[K, V], earliest int64) {
	if len(t.segments) == t.bounds.leaves() {
		t.bounds = t.bounds.resized(max(2*len(t.segments), 1))
	}
	t.bounds.set(len(t.segments), earliest)
	t.segments = append(t.segments, &s)
}

// split adds a segment, and gives it its share of the one that has held its keys so far.
func (t *table[K, V]) split() {
	high := highBit(len(t.segments))
	i, bit := len(t.segments)-high, uint32(high)
	old, moving := t.segments[i], 0
	for _, hash := range old.hashes {
		if hash&bit != 0 {
			moving++
		}
	}
	kept, moved := newSegment[K, V](old.count-moving), newSegment[K, V](moving)
	old.copyTo(&kept, bit, 0)
	old.copyTo(&moved, bit, bit)
	*old = kept
	t.addSegment(moved, t.bounds.at(i))
}

// shrink gives memory back after entries have left s.
func (t *table[K, V]) shrink(s *segment[K, V]) {
	if s.sparse() {
		s.resize()
	}
	for len(t.segments) > 1 && t.count < mergeBelow*len(t.segments) {
		t.merge()
	}
}

// merge undoes the last split.
func (t *table[K, V]) merge() {
	last := len(t.segments) - 1
	i := last - highBit(last)
	merged := newSegment[K, V](t.segments[i].count + t.segments[last].count)
	t.segments[i].copyTo(&merged, 0, 0)
	t.segments[last].copyTo(&merged, 0, 0)
	*t.segments[i] = merged
	t.bounds.lower(i, t.bounds.at(last))
	t.bounds.set(last, never)
	t.segments = slices.Delete(t.segments, last, last+1)
	if leaves := t.bounds.leaves(); last <= leaves/4 {
		t.segments, t.bounds = slices.Clone(t.segments), t.bounds.resized(leaves/2)
	}
}
