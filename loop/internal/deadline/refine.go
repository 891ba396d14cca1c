package deadline

import (
	"math/bits"
)

const (
	maxSplitBits = 8
	// childCount is about how many entries a child gets. Smaller children would waste memory: a
	// bucket and its first chunk take as much as eight timers.
	childCount = Batch / 2
)

// split deals one large bucket into narrower ones, a batch at a time. The parent stays in
// Store.unsorted throughout, so nothing expires ahead of an entry in a child.
type split struct {
	parent   *bucket
	shift    int // the log of a child's width
	children [1 << maxSplitBits]*bucket
}

// refine takes one step toward putting b in order. It returns the work done, at least 1.
func (s *Store) refine(b *bucket, now int64, budget int) (work int) {
	if s.split.parent != b {
		if b.count <= Batch {
			work = b.count + 1
			s.sort(b, now) // a split in progress waits: ending it would leave its children nearly empty
			return work
		}
		s.endSplit(now) // b is more urgent
		splitBits := min(bits.Len(uint(b.count/childCount)), maxSplitBits)
		s.split.parent, s.split.shift = b, max(bits.Len64(uint64(max(b.last-b.first, 0)))-splitBits, 0)
	}
	var room [chunkSlots]*Entry
	for work = 1; work <= budget && b.count > 0; {
		for _, e := range s.arena.drainFront(b, room[:0]) {
			work++
			if s.movedPast(b, e, now) {
				s.insert(e, now)
				continue
			}
			slot := &s.split.children[(e.key-b.first)>>s.split.shift]
			if *slot == nil {
				*slot = s.newBucket(e.key, now)
				(*slot).exact = true
			}
			child := *slot
			child.expect(e)
			child.first = min(child.first, e.key)
			if !child.tailHasRoom() {
				s.arena.insertChunk(child, child.tail, nil, 0)
			}
			child.pushOnTail(e)
		}
	}
	if b.count == 0 {
		s.endSplit(now)
		s.unsorted.remove(b)
		s.release(b)
	}
	return work
}

// movedPast brings e's deadline up to date, and reports whether it is past the range of b.
func (s *Store) movedPast(b *bucket, e *Entry, now int64) bool {
	if e.Lazy || e.extended.Load() != 0 {
		s.refresh(e, now)
	}
	return e.key > b.last
}

// refresh sets e.key to the true deadline of an entry that is lazy or may have been extended.
func (s *Store) refresh(e *Entry, now int64) {
	if e.freeze() {
		// Extend records no delay, but that was at least the time still to go.
		e.slack = min(e.slack, s.config.Slack.Units(e.key-now))
	}
	if e.Lazy {
		s.postponed(e, now)
	}
}

// endSplit puts the children of the split in progress, if there is one, in the index.
func (s *Store) endSplit(now int64) {
	if s.split.parent == nil {
		return
	}
	for _, child := range s.split.children {
		switch {
		case child == nil:
		case child.count == 0:
			s.release(child)
		default:
			s.addToIndex(child, now)
		}
	}
	s.split = split{}
}

// sort puts a bucket of at most Batch entries in order. Equal deadlines keep their order.
func (s *Store) sort(b *bucket, now int64) {
	var room, ordered [Batch]*Entry
	drained := room[:0]
	for b.count > 0 {
		drained = s.arena.drainFront(b, drained)
	}
	kept := drained[:0]
	for _, e := range drained {
		if s.movedPast(b, e, now) {
			s.insert(e, now)
		} else {
			kept = append(kept, e)
		}
	}
	for _, e := range sortByKey(ordered[:len(kept)], kept, b.first, b.last) {
		b.expect(e)
		if !b.tailHasRoom() {
			s.arena.insertChunk(b, b.tail, nil, 0)
		}
		b.pushOnTail(e)
	}
	s.unsorted.remove(b)
	s.addSorted(b)
}

// sortByKey puts src, whose keys lie from first to last, into dst in a stable order. A counting
// sort by the leading bits leaves little for the insertion sort, and has no branch to mispredict.
func sortByKey(dst, src []*Entry, first, last int64) []*Entry {
	const binBits = 7
	shift := max(bits.Len64(uint64(max(last-first, 0)))-binBits, 0)
	var next [1<<binBits + 1]uint8 // Batch fits
	for _, e := range src {
		next[(e.key-first)>>shift+1]++
	}
	for i := 1; i < len(next); i++ {
		next[i] += next[i-1]
	}
	for _, e := range src {
		bin := &next[(e.key-first)>>shift]
		i := *bin
		*bin++
		dst[i] = e
	}
	for i := 1; i < len(dst); i++ {
		e, j := dst[i], i
		for ; j > 0 && dst[j-1].key > e.key; j-- {
			dst[j] = dst[j-1]
		}
		dst[j] = e
	}
	return dst
}
