package deadline

import (
	"math"

	"github.com/tickloop/tickloop/wheel"
)

// stage says where a bucket is kept. A bucket only moves down this list.
type stage uint8

const (
	forming  stage = iota // a child of the split in progress
	indexed               // in the index, until its check time
	unsorted              // in Store.unsorted, to be split or sorted
	sorted                // in Store.sorted, expiring from its front
	due                   // the due list itself
)

// bucket is a list of entries with near deadlines. Buckets may overlap.
type bucket struct {
	head, tail *chunk
	count      int
	id         uint32
	stage      stage
	inOrder    bool   // the deadlines ascend, and none has been moved or awaits Postpone
	lazy       bool   // it has held a Lazy entry
	slack      uint16 // while inOrder, no entry has less

	first int64 // no entry is earlier; exact in the sorted stage
	floor int64 // how far a move in place may lower first
	last  int64 // only an entry that has been moved in place is later

	end      int64    // the end of the range of deadlines that it takes in, while *cached is this bucket
	sizedFor int      // the count up to which checkAt leaves enough time to sort it
	cached   **bucket // its slot in Store.open, or nil

	checkAt int64                // its key in the index: when it must be split, sorted or expired
	serial  uint64               // breaks ties, in order of creation
	heapPos int                  // its position in a bucketHeap
	onWheel wheel.Entry[*bucket] // its place in a wheel index
}

// front and back need a bucket that is not empty.
func (b *bucket) front() *Entry { return b.head.slots[b.head.lo] }
func (b *bucket) back() *Entry  { return b.tail.back() }

// expect keeps every summary but first, which is also a key, true of an entry about to be appended.
func (b *bucket) expect(e *Entry) {
	if b.count == 0 {
		b.inOrder, b.slack, b.last = true, math.MaxUint16, e.key
	}
	if e.key < b.last {
		b.inOrder = false
	} else {
		b.last = e.key
	}
	b.slack, b.lazy = min(b.slack, e.slack), b.lazy || e.Lazy
}
