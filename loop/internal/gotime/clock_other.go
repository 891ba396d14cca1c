//go:build !linux

package gotime

import (
	"sync"
	"time"
)

var steadied struct {
	sync.Mutex
	last    time.Time
	elapsed time.Duration
}

// kernelMonotonic stands in for a monotonic clock: it is the wall clock without its steps back.
func kernelMonotonic() time.Duration {
	steadied.Lock()
	defer steadied.Unlock()
	now := time.Now()
	if !steadied.last.IsZero() {
		steadied.elapsed += max(now.Sub(steadied.last), 0)
	}
	steadied.last = now
	return steadied.elapsed
}
