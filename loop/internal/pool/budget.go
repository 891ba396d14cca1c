package pool

import (
	"sync/atomic"
	"time"
)

const (
	// A worker hands over to a new one after a time slice. Otherwise a backlog would keep every
	// other goroutine, and Go's timers, off its processor for 10 ms at a time.
	minTimeSlice = 250 * time.Microsecond
	// The scheduler preempts after 10 ms, and then puts a goroutine behind all others.
	maxTimeSlice = 4 * time.Millisecond

	// The clock is read before tasks 2, 4 and 8, and then once in this many.
	tasksPerReading = 16
)

// Slicer sizes time slices so that a backlog gets about half of a processor, even beside
// goroutines that hold it for as long as they can: after a long wait, slices are long for as long.
type Slicer struct{ longUntil atomic.Int64 }

// Waited records that the work which yielded at one time went on at another.
func (s *Slicer) Waited(yielded, resumed int64) {
	if until := resumed + (resumed - yielded); until > s.longUntil.Load() {
		s.longUntil.Store(until)
	}
}

// Slice returns the length of a slice that begins now.
func (s *Slicer) Slice(now int64) time.Duration {
	return min(max(time.Duration(s.longUntil.Load()-now), minTimeSlice), maxTimeSlice)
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
	if b.tasks++; b.tasks > 1 && b.tasks&(b.tasks-1)%tasksPerReading == 0 {
		b.elapsed = time.Since(b.start)
	}
	return !b.exhausted()
}

func (b *yieldBudget) exhausted() bool { return b.elapsed >= b.slice }

// GoLast starts f behind the goroutines that are waiting for the caller's processor. The caller
// should then block or end.
//
// It stands in for runtime.Gosched, which goes to the back of the whole process's queue: beside
// goroutines that only compute, that is 10 ms or more for each of them. A plain go statement would
// put f first, so an empty goroutine takes that place from it.
func GoLast(f func()) {
	go f()
	go func() {}()
}
