package timers_test

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/timers"
)

// alone runs the test in a process of its own, and reports whether this is that process.
func alone(t *testing.T) bool {
	const variable = "TIMERS_TEST_ALONE"
	if os.Getenv(variable) != "" {
		return true
	}
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1", "GORACE=atexit_sleep_ms=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// timerfds returns what the kernel says of each timerfd of the process.
func timerfds(t *testing.T) (infos []string) {
	entries, err := os.ReadDir("/proc/self/fdinfo")
	if err != nil {
		t.Skip(err)
	}
	for _, entry := range entries {
		info, _ := os.ReadFile("/proc/self/fdinfo/" + entry.Name()) // the directory's own is gone by now
		if regexp.MustCompile(`(?m)^it_value:`).Match(info) {
			infos = append(infos, string(info))
		}
	}
	return infos
}

// alarmIsSet reports whether the process's timerfd is armed.
func alarmIsSet(t *testing.T) bool {
	infos := timerfds(t)
	if len(infos) > 1 {
		t.Fatalf("%d timerfds, want 1", len(infos))
	}
	return len(infos) == 1 && !strings.Contains(infos[0], "it_value: (0, 0)")
}

// wantAlarmDuring checks that a short wait asks the kernel for a wake-up.
func wantAlarmDuring(t *testing.T, name string, wait func(time.Duration)) {
	t.Helper()
	eventually(t, "the last wait's alarm to go off", func() bool { return !alarmIsSet(t) })
	eventually(t, name+" to set the alarm", func() bool {
		var waiting sync.WaitGroup
		defer waiting.Wait()
		waiting.Go(func() { wait(20 * time.Millisecond) })
		time.Sleep(2 * time.Millisecond)
		return alarmIsSet(t)
	})
}

func TestEveryWaitAsksForAWakeup(t *testing.T) {
	if !alone(t) {
		return
	}
	for name, wait := range waits {
		wantAlarmDuring(t, name, wait)
	}
}

// A loaded machine can only lower the count, and so may hide a fault. Package wakeup checks the
// budget itself on fake time.
func TestEveryWaitKeepsToTheBudget(t *testing.T) {
	if !alone(t) {
		return
	}
	const perSecond, burst = 6000, 64
	for name, wait := range waits {
		count, start := 0, time.Now()
		for ; time.Since(start) < 100*time.Millisecond; count++ {
			wait(100 * time.Microsecond)
		}
		if took := time.Since(start); count > int(perSecond*took.Seconds())+burst {
			t.Errorf("%s woke the process %d times in %v", name, count, took)
		}
	}
}

func TestTickerHasWakeupsWhileItsChannelIsHeldAndThenStopsCosting(t *testing.T) {
	if !alone(t) {
		return
	}
	ticks := timers.Tick(300 * time.Microsecond)
	for range 3 {
		runtime.GC()
		time.Sleep(5 * time.Millisecond)
	}
	eventually(t, "a wake-up", func() bool { return alarmIsSet(t) })
	<-ticks // the last use of the channel
	eventually(t, "the wake-ups to end", func() bool { runtime.GC(); return staysDisarmed(t) })
}

func TestStoppedOrSlowedTickerStopsCosting(t *testing.T) {
	if !alone(t) {
		return
	}
	stopped, slowed := timers.NewTicker(300*time.Microsecond), timers.NewTicker(300*time.Microsecond)
	stopped.Stop()
	slowed.Reset(time.Second)
	eventually(t, "the wake-ups to end", func() bool { return staysDisarmed(t) })
	runtime.KeepAlive(stopped)
	runtime.KeepAlive(slowed)
}

// staysDisarmed looks often, since the timerfd is also disarmed for a moment after each wake-up.
func staysDisarmed(t *testing.T) bool {
	for range 30 {
		time.Sleep(time.Millisecond)
		if alarmIsSet(t) {
			return false
		}
	}
	return true
}

var goroutinesAtStart = runtime.NumGoroutine()

func TestImportingAndLongWaitsCostNothing(t *testing.T) {
	if !alone(t) {
		return
	}
	timers.NewTimer(time.Second).Reset(time.Minute)
	timers.Tick(time.Second)
	timers.Sleep(50 * time.Millisecond)
	if n := len(timerfds(t)); n != 0 || goroutinesAtStart != 1 {
		t.Errorf("%d timerfds, and %d goroutines at the start; want 0 and 1", n, goroutinesAtStart)
	}
}

func TestTimersWorkWithNoDescriptorToSpare(t *testing.T) {
	if !alone(t) {
		return
	}
	time.Sleep(time.Millisecond) // the runtime opens its own poller
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	for _, wait := range waits {
		wait(time.Millisecond)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	wantAlarmDuring(t, "Sleep", timers.Sleep)
}

const firstWaitVariable = "TIMERS_TEST_FIRST_WAIT"

// The child of the next test runs here, before package testing makes the runtime open its poller.
func init() {
	wait := waits[os.Getenv(firstWaitVariable)]
	if wait == nil {
		return
	}
	firstFree, err := syscall.Dup(0)
	limit := syscall.Rlimit{Cur: uint64(firstFree) + 2, Max: uint64(firstFree) + 2}
	if err := errors.Join(err, syscall.Close(firstFree), syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)); err != nil {
		log.Fatal(err)
	}
	wait(time.Millisecond)
	os.Exit(0)
}

func TestFirstWaitLeavesTheLastTwoDescriptorsToTheRuntime(t *testing.T) {
	t.Parallel()
	for name := range waits {
		cmd := exec.Command(os.Args[0])
		cmd.Env = append(os.Environ(), firstWaitVariable+"="+name, "GORACE=atexit_sleep_ms=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%.200s", name, err, out)
		}
	}
}
