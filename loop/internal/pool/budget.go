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
	// The scheduler preempts after 10 ms, and then puts a goroutine behind all others.
	maxTimeSlice = 4 * time.Millisecond
	// A wait for a processor this long means that some goroutine did not yield.
	longWait = 5 * time.Millisecond
	// longestContention bounds how long one such wait counts.
	longestContention = 100 * time.Millisecond

	// The clock is read before tasks 2, 4 and 8, and then once in this many.
	tasksPerReading = 16
)

var lastHandOver atomic.Int64 // by a worker of any pool, since gotime.Start

// Waited records that work has just waited this long for a processor. For as long again, time
// slices are then long and workers go first, so that a backlog gets a fair share of a processor
// beside goroutines that never yield.
func (p *Pool[T]) Waited(wait time.Duration) {
	if wait < longWait {
		return
	}
	// Time that workers used does not count, or the long slices of two pools would keep each other going.
	if wait = min(wait, time.Since(gotime.Start)-time.Duration(lastHandOver.Load())); wait >= longWait {
		p.longSlicesUntil.Store(max(int64(time.Since(p.made)+min(wait, longestContention)), p.longSlicesUntil.Load()))
	}
}

// Contended reports whether time slices are long.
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
	if b.tasks++; b.tasks%tasksPerReading == 0 || b.tasks == 2 || b.tasks == 4 || b.tasks == 8 {
		b.elapsed = time.Since(b.start)
	}
	return !b.exhausted()
}

func (b *yieldBudget) exhausted() bool { return b.elapsed >= b.slice }

// GoLast starts f behind the goroutines that are waiting for the caller's processor. The caller
// should then block or end.
//
// It stands in for runtime.Gosched, which goes to the back of the whole process's queue. A plain
// go statement would put f first, so an empty goroutine takes that place from it.
func GoLast(f func()) {
	yieldsync.Go(f)
	go func() {}()
}
