package durable

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// HandlerStatus is how one handler's jobs stand, across all replicas.
type HandlerStatus struct {
	Handler string
	// Due counts the jobs that wait for a replica to take them. The other counts are of the jobs
	// that have the [State] of that name. Each count stops at 100,000.
	Due, Running, Retrying, Failing, Stuck int
	// OldestDue is how long the first of the due jobs has waited.
	OldestDue time.Duration
	// Limit is that of [Scheduler.LimitHandler], or -1 if there is none.
	Limit int
	// ReplicaLimit is that of [WithHandlerLimit] on this replica, or 0 if it lacks the handler.
	ReplicaLimit int
}

const maxCount = 100_000

// Handlers returns the counts of each handler that a job, a limit or this replica has, in the
// order of their names. It reads only the index entries that it counts, so it can serve every
// scrape however many jobs are stored.
func (s *Scheduler) Handlers(ctx context.Context) (handlers []HandlerStatus, err error) {
	defer explain("Handlers", &err)
	err = s.call(ctx, sqldb.Read, func(t *tx) (err error) {
		handlers, err = t.countByHandler(s.replica.limits)
		return err
	})
	if err != nil {
		return nil, err
	}
	return handlers, nil
}

func (t *tx) countByHandler(replicaLimits map[string]int) (handlers []HandlerStatus, err error) {
	names, err := sqldb.Column[string](t.Tx, t.sql.handlers)
	if err != nil {
		return nil, err
	}
	limits, err := t.handlerLimits()
	if err != nil {
		return nil, err
	}
	stuckJobs, err := t.stuckJobs()
	if err != nil {
		return nil, err
	}
	stuck := map[string]int{}
	for _, handler := range stuckJobs {
		stuck[handler]++
	}
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(limits)), maps.Keys(replicaLimits))
	slices.Sort(names)
	err = t.Each(func(rows *sql.Rows) error {
		h := HandlerStatus{Limit: -1}
		var oldest sql.NullInt64
		if err := rows.Scan(&h.Handler, &h.Due, &h.Running, &h.Retrying, &h.Failing, &oldest); err != nil {
			return err
		}
		h.Stuck, h.ReplicaLimit = min(stuck[h.Handler], maxCount), replicaLimits[h.Handler]
		if oldest.Valid {
			h.OldestDue = t.Now.Sub(time.UnixMicro(oldest.Int64))
		}
		if limit, limited := limits[h.Handler]; limited {
			h.Limit = limit
		}
		handlers = append(handlers, h)
		return nil
	}, t.sql.counts, jsonList(slices.Compact(names)), t.Now.UnixMicro(), maxCount)
	return handlers, err
}

// Attempts returns how many attempts this replica has recorded since [Open], by handler and then
// by result. It asks no database.
func (s *Scheduler) Attempts() []AttemptCount { return s.replica.db.observer.attempts() }
