package deadline

// A bucket keeps its entries in a list of small arrays, and the entries do not point to each
// other. The collector walks a list of a million entries one cache miss at a time, and so would
// the store; over arrays both have many loads in flight.
type chunk struct {
	prev, next *chunk
	id         uint32

	// Entries lie in slots[lo:hi], among nils. A listed chunk is never empty, and has an entry
	// at both ends of that range.
	lo, hi, live uint8
	slots        [chunkSlots]*Entry
}

const (
	chunkSlots = 29 // makes a chunk 256 bytes
	slotBits   = 5
	// Two neighbours this empty are merged, so that scattered survivors do not pin a chunk each.
	sparse = chunkSlots / 4
)

// place is a chunk's ID and a slot in it.
type place uint32

const nowhere place = 0

func (p place) slot() uint8 { return uint8(p & (1<<slotBits - 1)) }

func (c *chunk) back() *Entry { return c.slots[c.hi-1] }

func (c *chunk) set(slot uint8, e *Entry) {
	c.slots[slot] = e
	e.place = place(c.id<<slotBits | uint32(slot))
}

func (b *bucket) tailHasRoom() bool { return b.tail != nil && b.tail.hi < chunkSlots }

// pushOnTail appends e to a bucket whose last chunk has room.
func (b *bucket) pushOnTail(e *Entry) {
	c := b.tail
	slot := c.hi
	c.hi++
	c.live++
	b.count++
	c.set(slot, e)
}

// unset empties e's slot, and narrows the range if that was at one end of it.
func (c *chunk) unset(e *Entry) {
	slot := e.place.slot()
	c.slots[slot], e.place = nil, nowhere
	c.live--
	switch {
	case c.live == 0:
	case slot == c.lo:
		for c.slots[slot] == nil {
			slot++
		}
		c.lo = slot
	case slot == c.hi-1:
		for c.slots[slot] == nil {
			slot--
		}
		c.hi = slot + 1
	}
}

// arena owns a store's buckets and their chunks.
type arena struct {
	chunks  registry[chunk]
	buckets registry[bucket]
	// owners maps a chunk's ID to its bucket's ID. Unlike the chunks, it is small enough to stay in the cache.
	owners     []uint32
	spare      *chunk // empty, and still registered: steady work frees one and needs one in turn
	prefetched int64  // keeps the compiler from removing the loads in prefetch
}

func (s *arena) chunkOf(e *Entry) *chunk   { return s.chunks.byID[e.place>>slotBits] }
func (s *arena) bucketOf(e *Entry) *bucket { return s.buckets.byID[s.owners[e.place>>slotBits]] }

// newBucket returns an empty bucket with only its ID set.
func (s *arena) newBucket() *bucket {
	b, id := s.buckets.get()
	*b = bucket{id: id}
	return b
}

func (s *arena) pushBack(b *bucket, e *Entry) {
	if !b.tailHasRoom() {
		s.insertChunk(b, b.tail, nil, 0)
	}
	b.pushOnTail(e)
}

func (s *arena) pushFront(b *bucket, e *Entry) {
	c := b.head
	if c == nil || c.lo == 0 {
		c = s.insertChunk(b, nil, b.head, chunkSlots)
	}
	c.lo--
	c.set(c.lo, e)
	c.live++
	b.count++
}

// popFront removes the first entry of b, which must have one.
func (s *arena) popFront(b *bucket) *Entry {
	c := b.head
	e := c.slots[c.lo]
	c.unset(e)
	b.count--
	if c.live == 0 {
		s.dropChunk(b, c)
		if b.head != nil {
			s.prefetch(b.head)
		}
	}
	return e
}

// drainFront removes the first chunk of b, which must have one, and appends its entries to dst.
// They are in no bucket then, and the caller must put each in one.
func (s *arena) drainFront(b *bucket, dst []*Entry) []*Entry {
	c := b.head
	s.prefetch(c)
	for _, e := range c.slots[c.lo:c.hi] {
		if e != nil {
			dst = append(dst, e)
		}
	}
	clear(c.slots[c.lo:c.hi])
	b.count -= int(c.live)
	s.dropChunk(b, c)
	return dst
}

// moveChunk appends c to another bucket, without touching its entries.
func (s *arena) moveChunk(c *chunk, from, to *bucket) {
	from.join(c.prev, c.next)
	from.count -= int(c.live)
	to.join(to.tail, c)
	to.join(c, nil)
	to.count += int(c.live)
	s.owners[c.id] = to.id
}

// prefetch fetches a chunk's entries into the cache all at once, rather than each as its turn comes.
func (s *arena) prefetch(c *chunk) {
	var sum int64
	for _, e := range c.slots[c.lo:c.hi] {
		if e != nil {
			sum += e.key + int64(e.slack) // an entry may lie across two cache lines
		}
	}
	s.prefetched = sum
}

// compact drops a sparse chunk if it is empty, or merges it with a sparse neighbour.
func (s *arena) compact(b *bucket, c *chunk) {
	if c.live == 0 {
		s.dropChunk(b, c)
		return
	}
	if c.prev != nil && c.prev.live <= sparse {
		c = c.prev
	} else if c.next == nil || c.next.live > sparse {
		return
	}
	var kept uint8
	for _, from := range [...]*chunk{c, c.next} {
		for i := from.lo; i < from.hi; i++ {
			if e := from.slots[i]; e != nil {
				from.slots[i] = nil
				c.set(kept, e)
				kept++
			}
		}
	}
	c.lo, c.hi, c.live = 0, kept, kept
	s.dropChunk(b, c.next)
}

// insertChunk adds an empty chunk to b between prev and next, to be filled from the given slot.
func (s *arena) insertChunk(b *bucket, prev, next *chunk, start uint8) *chunk {
	c := s.spare
	s.spare = nil
	if c == nil {
		var id uint32
		c, id = s.chunks.get()
		c.id, s.owners = id, grown(s.owners, id)
	}
	c.lo, c.hi, c.live = start, start, 0
	s.owners[c.id] = b.id
	b.join(prev, c)
	b.join(c, next)
	return c
}

// dropChunk recycles a chunk whose slots are all nil.
func (s *arena) dropChunk(b *bucket, c *chunk) {
	b.join(c.prev, c.next)
	c.prev, c.next = nil, nil
	if s.spare == nil {
		s.spare = c
	} else {
		s.chunks.release(c.id)
	}
}

// join makes two chunks neighbours. A nil one stands for that end of the list.
func (b *bucket) join(left, right *chunk) {
	if left == nil {
		b.head = right
	} else {
		left.next = right
	}
	if right == nil {
		b.tail = left
	} else {
		right.prev = left
	}
}
