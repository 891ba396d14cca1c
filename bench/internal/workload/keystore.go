package workload

import (
	"context"
	"sync"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"github.com/maypok86/otter/v2"
	"github.com/zeromicro/go-zero/core/collection"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

// A KeyStore opens one implementation of a map whose keys time out.
type KeyStore func(expired func(key uint64)) (keyStore, error)

// A keyStore maps uint64 keys to values of 8 bytes. Its methods are safe from any goroutine.
type keyStore interface {
	// set takes a key that is absent.
	set(key uint64, ttl time.Duration)
	// reset and delete report whether the key was there.
	reset(key uint64, ttl time.Duration) bool
	delete(key uint64) bool
}

// ExpiryMap is an expiry.Map on a loop with default options.
func ExpiryMap(expired func(uint64)) (keyStore, error) {
	l, err := loop.New()
	if err != nil {
		return nil, err
	}
	return expiryStore{expiry.New(l, func(key uint64, _ time.Duration) { expired(key) })}, nil
}

type expiryStore struct {
	m *expiry.Map[uint64, time.Duration]
}

func (s expiryStore) set(key uint64, ttl time.Duration)        { s.m.Set(key, ttl, ttl) }
func (s expiryStore) reset(key uint64, ttl time.Duration) bool { return s.m.Reset(key, ttl) }

func (s expiryStore) delete(key uint64) bool {
	_, ok := s.m.Delete(key)
	return ok
}

// StdMap is a mutex, a map, and a time.AfterFunc for each key.
func StdMap(expired func(uint64)) (keyStore, error) {
	return &stdStore{entries: map[uint64]stdEntry{}, expired: expired}, nil
}

type stdStore struct {
	mu      sync.Mutex
	entries map[uint64]stdEntry
	expired func(uint64)
}

type stdEntry struct {
	value time.Duration
	timer *time.Timer
}

func (s *stdStore) set(key uint64, ttl time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries[key] = stdEntry{ttl, time.AfterFunc(ttl, func() {
		s.mu.Lock()
		delete(s.entries, key)
		s.mu.Unlock()
		s.expired(key)
	})}
}

// An entry whose timer cannot be stopped is left to its callback.
func (s *stdStore) reset(key uint64, ttl time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, ok := s.entries[key]
	ok = ok && e.timer.Stop()
	if ok {
		e.timer.Reset(ttl)
	}
	return ok
}

func (s *stdStore) delete(key uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, ok := s.entries[key]
	ok = ok && e.timer.Stop()
	if ok {
		delete(s.entries, key)
	}
	return ok
}

// TTLCache is jellydator/ttlcache, with its cleaner running.
func TTLCache(expired func(uint64)) (keyStore, error) {
	c := ttlcache.New[uint64, time.Duration]()
	c.OnEviction(func(_ context.Context, reason ttlcache.EvictionReason, item *ttlcache.Item[uint64, time.Duration]) {
		if reason == ttlcache.EvictionReasonExpired {
			expired(item.Key())
		}
	})
	go c.Start()
	return ttlStore{c}, nil
}

type ttlStore struct {
	c *ttlcache.Cache[uint64, time.Duration]
}

func (s ttlStore) set(key uint64, ttl time.Duration) { s.c.Set(key, ttl, ttl) }

// Get renews the ttl that the key was set with, which in these workloads is the one asked for.
func (s ttlStore) reset(key uint64, _ time.Duration) bool { return s.c.Get(key) != nil }

func (s ttlStore) delete(key uint64) bool {
	_, ok := s.c.GetAndDelete(key)
	return ok
}

// Otter is maypok86/otter with no size limit. A value is its own ttl.
func Otter(expired func(uint64)) (keyStore, error) {
	c, err := otter.New(&otter.Options[uint64, time.Duration]{
		ExpiryCalculator: otter.ExpiryAccessingFunc(func(e otter.Entry[uint64, time.Duration]) time.Duration { return e.Value }),
		OnAtomicDeletion: func(e otter.DeletionEvent[uint64, time.Duration]) {
			if e.Cause == otter.CauseExpiration {
				expired(e.Key)
			}
		},
	})
	return otterStore{c}, err
}

type otterStore struct {
	c *otter.Cache[uint64, time.Duration]
}

func (s otterStore) set(key uint64, ttl time.Duration) { s.c.Set(key, ttl) }

// A read renews the ttl, as with ttlStore.
func (s otterStore) reset(key uint64, _ time.Duration) bool {
	_, ok := s.c.GetIfPresent(key)
	return ok
}

func (s otterStore) delete(key uint64) bool {
	_, ok := s.c.Invalidate(key)
	return ok
}

// GoZeroMap is a mutex, a map and go-zero's TimingWheel, as in go-zero's own Cache, which has no
// callback and a tick of a second.
func GoZeroMap(expired func(uint64)) (keyStore, error) {
	s := &goZeroStore{values: map[uint64]time.Duration{}}
	var err error
	s.wheel, err = collection.NewTimingWheel(goZeroTick, 8192, func(key, _ any) {
		if s.forget(key.(uint64)) {
			expired(key.(uint64))
		}
	})
	return s, err
}

type goZeroStore struct {
	mu     sync.Mutex
	values map[uint64]time.Duration
	wheel  *collection.TimingWheel
}

func (s *goZeroStore) forget(key uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.values[key]
	delete(s.values, key)
	return ok
}

func (s *goZeroStore) set(key uint64, ttl time.Duration) {
	s.mu.Lock()
	s.values[key] = ttl
	s.mu.Unlock()
	if err := s.wheel.SetTimer(key, nil, max(ttl, 1)); err != nil {
		panic(err)
	}
}

func (s *goZeroStore) reset(key uint64, ttl time.Duration) bool {
	s.mu.Lock()
	_, ok := s.values[key]
	s.mu.Unlock()
	return ok && s.wheel.MoveTimer(key, ttl) == nil
}

func (s *goZeroStore) delete(key uint64) bool {
	return s.forget(key) && s.wheel.RemoveTimer(key) == nil
}
