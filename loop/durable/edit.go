package durable

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// edit applies events to a locked row. Package jobstate decides what the job does next. An edit
// adds what only a stored job has: the lease, the counts, the history and the reports.
type edit struct {
	*row
	machine jobstate.Machine
	t       *tx
	now     time.Time
}

// clockTolerance is how far the clock must have gone back for the jobs to be reviewed.
const clockTolerance = 5 * time.Second

// edit first mends a row that was written under a clock that has since been set back.
func (t *tx) edit(r *row) *edit {
	e := &edit{row: r, t: t, now: t.now()}
	e.machine = jobstate.Machine{State: &r.State, Policy: r.rules.policy(), Now: jobstate.At(e.now)}
	if ahead := time.UnixMicro(r.writtenAt.Int64); r.writtenAt.Valid && ahead.Sub(t.AtMost(time.Now())) > clockTolerance {
		e.wakeAt.Int64 -= ahead.Sub(e.now).Microseconds() // a lease keeps its length
		e.review()
	}
	return e
}

func (e *edit) review() {
	if e.Deleted || e.loadTrigger() != nil {
		return
	}
	moved, err := e.machine.Review()
	e.noteFault(err)
	if e.Since.After(e.now) {
		e.Since = e.now
	}
	if e.Failed.After(e.now) {
		e.Failed = e.now
	}
	if moved {
		e.t.note(slog.LevelWarn, "tickloop: a job had moved on under a clock that was ahead, and now goes on by the clock", slog.String("job", e.name))
	}
}

// loadTrigger must precede each event that asks the trigger.
func (e *edit) loadTrigger() error {
	if e.machine.Trigger != nil {
		return nil
	}
	t, err := e.trigger(e.t.triggers)
	if err == nil && e.Anchor.After(e.now) {
		t = withAnchor(t, e.Anchor) // so that the machine can take the default start again
	}
	e.machine.Trigger = t
	return err
}

// noteFault takes the error of an event that asked the trigger.
func (e *edit) noteFault(err error) {
	if err != nil {
		e.Fault = errorText(err)
		e.t.note(slog.LevelError, "tickloop: a trigger failed, ending its job", slog.String("job", e.name), slog.Any("error", err))
	}
}

// tick deals with the occurrences up to a time. If this replica cannot read the trigger, they are
// left to one that can.
func (e *edit) tick(until time.Time) {
	if e.LookAt().IsZero() || e.Next.After(until) || e.loadTrigger() != nil {
		return
	}
	e.machine.Now = jobstate.At(until)
	e.noteFault(e.machine.Tick())
	e.machine.Now = jobstate.At(e.now)
}

// catchUp brings the row up to the present, as a replica that claimed it would.
func (e *edit) catchUp() {
	e.expireLease()
	e.tick(e.now)
}

// lease starts the run whose turn has come, and returns it, or else nil.
func (e *edit) lease(l lease) *jobstate.Run {
	run := e.machine.StartNext()
	if run == nil {
		return nil
	}
	// A crash counts against these runs, so it must be known whether their handler was called.
	l.Reserved = e.rules.AtMostOnce || run.Suspect()
	if !l.Reserved {
		l.Started = e.now
	}
	e.Lease = &l
	e.renewLease()
	return run
}

func (e *edit) renewLease() { e.wakeAt = micros(e.now.Add(e.t.db.lease)) }

// expireLease ends a lease that has run out.
func (e *edit) expireLease() {
	switch l := e.Lease; {
	case l == nil || e.isRunning(e.now):
	case l.Reserved:
		e.withdraw()
	case l.CutOff:
		e.finish(jobstate.Result{Kind: jobstate.HandedOver}, Outcome{Ended: e.leaseEnd()})
	default:
		run := e.Current()
		e.t.note(slog.LevelWarn, "tickloop: a run's lease ended with no result", runAttrs(e.name, run.Scheduled, run.Attempt)...)
		e.finish(jobstate.Result{Kind: jobstate.Lost}, Outcome{Ended: e.leaseEnd()})
	}
}

// withdraw ends the lease of a run whose handler was not called.
func (e *edit) withdraw() {
	if !e.Lease.Canceled.IsZero() {
		e.finish(jobstate.Result{Kind: jobstate.Failed}, Outcome{Ended: e.now})
		return
	}
	e.machine.Unstart()
	e.Lease = nil
}

var resultNames = [...]Result{
	jobstate.Succeeded: Succeeded, jobstate.Failed: Failed, jobstate.FailedForGood: Failed, jobstate.Snoozed: Snoozed,
	jobstate.AskedToStop: Stopped, jobstate.Lost: Lost, jobstate.HandedOver: Interrupted,
}

// finish ends the lease with the result of its call. The caller gives the outcome's Ended, and its
// Error and Duration if they are known.
func (e *edit) finish(result jobstate.Result, o Outcome) {
	run, l := *e.Current(), e.Lease
	e.Lease = nil
	e.machine.Now = jobstate.At(o.Ended)
	if result.Kind == jobstate.Lost {
		// It may have died at its start. So the occurrences since are not skipped, and CatchUp applies to them.
		e.machine.Now = jobstate.At(run.Scheduled)
	}
	verdict := e.machine.Finish(result)
	e.machine.Now = jobstate.At(e.now)

	o.Result, o.Scheduled, o.Attempt, o.Replica = resultNames[result.Kind], run.Scheduled, run.Attempt, l.Replica
	succeeded := o.Result == Succeeded || o.Result == Stopped
	if !succeeded && !l.Canceled.IsZero() {
		o.Result = Canceled
	}
	givenUp := !succeeded && !verdict.Again && o.Result != Snoozed
	e.t.events = append(e.t.events, Event{e.name, cmp.Or(l.Handler, e.handler), o, givenUp})
	if l.Orphaned {
		return
	}
	e.history = e.history.with(o)
	rerunOfOlder := run.Manual && run.Scheduled.Before(e.Failed)
	switch {
	case rerunOfOlder:
	case succeeded:
		e.Failed = time.Time{}
	case givenUp:
		e.Failed = run.Scheduled
	}
	if givenUp && (o.Result == Lost || o.Result == Interrupted) {
		e.t.note(slog.LevelError, "tickloop: a run that reported no result is given up",
			append(runAttrs(e.name, run.Scheduled, run.Attempt), slog.Int("lost", run.Lost+1))...)
	}
}

// recordMissed notes an occurrence that was too late to start.
func (e *edit) recordMissed(scheduled time.Time) {
	o := Outcome{Result: Missed, Scheduled: scheduled.UTC(), Ended: e.now}
	e.history = e.history.with(o)
	e.t.events = append(e.t.events, Event{Job: e.name, Handler: e.handler, Outcome: o})
}

// done carries out the machine's actions, and returns the row for a batch to save.
func (e *edit) done() *row {
	for _, action := range e.machine.Actions {
		switch action.Kind {
		case jobstate.Skip:
			e.Skipped += action.Count
		case jobstate.Miss:
			e.Missed += action.Count
		case jobstate.TooLate:
			e.recordMissed(action.At)
		case jobstate.Queue, jobstate.Withdraw: // a claim finds the run in the row
		}
	}
	e.machine.Actions = nil
	// The machine has moved a default start that came from a clock that was ahead.
	if anchor := jobstate.Anchor(e.machine.Trigger); !anchor.IsZero() && anchor.Before(e.Anchor) {
		if schedule, err := encodeTrigger(e.machine.Trigger); err == nil {
			e.schedule, e.Anchor, e.rescheduled = schedule, anchor.UTC(), true
		}
	}
	return e.row
}

// runAttrs gives the time as text, because slog cuts a time to milliseconds and Rerun needs all of it.
func runAttrs(job string, scheduled time.Time, attempt int) []any {
	return []any{slog.String("job", job), slog.String("scheduled", scheduled.Format(time.RFC3339Nano)), slog.Int("attempt", attempt)}
}
