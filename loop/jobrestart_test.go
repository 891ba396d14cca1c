//go:build unix || windows

package loop_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/trigger"
)

const (
	jobStateVariable   = "TICKLOOP_TEST_JOB_STATE"
	jobTriggerVariable = "TICKLOOP_TEST_JOB_TRIGGER"
)

func TestJobOutlivesAKilledProcess(t *testing.T) {
	if path := os.Getenv(jobStateVariable); path != "" {
		t.Fatal(runRestartableJob(path, trigger.Must(trigger.Unmarshal([]byte(os.Getenv(jobTriggerVariable)))), func(ctx context.Context) error {
			fmt.Println(loop.ScheduledTime(ctx).Format(time.RFC3339Nano))
			_, err := io.Copy(io.Discard, os.Stdin) // until the kill, or the parent's own end
			return err
		}))
	}

	// Three nights of a jittered job have passed, and the first was done.
	now := time.Now()
	nightly := trigger.Must(trigger.Jitter(trigger.Must(trigger.Every(24*time.Hour,
		trigger.Start(now.Add(-60*time.Hour)), trigger.End(now.Add(-time.Hour)))), time.Hour))
	nights := slices.Collect(trigger.Times(nightly, now.Add(-100*time.Hour), now))
	stored, err := trigger.Marshal(nightly)
	path := filepath.Join(t.TempDir(), "nightly")
	if err := errors.Join(err, saveCheckpoint(path, nights[0])); err != nil {
		t.Fatal(err)
	}

	if cutOff := jobKillMidRun(t, path, stored); !cutOff.Equal(nights[2]) {
		t.Errorf("the killed run was for %v, want %v", cutOff, nights[2])
	}
	var runs []time.Time
	record := func(ctx context.Context) error {
		runs = append(runs, loop.ScheduledTime(ctx))
		return nil
	}
	second, third := runRestartableJob(path, nightly, record), runRestartableJob(path, nightly, record)
	if second != nil || !errors.Is(third, loop.ErrFinished) || len(runs) != 1 || !runs[0].Equal(nights[2]) {
		t.Errorf("two more starts returned %v and %v and ran for %v, want one run for %v", second, third, runs, nights[2])
	}
}

// jobKillMidRun starts a process on the stored job, kills it during a run, and returns that run's time.
func jobKillMidRun(t *testing.T, path string, stored []byte) time.Time {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), jobStateVariable+"="+path, jobTriggerVariable+"="+string(stored))
	_, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr, child.Start()); errors.Is(err, syscall.ENOEXEC) {
		t.Skipf("this test binary cannot start itself, as under an emulator: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(out)
	lines.Scan()
	if err := child.Process.Kill(); err != nil {
		t.Error(err)
	}
	if err := child.Wait(); err == nil {
		t.Error("the process ended by itself")
	}
	scheduled, err := time.Parse(time.RFC3339Nano, lines.Text())
	if err != nil {
		t.Fatal(err)
	}
	return scheduled
}
