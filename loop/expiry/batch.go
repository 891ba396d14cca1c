package expiry

import "sync/atomic"

// A batch is due entries that have left the shards, and wait for expired.
//
// One goroutine fills it, holding the lock of the shard that each entry comes from. From then on
// any goroutine may take entries, with no lock. The dispatcher's lock guards the other fields.
type batch[K comparable, V any] struct {
	entries []entry[K, V]
	taken   atomic.Int64 // entries[taken:] wait

	filled    bool
	helpAt    int64 // from this time on, other firings help to deliver it
	users     int   // the goroutines that deliver it
	nextSpare *batch[K, V]
}

// batchWork bounds how long it takes to fill a batch. Each entry counts one, and each sweep of a
// table counts sweepGroups.
const batchWork = 1024

func (b *batch[K, V]) waiting() bool { return b.filled && b.taken.Load() < int64(len(b.entries)) }
func (b *batch[K, V]) spent() bool   { return b.filled && !b.waiting() }

// take removes the next entry. It reports false if none is left.
func (b *batch[K, V]) take() (e entry[K, V], ok bool) {
	i := b.taken.Add(1) - 1
	if i >= int64(len(b.entries)) {
		return e, false
	}
	e, b.entries[i] = b.entries[i], entry[K, V]{}
	return e, true
}

// takeAll removes the entries that are left.
func (b *batch[K, V]) takeAll() []entry[K, V] {
	n := int64(len(b.entries))
	return b.entries[min(b.taken.Swap(n), n):]
}

// fill moves entries that are due at now from the map's shards to b. It visits the shards in turn,
// and starts where the last batch stopped.
func (b *batch[K, V]) fill(m *Map[K, V], now int64) {
	l := m.layout.Load()
	if l == nil {
		return
	}
	limit := batchWork
	for range l.shards {
		if len(b.entries) >= limit {
			return
		}
		s := l.shardFor(m.dispatcher.shardTurn.Add(1))
		if s.earliest.Load() > now {
			continue
		}
		if !s.lock() {
			return
		}
		if len(s.overdue) > 0 {
			m.counts.setAside.Add(-int64(len(s.overdue)))
			b.entries, s.overdue = append(b.entries, s.overdue...), nil
		}
		for s.table.earliest() <= now && len(b.entries) < limit {
			b.entries = s.table.sweep(now, b.entries)
			limit -= sweepGroups
		}
		m.publish(s)
		s.mu.Unlock()
	}
}
