package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/internal/policy"
	"github.com/tickloop/tickloop/trigger"
)

// Cancel ends the job and cancels the contexts of its running calls.
func (j *Job) Cancel() {
	j.shard.lock()
	defer j.shard.unlock()
	j.stop(context.Canceled)
	j.cancelRuns()
}

// Remove ends the job. It keeps its name until its running calls have finished.
func (j *Job) Remove() {
	j.shard.lock()
	defer j.shard.unlock()
	j.end(stopped, context.Canceled)
}

// change applies edit under the lock, unless the job has ended.
func (j *Job) change(edit func() error) error {
	j.shard.lock()
	defer j.shard.unlock()
	switch s := j.shard.scheduler; {
	case s.engine.Refusing():
		return s.config.ErrClosed
	case j.phase != live:
		return &endedError{j.reason}
	}
	defer j.settle()
	return edit()
}

// Pause starts no more scheduled runs until Resume.
func (j *Job) Pause() error {
	return j.change(func() error {
		j.paused = true
		j.holdQueuedRuns()
		return nil
	})
}

// Resume continues a paused job at its next time from now.
func (j *Job) Resume() error {
	var v *evaluation
	err := j.change(func() error {
		if j.paused && !j.evaluating && !j.next.IsZero() {
			v = new(evaluation)
			v.begin(j, resumed, j.queue().now())
		}
		j.paused = false
		return nil
	})
	if v != nil {
		v.complete(func() {})
	}
	return err
}

// RunNow queues one run outside the timetable.
func (j *Job) RunNow() error {
	return j.change(func() error {
		if j.full(j.policy.KeepWaiting, true) {
			return ErrBusy
		}
		j.acceptExtra()
		return nil
	})
}

// Reschedule makes the job follow t from now on.
func (j *Job) Reschedule(t trigger.Trigger) error {
	var now reading
	var from start
	forgetHandled := policy.IsOneShot(policy.Unwrap(t))
	err := j.change(func() error {
		now = j.shard.now()
		forgetHandled = forgetHandled || j.sinceMayLead && j.handled.After(now.wall)
		if j.checkHandled(now.wall); j.handled.After(now.wall) && !forgetHandled {
			from.handled = j.handled // the clock has gone back, and nothing up to there will run again
		}
		return nil
	})
	if err != nil {
		return err
	}
	table, err := j.byTrigger(t, now.wall, from)
	if err != nil {
		return err
	}
	return j.reschedule(table, now, forgetHandled)
}

// RescheduleEvery makes the job follow a period of elapsed time from now on.
func (j *Job) RescheduleEvery(period time.Duration) error {
	now := j.shard.scheduler.read()
	return j.reschedule(byPeriod(period, j.spread, now, time.Time{}), now, true)
}

func (j *Job) reschedule(table timetable, now reading, forgetHandled bool) error {
	return j.change(func() error {
		if j.behindSince = false; forgetHandled {
			j.handled = time.Time{}
			if j.rare != nil {
				j.rare.distrusted = time.Time{}
			}
		}
		j.follow(table, now)
		return nil
	})
}

// endedError is formatted only when asked, so that a user's Error is not called under the lock.
type endedError struct{ reason error }

func (e *endedError) Error() string { return fmt.Sprintf("loop: the job has ended: %v", e.reason) }

func (e *endedError) Unwrap() error { return e.reason }
