package durable

import (
	_ "embed"
	"regexp"
	"strings"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

var (
	//go:embed sql/postgres.sql
	postgresSQL string
	//go:embed sql/sqlite.sql
	sqliteSQL string
)

// statements is the SQL of one store, for one table prefix. sql/postgres.sql describes each.
type statements struct {
	createTables, createIndexes string

	look, read, lock, hold, tryLock, lockDue string
	insert, replace, update, remove          string

	listByNext, findAll, findByStatus, findFailing, findStuck string
	stuck, handlers, counts                                   string
	limits, lockLimit, setLimit, liftLimit, leases            string

	chores, lockAhead, removeExpired                      string
	countRemovals, addRemoved, readRemoved, deleteRemoved string
	forgetRemoved, forgottenUntil, raiseForgotten         string
}

var (
	sqlComment = regexp.MustCompile(` *--.*`)
	sqlName    = regexp.MustCompile(`"?tickloop_\w+`)
)

func newStatements(db *sqldb.DB) *statements {
	file := sqliteSQL
	if db.Kind() == sqldb.Postgres {
		file = postgresSQL
	}
	get := func(name string) string { return withTableNames(section(file, name), db) }
	return &statements{
		createTables: get("createTables"), createIndexes: get("createIndexes"),

		look: get("look"), read: get("read"), lock: get("lock"), hold: get("hold"), tryLock: get("tryLock"), lockDue: get("lockDue"),
		insert: get("insert"), replace: get("replace"), update: get("update"), remove: get("remove"),

		listByNext: get("listByNext"), findAll: get("findAll"), findByStatus: get("findByStatus"),
		findFailing: get("findFailing"), findStuck: get("findStuck"),
		stuck: get("stuck"), handlers: get("handlers"), counts: get("counts"),
		limits: get("limits"), lockLimit: get("lockLimit"), setLimit: get("setLimit"), liftLimit: get("liftLimit"), leases: get("leases"),

		chores: get("chores"), lockAhead: get("lockAhead"), removeExpired: get("removeExpired"),
		countRemovals: get("countRemovals"), addRemoved: get("addRemoved"), readRemoved: get("readRemoved"), deleteRemoved: get("deleteRemoved"),
		forgetRemoved: get("forgetRemoved"), forgottenUntil: get("forgottenUntil"), raiseForgotten: get("raiseForgotten"),
	}
}

// section returns the SQL that follows the line "-- name: ..." in a file, without its comments.
func section(file, name string) string {
	file = strings.ReplaceAll(file, "\r\n", "\n") // as Git may check it out
	_, rest, _ := strings.Cut(file, "-- name: "+name+"\n")
	text, _, _ := strings.Cut(rest, "-- name: ")
	return strings.Trim(sqlComment.ReplaceAllString(text, ""), "\n;")
}

// withTableNames puts the prefix into each name. It adds the schema too, unless the name is
// quoted or is that of an index.
func withTableNames(statement string, db *sqldb.DB) string {
	return sqlName.ReplaceAllStringFunc(statement, func(name string) string {
		quote, name, _ := strings.Cut(name, "tickloop_")
		if quote != "" || strings.Contains(name, "_by_") {
			return quote + db.Name(name)
		}
		return db.Table(name)
	})
}
