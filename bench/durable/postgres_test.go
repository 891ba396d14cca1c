package durable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/tickloop/tickloop/loop/durable"
)

func TestNoStatementScansThePostgresTable(t *testing.T) {
	const stored = 10_000
	f := onPostgres(t)
	r := f.open(f.recorder().handle)
	r.put(job("daily", every(24*time.Hour)))
	f.exec("ALTER TABLE tickloop_jobs SET (autovacuum_enabled = off); ANALYZE tickloop_jobs")
	for range 7 { // enough for the server to cache its plans for a tiny table
		r.useEveryStatement()
	}
	// The lock keeps polls from reading through rows that are not yet committed.
	f.exec(fmt.Sprintf(`LOCK TABLE tickloop_jobs;
		INSERT INTO tickloop_jobs SELECT generate_series(1, %d), handler, next_at, wake_at, state, policy, schedule, payload
		FROM tickloop_jobs`, stored))
	r.put(durable.Job{Name: "foreign", Handler: "other", Trigger: now()})
	r.useEveryStatement()
	r.awaitLog("handler=other")
	r.shutdown()
	r.db.Close() // a connection reports its counts as it ends
	var read, deleted int
	f.eventually("the server's statistics", func() bool {
		must(t, f.admin.QueryRow(`SELECT n_tup_del, seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid)
			FROM pg_stat_user_tables t WHERE relid = 'tickloop_jobs'::regclass`).Scan(&deleted, &read))
		return deleted == 8
	})
	if read == 0 || read > stored/2 {
		t.Errorf("%d rows and index entries were read, with %d jobs stored", read, stored)
	}
}

func TestALockedRowHoldsUpNoOther(t *testing.T) {
	f := onPostgres(t)
	f.open(nil).put(job("a running", now()), job("b due", now()))
	lock := func(name string) *sql.Tx {
		tx, err := f.admin.Begin()
		must(t, err)
		t.Cleanup(func() { _ = tx.Rollback() })
		_, err = tx.Exec("SELECT FROM tickloop_jobs WHERE name = $1 FOR UPDATE", name)
		must(t, err)
		return tx
	}
	due := lock("b due")
	runs := f.blocker()
	r := f.open(runs.handle)
	first := runs.expect("a running", 1)
	running := lock("a running")
	first.result <- nil
	r.flush()
	runs.expectNone()
	must(t, errors.Join(due.Rollback(), running.Rollback()))
	runs.expect("b due", 1)
	if last := r.await("a running", finished).Last; last.Result != durable.Succeeded {
		t.Errorf("last outcome %+v", last)
	}
}

// freezer blocks a replica as it is about to write its first claim, with the row locked.
type freezer struct {
	once           sync.Once
	frozen, thawed chan struct{}
}

func (z *freezer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if strings.HasPrefix(query.SQL, "UPDATE") {
		z.once.Do(func() {
			close(z.frozen)
			<-z.thawed
		})
	}
	return ctx
}

func (*freezer) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

func TestAReplicaThatFreezesWithinAClaimLosesItsLocks(t *testing.T) {
	f := onPostgres(t)
	f.open(nil).put(job("j", now()))
	z := &freezer{frozen: make(chan struct{}), thawed: make(chan struct{})}
	config, err := pgx.ParseConfig(f.Source)
	must(t, err)
	config.Tracer = z
	runs, frozen := f.recorder(), f.newReplica()
	frozen.db = stdlib.OpenDB(*config)
	t.Cleanup(func() { frozen.db.Close() })
	frozen.start(runs.handle, durable.WithLease(shortLease))
	receive(t, z.frozen)
	func() {
		defer close(z.thawed)
		f.open(runs.handle).await("j", finished)
	}()
	runs.expect("j", 1)
	runs.expectNone()
}
