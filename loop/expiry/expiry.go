// Package expiry is a map whose keys time out: sessions, pending requests, flow tables.
//
// It replaces a mutex, a map and a timer per key. A [Map] has one pending timer however many keys
// it holds, and settles the race between a key's expiry and its removal. It is no cache: it has no
// size limit and evicts nothing.
package expiry

import (
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// Times are nanoseconds since the map was made.
const never = math.MaxInt64

// Map holds values by key, each until its deadline. Make one with [New]. Its methods are safe
// from any goroutine, and from the expired function.
//
// Each value leaves exactly once: through expired, as the result of Delete or of the Set that
// replaces it, or with Close. It never expires early. From its deadline on no call finds it, even
// if expired has yet to run. A ttl of zero or less is due at once. Deadlines count elapsed time,
// so steps of the wall clock change nothing.
type Map[K comparable, V any] struct {
	base   time.Time
	seed   maphash.Seed
	shards []shard[K, V] // a power of two
	// The dispatcher's lock comes before a shard's.
	dispatcher dispatcher[K, V]
}

// A shard is the keys under one lock. Calls read the clock while they hold it, so once a call
// has found a key overdue, no later one can find it live.
type shard[K comparable, V any] struct {
	mu     sync.Mutex
	table  table[K, V]
	closed bool
	// earliest is a copy of table.earliest() that can be read without the lock.
	earliest atomic.Int64
	_        [64]byte // keeps the next shard's lock off this cache line
}

// New returns an empty map that calls expired for each value whose deadline passes.
//
// The calls run on l's workers, under no lock, several at once and in no set order. One that
// blocks or panics is treated as a timer's callback is, and holds up no other. With a nil
// function, values are just dropped. Once l is closed no call starts.
func New[K comparable, V any](l *loop.Loop, expired func(K, V)) *Map[K, V] {
	if l == nil {
		panic("expiry: New with a nil Loop")
	}
	m := &Map[K, V]{
		base:   time.Now(),
		seed:   maphash.MakeSeed(),
		shards: make([]shard[K, V], min(8<<bits.Len(uint(runtime.GOMAXPROCS(0)-1)), 128)),
	}
	for i := range m.shards {
		m.shards[i].earliest.Store(never)
	}
	m.dispatcher.init(m, l, expired)
	return m
}

func (m *Map[K, V]) now() int64 { return int64(time.Since(m.base)) }

func deadlineAfter(now int64, ttl time.Duration) int64 {
	if deadline := now + int64(max(ttl, 0)); deadline >= now {
		return deadline
	}
	return never
}

// lock locks k's shard, and returns it with k's hash within it.
func (m *Map[K, V]) lock(k K) (*shard[K, V], uint32) {
	hash := maphash.Comparable(m.seed, k)
	s := &m.shards[int(hash>>33)&(len(m.shards)-1)]
	s.mu.Lock()
	return s, max(uint32(hash), 1) // zero marks a free slot
}

// publish brings s.earliest up to date after the table has changed.
func (s *shard[K, V]) publish() {
	if earliest := s.table.earliest(); earliest != s.earliest.Load() {
		s.earliest.Store(earliest)
	}
}

// Set stores v under k until ttl has passed. If k had a live value, Set returns it, and it does
// not expire. One that was overdue still leaves through expired, perhaps after Set has returned.
func (m *Map[K, V]) Set(k K, v V, ttl time.Duration) (old V, replaced bool) {
	return m.put(k, v, ttl, true)
}

// GetOrSet returns k's live value and true, leaving its deadline alone. If there is none, it
// stores v as Set does, and returns v and false.
func (m *Map[K, V]) GetOrSet(k K, v V, ttl time.Duration) (actual V, found bool) {
	if old, found := m.put(k, v, ttl, false); found {
		return old, true
	}
	return v, false
}

func (m *Map[K, V]) put(k K, v V, ttl time.Duration, replace bool) (old V, live bool) {
	s, hash := m.lock(k)
	if s.closed {
		s.mu.Unlock()
		return old, false
	}
	now := m.now()
	fresh := entry[K, V]{value: v, key: k, hash: hash, deadline: deadlineAfter(now, ttl)}
	var previous entry[K, V]
	e, at := s.table.find(hash, k)
	if e == nil {
		s.table.insert(at, fresh)
	} else {
		previous, live = *e, e.deadline > now
		if live && !replace {
			s.mu.Unlock()
			return previous.value, true
		}
		e.value = v
		s.table.setDeadline(at, fresh.deadline)
	}
	s.publish()
	s.mu.Unlock()

	m.dispatcher.expect(now, fresh.deadline)
	if e != nil && !live {
		m.dispatcher.displace(previous)
		return old, false
	}
	return previous.value, live
}

// Get returns k's value, if it is live. It leaves the deadline alone.
func (m *Map[K, V]) Get(k K) (v V, ok bool) {
	s, hash := m.lock(k)
	if e, _ := s.table.find(hash, k); e != nil && e.deadline > m.now() {
		v, ok = e.value, true
	}
	s.mu.Unlock()
	return v, ok
}

// Reset moves k's deadline to ttl from now, be that earlier or later. It reports false, and
// changes nothing, if k is gone or overdue.
func (m *Map[K, V]) Reset(k K, ttl time.Duration) bool {
	s, hash := m.lock(k)
	now := m.now()
	e, at := s.table.find(hash, k)
	if e == nil || e.deadline <= now {
		s.mu.Unlock()
		return false
	}
	deadline := deadlineAfter(now, ttl)
	s.table.setDeadline(at, deadline)
	s.publish()
	s.mu.Unlock()

	m.dispatcher.expect(now, deadline)
	return true
}

// Delete removes k and returns its value, which then does not expire. It reports false if k is
// gone or overdue.
func (m *Map[K, V]) Delete(k K) (v V, ok bool) {
	s, hash := m.lock(k)
	now := m.now() // before the likely cache miss, which reading the clock would wait for
	if e, at := s.table.find(hash, k); e != nil && e.deadline > now {
		v, ok = e.value, true
		s.table.remove(at)
		s.publish()
	}
	s.mu.Unlock()
	return v, ok
}

// Len returns the number of live keys. They are counted a part at a time, so beside other calls
// the sum is not of one instant. Its cost grows only with the keys that are overdue.
func (m *Map[K, V]) Len() (n int) {
	for i := range m.shards {
		s := &m.shards[i]
		s.mu.Lock()
		n += s.table.live(m.now())
		s.mu.Unlock()
	}
	return n
}

// All yields the live entries, in no set order. It holds no lock while the loop's body runs, so
// that may call the map. A key that is live throughout is yielded exactly once, and no key twice.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		var keys []K
		for i := range m.shards {
			s := &m.shards[i]
			for cursor, more := uint32(0), true; more; more = cursor != 0 {
				s.mu.Lock()
				keys, cursor = s.table.scan(cursor, keys[:0])
				s.mu.Unlock()
				for _, k := range keys {
					if v, ok := m.Get(k); ok && !yield(k, v) {
						return
					}
				}
			}
		}
	}
}

// Close drops every value, overdue ones too, and starts no more calls of expired. It does not
// wait for those that have been started, and may be called from one. The map then stays empty:
// Set drops its value.
func (m *Map[K, V]) Close() {
	m.dispatcher.close()
	for i := range m.shards {
		s := &m.shards[i]
		s.mu.Lock()
		s.table, s.closed = table[K, V]{}, true
		s.publish()
		s.mu.Unlock()
	}
}
