package loop

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Tests that disturb a whole process run again in a child of their own.
const childVariable = "TICKLOOP_TEST_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

// childCommand runs the calling top-level test alone.
func childCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), childVariable+"=1")
	return cmd
}

func skipIfEmulated(t *testing.T, startErr error) {
	if errors.Is(startErr, syscall.ENOEXEC) {
		t.Skip("under an emulator the test binary cannot start itself")
	}
}

func mustHavePassed(t *testing.T, out []byte, err error) {
	t.Helper()
	skipIfEmulated(t, err)
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("the child: %v\n%s", err, out)
	}
}

func inChild(t *testing.T, test func()) {
	t.Helper()
	if isChild() {
		test()
		return
	}
	t.Parallel()
	out, err := childCommand(t).CombinedOutput()
	mustHavePassed(t, out, err)
}

func TestRealDescriptorLimitIsAnErrorAndLeaksNothing(t *testing.T) {
	inChild(t, func() {
		before := loopDescriptors(t) // also starts Go's own poller, while it can
		var usual syscall.Rlimit
		if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual); err != nil {
			t.Fatal(err)
		}
		setLimit := func(n uint64) {
			if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: n, Max: usual.Max}); err != nil {
				t.Fatal(err)
			}
		}
		for limit := uint64(3); ; limit++ {
			setLimit(limit)
			l, err := New()
			setLimit(usual.Cur)
			if err == nil {
				shutDownAtEnd(t, l)
				mustFireAfter(t, l, time.Millisecond)
				if l.Backend() != Epoll || limit < 6 {
					t.Errorf("with a limit of %d, New made a loop on %v", limit, l.Backend())
				}
				return
			}
			if left := loopDescriptors(t) - before; !errors.Is(err, syscall.EMFILE) || left != 0 {
				t.Fatalf("with a limit of %d, New = %v, and %d descriptors are left", limit, err, left)
			}
		}
	})
}

func TestChildProcessInheritsNoDescriptor(t *testing.T) {
	if isChild() {
		if n := loopDescriptors(t); n != 1 {
			t.Errorf("%d epoll sets and timerfds, want only Go's own", n)
		}
		return
	}
	mustOpen(t, WithBackend(Epoll)).AfterFunc(time.Hour, doNothing)
	out, err := childCommand(t).CombinedOutput()
	mustHavePassed(t, out, err)
}

func TestPanicHandlerMayCrashTheProgram(t *testing.T) {
	if isChild() {
		mustOpen(t, WithPanicHandler(func(p *PanicError) { panic(p) })).AfterFunc(0, failByPanic)
		time.Sleep(patience)
		return
	}
	t.Parallel()
	out, err := childCommand(t).CombinedOutput()
	skipIfEmulated(t, err)
	if err == nil || !strings.Contains(string(out), "panic: callback panicked: unexpected EOF") {
		t.Errorf("the child: %v\n%s", err, out)
	}
}

func TestSignalEveryMillisecondDoesNotDisturbATimer(t *testing.T) {
	inChild(t, func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGUSR1)
		go func() {
			// Every thread gets one, so that none is left in peace in a system call.
			for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
				threads, _ := os.ReadDir("/proc/self/task")
				for _, thread := range threads {
					id, _ := strconv.Atoi(thread.Name())
					_ = syscall.Tgkill(os.Getpid(), id, syscall.SIGUSR1)
				}
			}
		}()
		receive(t, "the first signal", signals)
		inRealTime(t, func(t *testing.T, open opener) {
			var log logBook
			l := open(log.option())
			took := mustFireAfter(t, l, 100*time.Millisecond)
			time.Sleep(20 * time.Millisecond)
			if stats := l.Stats(); took > 5*time.Second || stats.Fired != 1 || stats.Wakeups > 2 || log.String() != "" {
				t.Errorf("took %v; Stats = %+v; log %q", took, stats, &log)
			}
		})
	})
}

func TestLoopCatchesUpAfterSIGSTOP(t *testing.T) {
	if isChild() {
		runThroughAStop(t)
		return
	}
	t.Parallel()
	cmd := childCommand(t)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		mustHavePassed(t, nil, err)
		return
	}
	output := bufio.NewReader(stdout)
	before, err := output.ReadString('!')
	if err == nil {
		err = cmd.Process.Signal(syscall.SIGSTOP)
		time.Sleep(2 * time.Second)
		err = errors.Join(err, cmd.Process.Signal(syscall.SIGCONT), stdin.Close())
	}
	after, readErr := io.ReadAll(output)
	mustHavePassed(t, append([]byte(before), after...), errors.Join(err, readErr, cmd.Wait()))
}

// runThroughAStop has timers come due before, during and after the time that it is stopped.
func runThroughAStop(t *testing.T) {
	const n, gap = 2500, time.Millisecond
	var (
		loops []*Loop
		runs  [2][n]atomic.Int32
	)
	for b, backend := range realBackends() {
		l := mustOpen(t, WithBackend(backend))
		for i := range n {
			start, d := time.Now(), time.Duration(i)*gap
			l.AfterFunc(d, func() {
				if runs[b][i].Add(1) != 1 || time.Since(start) < d {
					t.Errorf("%v: the timer for %v ran twice or early", backend, d)
				}
			})
		}
		loops = append(loops, l)
	}
	fmt.Println("armed!")
	_, _ = io.Copy(io.Discard, os.Stdin) // closed after SIGCONT
	for _, l := range loops {
		eventually(t, "every timer", func() bool { s := l.Stats(); return s.Fired == n && s.Running == 0 })
		mustFireAfter(t, l, time.Millisecond)
		if l.Stats().Stalls == 0 {
			t.Errorf("%v: the stop was not counted as a stall", l.Backend())
		}
		t.Logf("%v: lateness up to %v", l.Backend(), l.Stats().Lateness.Quantile(1))
	}
}

func TestPanicHandlerCanCrashTheProcessForAJob(t *testing.T) {
	if isChild() {
		l, err := New(WithPanicHandler(func(p *PanicError) {
			if p.Value == "from the job" {
				panic("from the handler")
			}
		}))
		jobOK(err)
		<-jobMust(l.Every(time.Millisecond, func(context.Context) error { panic("from the job") }, MaxRuns(1))).Done()
		time.Sleep(patience)
		return
	}
	t.Parallel()
	out, err := childCommand(t).CombinedOutput()
	skipIfEmulated(t, err)
	if err == nil || !strings.Contains(string(out), "panic: from the handler") {
		t.Errorf("the child: %v\n%s", err, out)
	}
}
