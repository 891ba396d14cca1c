package expiry

import (
	"errors"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// Set stores v under k until ttl has passed. If k had a live value, Set returns it, and it does not
// expire. An overdue value is still passed to expired, perhaps after Set has returned.
func (m *Map[K, V]) Set(k K, v V, ttl time.Duration) (old V, replaced bool) {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	if a.entry == nil {
		a.insert(k, v, a.deadlineAfter(ttl))
		return old, false
	}
	a.setDeadline(a.deadlineAfter(ttl))
	old, a.entry.value = a.entry.value, v
	return old, true
}

// GetOrSet returns k's live value and true, and leaves its deadline alone. If there is none, it
// stores v as Set does, and returns v and false.
func (m *Map[K, V]) GetOrSet(k K, v V, ttl time.Duration) (actual V, found bool) {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	if a.entry != nil {
		return a.entry.value, true
	}
	a.insert(k, v, a.deadlineAfter(ttl))
	return v, false
}

// Add stores v under k until ttl has passed, unless k has a live value ([ErrExists]), the map holds
// limit keys ([ErrFull]), or it is closed ([ErrClosed]). After an error the caller still owns v.
// A limit of 0 means no limit, and a negative one leaves room for no key.
//
// Add never takes the number of live keys above limit. If every key came through Add with a limit,
// it refuses only at the limit; otherwise it may refuse up to a sixteenth below.
//
// Overdue keys do not count. But if expired cannot run, as when the loop's workers are all blocked,
// their values pile up. To bound memory, Add also returns ErrFull while more than limit+1024
// overdue values have made way for new keys and still wait.
func (m *Map[K, V]) Add(k K, v V, ttl time.Duration, limit int) error {
	for {
		err := m.tryAdd(k, v, ttl, limit)
		if !errors.Is(err, ErrFull) {
			return err
		}
		if retry := m.makeRoom(limit); !retry {
			return ErrFull
		}
	}
}

func (m *Map[K, V]) tryAdd(k K, v V, ttl time.Duration, limit int) error {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	if a.shard == nil {
		return ErrClosed
	}
	if a.entry != nil {
		return ErrExists
	}
	deadline := a.deadlineAfter(ttl)
	if limit != 0 {
		a.reserved = m.reserve(a.shard, limit)
		if !a.reserved {
			return ErrFull
		}
	}
	a.insert(k, v, deadline)
	return nil
}

// Update stores the result of f under k, and returns it. If k is live, f gets its value and true,
// and the key keeps its deadline. Otherwise f gets the zero value and false, and the new key lasts
// for ttl.
//
// f is called once, under a lock that k shares with other keys. It should be quick, and must not
// call the map. If it panics, the map is unchanged.
func (m *Map[K, V]) Update(k K, ttl time.Duration, f func(v V, found bool) V) V {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	if a.entry != nil {
		a.entry.value = f(a.entry.value, true)
		return a.entry.value
	}
	deadline := a.deadlineAfter(ttl)
	var zero V
	v := f(zero, false)
	a.insert(k, v, deadline)
	return v
}

// Get returns k's value, if it is live. It leaves the deadline alone.
func (m *Map[K, V]) Get(k K) (v V, ok bool) {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	if a.entry == nil {
		return v, false
	}
	return a.entry.value, true
}

// TTL returns the time left until k's deadline, if k is live. For a key that does not expire it
// returns [Never].
func (m *Map[K, V]) TTL(k K) (time.Duration, bool) {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	switch {
	case a.entry == nil:
		return 0, false
	case a.entry.deadline == gotime.Never:
		return Never, true
	}
	return time.Duration(a.entry.deadline - a.now), true
}

// Reset moves k's deadline to ttl from now, which may be earlier or later than it was. It reports
// false, and changes nothing, if k is not live.
func (m *Map[K, V]) Reset(k K, ttl time.Duration) bool {
	_, ok := m.Refresh(k, ttl)
	return ok
}

// Refresh is Get and Reset in one step: the read of a session that each request keeps alive.
func (m *Map[K, V]) Refresh(k K, ttl time.Duration) (v V, ok bool) {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	if a.entry == nil {
		return v, false
	}
	a.setDeadline(a.deadlineAfter(ttl))
	return a.entry.value, true
}

// Delete removes k and returns its value, which then does not expire. It reports false if k is not
// live.
func (m *Map[K, V]) Delete(k K) (v V, ok bool) {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	if a.entry == nil {
		return v, false
	}
	return a.remove(), true
}

// DeleteIf is Delete, if f reports true for k's value. Otherwise it returns the zero value and
// false. It does not call f if k is not live. The rules for f are those of [Map.Update].
func (m *Map[K, V]) DeleteIf(k K, f func(V) bool) (v V, ok bool) {
	var a access[K, V]
	a.begin(m, k)
	defer a.end()
	if a.entry == nil || !f(a.entry.value) {
		return v, false
	}
	return a.remove(), true
}
