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
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

const workerVariable = "TICKLOOP_TEST_WORKER"

func init() { children[workerVariable] = serveWorker }

// workerConfig is what a worker in a process of its own is told.
type workerConfig struct {
	Database database
	Log      string // gets "+ pid" as each call begins, and "- pid" as it ends
	Work     time.Duration
	Cron     string // if set, the worker only puts the job "cron" on this schedule
}

const operatorVariable = "TICKLOOP_TEST_OPERATOR"

func init() { children[operatorVariable] = operateAndDie }

// operatorConfig is what an operator's process is told.
type operatorConfig struct {
	Database  database
	Scheduled time.Time // of the occurrence to rerun
}

// operateAndDie has no handlers, and kills its process as soon as its calls have returned.
func operateAndDie(encoded string) error {
	var c operatorConfig
	if err := json.Unmarshal([]byte(encoded), &c); err != nil {
		return err
	}
	db, err := sql.Open(c.Database.Driver, c.Database.Source)
	if err != nil {
		return err
	}
	ctx := context.Background()
	s, err := durable.Open(ctx, loop.Default(), c.Database.store(db), nil)
	if err != nil {
		return err
	}
	err = errors.Join(s.LimitHandler(ctx, "h", 1), s.Rerun(ctx, "failed", c.Scheduled), s.CancelRun(ctx, "runaway"))
	if err != nil {
		return err
	}
	return syscall.Kill(os.Getpid(), syscall.SIGKILL)
}

func appendLine(file string, words ...any) error {
	log, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = fmt.Fprintln(log, words...)
	return err
}

// serveWorker runs until its input ends, or it meets the job "poison".
func serveWorker(encoded string) error {
	var c workerConfig
	if err := json.Unmarshal([]byte(encoded), &c); err != nil {
		return err
	}
	db, err := sql.Open(c.Database.Driver, c.Database.Source)
	if err != nil {
		return err
	}
	handler := func(ctx context.Context, run durable.Run) error {
		if run.Job == "poison" {
			os.Exit(3)
		}
		if err := appendLine(c.Log, "+", os.Getpid()); err != nil {
			return err
		}
		_ = loop.Default().Sleep(ctx, c.Work) // the lease may be lost
		return appendLine(c.Log, "-", os.Getpid())
	}
	ctx := context.Background()
	s, err := durable.Open(ctx, loop.Default(), c.Database.store(db), map[string]durable.Handler{"h": handler}, durable.WithLease(shortLease))
	if err != nil {
		return err
	}
	if c.Cron != "" {
		return s.Put(ctx, job("cron", trigger.Must(trigger.Cron(c.Cron))))
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	return s.Shutdown(ctx)
}

func (f *fixture) workerCommand(c workerConfig, environment ...string) *exec.Cmd {
	c.Database = f.database
	self, err := os.Executable()
	must(f.T, err)
	encoded, err := json.Marshal(c)
	must(f.T, err)
	cmd := exec.CommandContext(f.Context(), self)
	cmd.Env = append(append(os.Environ(), environment...), workerVariable+"="+string(encoded))
	return cmd
}

func TestARunThatKillsItsProcessIsGivenUpAndTheOthersFinish(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const bystanders = 20
		admin := f.open(nil)
		admin.put(append(oneOffs(bystanders), retried(job("poison", now()), 100, time.Millisecond))...)
		c := workerConfig{Log: filepath.Join(f.TempDir(), "log"), Work: sized(50*time.Millisecond, 500*time.Millisecond)}
		var output string
		for deaths := 0; ; deaths++ {
			cmd := f.workerCommand(c)
			input, err := cmd.StdinPipe()
			must(f.T, err)
			exited := make(chan []byte, 1)
			go func() {
				text, _ := cmd.CombinedOutput() // it is meant to die
				exited <- text
			}()
			allDone := func() bool { return len(admin.found(durable.Filter{State: durable.Done}, 100)) == bystanders+1 }
			f.eventually("a death, or the end", func() bool { return len(exited) > 0 || allDone() })
			input.Close()
			output += string(receive(f.T, exited))
			if allDone() {
				break
			}
			if deaths == 5 {
				f.Fatalf("a sixth process died:\n%s", output)
			}
		}
		admin.wantFound(durable.Filter{State: durable.Failing}, "poison")
		admin.wantResults("poison", durable.Lost, durable.Lost, durable.Lost, durable.Lost, durable.Lost)
		if strings.Count(output, "is given up") != 1 {
			f.Errorf("the log is\n%s", output)
		}
	})
}

// callLog is what the workers' log says.
type callLog struct {
	underWay    map[string]int // by process id
	begun, most int            // how many calls there were in all, and at once
}

func (f *fixture) readCalls(file string) callLog {
	f.Helper()
	text, err := os.ReadFile(file)
	must(f.T, err)
	log, running := callLog{underWay: map[string]int{}}, 0
	for line := range strings.Lines(string(text)) {
		event, pid, _ := strings.Cut(strings.TrimSpace(line), " ")
		change := map[string]int{"+": 1, "-": -1, "killed": -log.underWay[pid]}[event]
		log.underWay[pid] += change
		log.begun += max(change, 0)
		running += change
		log.most = max(log.most, running)
	}
	return log
}

func TestALimitHoldsAcrossReplicasUnderKills(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const limit = 3
		admin := f.open(nil)
		must(f.T, admin.LimitHandler(f.Context(), "h", limit))
		for i := range 4 * limit { // so that more are always due than may run
			admin.put(job(fmt.Sprint(i), every(100*time.Millisecond)))
		}
		c := workerConfig{Log: filepath.Join(f.TempDir(), "log"), Work: 100 * time.Millisecond}
		must(f.T, os.WriteFile(c.Log, nil, 0o600))
		workers := map[string]*process{}
		spawn := func() {
			p := f.spawn(f.workerCommand(c))
			workers[fmt.Sprint(p.Process.Pid)] = p
		}
		spawn()
		spawn()
		spawn()
		for range 3 {
			var victim string
			f.eventually("a worker to be in a call", func() bool {
				for pid, calls := range f.readCalls(c.Log).underWay {
					if calls > 0 {
						victim = pid
					}
				}
				return victim != ""
			})
			workers[victim].kill()
			must(f.T, appendLine(c.Log, "killed", victim))
			spawn()
			begun := f.readCalls(c.Log).begun
			f.eventually("the others to go on", func() bool { return f.readCalls(c.Log).begun >= begun+3*limit })
		}
		// The killed workers' runs keep their places until their leases end.
		f.eventually("every place to be used", func() bool { return f.readCalls(c.Log).most >= limit })
		if most := f.readCalls(c.Log).most; most != limit {
			f.Errorf("up to %d calls at once, want %d", most, limit)
		}
	})
}

func TestAnOperatorsCallsOutliveItsProcess(t *testing.T) {
	onBoth(t, func(f *fixture) {
		runs := f.blocker()
		r := f.open(runs.handle)
		r.put(job("failed", now()), retried(job("runaway", now()), 5, time.Millisecond))
		started := runs.expectAll("failed", "runaway")
		started["failed"].result <- errDeclined
		r.await("failed", finished)

		operator := f.spawnSelf(operatorVariable, operatorConfig{f.database, started["failed"].Scheduled})
		if err := operator.Wait(); !strings.Contains(fmt.Sprint(err), "killed") {
			f.Fatalf("the operator ended with %v:\n%s", err, operator.output)
		}
		runaway := started["runaway"]
		receive(f.T, runaway.ctx.Done())
		settle()
		runs.expectNone() // the canceled run has the limit's only place until it returns
		runaway.result <- runaway.ctx.Err()
		if again := runs.expect("failed", 1); !again.Scheduled.Equal(started["failed"].Scheduled) {
			f.Errorf("reran for %v, want %v", again.Scheduled, started["failed"].Scheduled)
		}
		r.await("runaway", finished)
		r.wantResults("runaway", durable.Canceled)
	})
}

func TestADefaultZoneIsFixedByTheFirstPut(t *testing.T) {
	onBoth(t, func(f *fixture) {
		newYork, err := time.LoadLocation("America/New_York")
		must(f.T, err)
		reader := f.open(nil)
		for _, zone := range []string{"America/New_York", "UTC", "Asia/Tokyo"} {
			output, err := f.workerCommand(workerConfig{Cron: "0 9 * * *"}, "TZ="+zone).CombinedOutput()
			if err != nil {
				f.Fatalf("%v: %s", err, output)
			}
			got := reader.get("cron")
			if after := got.Trigger.Next(got.Next); got.Next.In(newYork).Hour() != 9 || after.In(newYork).Hour() != 9 {
				f.Errorf("after a Put in %s: next at %v and %v, want 09:00 in New York", zone, got.Next, after)
			}
		}
	})
}
