// Package sqldb runs the transactions of package durable on SQLite and PostgreSQL. It takes the
// connections, begins and commits, repeats what may be repeated, and reads the database's clock.
// Of the tables it knows only that "meta" has one row and a column named version.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Kind is a database product.
type Kind int

// The kinds.
const (
	SQLite Kind = iota
	Postgres
)

// Config says which database to open.
type Config struct {
	Kind   Kind
	Pool   *sql.DB
	Prefix string        // of the tables' names
	Lease  time.Duration // how long other replicas wait for one that is silent

	// RenewLeases extends, within tx, the lease of every run that this replica holds. It is called
	// only on SQLite: see [Tx.RenewLeasesIfDue].
	RenewLeases func(tx *Tx) error
}

// DB is an open database. Its methods are safe from any goroutine.
type DB struct {
	config      Config
	dialect     dialect
	connections *connections
	qualifier   string       // the quoted schema and a dot, or empty
	skewed      skewedDriver // nil except in tests
}

// skewedDriver is a database driver that adds an offset to every reading of the database's clock.
// Tests need one to let days pass or to give a replica a wrong clock, since SQLite's clock is the machine's.
type skewedDriver interface{ ClockSkew() time.Duration }

// dialect is what differs between the kinds.
type dialect interface {
	// inspect checks the database, and completes t.db. It is called once, by Open.
	inspect(t *Tx) error
	// begin starts a transaction, and commit ends one that may write. If either fails, the caller rolls back.
	begin(t *Tx, mode Mode) error
	commit(t *Tx) error
	// join prepares a caller's transaction for our statements, and leave undoes that.
	join(t *Tx) (leave func() error, err error)
	// now reads the database's clock.
	now(t *Tx) (time.Time, error)
	// diagnose says what to do about an error, and may add advice to it.
	diagnose(err error) (remedy, error)
}

// remedy is what may make a failed transaction succeed.
type remedy int

const (
	noRemedy  remedy = iota
	tryAgain         // it met another transaction
	stepAside        // it waited too long for a lock
	reconnect        // its connection is of no more use
)

var (
	// ErrConflict is what a transaction's function returns to be called again from the start.
	ErrConflict = errors.New("another transaction changed the same job")

	// ErrCommitUnknown means that the database did not confirm a commit, and may have made it.
	ErrCommitUnknown = errors.New("the commit was not confirmed, so the change may have been stored; it is safe to repeat the call")
)

// Open checks that the database can be used, and finds the schema that has, or is to have, the tables.
func Open(ctx context.Context, c Config) (*DB, error) {
	if c.Pool == nil {
		return nil, errors.New("nil *sql.DB")
	}
	db := &DB{config: c, connections: newConnections(c), dialect: sqlite{}}
	db.skewed, _ = c.Pool.Driver().(skewedDriver)
	if c.Kind == Postgres {
		db.dialect = newPostgres(c.Lease)
	}
	if err := db.Transact(ctx, Callers, Read, db.dialect.inspect); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Close gives the reserved connections back to the pool, each as soon as its transaction has ended.
func (db *DB) Close() { db.connections.close() }

// Kind returns the database's kind.
func (db *DB) Kind() Kind { return db.config.Kind }

// Table returns a table's name for use in a statement: for "jobs", perhaps "public".tickloop_jobs.
func (db *DB) Table(name string) string { return db.qualifier + db.Name(name) }

// Name returns the name of a table or an index without its schema, as CREATE INDEX wants it.
func (db *DB) Name(name string) string { return db.config.Prefix + name }
