package engine

import (
	"math"
	"math/bits"
	"time"
)

// Stats is an engine's part of loop.Stats, which documents the fields.
type Stats struct {
	Pending, Queued, Running, Workers int
	Panics, Wakeups                   uint64
	Overdue                           time.Duration
	Lateness                          Histogram
}

// Stats gathers the figures a shard at a time.
func (e *Engine) Stats() Stats {
	stats := Stats{Workers: e.pool.Workers(), Panics: e.reports.panics.Load(), Wakeups: e.reactor.wakeups.Load()}
	now := max(e.Now(), 0)
	for _, q := range [...]*Queue{e.System, e.Inline, e.Worker, e.Job} {
		for i := range q.shards {
			q.shards[i].addTo(&stats, now)
		}
	}
	return stats
}

func (s *shard) addTo(stats *Stats, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats.Pending += s.pending
	stats.Running += len(s.running)
	if s.store != nil {
		count, oldest := s.store.Overdue(now)
		for _, t := range s.running {
			if s.isDeferred(t) {
				oldest = min(oldest, t.entry.When())
			}
		}
		stats.Queued += count + s.deferred
		stats.Overdue = max(stats.Overdue, time.Duration(now-oldest))
	}
	for i, count := range s.lateness.Counts {
		stats.Lateness.Counts[i] += count
	}
	stats.Lateness.addToSum(s.lateness.Sum)
}

// countRunning adds the names of the running callbacks to counts.
func (s *shard) countRunning(counts map[string]int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.running {
		counts[s.engine.kindOf(t).name(t)]++
	}
}

// Histogram converts to a loop.Histogram, which documents it.
type Histogram struct {
	Counts [24]uint64
	Sum    time.Duration
}

// Record counts a duration that is not negative.
func (h *Histogram) Record(d time.Duration) {
	i := bits.Len64(uint64(max(d-1, 0) / time.Microsecond))
	h.Counts[min(i, len(h.Counts)-1)]++
	h.addToSum(d)
}

func (h *Histogram) addToSum(d time.Duration) { h.Sum += min(d, math.MaxInt64-h.Sum) }
