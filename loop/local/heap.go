package local

import (
	"container/heap"
	"time"
)

// A timerHeap orders the timers that the wheel cannot: those armed for a time that Due has
// passed, and those out of the ticks' range.
type timerHeap[T any] []heapItem[T]

type heapItem[T any] struct {
	instant
	timer *Timer[T]
}

func (h timerHeap[T]) holds(t *Timer[T]) bool { return t.index < len(h) && h[t.index].timer == t }

// add avoids heap.Push, which would allocate.
func (h *timerHeap[T]) add(t *Timer[T], when time.Time) {
	t.index = len(*h)
	*h = append(*h, heapItem[T]{instant{t.deadline, when}, t})
	heap.Fix(h, t.index)
}

func (h *timerHeap[T]) remove(t *Timer[T]) { heap.Remove(h, t.index) }

func (h *timerHeap[T]) moveTo(dst *timerHeap[T]) {
	for _, item := range *h {
		dst.add(item.timer, item.when)
	}
	clear(*h)
	*h = (*h)[:0]
}

func (h timerHeap[T]) Len() int           { return len(h) }
func (h timerHeap[T]) Less(i, j int) bool { return h[i].before(h[j].instant) }

func (h timerHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].timer.index, h[j].timer.index = i, j
}

func (h *timerHeap[T]) Push(any) { panic("local: timerHeap.Push is not used") }

func (h *timerHeap[T]) Pop() any {
	last := len(*h) - 1
	(*h)[last] = heapItem[T]{}
	*h = (*h)[:last]
	return nil
}
