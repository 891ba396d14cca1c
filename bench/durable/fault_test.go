//go:build unix

package durable

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
)

var faultLength = flag.Duration("faults", 2500*time.Millisecond, "how long each TestFault scenario goes on, up to 3m; -short halves it")

// cluster is three replicas, each a process, and a fourth in the test that runs nothing. Among the
// jobs are one that panics, one that ignores its context and outlasts its lease, an unreadable row,
// and some that the fourth replica keeps replacing.
type cluster struct {
	*fixture
	config   processConfig
	watcher  *replica
	replicas []*process
	first    map[string]time.Time // each job's first occurrence
	rand     *rand.Rand
	faults   int

	replacing    sync.WaitGroup
	replacements atomic.Int32
}

func (f *fixture) newProcessConfig(skew, lead, length time.Duration) processConfig {
	start := time.Now().Add(skew + lead).Round(0)
	c := processConfig{Database: f.database, Ledger: filepath.Join(f.TempDir(), "ledger"), Start: start, End: start.Add(length), Skew: skew}
	must(f.T, os.WriteFile(c.Ledger, nil, 0o600))
	return c
}

// startCluster has the database's clock ahead of every replica's by skew.
func startCluster(f *fixture, skew time.Duration) *cluster {
	c := &cluster{fixture: f, watcher: f.newReplica(), first: map[string]time.Time{}, rand: rand.New(rand.NewPCG(15, 29))}
	c.watcher.skew.Store(int64(skew))
	c.watcher.start(nil)
	f.keepHistory()
	c.watcher.put(durable.Job{Name: "unreadable", Handler: "quick", Trigger: now()})
	f.exec(`UPDATE tickloop_jobs SET schedule = 'not JSON'`)
	length := *faultLength
	if testing.Short() {
		length /= 2
	}
	c.config = f.newProcessConfig(skew, 200*time.Millisecond, length)
	c.watcher.put(append(c.config.jobs(), c.rescheduled(0)...)...)
	for _, status := range c.list() {
		c.first[status.Name] = status.Next
	}
	for range 3 {
		c.replicas = append(c.replicas, f.spawnReplica(c.config))
	}
	for _, p := range c.replicas {
		f.awaitOutput(p, "ready")
	}
	c.startReplacing()
	return c
}

// isOver reports whether the jobs' schedules have ended.
func (c *cluster) isOver() bool { return !c.config.now().Before(c.config.End) }

func (f *fixture) awaitOutput(p *process, text string) {
	f.Helper()
	defer func() {
		if f.Failed() {
			f.Logf("the process wrote:\n%.3000s", p.output)
		}
	}()
	f.eventually("a process to say "+text, func() bool { return strings.Contains(p.output.String(), text) })
}

// list leaves out the unreadable row.
func (c *cluster) list() []durable.Status {
	page, _, err := c.watcher.List(c.Context(), "", 1000)
	must(c.T, err)
	return slices.DeleteFunc(page, func(s durable.Status) bool { return s.Name == "unreadable" })
}

// repeat injects a fault at least once, and then at random times until the jobs end.
func (c *cluster) repeat(meanGap time.Duration, inject func()) {
	for c.faults == 0 || !c.isOver() {
		inject()
		c.faults++
		time.Sleep(time.Duration(c.rand.Int64N(int64(2 * meanGap))))
	}
}

// busyReplica returns a replica that has just begun a long run, or any one once the jobs have ended.
func (c *cluster) busyReplica() *process {
	for since := c.config.now(); !c.isOver(); time.Sleep(10 * time.Millisecond) {
		for _, e := range slices.Backward(c.latestEntries()) {
			if e.At.Before(since) {
				break
			}
			if !e.Returning && strings.HasPrefix(e.Job, "slow") {
				return c.replicas[slices.IndexFunc(c.replicas, func(p *process) bool { return p.Process.Pid == e.Pid })]
			}
		}
	}
	return c.replicas[0]
}

// audit waits for every job to finish, and checks the ledger.
func (c *cluster) audit(fault string) (t tally) {
	time.Sleep(c.config.End.Sub(c.config.now()))
	c.replacing.Wait()
	var jobs []durable.Status
	// Catching up takes as long as the machine needs, so only a standstill is a failure.
	var reached time.Time
	for standstill := time.Duration(0); ; standstill += 100 * time.Millisecond {
		jobs = c.list()
		left := slices.DeleteFunc(slices.Clone(jobs), func(s durable.Status) bool { return s.Finished })
		if len(left) == 0 {
			break
		}
		furthestBehind := slices.MinFunc(left, func(a, b durable.Status) int { return a.Last.Scheduled.Compare(b.Last.Scheduled) })
		if furthestBehind.Last.Scheduled.After(reached) {
			reached, standstill = furthestBehind.Last.Scheduled, 0
		}
		if standstill > patience {
			c.Fatalf("a job does not move on: %+v", furthestBehind)
		}
		time.Sleep(100 * time.Millisecond)
	}
	for _, p := range c.replicas {
		p.input.Close()
		if err := p.Wait(); err != nil {
			c.Errorf("a replica ended with %v:\n%.3000s", err, p.output)
		}
	}
	l := ledger{}
	l.addEntries(readEntries(c.T, c.config.Ledger))
	l.addHistory(c.T, c.admin)
	for _, job := range jobs {
		clean := len(t.violations) == 0
		if strings.HasPrefix(job.Name, "versioned") {
			l.checkVersions(&t, job)
		} else {
			l.check(&t, job, c.first[job.Name])
		}
		if clean && len(t.violations) > 0 {
			c.logStates(job.Name)
		}
	}
	c.Logf("%d %s and %d replacements; %v", c.faults, fault, c.replacements.Load(), t)
	for _, violation := range t.violations[:min(len(t.violations), 10)] {
		c.Error(violation)
	}
	if want := len(c.first) + versionedJobs; len(jobs) != want || t.done == 0 {
		c.Errorf("%d jobs are left of %d, and %d occurrences were done", len(jobs), want, t.done)
	}
	if got := c.watcher.get("unreadable"); got.Err == nil || got.Last.Result != "" {
		c.Errorf("the unreadable row is now %+v", got)
	}
	return t
}

func TestFaultKill(t *testing.T) {
	onBoth(t, func(f *fixture) {
		c := startCluster(f, 0)
		c.repeat(150*time.Millisecond, func() {
			i := c.rand.IntN(len(c.replicas))
			c.replicas[i].kill()
			if c.replicas[i].ProcessState.Exited() {
				f.Errorf("a replica had ended by itself:\n%.3000s", c.replicas[i].output)
			}
			c.replicas[i] = f.spawnReplica(c.config)
		})
		c.audit("kills")
	})
}

func TestFaultStop(t *testing.T) {
	onBoth(t, func(f *fixture) {
		c := startCluster(f, 0)
		c.repeat(300*time.Millisecond, func() {
			p := c.busyReplica()
			time.Sleep(time.Duration(c.rand.Int64N(int64(100 * time.Millisecond))))
			must(f.T, p.Process.Signal(syscall.SIGSTOP))
			time.Sleep(2 * shortLease)
			must(f.T, p.Process.Signal(syscall.SIGCONT))
		})
		c.audit("stops")
	})
}

func TestFaultDatabaseRestart(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	c := startCluster(onURL(t, server.URL()), 0)
	c.repeat(1500*time.Millisecond, func() {
		c.busyReplica()
		server.Crash()
		down := time.Now()
		wantError(t, c.watcher.Put(t.Context(), job("refused", now())), "durable: Put")
		time.Sleep(time.Duration(c.rand.Int64N(int64(2 * shortLease))))
		// A run that was claimed before the crash has begun by the end of its lease, or never does.
		up := time.Now()
		must(t, server.Resume())
		for _, e := range readEntries(t, c.config.Ledger) {
			if !e.Returning && e.At.After(down.Add(shortLease)) && e.At.Before(up) {
				t.Errorf("%s began %v after the database went", e.Job, e.At.Sub(down))
			}
		}
	})
	c.admin.SetMaxIdleConns(0) // drops the test's own connections to the old server
	c.audit("crashes")
}

// SQLite has only the machine's clock, so this is for PostgreSQL.
func TestFaultWrongClock(t *testing.T) {
	t.Parallel()
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		t.Run(skew.String(), func(t *testing.T) {
			c := startCluster(onPostgres(t), skew)
			c.faults = len(c.replicas)
			c.audit("wrong clocks")
		})
	}
}

func TestFaultStartTogetherOnAnEmptyDatabase(t *testing.T) {
	onBoth(t, func(f *fixture) {
		config := f.newProcessConfig(0, -time.Minute, time.Minute+time.Hour)
		config.OpenAt = time.Now().Add(300 * time.Millisecond)
		var replicas []*process
		for range 5 {
			replicas = append(replicas, f.spawnReplica(config))
		}
		for _, p := range replicas {
			f.awaitOutput(p, "ready")
		}
		overdue := slices.IndexFunc(config.jobs(), func(j durable.Job) bool { return j.Trigger.Next(time.Now()).IsZero() })
		f.open(nil).await(config.jobs()[overdue].Name, finished)
		l := ledger{}
		l.addEntries(readEntries(f.T, config.Ledger))
		for key, a := range l {
			if a.starts != 1 {
				f.Errorf("%v began %d times", key, a.starts)
			}
		}
		var versions int
		must(f.T, f.admin.QueryRow("SELECT count(*) FROM tickloop_meta").Scan(&versions))
		if versions != 1 {
			f.Errorf("the schema was made %d times", versions)
		}
	})
}
