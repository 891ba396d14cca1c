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
// Entries are numbered from zero. One that is removed leaves a hole for the next to be inserted.
// Once most are holes, the last entries move into the first of them.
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
	holes  holeSet       // the numbers of entries that have no hash, and are never due
}

const (
	groupSize = 8
	chunkSize = 32 * groupSize
	fewHoles  = 32
)

type chunk[K comparable, V any] struct {
	entries []entry[K, V] // the first chunk's capacity grows as needed
	bounds  *[chunkSize / groupSize]int64
}

// earliest returns a lower bound on the deadlines.
func (t *table[K, V]) earliest() int64 { return t.bounds.min() }

// size returns the number of entries and holes.
func (t *table[K, V]) size() int { return t.index.count + t.holes.count }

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
	if t.holes.count > 0 {
		n = t.holes.takeLeast()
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
	t.vacate(at)
	t.compact()
}

func (t *table[K, V]) vacate(at position) {
	n := at.slot().entry
	t.index.remove(at)
	*t.at(n) = entry[K, V]{deadline: never}
	t.holes.add(n)
}

// excess returns by how much the table must shrink. That is two for each entry that has just left, at most.
func (t *table[K, V]) excess() int { return t.holes.count - max(t.index.count, fewHoles) }

func (t *table[K, V]) compact() {
	for range t.excess() {
		t.shrink()
	}
}

// shrink gives up the last number. If an entry has it, that moves to the first hole.
func (t *table[K, V]) shrink() {
	last := uint32(t.size() - 1)
	if e := t.at(last); e.hash == 0 {
		t.holes.remove(last)
	} else {
		n := t.holes.takeLeast()
		*t.at(n) = *e
		t.index.locate(slot{e.hash, last}).slot().entry = n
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
	t.holes.trim(t.size())
	t.bounds.set(len(t.chunks), never)
	if leaves := t.bounds.leaves(); len(t.chunks) <= leaves/4 {
		t.bounds = t.bounds.resized(leaves / 2)
	}
}

// sweep moves the due entries of the earliest chunk to the end of due. Call it only while earliest
// is now or before.
func (t *table[K, V]) sweep(now int64, due []entry[K, V]) []entry[K, V] {
	var (
		slots [chunkSize]slot
		found int
	)
	i := t.bounds.minLeaf()
	c, earliest := &t.chunks[i], int64(never)
	for group, bound := range c.bounds {
		if bound <= now {
			bound = never
			for k := group * groupSize; k < min((group+1)*groupSize, len(c.entries)); k++ {
				if e := &c.entries[k]; e.deadline <= now {
					due, slots[found] = append(due, *e), slot{e.hash, uint32(i*chunkSize + k)}
					found++
				} else {
					bound = min(bound, e.deadline)
				}
			}
			c.bounds[group] = bound
		}
		earliest = min(earliest, bound)
	}
	t.bounds.set(i, earliest)
	t.removeAll(slots[:found])
	return due
}

// removeAll loads the slots that it will change beforehand, so that the cache misses overlap.
func (t *table[K, V]) removeAll(slots []slot) {
	t.index.prefetch(slots)
	for _, each := range slots {
		t.vacate(t.index.locate(each))
	}
	moving := slots[:0]
	for n := t.size() - max(t.excess(), 0); n < t.size() && len(moving) < cap(moving); n++ {
		if hash := t.at(uint32(n)).hash; hash != 0 {
			moving = append(moving, slot{hash: hash})
		}
	}
	t.index.prefetch(moving)
	t.compact()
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
