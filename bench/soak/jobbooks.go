package main

import (
	"sync"
	"time"
)

// jobBooks checks the runs of one job, whose occurrences lie whole periods from its anchor.
// As with a ledger, mu is not held across calls on the job.
type jobBooks struct {
	mu     sync.Mutex
	period time.Duration
	anchor time.Time

	latest  time.Time // occurrence that has run; the next must be later
	alive   time.Time // when it last ran or was resumed
	asked   int       // RunNow calls that are in flight or accepted, and have not run
	running bool
	paused  bool
	done    bool
}

// update applies a change under the lock.
func (b *jobBooks) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

// enter records the start of a run. One that is not a new occurrence must have been asked for.
func (b *jobBooks) enter(scheduled, now time.Time) violation {
	b.mu.Lock()
	defer b.mu.Unlock()
	wasRunning := b.running
	b.running, b.alive = true, now
	switch {
	case wasRunning:
		return violated(overlapped, "a run started while the last was running")
	case b.done:
		return violated(doubled, "a run started after Done")
	case now.Before(scheduled):
		return violated(early, "a run started %v before its time", scheduled.Sub(now))
	case scheduled.After(b.latest) && scheduled.Sub(b.anchor)%b.period == 0:
		b.latest = scheduled
	case b.asked > 0:
		b.asked--
	default:
		return violated(doubled, "a run for %v is no new occurrence after %v, and was not asked for", scheduled, b.latest)
	}
	return violation{}
}

// refused takes back a RunNow that failed.
func (b *jobBooks) refused() violation {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.asked--
	if b.asked < 0 {
		return violated(doubled, "a run was neither a new occurrence nor an accepted RunNow")
	}
	return violation{}
}

// ended records that the job's Done channel is closed.
func (b *jobBooks) ended() violation {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.done = true
	if b.running {
		return violated(overlapped, "a run goes on after Done")
	}
	return violation{}
}

// audit checks that a job which should have run by then has done so.
func (b *jobBooks) audit(then time.Time) violation {
	b.mu.Lock()
	defer b.mu.Unlock()
	if quiet := then.Sub(b.alive); !b.paused && !b.done && quiet > 3*b.period { // a slow run skips one
		return violated(lost, "no run since %v, with a period of %v", b.alive, b.period)
	}
	return violation{}
}
