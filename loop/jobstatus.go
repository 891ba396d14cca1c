package loop

import (
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// JobStatus is how a job stands at one moment.
type JobStatus struct {
	ID   uint64 // unique in the loop, and larger for a job that was added later
	Name string

	// One of Trigger and Period is set, until the job ends.
	Trigger trigger.Trigger // for [Loop.Schedule]
	Period  time.Duration   // for [Loop.Every]
	Next    time.Time       // as [Job.Next]
	Paused  bool

	Running      int       // how many calls of its function are under way
	RunningSince time.Time // when the oldest of them started
	PastTimeout  bool      // one of them has not returned, although its [Timeout] has passed

	Retrying bool      // a run waits for another attempt, after a failure or a [Snooze]
	RetryAt  time.Time // when that wait ends

	Failing     bool      // the latest occurrence that is over has failed, in its last attempt
	LastError   error     // of the latest call that failed, even if others have succeeded since
	LastErrorAt time.Time // when that call ended
}

// Status returns how the job stands. It does not allocate.
func (j *Job) Status() JobStatus { return JobStatus(j.core().Status()) }
