package durable

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/trigger"
)

// Status is a stored job and how it stands.
type Status struct {
	Job
	// State is Waiting, Running, Retrying, Paused or Done.
	State State
	// Failing is set if the job's latest occurrence failed, was canceled or was given up.
	Failing bool
	// Next is when a run is next due, a retry included. It is zero if the job is paused or has no time left.
	Next time.Time
	// Overdue is how long ago Next was by the database's clock, or zero.
	Overdue time.Duration
	// Running is set while some replica holds a lease on the job. If that replica dies, Running
	// is cleared when the lease ends, and State changes when another replica takes the job over.
	Running bool
	// Current is the zero value unless Running is set.
	Current CurrentRun
	Paused  bool
	// Finished is set once nothing is running or left to run.
	Finished bool
	// Last is the zero Outcome until a run has ended.
	Last Outcome
	// Skipped counts the occurrences that found the job busy, and Missed those that were merged,
	// beyond CatchUp or past Grace. For one gap, each count stops at 1,000 or so.
	Skipped, Missed uint64
	// Err says why this replica cannot run the job: it lacks the handler or cannot read the row, or
	// the trigger's search gave up. Fields that could not be read are zero.
	Err error
}

// CurrentRun is a run that is under way.
type CurrentRun struct {
	Scheduled time.Time
	Started   time.Time // zero while it is known to wait for a worker
	Attempt   int
	Replica   string        // as "host:pid"
	Duration  time.Duration // so far
	// A run is [Stuck] if it is past its job's Timeout, or CancelRun was called.
	PastTimeout, Canceled bool
}

// Get returns one job, or [ErrNotFound].
func (s *Scheduler) Get(ctx context.Context, name string) (status Status, err error) {
	defer explain("Get", &err)
	err = s.read(ctx, name, func(t *tx, r *row) error {
		status = s.status(t, r)
		return nil
	})
	return status, err
}

// History returns the outcomes of a job's latest 10 attempts, and of its latest 10 that failed or
// were lost however old they are, newest first. It returns [ErrNotFound] for an unknown job.
func (s *Scheduler) History(ctx context.Context, name string) (outcomes []Outcome, err error) {
	defer explain("History", &err)
	err = s.read(ctx, name, func(t *tx, r *row) error {
		stored, err := r.history.outcomes()
		schedule, _ := r.trigger(t.triggers) // without it, times are local
		outcomes = make([]Outcome, len(stored))
		for i, o := range stored {
			outcomes[i] = o.inZoneOf(schedule)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return outcomes, nil
}

func (s *Scheduler) read(ctx context.Context, name string, f func(*tx, *row) error) error {
	err := s.call(ctx, sqldb.Read, func(t *tx) error {
		r, err := t.find(t.sql.read, name)
		if err != nil {
			return err
		}
		return f(t, r)
	})
	if err != nil {
		return aboutJob(name, err)
	}
	return nil
}

func (o storedOutcome) inZoneOf(t trigger.Trigger) Outcome {
	o.Scheduled, o.Ended = inZoneOf(t, o.Scheduled), local(o.Ended)
	return Outcome(o)
}

// status changes the row, which must not be saved afterwards.
func (s *Scheduler) status(t *tx, r *row) Status {
	now := t.now()
	schedule, err := r.trigger(t.triggers)
	switch {
	case err != nil:
	case r.Fault != "":
		err = errors.New(r.Fault)
	case s.replica.handlers[r.handler] == nil:
		err = fmt.Errorf("this replica has no handler %q", r.handler)
	}
	status := Status{
		Job:   Job{Name: r.name, Handler: r.handler, Trigger: schedule, Payload: r.payload},
		State: r.state(), Failing: !r.Failed.IsZero(), Running: r.isRunning(now), Paused: r.Paused,
		Finished: r.progressErr == nil && r.Finished(), Err: err,
	}
	status.setRules(r.rules)
	if outcomes, _ := r.history.outcomes(); len(outcomes) > 0 {
		status.Last = outcomes[0].inZoneOf(schedule)
	}
	if status.Running {
		status.Current = currentRun(r, schedule, now)
	}
	// No replica looks at a busy job's row, so the occurrences that it skips are counted here.
	if run := r.Current(); status.Running || run != nil && run.NotBefore.After(now) {
		e := t.db.wrap(t.Tx).edit(r) // on a tx of its own, whose reports nobody reads
		e.tick(now)
		e.done()
	}
	status.Next, status.Skipped, status.Missed = inZoneOf(schedule, r.WakeAt()), r.Skipped, r.Missed
	if !status.Next.IsZero() {
		status.Overdue = max(now.Sub(status.Next), 0)
	}
	return status
}

func currentRun(r *row, schedule trigger.Trigger, now time.Time) CurrentRun {
	run, l := r.Current(), r.Lease
	c := CurrentRun{
		Scheduled: inZoneOf(schedule, run.Scheduled), Started: local(l.Started), Attempt: run.Attempt,
		Replica: l.Replica, Canceled: !l.Canceled.IsZero(),
	}
	if !l.Started.IsZero() {
		c.Duration = max(now.Sub(l.Started), 0)
		c.PastTimeout = r.rules.Timeout > 0 && c.Duration >= r.rules.Timeout
	}
	return c
}
