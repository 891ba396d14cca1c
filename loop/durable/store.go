package durable

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// Store is a database and its dialect. Get one from [SQLite] or [Postgres].
type Store interface {
	source() (sqldb.Kind, *sql.DB)
}

// SQLite keeps jobs in a SQLite database, version 3.38 or later. Several processes on one machine
// may share the file. A busy file is waited for.
//
// A database in memory lives in one connection, which the Scheduler keeps. To use that database
// for anything else, [Scheduler.PutTx] included, call db.SetMaxOpenConns(1) first.
func SQLite(db *sql.DB) Store { return pool{sqldb.SQLite, db} }

// Postgres keeps jobs in a PostgreSQL database, version 12 or later, for any number of replicas.
// The tables are looked for along the search path. If there are none, they are made in the
// current schema.
func Postgres(db *sql.DB) Store { return pool{sqldb.Postgres, db} }

type pool struct {
	kind sqldb.Kind
	db   *sql.DB
}

func (p pool) source() (sqldb.Kind, *sql.DB) { return p.kind, p.db }

// ErrCommitUnknown is wrapped by the error of a call whose commit the database did not confirm.
// The change may have been stored. It is safe to repeat the call, except that a second
// [Scheduler.RunNow] or [Scheduler.Rerun] adds another run if the first one's has ended.
var ErrCommitUnknown = sqldb.ErrCommitUnknown

// database is an open database and its statements.
type database struct {
	*sqldb.DB
	config
	sql      *statements
	observer *observer
}

// tx is a transaction in progress.
type tx struct {
	*sqldb.Tx
	db       *database
	sql      *statements
	triggers triggerCache
	joined   bool // it is part of a caller's transaction, which commits at some later time

	// What to report once the transaction has committed.
	events []Event
	notes  []note
}

// note is a line for the log.
type note struct {
	level   slog.Level
	message string
	attrs   []any
}

func (d *database) wrap(t *sqldb.Tx) *tx {
	return &tx{Tx: t, db: d, sql: d.sql, triggers: triggerCache{}}
}

// now returns the database's time. It is later than t.Now if the transaction has waited for a lock.
func (t *tx) now() time.Time { return t.AtLeast(time.Now()) }

func (t *tx) note(level slog.Level, message string, attrs ...any) {
	t.notes = append(t.notes, note{level, message, attrs})
}

func (t *tx) logNotes() {
	for _, n := range t.notes {
		t.db.log.Log(context.Background(), n.level, n.message, n.attrs...)
	}
}

// transact runs f in a transaction, perhaps more than once, and reports the events and notes of the try that commits.
func (d *database) transact(ctx context.Context, lane sqldb.Lane, mode sqldb.Mode, f func(*tx) error) error {
	var last *tx
	err := d.Transact(ctx, lane, mode, func(t *sqldb.Tx) error {
		last = d.wrap(t)
		return f(last)
	})
	if err == nil {
		last.logNotes()
		d.observer.report(last.events)
	}
	return err
}

// background runs a transaction that no caller waits for. It gives up on a connection that hangs.
func (d *database) background(lane sqldb.Lane, mode sqldb.Mode, f func(*tx) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), max(d.lease/3, 5*time.Second))
	defer cancel()
	return d.transact(ctx, lane, mode, f)
}

// jsonList encodes a statement's parameter. Its elements are strings, or structs of strings and
// numbers, which cannot fail to encode.
func jsonList[T any](list []T) string {
	if len(list) == 0 {
		return "[]"
	}
	encoded, _ := json.Marshal(list)
	return string(encoded)
}
