//go:build unix

package durable

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

const replicaVariable = "TICKLOOP_TEST_REPLICA"

func init() { children[replicaVariable] = serveReplica }

// processConfig is what a replica in a process of its own is told.
type processConfig struct {
	Database   database
	Ledger     string
	Start, End time.Time     // of the jobs
	OpenAt     time.Time     // when to call Open
	Skew       time.Duration // how far the database's clock is ahead of its own
}

// now reads the database's clock.
func (c processConfig) now() time.Time { return time.Now().Add(c.Skew) }

// jobs is what every replica puts at every start. Each makes up all that it misses.
func (c processConfig) jobs() (jobs []durable.Job) {
	add := func(n int, handler string, period time.Duration, adjust func(*durable.Job)) {
		for i := range n {
			start := c.Start.Add(period * time.Duration(i) / time.Duration(n))
			j := durable.Job{Name: fmt.Sprint(handler, len(jobs)), Handler: handler, CatchUp: 1000}
			j.Trigger = every(period, trigger.Start(start), trigger.End(c.End))
			if adjust != nil {
				adjust(&j)
			}
			jobs = append(jobs, j)
		}
	}
	add(8, "quick", 200*time.Millisecond, nil)
	add(4, "slow", 500*time.Millisecond, nil)
	add(2, "slow", 500*time.Millisecond, func(j *durable.Job) { j.AtMostOnce = true })
	add(1, "panics", 500*time.Millisecond, func(j *durable.Job) {
		j.Retry = durable.Retry{Attempts: 2, First: 20 * time.Millisecond, Longest: 20 * time.Millisecond}
	})
	add(1, "deaf", 1500*time.Millisecond, func(j *durable.Job) { j.Timeout = 50 * time.Millisecond })
	add(30, "quick", c.End.Sub(c.Start), func(j *durable.Job) { j.Trigger = trigger.At(j.Trigger.Next(time.Time{})) })
	return jobs
}

// serveReplica runs until its input ends.
func serveReplica(encoded string) error {
	var c processConfig
	if err := json.Unmarshal([]byte(encoded), &c); err != nil {
		return err
	}
	file, err := os.OpenFile(c.Ledger, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	logged := func(work durable.Handler) durable.Handler {
		return func(ctx context.Context, run durable.Run) error {
			write := func(returning bool) {
				e := entry{run.Job, run.Scheduled, run.Attempt, string(run.Payload), os.Getpid(), c.now(), returning}
				if err := json.NewEncoder(file).Encode(e); err != nil {
					os.Exit(1)
				}
			}
			write(false)
			defer write(true)
			return work(ctx, run)
		}
	}
	db, err := sql.Open(c.Database.Driver, c.Database.Source)
	if err != nil {
		return err
	}
	if c.Skew != 0 {
		skewed := newLink(db.Driver(), c.Database.Source)
		skewed.skew.Store(int64(c.Skew))
		db = sql.OpenDB(skewed)
	}
	time.Sleep(time.Until(c.OpenAt))
	ctx, l := context.Background(), loop.Default()
	s, err := durable.Open(ctx, l, c.Database.store(db), map[string]durable.Handler{
		"quick": logged(func(ctx context.Context, _ durable.Run) error { return l.Sleep(ctx, 5*time.Millisecond) }),
		"slow":  logged(func(ctx context.Context, _ durable.Run) error { return l.Sleep(ctx, 250*time.Millisecond) }),
		"deaf":  logged(func(context.Context, durable.Run) error { time.Sleep(shortLease + shortLease/4); return nil }),
		"stops": logged(func(ctx context.Context, run durable.Run) error {
			if err := l.Sleep(ctx, 50*time.Millisecond); err != nil || run.Attempt == 1 {
				return errors.New("not yet")
			}
			return loop.ErrStop
		}),
		"panics": logged(func(_ context.Context, run durable.Run) error {
			if run.Attempt == 1 {
				panic("first attempt")
			}
			return nil
		}),
	}, durable.WithLease(shortLease), durable.WithPollInterval(100*time.Millisecond))
	if err != nil {
		return err
	}
	if err := s.Put(ctx, c.jobs()...); err != nil {
		return err
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return s.Shutdown(ctx)
}

// process is a child of the test, which ends with it.
type process struct {
	*exec.Cmd
	input  io.Closer
	output *logBuffer
}

func (f *fixture) spawn(cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd, output: new(logBuffer)}
	cmd.Stdout, cmd.Stderr = p.output, p.output
	var err error
	p.input, err = cmd.StdinPipe()
	must(f.T, err)
	must(f.T, cmd.Start())
	f.Cleanup(p.kill)
	return p
}

func (f *fixture) spawnReplica(c processConfig) *process { return f.spawnSelf(replicaVariable, c) }

// spawnSelf starts one of [children], and gives it c as JSON.
func (f *fixture) spawnSelf(variable string, c any) *process {
	self, err := os.Executable()
	must(f.T, err)
	encoded, err := json.Marshal(c)
	must(f.T, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), variable+"="+string(encoded))
	return f.spawn(cmd)
}

func (p *process) kill() {
	_ = p.Process.Signal(syscall.SIGKILL) // it may have ended
	_ = p.Wait()
}
