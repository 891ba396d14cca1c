package jobstate

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// MaxCatchUp is the largest CatchUp. It is also how many further occurrences are visited one by
// one, which bounds the work after a long gap and is where the count of missed ones stops.
const MaxCatchUp = 1000

// Policy says how a job's runs are admitted, limited and retried. Its fields mean what the options
// of packages loop and durable say, and the zero value of each is the default.
type Policy struct {
	Retry        Retry
	Grace        time.Duration
	SpreadMissed time.Duration
	CatchUp      int
	AtOnce       int
	KeepWaiting  int
	MaxRuns      int
	MaxFailures  int
	FixedDelay   bool
	AtMostOnce   bool
}

func (p *Policy) catchUp() int { return max(p.CatchUp, 1) }

func (p *Policy) atOnce() int { return max(p.AtOnce, 1) }

// capacity returns how many runs a job may have running or waiting, up to MaxCatchUp.
func (p *Policy) capacity() int {
	return min(min(p.atOnce(), MaxCatchUp)+min(p.KeepWaiting, MaxCatchUp), MaxCatchUp)
}

// TooLate reports whether Grace drops a run that has not started so long after its time.
func (p *Policy) TooLate(lateness time.Duration) bool { return p.Grace > 0 && lateness > p.Grace }

// CheckCatchUp refuses a CatchUp that is out of range.
func CheckCatchUp(n int) error {
	if n < 1 || n > MaxCatchUp {
		return fmt.Errorf("CatchUp(%d): want 1 to %d", n, MaxCatchUp)
	}
	return nil
}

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

// wait returns the pause after a run's nth failure. It is random, in the upper half of First doubled
// for each earlier failure, and never more than Longest.
func (r Retry) wait(failures int) time.Duration {
	wait := r.Longest
	if doublings := failures - 1; r.First <= r.Longest>>doublings {
		wait = r.First << doublings
	}
	return wait - rand.N(wait/2+1)
}
