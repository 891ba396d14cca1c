package durable

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func TestABusySQLiteFileIsWaitedFor(t *testing.T) {
	f := onSQLite(t)
	runs := f.recorder()
	r := f.open(runs.handle)
	// A writer keeps a transaction from beginning, and a reader keeps it from committing.
	for _, lock := range []string{"BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM tickloop_meta"} {
		conn, err := f.admin.Conn(t.Context())
		must(t, err)
		_, err = conn.ExecContext(t.Context(), lock)
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		err = r.Put(ctx, job("given up", now()))
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: Put: %v, want the deadline", lock, err)
		}
		put := make(chan error, 1)
		go func() { put <- r.Put(t.Context(), job(lock, now())) }()
		time.Sleep(100 * time.Millisecond)
		if len(put) > 0 {
			t.Fatalf("%s: Put did not wait: %v", lock, <-put)
		}
		_, err = conn.ExecContext(t.Context(), "ROLLBACK")
		must(t, errors.Join(err, conn.Close(), receive(t, put)))
		runs.expect(lock, 1)
	}
}

func TestAJobsNameIsNotTakenForABusyFile(t *testing.T) {
	r := onSQLite(t).open(nil)
	over := trigger.Must(trigger.Cron("* * * * *", trigger.End(time.Now().Add(-time.Hour))))
	put := make(chan error, 1)
	go func() { put <- r.Put(t.Context(), job("alert: database is locked", over)) }()
	if err := receive(t, put); !errors.Is(err, loop.ErrFinished) {
		t.Errorf("Put: %v, want ErrFinished", err)
	}
}

// In fake time and memory, a stored job and one of the loop's get the same policies and the same
// handler, and must run at the same instants. Both stop for a while, as in a restart.
func TestStoredJobsRunWhenTheLoopsOwnWould(t *testing.T) {
	needSQLite(t)
	t.Parallel()
	for seed := range uint64(16) {
		synctest.Test(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			j := job("j", every(time.Minute))
			j.CatchUp = 1 + rng.IntN(2)*rng.IntN(6)
			opts := []loop.JobOption{loop.CatchUp(j.CatchUp)}
			if rng.IntN(2) == 0 {
				j.Grace = time.Duration(1+rng.IntN(300)) * time.Second
				opts = append(opts, loop.Grace(j.Grace))
			}
			if rng.IntN(2) == 0 {
				j.Timeout = 70 * time.Second
				opts = append(opts, loop.Timeout(j.Timeout))
			}
			start := time.Now()
			var mu sync.Mutex
			var logs [2][]string
			work := func(ctx context.Context, side int, scheduled time.Time) error {
				minute := scheduled.Sub(start) / time.Minute
				mu.Lock()
				logs[side] = append(logs[side], fmt.Sprint(int(minute), "@", time.Since(start)))
				mu.Unlock()
				lengths := []time.Duration{time.Second, 7 * time.Second, 101 * time.Second, 193 * time.Second}
				if minute > 8 && minute < 20 {
					lengths = lengths[:1] // so that nothing is running when both stop
				}
				select {
				case <-time.After(lengths[rand.New(rand.NewPCG(seed, uint64(minute))).IntN(len(lengths))] + time.Millisecond):
				case <-ctx.Done():
				}
				return nil
			}
			f := &fixture{T: t, database: database{sqlite, ":memory:"}}
			r := f.newReplica()
			r.db.SetMaxOpenConns(1)
			var since time.Time
			for _, up := range []time.Duration{15*time.Minute + 30*time.Second, 20 * time.Minute} {
				r.start(func(ctx context.Context, run durable.Run) error { return work(ctx, 0, run.Scheduled) },
					durable.WithPollInterval(time.Hour), durable.WithLease(5*time.Minute), durable.WithLogger(slog.New(slog.DiscardHandler)))
				r.put(j)
				own, err := r.loop.Schedule(j.Trigger, func(ctx context.Context) error { return work(ctx, 1, loop.ScheduledTime(ctx)) },
					append(opts, loop.Since(since))...)
				must(t, err)
				time.Sleep(up)
				since = own.Last()
				own.Cancel()
				must(t, r.Shutdown(t.Context()))
				time.Sleep(time.Duration(rng.IntN(600))*time.Second + time.Second/2)
			}
			if !slices.Equal(logs[0], logs[1]) || len(logs[0]) < 10 {
				t.Errorf("seed %d, CatchUp %d, Grace %v, Timeout %v:\nstored %v\nown    %v", seed, j.CatchUp, j.Grace, j.Timeout, logs[0], logs[1])
			}
		})
	}
}

func TestCallsThatWaitForSQLitesWriteLockHeedTheirContextsAndHoldUpNoRead(t *testing.T) {
	f := onSQLite(t)
	const busyTimeout = 2 * patience
	f.Source += fmt.Sprintf("?_pragma=busy_timeout(%d)&_pragma=journal_mode(WAL)&_txlock=immediate", busyTimeout.Milliseconds())
	r := f.newReplica()
	r.db.SetMaxIdleConns(10)
	r.start(nil)
	tx, err := r.db.Begin()
	must(t, err)
	t.Cleanup(func() { _ = tx.Rollback() }) // it may have ended

	ctx, cancel := context.WithCancel(t.Context())
	puts := make(chan error, 2)
	for _, j := range numberedJobs(cap(puts)) {
		go func() { puts <- r.Put(ctx, j) }()
	}
	time.Sleep(100 * time.Millisecond)
	read, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	_, err = r.Get(read, "absent")
	wantIs(t, err, durable.ErrNotFound)
	cancel()
	for range cap(puts) {
		wantIs(t, receive(t, puts), context.Canceled)
	}
	must(t, tx.Rollback())

	r.shutdown()
	for range r.db.Stats().OpenConnections {
		conn, err := r.db.Conn(t.Context())
		must(t, err)
		defer conn.Close()
		var millis int64
		must(t, conn.QueryRowContext(t.Context(), "PRAGMA busy_timeout").Scan(&millis))
		if millis != busyTimeout.Milliseconds() {
			t.Errorf("a connection is left with a busy timeout of %d ms", millis)
		}
	}
}
