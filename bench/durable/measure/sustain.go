package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
)

const (
	// backlog is how many due jobs the producer tries to keep ahead of the worker.
	backlog = 20_000
	// retention bounds the table: a finished job is removed after this time.
	retention = 10 * time.Second
)

// sustain adds one-offs as fast as a worker runs them. So its rate, unlike a burst's, also pays
// for storing and removing each job.
func (q *durableQueue) sustain(ctx context.Context, length, interval time.Duration) error {
	var ran atomic.Int64
	q.options = []durable.Option{durable.WithRetention(retention)}
	stop, err := q.work(ctx, true, func(int) { ran.Add(1) })
	if err != nil {
		return err
	}
	fmt.Printf("%8s %8s %8s %10s %10s\n", "time", "runs/s", "MB", "rows", "dead rows")
	start := time.Now()
	added, ranBefore, before := 0, int64(0), start
	for next := interval; next <= length && err == nil; {
		switch now := time.Now(); {
		case now.Sub(start) >= next:
			ranNow := ran.Load()
			err = q.printLine(ctx, next, float64(ranNow-ranBefore)/now.Sub(before).Seconds())
			ranBefore, before = ranNow, now
			next += interval
		case int64(added)-ran.Load() < backlog:
			err = q.add(ctx, added, slices.Repeat([]time.Time{now}, perPut))
			added += perPut
		default:
			time.Sleep(5 * time.Millisecond)
		}
	}
	return errors.Join(err, stop(ctx))
}

// printLine adds the size of the database, and PostgreSQL's estimates of the rows in the table of jobs.
func (q *durableQueue) printLine(ctx context.Context, at time.Duration, rate float64) error {
	query := `SELECT pg_database_size(current_database()), n_live_tup, n_dead_tup FROM pg_stat_user_tables WHERE relname = 'tickloop_jobs'`
	if q.onSQLite {
		query = `SELECT page_count * page_size, (SELECT count(*) FROM tickloop_jobs), 0 FROM pragma_page_count, pragma_page_size`
	}
	var size, rows, dead int64
	if err := q.db.QueryRowContext(ctx, query).Scan(&size, &rows, &dead); err != nil {
		return err
	}
	_, err := fmt.Printf("%8v %8.0f %8d %10d %10d\n", at, rate, size/1e6, rows, dead)
	return err
}
