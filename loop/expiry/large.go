package expiry

import (
	"slices"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/mintree"
)

// A largeTable is the form of a table that holds more than a few entries.
//
// Entries are numbered from zero, and the index maps a hash to a number. They lie in chunks, with no
// pointer for each, so the collector does not look inside unless keys or values hold pointers. A
// removed entry leaves a hole, which the next insert fills. Once holes outnumber entries, the last
// entries move into the first holes.
//
// Entries are not kept in deadline order. Instead each group of entries, and each chunk, has a lower
// bound on its deadlines. Removing an entry or moving it later leaves the bounds alone, and sweep
// corrects them when their time comes.
type largeTable[K comparable, V any] struct {
	index  index
	chunks []chunk[K, V] // the last may be empty
	bounds mintree.Tree  // a leaf for each chunk
	holes  holeSet
}

const (
	groupSize      = 8
	groupsPerChunk = 32
	chunkSize      = groupsPerChunk * groupSize
	fewHoles       = 32 // so many are not worth filling
)

type chunk[K comparable, V any] struct {
	entries []entry[K, V] // the first chunk's capacity follows its length
	bounds  *[groupsPerChunk]int64
}

func (t *largeTable[K, V]) earliest() int64 { return t.bounds.Min() }

// size returns the number of entries and holes.
func (t *largeTable[K, V]) size() int { return t.index.count + t.holes.count }

func (t *largeTable[K, V]) at(n uint32) *entry[K, V] {
	return &t.chunks[n/chunkSize].entries[n%chunkSize]
}

func (t *largeTable[K, V]) find(hash uint32, key K) (*entry[K, V], position) {
	s, recent := t.index.segmentOf(hash), &t.index.recent
	if recent.slots == nil {
		return t.findIn(s, hash, key)
	}
	if s.filter.mayHold(hash) {
		if e, at := t.findIn(s, hash, key); e != nil {
			return e, at
		}
	}
	return t.findIn(recent, hash, key)
}

func (t *largeTable[K, V]) findIn(s *segment, hash uint32, key K) (*entry[K, V], position) {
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

func (t *largeTable[K, V]) setDeadline(at position, deadline int64) {
	n := at.slot().entry
	e := t.at(n)
	if deadline < e.deadline {
		t.lowerBounds(n, deadline)
	}
	e.deadline = deadline
}

// lowerBounds makes the bounds of entry n's group and chunk no later than deadline.
func (t *largeTable[K, V]) lowerBounds(n uint32, deadline int64) {
	if bound := &t.chunks[n/chunkSize].bounds[n%chunkSize/groupSize]; deadline < *bound {
		*bound = deadline
		t.bounds.Lower(int(n/chunkSize), deadline)
	}
}

func (t *largeTable[K, V]) insert(at position, e entry[K, V]) {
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

func (t *largeTable[K, V]) remove(at position) {
	t.vacate(at)
	t.compact()
}

// vacate turns an entry into a hole.
func (t *largeTable[K, V]) vacate(at position) {
	n := at.slot().entry
	t.index.remove(at)
	*t.at(n) = entry[K, V]{deadline: gotime.Never}
	t.holes.add(n)
}

// excess returns by how many places the table must shrink: at most two for each entry just removed.
func (t *largeTable[K, V]) excess() int { return t.holes.count - max(t.index.count, fewHoles) }

func (t *largeTable[K, V]) compact() {
	for range t.excess() {
		t.dropLastPlace()
	}
}

// dropLastPlace shrinks the table by one place. If an entry is there, it moves to the first hole.
func (t *largeTable[K, V]) dropLastPlace() {
	last := uint32(t.size() - 1)
	if e := t.at(last); e.isHole() {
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
	if last < chunkSize {
		c.entries = trimmed(c.entries)
	}
	// An empty chunk stays until the one before is half empty, in case the table grows again.
	if len(t.chunks) > (t.size()+chunkSize/2)/chunkSize+1 {
		t.dropChunk()
	}
}

func (t *largeTable[K, V]) addChunk() {
	c := chunk[K, V]{bounds: new([groupsPerChunk]int64)}
	if len(t.chunks) > 0 {
		c.entries = slices.Grow(c.entries, chunkSize)
	}
	for group := range c.bounds {
		c.bounds[group] = gotime.Never
	}
	t.chunks = append(t.chunks, c)
	if len(t.chunks) > t.bounds.Leaves() {
		t.bounds = t.bounds.Resized(max(2*t.bounds.Leaves(), 1))
	}
}

func (t *largeTable[K, V]) dropChunk() {
	t.chunks = dropLast(t.chunks)
	t.holes.trim(t.size())
	t.bounds.Set(len(t.chunks), gotime.Never)
	if leaves := t.bounds.Leaves(); len(t.chunks) <= leaves/4 {
		t.bounds = t.bounds.Resized(leaves / 2)
	}
}

// dropLast removes the last element of s, and gives back capacity that s no longer needs.
func dropLast[T any](s []T) []T { return trimmed(slices.Delete(s, len(s)-1, len(s))) }

func (t *largeTable[K, V]) live(now int64) int {
	n := t.index.count
	t.bounds.UpTo(now, func(i int) { n -= countDue(t.chunks[i].entries, now) })
	return n
}
