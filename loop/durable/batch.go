package durable

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"
)

// A statement reads or writes at most batchRows rows, and writes little more than batchBytes.
const (
	batchRows  = 500
	batchBytes = 4 << 20
)

// batch gathers changed rows, to write them with one statement. Its parameter is
//
//	{name: [state, next_at, wake_at]}
//
// and, where whole rows are written, goes on with handler, schedule, policy and the payload in hex.
type batch struct {
	*tx
	statement string
	whole     bool

	encoded   []byte
	count     int64
	removed   []string
	forgotten time.Time // the latest time of a one-off in removed
	err       error
}

func (t *tx) updating() *batch  { return &batch{tx: t, statement: t.update} }
func (t *tx) replacing() *batch { return &batch{tx: t, statement: t.replace, whole: true} }
func (t *tx) inserting() *batch { return &batch{tx: t, statement: t.insert, whole: true} }

// save writes the row or, if it has no more use, removes it. An error is kept for flush.
func (b *batch) save(r *row) {
	s := &r.state
	s.retain(b.now, b.retention)
	if s.removable(b.now) {
		b.removed = append(b.removed, r.name)
		if !s.Deleted && s.OneOff.After(b.forgotten) {
			b.forgotten = s.OneOff
		}
		return
	}
	storedState, err := json.Marshal(s)
	if err != nil {
		b.err = aboutJob(r.name, err)
		return
	}
	// A row that is overdue goes behind those that were found due before: see [queue].
	wakeAt := max(toMicros(s.wakeTime()), b.now.UnixMicro())
	b.encoded = fmt.Appendf(b.encoded, ",%s:[%s,%d,%d", toJSON(r.name), toJSON(string(storedState)), toMicros(s.nextStart()), wakeAt)
	if b.whole {
		b.encoded = fmt.Appendf(b.encoded, `,%s,%s,%s,"`, toJSON(r.handler), toJSON(r.schedule), toJSON(r.policy))
		b.encoded = append(hex.AppendEncode(b.encoded, r.payload), '"')
	}
	b.encoded = append(b.encoded, ']')
	if b.count++; len(b.encoded) > batchBytes {
		b.writeRows()
	}
}

func (b *batch) writeRows() {
	if b.count > 0 && b.err == nil {
		b.err = b.write("{" + string(b.encoded[1:]) + "}")
	}
	b.encoded, b.count = b.encoded[:0], 0
}

func (b *batch) write(rows string) error {
	result, err := b.conn.ExecContext(b.ctx, b.statement, rows)
	if err != nil || b.statement != b.insert {
		return err
	}
	written, err := result.RowsAffected()
	if err == nil && written != b.count {
		return errRaced
	}
	return err
}

// flush writes what is left, and returns the first error.
func (b *batch) flush() error {
	b.writeRows()
	if b.err == nil && len(b.removed) > 0 {
		b.err = b.exec(b.remove, toJSON(b.removed))
	}
	if b.err == nil && !b.forgotten.IsZero() {
		b.err = b.raiseForgotten(b.forgotten)
	}
	return b.err
}

// toJSON is for values that cannot fail to encode.
func toJSON[T string | []string | rules | []queuePosition](v T) string {
	encoded, _ := json.Marshal(v)
	return string(encoded)
}
