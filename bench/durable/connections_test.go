package durable

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
)

func onDriver(t *testing.T, driver, source string) *fixture {
	d := database{driver, source}
	return &fixture{t, d, connect(t, d)}
}

// rowsOf returns the number of rows of a table, which may be followed by a WHERE clause.
func (f *fixture) rowsOf(table string) int {
	f.Helper()
	return f.count("SELECT count(*) FROM " + table)
}

// testLease is long enough for a busy machine to renew in time, and short enough to outwait.
const testLease = 2 * time.Second

func TestLeasesAreRenewedWhileHandlersHoldTheWholePool(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 2, 10} {
		t.Run(fmt.Sprint("pool of ", limit), func(t *testing.T) {
			onBoth(t, func(f *fixture) {
				const handlers = 20
				r := f.newReplica()
				r.db.SetMaxOpenConns(limit)
				started, letGo, results := make(chan struct{}, handlers), make(chan struct{}), make(chan error, 2*handlers)
				r.start(func(ctx context.Context, _ durable.Run) error {
					started <- struct{}{}
					conn, err := r.db.Conn(ctx)
					if err == nil {
						defer conn.Close()
						select {
						case <-letGo:
						case <-ctx.Done():
						}
					}
					results <- errors.Join(err, context.Cause(ctx))
					return nil
				}, durable.WithLease(testLease))
				r.put(numberedJobs(handlers)...)
				receive(f.T, started)
				time.Sleep(testLease + testLease/4)
				close(letGo)
				for range handlers {
					must(f.T, receive(f.T, results))
				}
				r.shutdown()
				if stats := r.db.Stats(); stats.MaxOpenConnections != limit || stats.InUse != 0 || stats.OpenConnections > limit {
					f.Errorf("after Shutdown, the pool is %+v", stats)
				}
			})
		})
	}
}

// numberedJobs returns n jobs that are due.
func numberedJobs(n int) []durable.Job {
	jobs := make([]durable.Job, n)
	for i := range jobs {
		jobs[i] = job(fmt.Sprint("job", i), now())
	}
	return jobs
}

func TestABacklogOfHandlersThatUseTheDatabaseLosesNoLeaseAndFailsNoRun(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]struct{ limit, jobs int }{"pool of 10": {10, sized(100, 1900)}, "no limit": {0, sized(100, 500)}} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() {
				t.Skip("takes seconds")
			}
			t.Parallel()
			name := createDatabase(t, "")
			f := onURL(t, sharedServer(t).URLOf(name))
			f.exec(fmt.Sprintf("CREATE ROLE %s LOGIN CONNECTION LIMIT 50; GRANT ALL ON SCHEMA public TO %[1]s", name))
			f.Source += "&user=" + name
			r, results := f.newReplica(), make(chan error, 2*size.jobs)
			r.db.SetMaxOpenConns(size.limit)
			r.start(func(ctx context.Context, run durable.Run) error {
				_, err := r.db.ExecContext(ctx, "SELECT pg_sleep(0.3)")
				if run.Attempt > 1 {
					err = fmt.Errorf("attempt %d", run.Attempt)
				}
				results <- err
				return err
			}, durable.WithLease(sized(testLease, 30*time.Second)))
			r.put(numberedJobs(size.jobs)...)
			for range size.jobs {
				must(t, receive(t, results))
			}
			r.shutdown()
			if done := f.rowsOf("tickloop_jobs WHERE status = 'done' AND NOT failing"); done != size.jobs {
				t.Errorf("%d of %d jobs are done", done, size.jobs)
			}
		})
	}
}

func TestSchedulersThatShareAPoolLeaveMostOfIt(t *testing.T) {
	onBoth(t, func(f *fixture) {
		pool := connect(f.T, f.database)
		pool.SetMaxOpenConns(3)
		for i := range 4 {
			r := f.newReplica()
			r.db = pool
			r.start(f.recorder().handle, durable.WithTablePrefix(fmt.Sprint("s", i, "_"))).flush()
		}
		ctx, cancel := context.WithTimeout(f.Context(), patience)
		defer cancel()
		for range 2 {
			conn, err := pool.Conn(ctx)
			must(f.T, err)
			defer conn.Close()
		}
	})
}

func TestACommitWhoseAnswerIsLostSaysSoAndStartsNothing(t *testing.T) {
	onBoth(t, func(f *fixture) {
		// loseAnswer lets the next write of a job commit, and then breaks the connection.
		loseAnswer := func(r *replica, after string) {
			var writer atomic.Pointer[driver.Conn] // the replica's chores commit too, on other connections
			var lost atomic.Bool
			r.link.watch(func(s statement) error {
				err := s.run()
				if strings.Contains(s.query, after) && strings.Contains(fmt.Sprint(s.args), "once") {
					writer.Store(&s.conn)
				}
				conn := writer.Load()
				if s.query == "COMMIT" && err == nil && conn != nil && *conn == s.conn && lost.CompareAndSwap(false, true) {
					return driver.ErrBadConn
				}
				return err
			})
		}
		once := job("once", now())
		producer := f.open(nil, durable.WithPollInterval(time.Hour))
		loseAnswer(producer, "INSERT")
		err := producer.Put(f.Context(), once)
		if !errors.Is(err, durable.ErrCommitUnknown) {
			f.Errorf("Put: %v, want ErrCommitUnknown", err)
		}
		wantError(f.T, err, "may have been stored")
		producer.get("once")
		producer.put(once)

		runs, worker := f.recorder(), f.newReplica()
		loseAnswer(worker, "UPDATE")
		worker.start(runs.handle, durable.WithLease(shortLease))
		runs.expect("once", 2) // the first attempt was leased, but the replica could not know
		worker.await("once", finished)
		runs.expectNone()
	})
}

func TestAReadWhoseCommitBreaksIsRepeated(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.open(nil)
		r.put(job("later", at(time.Hour)))
		type marker struct{}
		var broken atomic.Bool
		r.link.watch(func(s statement) error {
			if s.query == "COMMIT" && s.ctx.Value(marker{}) != nil && broken.CompareAndSwap(false, true) {
				return errors.Join(s.run(), driver.ErrBadConn)
			}
			return s.run()
		})
		_, err := r.Get(context.WithValue(f.Context(), marker{}, true), "later")
		if err != nil || !broken.Load() {
			f.Errorf("Get: %v; the connection broke: %v", err, broken.Load())
		}
	})
}

// Whenever its context ends, a Put that fails has either stored nothing or says that it may have.
func TestAPutThatIsCanceledAtAnyStatementTellsTheTruth(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.open(nil)
		for step, canceled := 1, true; canceled; step++ {
			ctx, cancel := context.WithCancel(f.Context())
			type marker struct{}
			seen := 0
			r.link.watch(func(s statement) error {
				err := s.run()
				if s.ctx.Value(marker{}) != nil {
					seen++
					if seen == step {
						cancel()
					}
				}
				return err
			})
			name := fmt.Sprint("job", step)
			err := r.Put(context.WithValue(ctx, marker{}, true), job(name, now()))
			canceled = ctx.Err() != nil
			cancel()
			_, getErr := r.Get(f.Context(), name)
			stored := getErr == nil
			if err != nil && !errors.Is(err, context.Canceled) || stored != (err == nil) && !errors.Is(err, durable.ErrCommitUnknown) {
				f.Errorf("canceled after statement %d: Put gives %v, and Get %v", step, err, getErr)
			}
			if !canceled && step < 4 {
				f.Errorf("saw only %d statements", seen)
			}
		}
	})
}

func TestClosingThePoolStartsNoMoreRunsAndFreesTheReservedConnections(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.recorder()
		r := f.open(runs.handle)
		r.flush()
		must(f.T, r.db.Close())
		r.awaitLog("database is closed")
		f.eventually("the connections to close", func() bool { return r.db.Stats().OpenConnections == 0 })
		f.open(nil).put(job("j", now()))
		time.Sleep(200 * time.Millisecond)
		runs.expectNone()
	})
}
