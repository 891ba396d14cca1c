package expiry_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"sync"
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

// sleep lets time pass: for a random span, or up to key's deadline, or to just short of it.
func (m *model) sleep(rng *rand.Rand, key int) {
	d := time.Duration(rng.Int64N(1 << rng.IntN(38)))
	if e, live := m.entries[key]; live && e.deadline < 1000*time.Hour && rng.IntN(4) == 0 {
		d = e.deadline - m.now - time.Duration(rng.IntN(2))
	}
	time.Sleep(d)
	m.now += d
	for key := range m.entries {
		m.retire(key)
	}
}

// call makes a random call on both the map and the model, and compares the results.
func (m *model) call(actual *expiry.Map[int, int], rng *rand.Rand, key, value int) error {
	e, live := m.entries[key]
	ttl := randomTTL(rng)
	var (
		got int
		ok  bool
	)
	calls := []string{"Set", "Set", "Set", "GetOrSet", "Add", "Add", "Update", "Reset", "Refresh", "Delete", "DeleteIf", "Get", "TTL"}
	call := calls[rng.IntN(len(calls))]
	switch call {
	case "Set":
		got, ok = actual.Set(key, value, ttl)
		m.put(key, value, ttl)
	case "GetOrSet":
		got, ok = actual.GetOrSet(key, value, ttl)
		if !live {
			m.put(key, value, ttl)
			e.value = value
		}
	case "Add":
		return m.add(actual, key, value, ttl, rng.IntN(2)*max(len(m.entries)+rng.IntN(3)-1, 1))
	case "Update":
		stored := actual.Update(key, ttl, func(v int, found bool) int {
			got, ok = v, found
			return value
		})
		if stored != value {
			return fmt.Errorf("Update = %d, want %d", stored, value)
		}
		if live {
			m.entries[key] = modelEntry{value, e.deadline}
		} else {
			m.put(key, value, ttl)
		}
	case "Reset", "Refresh":
		if call == "Reset" {
			got, ok = e.value, actual.Reset(key, ttl)
		} else {
			got, ok = actual.Refresh(key, ttl)
		}
		if live {
			m.put(key, e.value, ttl)
		}
	case "Delete":
		got, ok = actual.Delete(key)
		delete(m.entries, key)
	case "DeleteIf":
		got, ok = actual.DeleteIf(key, func(v int) bool { return v%2 == 0 })
		if e.value%2 == 0 {
			delete(m.entries, key)
		} else {
			e.value, live = 0, false
		}
	case "Get":
		got, ok = actual.Get(key)
	case "TTL":
		want := max(e.deadline-m.now, 0)
		if e.deadline == expiry.Never {
			want = expiry.Never
		}
		if left, ok := actual.TTL(key); left != want || ok != live {
			return fmt.Errorf("TTL = %v, %t; want %v, %t", left, ok, want, live)
		}
		return nil
	}
	if got != e.value || ok != live {
		return fmt.Errorf("%s = %d, %t; want %d, %t", call, got, ok, e.value, live)
	}
	return nil
}

func (m *model) add(actual *expiry.Map[int, int], key, value int, ttl time.Duration, limit int) error {
	var want error
	if _, live := m.entries[key]; live {
		want = expiry.ErrExists
	} else if limit != 0 && len(m.entries) >= limit {
		want = expiry.ErrFull
	}
	err := actual.Add(key, value, ttl, limit)
	mayRefuse := want == nil && limit != 0 && len(m.entries) >= limit-limit/16
	if !errors.Is(err, want) && (!errors.Is(err, expiry.ErrFull) || !mayRefuse) {
		return fmt.Errorf("Add with %d of %d keys = %w, want %w", len(m.entries), limit, err, want)
	}
	if err == nil {
		m.put(key, value, ttl)
	}
	return nil
}

// drain checks that Drain yields the live values, and the overdue ones that have not expired.
func (m *model) drain(t *testing.T, actual *expiry.Map[int, int], expired map[int]time.Duration) {
	want := map[int]int{}
	for _, e := range m.entries {
		want[e.value] = 1
	}
	for value := range m.owed {
		if _, gone := expired[value]; !gone {
			want[value] = 1
			delete(m.owed, value)
		}
	}
	got := map[int]int{}
	for _, value := range actual.Drain() {
		got[value]++
	}
	if !maps.Equal(got, want) {
		t.Fatalf("Drain yielded %v, want %v", got, want)
	}
}

func randomTTL(rng *rand.Rand) time.Duration {
	if rng.IntN(10) == 0 {
		return []time.Duration{0, -1, 1, math.MinInt64, expiry.Never}[rng.IntN(5)]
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

	rounds := unlessShort(10, 2)
	for round := range rounds {
		release := make(chan struct{})
		if blocked {
			l.AfterFunc(0, func() { <-release })
			synctest.Wait()
		}
		for step := range 500 {
			key := rng.IntN(keys)
			if rng.IntN(20) == 0 {
				want.sleep(rng, key)
				continue
			}
			if err := want.call(m, rng, key, round*1000+step+1); err != nil {
				t.Fatalf("round %d, step %d, key %d: %v", round, step, key, err)
			}
			if m.Len() != len(want.entries) {
				t.Fatalf("round %d, step %d: Len is %d, want %d", round, step, m.Len(), len(want.entries))
			}
		}
		if !maps.EqualFunc(maps.Collect(m.All()), want.entries, func(v int, e modelEntry) bool { return v == e.value }) {
			t.Fatal("All differs from the model")
		}
		if round == rounds-1 {
			synctest.Wait()
			want.drain(t, m, expiredAt)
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
