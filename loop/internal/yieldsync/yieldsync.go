//go:build !yieldpoints

// Package yieldsync names the locks and atomics of the engine. They are those of sync and
// sync/atomic. With the build tag yieldpoints, each operation first yields to Explore, so that a
// test chooses the order in which the real code's goroutines take their steps.
package yieldsync

import (
	"sync"
	"sync/atomic"
)

// These are the standard types, and cost nothing more.
type (
	Mutex          = sync.Mutex
	Bool           = atomic.Bool
	Int32          = atomic.Int32
	Int64          = atomic.Int64
	Uint64         = atomic.Uint64
	Pointer[T any] = atomic.Pointer[T]
)
