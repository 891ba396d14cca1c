package durable

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// State says where a job stands.
type State string

// A job is in exactly one of these states.
const (
	Waiting  State = "waiting"  // for its next time, for the end of a snooze, or for a replica
	Running  State = "running"  // a replica has leased it
	Retrying State = "retrying" // an attempt has failed or was lost, and the next has not started
	Paused   State = "paused"
	Done     State = "done" // nothing is left to run
)

// A [Filter] also takes these, which a job has beside its state.
const (
	Failing State = "failing" // its latest occurrence failed or was given up
	Stuck   State = "stuck"   // its run is past its Timeout or was canceled, and has not returned
)

// deleted is the state of a row that stays only until its lease ends.
const deleted State = "deleted"

// definition is the columns that Put sets.
type definition struct {
	name, handler    string
	schedule, policy string // the JSON of the trigger and of the rules
	payload          []byte
}

// digest identifies the work of a job: its handler and its payload.
func (d *definition) digest() int64 {
	hash := sha256.New()
	hash.Write([]byte(d.handler + "\x00"))
	hash.Write(d.payload)
	return int64(binary.BigEndian.Uint64(hash.Sum(nil)))
}

// progress is the JSON in the column of that name. It is a stored format.
type progress struct {
	jobstate.State
	Lease *lease `json:"lease,omitzero"` // on the run in the stage Running

	Skipped uint64    `json:"skipped,omitzero"`
	Missed  uint64    `json:"missed,omitzero"`
	Failed  time.Time `json:"failed,omitzero"` // the latest occurrence, if it failed or was given up
	Fault   string    `json:"fault,omitzero"`  // how the trigger failed, which ended the job
	Deleted bool      `json:"deleted,omitzero"`

	Since  time.Time `json:"since,omitzero"`  // when a recurring trigger was put
	Anchor time.Time `json:"anchor,omitzero"` // the reading of the clock that gave it its default start

	// These are for a one-off, and outlive its row in the table of removed ones.
	DueAt     int64 `json:"due_at,omitzero"`    // its time before any jitter, in Unix microseconds
	Immediate bool  `json:"immediate,omitzero"` // that time was left to mean now
	Digest    int64 `json:"digest,omitzero"`
}

// lease says who may call a job's handler. Its end is the column wake_at.
type lease struct {
	Token   string    `json:"token"` // unique to one claim
	Replica string    `json:"replica,omitzero"`
	Started time.Time `json:"started,omitzero"`
	Handler string    `json:"handler,omitzero"` // the run's, if Put has given the job another; the statement leases looks for it

	Reserved bool      `json:"reserved,omitzero"` // the handler is not called until this is cleared
	Canceled time.Time `json:"canceled,omitzero"` // by CancelRun
	CutOff   bool      `json:"cut_off,omitzero"`  // by Shutdown, so the run is not lost if the lease ends
	Orphaned bool      `json:"orphaned,omitzero"` // its job was deleted, so its end is not recorded
}

// row is one job as it was read. Changes reach the table through a [batch].
type row struct {
	definition
	progress
	history history
	rules   rules

	nextAt, wakeAt, expiresAt, writtenAt sql.NullInt64
	address                              string // where the database has the row, for as long as it is locked
	rescheduled                          bool   // schedule has changed, though Put did not change it

	storedProgress        string // as it was last read or saved
	progressErr, rulesErr error
}

func (r *row) decode() {
	err := json.Unmarshal([]byte(r.storedProgress), &r.progress)
	if run := r.Current(); err == nil && (r.Lease != nil) != (run != nil && run.Stage == jobstate.Running) {
		err = errors.New("the lease and the run do not match")
	}
	if err != nil {
		r.progress = progress{}
		r.progressErr = fmt.Errorf("reading the stored state: %w", err)
	}
	r.decodeRules()
}

// decodeLike is decode, but takes a copy from an earlier, leased version of the row if its progress
// has not changed since. Decoding would otherwise be a sixth of what a replica spends on a short run.
func (r *row) decodeLike(earlier *row) {
	if r.storedProgress != earlier.storedProgress {
		r.decode()
		return
	}
	work, lease := *earlier.Work, *earlier.Lease
	work.Active, work.Waiting = slices.Clone(work.Active), slices.Clone(work.Waiting)
	r.progress = earlier.progress
	r.Work, r.Lease = &work, &lease
	r.decodeRules()
}

func (r *row) decodeRules() {
	r.rules, r.rulesErr = rules{}, nil
	if r.policy == "{}" {
		return
	}
	err := json.Unmarshal([]byte(r.policy), &r.rules)
	if err == nil {
		err = r.rules.check()
	}
	if err != nil {
		r.rules, r.rulesErr = rules{}, fmt.Errorf("reading the stored policy: %w", err)
	}
}

// trigger returns the job's trigger, or an error if any part of the row cannot be read.
func (r *row) trigger(cache triggerCache) (trigger.Trigger, error) {
	if r.progressErr != nil {
		return nil, r.progressErr
	}
	if r.rulesErr != nil {
		return nil, r.rulesErr
	}
	return cache.read(r.schedule)
}

func (r *row) leasedTo(token string) bool {
	return r != nil && r.Lease != nil && r.Lease.Token == token
}

func (r *row) leaseEnd() time.Time { return time.UnixMicro(r.wakeAt.Int64).UTC() }

// isRunning reports whether some replica holds a lease that has not ended.
func (r *row) isRunning(now time.Time) bool { return r.Lease != nil && r.leaseEnd().After(now) }

// deadline returns when the leased run should have ended, or the zero time.
func (r *row) deadline() time.Time {
	switch l := r.Lease; {
	case l == nil || r.Deleted:
		return time.Time{}
	case !l.Canceled.IsZero() || l.Started.IsZero() || r.rules.Timeout == 0:
		return l.Canceled
	default:
		return l.Started.Add(r.rules.Timeout)
	}
}

func (r *row) state() State {
	switch run := r.Current(); {
	case r.progressErr != nil && r.nextAt.Valid:
		return Waiting
	case r.Deleted:
		return deleted
	case r.Lease != nil:
		return Running
	case r.Finished():
		return Done
	case r.Paused:
		return Paused
	case run != nil && run.Failures+run.Lost > 0:
		return Retrying
	}
	return Waiting
}

// micros returns a time as the indexed columns hold it. It rounds up, so that nothing is found due early.
func micros(t time.Time) sql.NullInt64 {
	if t.IsZero() {
		return sql.NullInt64{}
	}
	return sql.NullInt64{Int64: t.Add(time.Microsecond - 1).UnixMicro(), Valid: true}
}
