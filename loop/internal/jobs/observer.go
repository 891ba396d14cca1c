package jobs

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/pool"
)

// EventKind has the meaning and the values of loop.JobEventKind.
type EventKind int

// The kinds of event.
const (
	RunFinished EventKind = iota + 1
	RunFailed
	RunSkipped
	RunMissed
	JobEnded
	RunSnoozed
)

// Event is a loop.JobEvent, which documents the fields, without its job.
type Event struct {
	Kind      EventKind
	Scheduled time.Time
	Duration  time.Duration
	Count     uint64
	Err       error
}

// jobEvent is an event and its job.
type jobEvent[J comparable] struct {
	Event
	job J
}

// eventQueueLimit is how many events may wait for the observer before any is dropped.
const eventQueueLimit = 8192

// eventQueue carries events to the observer. Its lock is taken under a shard's, which is what puts
// each job's events in order. With no observer it is never touched.
type eventQueue[J comparable] struct {
	engine     *engine.Engine
	observe    func(J, Event)
	dispatcher *pool.Pool[*jobEvent[J]] // has one worker
	jobs       atomic.Int64             // those that have not retired
	lost       atomic.Uint64

	mu          sync.Mutex
	events      []*jobEvent[J]
	byJob       map[J]queuedEvents[J]
	undelivered int // those in events, and the one being delivered
	mostJobs    int // the most there have been since events was empty

	// Once closed there is no limit, since few more events can come than there were jobs, and each
	// undelivered one is a Hold on the engine.
	closed bool
}

// queuedEvents describes one job's entries in eventQueue.events.
type queuedEvents[J comparable] struct {
	latest *jobEvent[J] // nil if a later one was dropped
	kinds  [RunSnoozed + 1]int32
}

func (q *eventQueue[J]) init(e *engine.Engine, observe func(J, Event)) {
	q.engine, q.observe, q.dispatcher = e, observe, pool.New(q, 1, func() {})
}

func (q *eventQueue[J]) countJobs(change int64) {
	if q.observe != nil {
		q.jobs.Add(change)
	}
}

func (q *eventQueue[J]) push(job J, e *Event) {
	if q.observe == nil {
		return
	}
	defer q.dispatcher.Wake()
	q.mu.Lock()
	defer q.mu.Unlock()
	own := q.byJob[job]
	if last := own.latest; last != nil && last.Kind == e.Kind && (e.Kind == RunSkipped || e.Kind == RunMissed) {
		last.Count += e.Count
		return
	}
	if q.closed {
		q.engine.Hold() // safe, as the caller holds the engine too: it is closing the loop, or is a run
	} else if !q.hasRoom(e.Kind, own) {
		q.lost.Add(1)
		if own.latest != nil {
			q.byJob[job] = queuedEvents[J]{kinds: own.kinds}
		}
		return
	}
	if q.byJob == nil {
		q.byJob = make(map[J]queuedEvents[J])
	}
	kept := jobEvent[J]{*e, job}
	own.latest = &kept
	own.kinds[e.Kind]++
	q.events, q.byJob[job] = append(q.events, &kept), own
	q.undelivered++
}

// hasRoom leaves room beyond the limit for one finished and one failed run of each job. So an
// observer that stores Last or Checkpoint is called after every job's latest run.
func (q *eventQueue[J]) hasRoom(kind EventKind, own queuedEvents[J]) bool {
	q.mostJobs = max(q.mostJobs, int(q.jobs.Load()))
	if (kind == RunFinished || kind == RunFailed) && own.kinds[kind] == 0 {
		return len(q.events) < eventQueueLimit+2*q.mostJobs
	}
	return len(q.events) < eventQueueLimit
}

// Waiting reports whether there is an event to deliver.
func (q *eventQueue[J]) Waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.events) > 0
}

// Take removes the oldest event.
func (q *eventQueue[J]) Take() (*jobEvent[J], bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.events) == 0 {
		q.events, q.byJob, q.mostJobs = nil, nil, 0
		return nil, false
	}
	e := q.events[0]
	q.events[0], q.events = nil, q.events[1:]
	own := q.byJob[e.job]
	own.kinds[e.Kind]--
	if own.latest == e {
		own.latest = nil
	}
	if own == (queuedEvents[J]{}) {
		delete(q.byJob, e.job)
	} else {
		q.byJob[e.job] = own
	}
	return e, true
}

// Run delivers an event, however the observer ends.
func (q *eventQueue[J]) Run(e *jobEvent[J], _ bool) (next *jobEvent[J], ok bool) {
	defer q.delivered()
	didReturn := false
	defer func() {
		if !didReturn {
			q.engine.ReportPanic(q.engine.Recovered(recover()), slog.String("in", "the observer"))
		}
	}()
	q.observe(e.job, e.Event)
	didReturn = true
	return nil, false
}

func (q *eventQueue[J]) delivered() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.undelivered--
	if q.closed {
		q.engine.Release()
	}
}

func (q *eventQueue[J]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for range q.undelivered {
		q.engine.Hold()
	}
}
