package durable

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"
)

// Postgres keeps jobs in a PostgreSQL database, version 12 or later, for any number of replicas.
// The tables are made in the connection's current schema.
func Postgres(db *sql.DB) Store { return postgresStore{db} }

type postgresStore struct{ db *sql.DB }

func (s postgresStore) connect(c *config) *database {
	d := newDatabase(s.db, c)
	d.statements = postgresStatements(d.jobs, d.meta, max(c.lease, time.Second))
	// The dispatcher has slots of its own, so that no slow Put keeps a lease from being renewed.
	d.callers, d.dispatcher = make(chan struct{}, 2), make(chan struct{}, 2)
	d.deadlocked = func(err error) bool {
		var server interface{ SQLState() string }
		return errors.As(err, &server) && server.SQLState() == "40P01"
	}
	return d
}

// postgresStatements has the server end a transaction whose replica is silent for patience, which
// frees its row locks. No statement has a join, and the settings leave the planner only index
// scans. Nor is a plan kept for new parameters: one made for a small table may read a whole index.
func postgresStatements(jobs, meta string, patience time.Duration) statements {
	begin := fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL tcp_user_timeout = %[1]d;
		SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
		SET LOCAL plan_cache_mode = force_custom_plan`,
		min(patience.Milliseconds(), math.MaxInt32))
	const selectAll = `SELECT ` + allColumns + `, ctid::text`
	from := ` FROM ` + jobs + ` `
	named := `WHERE name = ANY (ARRAY(SELECT json_array_elements_text($1::json)))`
	const stateValues = `v->>0, (v->>1)::bigint, (v->>2)::bigint`
	const wholeValues = stateValues + `, v->>4, v->>5, v->>6, decode(v->>7, 'hex')`
	const stateColumns = `state, next_at, wake_at`
	const wholeColumns = stateColumns + `, handler, schedule, policy, payload`
	// Only locked rows are written, so their ctid holds, and saves a second descent of the index.
	// OFFSET 0 keeps the lookup by name from being repeated for each column.
	set := func(columns, values string) string {
		return `UPDATE ` + jobs + ` SET (` + columns + `) = (SELECT ` + values + ` FROM (SELECT $1::jsonb->name OFFSET 0) AS given(v))
			WHERE ctid = ANY (ARRAY(SELECT (value->>3)::tid FROM jsonb_each($1::jsonb)))`
	}
	return statements{
		beginRead:  begin,
		beginWrite: begin,
		clock:      `SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint`,

		lockSchema: `SELECT pg_advisory_xact_lock(hashtextextended('` + meta + `', 0))`,
		hasTable:   `SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1`,
		create: []string{
			`CREATE TABLE ` + meta + ` (version integer PRIMARY KEY, forgotten_until bigint NOT NULL)`,
			// Each run writes its row twice. With room on the same page, that takes less WAL and leaves less to vacuum.
			`CREATE TABLE ` + jobs + ` (name text COLLATE "C" PRIMARY KEY, handler text COLLATE "C" NOT NULL,
				next_at bigint NOT NULL, wake_at bigint NOT NULL,
				state text NOT NULL, policy text NOT NULL, schedule text NOT NULL, payload bytea NOT NULL)
				WITH (fillfactor = 60)`,
			`CREATE INDEX ` + jobs + `_wake ON ` + jobs + ` (handler, wake_at, name)`,
			`CREATE INDEX ` + jobs + `_next ON ` + jobs + ` (next_at, name)`,
		},

		read:    selectAll + from + named,
		lock:    selectAll + from + named + ` ORDER BY name FOR UPDATE`,
		tryLock: `SELECT ` + columnsNoPayload + `, ctid::text` + from + named + ` FOR UPDATE SKIP LOCKED`,
		lockDue: selectAll + from + `
			WHERE handler = $1 AND (wake_at, name) > ($2, $3) AND wake_at <= $4
			ORDER BY wake_at, name LIMIT $5 FOR UPDATE SKIP LOCKED`,
		firstWake: `SELECT (SELECT wake_at` + from + `
				WHERE handler = v->>'Handler' AND (wake_at, name) > ((v->>'WakeAt')::bigint, v->>'Name')
				ORDER BY wake_at, name LIMIT 1)
			FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS given(v, i) ORDER BY i`,
		handlers: distinctHandlers(from),
		list:     selectAll + from + `WHERE (next_at, name) > ($1, $2) ORDER BY next_at, name LIMIT $3`,

		insert: `INSERT INTO ` + jobs + ` (name, ` + wholeColumns + `)
			SELECT k, ` + wholeValues + ` FROM jsonb_each($1::jsonb) AS given(k, v)
			ORDER BY k COLLATE "C" ON CONFLICT (name) DO NOTHING`,
		replace: set(wholeColumns, wholeValues),
		update:  set(stateColumns, stateValues),
		remove:  `DELETE` + from + named,
	}
}
