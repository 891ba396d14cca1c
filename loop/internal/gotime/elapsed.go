package gotime

import (
	"reflect"
	"time"
	"unsafe"
)

// Start is when the process started, near enough.
var Start = time.Now()

// backdated has the monotonic reading of Start, and a wall reading in 1885. time.Since goes by the
// first, but in a bubble by the second, and a bubble's clock starts in 2000.
var backdated, isBackdated = backdate(Start)

const century = 100 * 365 * 24 * time.Hour

// Elapsed returns the time since Start, and whether time.Now would have a monotonic reading. It
// reads one clock where time.Now reads two. Past 2157 it may report true all the same, and is then right.
func Elapsed() (elapsed time.Duration, monotonic bool) {
	if !isBackdated {
		now := time.Now()
		return now.Sub(Start), HasMonotonic(now)
	}
	elapsed = time.Since(backdated)
	return elapsed, elapsed < century
}

// backdate clears the seconds of t's wall reading, which no function of package time does without
// dropping the monotonic one. It checks the result, so another layout of time.Time costs only speed.
func backdate(t time.Time) (_ time.Time, ok bool) {
	if reflect.TypeFor[time.Time]().Field(0).Type.Kind() != reflect.Uint64 || !HasMonotonic(t) {
		return t, false
	}
	const monotonicFlag = 1 << 63
	changed := t
	*(*uint64)(unsafe.Pointer(&changed)) = monotonicFlag
	return changed, HasMonotonic(changed) && changed.Sub(t) == 0 && changed.Unix() == time.Date(1885, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
}
