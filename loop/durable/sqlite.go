package durable

import (
	"database/sql"
	"errors"
	"strings"
)

// SQLite keeps jobs in a SQLite database, version 3.41 or later. Several processes on one machine
// may share the file: a busy one is waited for, and no setting is needed or changed.
//
// An in-memory database lives in one connection, so it needs db.SetMaxOpenConns(1).
func SQLite(db *sql.DB) Store { return sqliteStore{db} }

type sqliteStore struct{ db *sql.DB }

func (s sqliteStore) connect(c *config) *database {
	d := newDatabase(s.db, c)
	d.statements = sqliteStatements(d.jobs, d.meta)
	// SQLite has one writer, so taking turns here is cheaper than finding the file busy.
	d.callers = make(chan struct{}, 1)
	d.dispatcher = d.callers
	// Drivers share SQLite's messages, but no error type. What wraps one may quote a job's name.
	d.busy = func(err error) bool {
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		message := err.Error()
		return strings.Contains(message, "database") && strings.Contains(message, " is locked")
	}
	d.inspect = func(t *tx) error {
		inMemory, err := column[string](t, "SELECT name FROM pragma_database_list WHERE name = 'main' AND file = ''")
		if len(inMemory) > 0 && s.db.Stats().MaxOpenConnections != 1 {
			c.log.Warn("tickloop: an in-memory SQLite database needs db.SetMaxOpenConns(1), or a second connection finds it empty")
		}
		return err
	}
	return d
}

// sqliteStatements needs no row locks: BEGIN IMMEDIATE takes the one write lock. CROSS JOIN,
// INDEXED BY and the upserts leave the planner no way to scan the table, whatever its statistics say.
func sqliteStatements(jobs, meta string) statements {
	const selectAll = `SELECT ` + allColumns + `, ''` // rows are found again by name, and need no address
	byName := ` FROM (SELECT value FROM json_each(?1)) CROSS JOIN ` + jobs + ` INDEXED BY ` + jobs + `_name ON name = value`
	byWake := ` FROM ` + jobs + ` INDEXED BY ` + jobs + `_wake `
	insert := `INSERT INTO ` + jobs + ` (name, state, next_at, wake_at, handler, schedule, policy, payload)
		SELECT key, value->>0, value->>1, value->>2, `
	insertWhole := insert + `value->>4, value->>5, value->>6, unhex(value->>7) FROM json_each(?1) WHERE true`
	setState := ` ON CONFLICT (name) DO UPDATE SET state = excluded.state, next_at = excluded.next_at, wake_at = excluded.wake_at`
	return statements{
		beginRead:  `BEGIN`,
		beginWrite: `BEGIN IMMEDIATE`,

		hasTable: `SELECT name FROM sqlite_schema WHERE type = 'table' AND name = ?1`,
		create: []string{
			`CREATE TABLE ` + meta + ` (version INTEGER NOT NULL, forgotten_until INTEGER NOT NULL) STRICT`,
			`CREATE TABLE ` + jobs + ` (name TEXT NOT NULL, handler TEXT NOT NULL, next_at INTEGER NOT NULL, wake_at INTEGER NOT NULL,
				state TEXT NOT NULL, policy TEXT NOT NULL, schedule TEXT NOT NULL, payload BLOB NOT NULL) STRICT`,
			`CREATE UNIQUE INDEX ` + jobs + `_name ON ` + jobs + ` (name)`,
			`CREATE INDEX ` + jobs + `_wake ON ` + jobs + ` (handler, wake_at, name)`,
			`CREATE INDEX ` + jobs + `_next ON ` + jobs + ` (next_at, name)`,
		},

		read:    selectAll + byName,
		lock:    selectAll + byName,
		tryLock: `SELECT ` + columnsNoPayload + `, ''` + byName,
		lockDue: selectAll + byWake + `
			WHERE handler = ?1 AND (wake_at, name) > (?2, ?3) AND wake_at <= ?4 ORDER BY wake_at, name LIMIT ?5`,
		firstWake: `SELECT (SELECT wake_at` + byWake + `
				WHERE handler = value->>'Handler' AND (wake_at, name) > (value->>'WakeAt', value->>'Name')
				ORDER BY wake_at, name LIMIT 1)
			FROM json_each(?1) ORDER BY key`,
		handlers: distinctHandlers(byWake),
		list: selectAll + ` FROM ` + jobs + ` INDEXED BY ` + jobs + `_next
			WHERE (next_at, name) > (?1, ?2) ORDER BY next_at, name LIMIT ?3`,

		insert: insertWhole + ` ON CONFLICT (name) DO NOTHING`,
		replace: insertWhole + setState + `,
			handler = excluded.handler, schedule = excluded.schedule, policy = excluded.policy, payload = excluded.payload`,
		update: insert + `'', '', '', x'' FROM json_each(?1) WHERE true` + setState,
		remove: `DELETE FROM ` + jobs + ` INDEXED BY ` + jobs + `_name WHERE name IN (SELECT value FROM json_each(?1))`,
	}
}
