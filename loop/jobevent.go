package loop

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop/internal/pool"
)

// JobEventKind says what a [JobEvent] reports.
type JobEventKind int

const (
	// RunFinished is a run that returned nil or [ErrStop].
	RunFinished JobEventKind = iota + 1
	// RunFailed is a run that returned an error, panicked or outlasted its [Timeout].
	RunFailed
	// RunSkipped is occurrences that found the job queued or running. The first of a series is
	// reported at once, and the rest as one event, before the job's next of another kind.
	RunSkipped
	// RunMissed is occurrences that were merged into a later one, or were later than [Grace].
	RunMissed
	// JobEnded is a job's last event, sent when [Job.Done] is closed.
	JobEnded
)

var jobEventNames = [...]string{
	RunFinished: "finished", RunFailed: "failed", RunSkipped: "skipped", RunMissed: "missed", JobEnded: "ended",
}

// String returns "finished", "failed", "skipped", "missed" or "ended".
func (k JobEventKind) String() string {
	if k < RunFinished || k > JobEnded {
		return fmt.Sprintf("JobEventKind(%d)", int(k))
	}
	return jobEventNames[k]
}

// JobEvent is something that happened to a job. See [WithObserver].
type JobEvent struct {
	Kind      JobEventKind
	Job       *Job
	Scheduled time.Time     // the run's scheduled time, or that of the first one skipped or missed
	Duration  time.Duration // how long a finished or failed run took
	Count     uint64        // how many occurrences were skipped or missed; 1 for the other kinds
	Err       error         // why the run failed, or why the job ended
}

// WithObserver calls observe with the events of all the loop's jobs, in order and one at a time,
// on a goroutine of its own. No job waits for it: beyond 8,192 undelivered events, new ones are
// dropped and counted in [Stats]. It may call any method of a job, and a panic in it is treated
// as in a callback. The last events are delivered after Close, and Shutdown waits for that.
func WithObserver(observe func(JobEvent)) Option {
	return func(c *config) error {
		if observe == nil {
			return errors.New("loop: WithObserver(nil): want a function")
		}
		c.observe = observe
		return nil
	}
}

func (j *Job) report(e JobEvent) {
	j.flushSkips()
	e.Job, e.Count = j, max(e.Count, 1)
	j.s.events.push(e)
}

func (j *Job) reportMissed(first time.Time, count uint64) {
	j.s.missed.Add(count)
	j.report(JobEvent{Kind: RunMissed, Scheduled: first, Count: count})
}

func (j *Job) reportSkipped(scheduled time.Time) {
	j.s.skipped.Add(1)
	skip := JobEvent{Kind: RunSkipped, Job: j, Scheduled: scheduled, Count: 1}
	switch w := j.work; {
	case !w.skipping:
		w.skipping = true
		j.s.events.push(skip)
	case w.skips.Count == 0:
		w.skips = skip
	default:
		w.skips.Count++
	}
}

func (j *Job) flushSkips() {
	if w := j.work; w != nil && w.skipping {
		if w.skips.Count > 0 {
			j.s.events.push(w.skips)
		}
		w.skipping, w.skips = false, JobEvent{}
	}
}

const eventQueueLimit = 8192

// eventQueue carries events to the observer. Its lock is taken under the scheduler's, which is
// what puts them in order.
type eventQueue struct {
	loop    *Loop
	courier *pool.Pool[*JobEvent] // of one

	mu          sync.Mutex
	events      []*JobEvent
	latest      map[*Job]*JobEvent // each job's last entry in events
	undelivered int                // those in events, and the one being delivered
	lost        uint64

	// Once closed there is no limit, since few more events can come than there were jobs, and
	// Loop.unfinished counts the undelivered ones.
	closed bool
}

func (q *eventQueue) init(l *Loop) {
	q.loop, q.courier = l, pool.New(q, 1, func() {})
}

func (q *eventQueue) push(e JobEvent) {
	if q.loop.observe == nil {
		return
	}
	defer q.courier.Wake()
	q.mu.Lock()
	defer q.mu.Unlock()
	if last := q.latest[e.Job]; last != nil && last.Kind == e.Kind && (e.Kind == RunSkipped || e.Kind == RunMissed) {
		last.Count += e.Count
		return
	}
	if q.closed {
		q.loop.engine.Hold() // above zero already: the caller is closing the loop or is a run
	} else if len(q.events) >= eventQueueLimit {
		q.lost++
		delete(q.latest, e.Job) // what comes next does not follow on from that
		return
	}
	if q.latest == nil {
		q.latest = make(map[*Job]*JobEvent)
	}
	queued := e
	q.events, q.latest[e.Job] = append(q.events, &queued), &queued
	q.undelivered++
}

// Waiting reports whether there is an event to deliver.
func (q *eventQueue) Waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.events) > 0
}

// Take removes the oldest event.
func (q *eventQueue) Take() (*JobEvent, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.events) == 0 {
		q.events, q.latest = nil, nil
		return nil, false
	}
	e := q.events[0]
	q.events[0], q.events = nil, q.events[1:]
	if q.latest[e.Job] == e {
		delete(q.latest, e.Job)
	}
	return e, true
}

// Run delivers an event, however the observer ends.
func (q *eventQueue) Run(e *JobEvent, _ bool) (next *JobEvent, ok bool) {
	defer q.delivered()
	returned := false
	defer func() {
		if !returned {
			q.loop.engine.ReportPanic(q.loop.engine.Recovered(recover()), slog.String("in", "the observer"))
		}
	}()
	q.loop.observe(*e)
	returned = true
	return nil, false
}

func (q *eventQueue) delivered() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.undelivered--
	if q.closed {
		q.loop.engine.Release()
	}
}

func (q *eventQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for range q.undelivered {
		q.loop.engine.Hold()
	}
}

func (q *eventQueue) lostCount() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lost
}
