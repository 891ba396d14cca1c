package durable

import (
	"context"
	"errors"

	"github.com/tickloop/tickloop/loop"
)

// Delete removes a job, and reports whether there was one. A run that is under way is left to
// finish, and a new job of the same name waits for it.
func (s *Scheduler) Delete(ctx context.Context, name string) (found bool, err error) {
	defer explain("Delete", &err)
	err = s.change(ctx, name, func(r *row, _ *tx) error {
		remains := state{Deleted: true}
		if r.state.leased() {
			remains.Run = r.state.Run
			remains.Run.Orphaned = true
		}
		r.state = remains
		return nil
	})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Pause starts no more scheduled runs of a job. A running call is left alone. A run that is
// already due, or is to be tried again, waits for [Scheduler.Resume].
func (s *Scheduler) Pause(ctx context.Context, name string) (err error) {
	defer explain("Pause", &err)
	return s.change(ctx, name, func(r *row, t *tx) error {
		if !r.state.paused() {
			r.state.Paused = t.now
		}
		return r.stateErr
	})
}

// Resume continues a paused job at its next time from now. Occurrences in the pause are dropped
// uncounted, except that a one-off runs at once.
func (s *Scheduler) Resume(ctx context.Context, name string) (err error) {
	defer explain("Resume", &err)
	return s.change(ctx, name, func(r *row, t *tx) error {
		schedule, err := r.trigger(triggerCache{})
		if err == nil {
			r.state.resume(schedule, r.rules, t.now)
		}
		return err
	})
}

// RunNow stores one run outside the schedule, also of a job that is paused or has finished. It
// returns [loop.ErrBusy] if the job is running, or has a run that waits to start or to be tried again.
func (s *Scheduler) RunNow(ctx context.Context, name string) (err error) {
	defer explain("RunNow", &err)
	return s.change(ctx, name, func(r *row, t *tx) error {
		if r.state.Run != nil {
			return loop.ErrBusy
		}
		r.state.Run = &storedRun{Scheduled: t.now, At: t.now, Manual: true}
		return r.stateErr
	})
}

// change locks one job and, unless f fails, stores what f makes of its state.
func (s *Scheduler) change(ctx context.Context, name string, f func(*row, *tx) error) error {
	err := s.call(ctx, s.db.beginWrite, func(t *tx) error {
		r, err := t.find(t.lock, name)
		if err == nil {
			err = f(r, t)
		}
		if err != nil {
			return err
		}
		changes := t.updating()
		changes.save(r)
		return changes.flush()
	})
	if err != nil {
		return aboutJob(name, err)
	}
	s.dispatcher.notify()
	return nil
}

// find selects one job with read or lock.
func (t *tx) find(query, name string) (*row, error) {
	if checkName("name", name) != nil {
		return nil, ErrNotFound
	}
	found, err := t.byName(query, name)
	if err != nil {
		return nil, err
	}
	if r := found[name]; r != nil && !r.state.Deleted {
		return r, nil
	}
	return nil, ErrNotFound
}
