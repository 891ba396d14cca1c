package durable

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

var (
	// ErrNoOccurrence is returned by [Scheduler.Rerun] for a time at which the job was never due.
	ErrNoOccurrence = errors.New("the job has had no such occurrence")
	// ErrNotRunning is returned by [Scheduler.CancelRun] for a job that has no run under way.
	ErrNotRunning = errors.New("the job is not running")
)

// Pause starts no more scheduled runs of a job. A running call is left alone. A run that is
// already due, or is to be tried again, waits for [Scheduler.Resume].
func (s *Scheduler) Pause(ctx context.Context, name string) (err error) {
	defer explain("Pause", &err)
	return s.change(ctx, name, func(e *edit) error {
		e.machine.Pause()
		return nil
	})
}

// Resume continues a paused job at its next time from now. Occurrences in the pause are dropped
// uncounted, except that a one-off runs at once.
func (s *Scheduler) Resume(ctx context.Context, name string) (err error) {
	defer explain("Resume", &err)
	return s.change(ctx, name, func(e *edit) error {
		if err := e.loadTrigger(); err != nil {
			return err
		}
		e.noteFault(e.machine.Resume())
		return nil
	})
}

// RunNow stores one run outside the schedule, also of a job that is paused or has finished. It
// returns [loop.ErrBusy] if the job is running, or has a run that waits to start or to be tried
// again and that no pause holds back.
func (s *Scheduler) RunNow(ctx context.Context, name string) (err error) {
	defer explain("RunNow", &err)
	return s.change(ctx, name, func(e *edit) error { return e.machine.RunNow() })
}

// Rerun runs one occurrence of a job again, with the job's present payload and with scheduled as
// its [Run.Scheduled]. Take that time from an [Outcome]. The job may be paused or have finished,
// and the occurrence may be one that was skipped or missed. Its attempts count from 1 again. If
// the occurrence waits for a retry, that wait ends now instead.
//
// It returns [ErrNoOccurrence] unless scheduled is in the job's history or is a past time of its
// present trigger, and [loop.ErrBusy] as [Scheduler.RunNow] does.
func (s *Scheduler) Rerun(ctx context.Context, name string, scheduled time.Time) (err error) {
	defer explain("Rerun", &err)
	scheduled = scheduled.Round(0)
	return s.change(ctx, name, func(e *edit) error {
		if err := e.loadTrigger(); err != nil {
			return err
		}
		if !e.hasHad(scheduled) {
			return fmt.Errorf("%w: %s", ErrNoOccurrence, scheduled.Format(time.RFC3339Nano))
		}
		return e.machine.Rerun(scheduled)
	})
}

func (e *edit) hasHad(occurrence time.Time) bool {
	outcomes, _ := e.history.outcomes() // if it cannot be read, the trigger may still know
	isRun := func(r jobstate.Run) bool { return r.Scheduled.Equal(occurrence) }
	isOutcome := func(o storedOutcome) bool { return o.Scheduled.Equal(occurrence) }
	if slices.ContainsFunc(outcomes, isOutcome) || slices.ContainsFunc(e.Active(), isRun) || slices.ContainsFunc(e.Waiting(), isRun) {
		return true
	}
	if e.OneOff && !e.Next.IsZero() { // a pause holds it back, and it would run twice
		return false
	}
	return occurrence.After(e.Since) && !occurrence.After(e.now) && e.machine.Trigger.Next(occurrence.Add(-1)).Equal(occurrence)
}

// CancelRun ends the context of a job's running call, on whichever replica that is, with the
// cause [ErrRunCanceled]. That takes up to half a second, or the poll interval if that is longer.
// The occurrence is not tried again, even if the replica dies, and the schedule goes on. The job
// stays busy until the handler returns.
//
// It returns [ErrNotRunning] if no run is under way.
func (s *Scheduler) CancelRun(ctx context.Context, name string) (err error) {
	defer explain("CancelRun", &err)
	err = s.change(ctx, name, func(e *edit) error {
		if !e.machine.CancelRun() {
			return ErrNotRunning
		}
		if e.Lease.Canceled.IsZero() {
			e.Lease.Canceled = e.now
		}
		return nil
	})
	s.replica.cancelRequested.Store(true)
	s.replica.renewer.send()
	return err
}

// LimitHandler sets the most runs of one handler that all replicas together have at once. With 0
// none starts, and a negative n lifts the limit. Runs that are already leased go on.
//
// The limit is stored, and may be set before the handler has any job. It counts leases, so a dead
// replica's runs keep their places until their leases end. A run whose job is given another
// handler meanwhile still counts for the one that was called.
func (s *Scheduler) LimitHandler(ctx context.Context, handler string, n int) (err error) {
	defer explain("LimitHandler", &err)
	if err := checkName("handler's name", handler); err != nil {
		return err
	}
	err = s.call(ctx, sqldb.Write, func(t *tx) error {
		if n < 0 {
			return t.Exec(t.sql.liftLimit, handler)
		}
		return t.Exec(t.sql.setLimit, handler, min(n, math.MaxInt32)) // which a 32-bit replica can read
	})
	s.replica.freed.Store(true)
	s.replica.claimer.send()
	return err
}

// change locks one job, brings it up to the present and, unless f fails, stores what f makes of it.
func (s *Scheduler) change(ctx context.Context, name string, f func(*edit) error) error {
	err := s.call(ctx, sqldb.Write, func(t *tx) error {
		r, err := t.find(t.sql.lock, name)
		if err != nil {
			return err
		}
		if r.progressErr != nil {
			return r.progressErr
		}
		e := t.edit(r)
		e.catchUp()
		if err := f(e); err != nil {
			return err
		}
		changes := t.updating()
		changes.save(e.done())
		return changes.flush()
	})
	s.replica.claimer.send()
	if err != nil {
		return aboutJob(name, err)
	}
	return nil
}
