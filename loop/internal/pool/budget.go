package pool

import (
	"runtime"
	"time"
)

const (
	// A worker yields after timeSlice. Otherwise a backlog would keep every other goroutine, and
	// Go's timers, off its processor for 10 ms at a time.
	timeSlice = 250 * time.Microsecond
	// The clock is read before tasks 2, 4 and 8, and then once in this many.
	tasksPerReading = 16
)

// yieldBudget is how long a worker may keep its processor.
type yieldBudget struct {
	start   time.Time
	tasks   uint
	elapsed time.Duration // since start, when the clock was last read
	yieldAt time.Duration // since start
}

func newYieldBudget() yieldBudget { return yieldBudget{start: time.Now(), yieldAt: timeSlice} }

// spend counts a task, and reports whether another may follow it without a yield.
func (b *yieldBudget) spend() bool {
	if b.tasks++; b.tasks > 1 && b.tasks&(b.tasks-1)%tasksPerReading == 0 {
		b.elapsed = time.Since(b.start)
	}
	return !b.exhausted()
}

func (b *yieldBudget) exhausted() bool { return b.elapsed >= b.yieldAt }

// yield lets other goroutines run. The next slice is as long as the wait was, so a worker yields
// for at most half of the time, even in a process where getting a processor back takes long.
func (b *yieldBudget) yield() {
	left := time.Since(b.start)
	runtime.Gosched()
	b.elapsed = time.Since(b.start)
	b.tasks, b.yieldAt = 0, b.elapsed+max(timeSlice, b.elapsed-left)
}
