package deadline

import (
	"math"

	"github.com/tickloop/tickloop/wheel"
)

// stage says where a bucket is kept. A bucket moves down this list, except that one which can no
// longer be sifted goes back to unsorted.
type stage uint8

const (
	forming  stage = iota // a child of the split in progress
	indexed               // in the index, until its check time
	unsorted              // in Store.unsorted, to be split or sorted
	sorted                // in Store.sorted, expiring from its front, or sifted if it is not inOrder
	due                   // the due list itself
)

// bucket is a list of entries with near deadlines. Buckets may overlap.
type bucket struct {
	head, tail *chunk
	count      int
	id         uint32
	stage      stage
	inOrder    bool   // the deadlines ascend, and none has been moved or awaits Postpone
	exact      bool   // a split made it, and no entry has been moved since, so first, last and slack bound every entry
	lazy       bool   // it has held a Lazy entry
	slack      uint16 // while inOrder or exact, no entry has less

	first int64 // no entry is earlier; exact in the sorted stage, if inOrder
	floor int64 // how far a move in place may lower first
	last  int64 // only an entry that has been moved in place is later

	end      int64    // while the bucket is in Store.open, it takes new deadlines before this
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

// denseWithin reports whether b has many deadlines, on average, in a time of this length.
func (b *bucket) denseWithin(d int64) bool {
	const many = 16
	return b.count >= many && (b.last-b.first)/int64(b.count) <= d/many
}

// spoiltBy reports whether b is long and in order, and e is slightly earlier than its last entry.
// Then e should start a new bucket, so that b needs no sorting. This happens even with equal
// timeouts, because callers read the clock before they lock. An entry that is much earlier joins b:
// merging many overlapping buckets costs more than sorting one.
func (b *bucket) spoiltBy(e *Entry) bool {
	const longRun = 16
	return b.inOrder && e.key < b.last && b.count >= longRun && b.last-e.key < e.key-b.first
}

// expect updates last, slack, inOrder and lazy for e, which is about to be appended. The caller
// updates first, since the bucket's place in an index or heap depends on it.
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
