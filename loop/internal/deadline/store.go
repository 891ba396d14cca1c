// Package deadline keeps timers in deadline order, and puts off the sorting.
//
// Most timeouts are stopped or extended long before they are due, so an entry is only appended
// to a bucket: a list of deadlines up to a quarter as wide as it is far away. An index (a B-tree
// or a timing wheel) holds the buckets by the time each must be checked. Then a bucket is
// sorted, or split if it is large, and the sorted buckets are merged into the due list. All of
// that goes in small batches, and starts early enough for the size of the bucket.
//
// A Store has no clock and no lock. Times are nanoseconds from any origin, and not negative.
package deadline

import (
	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/slack"
)

// Never is the deadline that does not come.
const Never = gotime.Never

// Config describes a Store.
type Config struct {
	// Wheel indexes the buckets by a timing wheel instead of a B-tree.
	Wheel bool
	// Slack is how late entries may be, to share a wake-up.
	Slack slack.Rule
	// SortTimePerEntry is how much earlier a large bucket is checked, for each entry in it.
	SortTimePerEntry int64
	// TickBefore, if set, rounds a time down to a periodic wake-up that the caller has anyway.
	// Lazy entries are sorted at those times, so that sorting them needs no extra wake-up.
	TickBefore func(t int64) int64
	// Postpone returns the true deadline of a Lazy entry, if that is later than e.When().
	Postpone func(e *Entry, now int64) int64
}

// Store holds entries until they are due, and then until they are taken.
type Store struct {
	// OrderWithinSlack lets Advance put entries in the due list out of order by a few times their
	// slack. That spares it reading each entry where buckets overlap, and sorting dense ones.
	OrderWithinSlack bool

	nextCheck int64 // Advance has nothing to do before this
	// spare is the last bucket to be emptied while indexed. It stays, so that a lone timer
	// that is started and stopped in turn does not touch the index.
	spare *bucket

	recent *bucket // the open bucket last inserted in, or nil

	config   Config
	index    index
	unsorted bucketHeap
	sorted   bucketHeap
	due      *bucket
	split    split
	serial   uint64

	arena arena

	// open finds the bucket for a deadline without a search of the index.
	open [shifts][1 << spanBits]*bucket
}

// New returns an empty Store.
func New(config Config) *Store {
	s := &Store{nextCheck: Never, config: config}
	s.due = s.arena.newBucket()
	s.due.stage = due
	if config.Wheel {
		s.index = new(wheelIndex)
	} else {
		s.index = newTreeIndex()
	}
	return s
}

// NextCheck returns a time before which Advance has nothing to do. Only Plan raises it.
func (s *Store) NextCheck() int64 { return s.nextCheck }

// Limit returns the latest wake-up that e allows.
func (s *Store) Limit(e *Entry) int64 { return s.config.Slack.Limit(e.key, e.slack) }

// Add stores e, which must be in no store, to expire at when.
func (s *Store) Add(e *Entry, when, now int64) {
	e.key, e.slack = when, s.config.Slack.Units(when-now)
	// The usual case: the same timeout as last time. Here no address depends on the clock, so the
	// processor does this work while it waits for the reading.
	if b := s.recent; b != nil && b.last <= when && when < b.end && b.count < b.sizedFor {
		b.last, b.slack = when, min(b.slack, e.slack)
		if e.Lazy {
			b.lazy, b.inOrder = true, false
		}
		if c := s.arena.spare; b.tail == nil && c != nil { // the bucket is empty, as with a lone timer: insertChunk, inlined
			s.arena.spare, s.arena.owners[c.id], b.head, b.tail = nil, b.id, c, c
			c.lo, c.hi, c.live = 0, 0, 0
		} else if !b.tailHasRoom() {
			s.arena.insertChunk(b, b.tail, nil, 0)
		}
		b.pushOnTail(e)
		return
	}
	s.insert(e, now)
	if !s.recent.inOrder && !e.Lazy {
		e.extended.Store(when) // the bucket will be sorted anyway, so Extend may work from the start
	}
}

// Move gives a new deadline to e, which must be in s, and reports whether it was due.
func (s *Store) Move(e *Entry, when, now int64) (wasDue bool) {
	b := s.arena.bucketOf(e)
	if b.stage != indexed || when < min(b.first, b.floor) {
		wasDue = s.Remove(e)
		s.Add(e, when, now)
		return wasDue
	}
	// It stays where it is, and is inserted again at the check time of b.
	e.key, e.slack = when, s.config.Slack.Units(when-now)
	if !e.Lazy {
		e.extended.Store(when)
	}
	if b.inOrder || b.exact { // an unconditional write would evict this cache line from other processors
		b.inOrder, b.exact = false, false
	}
	if when < b.first {
		s.reindex(b, e, now)
	}
	return false
}

// Remove takes out e, which must be in s, and reports whether it was due.
func (s *Store) Remove(e *Entry) (wasDue bool) {
	b, c := s.arena.bucketOf(e), s.arena.chunkOf(e)
	e.freeze()
	if b == s.spare && b.count == 1 && s.arena.spare == nil { // a lone timer: the code below, inlined
		c.slots[c.lo], e.place = nil, nowhere
		b.count, b.head, b.tail, s.arena.spare = 0, nil, nil, c
		return false
	}
	c.unset(e)
	b.count--
	if c.live <= sparse {
		s.arena.compact(b, c)
	}
	switch {
	case b.stage == indexed && b.count > 0:
	case b.stage == due:
		return true
	case b.stage == sorted:
		s.frontChanged(b)
	case b.stage == indexed && b != s.spare:
		s.dropSpare()
		s.spare = b
	}
	return false
}

// FirstDue returns the head of the due list, or nil.
func (s *Store) FirstDue() *Entry {
	if s.due.count == 0 {
		return nil
	}
	return s.due.front()
}

// PopDue removes the head of the due list, which must have one.
func (s *Store) PopDue() { s.arena.popFront(s.due) }

// DueCount returns the length of the due list.
func (s *Store) DueCount() int { return s.due.count }

// AddDue appends e, which must be in no store, to the due list.
func (s *Store) AddDue(e *Entry, when int64) {
	e.key = when
	s.arena.pushBack(s.due, e)
}

// ReturnDue puts an entry that was removed from the due list back at its head.
func (s *Store) ReturnDue(e *Entry) { s.arena.pushFront(s.due, e) }

// MoveLastDueToFront moves the last entry of the due list, which must have one, to its head.
func (s *Store) MoveLastDueToFront() {
	e := s.due.back()
	s.Remove(e)
	s.ReturnDue(e)
}

// Discard marks every entry as being in no store, and passes it to dropped. It leaves s unusable.
func (s *Store) Discard(dropped func(*Entry)) {
	for _, c := range s.arena.chunks.byID {
		if c == nil {
			continue
		}
		for _, e := range c.slots {
			if e != nil {
				e.freeze()
				e.place = nowhere
				dropped(e)
			}
		}
	}
}
