//go:build unix

package durable

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/bench/durable/internal/release"
	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

const migratorVariable = "TICKLOOP_TEST_MIGRATOR"

func init() { children[migratorVariable] = migrate }

// migratorConfig is what a process that only calls Open is told.
type migratorConfig struct {
	Database database
	OpenAt   time.Time
	DieAfter int32 // this many statements, unless it is 0
}

func migrate(encoded string) error {
	var c migratorConfig
	if err := json.Unmarshal([]byte(encoded), &c); err != nil {
		return err
	}
	plain, err := sql.Open(c.Database.Driver, c.Database.Source)
	if err != nil {
		return err
	}
	l := newLink(plain.Driver(), c.Database.Source)
	var sent atomic.Int32
	l.watch(func(s statement) error {
		err := s.run()
		if sent.Add(1) == c.DieAfter {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		return err
	})
	time.Sleep(time.Until(c.OpenAt))
	l.skew.Store(int64(time.Until(releasedAt.Add(time.Minute))))
	_, err = durable.Open(context.Background(), loop.Default(), c.Database.store(sql.OpenDB(l)), nil)
	return err
}

func (f *fixture) schemaVersion() (version int) {
	f.Helper()
	must(f.T, f.admin.QueryRow("SELECT version FROM tickloop_meta").Scan(&version))
	return version
}

// dumpV1 returns every column of every job of schema 1.
func (f *fixture) dumpV1() (dump string) {
	f.Helper()
	rows, err := f.admin.Query("SELECT name, handler, next_at, wake_at, state, policy, schedule, payload FROM tickloop_jobs ORDER BY name")
	must(f.T, err)
	defer rows.Close()
	for rows.Next() {
		var c [8]string
		must(f.T, rows.Scan(&c[0], &c[1], &c[2], &c[3], &c[4], &c[5], &c[6], &c[7]))
		dump += fmt.Sprintln(c)
	}
	must(f.T, rows.Err())
	return dump
}

func TestAMigrationThatIsKilledAfterAnyStatementLeavesTheJobsWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a process for each statement")
	}
	onBoth(t, func(f *fixture) {
		f.loadGolden("v1-released")
		before := f.dumpV1()
		kills := int32(0)
		for f.schemaVersion() == 1 {
			if after := f.dumpV1(); after != before {
				f.Fatalf("killed after statement %d, the jobs are\n%s\nwant\n%s", kills, after, before)
			}
			kills++
			p := f.spawnSelf(migratorVariable, migratorConfig{Database: f.database, DieAfter: kills})
			if err := p.Wait(); err == nil || p.ProcessState.Exited() {
				f.Fatalf("the process was not killed after statement %d: %v\n%s", kills, err, p.output)
			}
		}
		f.Logf("killed after each of %d statements", kills)
		if kills < 20 {
			f.Errorf("the migration had only %d statements", kills)
		}
		f.checkGoldenJobs(releasedAt)
		f.runGoldenJobs(releasedAt)
	})
}

func TestThreeReplicasStartTogetherOnSchema1(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const copies = 3000 // enough for the three to meet
		f.loadGolden("v1-released")
		f.copyV1("paused", copies)
		config := migratorConfig{Database: f.database, OpenAt: time.Now().Add(300 * time.Millisecond)}
		var replicas []*process
		for range 3 {
			replicas = append(replicas, f.spawnSelf(migratorVariable, config))
		}
		for _, p := range replicas {
			if err := p.Wait(); err != nil {
				f.Errorf("%v: %s", err, p.output)
			}
		}
		if got := f.rowsOf("tickloop_jobs WHERE name LIKE 'copy%' AND status = 'paused'"); got != copies {
			f.Errorf("%d of %d copies are left", got, copies)
		}
		f.exec("DELETE FROM tickloop_jobs WHERE name LIKE 'copy%'")
		f.checkGoldenJobs(releasedAt)
	})
}

// copyV1 adds n copies of a job of schema 1.
func (f *fixture) copyV1(name string, n int) {
	f.exec(`WITH RECURSIVE copies(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM copies WHERE i < $1)
		INSERT INTO tickloop_jobs (name, handler, next_at, wake_at, state, policy, schedule, payload)
		SELECT 'copy of ' || name || (10000000 + i), handler, next_at, wake_at, state, policy, schedule, payload
		FROM tickloop_jobs, copies WHERE name = $2`, n, name)
}

// With -long this migrates a million jobs, on a server with default settings, and logs the time.
func TestManyJobsAreMigrated(t *testing.T) {
	half := sized(1250, 500_000)
	test := func(f *fixture) {
		f.loadGolden("v1-released")
		f.copyV1("waiting “é”", half)
		f.copyV1("finished", half)
		if f.Driver != sqlite {
			f.exec("CHECKPOINT")
		}
		start := time.Now()
		f.newReplica().setClock(releasedAt).start(nil)
		f.Logf("migrated %d jobs in %v", 2*half, time.Since(start).Round(time.Millisecond))
		for _, status := range []string{"waiting", "done"} {
			if got := f.rowsOf("tickloop_jobs WHERE name LIKE 'copy%' AND status = '" + status + "'"); got != half {
				f.Errorf("%d jobs are %s, want %d", got, status, half)
			}
		}
	}
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(onSQLite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		if *long {
			test(onURL(t, ownServer(t, "fsync=on", "shared_buffers=128MB").URL()))
		} else {
			test(onPostgres(t))
		}
	})
}

func TestAMigrationKeepsLargeAndUnreadableRows(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.loadGolden("v1-released")
		payload := []byte(strings.Repeat("x", 1<<20))
		f.exec("UPDATE tickloop_jobs SET payload = $1 WHERE name = 'paused'", payload)
		f.copyV1("paused", 9)
		for name, column := range map[string]string{"leased": "state", "retrying": "schedule", "retrying and paused": "policy"} {
			f.exec("UPDATE tickloop_jobs SET "+column+" = 'not JSON' WHERE name = $1", name)
		}
		runs := f.recorder()
		r := f.newReplica().setClock(releasedAt.Add(50 * time.Hour)).start(runs.handle)
		if got := f.rowsOf(fmt.Sprint("tickloop_jobs WHERE length(payload) = ", len(payload))); got != 10 {
			f.Errorf("%d of 10 large payloads are left", got)
		}
		r.await("leased at most once", finished)
		for _, name := range []string{"leased", "retrying", "retrying and paused"} {
			if got := r.get(name); got.Err == nil {
				f.Errorf("%s is no longer unreadable: %+v", name, got)
			}
		}
		r.shutdown()
		runs.expectNone()
	})
}

func TestAMigrationRefusesToBreakWhatRefersToTheJobs(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.loadGolden("v1-released")
		if f.Driver == sqlite {
			f.Source += "?_pragma=foreign_keys(ON)"
		}
		for kind, create := range map[string]string{
			"VIEW": "CREATE VIEW mine AS SELECT name FROM tickloop_jobs WHERE name = 'paused'",
			"TABLE": `CREATE TABLE mine (job text REFERENCES tickloop_jobs (name) ON DELETE CASCADE);
				INSERT INTO mine VALUES ('paused')`,
		} {
			f.exec(create)
			wantError(f.T, f.newReplica().tryStart(nil), "upgrading", "depend on it")
			if rows := f.rowsOf("mine"); rows != 1 {
				f.Fatalf("the %s has %d rows, want 1", kind, rows)
			}
			f.exec("DROP " + kind + " mine")
		}
		f.exec("CREATE INDEX mine ON tickloop_jobs (policy)") // goes with the table
		f.checkGoldenJobs(releasedAt)
	})
}

func TestAMigrationKeepsTheTablesOwnerAndGrants(t *testing.T) {
	t.Parallel()
	name := createDatabase(t, "")
	f := onURL(t, sharedServer(t).URLOf(name))
	f.loadGolden("v1-released")
	f.exec(strings.ReplaceAll(`CREATE ROLE R_owner LOGIN; CREATE ROLE R_user LOGIN;
		ALTER TABLE tickloop_jobs OWNER TO R_owner; ALTER TABLE tickloop_meta OWNER TO R_owner;
		GRANT SELECT, INSERT, UPDATE, DELETE ON tickloop_jobs, tickloop_meta TO R_user`, "R_", name+"_"))
	owner, user := onURL(t, f.Source+"&user="+name+"_owner"), onURL(t, f.Source+"&user="+name+"_user")
	wantError(t, user.newReplica().tryStart(nil), "upgrading", "must be owner")

	f.checkGoldenJobs(releasedAt)
	owner.checkGoldenJobs(releasedAt)
	user.runGoldenJobs(releasedAt)
}

func TestAReleasedReplicaThatStillRunsRepeatsNothingAndSpoilsNoRow(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles the release")
	}
	needSQLite(t)
	t.Parallel()
	program, err := release.Build(t.TempDir(), "./durable/testdata/replica")
	if errors.Is(err, release.ErrUnavailable) {
		t.Skip(err)
	}
	must(t, err)
	test := func(f *fixture) {
		old := f.spawn(exec.Command(program, "serve", f.Driver, f.Source))
		f.awaitOutput(old, "ran job20 ")
		runs := f.recorder()
		r := f.open(runs.handle)
		f.awaitOutput(old, "refused")
		f.eventually("every job to finish", func() bool { return f.rowsOf("tickloop_jobs WHERE status <> 'done'") == 0 })
		r.shutdown()
		old.kill()

		attempts, stored := map[string][]int{}, 0
		for line := range strings.Lines(old.output.String()) {
			switch words := strings.Fields(line); words[0] {
			case "stored":
				stored++
			case "ran":
				attempt, _ := strconv.Atoi(words[2])
				attempts[words[1]] = append(attempts[words[1]], attempt)
			case "refused":
				if strings.Contains(line, "false") {
					f.Fatalf("of Delete, Pause and RunNow, one worked after the migration: %s", line)
				}
			}
		}
		for len(runs.c) > 0 {
			run := runs.next()
			attempts[run.Job] = append(attempts[run.Job], run.Attempt)
		}
		reader := f.open(nil)
		jobs, _, err := reader.List(f.Context(), "", 10_000)
		if err != nil || len(jobs) != stored {
			f.Errorf("List gives %d jobs and error %v, want %d", len(jobs), err, stored)
		}
		for _, job := range jobs {
			history, err := reader.History(f.Context(), job.Name)
			must(f.T, err)
			checkRunsAcrossMigration(f.T, job, history, attempts[job.Name])
		}
	}
	t.Run("SQLite", func(t *testing.T) { test(onSQLite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) { test(onPostgres(t)) })
}

// checkRunsAcrossMigration allows a second attempt only after one whose end could not be recorded.
func checkRunsAcrossMigration(t *testing.T, job durable.Status, history []durable.Outcome, attempts []int) {
	ok := len(attempts) == 1 && job.Last.Result == durable.Succeeded && job.Last.Attempt == attempts[0]
	switch {
	case job.AtMostOnce && job.Last.Result == durable.Lost:
		ok = len(attempts) <= 1
	case len(attempts) == 2:
		ok = !job.AtMostOnce && attempts[0] < attempts[1] && len(history) > 1 && history[1].Result == durable.Lost
	}
	if !ok {
		t.Errorf("%s had the attempts %v, and the history %+v", job.Name, attempts, history)
	}
}
