package engine

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// After returns the deadline d after now. It saturates, and takes a negative d as zero.
func After(now int64, d time.Duration) int64 {
	if now < 0 {
		panic("loop: used in a testing/synctest bubble but made outside it; call New inside")
	}
	return gotime.After(now, max(int64(d), 0))
}

// Deadline returns the deadline that is time.Until(when) from now, and now.
func (e *Engine) Deadline(when time.Time) (at, now int64) {
	delay, now := e.Until(when)
	return After(now, delay), now
}
