// Package metrics exports a loop's Stats to Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tickloop/tickloop/loop"
)

// NewCollector returns a collector that reads l's Stats once for each scrape. To tell several
// loops apart, register each through [prometheus.WrapRegistererWith].
func NewCollector(l *loop.Loop) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		gauge := func(name, help string, value float64) {
			out <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, value)
		}
		counter := func(name, help string, value uint64) {
			out <- prometheus.MustNewConstMetric(describe(name, help), prometheus.CounterValue, float64(value))
		}
		s := l.Stats()
		gauge("pending", "Timers and jobs waiting to fire.", float64(s.Pending))
		gauge("queued", "Timers that are due and have not started.", float64(s.Queued))
		gauge("overdue_seconds", "How long the oldest queued timer has been due.", s.Overdue.Seconds())
		gauge("running", "Callbacks running now.", float64(s.Running))
		gauge("workers", "Worker goroutines.", float64(s.Workers))
		counter("fired_total", "Callbacks started.", s.Fired)
		counter("skipped_total", "Job occurrences skipped because the job was still busy.", s.Skipped)
		counter("missed_total", "Job occurrences merged or dropped after a stall or a restart.", s.Missed)
		counter("panics_total", "Callbacks that panicked.", s.Panics)
		counter("wakeups_total", "Times the reactor woke.", s.Wakeups)
		counter("lost_events_total", "Job events dropped because the observer was too slow.", s.LostEvents)
		counter("idle_closes_total", "Connections that their idle timeout closed.", s.IdleCloses)
		out <- histogram(describe("lateness_seconds", "Time from a deadline to the start of its callback."), s.Lateness)
	})
}

func describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("tickloop_"+name, help, nil, nil)
}

// histogram makes the counts cumulative, as Prometheus wants them. It adds the unbounded bucket itself.
func histogram(desc *prometheus.Desc, h loop.Histogram) prometheus.Metric {
	buckets := make(map[float64]uint64)
	var total uint64
	for i, count := range h.Counts[:len(h.Counts)-1] {
		total += count
		buckets[h.Bound(i).Seconds()] = total
	}
	return prometheus.MustNewConstHistogram(desc, h.Count(), h.Sum.Seconds(), buckets)
}
