package loop

import (
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// stepUnreported moves the clock as under a kernel that accepts TFD_TIMER_CANCEL_ON_SET and ignores it.
func (c *jobClock) stepUnreported(d time.Duration) { c.offset.Add(int64(d)) }

func TestJobSeesAStepThatTheKernelDoesNotReport(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		t.Parallel()
		// The clock is read on each half minute. Each step is a little short of an hour, so that
		// the reading that sees it comes just before a half minute, and the next reading soon after.
		const lead = 150 * time.Millisecond
		halfMinute := func(hour int) time.Time { return jobDayAt(hour, 0).Add(30 * time.Second) }
		clock := newJobClock(halfMinute(0).Add(-lead))
		l := clock.open(open)
		var jobs []*Job
		for hour := range 4 {
			jobs = append(jobs, jobMust(l.Schedule(trigger.At(jobDayAt(hour+1, 0)), jobNothing)))
		}
		for hour, job := range jobs {
			if !clock.now().Before(halfMinute(hour)) {
				t.Skip("the machine stalled")
			}
			clock.stepUnreported(time.Hour - lead)
			receive(t, "the run", job.Done())
		}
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
