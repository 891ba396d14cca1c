package durable

import (
	"math"
	"time"
)

// position is a place among one handler's jobs, which are in the order of wake_at and name.
type position struct {
	Handler string
	WakeAt  int64
	Name    string
}

// queue is what a replica keeps of one handler's jobs between transactions.
//
// A replica looks only at the rows after the queue's cursor. While there is a backlog, the cursor
// follows the claims, so that they do not read again through the dead index entries that they have
// left. Afterwards it goes back to the last row that this replica could not run. No row is written
// with a wake_at before its transaction's start, so nearly all new rows land after the cursor. The
// others, which were committed late, are found when the queue is rewound.
type queue struct {
	cursor, passed position
	first          time.Time // the first wake_at after the cursor; zero if there is none

	// A queue is left alone until notBefore if its due rows are locked, or its handler is at its limit across replicas.
	notBefore time.Time
	backoff   time.Duration
	limited   bool
}

// rewindAfter is how long a cursor may hide a row.
const rewindAfter = time.Second

func newQueue(handler string) *queue {
	q := &queue{cursor: position{Handler: handler}}
	q.rewind()
	return q
}

func (q *queue) handler() string { return q.cursor.Handler }

func (q *queue) rewind() {
	q.cursor = position{q.handler(), math.MinInt64, ""}
	q.passed = q.cursor
}

func (q *queue) atHead() bool { return q.cursor.WakeAt == math.MinInt64 }

// visit is what one claim did in one queue.
type visit struct {
	queue        *queue
	rows         int      // how many it saw
	last, passed position // of the last that it saw, and of the last that it passed over
	more         bool     // it may have left due rows
	limited      bool     // by LimitHandler
}

// apply moves the queue on after the claim has committed.
func (v *visit) apply(poll time.Duration) {
	q := v.queue
	q.cursor, q.passed = v.passed, v.passed
	if v.more {
		q.cursor = v.last
	}
	q.limited = v.limited
	switch {
	case v.limited:
		q.backoff = poll
	case v.rows == 0:
		q.backoff = min(max(2*q.backoff, time.Millisecond), lockedRowWait)
	default:
		q.backoff = 0
	}
	q.notBefore = time.Now().Add(q.backoff)
}
