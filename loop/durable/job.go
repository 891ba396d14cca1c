package durable

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

const (
	maxNameBytes    = 512
	maxPayloadBytes = 1 << 20
)

var (
	// ErrNotFound is returned for a name that no stored job has.
	ErrNotFound = errors.New("no such job")
	// ErrLeaseLost is the [context.Cause] of a run whose lease could not be renewed.
	ErrLeaseLost = errors.New("durable: the run's lease was lost")
	// ErrRunCanceled is the [context.Cause] of a run that [Scheduler.CancelRun] has ended.
	ErrRunCanceled = errors.New("durable: the run was canceled")
)

// Handler does a job's work, on one of the loop's workers. An error or a panic fails the run.
// [loop.Permanent] makes a failure final, [loop.Snooze] has the occurrence run again later, and
// [loop.ErrStop], wrapped or not, ends the job.
//
// The context ends when the job's Timeout passes or [Scheduler.CancelRun] is called. It also ends
// when the lease is lost, the loop closes, or [Scheduler.Shutdown] gives up; then the result no
// longer counts. [loop.ScheduledTime], [loop.Occurrence] and [loop.Attempt] can read the context.
type Handler func(ctx context.Context, run Run) error

// Run is one call of a [Handler]. Job and Scheduled are the same in every attempt at an
// occurrence, so they can key an idempotent write.
type Run struct {
	Job       string
	Payload   []byte
	Scheduled time.Time // of occurrences that were merged, the latest
	Attempt   int       // counts every call from 1, also those that were snoozed or lost
}

// Job is what [Scheduler.Put] stores. The zero value of each policy is the default of package loop.
type Job struct {
	// Name identifies the job, and Handler is a key of the map given to [Open]. Each is 1 to 512
	// bytes of UTF-8 without NUL.
	Name, Handler string
	// Trigger must be one that [trigger.Marshal] accepts. A zone that was left to default becomes
	// that of the process whose Put first stores the trigger.
	Trigger trigger.Trigger
	// Payload is at most 1 MiB.
	Payload []byte

	// CatchUp runs the latest so many missed occurrences, oldest first, instead of merging them
	// into one run. The most is 1,000.
	CatchUp int
	// Grace drops, as missed, an occurrence that cannot first start within so long of its time.
	Grace time.Duration
	// Timeout ends each run's context. A run that takes that long has failed, whatever it returns,
	// and the job is busy until it does return.
	Timeout time.Duration
	// Retry tries a failed run again. The job is busy meanwhile.
	Retry Retry
	// AtMostOnce gives up a run whose process died or lost its lease, instead of running it again.
	// The same goes for a run that Shutdown cut off.
	AtMostOnce bool
}

// Retry is as loop.Retry: waits double from First up to Longest, with jitter. The zero value never retries.
type Retry struct {
	Attempts       int           // counts the first; one that is lost, snoozed or cut off by Shutdown is not counted
	First, Longest time.Duration // both are required
}

// rules is the stored form of a job's policies. Durations are in nanoseconds.
type rules struct {
	CatchUp      int           `json:"catch_up,omitzero"`
	Grace        time.Duration `json:"grace,omitzero"`
	Timeout      time.Duration `json:"timeout,omitzero"`
	Attempts     int           `json:"attempts,omitzero"`
	RetryFirst   time.Duration `json:"retry_first,omitzero"`
	RetryLongest time.Duration `json:"retry_longest,omitzero"`
	AtMostOnce   bool          `json:"at_most_once,omitzero"`
}

func (j *Job) rules() rules {
	return rules{j.CatchUp, j.Grace, j.Timeout, j.Retry.Attempts, j.Retry.First, j.Retry.Longest, j.AtMostOnce}
}

func (j *Job) setRules(r rules) {
	j.CatchUp, j.Grace, j.Timeout, j.Retry, j.AtMostOnce = r.CatchUp, r.Grace, r.Timeout, Retry(r.retry()), r.AtMostOnce
}

func (r rules) retry() jobstate.Retry {
	return jobstate.Retry{Attempts: r.Attempts, First: r.RetryFirst, Longest: r.RetryLongest}
}

func (r rules) policy() *jobstate.Policy {
	return &jobstate.Policy{Retry: r.retry(), Grace: r.Grace, CatchUp: r.CatchUp, AtMostOnce: r.AtMostOnce}
}

func (r rules) check() error {
	switch {
	case r.Grace < 0:
		return fmt.Errorf("a Grace of %v: want zero or more", r.Grace)
	case r.Timeout < 0:
		return fmt.Errorf("a Timeout of %v: want zero or more", r.Timeout)
	case r.retry() != jobstate.Retry{}:
		if err := r.retry().Check(); err != nil {
			return err
		}
	}
	if r.CatchUp == 0 {
		return nil
	}
	return jobstate.CheckCatchUp(r.CatchUp)
}

func (j *Job) check() error {
	if len(j.Payload) > maxPayloadBytes {
		return fmt.Errorf("the payload is %d bytes; the limit is %d", len(j.Payload), maxPayloadBytes)
	}
	return errors.Join(checkName("name", j.Name), checkName("handler's name", j.Handler), j.rules().check())
}

// checkName refuses what PostgreSQL cannot hold in an indexed text column, so that both stores
// take the same names.
func checkName(what, name string) error {
	switch {
	case name == "":
		return fmt.Errorf("the %s is empty", what)
	case len(name) > maxNameBytes:
		return fmt.Errorf("the %s is %d bytes; the limit is %d", what, len(name), maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
		return fmt.Errorf("the %s is not UTF-8 text without NUL", what)
	}
	return nil
}

// aboutJob names the job in an error, briefly if the name is overlong.
func aboutJob(name string, err error) error { return fmt.Errorf("job %.100q: %w", name, err) }
