package expiry

import (
	"math"
	"math/bits"
	"runtime"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// A layout is a map's set of shards. The low bits of a key's hash choose its shard.
//
// A map starts with one shard. When it grows, is contended or shrinks, all its keys move to a new
// layout in one step. That step is short, because a map has all the shards that it will ever get by
// the time it holds 2,048 keys.
type layout[K comparable, V any] struct {
	shards []shard[K, V] // their number is a power of two
	// The layout suits any number of keys from minKeys to maxKeys.
	minKeys, maxKeys int64
}

// keysPerShard is the mean number of keys at which a layout is outgrown.
const keysPerShard = 64

// moreShards returns the number of shards that follows n: 1, 8, 32, 128, up to about eight for each
// processor. It returns n if n is the most.
func moreShards(n int) int {
	most := min(8<<bits.Len(uint(runtime.GOMAXPROCS(0)-1)), 128)
	return max(min(max(4*n, 8), most), n)
}

// shardsFor returns the number of shards that suits so many keys, if they are not contended.
func shardsFor(keys int64) int {
	n := 1
	for keys >= int64(n*keysPerShard) && moreShards(n) > n {
		n = moreShards(n)
	}
	return n
}

// newLayout returns n empty shards, for a map that holds so many keys.
func newLayout[K comparable, V any](n int, keys int64) *layout[K, V] {
	l := &layout[K, V]{shards: make([]shard[K, V], n), maxKeys: math.MaxInt64}
	if n == 1 || moreShards(n) > n {
		l.maxKeys = int64(n*keysPerShard - 1)
	}
	if n > 1 {
		l.minKeys = keys/4 + 1
	}
	for i := range l.shards {
		l.shards[i].table.shardBits = uint8(bits.TrailingZeros(uint(n)))
		l.shards[i].earliest.Store(gotime.Never)
	}
	return l
}

func (l *layout[K, V]) shardFor(hash uint32) *shard[K, V] {
	return &l.shards[hash&uint32(len(l.shards)-1)]
}

// isFinal reports whether l stays however far the map grows. It may hold too many keys to move in one
// step, so it also stays if GOMAXPROCS rises.
func (l *layout[K, V]) isFinal() bool { return l.maxKeys == math.MaxInt64 }

func (l *layout[K, V]) suits(keys int64) bool { return l.minKeys <= keys && keys <= l.maxKeys }

// earliest returns a lower bound on the deadlines.
func (l *layout[K, V]) earliest() int64 {
	earliest := int64(gotime.Never)
	for i := range l.shards {
		earliest = min(earliest, l.shards[i].earliest.Load())
	}
	return earliest
}

// live returns the number of keys that are live at now. It reports false if l is retired.
func (l *layout[K, V]) live(now int64) (n int, ok bool) {
	for i := range l.shards {
		s := &l.shards[i]
		if !s.lock() {
			return 0, false
		}
		n += s.table.live(now)
		s.mu.Unlock()
	}
	return n, true
}

// retire locks every shard, calls replace, and unlocks them. Calls that waited for a shard then find
// it retired, and go to the layout that replace has stored in the map.
func (l *layout[K, V]) retire(replace func()) {
	for i := range l.shards {
		l.shards[i].mu.Lock()
		l.shards[i].retired = true
	}
	replace()
	for i := range l.shards {
		l.shards[i].mu.Unlock()
	}
}

// adapt follows a call that changed the count of keys, or found its shard contended. It changes the
// layout if another suits better, and stops the timer of an empty map.
func (m *Map[K, V]) adapt(contended bool) {
	l, keys := m.layout.Load(), m.counts.keys.Load()
	if l == nil {
		return
	}
	// More shards are of no use to calls that contend for the same few keys.
	spread := contended && !l.isFinal() && keys >= 4*int64(len(l.shards))
	if !spread && l.suits(keys) && keys > 0 {
		return
	}
	m.dispatcher.mu.Lock()
	defer m.dispatcher.mu.Unlock()
	if spread && m.layout.Load() == l {
		m.reshard(moreShards(len(l.shards)))
	}
	m.fitLayout()
	m.dispatcher.stopIfIdle()
}

// fitLayout changes a layout that does not suit the number of keys. It needs the dispatcher's lock.
func (m *Map[K, V]) fitLayout() {
	for {
		l, keys := m.layout.Load(), m.counts.keys.Load()
		if l == nil || l.suits(keys) {
			return
		}
		m.reshard(shardsFor(keys))
	}
}

// reshard moves every entry to a new layout of n shards. It needs the dispatcher's lock.
func (m *Map[K, V]) reshard(n int) {
	m.dispatcher.spare = nil // it may be too large now
	old := m.layout.Load()
	old.retire(func() {
		l := newLayout[K, V](n, m.counts.keys.Load())
		for i := range old.shards {
			l.takeOver(&old.shards[i])
		}
		m.counts.keys.Store(0)
		for i := range l.shards {
			m.publish(&l.shards[i])
		}
		m.layout.Store(l)
	})
}

// takeOver copies the entries of a shard of another layout.
func (l *layout[K, V]) takeOver(old *shard[K, V]) {
	l.shards[0].setAside(old.overdue...)
	for _, part := range old.table.parts() {
		for _, e := range part {
			if !e.isHole() {
				l.shardFor(e.hash).table.add(e)
			}
		}
	}
}
