// Package expiry is a map whose keys time out: sessions, pending requests, rate limits, flow tables.
//
// A [Map] replaces a mutex, a map and a timer for each key. It has one pending timer however many
// keys it holds, and it settles the race between a key's expiry and its removal. It is not a
// cache: it never evicts a key to make room for another.
package expiry

import (
	"errors"
	"hash/maphash"
	"iter"
	"math"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/internal/engine"
)

// Never is a ttl that does not end.
const Never time.Duration = math.MaxInt64

// The errors of [Map.Add].
var (
	ErrExists = errors.New("expiry: the key exists")
	ErrFull   = errors.New("expiry: the map is full")
	ErrClosed = errors.New("expiry: the map is closed")
)

// Map holds values by key, each until its deadline. Make one with [New]. Its methods are safe from
// any goroutine, and from the expired function. Each call is atomic for its key.
//
// Each value leaves the map in exactly one way: it is passed to expired; Delete, DeleteIf or the
// Set that replaces it returns it; Update passes it to its function; Drain yields it; or Close
// drops it.
//
// A key is live until its deadline, and overdue from then on. No call finds an overdue key, even if
// expired has yet to run. A ttl of zero or less is due at once. Deadlines count elapsed time, so
// steps of the wall clock change nothing.
//
// A Map's memory follows its number of keys. An empty one holds no timer, and is collected without
// Close.
type Map[K comparable, V any] struct {
	engine *engine.Engine // its clock gives the deadlines
	seed   maphash.Seed
	layout atomic.Pointer[layout[K, V]] // nil once the map is closed; replaced under dispatcher.mu
	// The dispatcher's lock is taken before a shard's.
	dispatcher dispatcher[K, V]
	counts     counts
}

// New returns an empty map that calls expired for each value whose deadline passes. If expired is
// nil, such values are dropped.
//
// The calls run on l's workers, under no lock, several at once and in no set order. A call that
// blocks or panics is treated as a timer's callback is, and the other calls go on.
//
// If l's Shutdown finds calls of expired under way, it also waits for the values that are due
// behind them. Otherwise nothing expires once l shuts down or closes: use [Map.Drain] to get the
// values that are left.
func New[K comparable, V any](l *loop.Loop, expired func(K, V)) *Map[K, V] {
	if l == nil {
		panic("expiry: New with a nil Loop")
	}
	m := &Map[K, V]{engine: engine.Of(l), seed: maphash.MakeSeed()}
	m.layout.Store(newLayout[K, V](1, 0))
	m.dispatcher.init(m, l, expired)
	return m
}

// Len returns the number of live keys. It counts them a shard at a time, so beside other calls the
// sum is not of one instant. Its cost grows only with the keys that are overdue.
func (m *Map[K, V]) Len() int {
	for {
		l := m.layout.Load()
		if l == nil {
			return 0
		}
		if n, ok := l.live(m.engine.Now()); ok {
			return n
		}
	}
}

// All yields the live entries, in no set order. It holds no lock while the loop's body runs, so the
// body may call the map. A key that is live throughout is yielded exactly once, and no key twice.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		var entries []entry[K, V]
		var cursor uint32 // see table.scan
		for {
			s := m.lockShard(bits.Reverse32(cursor))
			if s == nil {
				return
			}
			entries, cursor = s.table.scan(cursor, entries[:0])
			s.mu.Unlock()
			for i := range entries {
				if v, ok := m.currentValue(&entries[i]); ok && !yield(entries[i].key, v) {
					return
				}
			}
			if cursor == 0 {
				return
			}
		}
	}
}

// currentValue is Get for the key of an entry that was copied earlier.
func (m *Map[K, V]) currentValue(e *entry[K, V]) (V, bool) {
	if e.key != e.key { // NaN: no call can find or change its entry, so the copy is still right
		return e.value, e.deadline > m.engine.Now() && m.layout.Load() != nil
	}
	return m.Get(e.key)
}

// Close drops every value, overdue ones too, and starts no more calls of expired. It does not wait
// for calls that have been started, and may be called from one.
//
// A closed map stays empty: Add returns [ErrClosed], and Set, GetOrSet and Update drop their value.
func (m *Map[K, V]) Close() {
	m.dispatcher.close()
	m.dispatcher.dropLeftovers()
}

// Drain closes the map at once, as Close does, but keeps the values. The sequence yields each value
// that expired will not get, overdue ones too, in no set order. Its body may call the map.
//
// If the loop over the sequence ends early, the next Drain yields the rest, or Close drops it.
func (m *Map[K, V]) Drain() iter.Seq2[K, V] {
	m.dispatcher.close()
	return func(yield func(K, V) bool) {
		for {
			e, ok := m.dispatcher.takeLeftover()
			if !ok || !yield(e.key, e.value) {
				return
			}
		}
	}
}
