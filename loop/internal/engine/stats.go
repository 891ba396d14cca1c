package engine

import (
	"math"
	"math/bits"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
)

// Stats is an engine's part of loop.Stats, which documents the fields.
type Stats struct {
	Pending, Queued, Running, Workers int
	Panics, Wakeups, Stalls           uint64
	Overdue, BlockedFor               time.Duration
	BlockedBy                         string
	Lateness                          Histogram
}

// Stats gathers the figures a shard at a time.
func (e *Engine) Stats() Stats {
	stats := Stats{Workers: e.pool.Workers(), Panics: e.reports.panics.Load(), Wakeups: e.reactor.wakeups.Load()}
	stats.Stalls = e.stall.count.Load()
	now := max(e.Now(), 0)
	for _, q := range [...]*Queue{e.System, e.Inline, e.Worker, e.Job} {
		for i := range q.shards {
			q.shards[i].addTo(&stats, now)
		}
	}
	// Jobs and idle timeouts wait for timers of the Internal queue, which are not counted themselves.
	var internal Stats
	for _, s := range e.Internal.shards {
		s.addTo(&internal, now)
	}
	stats.Overdue = max(stats.Overdue, internal.Overdue)
	if stats.Queued+internal.Queued > 0 {
		stats.BlockedBy, stats.BlockedFor = e.blocker(now)
	}
	return stats
}

// blocker returns the callback that due timers are waiting for, and how long it has been running.
// An inline callback comes first, since every timer waits for it.
func (e *Engine) blocker(now int64) (name string, running time.Duration) {
	since := int64(deadline.Never)
	for _, q := range e.userQueues() {
		blocksOthers := q == e.Inline || e.pool.AtLimit()
		for _, s := range q.shards {
			if shardName, shardSince := s.oldestBlocker(blocksOthers); shardSince < since {
				name, since = shardName, shardSince
			}
		}
		if q == e.Inline && name != "" {
			break
		}
	}
	return name, time.Duration(max(now-since, 0))
}

// oldestBlocker returns the running callback that started first, or Never for none. Unless
// blocksOthers is set, it considers only callbacks whose own timer is due again.
func (s *shard) oldestBlocker(blocksOthers bool) (name string, since int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest := runningCall{since: deadline.Never}
	for c := range s.running.all {
		if c.since < oldest.since && (blocksOthers || s.isDeferred(c.timer)) {
			oldest = c
		}
	}
	if oldest.timer != nil {
		name = s.engine.kindOf(oldest.timer).name(oldest.timer)
	}
	return name, oldest.since
}

func (s *shard) addTo(stats *Stats, now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats.Pending += s.pending
	stats.Running += s.running.len()
	if s.store != nil {
		count, oldest := s.store.Overdue(now)
		for c := range s.running.all {
			if s.isDeferred(c.timer) {
				oldest = min(oldest, c.timer.entry.When())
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
	for c := range s.running.all {
		counts[s.engine.kindOf(c.timer).name(c.timer)]++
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
