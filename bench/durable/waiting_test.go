package durable

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
)

// The tests in this file are of what waits for an open transaction of the application's, and what does not.

func TestPutTxStoresAJobThatAnEarlierTransactionIsChanging(t *testing.T) {
	f := onPostgres(t)
	r := f.open(nil)
	wanted := job("bill", every(time.Hour))
	other := wanted
	other.Payload = []byte("other")
	for what, change := range map[string]func(*sql.Tx) error{
		"replaced": func(tx *sql.Tx) error { return r.PutTx(t.Context(), tx, other) },
		"deleted": func(tx *sql.Tx) error {
			_, err := r.DeleteTx(t.Context(), tx, wanted.Name)
			return err
		},
	} {
		r.put(wanted)
		earlier, later := f.begin(sql.LevelDefault), f.begin(sql.LevelDefault)
		must(t, change(earlier))
		put := make(chan error, 1)
		go func() { put <- r.PutTx(t.Context(), later, wanted) }()
		time.Sleep(100 * time.Millisecond)
		must(t, earlier.Commit())
		must(t, receive(t, put))
		must(t, later.Commit())
		if got, err := r.Get(t.Context(), wanted.Name); err != nil || len(got.Payload) > 0 {
			t.Errorf("%s by the earlier transaction: the payload is %q, and the error %v", what, got.Payload, err)
		}
	}
}

func TestAJobThatPutTxLeavesAsItWasRunsAndCannotBeDeletedMeanwhile(t *testing.T) {
	f := onPostgres(t)
	runs := f.recorder()
	r := f.open(runs.handle)
	j := job("j", every(50*time.Millisecond))
	r.put(j)
	// Runs that come after the snapshot must not make PutTx fail.
	tx := f.begin(sql.LevelRepeatableRead)
	f.execIn(tx, "SELECT 1")
	awaitTwoRuns := func() {
		for since := time.Now(); runs.next().Scheduled.Before(since); {
		}
		runs.next()
	}
	awaitTwoRuns()
	must(t, r.PutTx(t.Context(), tx, j))
	awaitTwoRuns()

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := r.Delete(ctx, j.Name)
	wantIs(t, err, context.DeadlineExceeded)
	must(t, tx.Commit())
	r.get(j.Name)
}

func TestOnlyTheLeaseOfALockedRowIsTriedAgain(t *testing.T) {
	f := onPostgres(t)
	runs := f.blocker()
	r := f.open(runs.handle, durable.WithLease(6*time.Second))
	r.put(job("locked", now()), job("other", now()))
	calls := []call{runs.next(), runs.next()}
	tx := f.begin(sql.LevelDefault)
	_, err := r.DeleteTx(t.Context(), tx, "locked")
	must(t, err)
	leaseEnd := func() (micros int64) {
		must(t, f.admin.QueryRow("SELECT wake_at FROM tickloop_jobs WHERE name = 'locked'").Scan(&micros))
		return micros
	}
	before := leaseEnd()

	var tries, writes atomic.Int32
	r.link.watch(func(s statement) error {
		if strings.Contains(s.query, "SKIP LOCKED") {
			tries.Add(1)
		} else if strings.HasPrefix(s.query, "UPDATE") {
			writes.Add(1)
		}
		return s.run()
	})
	f.eventually("ten tries", func() bool { return tries.Load() >= 10 })
	if n := writes.Load(); n > 3 {
		t.Errorf("the other lease was renewed %d times", n)
	}
	must(t, tx.Rollback())
	f.eventually("the renewal", func() bool { return leaseEnd() > before })
	for _, c := range calls {
		must(t, context.Cause(c.ctx))
	}
}

// With a limit of 1 each claim is full, as in a backlog. Polls must still see the whole queue once nothing is due.
func TestAJobThatIsCommittedAfterALaterOneHasRunStartsAtTheNextPoll(t *testing.T) {
	f := onPostgres(t)
	runs := f.recorder()
	r := f.open(runs.handle, durable.WithPollInterval(10*time.Millisecond))
	must(t, r.LimitHandler(t.Context(), "h", 1))
	r.put(job("far ahead", at(time.Hour)))
	var waits []time.Duration
	for i := range 8 {
		tx := f.begin(sql.LevelDefault)
		must(t, r.PutTx(t.Context(), tx, job(fmt.Sprint("early", i), now())))
		r.put(job(fmt.Sprint("later", i), now()))
		runs.next()
		must(t, tx.Commit())
		committed := time.Now()
		waits = append(waits, runs.next().started.Sub(committed))
	}
	slices.Sort(waits)
	if waits[len(waits)/2] > 500*time.Millisecond {
		t.Errorf("the jobs waited %v, as for the rewind of their queue", waits)
	}
}

// The snapshot shows the job as PutTx wants it, so there seems to be nothing to write.
func TestPutTxDoesNotTrustASnapshotOfAJobThatHasSinceChanged(t *testing.T) {
	f := onPostgres(t)
	r := f.open(nil)
	wanted := job("j", every(time.Hour))
	for what, change := range map[string]func(){
		"replaced": func() { r.put(carrying("other", wanted)) },
		"deleted": func() {
			_, err := r.Delete(t.Context(), wanted.Name)
			must(t, err)
		},
	} {
		for _, level := range []sql.IsolationLevel{sql.LevelRepeatableRead, sql.LevelSerializable} {
			r.put(wanted)
			tx := f.begin(level)
			f.execIn(tx, "SELECT 1")
			change()
			if err := r.PutTx(t.Context(), tx, wanted); err == nil {
				t.Errorf("%s, at %v: PutTx reported no error", what, level)
			}
			must(t, tx.Rollback())
		}
	}
}
