package timerfd

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// patience bounds waits for things that must happen.
const patience = 20 * time.Second

const year = 365 * 24 * time.Hour

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newTimer(tb testing.TB, c Clock) *Timer {
	tb.Helper()
	timer, err := New(c)
	if c != c.base() && errors.Is(err, unix.EPERM) {
		tb.Skip("no CAP_WAKE_ALARM")
	}
	check(tb, err)
	tb.Cleanup(func() { check(tb, timer.Close()) })
	return timer
}

func wait(t *testing.T, timer *Timer) uint64 {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	count, err := timer.Wait(ctx)
	check(t, err)
	return count
}

func expectRead(t *testing.T, timer *Timer, want uint64) {
	t.Helper()
	if count, err := timer.Read(); count != want || err != nil {
		t.Fatalf("Read = %d, %v; want %d", count, err, want)
	}
}

func expectRemaining(t *testing.T, timer *Timer, least, most, wantPeriod time.Duration) {
	t.Helper()
	left, period, err := timer.Remaining()
	if left < least || left > most || period != wantPeriod || err != nil {
		t.Fatalf("Remaining = %v, %v, %v; want %v to %v, %v", left, period, err, least, most, wantPeriod)
	}
}

func TestEveryClockFiresAndNeverEarly(t *testing.T) {
	t.Parallel()
	const delay = 5 * time.Millisecond
	for c := Monotonic; c.known(); c++ {
		t.Run(c.String(), func(t *testing.T) {
			start, err := c.Now()
			check(t, err)
			timer := newTimer(t, c)
			expectFire := func(notBefore time.Duration) {
				t.Helper()
				count := wait(t, timer)
				if now, err := c.Now(); count != 1 || now < notBefore || err != nil {
					t.Fatalf("%d expiries at %v (%v), want 1 from %v", count, now, err, notBefore)
				}
			}
			check(t, timer.Arm(delay, 0))
			expectFire(start + delay)
			check(t, timer.ArmAt(start+3*delay, 0))
			expectFire(start + 3*delay)
			if c.base() == Realtime {
				check(t, timer.ArmWall(time.Unix(0, int64(start+5*delay)), 0))
				expectFire(start + 5*delay)
			}
		})
	}
}

func TestRealtimeIsTheWallClock(t *testing.T) {
	now, err := Realtime.Now()
	check(t, err)
	if off := time.Since(time.Unix(0, int64(now))); off.Abs() > patience {
		t.Fatalf("off by %v", off)
	}
}

func TestDueDeadlinesFire(t *testing.T) {
	timer := newTimer(t, Realtime)
	for _, d := range []time.Duration{1, 0, -1, math.MinInt64} {
		for _, arm := range []func(_, _ time.Duration) error{timer.Arm, timer.ArmAt} {
			check(t, arm(d, 0))
			if count := wait(t, timer); count != 1 {
				t.Errorf("%d expiries for %v", count, d)
			}
		}
	}
	for _, when := range []time.Time{{}, time.Unix(0, 0), time.Unix(0, -1), time.Unix(-1<<32+1<<31-1, 0), time.Now()} {
		check(t, timer.ArmWall(when, 0))
		if count := wait(t, timer); count != 1 {
			t.Errorf("%d expiries for %v", count, when)
		}
	}
}

func TestFarDeadlinesAreNotTruncated(t *testing.T) {
	timer := newTimer(t, Realtime)
	const wraps = 1 << 32 * time.Second // zero, as 32-bit seconds
	check(t, timer.Arm(wraps, wraps))
	expectRemaining(t, timer, wraps-patience, wraps, wraps)
	check(t, timer.ArmWall(time.Now().Add(wraps), 0))
	expectRemaining(t, timer, wraps-patience, wraps, 0)

	check(t, timer.Arm(math.MaxInt64, math.MaxInt64))
	expectRemaining(t, timer, 150*year, math.MaxInt64, math.MaxInt64)
	check(t, timer.ArmAt(math.MaxInt64, 0))
	expectRemaining(t, timer, 150*year, math.MaxInt64, 0)
	check(t, timer.ArmWall(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC), 0))
	expectRemaining(t, timer, 150*year, math.MaxInt64, 0)
	expectRead(t, timer, 0)
}

func TestPeriodsAreCounted(t *testing.T) {
	timer := newTimer(t, Realtime)
	check(t, timer.ArmWall(time.Now().Add(-210*time.Minute), time.Hour))
	if count := wait(t, timer); count != 4 {
		t.Errorf("%d expiries in three and a half periods, want 4", count)
	}
	expectRemaining(t, timer, 30*time.Minute-patience, 30*time.Minute, time.Hour)
	expectRead(t, timer, 0)
	check(t, timer.Disarm())
	expectRemaining(t, timer, 0, 0, 0)
}

func TestBadArgumentsChangeNothing(t *testing.T) {
	timer := newTimer(t, Monotonic)
	check(t, timer.Arm(time.Hour, 0))
	_, errNew := New(5)
	_, errNow := Clock(-1).Now()
	for cause, err := range map[string]error{
		"unknown clock 5":               errNew,
		"unknown clock -1":              errNow,
		"negative period -1s":           timer.Arm(0, -time.Second),
		"realtime clock, not monotonic": timer.ArmWall(time.Now(), 0),
	} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	expectRemaining(t, timer, time.Hour-patience, time.Hour, 0)
	if got := Clock(7).String(); got != "Clock(7)" {
		t.Errorf("String = %q", got)
	}
}

func TestOutOfDescriptors(t *testing.T) {
	var limit unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
	_, err := New(Monotonic)
	check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
	if !errors.Is(err, unix.EMFILE) {
		t.Fatalf("New: %v, want EMFILE", err)
	}
}

func TestDescriptorFlags(t *testing.T) {
	timer := newTimer(t, Monotonic)
	for _, stage := range []string{"new", "waited for"} {
		fdFlags, err := unix.FcntlInt(uintptr(timer.Fd()), unix.F_GETFD, 0)
		check(t, err)
		status, err := unix.FcntlInt(uintptr(timer.Fd()), unix.F_GETFL, 0)
		check(t, err)
		if fdFlags&unix.FD_CLOEXEC == 0 || status&unix.O_NONBLOCK == 0 {
			t.Errorf("%s: flags %#x, status %#x", stage, fdFlags, status)
		}
		check(t, timer.Arm(0, 0))
		wait(t, timer)
	}
}

func TestClosed(t *testing.T) {
	unused, waited := newTimer(t, Realtime), newTimer(t, Realtime)
	check(t, waited.Arm(0, 0))
	wait(t, waited)
	for _, timer := range []*Timer{unused, waited, {clock: Realtime}} {
		fd := timer.Fd()
		check(t, timer.Close())
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); !errors.Is(err, unix.EBADF) || timer.Fd() != -1 {
			t.Errorf("descriptor %d after Close: %v; Fd = %d", fd, err, timer.Fd())
		}
		_, errRead := timer.Read()
		_, errWait := timer.Wait(t.Context())
		_, _, errRemaining := timer.Remaining()
		for i, err := range []error{
			errRead, errWait, errRemaining, timer.Disarm(),
			timer.Arm(1, 0), timer.ArmAt(1, 0), timer.ArmWall(time.Now(), 0),
		} {
			if !errors.Is(err, ErrClosed) {
				t.Errorf("call %d: %v", i, err)
			}
		}
		check(t, timer.Close())
	}
}

func TestNoAllocation(t *testing.T) {
	timer := newTimer(t, Realtime)
	allocs := testing.AllocsPerRun(100, func() {
		check(t, timer.Arm(time.Hour, 0))
		check(t, timer.ArmAt(math.MaxInt64, 0))
		check(t, timer.ArmWall(time.Now(), 0))
		check(t, timer.Disarm())
		expectRead(t, timer, 0)
	})
	if allocs != 0 {
		t.Fatalf("%v allocations per round", allocs)
	}
}

func BenchmarkArm(b *testing.B) {
	timer := newTimer(b, Monotonic)
	for b.Loop() {
		if err := timer.Arm(time.Hour, 0); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkArmAndWait(b *testing.B) {
	timer := newTimer(b, Monotonic)
	for b.Loop() {
		check(b, timer.Arm(0, 0))
		_, err := timer.Wait(b.Context())
		check(b, err)
	}
}
