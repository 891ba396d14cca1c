package pool

import "time"

const (
	// A worker hands over to a new one after timeSlice. Otherwise a backlog would keep every other
	// goroutine, and Go's timers, off its processor for 10 ms at a time.
	timeSlice = 250 * time.Microsecond
	// The clock is read before tasks 2, 4 and 8, and then once in this many.
	tasksPerReading = 16
)

// yieldBudget is how much of its time slice a worker has used.
type yieldBudget struct {
	start   time.Time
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

func (b *yieldBudget) exhausted() bool { return b.elapsed >= timeSlice }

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
