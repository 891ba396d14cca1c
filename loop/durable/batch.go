package durable

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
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
// array that has an array for each row, with these strings or nulls:
//
//	0 name       1 address    2 status        3 failing
//	4 next_at    5 wake_at    6 deadline_at   7 expires_at   8 written_at
//	9 progress   11 history   13 schedule     15 policy      17 payload     19 handler
//
// Those from 9 to 18 are pairs: the position, from 1, and the length of the value within the second
// parameter. So the long values are neither escaped here nor parsed by the database. Unless whole
// rows are written, the array ends after the history, or after a schedule that has changed.
type batch struct {
	*tx
	statement string
	whole     bool

	count   int64
	fields  []byte       // the first parameter, but for its last bracket
	values  bytes.Buffer // the second; it grows by doubling, where append would copy it five times over
	removed []string
	err     error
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
	if r.progressErr == nil {
		toUTC(&r.State)
		encoded, err := json.Marshal(&r.progress)
		if err != nil {
			b.err = aboutJob(r.name, err)
			return
		}
		r.storedProgress = sqldb.ASCII(encoded)
	}
	b.setTimes(r)
	b.add(r)
	if len(b.fields)+b.values.Len() > batchBytes {
		b.writeRows()
	}
}

func (b *batch) add(r *row) {
	opening, failing := ",[", "0"
	if b.count == 0 {
		opening = "[["
	}
	if !r.Failed.IsZero() {
		failing = "1"
	}
	b.count++
	b.fields = append(append(b.fields, opening...), jsonString(r.name)...)
	for _, plain := range [...]string{r.address, string(r.state()), failing} {
		b.fields = append(append(append(b.fields, `,"`...), plain...), '"')
	}
	for _, t := range [...]sql.NullInt64{r.nextAt, r.wakeAt, micros(r.deadline()), r.expiresAt, r.writtenAt} {
		if t.Valid {
			b.addNumber(t.Int64)
		} else {
			b.fields = append(b.fields, ",null"...)
		}
	}
	b.addValue(r.storedProgress)
	b.addValue(string(r.history))
	if b.whole || r.rescheduled {
		b.addValue(r.schedule)
	}
	if b.whole {
		b.addValue(r.policy)
		b.addValue(string(r.payload))
		b.fields = append(append(b.fields, ','), jsonString(r.handler)...)
	}
	b.fields = append(b.fields, ']')
}

// addNumber writes a string, which PostgreSQL reads more quickly than a JSON number.
func (b *batch) addNumber(n int64) {
	b.fields = append(strconv.AppendInt(append(b.fields, `,"`...), n, 10), '"')
}

func (b *batch) addValue(value string) {
	b.addNumber(int64(b.values.Len()) + 1)
	b.addNumber(int64(len(value)))
	b.values.WriteString(value)
}

func jsonString(s string) []byte {
	encoded, _ := json.Marshal(s) // cannot fail
	return encoded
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

func (b *batch) writeRows() {
	if b.err == nil && b.count > 0 {
		b.err = b.write()
	}
	b.count, b.fields = 0, b.fields[:0]
	b.values.Reset()
}

func (b *batch) write() error {
	written, err := b.Affected(b.statement, string(append(b.fields, ']')), b.values.Bytes())
	switch {
	case err != nil || written == b.count:
		return err
	case b.statement == b.sql.insert:
		return sqldb.ErrConflict // another transaction added one of the names first
	}
	return fmt.Errorf("%d of %d locked rows were written", written, b.count)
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
