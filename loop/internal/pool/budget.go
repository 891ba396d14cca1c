package pool

import (
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

const (
	// A worker hands over to a new one after a time slice. Otherwise a backlog would keep every
	// other goroutine, and Go's timers, off its processor for 10 ms at a time.
	minTimeSlice = 250 * time.Microsecond
	// Under contention a slice is longer, but well short of the 10 ms after which the scheduler
	// preempts a goroutine and puts it behind all others.
	maxTimeSlice = 4 * time.Millisecond
	// A wait for a processor this long means that some goroutine did not yield.
	longWait = 5 * time.Millisecond
	// After such a wait, processors count as contended for as long again, up to longestContention.
	longestContention = 100 * time.Millisecond

	// The clock is read before tasks 2, 4 and 8, and then once in this many.
	tasksPerReading = 16
)

var lastHandOver atomic.Int64 // when a worker of any pool last handed over, counted from gotime.Start

// Waited records that work has just waited this long for a processor. A long wait makes the pool
// Contended for a while.
func (p *Pool[T]) Waited(wait time.Duration) {
	if wait < longWait {
		return
	}
	// Waiting for other workers does not count. Otherwise two pools would keep each other contended.
	wait = min(wait, time.Since(gotime.Start)-time.Duration(lastHandOver.Load()))
	if wait >= longWait {
		until := time.Since(p.made) + min(wait, longestContention)
		p.longSlicesUntil.Store(max(int64(until), p.longSlicesUntil.Load()))
	}
}

// Contended reports whether goroutines that never yield seem to hold the processors. Time slices
// are then long, and new workers run first, so that a backlog still gets a fair share.
func (p *Pool[T]) Contended() bool {
	until := p.longSlicesUntil.Load()
	if until != 0 && time.Since(p.made) >= time.Duration(until) {
		p.longSlicesUntil.CompareAndSwap(until, 0)
		return false
	}
	return until != 0
}

// TimeSlice returns the length of a time slice that begins now.
func (p *Pool[T]) TimeSlice() time.Duration {
	if p.Contended() {
		return maxTimeSlice
	}
	return minTimeSlice
}

// yieldBudget is how much of its time slice a worker has used.
type yieldBudget struct {
	start   time.Time
	slice   time.Duration
	tasks   uint
	elapsed time.Duration // when the clock was last read
}

// spend counts a task, and reports whether another may follow it.
func (b *yieldBudget) spend() bool {
	b.tasks++
	if b.tasks%tasksPerReading == 0 || b.tasks == 2 || b.tasks == 4 || b.tasks == 8 {
		b.elapsed = time.Since(b.start)
	}
	return !b.exhausted()
}

func (b *yieldBudget) exhausted() bool { return b.elapsed >= b.slice }

// GoLast starts f behind the goroutines that are waiting for the caller's processor. The caller
// should then block or end.
//
// runtime.Gosched would go behind every goroutine of the process. A plain go statement puts f
// first in the processor's queue, so an empty goroutine is started to push it to the back.
func GoLast(f func()) {
	yieldsync.Go(f)
	go func() {}()
}
