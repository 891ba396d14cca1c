package durable

import (
	"context"
	"fmt"
	"math"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// schemaVersion covers the tables and the JSON in them. A change to either takes a new version, a
// migration, and a golden database beside those of the earlier versions.
const schemaVersion = 2

// prepareSchema creates the tables, or migrates those of an earlier version. Where neither is
// needed it only reads, and so needs no right to create tables and waits for no writer.
func (d *database) prepareSchema(ctx context.Context) error {
	var version int
	err := d.transact(ctx, sqldb.Callers, sqldb.Read, func(t *tx) (err error) {
		version, err = t.storedVersion()
		return err
	})
	if err == nil && version == schemaVersion {
		return nil
	}
	// An error is checked again under the lock: tables that another replica has just made may have looked empty.
	return d.transact(ctx, sqldb.Callers, sqldb.Write, (*tx).changeSchema)
}

// changeSchema is one transaction, so a replica that dies in it leaves the tables as they were.
func (t *tx) changeSchema() error {
	if err := t.LockSchema(); err != nil {
		return err
	}
	version, err := t.storedVersion() // another replica may have been first
	switch {
	case err != nil || version == schemaVersion:
		return err
	case version == 1:
		if err := t.migrateFromV1(); err != nil {
			return fmt.Errorf("upgrading the tables from schema version 1, which is undone: %w", err)
		}
		return nil
	}
	if err := t.createTables(math.MinInt64); err != nil {
		return fmt.Errorf("creating the tables: %w", err)
	}
	return t.Exec(t.sql.createIndexes)
}

// storedVersion returns 0 if there are no tables, and refuses a version that this library cannot read.
func (t *tx) storedVersion() (int, error) {
	exists, err := t.HasTable("meta")
	if err != nil || !exists {
		return 0, err
	}
	meta := t.db.Table("meta")
	versions, err := sqldb.Column[int](t.Tx, "SELECT version FROM "+meta)
	switch {
	case err != nil:
		return 0, fmt.Errorf("reading the schema version from %s: %w", meta, err)
	case len(versions) != 1 || versions[0] < 1:
		return 0, fmt.Errorf("table %s holds no valid schema version", meta)
	case versions[0] > schemaVersion:
		return 0, fmt.Errorf("the database has schema version %d; this library reads up to version %d", versions[0], schemaVersion)
	}
	return versions[0], nil
}

func (t *tx) createTables(forgottenUntil int64) error {
	if err := t.Exec(t.sql.createTables); err != nil {
		return err
	}
	return t.Exec("INSERT INTO "+t.db.Table("meta")+" (version, forgotten_until, removals) VALUES ($1, $2, 0)", schemaVersion, forgottenUntil)
}
