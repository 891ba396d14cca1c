package expiry

import (
	"math/bits"
	"slices"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

type entry[K comparable, V any] struct {
	value    V
	key      K
	hash     uint32
	deadline int64
}

// isHole reports whether e is a place in a large table that holds no key.
func (e *entry[K, V]) isHole() bool { return e.hash == 0 }

// A table holds a shard's entries. It finds them by key, and finds those that are due. It knows no
// clock or lock. The zero table is empty.
//
// A few entries are kept in a slice, which is searched in full. More are kept in a largeTable, whose
// fixed cost is about 2 KB.
type table[K comparable, V any] struct {
	small     []entry[K, V]
	large     *largeTable[K, V] // nil while the table is small
	shardBits uint8             // how many low bits of the hash all the entries share
}

const (
	maxSmall = 16 // a table with more entries is large
	minLarge = 8  // a table with fewer entries is small
)

func (t *table[K, V]) len() int {
	if t.large != nil {
		return t.large.index.count
	}
	return len(t.small)
}

// earliest returns a lower bound on the deadlines. For an empty table that is never.
func (t *table[K, V]) earliest() int64 {
	if t.large != nil {
		return t.large.earliest()
	}
	earliest := int64(gotime.Never)
	for i := range t.small {
		earliest = min(earliest, t.small[i].deadline)
	}
	return earliest
}

// find returns key's entry, due or not, and its position. If there is none, it returns nil and the
// position for one. Both are valid until the next insert, remove, sweep or scan.
func (t *table[K, V]) find(hash uint32, key K) (*entry[K, V], position) {
	if t.large != nil {
		return t.large.find(hash, key)
	}
	for i := range t.small {
		if e := &t.small[i]; e.hash == hash && e.key == key {
			return e, position{i: i}
		}
	}
	return nil, position{}
}

// add inserts an entry whose key is absent.
func (t *table[K, V]) add(e entry[K, V]) {
	_, at := t.find(e.hash, e.key)
	t.insert(at, e)
}

// insert is add, at the position that find returned.
func (t *table[K, V]) insert(at position, e entry[K, V]) {
	if t.large != nil {
		t.large.insert(at, e)
		return
	}
	if len(t.small) < maxSmall {
		t.small = append(t.small, e)
		return
	}
	small := t.small
	t.small, t.large = nil, &largeTable[K, V]{index: newIndex(t.shardBits)}
	for _, each := range small {
		t.add(each)
	}
	t.add(e)
}

func (t *table[K, V]) setDeadline(at position, deadline int64) {
	if t.large != nil {
		t.large.setDeadline(at, deadline)
	} else {
		t.small[at.i].deadline = deadline
	}
}

func (t *table[K, V]) remove(at position) {
	if t.large != nil {
		t.large.remove(at)
	} else {
		t.small = slices.Delete(t.small, at.i, at.i+1)
	}
	t.shrink()
}

// sweep moves entries that are due at now to the end of due, some hundreds at most. Repeat it until
// earliest is after now.
func (t *table[K, V]) sweep(now int64, due []entry[K, V]) []entry[K, V] {
	if t.large != nil {
		due = t.large.sweep(now, due)
	} else {
		t.small = slices.DeleteFunc(t.small, func(e entry[K, V]) bool {
			if e.deadline <= now {
				due = append(due, e)
			}
			return e.deadline <= now
		})
	}
	t.shrink()
	return due
}

// shrink gives memory back after entries were removed.
func (t *table[K, V]) shrink() {
	if t.large == nil {
		t.small = trimmed(t.small)
	} else if t.len() < minLarge {
		entries := slices.Concat(t.parts()...)
		t.small = trimmed(slices.DeleteFunc(entries, func(e entry[K, V]) bool { return e.isHole() }))
		t.large = nil
	}
}

// trimmed returns s, or a smaller copy if s uses a quarter of its capacity or less.
func trimmed[T any](s []T) []T {
	const small = 4 // not worth an allocation
	if cap(s) <= small || len(s) > cap(s)/4 {
		return s
	}
	return append([]T(nil), s...)
}

// live returns the number of entries that are not due at now.
func (t *table[K, V]) live(now int64) int {
	if t.large != nil {
		return t.large.live(now)
	}
	return len(t.small) - countDue(t.small, now)
}

func countDue[K comparable, V any](entries []entry[K, V], now int64) (n int) {
	for i := range entries {
		if entries[i].deadline <= now {
			n++
		}
	}
	return n
}

// parts returns the slices that hold the entries, holes included. It does not copy them.
func (t *table[K, V]) parts() [][]entry[K, V] {
	if t.large == nil {
		return [][]entry[K, V]{t.small}
	}
	parts := make([][]entry[K, V], len(t.large.chunks))
	for i, c := range t.large.chunks {
		parts[i] = c.entries
	}
	return parts
}

// scan is one step of a walk over a whole map. It appends some entries from cursor on, and returns
// the cursor of the next step. A walk starts and ends at zero.
//
// A cursor is a hash with its bits reversed. Shards and segments are chosen by low bits, so in that
// order each of them is one range. The walk therefore neither repeats nor skips a hash, however the
// map is divided between its steps.
func (t *table[K, V]) scan(cursor uint32, entries []entry[K, V]) (_ []entry[K, V], next uint32) {
	visit := func(e *entry[K, V]) {
		if bits.Reverse32(e.hash) >= cursor {
			entries = append(entries, *e)
		}
	}
	sharedBits := int(t.shardBits)
	if t.large != nil {
		sharedBits += t.large.index.visitSegment(bits.Reverse32(cursor), func(n uint32) { visit(t.large.at(n)) })
	}
	for i := range t.small {
		visit(&t.small[i])
	}
	last := cursor | ^uint32(0)>>sharedBits
	return entries, last + 1
}
