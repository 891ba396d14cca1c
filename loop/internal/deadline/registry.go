package deadline

import "weak"

// registry allocates values and gives each a small ID. An ID takes half the room of a pointer, and
// the collector does not have to follow it. No value has the ID 0.
type registry[T any] struct {
	byID    []*T
	freeIDs []uint32
	spare   recycler[T]
}

// get returns a new value, or one as it was when released.
func (r *registry[T]) get() (value *T, id uint32) {
	if last := len(r.freeIDs) - 1; last >= 0 {
		id, r.freeIDs = r.freeIDs[last], r.freeIDs[:last]
	} else {
		id = uint32(max(len(r.byID), 1))
		r.byID = grown(r.byID, id)
	}
	r.byID[id] = r.spare.get()
	return r.byID[id], id
}

func (r *registry[T]) release(id uint32) {
	r.spare.put(r.byID[id])
	r.byID[id], r.freeIDs = nil, append(r.freeIDs, id)
}

// grown returns table with room for id.
func grown[T any](table []T, id uint32) []T {
	for len(table) <= int(id) {
		table = append(table, *new(T))
	}
	return table
}

// recycler keeps a few values at hand, and the rest only until the next collection. So steady
// work allocates nothing, and the memory of a burst comes back.
type recycler[T any] struct {
	kept     []*T
	overflow weak.Pointer[[]*T]
}

const maxKept = 32

func (r *recycler[T]) get() *T {
	stack := &r.kept
	if len(*stack) == 0 {
		stack = r.overflow.Value()
		if stack == nil || len(*stack) == 0 {
			return new(T)
		}
	}
	last := len(*stack) - 1
	value := (*stack)[last]
	(*stack)[last], *stack = nil, (*stack)[:last]
	return value
}

func (r *recycler[T]) put(value *T) {
	stack := &r.kept
	if len(*stack) >= maxKept {
		stack = r.overflow.Value()
		if stack == nil {
			stack = new([]*T)
			r.overflow = weak.Make(stack)
		}
	}
	*stack = append(*stack, value)
}
