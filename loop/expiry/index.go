package expiry

import (
	"math/bits"
	"runtime"
	"slices"
)

// An index maps hashes to entry numbers.
//
// It grows and shrinks by linear hashing, one segment at a time, so no call moves more than a few
// thousand slots. The hash's lowest bits chose the shard, and the next ones are the segment's
// number. If there is no such segment yet, the highest bit of that number is dropped.
//
// In a large index any slot is a cache miss. So a new key goes to one small segment, recent, after
// its own segment's filter has shown that it is not there. Most timeouts are deleted while they are
// still in recent. The others move on together, so that their cache misses overlap.
type index struct {
	segments  []segment
	recent    segment // has slots only while the index is large
	count     int
	shardBits uint8
}

const (
	largeFrom   = 8 // the number of segments at which an index starts to use recent
	recentSlots = 1024
)

// The mean number of slots in use in a segment stays between these.
const (
	splitAbove = 640
	mergeBelow = splitAbove / 4
)

func newIndex(shardBits uint8) index {
	return index{segments: []segment{newSegment(0)}, shardBits: shardBits}
}

// highBit returns the highest bit that is set in n, which is positive.
func highBit(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

func (x *index) segmentNumber(hash uint32) int {
	high := highBit(len(x.segments))
	i := int(hash>>x.shardBits) & (2*high - 1)
	// This is "if i >= len(x.segments) { i -= high }", without a branch that cannot be predicted.
	missing := (len(x.segments) - 1 - i) >> (bits.UintSize - 1)
	return i - high&missing
}

func (x *index) segmentOf(hash uint32) *segment { return &x.segments[x.segmentNumber(hash)] }

// prefetch loads the home of each slot into the cache. The loads have a loop of their own, because
// the processor overlaps only loads that are a few instructions apart.
func (x *index) prefetch(slots []slot) {
	var sum uint32
	var homes [64]*slot
	for len(slots) > 0 { // slices.Chunk would move the caller's slots to the heap
		part := slots[:min(len(slots), len(homes))]
		slots = slots[len(part):]
		for i, each := range part {
			s := x.segmentOf(each.hash)
			homes[i] = &s.slots[s.home(each.hash)]
		}
		for _, home := range homes[:len(part)] {
			sum += home.hash
		}
	}
	runtime.KeepAlive(sum)
}

// A position is a slot of a segment. In a small table, which has no index, it is an entry's number.
type position struct {
	segment *segment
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
	if at.segment == &x.recent {
		*at.slot() = added
		x.recent.count++
		if x.recent.crowded() {
			x.emptyRecent()
		}
	} else {
		at.segment.insertAt(at.i, added)
	}
	x.count++
	if x.count > splitAbove*len(x.segments) {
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
		x.segmentOf(each.hash).insert(each)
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

// split adds a segment. It takes its slots from the segment that has held its hashes so far.
func (x *index) split() {
	high := highBit(len(x.segments))
	old, bit := &x.segments[len(x.segments)-high], uint32(high)<<x.shardBits
	moving := 0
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
	x.segments = append(x.segments, moved)
	if len(x.segments) >= largeFrom && x.recent.slots == nil {
		x.recent.slots = make([]slot, recentSlots)
	}
}

// unsplit undoes the latest split.
func (x *index) unsplit() {
	last := len(x.segments) - 1
	into := &x.segments[last-highBit(last)]
	*into = merged(*into, x.segments[last])
	x.segments = dropLast(x.segments)
	if len(x.segments) < largeFrom/2 {
		x.emptyRecent()
		x.recent.slots = nil
	}
}

// visitSegment visits every entry in the segment of a hash. It returns how many bits of the hash
// choose that segment.
func (x *index) visitSegment(hash uint32, visit func(entry uint32)) (segmentBits int) {
	x.emptyRecent()
	i := x.segmentNumber(hash)
	for _, each := range x.segments[i].slots {
		if each.hash != 0 {
			visit(each.entry)
		}
	}
	high := highBit(len(x.segments))
	segmentBits = bits.TrailingZeros(uint(high))
	if i%high+high < len(x.segments) { // it is one half of a split in the present round
		segmentBits++
	}
	return segmentBits
}
