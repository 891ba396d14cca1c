package durable

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

const (
	sqlite   = "sqlite"
	postgres = "pgx"
	libpq    = "postgres"

	// patience bounds every wait for something that must happen.
	patience = 30 * time.Second
	// shortLease is for tests that wait for one to end.
	shortLease = 600 * time.Millisecond
)

// database says how to open one, the plain way.
type database struct{ Driver, Source string }

func (d database) store(db *sql.DB) durable.Store {
	if d.Driver == sqlite {
		return durable.SQLite(db)
	}
	return durable.Postgres(db)
}

// fixture is a test with an empty database of its own.
type fixture struct {
	*testing.T
	database
	admin *sql.DB // for the test's own statements
}

// onBoth runs a test of the conformance suite.
func onBoth(t *testing.T, test func(*fixture)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(onSQLite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) { test(onPostgres(t)) })
}

func needSQLite(t *testing.T) {
	if !slices.Contains(sql.Drivers(), sqlite) {
		t.Skip("built with nosqlite")
	}
}

func onSQLite(t *testing.T) *fixture {
	needSQLite(t)
	t.Parallel()
	file := filepath.Join(t.TempDir(), "jobs.db")
	return &fixture{t, database{sqlite, file}, connect(t, database{sqlite, file + "?_pragma=busy_timeout(30000)"})}
}

var schemas atomic.Int32

func onPostgres(t *testing.T) *fixture {
	t.Parallel()
	if *via != "" {
		return onRoute(t, *via)
	}
	schema := fmt.Sprint("test", schemas.Add(1))
	f := onURL(t, sharedServer(t).URL()+"&search_path="+schema)
	f.exec("CREATE SCHEMA " + schema)
	return f
}

func onURL(t *testing.T, url string) *fixture {
	d := database{postgres, url}
	return &fixture{t, d, connect(t, d)}
}

func connect(t *testing.T, d database) *sql.DB {
	db, err := sql.Open(d.Driver, d.Source)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) exec(query string, args ...any) {
	f.Helper()
	_, err := f.admin.Exec(query, args...)
	must(f.T, err)
}

// setNext makes a job look as if no replica had been up since an occurrence.
func (f *fixture) setNext(job string, next time.Time) {
	f.Helper()
	f.exec(`UPDATE tickloop_jobs SET progress = $1, next_at = $2, wake_at = $2 WHERE name = $3`,
		`{"next":"`+next.UTC().Format(time.RFC3339Nano)+`"}`, next.UnixMicro(), job)
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("still waiting for %s after %v", what, patience)
		}
	}
}

// replica is a Scheduler with its own loop, connections and log.
type replica struct {
	*durable.Scheduler
	f    *fixture
	loop *loop.Loop
	db   *sql.DB
	link *link // between db and the database
	log  *logBuffer
	skew *atomic.Int64 // the link's
}

// open starts a replica whose only handler is named "h". With a nil one it runs nothing.
func (f *fixture) open(h durable.Handler, opts ...durable.Option) *replica {
	f.Helper()
	return f.newReplica().start(h, opts...)
}

func (f *fixture) newReplica(opts ...loop.Option) *replica {
	r := &replica{f: f, link: newLink(connect(f.T, f.database).Driver(), f.Source), log: new(logBuffer)}
	r.db, r.skew = sql.OpenDB(r.link), &r.link.skew
	f.Cleanup(func() { r.db.Close() })
	var err error
	r.loop, err = loop.New(append(opts, loop.WithLogger(r.log.logger()))...)
	must(f.T, err)
	f.Cleanup(func() {
		r.loop.Close()
		if f.Failed() {
			f.Logf("a replica's log:\n%.4000s", r.log)
		}
	})
	return r
}

func (r *replica) start(h durable.Handler, opts ...durable.Option) *replica {
	r.f.Helper()
	handlers := map[string]durable.Handler{}
	if h != nil {
		handlers["h"] = h
	}
	must(r.f.T, r.tryStart(handlers, opts...))
	return r
}

func (r *replica) tryStart(handlers map[string]durable.Handler, opts ...durable.Option) (err error) {
	opts = append([]durable.Option{durable.WithLogger(r.log.logger()), durable.WithPollInterval(100 * time.Millisecond)}, opts...)
	r.Scheduler, err = durable.Open(r.f.Context(), r.loop, r.f.store(r.db), handlers, opts...)
	if err == nil {
		r.f.Cleanup(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			_ = r.Shutdown(ctx) // tests that care have called it
		})
	}
	return err
}

func (r *replica) put(jobs ...durable.Job) {
	r.f.Helper()
	must(r.f.T, r.Put(r.f.Context(), jobs...))
}

func (r *replica) get(name string) durable.Status {
	r.f.Helper()
	status, err := r.Get(r.f.Context(), name)
	must(r.f.T, err)
	return status
}

func (r *replica) await(name string, holds func(durable.Status) bool) (status durable.Status) {
	r.f.Helper()
	r.f.eventually("job "+name, func() bool {
		status = r.get(name)
		return holds(status)
	})
	return status
}

func finished(s durable.Status) bool { return s.Finished }

func (r *replica) shutdown() {
	r.f.Helper()
	ctx, cancel := context.WithTimeout(r.f.Context(), patience)
	defer cancel()
	must(r.f.T, r.Shutdown(ctx))
}

// flush returns once the replica has dealt with all that was due before the call, by running a
// job behind it. That job has no payload and is named "flush", which recorders ignore.
func (r *replica) flush() {
	r.f.Helper()
	r.put(job("flush", trigger.At(time.Now())))
	r.await("flush", finished)
}

// disconnect breaks the replica's connections, and keeps new ones waiting.
func (r *replica) disconnect() (reconnect func()) {
	reconnect = r.link.cut()
	r.f.Cleanup(reconnect)
	return reconnect
}

func job(name string, t trigger.Trigger) durable.Job {
	return durable.Job{Name: name, Handler: "h", Trigger: t}
}

func now() trigger.Trigger { return trigger.At(time.Time{}) }

func every(d time.Duration, opts ...trigger.Option) trigger.Trigger {
	return trigger.Must(trigger.Every(d, opts...))
}

// call is a run in progress, which the test ends.
type call struct {
	durable.Run
	ctx     context.Context
	started time.Time
	result  chan error
}

// calls is a handler that hands each run to the test.
type calls struct {
	f       *fixture
	c       chan call
	returns bool // at once, with nil
}

func (f *fixture) recorder() *calls { return &calls{f, make(chan call, 10_000), true} }
func (f *fixture) blocker() *calls  { return &calls{f, make(chan call, 10_000), false} }

func (c *calls) handle(ctx context.Context, run durable.Run) error {
	if run.Job == "flush" {
		return nil
	}
	result := make(chan error, 1)
	c.c <- call{run, ctx, time.Now(), result}
	if c.returns {
		return nil
	}
	select {
	case err := <-result:
		return err
	case <-c.f.Context().Done():
		return nil
	}
}

func (c *calls) next() call {
	c.f.Helper()
	return receive(c.f.T, c.c)
}

// expect returns the next call, which must be of this job and attempt.
func (c *calls) expect(job string, attempt int) call {
	c.f.Helper()
	got := c.next()
	if got.Job != job || got.Attempt != attempt {
		c.f.Fatalf("ran %q, attempt %d; want %q, attempt %d", got.Job, got.Attempt, job, attempt)
	}
	return got
}

func (c *calls) expectNone() {
	c.f.Helper()
	select {
	case got := <-c.c:
		c.f.Fatalf("ran %q for %v, attempt %d; want no run", got.Job, got.Scheduled, got.Attempt)
	default:
	}
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatalf("nothing happened for %v", patience)
	}
	return value
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %.300v, want one with %q", err, part)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (r *replica) awaitLog(text string) {
	r.f.Helper()
	r.f.eventually("the log to say "+text, func() bool { return strings.Contains(r.log.String(), text) })
}

func at(fromNow time.Duration) trigger.Trigger { return trigger.At(time.Now().Add(fromNow)) }
