package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

const keyDrivers = 2

// keyMap is the part of an expiry.Map that is soaked.
type keyMap interface {
	Set(key int, v keyValue, ttl time.Duration) (keyValue, bool)
	GetOrSet(key int, v keyValue, ttl time.Duration) (keyValue, bool)
	Reset(key int, ttl time.Duration) bool
	Delete(key int) (keyValue, bool)
	Len() int
}

func newExpiryMap(l *loop.Loop, expired func(int, keyValue)) keyMap { return expiry.New(l, expired) }

// A keyValue is one use of a record. The record holds its serial, which is odd, until it leaves.
type keyValue struct {
	key       int
	record    *atomic.Uint64
	serial    uint64
	notBefore time.Duration
}

// keyBooks checks that each value of a map leaves exactly once, and none expires early.
type keyBooks struct {
	soak             *soak
	loop             *loop.Loop
	m                keyMap
	records          []atomic.Uint64
	expired, removed atomic.Int64
}

func (s *soak) startKeys(l *loop.Loop) {
	b := &keyBooks{soak: s, loop: l, records: make([]atomic.Uint64, s.keys)}
	b.m = s.newMap(l, func(key int, v keyValue) {
		if soon := v.notBefore - s.now(); soon > 0 {
			s.fail(violated(early, "key %d expired %v too soon", key, soon))
		}
		b.leave(key, v, &b.expired)
	})
	s.keyBooks = b
}

func (b *keyBooks) leave(key int, v keyValue, way *atomic.Int64) {
	way.Add(1)
	if key != v.key || !v.record.CompareAndSwap(v.serial, v.serial+1) {
		b.soak.fail(violated(doubled, "a value of key %d left again, as key %d", v.key, key))
	}
}

// shortestTTL is the least ttl that a key is ever given; the most is twice that. Low keys are
// visited most and have the shortest, so that calls keep meeting expiries.
func (b *keyBooks) shortestTTL(key int) time.Duration {
	return min(time.Duration(key)*20*time.Microsecond, b.soak.duration/8, time.Second)
}

func (b *keyBooks) drive(ctx context.Context, random *rand.Rand) {
	for ; ctx.Err() == nil; runtime.Gosched() {
		for range 32 {
			b.visit(random.IntN(len(b.records))>>random.IntN(16), random)
		}
	}
}

func (b *keyBooks) visit(key int, random *rand.Rand) {
	shortest := b.shortestTTL(key)
	ttl := shortest + time.Duration(random.Int64N(int64(shortest)+1))
	v := keyValue{key: key, record: &b.records[random.IntN(len(b.records))], notBefore: b.soak.now() + shortest}
	v.serial = v.record.Load() | 1
	switch call := random.IntN(8); {
	case call == 0:
		if old, ok := b.m.Delete(key); ok {
			b.leave(key, old, &b.removed)
		}
	case call == 1 || !v.record.CompareAndSwap(v.serial-1, v.serial):
		b.m.Reset(key, ttl)
	case call < 5:
		if old, replaced := b.m.Set(key, v, ttl); replaced {
			b.leave(key, old, &b.removed)
		}
	default:
		if _, found := b.m.GetOrSet(key, v, ttl); found {
			v.record.Add(1) // it never went in
		}
	}
}

// drainKeys waits for every value to leave, and then for the map's loop to end.
func (s *soak) drainKeys() {
	b := s.keyBooks
	ctx, cancel := context.WithTimeout(s.sound, 2*b.shortestTTL(s.keys)+s.patience)
	defer cancel()
	for i := range b.records {
		for ; b.records[i].Load()%2 == 1; time.Sleep(time.Millisecond) {
			if ctx.Err() != nil {
				s.fail(violated(lost, "a value had not left its map %v after its deadline", s.patience))
				return
			}
		}
	}
	if err := b.loop.Shutdown(ctx); err != nil {
		s.fail(violated(failed, "Shutdown of the map's loop: %v", err))
	} else if n := b.m.Len(); n != 0 {
		s.fail(violated(unbalanced, "the map counts %d keys after all have left", n))
	}
	fmt.Fprintf(s.out, "Checked %d values that expired from a map, and %d that were replaced or deleted.\n", b.expired.Load(), b.removed.Load())
}
