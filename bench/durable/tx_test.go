package durable

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// begin starts a transaction of the application's.
func (f *fixture) begin(level sql.IsolationLevel) *sql.Tx {
	f.Helper()
	tx, err := f.admin.BeginTx(f.Context(), &sql.TxOptions{Isolation: level})
	must(f.T, err)
	f.Cleanup(func() { _ = tx.Rollback() }) // it may have ended
	return tx
}

func (f *fixture) execIn(tx *sql.Tx, query string) {
	f.Helper()
	_, err := tx.Exec(query)
	must(f.T, err)
}

func (f *fixture) count(query string) (n int) {
	f.Helper()
	must(f.T, f.admin.QueryRow(query).Scan(&n))
	return n
}

func (r *replica) wantAbsent(name string) {
	r.f.Helper()
	_, err := r.Get(r.f.Context(), name)
	wantIs(r.f.T, err, durable.ErrNotFound)
}

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("error %v, want %q", err, target)
	}
}

func TestAJobIsStoredOrDeletedOnlyIfItsTransactionCommits(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.exec("CREATE TABLE orders (id integer)")
		runs := f.recorder()
		f.open(runs.handle)
		shop := f.open(nil)
		levels := []sql.IsolationLevel{sql.LevelDefault, sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}
		for i, level := range levels {
			charge, reminder := fmt.Sprint("charge ", level), fmt.Sprint("reminder ", level)
			shop.put(job(reminder, at(time.Hour)))
			order := func() *sql.Tx {
				tx := f.begin(level)
				f.execIn(tx, "INSERT INTO orders VALUES (1)")
				must(f.T, shop.PutTx(f.Context(), tx, job(charge, now())))
				for _, want := range []bool{true, false} {
					found, err := shop.DeleteTx(f.Context(), tx, reminder)
					if found != want || err != nil {
						f.Errorf("%v: DeleteTx = %v, %v; want %v", level, found, err, want)
					}
				}
				return tx
			}
			must(f.T, order().Rollback())
			shop.wantAbsent(charge)
			shop.get(reminder)

			must(f.T, order().Commit())
			runs.expect(charge, 1)
			shop.wantAbsent(reminder)
			if orders := f.count("SELECT count(*) FROM orders"); orders != i+1 {
				f.Errorf("%v: %d orders, want %d", level, orders, i+1)
			}
		}
		runs.expectNone()
	})
}

func TestPutTxFollowsSavepointsAndLeavesATransactionUsableAfterAnError(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.open(nil)
		tx := f.begin(sql.LevelDefault)
		must(f.T, r.PutTx(f.Context(), tx, job("kept", at(time.Hour))))
		f.execIn(tx, "SAVEPOINT mine")
		must(f.T, r.PutTx(f.Context(), tx, job("undone", now())))
		_, err := r.DeleteTx(f.Context(), tx, "kept")
		must(f.T, err)
		f.execIn(tx, "ROLLBACK TO mine")

		var refused []durable.Job
		for i := range 1100 { // the first statement has been sent when the last job is refused
			refused = append(refused, job(fmt.Sprint("good", i), now()))
		}
		over := trigger.Must(trigger.Cron("* * * * *", trigger.End(time.Now().Add(-time.Hour))))
		wantIs(f.T, r.PutTx(f.Context(), tx, append(refused, job("over", over))...), loop.ErrFinished)
		must(f.T, r.PutTx(f.Context(), tx, job("later", at(time.Hour))))
		must(f.T, tx.Commit())
		r.wantFound(durable.Filter{}, "kept", "later")

		wantIs(f.T, r.PutTx(f.Context(), tx, job("too late", now())), sql.ErrTxDone)
		wantError(f.T, r.PutTx(f.Context(), nil, job("j", now())), "durable: PutTx", "nil *sql.Tx")
	})
}

func TestPutTxLeavesTheTransactionsSettings(t *testing.T) {
	f := onPostgres(t)
	r := f.open(nil)
	tx := f.begin(sql.LevelRepeatableRead)
	f.execIn(tx, "SET LOCAL enable_bitmapscan = off; SET LOCAL synchronous_commit = local; SET LOCAL plan_cache_mode = force_generic_plan")
	settings := func() (all string) {
		must(t, tx.QueryRow("SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings").Scan(&all))
		return all
	}
	before := settings()
	must(t, r.PutTx(t.Context(), tx, job("j", now())))
	_, err := r.DeleteTx(t.Context(), tx, "j")
	must(t, err)
	if after := settings(); after != before {
		t.Errorf("the settings were\n%s\nand are\n%s", before, after)
	}
}

func TestPutTxOnAStaleSnapshotFailsAsAnyWriteWould(t *testing.T) {
	f := onPostgres(t)
	r := f.open(nil)
	tx := f.begin(sql.LevelRepeatableRead)
	f.execIn(tx, "SELECT 1")
	r.put(job("j", at(time.Hour)))
	wantError(t, r.PutTx(t.Context(), tx, job("j", now())), "could not serialize")
}

// With -long, the transaction is open for a real minute.
func TestAJobOfALongTransactionRunsAfterLaterOnes(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle)
		r.put(job("replaced", at(time.Hour)), job("deleted", at(time.Hour)))
		tx := f.begin(sql.LevelDefault)
		must(f.T, r.PutTx(f.Context(), tx, job("early", now()), job("replaced", now())))
		_, err := r.DeleteTx(f.Context(), tx, "deleted")
		must(f.T, err)
		r.skew.Store(int64(sized(time.Minute, 0)))
		time.Sleep(sized(200*time.Millisecond, time.Minute))
		if f.Driver != sqlite { // which has one writer at a time
			// The replica passes over this row, and so beyond the time of the uncommitted ones.
			r.put(job("unreadable", at(time.Hour)))
			f.exec(`UPDATE tickloop_jobs SET schedule = '{', wake_at = $1 WHERE name = 'unreadable'`, time.Now().UnixMicro())
			r.put(job("later", now()))
			runs.expect("later", 1)
			r.awaitLog("job=unreadable")
		}
		runs.expectNone()
		must(f.T, tx.Commit())
		runs.expectAll("early", "replaced")
	})
}

func TestCallsThatWaitForAnOpenTransactionHoldUpNoOthers(t *testing.T) {
	f := onPostgres(t)
	runs := f.recorder()
	r := f.open(runs.handle)
	tx := f.begin(sql.LevelDefault)
	must(t, r.PutTx(t.Context(), tx, job("contested", at(time.Hour))))
	var waiting sync.WaitGroup
	for range 3 {
		waiting.Go(func() {
			if err := r.Put(t.Context(), job("contested", now())); err != nil {
				t.Error(err)
			}
		})
	}
	time.Sleep(100 * time.Millisecond)
	put := make(chan error, 1)
	go func() { put <- r.Put(t.Context(), job("other", now())) }()
	must(t, receive(t, put))
	runs.expect("other", 1)
	must(t, tx.Commit())
	waiting.Wait()
	runs.expect("contested", 1)
	r.flush()
	runs.expectNone()
}
