package jobs

import (
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/pool"
)

// eventQueueLimit is how many events may wait for the observer before any is dropped.
const eventQueueLimit = 8192

// eventQueue carries events to the observer. Its lock is taken under a shard's, which is what puts
// each job's events in order. With no observer it is never touched.
type eventQueue struct {
	engine     *engine.Engine
	observe    func(Event)
	dispatcher *pool.Pool[*Event] // of one
	jobs       atomic.Int64       // those that have not retired
	lost       atomic.Uint64

	mu          sync.Mutex
	events      []*Event
	byJob       map[*Job]queuedEvents
	undelivered int // those in events, and the one being delivered
	mostJobs    int // at any push since events was empty

	// Once closed there is no limit, since few more events can come than there were jobs, and each
	// undelivered one is a Hold on the engine.
	closed bool
}

// queuedEvents describes one job's entries in eventQueue.events.
type queuedEvents struct {
	latest *Event // nil if a later one was dropped
	kinds  [JobEnded + 1]int32
}

func (q *eventQueue) init(s *Scheduler) {
	q.engine, q.observe, q.dispatcher = s.engine, s.config.Observe, pool.New(q, 1, func() {})
}

func (q *eventQueue) countJobs(change int64) {
	if q.observe != nil {
		q.jobs.Add(change)
	}
}

func (q *eventQueue) push(e *Event) {
	if q.observe == nil {
		return
	}
	defer q.dispatcher.Wake()
	q.mu.Lock()
	defer q.mu.Unlock()
	own := q.byJob[e.Job]
	if last := own.latest; last != nil && last.Kind == e.Kind && (e.Kind == RunSkipped || e.Kind == RunMissed) {
		last.Count += e.Count
		return
	}
	if q.closed {
		q.engine.Hold() // under another: the caller is closing the loop, or is a run
	} else if !q.hasRoom(e.Kind, own) {
		q.lost.Add(1)
		if own.latest != nil {
			q.byJob[e.Job] = queuedEvents{kinds: own.kinds}
		}
		return
	}
	if q.byJob == nil {
		q.byJob = make(map[*Job]queuedEvents)
	}
	kept := *e
	own.latest = &kept
	own.kinds[e.Kind]++
	q.events, q.byJob[e.Job] = append(q.events, &kept), own
	q.undelivered++
}

// hasRoom leaves room beyond the limit for one finished and one failed run of each job. So an
// observer that stores Last or Checkpoint is called after every job's latest run.
func (q *eventQueue) hasRoom(kind EventKind, own queuedEvents) bool {
	q.mostJobs = max(q.mostJobs, int(q.jobs.Load()))
	if (kind == RunFinished || kind == RunFailed) && own.kinds[kind] == 0 {
		return len(q.events) < eventQueueLimit+2*q.mostJobs
	}
	return len(q.events) < eventQueueLimit
}

// Waiting reports whether there is an event to deliver.
func (q *eventQueue) Waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.events) > 0
}

// Take removes the oldest event.
func (q *eventQueue) Take() (*Event, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.events) == 0 {
		q.events, q.byJob, q.mostJobs = nil, nil, 0
		return nil, false
	}
	e := q.events[0]
	q.events[0], q.events = nil, q.events[1:]
	own := q.byJob[e.Job]
	if own.kinds[e.Kind]--; own.latest == e {
		own.latest = nil
	}
	if own == (queuedEvents{}) {
		delete(q.byJob, e.Job)
	} else {
		q.byJob[e.Job] = own
	}
	return e, true
}

// Run delivers an event, however the observer ends.
func (q *eventQueue) Run(e *Event, _ bool) (next *Event, ok bool) {
	defer q.delivered()
	didReturn := false
	defer func() {
		if !didReturn {
			q.engine.ReportPanic(q.engine.Recovered(recover()), slog.String("in", "the observer"))
		}
	}()
	q.observe(*e)
	didReturn = true
	return nil, false
}

func (q *eventQueue) delivered() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.undelivered--; q.closed {
		q.engine.Release()
	}
}

func (q *eventQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for range q.undelivered {
		q.engine.Hold()
	}
}
