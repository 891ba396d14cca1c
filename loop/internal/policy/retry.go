package policy

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Retry says how often a failed run is tried again, and how soon. The zero value never retries.
type Retry struct {
	Attempts       int // counts the first
	First, Longest time.Duration
}

// Check refuses values that are out of range, which the zero value is too.
func (r Retry) Check() error {
	var want string
	switch {
	case r.Attempts < 1:
		want = "at least 1 attempt, which counts the first"
	case r.First <= 0:
		want = "a positive first wait"
	case r.Longest < r.First:
		want = "a longest wait no shorter than the first"
	default:
		return nil
	}
	return fmt.Errorf("Retry(%d, %v, %v): want %s", r.Attempts, r.First, r.Longest, want)
}

// Wait returns how long to wait after an attempt, counted from 1, has failed, or false if that was
// the last. The wait is random, in the upper half of First doubled for each earlier failure, and
// never more than Longest.
func (r Retry) Wait(attempt int) (wait time.Duration, again bool) {
	if attempt >= r.Attempts {
		return 0, false
	}
	wait = r.Longest
	if doublings := max(attempt-1, 0); r.First <= r.Longest>>doublings {
		wait = r.First << doublings
	}
	return wait - rand.N(wait/2+1), true
}
