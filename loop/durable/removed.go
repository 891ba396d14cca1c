package durable

import (
	"database/sql"
	"encoding/json"
	"slices"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// keptRemovals is how many of the latest removals of one-offs are remembered by name. Of the
// earlier ones only the latest time is, in the column forgotten_until.
const keptRemovals = 1_000_000

// removedOneOff is what remains of a finished one-off after its retention, so that it does not run again.
type removedOneOff struct {
	Name      string
	DueAt     int64
	Immediate bool
	Digest    int64
	Serial    int64
}

// removeExpired removes a batch of the one-offs whose retention has ended, and returns how many.
func (t *tx) removeExpired() (n int, err error) {
	var removed []removedOneOff
	err = t.Each(func(rows *sql.Rows) error {
		var name string
		var stored sql.RawBytes
		if err := rows.Scan(&name, &stored); err != nil {
			return err
		}
		var p progress
		_ = json.Unmarshal(stored, &p) // a row that was spoiled must not keep the others
		removed = append(removed, removedOneOff{Name: name, DueAt: p.DueAt, Immediate: p.Immediate, Digest: p.Digest})
		return nil
	}, t.sql.removeExpired, t.Now.UnixMicro(), batchRows)
	if err != nil || len(removed) == 0 {
		return 0, err
	}
	total, err := sqldb.Value[int64](t.Tx, t.sql.countRemovals, len(removed))
	if err != nil {
		return 0, err
	}
	for i := range removed {
		removed[i].Serial = total - int64(i)
	}
	if err := t.Exec(t.sql.addRemoved, jsonList(removed)); err != nil {
		return 0, err
	}
	forgotten, err := sqldb.Column[int64](t.Tx, t.sql.forgetRemoved, total-keptRemovals)
	if err == nil && len(forgotten) > 0 {
		err = t.Exec(t.sql.raiseForgotten, slices.Max(forgotten))
	}
	return len(removed), err
}

// removals is what is known of some names that have no row.
type removals struct {
	byName         map[string]removedOneOff
	forgottenUntil int64 // a one-off that is later, and is not in byName, has never run
}

func (t *tx) readRemovals(names []string) (r removals, err error) {
	if len(names) == 0 {
		return r, nil
	}
	r.byName = map[string]removedOneOff{}
	err = t.Each(func(rows *sql.Rows) error {
		var one removedOneOff
		err := rows.Scan(&one.Name, &one.DueAt, &one.Immediate, &one.Digest)
		r.byName[one.Name] = one
		return err
	}, t.sql.readRemoved, jsonList(names))
	if err == nil {
		r.forgottenUntil, err = sqldb.Value[int64](t.Tx, t.sql.forgottenUntil)
	}
	return r, err
}
