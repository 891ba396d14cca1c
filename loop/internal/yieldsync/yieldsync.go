//go:build !yieldpoints

package yieldsync

import (
	"sync"
	"sync/atomic"
	"time"
)

// Mutex is sync.Mutex.
type Mutex = sync.Mutex

// Int32 is atomic.Int32.
type Int32 = atomic.Int32

// Int64 is atomic.Int64.
type Int64 = atomic.Int64

// Uint64 is atomic.Uint64.
type Uint64 = atomic.Uint64

// Pointer is atomic.Pointer.
type Pointer[T any] = atomic.Pointer[T]

// Go is the go statement.
func Go(f func()) { go f() }

// AfterFunc is time.AfterFunc.
func AfterFunc(d time.Duration, f func()) *time.Timer { return time.AfterFunc(d, f) }

// AwaitEither waits until one of two channels is closed.
func AwaitEither(a, b <-chan struct{}) {
	select {
	case <-a:
	case <-b:
	}
}
