package deadline

import "container/heap"

// bucketHeap orders the few buckets that are about to expire by their first deadline.
type bucketHeap []*bucket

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

func (h *bucketHeap) add(b *bucket)    { heap.Push(h, b) }
func (h *bucketHeap) remove(b *bucket) { heap.Remove(h, b.heapPos) }

func (h *bucketHeap) fix(b *bucket) {
	if len(*h) > 1 {
		heap.Fix(h, b.heapPos)
	}
}

func (h bucketHeap) Len() int { return len(h) }

func (h bucketHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.first < b.first || a.first == b.first && a.serial < b.serial
}

func (h bucketHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapPos, h[j].heapPos = i, j
}

func (h *bucketHeap) Push(x any) {
	b := x.(*bucket)
	b.heapPos = len(*h)
	*h = append(*h, b)
}

func (h *bucketHeap) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return b
}
