package expiry

import "sync/atomic"

// counts are a map's totals over all its shards.
type counts struct {
	// keys is at least the number of entries in the tables, and at most a sixteenth more. It is zero
	// only if they are empty.
	keys atomic.Int64
	// setAside is the number of entries in the shards' overdue lists.
	setAside atomic.Int64
	// exact is set by the first Add with a limit. From then on, shards count no spare keys.
	exact atomic.Bool
}

// recount updates s's part of counts.keys, and reports whether it changed. A large shard counts
// some spare keys, so that most calls do not write to a counter that all processors share.
func (m *Map[K, V]) recount(s *shard[K, V]) bool {
	n := s.table.len()
	spare := n / 32
	if m.counts.exact.Load() {
		spare = 0
	}
	if n <= s.counted && s.counted <= n+2*spare {
		return false
	}
	m.counts.keys.Add(int64(n + spare - s.counted))
	s.counted = n + spare
	return true
}

// reserve counts a key that is about to be inserted in s, unless the map is full.
func (m *Map[K, V]) reserve(s *shard[K, V], limit int) bool {
	if !m.counts.exact.Load() {
		m.counts.exact.Store(true)
	}
	m.recount(s)
	for {
		keys := m.counts.keys.Load()
		if keys >= int64(limit) || m.backlogged(limit) {
			return false
		}
		if m.counts.keys.CompareAndSwap(keys, keys+1) {
			s.counted++
			return true
		}
	}
}

// backlogged reports whether so many values wait for expired that Add must refuse.
func (m *Map[K, V]) backlogged(limit int) bool {
	const allowance = 1024
	return m.counts.setAside.Load()-allowance > int64(limit)
}

// makeRoom sets overdue entries aside until the map is below limit. It reports whether Add should
// try again.
func (m *Map[K, V]) makeRoom(limit int) bool {
	if m.backlogged(limit) {
		return false
	}
	l := m.layout.Load()
	if l == nil {
		return true
	}
	full := func() bool { return m.counts.keys.Load() >= int64(limit) }
	now := m.engine.Now()
	for i := range l.shards {
		s := &l.shards[i]
		for more := s.earliest.Load() <= now; more && full(); {
			if !s.lock() {
				return true
			}
			due := s.table.sweep(now, nil)
			s.setAside(due...)
			m.counts.setAside.Add(int64(len(due)))
			more = s.table.earliest() <= now
			m.publish(s)
			s.mu.Unlock()
		}
	}
	return !full() || m.layout.Load() != l
}
