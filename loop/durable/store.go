package durable

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"time"
)

// Store is a database and its dialect. Get one from [SQLite] or [Postgres].
type Store interface {
	connect(c *config) *database
}

// localNow is the package's only reading of this process's clock. Tests of whole replicas link
// to it by name, to set that clock wrong.
var localNow = time.Now

// statements is the SQL of one store, for one table prefix. A list of names is bound as a JSON
// array, and rows to write as a JSON object of arrays by name: see [batch].
type statements struct {
	beginRead, beginWrite string
	clock                 string // Unix microseconds; empty if the database has this process's clock

	lockSchema string // empty if beginWrite is enough
	hasTable   string // (name)
	create     []string

	read      string // (names)
	lock      string // (names), waiting for rows that others have locked
	tryLock   string // (names), without those rows and without payloads
	lockDue   string // (handler, after wake_at, after name, now, limit), without those rows
	firstWake string // (queue positions): wake_at or NULL for each
	handlers  string // every handler that some job has
	list      string // (after next_at, after name, limit)

	insert  string // (rows), leaving out names that exist
	replace string // (rows)
	update  string // (rows), of which only the state changes
	remove  string // (names)
}

// A statement that selects jobs adds one more column to these: the row's address.
const (
	allColumns       = "name, handler, schedule, policy, payload, state, next_at, wake_at"
	columnsNoPayload = "name, handler, '', policy, NULL, state, next_at, wake_at"
)

// distinctHandlers steps through the index from one handler to the next, where DISTINCT would read
// all of it. So might min, in a plan that was made for a small table.
func distinctHandlers(fromJobs string) string {
	return `WITH RECURSIVE found(previous) AS (
			SELECT (SELECT handler` + fromJobs + `WHERE handler > '' ORDER BY handler LIMIT 1)
			UNION ALL
			SELECT (SELECT handler` + fromJobs + `WHERE handler > previous ORDER BY handler LIMIT 1)
			FROM found WHERE previous IS NOT NULL)
		SELECT previous FROM found WHERE previous IS NOT NULL`
}

// database runs transactions. It takes a connection only for the length of one.
type database struct {
	db *sql.DB
	statements
	jobs, meta string // the tables
	retention  time.Duration

	// Each transaction holds a slot in one of these, which bounds the connections in use.
	callers, dispatcher chan struct{}

	busy       func(error) bool // the statement may be repeated
	deadlocked func(error) bool // the transaction may be repeated
	inspect    func(*tx) error  // called once by Open, if not nil
}

func newDatabase(db *sql.DB, c *config) *database {
	no := func(error) bool { return false }
	return &database{db: db, jobs: c.prefix + "jobs", meta: c.prefix + "meta", retention: c.retention, busy: no, deadlocked: no}
}

// errRaced means that another transaction inserted a name first.
var errRaced = errors.New("another transaction added the same job")

// transact runs f in a transaction, and again from the start after a conflict that passes by itself.
func (d *database) transact(ctx context.Context, slots chan struct{}, begin string, f func(*tx) error) error {
	passing := func(err error) bool { return errors.Is(err, errRaced) || d.busy(err) || d.deadlocked(err) }
	return repeatWhile(ctx, passing, func() error {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return d.attempt(ctx, begin, f)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// attempt writes its own BEGIN, as database/sql has no way to ask SQLite for the write lock.
func (d *database) attempt(ctx context.Context, begin string, f func(*tx) error) error {
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &tx{database: d, ctx: ctx, conn: conn}
	committed := false
	defer func() {
		if !committed {
			t.rollback()
		}
	}()
	if err := t.exec(begin); err != nil {
		return err
	}
	if err := t.readClock(); err != nil {
		return err
	}
	if err := f(t); err != nil {
		return err
	}
	err = repeatWhile(ctx, d.busy, func() error { return t.exec("COMMIT") })
	committed = err == nil
	return err
}

// repeatWhile calls f until it returns nil or an error that is not passing, or ctx ends. The
// waits stay short, since the gaps between another process's transactions are.
func repeatWhile(ctx context.Context, passing func(error) bool, f func() error) error {
	for longest := time.Millisecond; ; longest = min(2*longest, 8*time.Millisecond) {
		err := f()
		if err == nil || !passing(err) {
			return err
		}
		select {
		case <-time.After(longest - rand.N(longest/2)):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
}
