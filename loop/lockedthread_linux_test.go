package loop

import (
	"runtime"
	"syscall"
	"testing"
	"time"
)

// threadOfCallback runs a callback after d and returns its thread. With lock, the callback leaves
// its goroutine locked to that thread.
func threadOfCallback(t *testing.T, l *Loop, d time.Duration, lock bool, opts ...TimerOption) int {
	t.Helper()
	thread := make(chan int, 1)
	l.AfterFunc(d, func() {
		if lock {
			runtime.LockOSThread()
		}
		thread <- syscall.Gettid()
	}, opts...)
	return receive(t, "a callback", thread)
}

func TestThreadLeftLockedRunsNoLaterWakeUp(t *testing.T) {
	onWorkerAndInline(t, func(t *testing.T, opts ...TimerOption) {
		inRealTime(t, func(t *testing.T, open opener) {
			l := open()
			for range 5 { // either of two goroutines may serve a wake-up
				locked := threadOfCallback(t, l, time.Millisecond, true, opts...)
				eventually(t, "the burst to end", func() bool { s := l.Stats(); return s.Running+s.Workers == 0 })
				for range 5 {
					if threadOfCallback(t, l, time.Millisecond, false, opts...) == locked {
						t.Fatal("a later callback ran on the locked thread")
					}
				}
			}
		})
	})
}

func TestThreadLeftLockedAmongDenseTimersIsSoonGivenUp(t *testing.T) {
	const n, gap = 1000, 200 * time.Microsecond
	inRealTime(t, func(t *testing.T, open opener) {
		l, calls := open(WithSlack(time.Millisecond)), make(chan int, n)
		for i := range time.Duration(n) {
			l.AfterFunc(10*time.Millisecond+i*gap, func() {
				runtime.LockOSThread()
				calls <- syscall.Gettid()
			})
		}
		perThread := make(map[int]int)
		for range n {
			perThread[receive(t, "a callback", calls)]++
		}
		for _, count := range perThread {
			// After a pause of the process, all that is overdue is one burst.
			if took := time.Duration(count) * gap; took > 50*time.Millisecond+2*l.Stats().Lateness.Quantile(1) {
				t.Errorf("one locked thread ran the callbacks of %v", took)
			}
		}
	})
}
