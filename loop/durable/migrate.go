package durable

import (
	"database/sql"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// migrateFromV1 copies the jobs into new tables, which is quicker than changing each row in place
// and leaves no dead rows. A replica that still expects version 1 then fails on every statement
// that reads or writes a job, because they all name the column "state".
func (t *tx) migrateFromV1() error {
	// This waits for the transactions of such replicas, and keeps out their later ones.
	if err := t.RenameTable("jobs", "jobs_v1"); err != nil {
		return err
	}
	if err := t.RenameTable("meta", "meta_v1"); err != nil {
		return err
	}
	forgottenUntil, err := sqldb.Value[int64](t.Tx, "SELECT forgotten_until FROM "+t.db.Table("meta_v1"))
	if err != nil {
		return err
	}
	if err := t.createTables(forgottenUntil); err != nil {
		return err
	}
	if err := t.CopyAccess("jobs_v1", "meta", "jobs", "removed", "limits"); err != nil {
		return err
	}
	if err := t.copyJobs(t.db.Table("jobs_v1")); err != nil {
		return err
	}
	for _, table := range []string{"jobs_v1", "meta_v1"} {
		if err := t.DropTable(table); err != nil {
			return err
		}
	}
	return t.Exec(t.sql.createIndexes)
}

func (t *tx) copyJobs(table string) error {
	if err := t.ReadClock(); err != nil { // the locks may have taken long
		return err
	}
	for after := ""; ; {
		page, err := t.readV1(table, after)
		if err != nil || len(page) == 0 {
			return err
		}
		added := t.inserting()
		for _, old := range page {
			added.save(t.upgradeRow(old))
		}
		if err := added.flush(); err != nil {
			return err
		}
		after = page[len(page)-1].name
	}
}

// readV1 returns a batch of the jobs that follow a name. It asks for their sizes first, as a
// thousand payloads may not fit in memory.
func (t *tx) readV1(table, after string) (page []rowV1, err error) {
	following := " FROM " + table + " WHERE name > $1 ORDER BY name LIMIT $2"
	sizes, err := sqldb.Column[int](t.Tx, "SELECT length(payload)"+following, after, batchRows)
	if err != nil {
		return nil, err
	}
	count := 0
	for total := 0; count < len(sizes) && total < batchBytes; count++ {
		total += sizes[count]
	}
	err = t.Each(func(rows *sql.Rows) error {
		var old rowV1
		err := rows.Scan(&old.name, &old.handler, &old.schedule, &old.policy, &old.payload, &old.state)
		page = append(page, old)
		return err
	}, "SELECT name, handler, schedule, policy, payload, state"+following, after, count)
	return page, err
}
