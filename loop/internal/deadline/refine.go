package deadline

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	maxSplitBits = 6
	// childCount is about how many entries a child gets. A bucket and its first chunk weigh as much as eight timers.
	childCount = Batch / 4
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
	for work = 1; work <= budget && b.count > 0; work++ {
		e := s.arena.popFront(b)
		if s.movedPast(b, e, now) {
			s.insert(e, now)
			continue
		}
		child := &s.split.children[(e.key-b.first)>>s.split.shift]
		if *child == nil {
			*child = s.newBucket(e.key, now)
		}
		(*child).expect(e)
		s.arena.pushBack(*child, e)
		(*child).first = min((*child).first, e.key)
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
	if e.freeze() {
		// Extend records no delay, but that was at least the time still to go.
		e.slack = min(e.slack, s.config.Slack.share(e.key-now))
	}
	s.postponed(e, now)
	return e.key > b.last
}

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
	type key struct {
		when     int64
		position int
	}
	var (
		entries [Batch]*Entry
		room    [Batch]key
		keys    = room[:0]
	)
	for b.count > 0 {
		e := s.arena.popFront(b)
		if s.movedPast(b, e, now) {
			s.insert(e, now)
			continue
		}
		entries[len(keys)] = e
		keys = append(keys, key{e.key, len(keys)})
	}
	slices.SortFunc(keys, func(a, b key) int {
		if a.when != b.when {
			return cmp.Compare(a.when, b.when)
		}
		return a.position - b.position
	})
	for _, k := range keys {
		b.expect(entries[k.position])
		s.arena.pushBack(b, entries[k.position])
	}
	s.unsorted.remove(b)
	s.addSorted(b)
}
