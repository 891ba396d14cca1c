package local

// A heapItem is a timer that the wheel cannot hold: one that is armed for a time that Due has
// passed, or for a time out of the ticks' range.
type heapItem[T any] struct {
	instant
	timer *Timer[T]
}

// Before implements minheap.Item.
func (item heapItem[T]) Before(other heapItem[T]) bool { return item.before(other.instant) }

// SetIndex implements minheap.Item.
func (item heapItem[T]) SetIndex(i int) { item.timer.index = i }
