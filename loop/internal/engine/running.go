package engine

// runningSet holds the timers of a shard whose callbacks are running. Any number of callbacks may
// block, so each has a numbered slot, and is removed without a search.
type runningSet struct {
	slots []runningCall
	free  []int32 // the numbers of the empty slots
}

type runningCall struct {
	timer *Timer // nil in an empty slot
	since int64
}

// maxKeptSlots is how many slots an empty set keeps, so that a burst does not hold memory for good.
const maxKeptSlots = 256

func (r *runningSet) len() int { return len(r.slots) - len(r.free) }

func (r *runningSet) add(t *Timer, now int64) (slot int32) {
	if last := len(r.free) - 1; last >= 0 {
		slot, r.free = r.free[last], r.free[:last]
		r.slots[slot] = runningCall{t, now}
		return slot
	}
	r.slots = append(r.slots, runningCall{t, now})
	return int32(len(r.slots) - 1)
}

func (r *runningSet) remove(slot int32) {
	r.slots[slot].timer = nil
	r.free = append(r.free, slot)
	if len(r.slots) > maxKeptSlots && r.len() == 0 {
		*r = runningSet{}
	}
}

func (r *runningSet) all(yield func(runningCall) bool) {
	for _, c := range r.slots {
		if c.timer != nil && !yield(c) {
			return
		}
	}
}
