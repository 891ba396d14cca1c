package durable

import (
	"context"
	"database/sql/driver"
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

func TestHandlersCanWriteToAFileThatIsOpenedAsTheManualSays(t *testing.T) {
	f := onSQLite(t)
	options := regexp.MustCompile(`sql\.Open\("sqlite", "file:\w+\.db(\?[^"]*)"\)`)
	var sources []string
	for _, page := range []string{"databases.md", "durable.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		must(t, err)
		found := options.FindSubmatch(text)
		if found == nil {
			t.Fatalf("%s opens no file with options", page)
		}
		sources = append(sources, "file:"+f.Source+string(found[1]))
	}
	if sources[0] != sources[1] {
		t.Fatalf("the pages disagree: %q", sources)
	}
	const handlers = 50
	f.exec("CREATE TABLE invoices (number integer)")
	f.Source = sources[0]
	r, results := f.newReplica(), make(chan error, handlers)
	r.start(func(ctx context.Context, _ durable.Run) (err error) {
		defer func() { results <- err }()
		tx, err := r.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		var count int // reading first is what fails in a transaction that does not begin with the write lock
		err = tx.QueryRow("SELECT count(*) FROM invoices").Scan(&count)
		_, insertErr := tx.Exec("INSERT INTO invoices VALUES (?)", count)
		return errors.Join(err, insertErr, tx.Commit())
	})
	r.put(numberedJobs(handlers)...)
	for range handlers {
		must(t, receive(t, results))
	}
	if got := f.rowsOf("invoices"); got != handlers {
		t.Errorf("%d rows, want %d", got, handlers)
	}
}

func TestADatabaseInMemoryKeepsItsJobsInAnyPool(t *testing.T) {
	needSQLite(t)
	t.Parallel()
	f := &fixture{T: t, database: database{sqlite, ":memory:"}}
	runs := f.recorder()
	r := f.open(runs.handle)
	r.put(job("kept", at(time.Hour)))
	r.db.SetConnMaxLifetime(time.Nanosecond)
	r.fillPool(4)
	var calls sync.WaitGroup
	for i, j := range numberedJobs(20) {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*100*time.Microsecond)
			defer cancel()
			_ = r.Put(ctx, j) // a call that is cut short must not cost the connection either
			if err := r.Put(t.Context(), j); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	for range 20 {
		runs.next()
	}
	r.get("kept")
}

// oldSQLite answers as a real one does, except about its version.
type oldSQLite struct{ driver.Driver }

type oldSQLiteConn struct{ driverConn }

func (d oldSQLite) Open(source string) (driver.Conn, error) {
	conn, err := d.Driver.Open(source)
	if err != nil {
		return nil, err
	}
	return oldSQLiteConn{conn.(driverConn)}, nil
}

func (c oldSQLiteConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.driverConn.QueryContext(ctx, strings.ReplaceAll(query, "sqlite_version()", "'3.37.2'"), args)
}

func TestOpenNamesTheVersionOfAnOldSQLite(t *testing.T) {
	r := onSQLite(t).newReplica()
	r.link.driver = oldSQLite{r.link.driver}
	wantError(t, r.tryStart(nil), "SQLite 3.37.2", "3.38")
}

func TestSQLiteSyncsEachCommitAndKeepsTheConnectionsSetting(t *testing.T) {
	f := onSQLite(t)
	f.open(nil).shutdown()
	f.exec(`CREATE TABLE levels (level integer);
		CREATE TRIGGER note AFTER INSERT ON tickloop_jobs BEGIN INSERT INTO levels SELECT synchronous FROM pragma_synchronous; END`)
	f.Source += "?_pragma=synchronous(OFF)&_pragma=trusted_schema(ON)"
	r := f.newReplica()
	r.db.SetMaxOpenConns(1)
	r.start(nil).put(job("j", now()))
	var after int
	must(t, r.db.QueryRow("PRAGMA synchronous").Scan(&after))
	if synced := f.rowsOf("levels WHERE level = 3"); synced != 1 || after != 0 {
		t.Errorf("%d writes were made with synchronous = EXTRA, and it is now %d; want 1 and 0", synced, after)
	}
}

// The Put outlasts the lease. Without -long it is short, and is slowed down.
func TestARunKeepsItsLeaseThroughAHugePutOnSQLite(t *testing.T) {
	t.Parallel()
	for _, outcome := range sized([]string{"stored", "refused"}, []string{"stored"}) {
		t.Run(outcome, func(t *testing.T) {
			f := onSQLite(t)
			runs := f.blocker()
			r := f.open(runs.handle, durable.WithLease(sized(testLease, 2*testLease)))
			r.put(job("running", now()))
			running := runs.next()
			f.open(runs.handle) // takes the run over as soon as it finds the lease ended

			jobs, later := make([]durable.Job, sized(12_000, 800_000)), at(time.Hour)
			for i := range jobs {
				jobs[i] = job(fmt.Sprint("job", i), later)
			}
			if outcome == "refused" {
				jobs = append(jobs, job("last, with no time left", every(time.Hour, trigger.Start(year(2000)), trigger.End(year(2001)))))
			}
			r.link.watch(func(s statement) error {
				if !*long && strings.Contains(s.query, "JOIN tickloop_removed") { // once for each thousand jobs
					time.Sleep(testLease / 10)
				}
				return s.run()
			})
			start := time.Now()
			err := r.Put(t.Context(), jobs...)
			t.Logf("a Put of %d jobs took %v", len(jobs), time.Since(start))
			if stored := f.rowsOf("tickloop_jobs") > 1; stored != (outcome == "stored") || stored != (err == nil) {
				t.Errorf("stored %v, with the error %v", stored, err)
			}
			must(t, context.Cause(running.ctx))
			running.result <- nil
			if last := r.await("running", finished).Last; last.Result != durable.Succeeded || last.Attempt != 1 {
				t.Errorf("last outcome %+v", last)
			}
			runs.expectNone()
		})
	}
}
