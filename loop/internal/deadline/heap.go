package deadline

import "github.com/tickloop/tickloop/loop/internal/minheap"

// bucketHeap orders the few buckets that are about to expire by their first deadline.
type bucketHeap minheap.Heap[*bucket]

func (h bucketHeap) first() int64 {
	if len(h) == 0 {
		return Never
	}
	return h[0].first
}

// leadsUntil returns how far the top bucket's first may rise while it stays on top.
func (h bucketHeap) leadsUntil() int64 {
	until := int64(Never)
	for _, rival := range h[1:min(len(h), 3)] {
		if rival.serial < h[0].serial {
			until = min(until, rival.first-1)
		} else {
			until = min(until, rival.first)
		}
	}
	return until
}

func (h *bucketHeap) add(b *bucket)    { h.heap().Push(b) }
func (h *bucketHeap) remove(b *bucket) { h.heap().Remove(b.heapPos) }

func (h *bucketHeap) fix(b *bucket) {
	if len(*h) > 1 {
		h.heap().Fix(b.heapPos)
	}
}

func (h *bucketHeap) heap() *minheap.Heap[*bucket] { return (*minheap.Heap[*bucket])(h) }

// Before implements minheap.Item.
func (b *bucket) Before(other *bucket) bool {
	return b.first < other.first || b.first == other.first && b.serial < other.serial
}

// SetIndex implements minheap.Item.
func (b *bucket) SetIndex(i int) { b.heapPos = i }
