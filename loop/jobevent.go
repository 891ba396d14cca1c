package loop

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobs"
)

// JobEventKind says what a [JobEvent] reports.
type JobEventKind int

const (
	// RunFinished is a run that returned nil or [ErrStop].
	RunFinished JobEventKind = iota + 1
	// RunFailed is a run that returned an error, panicked or outlasted its [Timeout]. With
	// [Retry], each attempt has an event.
	RunFailed
	// RunSkipped is occurrences that found the job queued or running. The first of a series is
	// reported at once, and the rest as one event, before the job's next of another kind.
	RunSkipped
	// RunMissed is occurrences that were merged into a later one, or were later than [Grace].
	RunMissed
	// JobEnded is a job's last event, sent when [Job.Done] is closed.
	JobEnded
	// RunSnoozed is a call that returned [Snooze]. Its occurrence runs again.
	RunSnoozed
)

var jobEventNames = [...]string{
	RunFinished: "finished", RunFailed: "failed", RunSkipped: "skipped", RunMissed: "missed", JobEnded: "ended",
	RunSnoozed: "snoozed",
}

// String returns "finished", "failed", "skipped", "missed", "ended" or "snoozed".
func (k JobEventKind) String() string {
	if k < RunFinished || k > RunSnoozed {
		return fmt.Sprintf("JobEventKind(%d)", int(k))
	}
	return jobEventNames[k]
}

// JobEvent is something that happened to a job. See [WithObserver] and [AfterRun].
type JobEvent struct {
	Kind      JobEventKind
	Job       *Job
	Scheduled time.Time     // the run's scheduled time, or that of the first one skipped or missed
	Duration  time.Duration // how long the call took, if it finished, failed or snoozed
	Count     uint64        // how many occurrences were skipped or missed; 1 for the other kinds
	Err       error         // why the run failed, or why the job ended
}

// WithObserver calls observe with the events of all the loop's jobs, in order and one at a time,
// on a goroutine of its own. No job waits for it: beyond 8,192 undelivered events, new ones are
// dropped and counted in [Stats], except a run's if its job has no other of that kind waiting.
// [AfterRun] loses none. The observer may call any method of a job, and a panic in it is treated
// as in a callback. The last events are delivered after Close, and Shutdown waits for that.
func WithObserver(observe func(JobEvent)) Option {
	return func(c *config) error {
		if observe == nil {
			return errors.New("loop: WithObserver(nil): want a function")
		}
		c.observe = observe
		return nil
	}
}

func publicEvent(j *jobs.Job, e jobs.Event) JobEvent {
	return JobEvent{JobEventKind(e.Kind), (*Job)(j), e.Scheduled, e.Duration, e.Count, e.Err}
}

// takingEvents adapts a user's function, which may be nil.
func takingEvents(f func(JobEvent)) func(*jobs.Job, jobs.Event) {
	if f == nil {
		return nil
	}
	return func(j *jobs.Job, e jobs.Event) { f(publicEvent(j, e)) }
}
