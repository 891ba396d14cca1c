package expiry

import (
	"math/bits"
	"runtime"
	"slices"
)

// An index maps hashes to entry numbers. The zero index is empty.
//
// It grows and shrinks by linear hashing, one segment at a time, so no call moves more than a few
// thousand slots. A hash's low bits are its segment's number; if that segment is yet to be split
// off, the highest of those bits is dropped.
//
// In a large index any slot is a cache miss. So a new key goes to one small segment, recent, and
// filters show that it is in no other. Most timeouts are deleted from there. The rest move on
// together, with their cache misses overlapping.
type index struct {
	segments []segment
	recent   segment // has slots only while the index is large
	count    int
}

const (
	largeFrom   = 8 // segments
	recentSlots = 1024
)

// The mean number of slots in use in a segment stays between these.
const (
	splitAbove = 640
	mergeBelow = splitAbove / 4
)

// highBit returns the highest bit that is set in n, which is positive.
func highBit(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

func (x *index) segmentNumber(hash uint32) int {
	high := highBit(len(x.segments))
	i := int(hash & uint32(2*high-1))
	return i - high&((len(x.segments)-1-i)>>(bits.UintSize-1)) // no branch, since it would go either way at random
}

func (x *index) segmentOf(hash uint32) *segment { return &x.segments[x.segmentNumber(hash)] }

func (x *index) prefetch(slots []slot) {
	var sum uint32
	for _, each := range slots {
		s := x.segmentOf(each.hash)
		sum += s.slots[s.home(each.hash)].hash
	}
	runtime.KeepAlive(sum)
}

// A position is a slot of a segment. It is good until the index next changes.
type position struct {
	segment *segment // nil while the index has none
	i       int
}

func (p position) slot() *slot { return &p.segment.slots[p.i] }

// locate returns the position of a slot that is in x.
func (x *index) locate(wanted slot) position {
	s := x.segmentOf(wanted.hash)
	if i := s.locate(wanted); s.slots[i] == wanted {
		return position{s, i}
	}
	return position{&x.recent, x.recent.locate(wanted)}
}

// insert fills the free position at which a search for the hash ended.
func (x *index) insert(at position, added slot) {
	if at.segment == nil {
		x.segments = []segment{newSegment(0)}
		at = position{&x.segments[0], x.segments[0].home(added.hash)}
	}
	if s := at.segment; s == &x.recent {
		*at.slot() = added
		if s.count++; s.crowded() {
			x.emptyRecent()
		}
	} else if s.insertAt(at.i, added); s.crowded() {
		*s = merged(*s)
	}
	if x.count++; x.count > splitAbove*len(x.segments) {
		x.split()
	}
}

// emptyRecent moves the recent slots to their segments.
func (x *index) emptyRecent() {
	if x.recent.count == 0 {
		return
	}
	moving := slices.DeleteFunc(x.recent.slots, func(s slot) bool { return s.hash == 0 })
	x.prefetch(moving)
	for _, each := range moving {
		s := x.segmentOf(each.hash)
		if s.insert(each); s.crowded() {
			*s = merged(*s)
		}
	}
	clear(x.recent.slots)
	x.recent.count = 0
}

func (x *index) remove(at position) {
	s := at.segment
	s.remove(at.i)
	x.count--
	if s != &x.recent && s.sparse() {
		*s = merged(*s)
	}
	if len(x.segments) > 1 && x.count < mergeBelow*len(x.segments) {
		x.unsplit()
	}
}

// split adds a segment, and gives it its share of the one that has held its hashes so far.
func (x *index) split() {
	high := highBit(len(x.segments))
	old, bit, moving := &x.segments[len(x.segments)-high], uint32(high), 0
	for _, each := range old.slots {
		if each.hash&bit != 0 {
			moving++
		}
	}
	kept, moved := newSegment(old.count-moving), newSegment(moving)
	for _, each := range old.slots {
		if each.hash&bit != 0 {
			moved.insert(each)
		} else if each.hash != 0 {
			kept.insert(each)
		}
	}
	*old = kept
	if x.segments = append(x.segments, moved); len(x.segments) >= largeFrom && x.recent.slots == nil {
		x.recent.slots = make([]slot, recentSlots)
	}
}

func (x *index) unsplit() {
	last := len(x.segments) - 1
	into := &x.segments[last-highBit(last)]
	*into = merged(*into, x.segments[last])
	if x.segments = dropLast(x.segments); len(x.segments) < largeFrom/2 {
		x.emptyRecent()
		x.recent.slots = nil
	}
}

// dropLast also gives back the capacity that a peak left behind.
func dropLast[T any](s []T) []T {
	if s = slices.Delete(s, len(s)-1, len(s)); len(s) < cap(s)/4 {
		return slices.Clone(s)
	}
	return s
}

// scan visits the entries from cursor to the end of its segment, and returns the cursor that
// follows. A whole scan starts and ends at zero.
//
// A cursor is a hash with its bits reversed. In that order each segment is one range, so splits
// and merges between calls neither repeat a hash nor skip one.
func (x *index) scan(cursor uint32, visit func(entry uint32)) (next uint32) {
	if x.count == 0 {
		return 0
	}
	x.emptyRecent()
	i := x.segmentNumber(bits.Reverse32(cursor))
	for _, each := range x.segments[i].slots {
		if each.hash != 0 && bits.Reverse32(each.hash) >= cursor {
			visit(each.entry)
		}
	}
	high := highBit(len(x.segments))
	mask := uint32(high - 1)
	if i&(high-1)+high < len(x.segments) { // it has been split in this round
		mask = uint32(2*high - 1)
	}
	return (cursor | ^bits.Reverse32(mask)) + 1
}
