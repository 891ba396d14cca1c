package expiry_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

// model is a plain map that is searched in full. Values are unique.
type model struct {
	now     time.Duration
	entries map[int]modelEntry
	owed    map[int]time.Duration // the deadlines of the values that must go to expired
}

type modelEntry struct {
	value    int
	deadline time.Duration
}

func (m *model) put(key, value int, ttl time.Duration) {
	m.entries[key] = modelEntry{value, m.now + min(max(ttl, 0), math.MaxInt64-m.now)}
	m.retire(key)
}

func (m *model) retire(key int) {
	if e := m.entries[key]; e.deadline <= m.now {
		m.owed[e.value] = e.deadline
		delete(m.entries, key)
	}
}

func randomTTL(rng *rand.Rand) time.Duration {
	if rng.IntN(10) == 0 {
		return []time.Duration{0, -1, 1, math.MinInt64, math.MaxInt64}[rng.IntN(5)]
	}
	return time.Duration(rng.Int64N(1 << rng.IntN(42)))
}

// With the only worker blocked, overdue entries stay in the map, where no call may find them.
func TestMapAgainstBruteForce(t *testing.T) {
	for seed := range uint64(12) {
		keys, blocked := 4<<(seed/2*2), seed%2 == 1
		t.Run(fmt.Sprintf("seed %d, %d keys, blocked %t", seed, keys, blocked), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { runModel(t, rand.New(rand.NewPCG(seed, 0)), keys, blocked) })
		})
	}
}

func runModel(t *testing.T, rng *rand.Rand, keys int, blocked bool) {
	l, start := newLoop(t, loop.WithWorkers(1)), time.Now()
	var mu sync.Mutex
	expiredAt := map[int]time.Duration{}
	m := expiry.New(l, func(_, value int) {
		mu.Lock()
		defer mu.Unlock()
		if _, again := expiredAt[value]; again {
			t.Errorf("value %d expired twice", value)
		}
		expiredAt[value] = time.Since(start)
	})
	defer m.Close()
	want := model{entries: map[int]modelEntry{}, owed: map[int]time.Duration{}}

	for round := range unlessShort(10, 2) {
		release := make(chan struct{})
		if blocked {
			l.AfterFunc(0, func() { <-release })
			synctest.Wait()
		}
		for step := range 500 {
			key, value, ttl := rng.IntN(keys), round*1000+step+1, randomTTL(rng)
			e, live := want.entries[key]
			var got int
			var ok bool
			op := rng.IntN(20)
			switch {
			case op < 8:
				got, ok = m.Set(key, value, ttl)
				want.put(key, value, ttl)
			case op < 10:
				if got, ok = m.GetOrSet(key, value, ttl); !live {
					want.put(key, value, ttl)
					e.value = value
				}
			case op < 14:
				if got, ok = e.value, m.Reset(key, ttl); live {
					want.put(key, e.value, ttl)
				}
			case op < 16:
				got, ok = m.Delete(key)
				delete(want.entries, key)
			case op < 19:
				got, ok = m.Get(key)
			default:
				d := time.Duration(rng.Int64N(1 << rng.IntN(38)))
				if live && e.deadline < 1000*time.Hour && rng.IntN(4) == 0 {
					d = e.deadline - want.now - time.Duration(rng.IntN(2)) // onto a deadline, or just short of it
				}
				time.Sleep(d)
				want.now += d
				for key := range want.entries {
					want.retire(key)
				}
				continue
			}
			if got != e.value || ok != live || m.Len() != len(want.entries) {
				t.Fatalf("operation %d on key %d = %d, %t with Len %d; want %d, %t with %d",
					op, key, got, ok, m.Len(), e.value, live, len(want.entries))
			}
		}
		if !maps.EqualFunc(maps.Collect(m.All()), want.entries, func(v int, e modelEntry) bool { return v == e.value }) {
			t.Fatal("All differs from the model")
		}
		close(release)
		synctest.Wait()
		mu.Lock()
		got := maps.Clone(expiredAt)
		mu.Unlock()
		if !maps.EqualFunc(got, want.owed, func(at, deadline time.Duration) bool { return at == deadline || blocked && at > deadline }) {
			t.Fatalf("expired %v, want %v", got, want.owed)
		}
	}
}

// Goroutines fight over few keys, whose ttls are about as long as the gaps between calls.
func TestEachValueLeavesExactlyOnce(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		const goroutines, keys = 4, 200
		steps := unlessShort(100000, 10000)
		type value struct {
			key       int
			notBefore time.Time
			left      atomic.Int32
		}
		var outstanding, expired, removed atomic.Int64
		leave := func(key int, v *value, way *atomic.Int64) {
			if n := v.left.Add(1); n != 1 || key != v.key {
				t.Errorf("a value of key %d left %d times, as key %d", v.key, n, key)
			}
			way.Add(1)
			outstanding.Add(-1)
		}
		// No ttl is shorter than this, so no Reset brings a deadline before notBefore.
		const shortest = 20 * time.Microsecond
		var m *expiry.Map[int, *value]
		m = expiry.New(l, func(key int, v *value) {
			if early := time.Until(v.notBefore); early > 0 {
				t.Errorf("expired %v early", early)
			}
			if current, _ := m.Get(key); current == v {
				t.Error("Get found a value that has expired")
			}
			leave(key, v, &expired)
		})
		defer m.Close()

		var group sync.WaitGroup
		for g := range uint64(goroutines) {
			group.Go(func() {
				rng := rand.New(rand.NewPCG(g, 0))
				for range steps {
					key, ttl := rng.IntN(keys), shortest+time.Duration(rng.Int64N(1<<rng.IntN(21)))
					v := &value{key: key, notBefore: time.Now().Add(shortest)}
					switch rng.IntN(5) {
					case 0, 1:
						outstanding.Add(1)
						if old, replaced := m.Set(key, v, ttl); replaced {
							leave(key, old, &removed)
						}
					case 2:
						if _, found := m.GetOrSet(key, v, ttl); !found {
							outstanding.Add(1)
						}
					case 3:
						m.Reset(key, ttl)
					case 4:
						if old, ok := m.Delete(key); ok {
							leave(key, old, &removed)
						}
					}
				}
			})
		}
		group.Wait()
		eventually(t, "every value has left", func() bool { return outstanding.Load() == 0 })
		if expired.Load() == 0 || removed.Load() == 0 || m.Len() != 0 {
			t.Errorf("%d expired, %d removed, Len %d", expired.Load(), removed.Load(), m.Len())
		}
	})
}
