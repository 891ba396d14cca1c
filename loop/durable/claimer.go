package durable

import (
	"database/sql"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// claimer finds the jobs that are due, and leases them. Between claims it does the chores.
type claimer struct {
	*replica
	queues    []*queue
	clock     sqldb.Clock // the latest reading
	claimRows int         // the most that the next claim takes

	rewindAt, choresAt, surveyAt time.Time
	reported                     map[warning]bool
}

// warning is one that is logged once.
type warning struct{ message, subject string }

const (
	choreInterval  = time.Second
	surveyInterval = 10 * time.Second
	maxReported    = 10_000
)

func newClaimer(p *replica) *claimer {
	w := &claimer{replica: p, claimRows: batchRows, reported: map[warning]bool{}}
	for handler := range p.handlers {
		w.queues = append(w.queues, newQueue(handler))
	}
	return w
}

func (w *claimer) finished(error) bool { return w.stopping.Load() || w.isCutOff() || isClosing(w.loop) }

func (w *claimer) step() (wait time.Duration, err error) {
	if w.finished(nil) {
		return 0, nil
	}
	w.reconsider()
	if !time.Now().Before(w.choresAt) {
		if err := w.doChores(); err != nil {
			return 0, err
		}
	}
	wait = time.Until(w.choresAt)
	if len(w.queues) == 0 {
		return wait, nil
	}
	wait = min(wait, w.db.poll)
	room := min(w.db.concurrency-w.held.count(), w.claimRows)
	open := slices.DeleteFunc(slices.Clone(w.queues), func(q *queue) bool { return w.held.room(q.handler()) == 0 })
	if room <= 0 || len(open) == 0 {
		return wait, nil
	}
	if err := w.look(); err != nil {
		return 0, err
	}
	var due []*queue
	for _, q := range open {
		left := w.untilDue(q)
		if left <= 0 {
			due = append(due, q)
		}
		wait = min(wait, left)
	}
	if len(due) == 0 {
		return wait, nil
	}
	slices.SortFunc(due, func(a, b *queue) int { return a.first.Compare(b.first) })
	return 0, w.claim(due, room)
}

// reconsider rewinds the queues when it is time to, and ends the waits that a recorded run may have made needless.
func (w *claimer) reconsider() {
	rescan, freed := w.rescan.Swap(false), w.freed.Swap(false)
	rewind := rescan || !time.Now().Before(w.rewindAt)
	if rewind {
		w.rewindAt = time.Now().Add(rewindAfter)
	}
	for _, q := range w.queues {
		if rewind {
			q.rewind()
		}
		if q.limited && (rescan || freed) {
			q.notBefore = time.Time{}
		}
	}
}

// look reads when each queue is next due.
func (w *claimer) look() error {
	cursors, idle := make([]position, len(w.queues)), true
	for i, q := range w.queues {
		cursors[i], idle = q.cursor, idle && q.atHead()
	}
	mode, query, args := sqldb.Read, w.db.sql.look, []any{jsonList(cursors)}
	if idle {
		// A Peek is cheaper, but takes no arguments. An idle replica's cursors never change, so it
		// can write them into the query, and a driver still has only one statement to prepare.
		parameter := strings.LastIndexAny(query, "$?") // the last, as a schema's name may have these too
		query = query[:parameter] + w.db.Literal(jsonList(cursors)) + query[parameter+len("$1"):]
		mode, args = sqldb.Peek, nil
	}
	return w.db.background(sqldb.Dispatch, mode, func(t *tx) error {
		firsts, err := sqldb.Column[sql.NullInt64](t.Tx, query, args...)
		for i, first := range firsts {
			w.queues[i].first = time.Time{}
			if first.Valid {
				w.queues[i].first = time.UnixMicro(first.Int64)
			}
		}
		return err
	})
}

// untilDue returns the time left before a queue's next claim, erring late.
func (w *claimer) untilDue(q *queue) time.Duration {
	left := forever
	if !q.first.IsZero() {
		left = q.first.Sub(w.clock.AtLeast(time.Now()))
	}
	if left > 0 {
		q.cursor = q.passed // a backlog may have ended just at the cursor
	}
	return max(left, time.Until(q.notBefore))
}

// claim leases and starts up to room due jobs.
func (w *claimer) claim(due []*queue, room int) error {
	var c *claim
	err := w.db.background(sqldb.Dispatch, sqldb.Write, func(t *tx) error {
		c = newClaim(t, w.replica)
		return c.take(due, room)
	})
	if err != nil {
		// It may have timed out on large payloads, and at this size would do so for ever.
		w.claimRows = max(room/4, 1)
		return err
	}
	w.clock, w.claimRows = c.Clock, min(2*w.claimRows, batchRows)
	for _, r := range c.runs {
		r.watchLease(w.safeUntil(c.Clock))
	}
	w.held.add(c.runs)
	w.renewer.send()
	for _, v := range c.visits {
		if v.passed != v.queue.passed {
			w.rewindAt = time.Now().Add(rewindAfter) // or a long stretch of such rows would never be left behind
		}
		v.apply(w.db.poll)
	}
	for name, err := range c.unreadable {
		w.warnOnce("tickloop: this replica cannot read a job, and leaves it to the others", slog.String("job", name), slog.Any("error", err))
	}
	return nil
}

// doChores removes expired one-offs and mends jobs after a wrong clock, whatever their handlers.
// It also reads the database's clock, and now and then looks for handlers that this replica lacks.
func (w *claimer) doChores() error {
	lane, survey := sqldb.Dispatch, !time.Now().Before(w.surveyAt)
	if len(w.queues) == 0 {
		lane = sqldb.Callers // it has no use for a reserved connection
	}
	var todo chores
	var handlers []string
	err := w.db.background(lane, sqldb.Read, func(t *tx) (err error) {
		w.clock = t.Clock
		todo, err = t.findChores()
		if err == nil && survey {
			handlers, err = sqldb.Column[string](t.Tx, t.sql.handlers)
		}
		return err
	})
	if err != nil {
		return err
	}
	if survey {
		w.surveyAt = time.Now().Add(surveyInterval)
	}
	for _, name := range handlers {
		if w.handlers[name] == nil && len(w.handlers) > 0 {
			w.warnOnce("tickloop: this replica lacks a handler, and leaves its jobs to the others", slog.String("handler", name))
		}
	}
	// A chore that fails must not keep jobs from being claimed, so it waits its interval either way.
	w.choresAt = time.Now().Add(max(w.db.poll, choreInterval))
	if todo == (chores{}) {
		return nil
	}
	var more bool
	err = w.db.background(lane, sqldb.Write, func(t *tx) (err error) {
		more, err = t.doChores(todo)
		return err
	})
	if err == nil && more {
		w.choresAt = time.Now()
	}
	if todo.ahead {
		w.rescan.Store(true)
	}
	return err
}

func (w *claimer) warnOnce(message string, subject slog.Attr, details ...any) {
	key := warning{message, subject.Value.String()}
	if !w.reported[key] && len(w.reported) < maxReported {
		w.reported[key] = true
		w.log.With(subject).Warn(message, details...)
	}
}
