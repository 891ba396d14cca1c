package loop

import (
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// stepUnreported moves the clock as under a kernel that accepts TFD_TIMER_CANCEL_ON_SET and ignores it.
func (c *jobClock) stepUnreported(to time.Time) { c.offset.Add(int64(to.Sub(c.now()))) }

func TestJobSeesAStepThatTheKernelDoesNotReport(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		t.Parallel()
		// The clock is read on each half minute. Every time here is just before one.
		const lead = 300 * time.Millisecond
		clock := newJobClock(jobDayAt(9, 0).Add(-lead))
		l := clock.open(open)
		first := jobMust(l.Schedule(trigger.At(jobDayAt(10, 0)), jobNothing))
		second := jobMust(l.Schedule(trigger.At(jobDayAt(11, 0)), jobNothing))
		if !clock.now().Before(jobDayAt(9, 0)) {
			t.Skip("the machine stalled")
		}
		clock.stepUnreported(jobDayAt(10, 0).Add(30*time.Second - 2*lead))
		receive(t, "the first run", first.Done())
		if !clock.now().Before(jobDayAt(10, 0).Add(30 * time.Second)) {
			t.Skip("the machine stalled")
		}
		clock.stepUnreported(jobDayAt(11, 0))
		receive(t, "the second run", second.Done())
	})
}

func TestRefusedWallWatchIsLoggedOnce(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		var log logBook
		clock := newJobClock(jobDayAt(9, 0))
		clock.armError = syscall.EINVAL
		l := clock.open(open, log.option())
		if l.Backend() != Epoll {
			t.Skip("only Epoll watches the clock")
		}
		eventually(t, "ten refusals", func() bool {
			jobMust(l.Schedule(trigger.At(jobDayAt(10, 0)), jobNothing)).Cancel()
			clock.mu.Lock()
			defer clock.mu.Unlock()
			return clock.arms >= 10
		})
		eventually(t, "a warning", func() bool { return log.count("level=WARN") > 0 })
		if log.count("level=WARN") != 1 {
			t.Errorf("want one warning, got:\n%s", log.String())
		}
	})
}
