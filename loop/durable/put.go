package durable

import (
	"context"
	"database/sql"
	"errors"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// Put adds jobs, or replaces those of the same names. It stores all or none, before it returns.
//
// A job whose trigger is the same as the stored one, by [trigger.Same], keeps its next time and
// what it has missed, and stays finished if it is. So every replica may put the same jobs at every
// start. Any other trigger is followed from now, and is refused with [loop.ErrFinished] if it has
// no time left, except that an At in the past runs at once. An overdue occurrence that the new
// trigger has too still runs. A pause stays. So does a run that is under way, but its result cannot
// end the new schedule. A one-off that gets another time loses the retry that it waits for.
//
// Another payload or handler is new work, which either runs or is refused:
//   - An At(time.Time{}) runs once more, and so does the schedule of a job that ErrStop had ended.
//   - An At(t) that has finished is refused with [loop.ErrFinished], and one that is running with [loop.ErrBusy].
//
// A finished one-off does not run again after its retention either. The latest million that were
// removed are remembered by name. A new At(t) that is no later than one of those before them is
// recorded as [Missed], with a warning.
func (s *Scheduler) Put(ctx context.Context, jobs ...Job) (err error) {
	defer explain("Put", &err)
	wanted, err := prepare(jobs)
	if err != nil {
		return err
	}
	var repaired bool
	err = s.call(ctx, sqldb.Write, func(t *tx) (err error) {
		repaired, err = t.put(wanted)
		return err
	})
	if repaired {
		s.replica.rescan.Store(true)
	}
	s.replica.claimer.send()
	return err
}

// PutTx is [Scheduler.Put] within the caller's transaction, on the Scheduler's database. The jobs
// are stored if and only if tx commits, and then start on time with no further call.
//
// It works at every isolation level, and leaves the transaction's settings as they were. After an
// error it has changed nothing, and tx can go on, unless the database says otherwise, as after a
// serialization failure.
//
// Until tx ends, it holds the lock of each stored job that it replaces, and on SQLite the
// database's only write lock. A run whose job is locked cannot renew its lease, so end such a
// transaction within half of the lease. A job that it leaves as it was goes on running on
// PostgreSQL, and only calls that would change or delete it wait for tx.
func (s *Scheduler) PutTx(ctx context.Context, tx *sql.Tx, jobs ...Job) (err error) {
	defer explain("PutTx", &err)
	wanted, err := prepare(jobs)
	if err != nil {
		return err
	}
	return s.within(ctx, tx, putting(wanted))
}

func putting(wanted []wantedJob) func(*tx) error {
	return func(t *tx) error {
		_, err := t.put(wanted)
		return err
	}
}

// Delete removes a job and its history, and reports whether there was one. A run that is under way
// is left to finish, and a new job of the same name waits for it. Delete also forgets that a
// one-off of that name has run.
func (s *Scheduler) Delete(ctx context.Context, name string) (found bool, err error) {
	defer explain("Delete", &err)
	err = s.call(ctx, sqldb.Write, deleting(name, &found))
	return found && err == nil, err
}

// DeleteTx is [Scheduler.Delete] within the caller's transaction, as [Scheduler.PutTx] is for Put.
func (s *Scheduler) DeleteTx(ctx context.Context, tx *sql.Tx, name string) (found bool, err error) {
	defer explain("DeleteTx", &err)
	err = s.within(ctx, tx, deleting(name, &found))
	return found && err == nil, err
}

func deleting(name string, found *bool) func(*tx) error {
	return func(t *tx) (err error) {
		*found, err = t.delete(name)
		if err != nil {
			return aboutJob(name, err)
		}
		return nil
	}
}

func (t *tx) delete(name string) (found bool, err error) {
	if checkName("name", name) != nil {
		return false, nil
	}
	r, err := t.find(t.sql.lock, name)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return false, err
	}
	if err := t.Exec(t.sql.deleteRemoved, name); err != nil || r == nil {
		return false, err
	}
	e := t.edit(r)
	e.expireLease()
	e.machine.Delete()
	r.progress, r.history = progress{State: r.State, Lease: r.Lease, Deleted: true}, noHistory
	if r.Lease != nil {
		r.Lease.Orphaned = true
	}
	changes := t.updating()
	changes.save(r)
	return true, changes.flush()
}
