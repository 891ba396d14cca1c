//go:build unix

package durable

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/bench/durable/internal/pgserver"
	"github.com/tickloop/tickloop/loop/durable"
)

func atMostOnce(j durable.Job) durable.Job {
	j.AtMostOnce = true
	return j
}

// With synchronous_commit off, a commit stays in the server's memory until its log writer wakes.
func TestWhatWasAcknowledgedSurvivesACrashOfAServerThatCommitsLazily(t *testing.T) {
	t.Parallel()
	server := ownServer(t, "synchronous_commit=off", "wal_writer_delay=10s")
	f := onURL(t, server.URL())
	runs := f.blocker()
	r := f.open(runs.handle, durable.WithLease(shortLease))
	f.exec("CHECKPOINT")
	crash := func() {
		server.Crash()
		must(t, server.Resume())
	}
	for i := range sized(1, 10) {
		stored, once := fmt.Sprint("stored", i), fmt.Sprint("once", i)
		r.put(job(stored, at(time.Hour)))
		crash()
		r.get(stored)

		r.put(atMostOnce(job(once, now())))
		started := runs.expect(once, 1)
		crash()
		started.result <- nil
		r.await(once, finished)
		runs.expectNone()
	}
}

// replicated is a primary with a synchronous standby, behind one address.
type replicated struct {
	*fixture
	primary, standby *pgserver.Server
	address          string // a link to the folder with the socket, which stands for a name in DNS
}

func startReplicated(t *testing.T, driver string) *replicated {
	p := &replicated{primary: ownServer(t), address: filepath.Join(t.TempDir(), "db")}
	var err error
	p.standby, err = p.primary.StartStandby()
	must(t, err)
	t.Cleanup(p.standby.Close)
	p.pointAt(t, p.primary)
	p.fixture = onDriver(t, driver, strings.Replace(p.primary.URL(), p.primary.Dir(), p.address, 1))
	p.admin.SetMaxIdleConns(0) // so that it follows the address
	p.exec("ALTER SYSTEM SET synchronous_standby_names = 'standby'")
	p.exec("SELECT pg_reload_conf()")
	p.eventually("the standby", func() bool { return p.rowsOf("pg_stat_replication WHERE sync_state = 'sync'") == 1 })
	return p
}

func (p *replicated) pointAt(t *testing.T, server *pgserver.Server) {
	must(t, os.Symlink(server.Dir(), p.address+".new"))
	must(t, os.Rename(p.address+".new", p.address))
}

// failOver loses the primary, and promotes the standby, which is down, with what it has.
func (p *replicated) failOver() {
	p.primary.Crash()
	must(p.T, p.standby.Resume())
	must(p.T, p.standby.Promote())
	p.pointAt(p.T, p.standby)
}

func TestNothingIsAcknowledgedOrStartedThatTheStandbyLacks(t *testing.T) {
	t.Parallel()
	// lib/pq cancels a commit and then reads the server's answer, which is success. pgx hangs up.
	for _, driverName := range sized([]string{libpq}, []string{libpq, postgres}) {
		t.Run(driverName, func(t *testing.T) {
			p := startReplicated(t, driverName)
			producer := p.open(nil)
			producer.put(atMostOnce(job("once", now())), job("doomed", at(time.Hour)))
			runs, worker := p.recorder(), p.newReplica()
			standbyDown := make(chan struct{})
			worker.link.watch(func(s statement) error {
				if strings.Contains(s.query, "SKIP LOCKED") {
					<-standbyDown
				}
				return s.run()
			})
			worker.start(runs.handle, durable.WithLease(shortLease))
			p.standby.Crash()
			close(standbyDown)

			// The second call of each pair finds its work done on the primary, and must still wait.
			for name, call := range map[string]func(context.Context) error{
				"Put":    func(ctx context.Context) error { return producer.Put(ctx, job("unsure", at(time.Hour))) },
				"Delete": func(ctx context.Context) error { _, err := producer.Delete(ctx, "doomed"); return err },
			} {
				for try := range 2 {
					if err := producer.cancelAtCommit(call); !errors.Is(err, durable.ErrCommitUnknown) {
						t.Errorf("%s, call %d: %v, want ErrCommitUnknown", name, try+1, err)
					}
				}
			}
			worker.awaitLog("the commit was not confirmed")
			runs.expectNone()

			p.failOver()
			runs.expect("once", 1)
			producer.put(job("unsure", at(time.Hour)))
			producer.get("unsure")
			producer.await("once", finished)
			runs.expectNone()
		})
	}
}

// cancelAtCommit ends a call's context shortly after it has sent its COMMIT.
func (r *replica) cancelAtCommit(call func(context.Context) error) error {
	ctx, cancel := context.WithCancel(r.f.Context())
	defer cancel()
	r.link.watch(func(s statement) error {
		if s.query == "COMMIT" && s.ctx == ctx {
			time.AfterFunc(200*time.Millisecond, cancel)
		}
		return s.run()
	})
	return call(ctx)
}

func TestSessionsThatWereLeftReadOnlyAreDropped(t *testing.T) {
	t.Parallel()
	for _, driverName := range []string{postgres, libpq} {
		t.Run(driverName, func(t *testing.T) {
			t.Parallel()
			name := createDatabase(t, "")
			server, f := onURL(t, sharedServer(t).URL()), onDriver(t, driverName, sharedServer(t).URLOf(name))
			runs := f.recorder()
			r := f.open(runs.handle)
			// A session keeps the default that it began with.
			server.exec("ALTER DATABASE " + name + " SET default_transaction_read_only = on")
			server.endSessions(name)
			wantError(t, r.Put(t.Context(), job("refused", now())), "read-only")
			r.fillPool(4)
			server.exec("ALTER DATABASE " + name + " RESET default_transaction_read_only")
			r.put(job("j", now()))
			runs.expect("j", 1)
			r.await("j", finished)
		})
	}
}

func TestConnectionsThatTheServerClosedAreReplaced(t *testing.T) {
	t.Parallel()
	for _, driverName := range []string{postgres, libpq} {
		t.Run(driverName, func(t *testing.T) {
			t.Parallel()
			name := createDatabase(t, "")
			server, f := onURL(t, sharedServer(t).URL()), onDriver(t, driverName, sharedServer(t).URLOf(name))
			runs := f.recorder()
			r := f.open(runs.handle)
			r.fillPool(8)
			server.endSessions(name)
			r.put(job("j", now()))
			runs.expect("j", 1)
			r.await("j", finished)
		})
	}
}

// endSessions returns once the sessions that a database had are gone.
func (f *fixture) endSessions(database string) {
	var ended string
	must(f.T, f.admin.QueryRow(`SELECT coalesce(string_agg(pid::text, ',') FILTER (WHERE pg_terminate_backend(pid)), '0')
		FROM pg_stat_activity WHERE datname = $1`, database).Scan(&ended))
	f.eventually("the sessions to end", func() bool { return f.rowsOf("pg_stat_activity WHERE pid IN ("+ended+")") == 0 })
}

// fillPool leaves n idle connections in the replica's pool.
func (r *replica) fillPool(n int) {
	r.db.SetMaxIdleConns(n)
	for range n {
		conn, err := r.db.Conn(r.f.Context())
		must(r.f.T, err)
		defer conn.Close()
	}
}
