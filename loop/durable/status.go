package durable

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"
)

// Status is a stored job and how it stands.
type Status struct {
	Job
	// Next is when a run is next due, a retry included. It is zero if the job is paused or has no time left.
	Next time.Time
	// Running is set while some replica holds a lease on the job.
	Running bool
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

// Outcome is how a job's latest attempt ended.
type Outcome struct {
	Result           Result
	Scheduled, Ended time.Time
	Attempt          int
	Error            string // the first 1,000 bytes, if the run failed
}

// Result is the kind of an [Outcome].
type Result string

// The results.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"  // returned an error, panicked or timed out
	Stopped   Result = "stopped" // returned loop.ErrStop, which ended the job
	Lost      Result = "lost"    // its lease ended with no result recorded
	Missed    Result = "missed"  // was too late to start
)

// Get returns one job, or [ErrNotFound].
func (s *Scheduler) Get(ctx context.Context, name string) (status Status, err error) {
	defer explain("Get", &err)
	err = s.call(ctx, s.db.beginRead, func(t *tx) error {
		r, err := t.find(t.read, name)
		if err == nil {
			status = s.status(r, t.now, triggerCache{})
		}
		return err
	})
	if err != nil {
		return Status{}, aboutJob(name, err)
	}
	return status, nil
}

const maxPage = 10_000

// List returns up to limit jobs, at most 10,000, in the order of [Status.Next] and then of name.
// Those with no next time come last. Pass "" as the cursor for the first page, and then the one
// returned, until that is "". A job that runs meanwhile moves, and may be listed again.
func (s *Scheduler) List(ctx context.Context, cursor string, limit int) (page []Status, next string, err error) {
	defer explain("List", &err)
	if limit < 1 || limit > maxPage {
		return nil, "", fmt.Errorf("a limit of %d: want 1 to %d", limit, maxPage)
	}
	afterTime, afterName, err := decodeCursor(cursor)
	if err != nil {
		return nil, "", err
	}
	var rows []*row
	var now time.Time
	err = s.call(ctx, s.db.beginRead, func(t *tx) (err error) {
		now = t.now
		rows, err = t.rows(t.list, afterTime, afterName, limit+1)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	if len(rows) > limit {
		rows = rows[:limit]
		next = encodeCursor(rows[limit-1])
	}
	triggers := triggerCache{}
	for _, r := range rows {
		if !r.state.Deleted {
			page = append(page, s.status(r, now, triggers))
		}
	}
	return page, next, nil
}

func encodeCursor(r *row) string {
	return base64.RawURLEncoding.EncodeToString(append(binary.AppendVarint(nil, r.nextAt), r.name...))
}

func decodeCursor(cursor string) (nextAt int64, name string, err error) {
	if cursor == "" {
		return math.MinInt64, "", nil
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	nextAt, n := binary.Varint(data)
	if err != nil || n <= 0 || checkName("name", string(data[n:])) != nil {
		return 0, "", errors.New("the cursor is not one that List returned")
	}
	return nextAt, string(data[n:]), nil
}

func (s *Scheduler) status(r *row, now time.Time, triggers triggerCache) Status {
	t, err := r.trigger(triggers)
	st, last := &r.state, r.state.Last
	switch {
	case err != nil:
	case st.Fault != "":
		err = errors.New(st.Fault)
	case s.dispatcher.handlers[r.handler] == nil:
		err = fmt.Errorf("this replica has no handler %q", r.handler)
	}
	status := Status{
		Job:      Job{Name: r.name, Handler: r.handler, Trigger: t, Payload: r.payload},
		Next:     inZoneOf(t, st.nextStart()),
		Running:  st.leased() && st.Run.At.After(now),
		Paused:   st.paused(),
		Finished: r.stateErr == nil && st.finished(),
		Last:     Outcome{last.Result, inZoneOf(t, last.Scheduled), local(last.Ended), last.Attempt, last.Error},
		Skipped:  st.Skipped,
		Missed:   st.Missed,
		Err:      err,
	}
	status.setRules(r.rules)
	return status
}
