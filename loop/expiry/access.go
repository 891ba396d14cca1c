package expiry

import (
	"hash/maphash"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// An access is one call's work on one key. The key's shard is locked from begin to end.
type access[K comparable, V any] struct {
	m     *Map[K, V]
	shard *shard[K, V] // nil if the map is closed
	entry *entry[K, V] // nil unless the key is live
	at    position     // where the entry is, or belongs
	hash  uint32
	// now is read under the lock, so once a call has found a key overdue no later call finds it live.
	now int64
	// newDeadline is the deadline that the call has set, or never.
	newDeadline int64
	reserved    bool // Add has raised the count of keys itself
}

// begin locks k's shard and looks k up. If k is overdue, its value is set aside for expired.
// It fills in a, because returning an access by value makes a call a third slower.
func (a *access[K, V]) begin(m *Map[K, V], k K) {
	a.m, a.newDeadline = m, gotime.Never
	a.hash = max(uint32(maphash.Comparable(m.seed, k)), 1) // zero marks a free slot
	s := m.lockShard(a.hash)
	if s == nil {
		return
	}
	a.shard = s
	a.now = m.engine.Now() // before the lookup: reading the clock would wait for its cache misses
	a.entry, a.at = s.table.find(a.hash, k)
	if a.entry != nil && a.entry.deadline <= a.now {
		s.setAside(*a.entry)
		m.counts.setAside.Add(1)
		s.table.remove(a.at)
		a.entry, a.at = s.table.find(a.hash, k)
	}
}

// end unlocks the shard, and then does the work that needs the dispatcher's lock.
func (a *access[K, V]) end() {
	m, s := a.m, a.shard
	if s == nil {
		return
	}
	recounted := m.publish(s) || a.reserved
	contended := s.takeContention()
	s.mu.Unlock()

	if a.newDeadline != gotime.Never {
		m.dispatcher.expect(a.now, a.newDeadline)
	}
	if recounted || contended {
		m.adapt(contended)
	}
}

// deadlineAfter returns the deadline that is ttl from now. It panics in a testing/synctest bubble
// if the loop was made outside, so call it before changing anything.
func (a *access[K, V]) deadlineAfter(ttl time.Duration) int64 {
	return engine.After(a.now, ttl)
}

// insert stores a key that is not live. A closed map drops it.
func (a *access[K, V]) insert(k K, v V, deadline int64) {
	if a.shard == nil {
		return
	}
	a.shard.table.insert(a.at, entry[K, V]{value: v, key: k, hash: a.hash, deadline: deadline})
	a.newDeadline = deadline
}

func (a *access[K, V]) setDeadline(deadline int64) {
	a.shard.table.setDeadline(a.at, deadline)
	a.newDeadline = deadline
}

func (a *access[K, V]) remove() V {
	v := a.entry.value
	a.shard.table.remove(a.at)
	return v
}
