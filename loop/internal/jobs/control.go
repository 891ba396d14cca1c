package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// Cancel ends the job and cancels the contexts of its running calls.
func (j *Job) Cancel() {
	j.shard.lock()
	defer j.shard.unlock()
	j.stop(j.edit(), context.Canceled)
	j.commit()
	j.cancelCalls()
}

// Remove ends the job. It keeps its name until its running calls have finished.
func (j *Job) Remove() {
	j.shard.lock()
	defer j.shard.unlock()
	j.stopKeepingName(j.edit(), context.Canceled)
	j.commit()
}

// change gives the job's machine an event, unless the job has ended.
func (j *Job) change(event func(*jobstate.Machine)) error {
	j.shard.lock()
	defer j.shard.unlock()
	switch h := j.shard.host; {
	case h.engine.Refusing():
		return h.config.ErrClosed
	case j.state.Phase != jobstate.Live:
		return &endedError{j.reason()}
	}
	event(j.edit())
	j.commit()
	return nil
}

// Pause starts no more scheduled runs until Resume.
func (j *Job) Pause() error { return j.change((*jobstate.Machine).Pause) }

// Resume continues a paused job at its next time from now.
func (j *Job) Resume() error {
	var v *evaluation
	err := j.change(func(m *jobstate.Machine) {
		if m.Paused && !j.evaluating && !m.Broken {
			v = newEvaluation()
			v.begin(j, m, (*jobstate.Look).Resume)
		}
		m.Unpause()
	})
	if v != nil {
		v.complete(func() {})
	}
	return err
}

// RunNow queues one run outside the schedule.
func (j *Job) RunNow() error {
	var busy error
	err := j.change(func(m *jobstate.Machine) {
		j.needWork()
		busy = m.RunNow()
	})
	if err != nil {
		return err
	}
	return busy
}

// Reschedule makes the job follow t from now on.
func (j *Job) Reschedule(t trigger.Trigger) error {
	var l jobstate.Look
	var unfinished time.Time
	err := j.change(func(m *jobstate.Machine) {
		m.Begin(&l)
		unfinished = m.OldestScheduled(m.Now())
	})
	if err != nil {
		return err
	}
	err = j.askNewTrigger(t, &l, func() error {
		if err := l.Follow(t, false); err != nil { // the old trigger may be blocked
			return err
		}
		l.FindStandIn(unfinished)
		return nil
	})
	if err != nil {
		return err
	}
	return j.change(func(m *jobstate.Machine) { j.replaceTrigger(m, &l) })
}

// RescheduleEvery makes the job follow a period of elapsed time from now on.
func (j *Job) RescheduleEvery(period time.Duration) error {
	return j.change(func(m *jobstate.Machine) {
		var l jobstate.Look
		m.Begin(&l)
		l.StartEvery(period, j.spread, time.Time{})
		j.replaceTrigger(m, &l)
	})
}

func (j *Job) replaceTrigger(m *jobstate.Machine, l *jobstate.Look) {
	j.unfile() // now, as the new trigger may belong in the other queue
	j.voidEvaluation()
	if j.rare != nil {
		j.rare.reason = nil // the old trigger may have failed
	}
	j.apply(m, l)
}

// askNewTrigger makes a look on the caller's goroutine, with no lock held. A panic of t becomes the error.
func (j *Job) askNewTrigger(t trigger.Trigger, l *jobstate.Look, look func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			h := j.shard.host
			err = h.triggerPanic(jobstate.Unwrap(t), h.engine.Recovered(value))
		}
	}()
	err = look()
	j.warnOfWrongClock(l)
	if err != nil && !errors.Is(err, jobstate.ErrFinished) { // that one has its prefix
		return fmt.Errorf("loop: %w", err)
	}
	return err
}

// endedError is formatted only when asked, so that a user's Error is not called under the lock.
type endedError struct{ reason error }

func (e *endedError) Error() string { return fmt.Sprintf("loop: the job has ended: %v", e.reason) }

func (e *endedError) Unwrap() error { return e.reason }
