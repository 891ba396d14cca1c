package deadline

import (
	"github.com/google/btree"

	"github.com/tickloop/tickloop/wheel"
)

// index keeps buckets by their check time. It is all that the two backends' stores differ in.
type index interface {
	add(b *bucket)
	remove(b *bucket)
	// popBy removes and returns a bucket whose check time is at most t, or nil.
	popBy(t int64) *bucket
	// next returns a time no later than any check time, or Never.
	next() int64
}

type treeIndex struct{ tree *btree.BTreeG[*bucket] }

func newTreeIndex() treeIndex {
	// The serial makes keys unique: the tree replaces an item with an equal one.
	return treeIndex{btree.NewG(8, func(a, b *bucket) bool {
		return a.checkAt < b.checkAt || a.checkAt == b.checkAt && a.serial < b.serial
	})}
}

func (x treeIndex) add(b *bucket)    { x.tree.ReplaceOrInsert(b) }
func (x treeIndex) remove(b *bucket) { x.tree.Delete(b) }

func (x treeIndex) popBy(t int64) *bucket {
	if b, ok := x.tree.Min(); !ok || b.checkAt > t {
		return nil
	}
	b, _ := x.tree.DeleteMin()
	return b
}

func (x treeIndex) next() int64 {
	if b, ok := x.tree.Min(); ok {
		return b.checkAt
	}
	return Never
}

// wheelIndex ticks once a nanosecond, so that check times are exact.
type wheelIndex struct {
	wheel wheel.Wheel[*bucket]
}

func (x *wheelIndex) add(b *bucket) {
	b.onWheel.Value = b
	x.wheel.Schedule(&b.onWheel, uint64(b.checkAt))
}

func (x *wheelIndex) remove(b *bucket) { x.wheel.Cancel(&b.onWheel) }

func (x *wheelIndex) popBy(t int64) *bucket {
	x.wheel.Advance(uint64(t))
	if e := x.wheel.Pop(); e != nil {
		return e.Value
	}
	return nil
}

func (x *wheelIndex) next() int64 {
	tick, ok := x.wheel.Next()
	switch {
	case !ok:
		return Never
	case tick <= x.wheel.Now():
		// The wheel runs ahead of the clock, so "expired" could mean any time up to its now.
		return 0
	}
	return int64(tick)
}
