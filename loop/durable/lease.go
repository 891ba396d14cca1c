package durable

import (
	"slices"
	"sync"
	"time"
)

// safeUntil returns the local time up to which a lease that was written at this reading certainly
// holds. The tenth left over is for a handler to notice that its context has ended.
func (d *dispatcher) safeUntil(c clockReading) time.Time { return c.asked.Add(d.lease - d.lease/10) }

// leaseUpdate says what became of the runs given to updateLeased.
type leaseUpdate struct {
	clockReading
	updated []*run
	locked  []*run // by another transaction: try again
	taken   []*run // the row no longer has the run's token
}

// updateLeased applies f to the row of each run that still holds its lease there. The token is
// what keeps a late replica from changing anything.
func (d *dispatcher) updateLeased(runs []*run, f func(*run, *row, clockReading)) (u leaseUpdate, err error) {
	err = d.transact(d.db.beginWrite, func(t *tx) error {
		u = leaseUpdate{clockReading: t.clockReading}
		rows, err := t.byName(t.tryLock, jobNames(runs)...)
		if err != nil {
			return err
		}
		changes := t.updating()
		var rest []*run
		for _, r := range runs {
			if stored := rows[r.Job]; stored != nil && stored.state.leasedTo(r.token) {
				f(r, stored, t.clockReading)
				changes.save(stored)
				u.updated = append(u.updated, r)
			} else {
				rest = append(rest, r)
			}
		}
		if rows, err = t.byName(t.read, jobNames(rest)...); err != nil {
			return err
		}
		for _, r := range rest {
			if stored := rows[r.Job]; stored != nil && stored.state.leasedTo(r.token) {
				u.locked = append(u.locked, r)
			} else {
				u.taken = append(u.taken, r)
			}
		}
		return changes.flush()
	})
	return u, err
}

func jobNames(runs []*run) []string {
	names := make([]string, len(runs))
	for i, r := range runs {
		names[i] = r.Job
	}
	return names
}

// renewLeases extends the lease of every run that has not ended, when it is time to.
func (d *dispatcher) renewLeases() error {
	now := localNow()
	if len(d.held) == 0 || now.Before(d.renewAt) {
		return nil
	}
	var live []*run
	for _, r := range d.held {
		if r.needsLease() {
			live = append(live, r)
		}
	}
	next := now.Add(d.lease / 3)
	for runs := range slices.Chunk(live, batchRows) {
		u, err := d.updateLeased(runs, func(_ *run, stored *row, c clockReading) { stored.state.Run.At = c.now.Add(d.lease) })
		if err != nil {
			return err
		}
		for _, r := range u.updated {
			r.extend(d.safeUntil(u.clockReading))
		}
		for _, r := range u.taken {
			r.extend(time.Time{})
		}
		if len(u.locked) > 0 {
			next = localNow().Add(lockedRowWait)
		}
	}
	d.renewAt = next
	return nil
}

// recordEnded stores the ends of a batch of runs, and meanwhile calls beside, so that the database
// works on one transaction while this process works on the other. Runs that it cannot store stay
// in d.ended.
func (d *dispatcher) recordEnded(beside func() error) error {
	d.mu.Lock()
	d.ended, d.returned = append(d.ended, d.returned...), nil
	d.mu.Unlock()
	runs := d.ended[:min(len(d.ended), batchRows)]
	if len(runs) == 0 {
		return beside()
	}
	var u leaseUpdate
	var err error
	var recording sync.WaitGroup
	recording.Go(func() { u, err = d.updateLeased(runs, (*run).record) })
	besideErr := beside()
	if recording.Wait(); err != nil {
		return err
	}
	d.ended, d.endedLocked = slices.Concat(d.ended[len(runs):], u.locked), len(u.locked)
	for _, r := range u.taken {
		if r.result != withdrawn {
			d.log.Warn("tickloop: a run ended after its lease had, and its result is ignored", r.attrs()...)
		}
	}
	for _, r := range append(u.updated, u.taken...) {
		r.lapse.Stop()
		delete(d.held, r.Job)
		if r.passedOver {
			d.rescan.Store(true)
		}
	}
	return besideErr
}

// record applies an ended run to its row.
func (r *run) record(stored *row, c clockReading) {
	switch s := &stored.state; r.result {
	case withdrawn:
		s.release(c.now)
	case Lost:
		s.Run.At = c.now // whoever claims the row next deals with it as with a dead replica's
	default:
		s.finish(stored.rules, span{c.atMost(r.began), c.atLeast(r.ended)}, c.atMost(r.ended), r.result, r.message)
	}
}
