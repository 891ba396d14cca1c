package sqldb

import (
	"context"
	"database/sql"
	"time"
)

// Tx is a transaction in progress. It belongs to one goroutine.
type Tx struct {
	Clock // read when the transaction began

	db   *DB
	ctx  context.Context
	on   session
	lane Lane
	conn *connection // nil in a caller's transaction

	leasesRenewed time.Time // when RenewLeasesIfDue last did so, or zero
	restore       string    // statements that put the connection's settings back, or empty
}

// session is a *sql.Conn or a *sql.Tx.
type session interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Clock is the database's time, which was read between two readings of this process's clock.
type Clock struct {
	Now             time.Time // in UTC
	Asked, Answered time.Time // only their monotonic readings count
}

// AtLeast returns the earliest that the database's clock can have shown at a time from [time.Now].
func (c Clock) AtLeast(t time.Time) time.Time { return c.Now.Add(t.Sub(c.Answered)) }

// AtMost returns the latest that the database's clock can have shown at a time from [time.Now].
func (c Clock) AtMost(t time.Time) time.Time { return c.Now.Add(t.Sub(c.Asked)) }

// ReadClock brings t.Clock up to date.
func (t *Tx) ReadClock() error {
	asked := time.Now()
	now, err := t.db.dialect.now(t)
	if t.db.skewed != nil {
		now = now.Add(t.db.skewed.ClockSkew())
	}
	t.Clock = Clock{Now: now.UTC(), Asked: asked, Answered: time.Now()}
	return err
}

// statementContext keeps a context that ends from interrupting SQLite, which would roll back the
// whole transaction. The driver might then also close the connection, and with it a database in memory.
func (t *Tx) statementContext() (context.Context, error) {
	if t.db.Kind() == SQLite {
		return context.WithoutCancel(t.ctx), t.ctx.Err()
	}
	return t.ctx, t.ctx.Err()
}

// Exec runs a statement.
func (t *Tx) Exec(query string, args ...any) error {
	_, err := t.exec(query, args...)
	return err
}

// Affected runs a statement, and returns how many rows it changed.
func (t *Tx) Affected(query string, args ...any) (int64, error) {
	result, err := t.exec(query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (t *Tx) exec(query string, args ...any) (sql.Result, error) {
	ctx, err := t.statementContext()
	if err != nil {
		return nil, err
	}
	return t.on.ExecContext(ctx, query, args...)
}

// Each calls scan for each row of a query's result. Scan must not use t.
func (t *Tx) Each(scan func(*sql.Rows) error, query string, args ...any) error {
	ctx, err := t.statementContext()
	if err != nil {
		return err
	}
	rows, err := t.on.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Column returns the values of a query that has one column.
func Column[T any](t *Tx, query string, args ...any) (values []T, err error) {
	err = t.Each(func(rows *sql.Rows) error {
		values = append(values, *new(T))
		return rows.Scan(&values[len(values)-1])
	}, query, args...)
	return values, err
}

// Value returns the result of a query that has one column and one row, or [sql.ErrNoRows].
func Value[T any](t *Tx, query string, args ...any) (value T, err error) {
	values, err := Column[T](t, query, args...)
	if err != nil {
		return value, err
	}
	if len(values) == 0 {
		return value, sql.ErrNoRows
	}
	return values[0], nil
}

// cleanupTime bounds the statements that undo a transaction.
const cleanupTime = time.Second

// detached calls f with a context that has not ended, even if the caller's has.
func (t *Tx) detached(f func() error) error {
	callers := t.ctx
	defer func() { t.ctx = callers }()
	t.ctx = context.WithoutCancel(callers)
	if t.db.Kind() == Postgres { // SQLite cannot hang, and may take long to undo a large change
		var cancel context.CancelFunc
		t.ctx, cancel = context.WithTimeout(t.ctx, cleanupTime)
		defer cancel()
	}
	return f()
}
