package jobs

import "time"

// EventKind has the meaning and the values of loop.JobEventKind.
type EventKind int

// The kinds of event.
const (
	RunFinished EventKind = iota + 1
	RunFailed
	RunSkipped
	RunMissed
	JobEnded
)

// Event is a loop.JobEvent, which documents the fields.
type Event struct {
	Kind      EventKind
	Job       *Job
	Scheduled time.Time
	Duration  time.Duration
	Count     uint64
	Err       error
}

// skips is those of a series that came after its first, and have not been reported.
type skips struct {
	first time.Time
	count uint64
}

func (j *Job) report(e Event) {
	j.flushSkips()
	e.Job, e.Count = j, max(e.Count, 1)
	j.shard.scheduler.events.push(&e)
}

func (j *Job) reportMissed(first time.Time, count uint64) {
	j.shard.missed.Add(count)
	j.report(Event{Kind: RunMissed, Scheduled: first, Count: count})
}

func (j *Job) reportSkipped(scheduled time.Time) {
	j.shard.skipped.Add(1)
	switch w := j.work; {
	case w.skips == nil:
		j.report(Event{Kind: RunSkipped, Scheduled: scheduled})
		w.skips = new(skips)
	case w.skips.count == 0:
		*w.skips = skips{scheduled, 1}
	default:
		w.skips.count++
	}
}

func (j *Job) flushSkips() {
	if j.work == nil || j.work.skips == nil {
		return
	}
	series := j.work.skips
	if j.work.skips = nil; series.count > 0 {
		j.report(Event{Kind: RunSkipped, Scheduled: series.first, Count: series.count})
	}
}
