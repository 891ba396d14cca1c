package durable

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// A statement reads or writes at most batchRows rows, and writes little more than batchBytes.
const (
	batchRows  = 1000
	batchBytes = 4 << 20
)

// batch gathers changed rows, to write them with one statement. Its first parameter is a JSON
// array that has, for each row,
//
//	[name, status, failing, next_at, wake_at, deadline_at, expires_at, written_at, progress, history, address, schedule]
//
// Where whole rows are written, that goes on with handler, policy, and the position and length of
// the payload within the second parameter.
type batch struct {
	*tx
	statement string
	whole     bool

	values   [][]any
	payloads []byte
	size     int
	removed  []string
	err      error
}

func (t *tx) updating() *batch  { return &batch{tx: t, statement: t.sql.update} }
func (t *tx) replacing() *batch { return &batch{tx: t, statement: t.sql.replace, whole: true} }
func (t *tx) inserting() *batch { return &batch{tx: t, statement: t.sql.insert, whole: true} }

// save writes the row or, if it has no more use, removes it. An error is kept for flush.
func (b *batch) save(r *row) {
	if r.Deleted && r.Lease == nil {
		b.removed = append(b.removed, r.name)
		return
	}
	storedProgress := r.unreadable
	if r.progressErr == nil {
		toUTC(&r.State)
		encoded, err := json.Marshal(&r.progress)
		if err != nil {
			b.err = aboutJob(r.name, err)
			return
		}
		storedProgress = sqldb.ASCII(encoded)
	}
	b.setTimes(r)
	values := append(make([]any, 0, 16), r.name, r.state(), !r.Failed.IsZero(), nullable(r.nextAt), nullable(r.wakeAt),
		nullable(micros(r.deadline())), nullable(r.expiresAt), nullable(r.writtenAt), storedProgress, r.history, r.address)
	switch {
	case b.whole:
		values = append(values, r.schedule, r.handler, r.policy, len(b.payloads)+1, len(r.payload))
		b.payloads = append(b.payloads, r.payload...)
	case r.rescheduled:
		values = append(values, r.schedule)
	}
	b.values = append(b.values, values)
	b.size += len(storedProgress) + len(r.history) + len(r.schedule)
	if b.size+len(b.payloads) > batchBytes {
		b.writeRows()
	}
}

// setTimes derives the indexed times from the row's progress.
func (b *batch) setTimes(r *row) {
	now := b.now()
	r.writtenAt = micros(now)
	if r.progressErr != nil {
		return
	}
	r.nextAt = micros(r.WakeAt())
	if r.Lease == nil {
		r.wakeAt = r.nextAt
		// A row that is overdue goes behind those that were found due before: see [queue].
		r.wakeAt.Int64 = max(r.wakeAt.Int64, b.Now.UnixMicro())
	}
	if !r.OneOff || !r.Finished() {
		r.expiresAt = sql.NullInt64{}
		return
	}
	r.writtenAt = sql.NullInt64{} // no correction of the clock brings a one-off back
	if !r.expiresAt.Valid {
		r.expiresAt = micros(time.UnixMicro(max(r.DueAt, now.UnixMicro())).Add(b.db.retention))
	}
}

// toUTC is needed because JSON has no room for the seconds of a zone's offset.
func toUTC(s *jobstate.State) {
	s.Next = s.Next.UTC()
	for _, runs := range [...][]jobstate.Run{s.Active(), s.Waiting()} {
		for i := range runs {
			runs[i].Scheduled, runs[i].NotBefore = runs[i].Scheduled.UTC(), runs[i].NotBefore.UTC()
		}
	}
}

func nullable(n sql.NullInt64) *int64 {
	if !n.Valid {
		return nil
	}
	return &n.Int64
}

func (b *batch) writeRows() {
	if b.err == nil && len(b.values) > 0 {
		b.err = b.write()
	}
	b.values, b.payloads, b.size = b.values[:0], nil, 0
}

func (b *batch) write() error {
	args := []any{jsonList(b.values)}
	if b.whole {
		args = append(args, append(b.payloads, 0)) // a driver may take an empty one for NULL
	}
	written, err := b.Affected(b.statement, args...)
	switch {
	case err != nil || written == int64(len(b.values)):
		return err
	case b.statement == b.sql.insert:
		return sqldb.ErrConflict // another transaction added one of the names first
	}
	return fmt.Errorf("%d of %d locked rows were written", written, len(b.values))
}

// flush writes what is left, and returns the first error.
func (b *batch) flush() error {
	b.writeRows()
	if b.err == nil && len(b.removed) > 0 {
		b.err = b.Exec(b.sql.remove, jsonList(b.removed))
	}
	b.removed = nil
	return b.err
}
