package sqldb

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

const oldestPostgres = 12

// plannerSettings leave the planner only index scans and nested loops. Nor is a plan kept for new
// parameters: one that was made for a small table may read a whole index.
var plannerSettings = [...]struct{ name, value string }{
	{"enable_seqscan", "off"}, {"enable_bitmapscan", "off"}, {"enable_hashjoin", "off"}, {"enable_mergejoin", "off"},
	{"jit", "off"}, {"plan_cache_mode", "force_custom_plan"},
}

// postgres changes settings only with SET LOCAL, so that a pooler may hand the session on after any transaction.
type postgres struct {
	beginRead, beginWrite string
	setPlanner            string
	showPlanner           string // selects the statements that put the planner's settings back
}

// newPostgres has the server end a transaction whose replica is silent for a lease, which frees its row locks.
func newPostgres(lease time.Duration) postgres {
	var set, show []string
	for _, s := range plannerSettings {
		set = append(set, "SET LOCAL "+s.name+" = "+s.value)
		show = append(show, fmt.Sprintf("format('SET LOCAL %s = %%L', current_setting('%[1]s'))", s.name))
	}
	p := postgres{setPlanner: strings.Join(set, "; "), showPlanner: "SELECT concat_ws('; ', " + strings.Join(show, ", ") + ")"}
	settings := fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL tcp_user_timeout = %[1]d; %s`,
		min(max(lease, time.Second).Milliseconds(), math.MaxInt32), p.setPlanner)
	p.beginRead = "BEGIN ISOLATION LEVEL REPEATABLE READ; " + settings
	// Of the values of synchronous_commit, only remote_apply is stronger than on.
	p.beginWrite = "BEGIN ISOLATION LEVEL READ COMMITTED; " + settings + `;
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') <> 'remote_apply'`
	return p
}

// inspect takes the first schema in the search path that has the tables. The current schema would
// not do: it changes when someone creates a schema that comes earlier in the path.
func (postgres) inspect(t *Tx) error {
	version, err := Value[int](t, `SELECT current_setting('server_version_num')::int / 10000`)
	if err != nil {
		return err
	}
	if version < oldestPostgres {
		return fmt.Errorf("PostgreSQL %d is too old: want version %d or later", version, oldestPostgres)
	}
	schema, err := Value[string](t, `SELECT quote_ident(schema)
		FROM unnest(current_schemas(false)) WITH ORDINALITY AS path(schema, place)
		ORDER BY EXISTS (SELECT FROM pg_tables WHERE schemaname = schema AND tablename = $1) DESC, place
		LIMIT 1`, t.db.Name("meta"))
	if errors.Is(err, sql.ErrNoRows) {
		return errors.New("the search_path has no schema that exists and that this role may use")
	}
	t.db.qualifier = schema + "."
	return err
}

func (p postgres) begin(t *Tx, mode Mode) error {
	switch {
	case mode != Write:
		return t.Exec(p.beginRead)
	case t.lane == Callers:
		return t.Exec(p.beginWrite + "; SET LOCAL lock_timeout = '100ms'")
	case t.lane == blocked: // they take turns too, as each may wait for another transaction
		return t.Exec(p.beginWrite + "; SET LOCAL lock_timeout = '1s'")
	}
	return t.Exec(p.beginWrite)
}

func (postgres) commit(t *Tx) error {
	// A call that is repeated after ErrCommitUnknown may find its work done, though not yet on the
	// standby. Only a commit that has written to the log waits for the standby, and a row lock does write.
	if !t.lane.reserves() {
		err := t.Exec(`SELECT FROM ` + t.db.Table("meta") + ` WHERE txid_current_if_assigned() IS NULL FOR KEY SHARE`)
		if err != nil {
			return err
		}
	}
	if err := t.ctx.Err(); err != nil {
		return err
	}
	_, err := t.on.ExecContext(t.ctx, "COMMIT")
	// The server answers a cancellation by no longer waiting for the standby, and reports success.
	if err == nil {
		err = t.ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCommitUnknown, err)
	}
	return nil
}

// join needs no undoing after a failure: rolling back to the savepoint restores the settings.
func (p postgres) join(t *Tx) (leave func() error, err error) {
	restore, err := Value[string](t, p.showPlanner)
	if err != nil {
		return nil, err
	}
	return func() error { return t.Exec(restore) }, t.Exec(p.setPlanner)
}

func (postgres) now(t *Tx) (time.Time, error) {
	micros, err := Value[int64](t, `SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint`)
	return time.UnixMicro(micros), err
}

// The SQLSTATE codes that have a remedy.
const (
	readOnlyTransaction = "25006"
	unknownStatement    = "26000"
	deadlockDetected    = "40P01"
	duplicateStatement  = "42P05"
	lockNotAvailable    = "55P03"
)

func (postgres) diagnose(err error) (remedy, error) {
	var server interface{ SQLState() string }
	if !errors.As(err, &server) {
		return noRemedy, err
	}
	switch server.SQLState() {
	case deadlockDetected:
		return tryAgain, err
	case lockNotAvailable:
		return stepAside, err
	// After a failover, a session may be read-only for good while a new one reaches the primary.
	case readOnlyTransaction:
		return reconnect, err
	case unknownStatement, duplicateStatement:
		return noRemedy, fmt.Errorf("%w; behind a pooler in transaction mode, add default_query_exec_mode=exec to pgx's URL, "+
			"or set max_prepared_statements in PgBouncer 1.21 or later", err)
	}
	return noRemedy, err
}
