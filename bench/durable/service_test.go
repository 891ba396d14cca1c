//go:build unix

package durable

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/durable"
)

func TestTheExampleServiceMakesUpWhatItMissedWhileKilled(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	needSQLite(t)
	program := filepath.Join(t.TempDir(), "service")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./service").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	onBoth(t, func(f *fixture) {
		start := func() *process { return f.spawn(exec.Command(program, "-db", f.Source, "-every", "300ms")) }
		first := start()
		f.awaitOutput(first, "welcome for")
		f.awaitOutput(first, "report for")
		watcher := f.open(nil)
		watcher.await("welcome", finished)
		watcher.await("report", func(s durable.Status) bool { return !s.Running })
		first.kill()
		time.Sleep(time.Second)

		second := start()
		f.awaitOutput(second, "made up")
		f.awaitOutput(second, "reporting every")
		must(f.T, second.Process.Signal(syscall.SIGINT))
		if err := second.Wait(); err != nil || strings.Contains(second.output.String(), "welcome") {
			f.Errorf("the second start ended with %v:\n%s", err, second.output)
		}
	})
}
