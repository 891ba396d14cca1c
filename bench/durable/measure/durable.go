package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strconv"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// durableQueue works with default options.
type durableQueue struct {
	db       *sql.DB
	store    durable.Store
	producer *durable.Scheduler
}

func openDurable(ctx context.Context, driver, source string, stored int) (queue, error) {
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, err
	}
	q := &durableQueue{db: db, store: durable.Postgres(db)}
	hexName := `lpad(to_hex(i * $2), 8, '0') || '-daily'`
	if driver == "sqlite" {
		q.store, hexName = durable.SQLite(db), `printf('%08x-daily', i * $2)`
	}
	// The producer has no handlers, which it need not warn of, and stays out of the worker's way.
	onlyErrors := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	q.producer, err = durable.Open(ctx, loop.Default(), q.store, nil, durable.WithLogger(onlyErrors), durable.WithPollInterval(time.Hour))
	if err != nil || stored == 0 {
		return q, err
	}
	// The stored jobs are copies of one that was put. Their names lie among those of the others.
	daily := durable.Job{Name: "daily", Handler: "count", Trigger: trigger.Must(trigger.Every(24 * time.Hour))}
	if err := q.producer.Put(ctx, daily); err != nil {
		return nil, err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if driver == "sqlite" { // the producer may be reading
		if _, err := conn.ExecContext(ctx, "PRAGMA busy_timeout = 5000"); err != nil {
			return nil, err
		}
	}
	_, err = conn.ExecContext(ctx, `WITH RECURSIVE copies(i) AS (SELECT CAST(1 AS bigint) UNION ALL SELECT i + 1 FROM copies WHERE i + 1 < $1)
		INSERT INTO tickloop_jobs (name, handler, next_at, wake_at, state, policy, schedule, payload)
		SELECT `+hexName+`, handler, next_at, wake_at, state, policy, schedule, payload FROM tickloop_jobs, copies WHERE name = 'daily'`,
		stored, math.MaxUint32/int64(stored))
	return q, err
}

// add scatters the names, so that the order of claims is not that of the table.
func (q *durableQueue) add(ctx context.Context, first int, times []time.Time) error {
	jobs := make([]durable.Job, len(times))
	for i, when := range times {
		number := first + i
		jobs[i] = durable.Job{
			Name: fmt.Sprintf("%08x", uint32(number)*2654435761), Handler: "count",
			Trigger: trigger.At(when), Payload: []byte(strconv.Itoa(number)),
		}
	}
	return q.producer.Put(ctx, jobs...)
}

// analyze does nothing, since durable's plans must not depend on statistics.
func (q *durableQueue) analyze(context.Context) error { return nil }

func (q *durableQueue) work(ctx context.Context, _ bool, f func(int)) (func(context.Context) error, error) {
	s, err := durable.Open(ctx, loop.Default(), q.store, map[string]durable.Handler{
		"count": func(_ context.Context, run durable.Run) error {
			number, err := strconv.Atoi(string(run.Payload))
			if err == nil {
				f(number)
			}
			return err
		},
	})
	if err != nil {
		return nil, err
	}
	return s.Shutdown, nil
}

func (q *durableQueue) succeeded(ctx context.Context) (n int, err error) {
	err = q.db.QueryRowContext(ctx, `SELECT count(*) FROM tickloop_jobs WHERE state LIKE '%"succeeded"%'`).Scan(&n)
	return n, err
}

func (q *durableQueue) close(ctx context.Context) error {
	return errors.Join(q.producer.Shutdown(ctx), q.db.Close())
}
