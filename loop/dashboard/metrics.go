package dashboard

import (
	"context"
	"net/http"
	"slices"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

func (d *dashboard) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	var m exposition
	writeLoop(&m, d.loop.Stats(), d.loopClosed())
	jobs, _, err := d.surveyMemory(r.Context())
	if err != nil {
		return err
	}
	writeMemoryJobs(&m, jobs)
	if d.scheduler != nil {
		d.writeDurable(r.Context(), &m)
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = m.text.WriteTo(w) // it fails only if the scraper has left
	return nil
}

func writeLoop(m *exposition, s loop.Stats, closed bool) {
	m.gauge("loop_up", "Whether the loop is open.", flag(!closed))
	m.gauge("timers_pending", "Timers and jobs that are waiting to fire.", float64(s.Pending))
	m.gauge("timers_queued", "Timers that are due and have not started.", float64(s.Queued))
	m.gauge("timers_overdue_seconds", "How long the oldest queued timer has been due.", s.Overdue.Seconds())
	m.gauge("callbacks_running", "Callbacks that are running.", float64(s.Running))
	m.gauge("workers", "Worker goroutines.", float64(s.Workers))
	m.counter("stalls_total", "Times that the loop was held up.", s.Stalls)
	m.counter("panics_total", "Callbacks that panicked.", s.Panics)
	m.counter("wakeups_total", "Times that the loop woke.", s.Wakeups)
	m.counter("idle_closes_total", "Connections that their idle timeout closed.", s.IdleCloses)
	m.histogram("lateness_seconds", "Time from a deadline to the start of its callback.", s.Lateness)
	m.counter("job_runs_total", "Calls of jobs in memory that have ended.", s.JobRuns)
	m.counter("job_failures_total", "Calls of jobs in memory that failed.", s.JobFailures)
	m.counter("job_skips_total", "Occurrences skipped because their job in memory was busy.", s.Skipped)
	m.counter("job_misses_total", "Occurrences of jobs in memory that were merged or dropped for being late.", s.Missed)
	m.counter("job_events_lost_total", "Job events dropped because the observer was too slow.", s.LostEvents)
}

func writeMemoryJobs(m *exposition, c memoryCounts) {
	m.family("jobs", "gauge", "Jobs in memory, by state.")
	m.sample("jobs", float64(c.Waiting), label{"state", waiting})
	m.sample("jobs", float64(c.Running), label{"state", running})
	m.sample("jobs", float64(c.Retrying), label{"state", retrying})
	m.sample("jobs", float64(c.Paused), label{"state", paused})
	m.gauge("jobs_failing", "Jobs in memory whose latest occurrence failed.", float64(c.Failing))
	m.gauge("jobs_stuck", "Jobs in memory that are running past their timeout.", float64(c.Stuck))
}

// writeDurable reports a database that is down as a metric, so that the scrape still brings the loop's.
func (d *dashboard) writeDurable(ctx context.Context, m *exposition) {
	handlers, err := d.handlers(ctx)
	m.gauge("durable_up", "Whether the database of durable jobs answered this scrape.", flag(err == nil))

	m.family("durable_attempts_total", "counter", "Attempts that this replica recorded, by handler and result.")
	for _, a := range d.scheduler.Attempts() {
		m.sample("durable_attempts_total", float64(a.Count), label{"handler", a.Handler}, label{"result", string(a.Result)})
	}

	type status = durable.HandlerStatus
	byHandler := func(name, help string, value func(status) float64) {
		m.family(name, "gauge", help)
		for _, h := range handlers {
			m.sample(name, value(h), label{"handler", h.Handler})
		}
	}
	byHandler("durable_jobs_due", "Jobs that are due and have not started.", func(h status) float64 { return float64(h.Due) })
	byHandler("durable_jobs_running", "Jobs that are running, on any replica.", func(h status) float64 { return float64(h.Running) })
	byHandler("durable_jobs_retrying", "Jobs that wait for a retry.", func(h status) float64 { return float64(h.Retrying) })
	byHandler("durable_jobs_failing", "Jobs whose latest occurrence failed.", func(h status) float64 { return float64(h.Failing) })
	byHandler("durable_jobs_stuck", "Jobs that still run after a timeout or a cancel.", func(h status) float64 { return float64(h.Stuck) })
	byHandler("durable_oldest_due_seconds", "How long the oldest due job has waited.", func(h status) float64 { return h.OldestDue.Seconds() })
	handlers = slices.DeleteFunc(handlers, func(h status) bool { return h.Limit < 0 })
	byHandler("durable_handler_limit", "The most runs at once across replicas, where a limit is set.", func(h status) float64 { return float64(h.Limit) })
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
