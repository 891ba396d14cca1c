package durable

import (
	"database/sql"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
)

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

// List has one query for the jobs with a next time, and one for the others.
func TestAJobThatChangesBetweenTheQueriesOfListIsListedOnce(t *testing.T) {
	f := onPostgres(t)
	r, other := f.open(nil), f.open(nil)
	r.put(job("gets paused", every(time.Hour)), job("gets resumed", every(time.Hour)))
	must(t, r.Pause(t.Context(), "gets resumed"))
	changed := false
	r.link.watch(func(s statement) error {
		if strings.Contains(s.query, "next_at IS NULL") {
			changed = true
			must(t, errors.Join(other.Pause(t.Context(), "gets paused"), other.Resume(t.Context(), "gets resumed")))
		}
		return s.run()
	})
	page, _, err := r.List(t.Context(), "", 10)
	if err != nil || !changed || len(page) != 2 || page[0].Name == page[1].Name {
		t.Errorf("List gives %+v and error %v; the jobs were changed: %v", page, err, changed)
	}
}

func TestOpenFindsTablesThatAnotherReplicaMigratesWhileItReads(t *testing.T) {
	f := onPostgres(t)
	f.loadGolden("v1-released")
	r, migrated := f.newReplica(), false
	r.link.watch(func(s statement) error {
		if strings.HasPrefix(s.query, "SELECT version FROM") && !migrated {
			migrated = true
			f.open(nil)
		}
		return s.run()
	})
	r.start(nil).get("paused")
	if !migrated {
		t.Error("Open did not read the version")
	}
}

func TestAReplicaThatFreezesWithinAClaimLosesItsLocks(t *testing.T) {
	f := onPostgres(t)
	f.open(nil).put(job("j", now()))
	runs, r := f.recorder(), f.newReplica()
	frozen, thawed := make(chan struct{}), make(chan struct{})
	freeze := sync.OnceFunc(func() {
		close(frozen)
		<-thawed
	})
	r.link.watch(func(s statement) error {
		if strings.HasPrefix(s.query, "UPDATE") { // it has locked the row, and is about to write its claim
			freeze()
		}
		return s.run()
	})
	r.start(runs.handle, durable.WithLease(shortLease))
	receive(t, frozen)
	func() {
		defer close(thawed)
		other := f.open(runs.handle)
		other.await("j", finished)
		other.shutdown()
	}()
	r.flush()
	runs.expect("j", 1)
	runs.expectNone()
}
