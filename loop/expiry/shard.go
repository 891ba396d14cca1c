package expiry

import (
	"sync"
	"sync/atomic"
)

// A shard is the keys under one lock. mu guards every field but earliest.
//
// It fills two cache lines. The first changes on every call, and the second seldom does.
type shard[K comparable, V any] struct {
	mu         sync.Mutex
	table      table[K, V]
	counted    int   // this shard's part of counts.keys
	contention int32 // see lock
	retired    bool  // the map has moved to another layout, or is closed

	// overdue holds entries that calls have taken out of the table, until the dispatcher takes them.
	overdue      []entry[K, V]
	overdueSince int64 // the earliest deadline in overdue, unless that is empty
	// earliest is a lower bound on the deadlines in table and overdue.
	earliest atomic.Int64
	_        [24]byte
}

// A shard's contention rises by waitWeight when a call has to wait, and falls by one when a call
// does not. So it reaches contendedAt only if more than one call in 17 waits, for some time.
const (
	waitWeight  = 16
	contendedAt = 64 * waitWeight
)

// lock locks s and reports true, unless s is retired.
func (s *shard[K, V]) lock() bool {
	if s.mu.TryLock() {
		s.contention = max(s.contention-1, 0)
	} else {
		s.mu.Lock()
		s.contention += waitWeight
	}
	if s.retired {
		s.mu.Unlock()
		return false
	}
	return true
}

// setAside keeps entries that have left s's table for the dispatcher.
func (s *shard[K, V]) setAside(entries ...entry[K, V]) {
	for _, e := range entries {
		if len(s.overdue) == 0 || e.deadline < s.overdueSince {
			s.overdueSince = e.deadline
		}
		s.overdue = append(s.overdue, e)
	}
}

// takeContention reports whether s is contended, and if so starts to measure afresh.
func (s *shard[K, V]) takeContention() bool {
	if s.contention < contendedAt {
		return false
	}
	s.contention = 0
	return true
}

// lockShard locks and returns the shard for a hash. It returns nil if the map is closed.
func (m *Map[K, V]) lockShard(hash uint32) *shard[K, V] {
	for {
		l := m.layout.Load()
		if l == nil {
			return nil
		}
		if s := l.shardFor(hash); s.lock() {
			return s
		}
	}
}

// publish updates what others read of s without its lock: the map's count of keys, and s.earliest.
// It reports whether the count changed.
func (m *Map[K, V]) publish(s *shard[K, V]) (recounted bool) {
	recounted = m.recount(s)
	earliest := s.table.earliest()
	if len(s.overdue) > 0 {
		earliest = min(earliest, s.overdueSince)
	}
	if earliest != s.earliest.Load() {
		s.earliest.Store(earliest)
	}
	return recounted
}
