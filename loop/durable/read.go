package durable

import "database/sql"

// rows returns the jobs that a query selects.
func (t *tx) rows(query string, args ...any) ([]*row, error) {
	found, err := t.undecodedRows(query, args...)
	for _, r := range found {
		r.decode()
	}
	return found, err
}

func (t *tx) undecodedRows(query string, args ...any) (found []*row, err error) {
	err = t.Each(func(rows *sql.Rows) error {
		r := new(row)
		found = append(found, r)
		return rows.Scan(&r.name, &r.handler, &r.nextAt, &r.wakeAt, &r.expiresAt, &r.writtenAt,
			&r.storedProgress, (*string)(&r.history), &r.policy, &r.schedule, &r.payload, &r.address)
	}, query, args...)
	return found, err
}

// byName runs one of the statements that select by a list of names.
func (t *tx) byName(query string, names ...string) (map[string]*row, error) {
	if len(names) == 0 {
		return nil, nil
	}
	rows, err := t.rows(query, jsonList(names))
	found := make(map[string]*row, len(rows))
	for _, r := range rows {
		found[r.name] = r
	}
	return found, err
}

// find selects one job with the statement read or lock.
func (t *tx) find(query, name string) (*row, error) {
	if checkName("name", name) != nil {
		return nil, ErrNotFound
	}
	found, err := t.byName(query, name)
	if err != nil {
		return nil, err
	}
	if r := found[name]; r != nil && !r.Deleted {
		return r, nil
	}
	return nil, ErrNotFound
}

// stuckJobs returns the jobs whose runs should have ended, each with its handler.
func (t *tx) stuckJobs() (map[string]string, error) {
	stuck := map[string]string{}
	err := t.Each(func(rows *sql.Rows) error {
		var name, handler string
		err := rows.Scan(&name, &handler)
		stuck[name] = handler
		return err
	}, t.sql.stuck, micros(t.now()).Int64)
	return stuck, err
}

// handlerLimits returns the limits across replicas, by handler.
func (t *tx) handlerLimits() (map[string]int, error) {
	limits := map[string]int{}
	err := t.Each(func(rows *sql.Rows) error {
		var handler string
		var limit int
		err := rows.Scan(&handler, &limit)
		limits[handler] = limit
		return err
	}, t.sql.limits)
	return limits, err
}
