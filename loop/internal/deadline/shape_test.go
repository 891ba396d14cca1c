package deadline

import "testing"

// entriesOf lists a bucket's entries in order.
func entriesOf(b *bucket) (entries []*Entry) {
	for c := b.head; c != nil; c = c.next {
		for _, e := range c.slots {
			if e != nil {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// indexedBuckets lists the buckets of that stage, and checks that the index has just those.
func indexedBuckets(t *testing.T, s *Store) (buckets []*bucket) {
	for _, b := range s.arena.buckets.byID {
		if b != nil && b.stage == indexed {
			buckets = append(buckets, b)
		}
	}
	var size int
	var has func(*bucket) bool
	switch x := s.index.(type) {
	case treeIndex:
		size, has = x.tree.Len(), x.tree.Has
	case *wheelIndex:
		size = x.wheel.Len()
		has = func(b *bucket) bool { return b.onWheel.Scheduled() && b.onWheel.Deadline() == uint64(b.checkAt) }
	}
	for _, b := range buckets {
		if !has(b) {
			t.Fatalf("a bucket is not in the index at its check time %d", b.checkAt)
		}
	}
	if size != len(buckets) {
		t.Fatalf("%d buckets in the index, %d in use", size, len(buckets))
	}
	return buckets
}

// checkShape verifies every invariant of s, and that it holds just those of entries that say so.
func checkShape(t *testing.T, s *Store, entries []*Entry) {
	reached := checkBucket(t, s, s.due, due)
	for _, b := range indexedBuckets(t, s) {
		reached += checkBucket(t, s, b, indexed)
		switch {
		case b.checkAt > b.first || b.checkAt < 0 || s.index.next() > b.checkAt || s.nextCheck > b.checkAt:
			t.Fatalf("check times: store %d, index %d, bucket %d; first %d", s.nextCheck, s.index.next(), b.checkAt, b.first)
		case b.count == 0 && b != s.spare:
			t.Fatal("an empty bucket stays in the index")
		}
	}
	for stage, h := range map[stage]bucketHeap{unsorted: s.unsorted, sorted: s.sorted} {
		for i, b := range h {
			reached += checkBucket(t, s, b, stage)
			if b.heapPos != i || b.Before(h[(i-1)/2]) {
				t.Fatalf("the heap of stage %d is out of order at %d", stage, i)
			}
		}
	}
	for _, b := range s.split.children {
		if b != nil {
			reached += checkBucket(t, s, b, forming)
			if parent := s.split.parent; parent == nil || parent.stage != unsorted || b.first < parent.first {
				t.Fatal("a child is not covered by an unsorted parent")
			}
		}
	}
	for _, e := range entries {
		if e.Stored() {
			reached--
		} else if e.extended.Load() != 0 {
			t.Fatal("a removed entry can be extended")
		}
	}
	if reached != 0 {
		t.Fatalf("the store reaches %+d entries more than are in it", reached)
	}
	checkCaches(t, s)
}

func checkCaches(t *testing.T, s *Store) {
	for i := range s.open {
		for j, b := range s.open[i] {
			if b != nil && (b.stage != indexed || b.cached != &s.open[i][j]) {
				t.Fatalf("an open bucket is in stage %d, or does not know its slot", b.stage)
			}
		}
	}
	if s.spare != nil && s.spare.stage != indexed || s.recent != nil && s.recent.stage != indexed {
		t.Fatal("the spare or the recent bucket has left the index")
	}
	for _, b := range s.arena.buckets.spare.kept {
		if b.count != 0 || b.cached != nil || b.onWheel.Scheduled() {
			t.Fatal("a free bucket is in use")
		}
	}
	for _, c := range s.arena.chunks.spare.kept {
		if c.slots != [chunkSlots]*Entry{} {
			t.Fatal("a free chunk keeps an entry alive")
		}
	}
}

func checkChunks(t *testing.T, s *Store, b *bucket) {
	var prev *chunk
	for c := b.head; c != nil; prev, c = c, c.next {
		if c.prev != prev || s.arena.chunks.byID[c.id] != c || s.arena.owners[c.id] != b.id || c.slots[c.lo] == nil || c.slots[c.hi-1] == nil {
			t.Fatalf("a list of stage %d is broken at chunk %d", b.stage, c.id)
		}
		var live uint8
		for i, e := range c.slots {
			if e == nil {
				continue
			}
			live++
			if e.place != place(c.id<<slotBits|uint32(i)) || i < int(c.lo) || i >= int(c.hi) {
				t.Fatalf("an entry in slot %d of %d..%d has place %#x", i, c.lo, c.hi, e.place)
			}
		}
		if live != c.live {
			t.Fatalf("a chunk of %d has count %d", live, c.live)
		}
	}
	if b.tail != prev {
		t.Fatal("a list has the wrong tail")
	}
}

func checkBucket(t *testing.T, s *Store, b *bucket, want stage) (count int) {
	checkChunks(t, s, b)
	entries := entriesOf(b)
	if b.stage != want || b.count != len(entries) {
		t.Fatalf("a bucket of stage %d and count %d is kept with stage %d and has %d", b.stage, b.count, want, len(entries))
	}
	if want == sorted && (b.count == 0 || b.inOrder && b.front().key != b.first) {
		t.Fatalf("a sorted bucket does not begin at its first, %d", b.first)
	}
	bounded := b.inOrder || b.exact || want == sorted
	for i, e := range entries {
		switch extended := e.extended.Load(); {
		case extended != 0 && (extended < e.key || bounded || want != indexed && want != unsorted):
			t.Fatalf("an entry can be extended in a bucket of stage %d that will not be sorted", want)
		case want == due:
		case e.key < b.first || bounded && (e.slack < b.slack || e.key > b.last):
			t.Fatalf("entry (%d, slack %d) in a bucket from %d with slack %d", e.key, e.slack, b.first, b.slack)
		case b.inOrder && i > 0 && entries[i-1].key > e.key:
			t.Fatalf("a bucket of stage %d claims to be in order, and is not at entry %d", want, i)
		}
	}
	return b.count
}
