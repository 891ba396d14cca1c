//go:build yieldpoints

package yieldsync

import (
	"sync"
	"sync/atomic"
	"time"
)

// Mutex is a sync.Mutex. Unlock does not yield: a switch just before it shows other goroutines
// nothing that a switch at the holder's previous step does not.
type Mutex struct {
	mu   sync.Mutex
	held bool // guarded by mu; an exploration, with its one goroutine at a time, may read it
}

// Lock yields until the mutex is free, and locks it.
func (m *Mutex) Lock() {
	if o := exploring(); o != nil {
		o.Until(func() bool { return !m.held })
	}
	m.mu.Lock()
	m.held = true
}

// TryLock yields, and then locks the mutex if it is free.
func (m *Mutex) TryLock() bool {
	yield()
	if !m.mu.TryLock() {
		return false
	}
	m.held = true
	return true
}

// Unlock unlocks the mutex.
func (m *Mutex) Unlock() {
	m.held = false
	m.mu.Unlock()
}

//revive:disable:exported These types and their methods are documented in sync/atomic.

// Int32 and the rest are their namesakes in sync/atomic, with a yield before each operation.
type (
	Int32          struct{ v atomic.Int32 }
	Int64          struct{ v atomic.Int64 }
	Uint64         struct{ v atomic.Uint64 }
	Pointer[T any] struct{ v atomic.Pointer[T] }
)

func (x *Int32) Load() int32   { yield(); return x.v.Load() }
func (x *Int32) Store(v int32) { yield(); x.v.Store(v) }

func (x *Int64) Load() int64                      { yield(); return x.v.Load() }
func (x *Int64) Store(v int64)                    { yield(); x.v.Store(v) }
func (x *Int64) Add(d int64) int64                { yield(); return x.v.Add(d) }
func (x *Int64) Swap(v int64) int64               { yield(); return x.v.Swap(v) }
func (x *Int64) CompareAndSwap(old, v int64) bool { yield(); return x.v.CompareAndSwap(old, v) }

func (x *Uint64) Load() uint64           { yield(); return x.v.Load() }
func (x *Uint64) Store(v uint64)         { yield(); x.v.Store(v) }
func (x *Uint64) Add(d uint64) uint64    { yield(); return x.v.Add(d) }
func (x *Uint64) Swap(v uint64) uint64   { yield(); return x.v.Swap(v) }
func (x *Uint64) Or(mask uint64) uint64  { yield(); return x.v.Or(mask) }
func (x *Uint64) And(mask uint64) uint64 { yield(); return x.v.And(mask) }

func (x *Pointer[T]) Load() *T                      { yield(); return x.v.Load() }
func (x *Pointer[T]) Store(v *T)                    { yield(); x.v.Store(v) }
func (x *Pointer[T]) Swap(v *T) *T                  { yield(); return x.v.Swap(v) }
func (x *Pointer[T]) CompareAndSwap(old, v *T) bool { yield(); return x.v.CompareAndSwap(old, v) }

//revive:enable:exported

// Go is the go statement. In an exploration the goroutine waits for its turn.
func Go(f func()) {
	if o := exploring(); o != nil {
		o.spawn(f)
	} else {
		go f()
	}
}

// AfterFunc is time.AfterFunc. In an exploration f waits for its turn.
func AfterFunc(d time.Duration, f func()) *time.Timer {
	if o := exploring(); o != nil {
		return time.AfterFunc(d, func() { o.spawn(f) })
	}
	return time.AfterFunc(d, f)
}

// AwaitEither waits until one of two channels is closed.
func AwaitEither(a, b <-chan struct{}) {
	if o := exploring(); o != nil {
		o.Until(func() bool { return isClosed(a) || isClosed(b) })
	}
	select {
	case <-a:
	case <-b:
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func yield() {
	if o := exploring(); o != nil {
		o.Yield()
	}
}
