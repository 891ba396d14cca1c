package expiry

import "slices"

type entry[K comparable, V any] struct {
	value    V
	key      K
	hash     uint32 // never zero
	deadline int64
}

// A table finds entries by key, and finds those that are due. It knows no clock or lock. The zero
// table is empty.
//
// Entries are numbered from zero with no gaps: the last takes the place of one that is removed.
// They lie in chunks, with no pointer for each, so with pointer-free keys and values the collector
// does not look inside.
//
// They are not kept in deadline order. Instead each group of entries, and each chunk, has a lower
// bound on its deadlines. Removing an entry or moving it later leaves the bounds alone; sweep
// corrects them when their time comes.
type table[K comparable, V any] struct {
	index  index
	chunks []chunk[K, V] // there may be one more than the entries need
	bounds minTree       // a leaf for each chunk
}

const (
	groupSize = 8
	chunkSize = 32 * groupSize
)

type chunk[K comparable, V any] struct {
	entries []entry[K, V] // the first chunk's capacity grows as needed
	bounds  *[chunkSize / groupSize]int64
}

// earliest returns a lower bound on the deadlines.
func (t *table[K, V]) earliest() int64 { return t.bounds.min() }

func (t *table[K, V]) at(n uint32) *entry[K, V] { return &t.chunks[n/chunkSize].entries[n%chunkSize] }

// find returns key's entry, due or not, or nil. The entry and its number are good until the next
// insert, remove or sweep.
func (t *table[K, V]) find(hash uint32, key K) (_ *entry[K, V], n uint32) {
	if t.index.count == 0 {
		return nil, 0
	}
	s := t.index.segmentOf(hash)
	for i := s.home(hash); s.slots[i].hash != 0; i = s.after(i) {
		if found := s.slots[i]; found.hash == hash {
			if e := t.at(found.entry); e.key == key {
				return e, found.entry
			}
		}
	}
	return nil, 0
}

func (t *table[K, V]) setDeadline(n uint32, deadline int64) {
	e := t.at(n)
	if deadline < e.deadline {
		t.lowerBounds(n, deadline)
	}
	e.deadline = deadline
}

func (t *table[K, V]) lowerBounds(n uint32, deadline int64) {
	if bound := &t.chunks[n/chunkSize].bounds[n%chunkSize/groupSize]; deadline < *bound {
		*bound = deadline
		t.bounds.lower(int(n/chunkSize), deadline)
	}
}

// insert adds an entry whose key is absent.
func (t *table[K, V]) insert(e entry[K, V]) {
	n := uint32(t.index.count)
	if int(n/chunkSize) == len(t.chunks) {
		t.addChunk()
	}
	c := &t.chunks[n/chunkSize]
	c.entries = append(c.entries, e)
	t.lowerBounds(n, e.deadline)
	t.index.insert(slot{e.hash, n})
}

func (t *table[K, V]) remove(n uint32) {
	e, last := t.at(n), uint32(t.index.count-1)
	t.index.remove(slot{e.hash, n})
	if n != last {
		*e = *t.at(last)
		t.index.renumber(slot{e.hash, last}, n)
		t.lowerBounds(n, e.deadline)
	}
	c := &t.chunks[last/chunkSize]
	c.entries[last%chunkSize] = entry[K, V]{}
	c.entries = c.entries[:last%chunkSize]
	if int(last/chunkSize) < len(t.chunks)-2 {
		t.dropChunk()
	}
}

func (t *table[K, V]) addChunk() {
	c := chunk[K, V]{bounds: new([chunkSize / groupSize]int64)}
	if len(t.chunks) > 0 {
		c.entries = slices.Grow(c.entries, chunkSize)
	}
	for group := range c.bounds {
		c.bounds[group] = never
	}
	if t.chunks = append(t.chunks, c); len(t.chunks) > t.bounds.leaves() {
		t.bounds = t.bounds.resized(max(2*t.bounds.leaves(), 1))
	}
}

func (t *table[K, V]) dropChunk() {
	t.chunks = dropLast(t.chunks)
	t.bounds.set(len(t.chunks), never)
	if leaves := t.bounds.leaves(); len(t.chunks) <= leaves/4 {
		t.bounds = t.bounds.resized(leaves / 2)
	}
}

// sweep moves due entries from the earliest chunk to the end of due. Call it only while earliest
// is now or before.
func (t *table[K, V]) sweep(now int64, due []entry[K, V]) []entry[K, V] {
	i := t.bounds.minLeaf()
	bounds, earliest := t.chunks[i].bounds, int64(never)
	t.prefetchDue(i, now)
	// A due entry that moves in from the end may be left to the next sweep, which bounds this one.
	limit := len(due) + chunkSize
	for group, bound := range bounds {
		if bound <= now {
			bound = never
			for n := i*chunkSize + group*groupSize; n < min(i*chunkSize+(group+1)*groupSize, t.index.count); {
				if e := t.at(uint32(n)); e.deadline <= now && len(due) < limit {
					due = append(due, *e)
					t.remove(uint32(n))
				} else {
					bound = min(bound, e.deadline)
					n++
				}
			}
			bounds[group] = bound
		}
		earliest = min(earliest, bound)
	}
	t.bounds.set(i, earliest)
	return due
}

// prefetchDue loads the index slots that a sweep of chunk i will change: those of its due entries,
// and of the last entries, which take their places. Here the cache misses overlap.
func (t *table[K, V]) prefetchDue(i int, now int64) {
	var buffer [2 * chunkSize]uint32
	c, hashes := &t.chunks[i], buffer[:0]
	for group, bound := range c.bounds {
		for k := group * groupSize; bound <= now && k < min((group+1)*groupSize, len(c.entries)); k++ {
			if e := &c.entries[k]; e.deadline <= now {
				hashes = append(hashes, e.hash, t.at(uint32(t.index.count-1-len(hashes)/2)).hash)
			}
		}
	}
	t.index.prefetch(hashes)
}

// live returns the number of entries that are not due at now.
func (t *table[K, V]) live(now int64) int {
	n := t.index.count
	t.bounds.eachDue(1, now, func(i int) {
		for k := range t.chunks[i].entries {
			if t.chunks[i].entries[k].deadline <= now {
				n--
			}
		}
	})
	return n
}

// scan appends the keys of one step of an index scan.
func (t *table[K, V]) scan(cursor uint32, keys []K) (_ []K, next uint32) {
	next = t.index.scan(cursor, func(n uint32) { keys = append(keys, t.at(n).key) })
	return keys, next
}
