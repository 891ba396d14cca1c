package timers

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/tuner"
	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// longWait is the length from which a millisecond of lateness no longer matters.
const longWait = 50 * time.Millisecond

// isShort reports whether a runtime timer for d needs a wake-up.
func isShort(d time.Duration) bool { return 0 < d && d < longWait }

// Sleep pauses the goroutine for at least d, as [time.Sleep] does.
func Sleep(d time.Duration) {
	if isShort(d) {
		if start, ok := wakeup.Now(); ok {
			sleepShort(start, d)
			return
		}
	}
	time.Sleep(d)
}

var sleepTuner tuner.Tuner

func sleepShort(start int64, d time.Duration) {
	request, plan := new(wakeup.Request), sleepTuner.Plan(d)
	request.At(start, d-plan.Early+plan.Fallback)
	// The runtime's timer must be due by the wake-up, so it gets only what is left.
	// That is never zero, for which time.Sleep would not yield.
	time.Sleep(max(d-plan.Early-wakeup.Since(start), 1))
	late := wakeup.Since(start) - d
	sleepTuner.Woke(plan, late, false)
	for late < 0 { // seldom, and for no more than tuner.MaxEarly
		late = wakeup.Since(start) - d
	}
}

// After returns a channel that receives the time once d has passed, as [time.After] does.
func After(d time.Duration) <-chan time.Time {
	c := time.After(d)
	if isShort(d) {
		new(wakeup.Request).After(d)
	}
	return c
}
