package timers_test

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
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

// punctual reports whether five waits of 300 µs took well under a millisecond each.
// An idle scheduler that nothing wakes sleeps for a whole one; load only makes this false more often.
func punctual(wait func(time.Duration)) bool {
	start := time.Now()
	for range 5 {
		wait(300 * time.Microsecond)
	}
	return time.Since(start) < 3*time.Millisecond
}

func TestEveryWaitCanBeatTheSchedulersMillisecond(t *testing.T) {
	if !alone(t) {
		return
	}
	for name, wait := range waits {
		eventually(t, name+" to be punctual", func() bool { return punctual(wait) })
	}
}

func TestTickerIsPunctualWhileItsChannelIsHeldAndThenStopsCosting(t *testing.T) {
	if !alone(t) {
		return
	}
	ticks := timers.Tick(300 * time.Microsecond)
	for range 3 {
		runtime.GC()
		time.Sleep(5 * time.Millisecond)
	}
	eventually(t, "punctual ticks", func() bool { return punctual(func(time.Duration) { <-ticks }) })

	ticks = nil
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
	disarmed := regexp.MustCompile(`it_value: \(0, 0\)`)
	for range 30 {
		time.Sleep(time.Millisecond)
		if infos := timerfds(t); len(infos) != 1 {
			t.Fatalf("%d timerfds, want 1", len(infos))
		} else if !disarmed.MatchString(infos[0]) {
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
	eventually(t, "Sleep to become punctual", func() bool { return punctual(timers.Sleep) })
}
