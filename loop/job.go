package loop

import (
	"context"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobs"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

var (
	// ErrStop ends the job whose [JobFunc] returns it, wrapped or not. The run has not failed. It does
	// not end a schedule that the job was given after the run came due.
	ErrStop = jobstate.ErrStop

	// ErrFinished means that a job has nothing left to run: its trigger has no next time, or
	// [MaxRuns] was reached. It is why such a job ends, and why such a trigger is refused.
	ErrFinished = jobstate.ErrFinished

	// ErrBusy is returned by [Job.RunNow] when the job is already queued or running.
	ErrBusy = jobstate.ErrBusy
)

// Snooze returns an error that asks for the same occurrence to run again after d. Return it, wrapped
// or not, from a [JobFunc] or a durable handler. The run has not failed, and spends no attempt of
// [Retry], though [Attempt] counts the call. The job is busy meanwhile, but holds no worker. A d of
// zero or less means at once.
func Snooze(d time.Duration) error { return &jobstate.SnoozeError{Wait: d} }

// Permanent marks a job's failure as one that [Retry] does not try again. The schedule goes on. The
// error has err's text, wraps err, and may itself be wrapped. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &jobstate.PermanentError{Err: err}
}

// JobFunc is one run of a job. Its context ends when the job is canceled, the loop closes, the
// job's [Timeout] passes, or the call returns. An error or a panic is logged, and the job goes on.
// With [WithPanicHandler], a panic goes to that handler.
type JobFunc func(ctx context.Context) error

// Job is a function that runs on a schedule. Get one from [Loop.Schedule] or [Loop.Every].
//
// By default a job never overlaps itself: an occurrence that finds it queued or running is
// skipped. Occurrences that were missed, in a stall or a suspend, merge into one run.
//
// Its methods are safe from any goroutine and from the job's own function, and none waits for a run.
type Job jobs.Job

func (j *Job) core() *jobs.Job { return (*jobs.Job)(j) }

// Name returns what was given to the option [Name], or "".
func (j *Job) Name() string { return j.core().Name() }

// Next returns when the job is next due. It is the zero time while the job is paused, while a
// [FixedDelay] job runs, and when no time is left.
func (j *Job) Next() time.Time { return j.core().Status().Next }

// Last returns the scheduled time of the latest run that finished, well or not, before its
// context ended. Until there is one, it is the [Since] time, or else when the job was added. It
// works after the job has ended or the loop has closed.
//
// Across a restart, prefer [Job.Checkpoint]. Last passes an unfinished run that a later one overtook,
// and stays behind what Resume or Reschedule dropped.
func (j *Job) Last() time.Time { return j.core().Last() }

// Checkpoint returns what to store, to the nanosecond, and pass to [Since] after a restart. The new
// job then carries on where this one stands.
//
// It never passes an occurrence that is waiting, running or to be retried, or that was cut off by
// Close or Cancel. It moves past those that a skip, [Grace], Resume or Reschedule dropped. RunNow
// does not move it, except that under [FixedDelay] it is the end of the last run of any kind. It
// works after the job has ended or the loop has closed.
//
// A restart finds an unfinished run as a missed one. But if the schedule has fixed times, with no
// jitter and no start left to default, a job with [AllowOverlap] or [KeepWaiting] first takes up as
// many runs as it could hold, one by one.
//
// A restart knows only the newest schedule. If runs of an earlier one are unfinished, it makes one
// run for them. That run has the oldest one's time, to the second, unless the new schedule has had a
// time since then or counts from Since: it then has the time of the Reschedule.
//
// A job that is restarted with [StartPaused] keeps an unfinished run for Resume. Where the
// schedule counts from Since, that moves it earlier by less than a second.
func (j *Job) Checkpoint() time.Time { return j.core().Checkpoint() }

// Trigger returns the schedule that the job follows, for [trigger.Same] or [trigger.Marshal]. It is
// nil for a period of [Loop.Every], and once the job has ended.
func (j *Job) Trigger() trigger.Trigger { return j.core().Status().Trigger }

// Running reports whether the job's function is being called.
func (j *Job) Running() bool { return j.core().Status().Running > 0 }

// LastRun returns the [RunFinished], [RunFailed] or [RunSnoozed] event of the call that returned
// last, or false if none has.
func (j *Job) LastRun() (e JobEvent, ok bool) {
	last, ok := j.core().LastRun()
	if !ok {
		return JobEvent{}, false
	}
	return publicEvent(j.core(), last), true
}

// Cancel ends the job, cancels the context of a running call, and releases the job's function
// and trigger. To wait for the call, receive from [Job.Done].
func (j *Job) Cancel() { j.core().Cancel() }

// Remove is Cancel, except that a running call keeps its context and finishes. Until then the job
// keeps its name, so that a replacement cannot overlap it: wait for [Job.Done], then add that.
func (j *Job) Remove() { j.core().Remove() }

// Done returns a channel that is closed once the job has ended and no call is running.
func (j *Job) Done() <-chan struct{} { return j.core().Done() }

// Err returns nil until the job ends, and then why it did. The error is or wraps one of
// [ErrFinished], [ErrStop], [ErrClosed], [context.Canceled] after Cancel or Remove, the last failure
// after [MaxFailures], or what went wrong in the trigger.
func (j *Job) Err() error { return j.core().Err() }

// Pause starts no more scheduled runs until Resume. A running call is left alone, and a run that
// is already due waits for Resume. Like Resume, RunNow and Reschedule, it fails if the job has ended.
func (j *Job) Pause() error { return j.core().Pause() }

// Paused reports whether the job is paused.
func (j *Job) Paused() bool { return j.core().Status().Paused }

// Resume continues a paused job at its next time from now. Occurrences during the pause are not
// made up for or counted, except that a [trigger.At] runs at once.
func (j *Job) Resume() error { return j.core().Resume() }

// RunNow queues one run, also of a paused job, with the present as its scheduled time. It obeys
// the job's limit on overlap, and returns [ErrBusy] where an occurrence would be skipped.
func (j *Job) RunNow() error { return j.core().RunNow() }

// Reschedule makes the job follow t from now on, as [Loop.Schedule] would. It keeps Last, the
// options and a pause. Runs that are due or running are left alone, and still count as overlap,
// but a [trigger.At] waits for them and is not skipped. After an error the job is unchanged.
//
// Those runs belong to the old schedule: neither [ErrStop] nor [MaxFailures] ends the job through
// them. If the old schedule was a [trigger.At], its run is not started or tried again.
func (j *Job) Reschedule(t trigger.Trigger) error { return j.core().Reschedule(t) }

// RescheduleEvery is Reschedule for a period of elapsed time, as in [Loop.Every]. [FixedDelay]
// and [Spread] apply whenever the job follows such a period.
func (j *Job) RescheduleEvery(d time.Duration) error {
	if err := wantPositive("RescheduleEvery", d); err != nil {
		return err
	}
	return j.core().RescheduleEvery(d)
}

// ScheduledTime returns the time for which a run was scheduled, spread or jitter included, given
// its context or one derived from it. For missed occurrences that were merged it is the latest.
// It works in a durable handler too. For any other context it is the zero time.
func ScheduledTime(ctx context.Context) time.Time { return jobstate.InfoOf(ctx).Scheduled }

// Occurrence is [ScheduledTime] before any jitter or spread. It is equal, to the nanosecond, in every
// process that has the same schedule, so it can key an idempotent write. An interval with no start
// of its own is the same schedule where it counts from the same [Since].
func Occurrence(ctx context.Context) time.Time { return jobstate.InfoOf(ctx).Occurrence() }

// Attempt returns 1 for a run's first call, and one more for each [Retry] or [Snooze]. For a context
// that is not a run's it is 0.
func Attempt(ctx context.Context) int { return jobstate.InfoOf(ctx).Attempt }
