package timers

import (
	"time"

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

func sleepShort(start int64, d time.Duration) {
	request, offset := new(wakeup.Request), sleepTuner.offset(d)
	request.At(start, d+offset)
	// The runtime's timer must be due by the wake-up, so it gets only what is left.
	// That is never zero, for which time.Sleep would not yield.
	time.Sleep(max(d+min(offset, 0)-wakeup.Since(start), 1))
	lateness := wakeup.Since(start) - d
	if offset > 0 {
		request.Cancel()
	}
	sleepTuner.record(d, offset, lateness)
	for lateness < 0 { // seldom, and for no more than maxEarlyOffset
		lateness = wakeup.Since(start) - d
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
