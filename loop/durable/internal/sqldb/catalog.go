package sqldb

import (
	"fmt"
	"strings"
)

// The methods in this file take a table's name without the prefix, as [DB.Table] does.

// HasTable reports whether a table exists.
func (t *Tx) HasTable(name string) (bool, error) {
	query := `SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND ?1 = name`
	if t.db.Kind() == Postgres {
		query = `SELECT count(*) FROM pg_tables WHERE $1 = quote_ident(schemaname) || '.' || tablename`
	}
	count, err := Value[int](t, query, t.db.Table(name))
	return count > 0, err
}

// LockSchema waits until no other replica is changing the tables, and keeps others from doing so.
// It lifts the server's time limits: indexing a large table takes long, and so does
// waiting for a replica that is at it.
func (t *Tx) LockSchema() error {
	if t.db.Kind() == SQLite { // the transaction has the only write lock
		return nil
	}
	// Only PostgreSQL 17 and later have transaction_timeout.
	err := t.Exec(`SELECT set_config(name, '0', true) FROM pg_settings
		WHERE name IN ('statement_timeout', 'lock_timeout', 'transaction_timeout')`)
	if err != nil {
		return err
	}
	return t.Exec(`SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, t.db.Name("meta"))
}

// RenameTable also frees the name of the table's primary key.
func (t *Tx) RenameTable(from, to string) error {
	err := t.Exec("ALTER TABLE " + t.db.Table(from) + " RENAME TO " + t.db.Name(to))
	if err != nil || t.db.Kind() == SQLite {
		return err
	}
	return t.Exec("ALTER INDEX IF EXISTS " + t.db.Table(from+"_pkey") + " RENAME TO " + t.db.Name(to+"_pkey"))
}

// DropTable fails if a view or another table refers to the table. PostgreSQL sees to that itself.
// SQLite would leave the view broken, and follow a foreign key's ON DELETE CASCADE.
func (t *Tx) DropTable(name string) error {
	table := t.db.Table(name)
	if t.db.Kind() == SQLite {
		dependents, err := Column[string](t, `SELECT type || ' ' || name FROM sqlite_schema WHERE tbl_name <> ?1 AND instr(sql, ?1)`, table)
		if err != nil {
			return err
		}
		if len(dependents) > 0 {
			return fmt.Errorf("cannot drop table %s because other objects depend on it: %s", table, strings.Join(dependents, ", "))
		}
	}
	return t.Exec("DROP TABLE " + table)
}

// accessStatements selects the statements that give table $2 the grants and the owner of table $1.
const accessStatements = `SELECT concat_ws('; ',
	(SELECT string_agg(format('GRANT %s ON %s TO %s', privilege_type, $2::text,
		CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '; ') FROM aclexplode(relacl)),
	format('ALTER TABLE %s OWNER TO %s', $2::text, relowner::regrole))
	FROM pg_class WHERE oid = $1::text::regclass`

// CopyAccess lets the roles that may use one table use others in the same way.
func (t *Tx) CopyAccess(from string, to ...string) error {
	if t.db.Kind() == SQLite {
		return nil
	}
	for _, name := range to {
		statements, err := Value[string](t, accessStatements, t.db.Table(from), t.db.Table(name))
		if err != nil {
			return err
		}
		if err := t.Exec(statements); err != nil {
			return err
		}
	}
	return nil
}
