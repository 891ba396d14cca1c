package workload

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// The metrics of keys that time out.
const (
	WorstCall = "worst call"
	FillCPU   = "cpu to fill" // per key
	PeakRSS   = "peak rss"    // in MB
)

// longTTL is that of the keys that stay.
const longTTL = time.Hour

var errKeyGone = errors.New("a key that should have been there was not")

// Keyed is an engine in which starting a timer sets a new key, and stopping it deletes that.
func Keyed(open KeyStore) Engine {
	return func() (Timers, error) {
		var fireAny atomic.Pointer[func()] // the workloads give every bank the same one
		store, err := open(func(uint64) { (*fireAny.Load())() })
		banks := uint64(0)
		return Timers{bank: func(n int, fire func()) bank {
			fireAny.Store(&fire)
			banks++
			return &keyBank{store: store, keys: make([]uint64, n), last: banks << 40}
		}}, err
	}
}

type keyBank struct {
	store keyStore
	keys  []uint64
	last  uint64
}

func (b *keyBank) start(i int, d time.Duration) {
	b.last++
	b.keys[i] = b.last
	b.store.set(b.last, d)
}
func (b *keyBank) reset(i int, d time.Duration) bool { return b.store.reset(b.keys[i], d) }
func (b *keyBank) stop(i int) bool                   { return b.store.delete(b.keys[i]) }

// KeysAtRest measures the live heap for each of n keys, and the CPU time of one collection.
func KeysAtRest(open KeyStore, n int) Func {
	return func(env Env) (Sample, error) {
		r, err := newResidents(Keyed(open), n)
		if err != nil {
			return nil, err
		}
		before := liveHeap()
		r.arm(env)
		bytes := (liveHeap() - before) / float64(n)
		s, err := env.measure(func() (int, error) {
			const collections = 3
			for range collections {
				runtime.GC()
			}
			return collections, nil
		})
		if err != nil {
			return nil, err
		}
		s[Bytes] = bytes
		return s, r.check()
	}
}

// A keyWave is a store in which keys 0 to N-1 expire, in scattered order, and the next ones stay.
type keyWave struct {
	Wave
	staying int
	store   keyStore

	first   time.Time
	ranks   []int32 // of the keys' deadlines
	expired atomic.Int64
	done    chan struct{}
	observe func(key uint64) // may be nil
}

func (w *keyWave) due(key uint64) time.Time {
	return w.first.Add(w.Span * time.Duration(w.ranks[key]) / time.Duration(w.N))
}

// fill opens the store, and sets the keys.
func (w *keyWave) fill(env Env, open KeyStore) (err error) {
	w.done, w.ranks = make(chan struct{}), make([]int32, w.N)
	for i := range w.ranks {
		w.ranks[i] = int32(i)
	}
	env.rand(orderStream).Shuffle(w.N, func(i, j int) { w.ranks[i], w.ranks[j] = w.ranks[j], w.ranks[i] })
	w.store, err = open(func(key uint64) {
		if w.observe != nil {
			w.observe(key)
		}
		if w.expired.Add(1) == int64(w.N) {
			close(w.done)
		}
	})
	if err != nil {
		return err
	}
	for i := range w.staying {
		w.store.set(uint64(w.N+i), longTTL)
	}
	w.first = time.Now().Add(env.allow(w.Lead))
	for key := range uint64(w.N) {
		w.store.set(key, time.Until(w.due(key)))
	}
	if time.Now().After(w.first) {
		return ErrOverrun
	}
	return nil
}

func (w *keyWave) wait() error { return await(w.done, time.Until(w.first)+w.Span) }

func (w *keyWave) check() error {
	if n := w.expired.Load(); n != int64(w.N) || w.store.delete(0) {
		return fmt.Errorf("%d keys expired %d times, or are still there", w.N, n)
	}
	return nil
}

// MassExpiry measures a wave of keys among as many that stay: the CPU time from the first deadline
// to the last callback, the callbacks' lateness, and the worst of the calls made meanwhile, one a
// millisecond. A call counts from when it was due, since the caller may be waiting for a processor.
func MassExpiry(open KeyStore, wave Wave) Func {
	return func(env Env) (Sample, error) {
		w, late := &keyWave{Wave: wave, staying: wave.N}, make([]time.Duration, wave.N)
		w.observe = func(key uint64) { late[key] = time.Since(w.due(key)) }
		if err := w.fill(env, open); err != nil {
			return nil, err
		}
		time.Sleep(time.Until(w.first) - 2*goZeroTick)
		var worst time.Duration
		s, err := env.measure(func() (int, error) {
			for rng := env.rand(delayStream); w.expired.Load() < int64(w.N); {
				due := time.Now().Add(time.Millisecond)
				time.Sleep(time.Millisecond)
				if !w.store.reset(uint64(w.N+rng.IntN(w.staying)), longTTL) {
					return 0, errKeyGone
				}
				worst = max(worst, time.Since(due))
				if due.Sub(w.first) > time.Minute {
					break
				}
			}
			return 1, nil
		})
		if err := errors.Join(err, w.check()); err != nil {
			return nil, err
		}
		s[WorstCall] = float64(worst)
		return s, s.addPercentiles(late)
	}
}

// timedStore notes how long the slowest set took.
type timedStore struct {
	keyStore
	worst time.Duration
}

func (s *timedStore) set(key uint64, ttl time.Duration) {
	start := time.Now()
	s.keyStore.set(key, ttl)
	s.worst = max(s.worst, time.Since(start))
}

// KeyGrowth fills an empty store with a wave, and lets it all expire. It measures the slowest set,
// and for each key, the live heap and the CPU time of the filling and of the expiry.
func KeyGrowth(open KeyStore, wave Wave) Func {
	return func(env Env) (Sample, error) {
		w, timed, before := &keyWave{Wave: wave}, new(timedStore), liveHeap()
		var startCPU time.Duration
		err := w.fill(env, func(expired func(uint64)) (_ keyStore, err error) {
			startCPU = processCPU()
			timed.keyStore, err = open(expired)
			return timed, err
		})
		if err != nil {
			return nil, err
		}
		const rankSize = 4
		fill, bytes := float64(processCPU()-startCPU)/float64(w.N), (liveHeap()-before)/float64(w.N)-rankSize
		if time.Now().After(w.first) {
			return nil, ErrOverrun
		}
		s, err := env.measure(func() (int, error) { return w.N, w.wait() })
		if err != nil {
			return nil, err
		}
		s[FillCPU], s[Bytes], s[WorstCall] = fill, bytes, float64(timed.worst)
		return s, w.check()
	}
}
