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
//
// On Linux with Go 1.26 or later, in a process that is otherwise idle, a sleep of up to 700 µs is
// spent in the kernel, while the budget lasts. That takes less than half the CPU of waiting on a channel.
func Sleep(d time.Duration) {
	if isShort(d) {
		wakeup.Sleep(d)
	} else {
		time.Sleep(d)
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
