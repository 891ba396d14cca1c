package workload

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	gocache "github.com/patrickmn/go-cache"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

// A CounterTable opens one implementation of a table of counters, whose string keys time out after
// longTTL.
type CounterTable func() (counterTable, error)

// The functions of a counterTable are safe from any goroutine.
type counterTable struct {
	set func(key string) // to zero
	// refresh reads a counter and renews its ttl, and increment adds one to it atomically. Both report
	// whether the key was there.
	refresh, increment func(key string) bool
}

// ExpiryCounters is an expiry.Map.
func ExpiryCounters() (counterTable, error) {
	m := expiry.New[string, int](loop.Default(), nil)
	return counterTable{
		set: func(key string) { m.Set(key, 0, longTTL) },
		refresh: func(key string) bool {
			_, ok := m.Refresh(key, longTTL)
			return ok
		},
		increment: func(key string) (ok bool) {
			m.Update(key, longTTL, func(n int, found bool) int {
				ok = found
				return n + 1
			})
			return ok
		},
	}, nil
}

// GoCacheCounters is patrickmn/go-cache. It has no sliding read, so refresh is Get and Set.
func GoCacheCounters() (counterTable, error) {
	c := gocache.New(longTTL, 10*time.Minute)
	return counterTable{
		set: func(key string) { c.SetDefault(key, 0) },
		refresh: func(key string) bool {
			v, ok := c.Get(key)
			if ok {
				c.SetDefault(key, v)
			}
			return ok
		},
		increment: func(key string) bool {
			_, err := c.IncrementInt(key, 1)
			return err == nil
		},
	}, nil
}

// OtterCounters is maypok86/otter with no size limit. If sliding, each access renews the ttl.
func OtterCounters(sliding bool) CounterTable {
	return func() (counterTable, error) {
		ttl := otter.ExpiryCreating[string, int](longTTL)
		if sliding {
			ttl = otter.ExpiryAccessing[string, int](longTTL)
		}
		c, err := otter.New(&otter.Options[string, int]{ExpiryCalculator: ttl})
		return counterTable{
			set: func(key string) { c.Set(key, 0) },
			refresh: func(key string) bool {
				_, ok := c.GetIfPresent(key)
				return ok
			},
			increment: func(key string) (ok bool) {
				c.Compute(key, func(n int, found bool) (int, otter.ComputeOp) {
					ok = found
					return n + 1, otter.WriteOp
				})
				return ok
			},
		}, err
	}
}

// RefreshKeys measures sliding reads of random keys among n, from two goroutines.
func RefreshKeys(open CounterTable, n, steps int) Func {
	return callKeys(open, n, steps, func(t counterTable) func(string) bool { return t.refresh })
}

// IncrementKeys is RefreshKeys for atomic increments.
func IncrementKeys(open CounterTable, n, steps int) Func {
	return callKeys(open, n, steps, func(t counterTable) func(string) bool { return t.increment })
}

func callKeys(open CounterTable, n, steps int, choose func(counterTable) func(string) bool) Func {
	return func(env Env) (Sample, error) {
		const goroutines, firstID = 2, 1e9
		table, err := open()
		if err != nil {
			return nil, err
		}
		name := func(i int) string { return "session-" + strconv.Itoa(firstID+i) }
		for i := range n {
			table.set(name(i))
		}
		// As in a server, each request has its own copy of the key, and has just been read.
		rng, requests := env.rand(orderStream), make([]string, goroutines*steps)
		for i := range requests {
			requests[i] = name(rng.IntN(n))
		}
		runtime.GC()
		call := choose(table)
		return env.measure(func() (int, error) {
			var group sync.WaitGroup
			var missed atomic.Bool
			for g := range goroutines {
				group.Go(func() {
					for _, key := range requests[g*steps : (g+1)*steps] {
						if !call(key) {
							missed.Store(true)
						}
					}
				})
			}
			group.Wait()
			if missed.Load() {
				return 0, errKeyGone
			}
			return len(requests), nil
		})
	}
}

// ExpiryOnOneLoop is ExpiryMap for many maps, which share the default loop.
func ExpiryOnOneLoop(expired func(uint64)) (keyStore, error) {
	return expiryStore{expiry.New(loop.Default(), func(key uint64, _ time.Duration) { expired(key) })}, nil
}

// OneKeyStores measures the live heap of a store that holds one key, after so many requests have
// each set a key and deleted the one before. It is the mean of n stores.
func OneKeyStores(open KeyStore, n, requests int) Func {
	return func(Env) (Sample, error) {
		stores := make([]keyStore, 2*n)
		fill := func(stores []keyStore) (err error) {
			for i := range stores {
				stores[i], err = open(func(uint64) {})
				if err != nil {
					return err
				}
				stores[i].set(0, longTTL)
				for key := range uint64(requests) {
					stores[i].set(key+1, longTTL)
					if !stores[i].delete(key) {
						return errKeyGone
					}
				}
			}
			return nil
		}
		// The first half pays for what the stores share, such as the loop.
		first := fill(stores[:n])
		before := liveHeap()
		second := fill(stores[n:])
		bytes := (liveHeap() - before) / float64(n)
		runtime.KeepAlive(stores)
		return Sample{Bytes: bytes}, errors.Join(first, second)
	}
}

// WorstSet measures the slowest set while so many stores are filled with n keys each, one after
// another. The slowest of more calls is slower by chance alone, so compare equal numbers of calls.
func WorstSet(open KeyStore, stores, n int) Func {
	return func(Env) (Sample, error) {
		var timed timedStore
		for range stores {
			store, err := open(func(uint64) {})
			if err != nil {
				return nil, err
			}
			timed.keyStore = store
			runtime.GC()
			for key := range uint64(n) {
				timed.set(key, expiry.Never) // with no timer pending, the store before is collected
			}
			if !store.delete(0) {
				return nil, errKeyGone
			}
		}
		return Sample{WorstCall: float64(timed.worst)}, nil
	}
}

// FullTable measures Refresh among the n keys of a full expiry.Map, while another goroutine calls Add
// with new keys without a pause, or only spins. Wall is the time of a Refresh, and Refusal of an Add.
func FullTable(n, steps int, flood bool) Func {
	return func(env Env) (Sample, error) {
		m := expiry.New[int, int](loop.Default(), nil)
		for key := range n {
			if err := m.Add(key, 0, longTTL, n); err != nil {
				return nil, err
			}
		}
		var done atomic.Bool
		var group sync.WaitGroup
		var refusal time.Duration
		group.Go(func() {
			start, calls := time.Now(), 1
			for ; !done.Load(); calls++ {
				if flood {
					_ = m.Add(-calls, 0, longTTL, n) // Len shows below that each was refused
				}
			}
			refusal = time.Since(start) / time.Duration(calls)
		})
		s, err := env.measure(func() (int, error) {
			defer done.Store(true)
			rng := env.rand(orderStream)
			for range steps {
				if _, ok := m.Refresh(rng.IntN(n), longTTL); !ok {
					return 0, errKeyGone
				}
			}
			return steps, nil
		})
		group.Wait()
		if err != nil {
			return nil, err
		}
		if m.Len() != n {
			return nil, fmt.Errorf("a table for %d keys holds %d", n, m.Len())
		}
		s[Refusal] = float64(refusal)
		return s, nil
	}
}

// Refusal is the time that a full table takes to refuse a key.
const Refusal = "refusal"
