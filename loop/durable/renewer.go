package durable

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// renewer keeps the leases of a replica's runs, and watches over those runs. Its transactions
// never wait for the connection pool, which the handlers may keep busy.
type renewer struct {
	*replica
	quit atomic.Bool

	renewAt, checkAt time.Time // zero while no run is held
	unrenewed        []*run    // their rows were locked at the last try
	markedCutOff     bool
}

const (
	// cancelCheck is how often a replica that has runs asks whether one was canceled.
	cancelCheck = 500 * time.Millisecond
	// stuckAfter is how long a handler may outlive its context before that is logged.
	stuckAfter = time.Second
)

func (w *renewer) finished(error) bool { return w.quit.Load() }

func (w *renewer) step() (wait time.Duration, err error) {
	if w.held.count() == 0 {
		w.renewAt, w.checkAt, w.unrenewed = time.Time{}, time.Time{}, nil
		return forever, nil
	}
	now := time.Now()
	if w.renewAt.IsZero() {
		w.renewAt, w.checkAt = now.Add(w.db.lease/3), now.Add(max(w.db.poll, cancelCheck))
	}
	wait = forever
	stalled, more := w.held.takeStalled()
	for _, r := range stalled {
		r.withdraw()
	}
	if more {
		wait = longestWait / 2
	}
	if w.isCutOff() {
		return forever, w.markCutOff()
	}
	if err := w.renewDue(now); err != nil {
		return 0, err
	}
	locked, err := w.confirmStarts()
	if err != nil {
		return 0, err
	}
	if locked || len(w.unrenewed) > 0 {
		wait = lockedRowWait
	}
	if w.cancelRequested.Swap(false) || !now.Before(w.checkAt) {
		if err := w.checkCanceled(); err != nil {
			return 0, err
		}
	}
	return min(wait, time.Until(w.renewAt), time.Until(w.checkAt)), nil
}

// update applies f to the rows of runs, in batches, and calls committed after each.
func (w *renewer) update(runs []*run, f func(*run, *edit), committed func(leaseUpdate)) error {
	for chunk := range slices.Chunk(runs, batchRows) {
		var u leaseUpdate
		err := w.db.background(sqldb.Renewals, sqldb.Write, func(t *tx) (err error) {
			u, err = t.updateLeased(chunk, f)
			return err
		})
		if err != nil {
			return err
		}
		committed(u)
	}
	return nil
}

// renewable returns those of the runs whose leases still hold. One that has ended needs its lease until its end is recorded.
func (p *replica) renewable(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.lapsed() || p.isCutOff() })
}

// renewDue renews every lease if it is time to, and otherwise those that are left from the last try.
func (w *renewer) renewDue(now time.Time) error {
	runs, next := w.unrenewed, w.renewAt
	if !now.Before(w.renewAt) {
		runs, next = w.held.all(), now.Add(w.db.lease/3)
	}
	runs = w.renewable(runs)
	w.reportStuck(runs)
	var locked []*run
	err := w.update(runs, renew, func(u leaseUpdate) {
		w.extend(u)
		locked = append(locked, u.locked...)
	})
	if err == nil {
		w.renewAt, w.unrenewed = next, locked
	}
	return err
}

// renewWithin renews every lease in a caller's long transaction, which has SQLite's only write lock.
func (p *replica) renewWithin(long *sqldb.Tx) error {
	t := p.db.wrap(long)
	for runs := range slices.Chunk(p.renewable(p.held.all()), batchRows) {
		u, err := t.updateLeased(runs, renew)
		if err != nil {
			return err
		}
		p.extend(u)
	}
	return nil
}

// renew also corrects the time at which the run started, and passes on a CancelRun.
func renew(r *run, e *edit) {
	e.renewLease()
	e.Lease.Started = time.Time{}
	if began := r.beganAt(); !began.IsZero() {
		e.Lease.Started = e.t.AtMost(began)
	}
	if !e.Lease.Canceled.IsZero() {
		r.stop(ErrRunCanceled)
	}
}

func (p *replica) extend(u leaseUpdate) {
	for _, r := range u.updated {
		r.extend(p.safeUntil(u.clock))
	}
	for _, r := range u.taken {
		r.extend(time.Time{})
	}
}

// confirmStarts stores that reserved runs are about to call their handlers, and then lets them.
func (w *renewer) confirmStarts() (locked bool, err error) {
	runs := slices.DeleteFunc(w.held.takeStarting(), func(r *run) bool { return r.over.Load() })
	start := func(r *run, e *edit) {
		renew(r, e)
		e.Lease.Reserved, e.Lease.Started = false, e.now
	}
	dealtWith := 0
	err = w.update(runs, start, func(u leaseUpdate) {
		w.extend(u)
		for _, r := range u.updated {
			close(r.confirmed)
		}
		w.held.addStarting(u.locked...)
		locked = locked || len(u.locked) > 0
		dealtWith += len(u.updated) + len(u.locked) + len(u.taken)
	})
	w.held.addStarting(runs[dealtWith:]...)
	return locked, err
}

// checkCanceled reads the rows of those of this replica's runs that should have ended.
func (w *renewer) checkCanceled() error {
	runs := w.held.all()
	w.reportStuck(runs)
	var rows map[string]*row
	err := w.db.background(sqldb.Renewals, sqldb.Read, func(t *tx) error {
		overdue, err := t.stuckJobs()
		if err != nil {
			return err
		}
		suspected := slices.DeleteFunc(slices.Clone(runs), func(r *run) bool {
			return overdue[r.Job] == "" || r.ctx.Err() != nil || r.overstay() > 0
		})
		rows, err = t.byName(t.sql.read, jobNames(suspected)...)
		return err
	})
	if err != nil {
		return err
	}
	for _, r := range runs {
		if stored := rows[r.Job]; stored.leasedTo(r.token) && !stored.Lease.Canceled.IsZero() {
			r.stop(ErrRunCanceled)
		}
	}
	w.checkAt = time.Now().Add(max(w.db.poll, cancelCheck))
	return nil
}

func (w *renewer) reportStuck(runs []*run) {
	for _, r := range runs {
		if !r.reportedStuck && r.overstay() >= stuckAfter {
			r.reportedStuck = true
			w.log.Warn("tickloop: a handler is stuck: its context has ended, and it has not returned",
				append(r.attrs(), slog.String("handler", r.row.handler), slog.Duration("running", time.Since(r.beganAt())))...)
		}
	}
}

// markCutOff is for handlers that ignore their context. If the process now exits, their runs are not taken for lost.
func (w *renewer) markCutOff() error {
	if w.markedCutOff {
		return nil
	}
	runs := slices.DeleteFunc(w.held.all(), func(r *run) bool { return r.over.Load() })
	err := w.update(runs, func(_ *run, e *edit) { e.Lease.CutOff = true }, func(leaseUpdate) {})
	w.markedCutOff = err == nil
	return err
}
