package durable

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"
	"time"
)

// A statement reads or writes at most batchRows rows, and writes little more than batchBytes.
const (
	batchRows  = 1000
	batchBytes = 4 << 20
)

// batch gathers changed rows, to write them with one statement. Its parameter is
//
//	{name: [state, next_at, wake_at, address]}
//
// and, where whole rows are written, goes on with handler, schedule, policy and the payload in hex.
type batch struct {
	*tx
	statement string
	whole     bool

	encoded   *bytes.Buffer // nil while count is zero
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
	if b.count++; b.count == 1 {
		b.encoded = buffers.Get().(*bytes.Buffer)
		b.encoded.WriteByte('{')
	} else {
		b.encoded.WriteByte(',')
	}
	values := []any{string(storedState), toMicros(s.nextStart()), wakeAt, r.address}
	if b.whole {
		values = append(values, r.handler, r.schedule, r.policy, hex.EncodeToString(r.payload))
	}
	encoder := json.NewEncoder(b.encoded) // cannot fail on strings and integers
	_ = encoder.Encode(r.name)
	b.encoded.WriteByte(':')
	_ = encoder.Encode(values)
	if b.encoded.Len() > batchBytes {
		b.writeRows()
	}
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (b *batch) writeRows() {
	if b.count == 0 {
		return
	}
	if b.encoded.WriteByte('}'); b.err == nil {
		b.err = b.write(b.encoded.String())
	}
	b.encoded.Reset()
	buffers.Put(b.encoded)
	b.encoded, b.count = nil, 0
}

func (b *batch) write(rows string) error {
	result, err := b.conn.ExecContext(b.ctx, b.statement, rows)
	if err != nil {
		return err
	}
	written, err := result.RowsAffected()
	switch {
	case err != nil || written == b.count:
		return err
	case b.statement == b.insert:
		return errRaced
	}
	return fmt.Errorf("%d of %d locked rows were written", written, b.count)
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
func toJSON[T []string | rules | []queuePosition](v T) string {
	encoded, _ := json.Marshal(v)
	return string(encoded)
}
