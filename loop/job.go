package loop

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

var (
	// ErrStop ends the job whose [JobFunc] returns it, wrapped or not. The run has not failed.
	ErrStop = errors.New("loop: job stopped itself")

	// ErrFinished means that a job has nothing left to run: its trigger has no next time, or
	// [MaxRuns] was reached. It is why such a job ends, and why such a trigger is refused.
	ErrFinished = errors.New("loop: nothing left to run")

	// ErrBusy is returned by [Job.RunNow] when the job is already queued or running.
	ErrBusy = errors.New("loop: job is already queued or running")
)

// JobFunc is one run of a job. Its context ends when the job is canceled, the loop closes, the
// job's [Timeout] passes, or the call returns. An error or a panic is logged, and the job goes on.
type JobFunc func(ctx context.Context) error

// Job is a function that runs on a schedule. Get one from [Loop.Schedule] or [Loop.Every].
//
// By default a job never overlaps itself: an occurrence that finds it queued or running is
// skipped. Occurrences that were missed, in a stall or a suspend, merge into one run.
//
// Its methods are safe from any goroutine and from the job's own function, and none waits for a run.
type Job struct {
	s      *scheduler // constant, like policy and serial; s.mu guards the rest
	policy *jobPolicy
	serial uint64

	f JobFunc
	timetable
	handled time.Time // the latest occurrence dealt with, by the queue's clock; none repeats
	last    time.Time

	work     *jobWork      // nil unless a run is waiting, queued or running
	done     chan struct{} // made when first asked for
	reason   error         // why the job ended, or will once its work is done
	runs     int           // started
	failures int           // in a row

	older, newer *Job // in scheduler.newest's list

	revision atomic.Uint32 // changes with the timetable, which voids a plan being made
	slack    time.Duration // how late next may be, to share a wake-up

	filed     bool // in its queue's tree, where next is the key and must not change
	planning  bool // a plan is being made, outside the lock
	paused    bool
	counted   bool // in scheduler.pending
	startOwed bool // RunAtStart waits for the first plan
	lastIsSet bool // last is from Since or a run, not merely when the job was added
	ended     bool
	retired   bool // ended, and no call is running
}

// Schedule runs f at the times of t, by the wall clock. It asks t for the first time before it
// returns, and refuses a trigger that has none with an error wrapping [ErrFinished]. A
// [trigger.At] that is past runs at once, unless [Since] covers it.
func (l *Loop) Schedule(t trigger.Trigger, f JobFunc, opts ...JobOption) (*Job, error) {
	j, since, err := l.jobs.newJob(f, opts)
	switch {
	case err != nil:
		return nil, err
	case j.policy.fixedDelay:
		return nil, errors.New("loop: FixedDelay is for Loop.Every only, not Schedule")
	case j.policy.spreads:
		return nil, errors.New("loop: Spread is for Loop.Every only; with Schedule, use trigger.Jitter")
	}
	now := l.jobs.wall.now()
	if j.timetable, err = l.jobs.byTrigger(t, now, since); err != nil {
		return nil, err
	}
	j.handled = since.Round(0)
	return l.jobs.add(j, now, since)
}

// Every runs f every d of elapsed time, first at d from this call. Run k is due k periods after
// the call, so nothing drifts. It ignores steps of the wall clock and time in suspend.
func (l *Loop) Every(d time.Duration, f JobFunc, opts ...JobOption) (*Job, error) {
	now := l.jobs.elapsed.now()
	j, since, err := l.jobs.newJob(f, opts)
	if err != nil {
		return nil, err
	}
	if err := wantPositive("Every", d); err != nil {
		return nil, err
	}
	j.timetable = l.jobs.byPeriod(d, j.policy, l.jobs.elapsedAt(since, now))
	return l.jobs.add(j, now, since)
}

// Name returns what was given to the option [Name], or "".
func (j *Job) Name() string { return j.policy.name }

// Next returns when the job is next due. It is the zero time while the job is paused, while a
// [FixedDelay] job runs, and when no time is left.
func (j *Job) Next() time.Time {
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	if !j.hasNext() {
		return time.Time{}
	}
	return j.queue.onWall(j.next)
}

func (j *Job) hasNext() bool { return !j.paused && !j.next.IsZero() }

// Last returns the scheduled time of the latest run that finished, well or not, before its
// context ended. Until there is one, it is the [Since] time, or else when the job was added. It
// is what to store across a restart, and works after the job has ended or the loop has closed.
func (j *Job) Last() time.Time {
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	return j.last
}

// Cancel ends the job, cancels the context of a running call, and releases the job's function
// and trigger. To wait for the call, receive from [Job.Done].
func (j *Job) Cancel() {
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	j.end(context.Canceled)
	if j.work != nil {
		for _, r := range j.work.active {
			r.cancel()
		}
	}
}

// Done returns a channel that is closed once the job has ended and no call is running.
func (j *Job) Done() <-chan struct{} {
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	if j.done == nil {
		j.done = make(chan struct{})
		if j.retired {
			close(j.done)
		}
	}
	return j.done
}

// Err returns nil until the job ends, and then why it did. The error is or wraps one of
// [ErrFinished], [ErrStop], [ErrClosed], [context.Canceled] after Cancel, the last failure after
// [MaxFailures], or what went wrong in the trigger.
func (j *Job) Err() error {
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	if !j.ended {
		return nil
	}
	return j.reason
}

// refusal says why the job can no longer be changed, if so.
func (j *Job) refusal() error {
	switch {
	case j.s.loop.engine.Refusing():
		return ErrClosed
	case j.ended:
		return fmt.Errorf("loop: the job has ended: %w", j.reason)
	}
	return nil
}

// change applies edit under the lock, unless the job has ended.
func (j *Job) change(edit func() error) error {
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	if err := j.refusal(); err != nil {
		return err
	}
	defer j.settle()
	return edit()
}

// Pause starts no more scheduled runs until Resume. A running call is left alone, and a run that
// is already due waits for Resume. Like Resume, RunNow and Reschedule, it fails if the job has ended.
func (j *Job) Pause() error {
	return j.change(func() error {
		j.paused = true
		j.holdQueuedRuns()
		return nil
	})
}

// Paused reports whether the job is paused.
func (j *Job) Paused() bool {
	j.s.mu.Lock()
	defer j.s.mu.Unlock()
	return j.paused && !j.ended
}

// Resume continues a paused job at its next time from now. Occurrences during the pause are not
// made up for or counted, except that a [trigger.At] runs at once.
func (j *Job) Resume() error {
	var p *jobPlan
	err := j.change(func() error {
		if j.paused && !j.planning && !j.next.IsZero() {
			p = j.beginPlan(j.queue.now(), afresh)
		}
		j.paused = false
		return nil
	})
	if p != nil {
		p.complete()
	}
	return err
}

// RunNow queues one run, also of a paused job, with the present as its scheduled time. It obeys
// the job's limit on overlap, and returns [ErrBusy] where an occurrence would be skipped.
func (j *Job) RunNow() error {
	return j.change(func() error {
		if j.full(true) {
			return ErrBusy
		}
		j.acceptExtra()
		return nil
	})
}

// Reschedule makes the job follow t from now on, as [Loop.Schedule] would. It keeps Last, the
// options and a pause. Runs that are due or running are left alone, and still count as overlap.
// After an error the job is unchanged.
func (j *Job) Reschedule(t trigger.Trigger) error {
	now := j.s.wall.now()
	var since time.Time
	err := j.change(func() error {
		if j.queue.isWall && j.handled.After(now) && !isOneShot(t) {
			since = j.handled // the clock has gone back, and nothing up to there will run again
		}
		return nil
	})
	if err != nil {
		return err
	}
	table, err := j.s.byTrigger(t, now, since)
	if err != nil {
		return err
	}
	return j.follow(table, now)
}

// RescheduleEvery is Reschedule for a period of elapsed time, as in [Loop.Every]. [FixedDelay]
// and [Spread] apply whenever the job follows such a period.
func (j *Job) RescheduleEvery(d time.Duration) error {
	if err := wantPositive("RescheduleEvery", d); err != nil {
		return err
	}
	now := j.s.elapsed.now()
	return j.follow(j.s.byPeriod(d, j.policy, now), now)
}

func (j *Job) follow(table timetable, now time.Time) error {
	return j.change(func() error {
		j.dropTimetable()
		if table.queue != j.queue || isOneShot(table.trigger) {
			j.handled = time.Time{}
		}
		j.timetable, j.reason = table, nil
		j.queue.saw(now)
		return nil
	})
}

func (j *Job) dropTimetable() {
	j.queue.unfile(j)
	j.trigger, j.next, j.planning = nil, time.Time{}, false
	j.revision.Add(1)
}

// settle follows every change to a job, and draws the consequences: which runs go to the workers,
// whether the job waits in its queue, and whether it is over.
func (j *Job) settle() {
	j.dispatch()
	if g, ok := j.trigger.(*grid); ok && j.policy.fixedDelay && !j.planning {
		if j.work != nil {
			j.queue.unfile(j)
			j.next = time.Time{}
		} else if j.next.IsZero() {
			j.next = g.afterDelay(j.queue.now())
		}
	}
	if j.hasNext() && !j.planning {
		j.queue.file(j)
	} else {
		j.queue.unfile(j)
	}
	// A queued run is a pending timer, and stands for its job.
	j.s.count(j, j.hasNext() && (j.work == nil || j.work.queued == 0))

	switch {
	case j.reason == nil || j.work != nil || j.retired:
	case !j.ended:
		j.end(j.reason)
	default:
		j.retired = true
		j.report(JobEvent{Kind: JobEnded, Err: j.reason})
		if j.done != nil {
			close(j.done)
		}
	}
}

// end takes the job out of the loop and leaves running calls alone. The first reason stands.
func (j *Job) end(reason error) {
	if j.ended {
		return
	}
	j.ended, j.reason, j.f = true, reason, nil
	j.dropTimetable()
	j.dropUnstartedRuns()
	j.s.remove(j)
	j.settle()
}
