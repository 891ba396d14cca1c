// Package gotime is the library's clock. It reads elapsed time as int64 nanoseconds, and tells the
// real clock from the fake one of a testing/synctest bubble.
package gotime

import (
	"bytes"
	"math"
	"runtime"
	"time"
)

// Never is the deadline that does not come.
const Never = math.MaxInt64

// After returns t+d for d >= 0, or Never if the sum overflows.
func After(t, d int64) int64 {
	if t > Never-d {
		return Never
	}
	return t + d
}

// Start is when this package was initialised, which is about when the process started.
var Start = time.Now()

var startIsMonotonic = HasMonotonic(Start)

// A Reading is the time since Start. [Clock.At] converts it to one clock's time.
type Reading time.Duration

// Read returns the time since Start. It costs half as much as time.Now, which reads two clocks.
//
// The processor finishes every earlier load before it reads the clock. So a hot path calls Read
// before its first use of a timer, which is likely to miss the cache.
func Read() Reading { return Reading(time.Since(Start)) }

// ReadReal is Read for a caller that has no Clock and may be in a bubble. It reports false unless
// the reading comes from the real monotonic clock.
func ReadReal() (Reading, bool) {
	now := time.Now()
	return Reading(now.Sub(Start)), HasMonotonic(now) && startIsMonotonic
}

// StartPoller makes the runtime open its poller, if it has not yet. Call it before opening a
// descriptor for that poller. The runtime needs two descriptors of its own, and ends the process if
// the caller has taken one of the last two.
func StartPoller() { time.AfterFunc(Never, func() {}).Stop() }

// HasMonotonic reports whether t has a monotonic reading. time.Now gives none in a synctest bubble,
// nor with the wall clock past 2157.
func HasMonotonic(t time.Time) bool {
	return t != t.Round(0) // Round(0) strips the reading, and Equal would ignore it
}

// Bubble returns the number of the caller's testing/synctest bubble, or "" outside one.
func Bubble() string {
	if HasMonotonic(time.Now()) {
		return ""
	}
	// A real clock past 2157 has no monotonic reading either. Only the first line of a stack
	// trace tells the two apart: "goroutine 7 [running, synctest bubble 2]:".
	trace := make([]byte, 256)
	header, _, _ := bytes.Cut(trace[:runtime.Stack(trace, false)], []byte("\n"))
	_, rest, _ := bytes.Cut(header, []byte("synctest bubble "))
	return string(rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))])
}
