package durable

import (
	"errors"
	"strings"
	"testing"

	"github.com/tickloop/tickloop/loop/durable"
)

func TestEveryCallWorksWithEachDriverAndBehindAPooler(t *testing.T) {
	t.Parallel()
	for _, route := range routes {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			f := onRoute(t, route)
			f.loadGolden("v1-released")
			r := f.openToUseEveryStatement()
			r.useEveryStatement()
			r.shutdown()
			if log := r.log.String(); strings.Contains(log, "database failed") {
				t.Errorf("the log has a failure:\n%s", log)
			}
			// A session that the pooler hands on must have its own settings.
			if f.rowsOf("pg_settings WHERE source = 'session' AND name NOT IN ('client_encoding', 'application_name', 'DateStyle')") > 0 {
				t.Error("a setting outlived its transaction")
			}
		})
	}
}

func TestPreparedStatementsBehindAPoolerGetAnErrorThatNamesTheSetting(t *testing.T) {
	t.Parallel()
	f := onURL(t, sharedPooler(t).URLOf(createDatabase(t, "")))
	// Each replica prepares the same statements, and one of them finds another's session.
	for range 20 {
		if err := f.newReplica().tryStart(nil); err != nil {
			wantError(t, err, "default_query_exec_mode=exec")
			return
		}
	}
	t.Skip("this PgBouncer keeps track of prepared statements")
}

func TestTheTablesAreFoundAfterASchemaIsCreatedAheadOfThem(t *testing.T) {
	t.Parallel()
	f := onURL(t, sharedServer(t).URLOf(createDatabase(t, "")))
	runs := f.recorder()
	first := f.open(runs.handle)
	first.put(job("done", now()))
	runs.expect("done", 1)
	first.await("done", finished)
	f.exec(`CREATE SCHEMA postgres`) // the role's name, which the default search path begins with
	second := f.open(runs.handle)
	second.put(job("done", now()))
	second.flush()
	runs.expectNone()
	if schemas := f.rowsOf("pg_tables WHERE tablename = 'tickloop_jobs'"); schemas != 1 {
		t.Errorf("%d schemas have the table", schemas)
	}

	// Nor does a replica that is running go over to tables that appear there later.
	other := onURL(t, f.Source+"&search_path=postgres").open(nil)
	other.put(job("other", now()))
	first.put(job("later", now()))
	runs.expect("later", 1)
	if _, err := first.Get(t.Context(), "other"); !errors.Is(err, durable.ErrNotFound) {
		t.Errorf("Get of a job in the other schema: %v", err)
	}
}

func TestASchemaMayHaveAnyName(t *testing.T) {
	t.Parallel()
	name := createDatabase(t, "")
	f := onURL(t, sharedServer(t).URLOf(name))
	const schema = `"My $$ 'jobs' -- ""tickloop_x"" $1"`
	f.exec("ALTER DATABASE " + name + " SET search_path = " + schema)
	wantError(t, f.newReplica().tryStart(nil), "search_path")
	f.exec("CREATE SCHEMA " + schema)
	f.open(f.recorder().handle).flush()
}

func TestTextThatTheDatabasesEncodingLacksHoldsUpNoJob(t *testing.T) {
	t.Parallel()
	const message = "no “luck” 🙁 \u2028\x00"
	for _, encoding := range []string{"LATIN1", "EUC_JP"} {
		for _, driver := range []string{postgres, libpq} {
			t.Run(encoding+"/"+driver, func(t *testing.T) {
				t.Parallel()
				f := onDriver(t, driver, sharedServer(t).URLOf(createDatabase(t, "TEMPLATE template0 ENCODING "+encoding)))
				runs := f.blocker()
				r := f.open(runs.handle)
				r.put(job("fails", now()))
				runs.expect("fails", 1).result <- errors.New(message)
				if got := r.await("fails", finished).Last.Error; got != message {
					t.Errorf("the error is %q, want %q", got, message)
				}
				// Whether a name can be stored depends on the driver. If it can, its job runs.
				for _, name := range []string{"é", "“🙁”", "a\u2028b"} {
					if r.Put(t.Context(), job(name, now())) == nil {
						runs.expect(name, 1).result <- nil
						r.await(name, finished)
					}
					other := f.newReplica()
					if other.tryStart(map[string]durable.Handler{"h": runs.handle, name: runs.handle}) == nil {
						other.flush()
						other.shutdown()
						if log := other.log.String(); strings.Contains(log, "database failed") {
							t.Errorf("with a handler named %q:\n%s", name, log)
						}
					}
				}
				r.flush()
			})
		}
	}
}
