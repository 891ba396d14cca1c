package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

const expiryHelp = `Usage: loopdemo expiry [flags]

Lets many keys expire together while a request comes every millisecond: first in an expiry.Map,
then in a map with a mutex and a time.AfterFunc for each key. The second may take 3 KB of memory
for each key, and some seconds to recover.
`

const expirySpan = 200 * time.Millisecond

func expiryCommand(ctx context.Context, args []string) error {
	keys, backend := 500_000, loop.Auto
	flags := newFlagSet("loopdemo expiry", expiryHelp)
	flags.count(&keys, "keys", 10, 2_000_000, "the `number` of keys that expire, from 10 to 2,000,000")
	flags.backend(&backend)
	if err := flags.parse(args); err != nil {
		return err
	}
	l, err := newLoop(backend)
	if err != nil {
		return err
	}
	defer l.Close()
	return showExpiry(ctx, l, keys)
}

// sessions is what the demo needs of a map whose keys time out.
type sessions interface {
	set(key int, ttl time.Duration)
	has(key int) bool
}

type expirySessions struct{ *expiry.Map[int, struct{}] }

func (s expirySessions) set(key int, ttl time.Duration) { s.Set(key, struct{}{}, ttl) }

func (s expirySessions) has(key int) bool {
	_, ok := s.Get(key)
	return ok
}

type stdSessions struct {
	mu      sync.Mutex
	timers  map[int]*time.Timer
	expired func()
}

func (s *stdSessions) set(key int, ttl time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timers[key] = time.AfterFunc(ttl, func() {
		s.mu.Lock()
		delete(s.timers, key)
		s.mu.Unlock()
		s.expired()
	})
}

func (s *stdSessions) has(key int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timers[key] != nil
}

func showExpiry(ctx context.Context, l *loop.Loop, keys int) error {
	fmt.Printf("Mass expiry: %s keys are due within %v, while a request comes every millisecond\n\n", grouped(keys), expirySpan)
	ours, err := expireTogether(ctx, "expiry.Map", keys, func(expired func()) sessions {
		return expirySessions{expiry.New(l, func(int, struct{}) { expired() })}
	})
	if err != nil {
		return err
	}
	theirs, err := expireTogether(ctx, "time.AfterFunc", keys, func(expired func()) sessions {
		return &stdSessions{timers: map[int]*time.Timer{}, expired: expired}
	})
	if err != nil {
		return err
	}
	fmt.Println()
	printRow("", "expiry.Map", "time.AfterFunc")
	printRow("slowest request", rounded(ours.slowest), rounded(theirs.slowest))
	printRow("until all had expired", rounded(ours.took), rounded(theirs.took))
	printRow("memory taken", megabytes(ours.memory), megabytes(theirs.memory))
	return nil
}

type massExpiry struct {
	slowest time.Duration // from when the request was due
	took    time.Duration // from the first deadline
	memory  int64
}

func expireTogether(ctx context.Context, name string, keys int, open func(expired func()) sessions) (m massExpiry, err error) {
	debug.FreeOSMemory()
	before := memoryInUse()
	var expired atomic.Int64
	store := open(func() { expired.Add(1) })

	fmt.Printf("  %-16s setting the keys...", name)
	first := time.Now().Add(time.Duration(keys) * 2 * time.Microsecond) // time enough to set them
	costPerCall(ctx, keys, func(key int) { store.set(key, time.Until(first)+rand.N(expirySpan)) })
	if err := sleep(ctx, time.Until(first)); err != nil {
		return m, err
	}
	fmt.Print(" expiring")
	for shown := progress(0); shown.advance(int(expired.Load()), keys); {
		due := time.Now().Add(time.Millisecond)
		if err := sleep(ctx, time.Millisecond); err != nil {
			return m, err
		}
		store.has(rand.N(keys))
		m.slowest = max(m.slowest, time.Since(due))
	}
	m.took, m.memory = time.Since(first), max(memoryInUse()-before, 0)
	return m, nil
}

// memoryInUse returns what the process has taken from the system and not given back.
func memoryInUse() int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.Sys - stats.HeapReleased)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
