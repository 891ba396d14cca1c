package loop

import (
	"math"
	"time"
)

// Stats is a loop's state and its totals since [New]. It marshals as JSON, so it can be
// published in one line:
//
//	expvar.Publish("timers", expvar.Func(func() any { return l.Stats() }))
type Stats struct {
	Pending int // timers, idle timeouts, sleeps, tickers and jobs that are waiting to fire
	Queued  int // those of Pending that are due, and wait for the reactor, a worker or their own last run
	Running int // callbacks running now
	Workers int // worker goroutines; about one for each callback that blocks

	Fired       uint64 // callbacks, job runs, sleeps and ticks started
	JobRuns     uint64 // calls of job functions started, each retry included
	JobFailures uint64 // those of JobRuns that returned an error, panicked or timed out
	Skipped     uint64 // job occurrences skipped because the job was still queued or running
	Missed      uint64 // job occurrences that were merged or dropped after a stall or a restart
	Panics      uint64 // callbacks that panicked or called runtime.Goexit
	Wakeups     uint64 // times the reactor woke
	Stalls      uint64 // times the reactor was held up for half a second: by an inline callback, or because the process could not run
	LostEvents  uint64 // job events dropped because the observer was too slow
	IdleCloses  uint64 // connections that their idle timeout closed

	Overdue  time.Duration // how long the oldest due timer or job has waited; it grows during a stall
	Lateness Histogram     // from each deadline to the start of its callback; in a burst of quick callbacks, up to 8 share one reading of the clock

	// BlockedBy names the callback that due timers are waiting for, by its function, its handler's
	// type or its job. That is an inline callback; at the limit of [WithWorkers], the callback that
	// has run longest; or a callback whose own timer is due again. It is empty if there is none.
	BlockedBy  string
	BlockedFor time.Duration // how long that callback has been running
}

// Stats returns the current figures, also after Close. They are gathered a part at a time, so on
// a busy loop they are not of one instant.
func (l *Loop) Stats() Stats {
	e := l.engine.Stats()
	stats := Stats{
		Pending: e.Pending, Queued: e.Queued, Running: e.Running, Workers: e.Workers,
		Panics: e.Panics, Wakeups: e.Wakeups, Overdue: e.Overdue, Lateness: Histogram(e.Lateness),
		Stalls: e.Stalls, BlockedBy: e.BlockedBy, BlockedFor: e.BlockedFor,
	}
	stats.Fired = stats.Lateness.Count()
	stats.IdleCloses = l.conns.Closes()
	l.addJobStats(&stats)
	return stats
}

// Histogram counts durations in buckets that double in width, from 1 µs to about 4 s.
type Histogram struct {
	Counts [24]uint64    // Counts[i] is how many were above Bound(i-1) and at most Bound(i)
	Sum    time.Duration // the total of all the durations; it stops at the largest Duration
}

// Bound returns the upper bound of bucket i. That of the last is the largest Duration.
func (h Histogram) Bound(i int) time.Duration {
	if i >= len(h.Counts)-1 {
		return math.MaxInt64
	}
	return time.Microsecond << max(i, 0)
}

// Count returns how many durations were recorded.
func (h Histogram) Count() (total uint64) {
	for _, count := range h.Counts {
		total += count
	}
	return total
}

// Quantile returns the bound of the bucket that holds quantile q, such as 0.99. That is at most
// twice the true value. It is 0 for an empty histogram.
func (h Histogram) Quantile(q float64) time.Duration {
	rank := max(math.Ceil(min(q, 1)*float64(h.Count())), 1)
	var seen uint64
	for i, count := range h.Counts {
		seen += count
		if float64(seen) >= rank {
			return h.Bound(i)
		}
	}
	return 0
}
