package durable

import (
	"fmt"
	"math"
	"time"
)

// schemaVersion covers the tables and the JSON of rules and state. A change to any of them takes a
// new version, an upgrade in prepareSchema, and a golden database beside those of earlier versions.
const schemaVersion = 1

// prepareSchema creates the tables, or checks the version of those that exist. It needs the right
// to create tables only the first time.
func (t *tx) prepareSchema() error {
	if t.lockSchema != "" {
		if err := t.exec(t.lockSchema); err != nil {
			return err
		}
	}
	tables, err := column[string](t, t.hasTable, t.meta)
	if err != nil {
		return err
	}
	if len(tables) == 0 {
		return t.createSchema()
	}
	versions, err := column[int](t, "SELECT version FROM "+t.meta)
	switch {
	case err != nil:
		return fmt.Errorf("reading the schema version from %s: %w", t.meta, err)
	case len(versions) != 1 || versions[0] < 1:
		return fmt.Errorf("table %s holds no valid schema version", t.meta)
	case versions[0] > schemaVersion:
		return fmt.Errorf("the database has schema version %d; this library reads up to version %d", versions[0], schemaVersion)
	}
	return nil
}

func (t *tx) createSchema() error {
	for _, statement := range t.create {
		if err := t.exec(statement); err != nil {
			return fmt.Errorf("creating the tables: %w", err)
		}
	}
	return t.exec("INSERT INTO "+t.meta+" (version, forgotten_until) VALUES ($1, $2)", schemaVersion, int64(math.MinInt64))
}

// forgottenUntil returns the latest time, in microseconds, of a one-off that has been removed as
// finished. A one-off that is later and not in the table has never run.
func (t *tx) forgottenUntil() (micros int64, err error) {
	err = t.conn.QueryRowContext(t.ctx, "SELECT forgotten_until FROM "+t.meta).Scan(&micros)
	return micros, err
}

func (t *tx) raiseForgotten(until time.Time) error {
	return t.exec("UPDATE "+t.meta+" SET forgotten_until = $1 WHERE forgotten_until < $1", toMicros(until))
}
