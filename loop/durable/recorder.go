package durable

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// recorder stores the ends of a replica's runs. While the database is away, it keeps them.
type recorder struct {
	*replica
	claimsEnded atomic.Bool // no more runs are to come

	pending []*run
	err     error // for Shutdown: why some runs were not recorded
}

func (w *recorder) step() (wait time.Duration, err error) {
	w.pending = append(w.pending, w.held.takeEnded()...)
	runs := w.pending[:min(len(w.pending), batchRows)]
	if len(runs) == 0 {
		return forever, nil
	}
	var u leaseUpdate
	err = w.db.background(sqldb.Dispatch, sqldb.Write, func(t *tx) (err error) {
		u, err = t.updateLeased(runs, record)
		return err
	})
	if err != nil {
		return 0, err
	}
	w.pending = slices.Concat(w.pending[len(runs):], u.locked)
	for _, r := range u.taken {
		w.explainTaken(r, u.rows[r.Job])
	}
	if w.held.release(append(u.updated, u.taken...)) {
		w.rescan.Store(true)
	}
	w.freed.Store(true)
	w.claimer.send()
	if len(u.locked) == len(runs) {
		return lockedRowWait, nil
	}
	return 0, nil
}

// record applies an ended run to its row.
func record(r *run, e *edit) {
	if r.result == nil {
		e.withdraw()
		return
	}
	o := Outcome{Ended: e.t.AtMost(r.ended), Duration: r.ended.Sub(r.began), Error: r.message}
	if r.result.Kind != jobstate.Lost {
		e.tick(e.t.AtLeast(r.ended))
	}
	e.finish(*r.result, o)
	event := e.t.events[len(e.t.events)-1]
	r.unconfirmed = &event
}

// explainTaken is for a run whose row no longer has its lease. Either another replica took the run
// over, or an earlier try at recording it did commit, though the database did not say so.
func (w *recorder) explainTaken(r *run, stored *row) {
	if r.result == nil {
		return
	}
	if stored != nil && r.unconfirmed != nil {
		tried := r.unconfirmed.Outcome
		outcomes, _ := stored.history.outcomes()
		isIt := func(o storedOutcome) bool {
			return o.Replica == tried.Replica && o.Attempt == tried.Attempt && o.Result == tried.Result && o.Scheduled.Equal(tried.Scheduled)
		}
		if tried.Result != Lost && slices.ContainsFunc(outcomes, isIt) {
			w.db.observer.report([]Event{*r.unconfirmed})
			return
		}
	}
	w.log.Warn("tickloop: a run ended after its lease had, and its result is ignored", r.attrs()...)
}

// finished reports whether a stopping replica has nothing more to wait for. Once the runs are cut
// off, it lingers only to hand over those whose handlers return while their leases hold.
func (w *recorder) finished(failure error) bool {
	if !w.claimsEnded.Load() {
		return false
	}
	held := w.held.all()
	allLapsed := !slices.ContainsFunc(held, func(r *run) bool { return !r.lapsed() })
	switch {
	case len(held) == 0:
		return true
	case w.isCutOff() && (allLapsed || failure != nil):
		w.err = fmt.Errorf("durable: Shutdown: runs were cut off: %w", loop.ErrClosed)
		return true
	case failure != nil && allLapsed && len(w.pending) == len(held):
		w.err = fmt.Errorf("durable: Shutdown: the ends of %d runs were not recorded: %w", len(held), failure)
		return true
	}
	return false
}
