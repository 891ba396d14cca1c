package jobs

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// Status is a loop.JobStatus, which documents the fields.
type Status struct {
	ID           uint64
	Name         string
	Trigger      trigger.Trigger
	Period       time.Duration
	Next         time.Time
	Paused       bool
	Running      int
	RunningSince time.Time
	PastTimeout  bool
	Retrying     bool
	RetryAt      time.Time
	Failing      bool
	LastError    error
	LastErrorAt  time.Time
}

// Status returns how the job stands.
func (j *Job) Status() Status {
	j.shard.lock()
	defer j.shard.unlock()
	now := j.shard.now()
	s := Status{
		ID: j.serial, Name: j.name, Trigger: j.trigger, Period: jobstate.Period(j.trigger),
		Next: j.state.NextOccurrence(now), Paused: j.state.Paused && j.state.Phase == jobstate.Live,
	}
	if s.Period > 0 {
		s.Trigger = nil
	}
	for c := range j.runningCalls {
		if started := now.Origin.Add(time.Duration(c.started)); s.Running == 0 || started.Before(s.RunningSince) {
			s.RunningSince = started
		}
		s.Running++
		s.PastTimeout = s.PastTimeout || c.ctx.timedOut()
	}
	s.RetryAt, s.Retrying = j.state.NextAttempt(now)
	if j.rare != nil && j.rare.lastFailure != nil {
		f := j.rare.lastFailure
		s.Failing, s.LastError, s.LastErrorAt = f.failing, f.err, f.ended
	}
	return s
}

// runningCalls is an iterator over the calls whose function has not returned.
func (j *Job) runningCalls(yield func(*call) bool) {
	if j.work == nil {
		return
	}
	for _, c := range j.work.calls {
		if c.ctx != nil && !yield(c) {
			return
		}
	}
}

// Name returns the job's name, or "".
func (j *Job) Name() string { return j.name }

// LastRun returns the event of the call that returned last.
func (j *Job) LastRun() (e Event, ok bool) {
	j.shard.lock()
	defer j.shard.unlock()
	switch {
	case !j.hasRun:
		return Event{}, false
	case j.rare != nil && j.rare.lastRun != nil:
		return *j.rare.lastRun, true
	}
	return Event{Kind: RunFinished, Scheduled: j.last, Duration: j.took, Count: 1}, true
}

// noteCall keeps what LastRun and Status say of a call that has returned.
func (j *Job) noteCall(e *Event, completed bool) {
	j.hasRun, j.took = true, e.Duration
	if e.Kind != RunFinished || !e.Scheduled.Equal(j.last) {
		kept := *e
		j.needRare().lastRun = &kept
	} else if j.rare != nil {
		j.rare.lastRun = nil
	}
	if e.Kind == RunFailed {
		j.shard.failures.Add(1)
		if j.rare.lastFailure == nil {
			j.rare.lastFailure = new(failure)
		}
		j.rare.lastFailure.err, j.rare.lastFailure.ended = e.Err, j.shard.now().Wall
	}
	if completed && j.rare != nil && j.rare.lastFailure != nil {
		j.rare.lastFailure.failing = e.Kind == RunFailed
	}
}

// Checkpoint returns the time from which a new job would carry on this one's work.
func (j *Job) Checkpoint() time.Time {
	j.shard.lock()
	defer j.shard.unlock()
	return j.state.Checkpoint(&j.limits.Policy, j.shard.now())
}

// Last returns the scheduled time of the latest run that finished before its context ended.
func (j *Job) Last() time.Time {
	j.shard.lock()
	defer j.shard.unlock()
	j.checkLast()
	return j.last
}

// checkLast replaces last if it is more than a day ahead of the clock. The checkpoint takes its
// place, or the present if that is earlier.
func (j *Job) checkLast() {
	now := j.shard.now()
	if jobstate.Believed(j.last, now.Wall) {
		return
	}
	j.last, j.lastIsSet = j.state.Checkpoint(&j.limits.Policy, now), false
	if j.last.After(now.Wall) {
		j.last = now.Wall
	}
}

// advanceLast updates last for a finished run. last decreases only if it came from a clock that was ahead.
func (j *Job) advanceLast(scheduled time.Time) {
	isLater := scheduled.Round(0).After(j.last)
	if !isLater {
		j.checkLast()
	}
	if isLater || !j.lastIsSet {
		j.last, j.lastIsSet = scheduled, true
	}
}

// Done returns a channel that is closed once the job has ended and no call is running.
func (j *Job) Done() <-chan struct{} {
	j.shard.lock()
	defer j.shard.unlock()
	rare := j.needRare()
	if rare.done == nil {
		rare.done = make(chan struct{})
		if j.retired {
			close(rare.done)
		}
	}
	return rare.done
}

// Err returns nil until the job ends, and then why it did.
func (j *Job) Err() error {
	j.shard.lock()
	defer j.shard.unlock()
	if j.state.Phase == jobstate.Live {
		return nil
	}
	return j.reason()
}
