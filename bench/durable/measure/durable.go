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

// durableQueue works with default options, unless it is given others.
type durableQueue struct {
	db       *sql.DB
	store    durable.Store
	onSQLite bool
	producer *durable.Scheduler
	options  []durable.Option // of the worker
}

// quiet keeps a replica from warning of the handlers that it lacks.
var quiet = durable.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))

func openDurable(ctx context.Context, driver, source string, stored int) (*durableQueue, error) {
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, err
	}
	q := &durableQueue{db: db, store: durable.Postgres(db), onSQLite: driver == "sqlite"}
	if q.onSQLite {
		q.store = durable.SQLite(db)
	}
	// The producer has no handlers, and stays out of the worker's way.
	q.producer, err = durable.Open(ctx, loop.Default(), q.store, nil, quiet, durable.WithPollInterval(time.Hour))
	if err != nil || stored == 0 {
		return q, err
	}
	return q, q.fill(ctx, stored)
}

// fill stores copies of a daily job. Their names lie among those of the jobs that are added later.
func (q *durableQueue) fill(ctx context.Context, n int) error {
	daily := durable.Job{Name: "daily", Handler: "count", Trigger: trigger.Must(trigger.Every(24 * time.Hour))}
	if err := q.producer.Put(ctx, daily); err != nil {
		return err
	}
	// It is quicker to build the indexes afterwards.
	step := math.MaxUint32 / int64(n)
	name := fmt.Sprintf(`lpad(to_hex(i * %d), 8, '0') || '-daily'`, step)
	indexes := `SELECT string_agg('DROP INDEX ' || indexname, ';'), string_agg(indexdef, ';') FROM pg_indexes
		WHERE tablename = 'tickloop_jobs' AND indexname LIKE '%_by_%'`
	if q.onSQLite {
		name = fmt.Sprintf(`printf('%%08x-daily', i * %d)`, step)
		indexes = `SELECT group_concat('DROP INDEX ' || name, ';'), group_concat(sql, ';') FROM sqlite_schema
			WHERE tbl_name = 'tickloop_jobs' AND type = 'index' AND name <> 'tickloop_jobs_by_name'`
	}
	tx, err := q.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	var dropIndexes, createIndexes string
	err = tx.QueryRowContext(ctx, indexes).Scan(&dropIndexes, &createIndexes)
	if err == nil {
		const columns = `handler, status, failing, next_at, wake_at, written_at, progress, history, policy, schedule, payload`
		_, err = tx.ExecContext(ctx, fmt.Sprintf(`%s;
			WITH RECURSIVE copies(i) AS (SELECT CAST(1 AS bigint) UNION ALL SELECT i + 1 FROM copies WHERE i + 1 < %d)
			INSERT INTO tickloop_jobs (name, `+columns+`) SELECT %s, `+columns+` FROM tickloop_jobs, copies WHERE name = 'daily';
			%s`, dropIndexes, n, name, createIndexes))
	}
	return errors.Join(err, tx.Commit())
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
	}, q.options...)
	if err != nil {
		return nil, err
	}
	return s.Shutdown, nil
}

func (q *durableQueue) succeeded(ctx context.Context) (n int, err error) {
	err = q.db.QueryRowContext(ctx, `SELECT count(*) FROM tickloop_jobs WHERE status = 'done' AND history LIKE '%"succeeded"%'`).Scan(&n)
	return n, err
}

func (q *durableQueue) close(ctx context.Context) error {
	return errors.Join(q.producer.Shutdown(ctx), q.db.Close())
}
