// Package minheap is a binary heap whose items know their own index, so that any item can be moved
// or removed. Unlike container/heap, it allocates nothing to add an item that is not a pointer.
package minheap

// Item is what a Heap holds.
type Item[T any] interface {
	// Before reports whether the item belongs nearer the top than other.
	Before(other T) bool
	// SetIndex tells the item where it now is in the heap.
	SetIndex(i int)
}

// Heap has its least item at index 0. The children of item i are items 2i+1 and 2i+2.
type Heap[T Item[T]] []T

// Push adds item.
func (h *Heap[T]) Push(item T) {
	*h = append(*h, item)
	h.Fix(len(*h) - 1)
}

// Remove takes out item i.
func (h *Heap[T]) Remove(i int) {
	last := len(*h) - 1
	(*h)[i] = (*h)[last]
	clear((*h)[last:])
	*h = (*h)[:last]
	if i < last {
		h.Fix(i)
	}
}

// Fix moves item i to its place, after its order has changed.
func (h *Heap[T]) Fix(i int) {
	items := *h
	item := items[i]
	for i > 0 && item.Before(items[(i-1)/2]) {
		parent := (i - 1) / 2
		h.place(items[parent], i)
		i = parent
	}
	for child := 2*i + 1; child < len(items); child = 2*i + 1 {
		if child+1 < len(items) && items[child+1].Before(items[child]) {
			child++
		}
		if !items[child].Before(item) {
			break
		}
		h.place(items[child], i)
		i = child
	}
	h.place(item, i)
}

func (h *Heap[T]) place(item T, i int) {
	(*h)[i] = item
	item.SetIndex(i)
}
