package expiry

import (
	"math/bits"
	"runtime"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// A sweep takes the due groups of one chunk after another, until it has sweepGroups or more.
const (
	sweepGroups    = 64
	maxSweptGroups = sweepGroups + groupsPerChunk
)

// sweep works in stages. In a large table each group and each slot is a cache miss, so a stage
// first loads all that it will need, which lets the misses overlap.
func (t *largeTable[K, V]) sweep(now int64, due []entry[K, V]) []entry[K, V] {
	groups := t.takeDueGroups(now, make([]uint32, 0, maxSweptGroups))
	t.prefetchGroups(groups)
	slots := make([]slot, 0, maxSweptGroups*groupSize)
	for _, first := range groups {
		entries := t.group(first)
		found := dueSet{later: gotime.Never}
		for i := range entries {
			found = found.with(i, entries[i].deadline, now)
		}
		for i := range found.members {
			due = append(due, entries[i])
			slots = append(slots, slot{entries[i].hash, first + uint32(i)})
		}
		t.lowerBounds(first, found.later)
	}
	t.removeAll(slots)
	return due
}

// takeDueGroups appends the number of the first entry of some groups whose bound has come. It sets
// their bounds to never, so the caller must lower them again.
func (t *largeTable[K, V]) takeDueGroups(now int64, groups []uint32) []uint32 {
	for range sweepGroups {
		if t.earliest() > now || len(groups) >= sweepGroups {
			break
		}
		i := t.bounds.MinLeaf()
		bounds := t.chunks[i].bounds
		found := dueSet{later: gotime.Never}
		for group, bound := range bounds {
			found = found.with(group, bound, now)
		}
		for group := range found.members {
			groups = append(groups, uint32(i*chunkSize+group*groupSize))
			bounds[group] = gotime.Never
		}
		t.bounds.Set(i, found.later)
	}
	return groups
}

// A dueSet says which of up to 32 times have come, and what the earliest of the others is.
type dueSet struct {
	due   uint32
	later int64
}

// with adds time number i. The test is written twice so that each compiles to a conditional move:
// the processor could not predict a branch here.
func (s dueSet) with(i int, when, now int64) dueSet {
	var bit uint32
	if when <= now {
		bit = 1
	}
	if when <= now {
		when = gotime.Never
	}
	return dueSet{s.due | bit<<(i&31), min(s.later, when)}
}

func (s dueSet) members(yield func(i int) bool) {
	for rest := s.due; rest != 0; rest &= rest - 1 {
		if !yield(bits.TrailingZeros32(rest)) {
			return
		}
	}
}

// group returns the entries of the group that starts at number first. At the table's end they may
// be few or none.
func (t *largeTable[K, V]) group(first uint32) []entry[K, V] {
	entries, i := t.chunks[first/chunkSize].entries, int(first%chunkSize)
	return entries[min(i, len(entries)):min(i+groupSize, len(entries))]
}

// prefetchGroups loads groups into the cache. It takes one entry of each group in turn, because the
// processor overlaps only loads that are a few instructions apart.
func (t *largeTable[K, V]) prefetchGroups(firsts []uint32) {
	groups := make([][]entry[K, V], 0, maxSweptGroups)
	for _, first := range firsts {
		groups = append(groups, t.group(first))
	}
	var sum int64
	for i := range groupSize {
		for _, entries := range groups {
			if i < len(entries) {
				sum += entries[i].deadline
			}
		}
	}
	runtime.KeepAlive(sum)
}

// removeAll removes the entries of these slots. It overwrites slots.
func (t *largeTable[K, V]) removeAll(slots []slot) {
	t.index.prefetch(slots)
	for _, each := range slots {
		t.vacate(t.index.locate(each))
	}
	moving := slots[:0] // the entries that compact will move
	for n := t.size() - max(t.excess(), 0); n < t.size() && len(moving) < cap(moving); n++ {
		if e := t.at(uint32(n)); !e.isHole() {
			moving = append(moving, slot{hash: e.hash})
		}
	}
	t.index.prefetch(moving)
	t.compact()
}
