package durable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// openToUseEveryStatement starts a replica on which a job whose name begins with "used" fails, or with a payload hangs.
func (f *fixture) openToUseEveryStatement(watch ...watcher) *replica {
	r := f.newReplica()
	for _, w := range watch {
		r.link.watch(w)
	}
	return r.start(func(ctx context.Context, run durable.Run) error {
		if !strings.HasPrefix(run.Job, "used") {
			return nil
		}
		if len(run.Payload) > 0 {
			<-ctx.Done()
		}
		return errors.New("no “luck”")
	}, durable.WithRetention(time.Hour), durable.WithLease(testLease))
}

// useEveryStatement makes each kind of call, runs jobs, and moves the clock so that the chores are done.
func (r *replica) useEveryStatement() {
	t, ctx := r.f.T, r.f.Context()
	must(t, r.LimitHandler(ctx, "h", 100))
	hanging := job("used, hanging", now())
	hanging.Payload = []byte("\x00\xff")
	r.put(job("used", at(time.Hour)), hanging, job("daily", every(24*time.Hour)))
	r.put(job("used", trigger.At(time.Now())))
	failed := r.await("used", finished)
	must(t, r.Rerun(ctx, "used", failed.Last.Scheduled))
	r.await("used", finished)
	if got := r.await(hanging.Name, func(s durable.Status) bool { return s.Running }); string(got.Payload) != string(hanging.Payload) {
		t.Errorf("the payload is %q", got.Payload)
	}
	must(t, r.CancelRun(ctx, hanging.Name))
	r.await(hanging.Name, finished)
	must(t, errors.Join(r.LimitHandler(ctx, "h", -1), r.Pause(ctx, "daily"), r.Resume(ctx, "daily")))

	tx, err := r.db.BeginTx(ctx, nil)
	must(t, err)
	must(t, r.PutTx(ctx, tx, job("used in a transaction", at(time.Hour))))
	must(t, r.PutTx(ctx, tx, job("daily", every(24*time.Hour))))
	_, err = r.DeleteTx(ctx, tx, "used in a transaction")
	must(t, errors.Join(err, tx.Commit()))

	_, cursor, err := r.List(ctx, "", 1)
	must(t, err)
	_, _, err = r.List(ctx, cursor, 20)
	must(t, err)
	for _, state := range []durable.State{"", durable.Waiting, durable.Running, durable.Retrying, durable.Paused, durable.Done, durable.Failing, durable.Stuck} {
		for _, filter := range []durable.Filter{{State: state}, {State: state, Handler: "h", Prefix: "used"}, {State: state, Handler: "rare"}} {
			_, _, err = r.Find(ctx, filter, "", 5)
			must(t, err)
		}
	}
	_, err = r.Handlers(ctx)
	must(t, err)
	_, err = r.History(ctx, "used")
	must(t, err)

	// Two hours ahead the finished one-offs expire, and what is written then is mended afterwards.
	r.skew.Add(int64(2 * time.Hour))
	r.put(job("used ahead", every(time.Hour)))
	r.f.eventually("the one-offs to be removed", func() bool { return r.f.rowsOf("tickloop_jobs WHERE name IN ('used', 'used, hanging')") == 0 })
	r.skew.Add(int64(-2 * time.Hour))
	r.f.eventually("the clock's return to be noticed", func() bool {
		return r.f.rowsOf(fmt.Sprint("tickloop_jobs WHERE name = 'used ahead' AND written_at < ", time.Now().Add(time.Hour).UnixMicro())) == 1
	})
	for _, name := range []string{"used", "used, hanging", "used ahead"} {
		_, err = r.Delete(ctx, name)
		must(t, err)
	}
}

// traceEveryStatement returns one use of each query, and the statement that began a transaction.
// It fails if the store's SQL file has a statement that was not used.
func (f *fixture) traceEveryStatement(file string, before func(*replica)) (traced map[string][]any, begin string) {
	var mu sync.Mutex
	traced = map[string][]any{}
	r := f.openToUseEveryStatement(func(s statement) error {
		mu.Lock()
		traced[s.query] = nil
		for _, arg := range s.args {
			traced[s.query] = append(traced[s.query], arg.Value)
		}
		mu.Unlock()
		return s.run()
	})
	before(r)
	// The list of removed one-offs is as good as full, so that the next removal pushes one out.
	f.exec("INSERT INTO tickloop_removed VALUES ('pushed out', 0, false, 0, 1); UPDATE tickloop_meta SET removals = 1000000")
	r.useEveryStatement()
	r.shutdown()
	r.db.Close()

	// Names have their schema added, and the poll has a literal in place of its parameter.
	noise := regexp.MustCompile(`--.*|\s|;|\w+\.(tickloop_)`)
	var seen strings.Builder
	for query := range traced {
		seen.WriteString(noise.ReplaceAllString(query, "$1"))
		if strings.HasPrefix(query, "BEGIN") {
			begin = query
		}
	}
	text, err := os.ReadFile("../../loop/durable/sql/" + file)
	must(f.T, err)
	for _, section := range strings.Split(string(text), "\n-- name: ")[1:] {
		name, query, _ := strings.Cut(section, "\n")
		query = noise.ReplaceAllString(query, "$1")
		if name == "look" {
			query = query[:strings.IndexAny(query, "$?")]
		}
		if !strings.HasPrefix(name, "create") && !strings.Contains(seen.String(), query) {
			f.Errorf("the statement %s was not used", name)
		}
	}
	return traced, begin
}

var usesLargeTable = regexp.MustCompile(`^(SELECT|INSERT|UPDATE|DELETE|WITH)(?s:.*)tickloop_(jobs|removed)`)

func TestNoStatementScansATableOnSQLite(t *testing.T) {
	f := onSQLite(t)
	traced, _ := f.traceEveryStatement("sqlite.sql", func(r *replica) {
		r.put(job("only", at(24*time.Hour)))
		f.exec("ANALYZE") // statistics of a tiny table tempt the planner to scan it
	})
	scan := regexp.MustCompile(`^SCAN tickloop_(jobs|removed)|AUTOMATIC .*INDEX`)
	searches := 0
	for query, args := range traced {
		if !usesLargeTable.MatchString(query) {
			continue
		}
		rows, err := f.admin.Query("EXPLAIN QUERY PLAN "+query, args...)
		must(t, err)
		for rows.Next() {
			var step string
			must(t, rows.Scan(new(int), new(int), new(int), &step))
			if scan.MatchString(step) {
				t.Errorf("%s in %s", step, query)
			}
			if strings.HasPrefix(step, "SEARCH tickloop_jobs") {
				searches++
			}
		}
		must(t, rows.Err())
	}
	if searches < 20 {
		t.Errorf("saw only %d searches", searches)
	}
}

// A plan can use an index and still read all of it, so this also counts the rows that the server read.
func TestNoStatementScansATableOnPostgreSQL(t *testing.T) {
	t.Parallel()
	for _, statistics := range []string{"of a tiny table", "up to date"} {
		t.Run("statistics "+statistics, func(t *testing.T) {
			const copies = 10_000
			f := onPostgres(t)
			traced, begin := f.traceEveryStatement("postgres.sql", func(r *replica) {
				r.put(job("waiting", at(24*time.Hour)), job("paused", at(24*time.Hour)))
				must(t, r.Pause(t.Context(), "paused"))
				f.exec("ALTER TABLE tickloop_jobs SET (autovacuum_enabled = off); ANALYZE tickloop_jobs, tickloop_removed")
				time.Sleep(time.Second) // for the polls to settle on their plans
				// The lock keeps polls from reading through rows that are not yet committed.
				f.exec(fmt.Sprintf(`LOCK TABLE tickloop_jobs;
					CREATE TEMP TABLE copies ON COMMIT DROP AS SELECT tickloop_jobs.*, i FROM tickloop_jobs, generate_series(1, %d) AS i;
					UPDATE copies SET name = name || i, written_at = written_at + i;
					ALTER TABLE copies DROP i;
					INSERT INTO tickloop_jobs SELECT * FROM copies;
					INSERT INTO tickloop_removed SELECT name, 0, false, 0, 999999 FROM copies`, copies))
				if statistics == "up to date" {
					f.exec("ANALYZE tickloop_jobs, tickloop_removed")
				}
			})
			var read, deleted int
			f.eventually("the server's statistics", func() bool { // a session reports its counts as it ends
				must(t, f.admin.QueryRow(`SELECT sum(n_tup_del),
					sum(seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes i WHERE i.relid = t.relid))
					FROM pg_stat_user_tables t WHERE relid IN ('tickloop_jobs'::regclass, 'tickloop_removed'::regclass)`).Scan(&deleted, &read))
				return deleted >= 7
			})
			if read == 0 || read > copies/2 {
				t.Errorf("%d rows and index entries were read, with %d jobs in each of two states", read, copies)
			}

			conn, err := f.admin.Conn(t.Context())
			must(t, err)
			defer conn.Close()
			_, err = conn.ExecContext(t.Context(), begin)
			must(t, err)
			for query, args := range traced {
				if usesLargeTable.MatchString(query) {
					checkPostgresPlan(t, conn, query, args)
				}
			}
		})
	}
}

// checkPostgresPlan wants each scan of a large table to be followed by the condition that bounds it.
func checkPostgresPlan(t *testing.T, conn *sql.Conn, query string, args []any) {
	rows, err := conn.QueryContext(t.Context(), "EXPLAIN (COSTS off) "+query, args...)
	must(t, err)
	defer rows.Close()
	var plan []string
	for rows.Next() {
		var line string
		must(t, rows.Scan(&line))
		plan = append(plan, line)
	}
	must(t, rows.Err())
	scan, bound := regexp.MustCompile(`Scan .*on tickloop_(jobs|removed)`), regexp.MustCompile(`(Index|TID) Cond`)
	for i, line := range plan {
		if scan.MatchString(line) && (i+1 == len(plan) || !bound.MatchString(plan[i+1])) {
			t.Errorf("%s\nhas the plan\n%s", query, strings.Join(plan, "\n"))
		}
	}
}
