package durable

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"
	"time"
)

// tx is a transaction in progress.
type tx struct {
	*database
	ctx  context.Context
	conn *sql.Conn
	clockReading
}

// clockReading is the database's time, which was read between two readings of this process's clock.
type clockReading struct {
	now             time.Time
	asked, answered time.Time
}

// atLeast and atMost bound what the database's clock showed at a local time.
func (c clockReading) atLeast(t time.Time) time.Time { return c.now.Add(t.Sub(c.answered)) }
func (c clockReading) atMost(t time.Time) time.Time  { return c.now.Add(t.Sub(c.asked)) }

func (t *tx) readClock() error {
	t.asked = localNow()
	if t.clock == "" {
		t.now, t.answered = t.asked.UTC(), t.asked
		return nil
	}
	var micros int64
	err := t.conn.QueryRowContext(t.ctx, t.clock).Scan(&micros)
	t.now, t.answered = time.UnixMicro(micros).UTC(), localNow()
	return err
}

// rollback makes sure that the connection does not go back to the pool within a transaction.
func (t *tx) rollback() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), time.Second)
	defer cancel()
	_, err := t.conn.ExecContext(ctx, "ROLLBACK")
	// SQLite says so if BEGIN failed, or if it has rolled back by itself.
	if err != nil && !strings.Contains(err.Error(), "no transaction is active") {
		_ = t.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
}

func (t *tx) exec(query string, args ...any) error {
	_, err := t.conn.ExecContext(t.ctx, query, args...)
	return err
}

// each calls scan for each row of a query's result.
func (t *tx) each(scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := t.conn.QueryContext(t.ctx, query, args...)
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

// column returns the values of a query that has one column.
func column[T any](t *tx, query string, args ...any) (values []T, err error) {
	err = t.each(func(rows *sql.Rows) error {
		values = append(values, *new(T))
		return rows.Scan(&values[len(values)-1])
	}, query, args...)
	return values, err
}

// rows returns the jobs that a query selects.
func (t *tx) rows(query string, args ...any) (found []*row, err error) {
	err = t.each(func(rows *sql.Rows) error {
		r := new(row)
		var storedState sql.RawBytes
		if err := rows.Scan(&r.name, &r.handler, &r.schedule, &r.policy, &r.payload, &storedState, &r.nextAt, &r.wakeAt, &r.address); err != nil {
			return err
		}
		r.decode(storedState)
		found = append(found, r)
		return nil
	}, query, args...)
	return found, err
}

// byName runs one of the statements that select by a list of names.
func (t *tx) byName(query string, names ...string) (map[string]*row, error) {
	if len(names) == 0 {
		return nil, nil
	}
	rows, err := t.rows(query, toJSON(names))
	found := make(map[string]*row, len(rows))
	for _, r := range rows {
		found[r.name] = r
	}
	return found, err
}
