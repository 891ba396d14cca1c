package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// riverQueue uses River's native pgx driver.
type riverQueue struct {
	pool     *pgxpool.Pool
	producer *river.Client[pgx.Tx]
	poll     time.Duration
}

type countArgs struct{ Number int }

func (countArgs) Kind() string { return "count" }

func openRiver(ctx context.Context, url string, poll time.Duration) (queue, error) {
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns=20")
	if err != nil {
		return nil, err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	producer, err := river.NewClient(riverpgxv5.New(pool), &river.Config{})
	return &riverQueue{pool, producer, poll}, err
}

func (q *riverQueue) add(ctx context.Context, first int, times []time.Time) error {
	jobs := make([]river.InsertManyParams, len(times))
	for i, when := range times {
		jobs[i].Args = countArgs{first + i}
		if when.After(time.Now()) { // any other is available at once, and need not wait for River's scheduler
			jobs[i].InsertOpts = &river.InsertOpts{ScheduledAt: when}
		}
	}
	_, err := q.producer.InsertManyFast(ctx, jobs)
	return err
}

func (q *riverQueue) analyze(ctx context.Context) error {
	_, err := q.pool.Exec(ctx, "ANALYZE river_job")
	return err
}

// work sets River up for a burst as River's own benchmark does.
func (q *riverQueue) work(ctx context.Context, burst bool, f func(int)) (func(context.Context) error, error) {
	config := &river.Config{
		Workers: river.NewWorkers(),
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
		Logger:  slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),

		FetchPollInterval: q.poll,
		FetchCooldown:     min(q.poll, river.FetchCooldownDefault),
	}
	if burst {
		config.FetchCooldown, config.FetchPollInterval = 2*time.Millisecond, 20*time.Millisecond
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, job *river.Job[countArgs]) error {
		f(job.Args.Number)
		return nil
	}))
	client, err := river.NewClient(riverpgxv5.New(q.pool), config)
	if err != nil {
		return nil, err
	}
	return client.Stop, client.Start(ctx)
}

func (q *riverQueue) succeeded(ctx context.Context) (n int, err error) {
	err = q.pool.QueryRow(ctx, `SELECT count(*) FROM river_job WHERE state = 'completed'`).Scan(&n)
	return n, err
}

func (q *riverQueue) close(context.Context) error {
	q.pool.Close()
	return nil
}
