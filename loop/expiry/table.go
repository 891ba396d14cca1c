package expiry

import "slices"

type entry[K comparable, V any] struct {
	value    V
	key      K
	hash     uint32 // zero only in a hole
	deadline int64
}

// A table finds entries by key, and finds those that are due. It knows no clock or lock. The zero
// table is empty.
//
// Entries are numbered from zero. One that is removed leaves a hole for the next to be inserted,
// or if there are many holes, the last takes its place.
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
	holes  []uint32      // the numbers of entries that have no hash, and are never due
}

const (
	groupSize = 8
	chunkSize = 32 * groupSize
	maxHoles  = 32
)

type chunk[K comparable, V any] struct {
	entries []entry[K, V] // the first chunk's capacity grows as needed
	bounds  *[chunkSize / groupSize]int64
}

// earliest returns a lower bound on the deadlines.
func (t *table[K, V]) earliest() int64 { return t.bounds.min() }

// size returns the number of entries and holes.
func (t *table[K, V]) size() int { return t.index.count + len(t.holes) }

func (t *table[K, V]) at(n uint32) *entry[K, V] { return &t.chunks[n/chunkSize].entries[n%chunkSize] }

// find returns key's entry, due or not, and its position in the index. If there is none, it returns
// nil and the position for one. Both are good until the next insert, remove or sweep.
func (t *table[K, V]) find(hash uint32, key K) (*entry[K, V], position) {
	if len(t.index.segments) == 0 {
		return nil, position{}
	}
	s, recent := t.index.segmentOf(hash), &t.index.recent
	if recent.slots == nil || s.filter.mayHold(hash) {
		if e, at := t.findIn(s, hash, key); e != nil || recent.slots == nil {
			return e, at
		}
	}
	return t.findIn(recent, hash, key)
}

func (t *table[K, V]) findIn(s *segment, hash uint32, key K) (*entry[K, V], position) {
	i := s.home(hash)
	for ; s.slots[i].hash != 0; i = s.after(i) {
		if found := s.slots[i]; found.hash == hash {
			if e := t.at(found.entry); e.key == key {
				return e, position{s, i}
			}
		}
	}
	return nil, position{s, i}
}

func (t *table[K, V]) setDeadline(at position, deadline int64) {
	n := at.slot().entry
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

// insert adds an entry whose key is absent, at the position that find gave.
func (t *table[K, V]) insert(at position, e entry[K, V]) {
	n := uint32(t.size())
	if last := len(t.holes) - 1; last >= 0 {
		n, t.holes = t.holes[last], t.holes[:last]
		*t.at(n) = e
	} else {
		if int(n/chunkSize) == len(t.chunks) {
			t.addChunk()
		}
		c := &t.chunks[n/chunkSize]
		c.entries = append(c.entries, e)
	}
	t.lowerBounds(n, e.deadline)
	t.index.insert(at, slot{e.hash, n})
}

func (t *table[K, V]) remove(at position) {
	n := at.slot().entry
	t.index.remove(at)
	*t.at(n) = entry[K, V]{deadline: never}
	if t.holes = append(t.holes, n); len(t.holes) > maxHoles {
		t.shrink()
	}
}

// shrink gives up the last number. If an entry has it, that moves to the newest hole.
func (t *table[K, V]) shrink() {
	last, hole := uint32(t.size()-1), len(t.holes)-1
	if e := t.at(last); e.hash == 0 {
		hole = slices.Index(t.holes, last)
	} else {
		n := t.holes[hole]
		*t.at(n) = *e
		t.index.locate(slot{e.hash, last}).slot().entry = n
		t.lowerBounds(n, e.deadline)
	}
	t.holes = slices.Delete(t.holes, hole, hole+1)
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
			for n := i*chunkSize + group*groupSize; n < min(i*chunkSize+(group+1)*groupSize, t.size()); {
				if e := t.at(uint32(n)); e.deadline <= now && len(due) < limit {
					due = append(due, *e)
					t.remove(t.index.locate(slot{e.hash, uint32(n)}))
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
				hashes = append(hashes, e.hash, t.at(uint32(t.size()-1-len(hashes)/2)).hash)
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
