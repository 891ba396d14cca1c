package loop

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/poller"
	"github.com/tickloop/tickloop/timerfd"
)

// tamperedTimer is a timerfd whose calls a test can watch or fail.
type tamperedTimer struct {
	poller.Timer
	beforeSettime func() error
	readError     error
	reads         atomic.Int64
}

func (f *tamperedTimer) Arm(delay, period time.Duration) error {
	if err := f.beforeSettime(); err != nil {
		return err
	}
	return f.Timer.Arm(delay, period)
}

func (f *tamperedTimer) Disarm() error {
	if err := f.beforeSettime(); err != nil {
		return err
	}
	return f.Timer.Disarm()
}

func (f *tamperedTimer) Read() (uint64, error) {
	_, _ = f.Timer.Read()
	f.reads.Add(1)
	return 0, f.readError
}

// on puts f round the loop's timerfd for a clock.
func (f *tamperedTimer) on(target timerfd.Clock) Option {
	return func(c *config) error {
		c.Kernel.NewTimer = func(clock timerfd.Clock) (poller.Timer, error) {
			timer, err := poller.System().NewTimer(clock)
			if err != nil || clock != target {
				return timer, err
			}
			f.Timer = timer
			return f, nil
		}
		return nil
	}
}

// beforeEpollWait makes epoll_wait fail whenever fault returns an error.
func beforeEpollWait(fault func() error) Option {
	return func(c *config) error {
		c.Kernel.Ready = func(epfd int) (poller.Source, error) {
			if err := fault(); err != nil {
				return 0, os.NewSyscallError("epoll_wait", err)
			}
			return poller.System().Ready(epfd)
		}
		return nil
	}
}

// failingStep makes the nth system call of New fail, and counts the calls in steps.
func failingStep(n int, errno syscall.Errno, steps *int) Option {
	fails := func() bool { *steps++; return *steps == n }
	system := poller.System()
	return func(c *config) error {
		c.Kernel.NewSet = func() (int, error) {
			if fails() {
				return -1, errno
			}
			return system.NewSet()
		}
		c.Kernel.NewTimer = func(clock timerfd.Clock) (poller.Timer, error) {
			if fails() {
				return nil, errno
			}
			return system.NewTimer(clock)
		}
		c.Kernel.Watch = func(epfd, fd int, source poller.Source) error {
			if fails() {
				return errno
			}
			return system.Watch(epfd, fd, source)
		}
		return nil
	}
}

func mustOpen(t *testing.T, opts ...Option) *Loop {
	t.Helper()
	l, err := New(opts...)
	if err != nil {
		t.Fatal(err)
	}
	shutDownAtEnd(t, l)
	return l
}

// loopDescriptors counts the process's epoll sets and timerfds.
func loopDescriptors(t *testing.T) (count int) {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Skipf("cannot list descriptors: %v", err)
	}
	for _, entry := range entries {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		if strings.Contains(target, "[timerfd]") || strings.Contains(target, "[eventpoll]") {
			count++
		}
	}
	return count
}

func TestNoDescriptorIsLeftAfterCloseOrShutdown(t *testing.T) {
	for name, end := range waysToEndALoop {
		t.Run(name, func(t *testing.T) {
			inRealTime(t, func(t *testing.T, open opener) {
				before := loopDescriptors(t)
				l := open()
				l.AfterFunc(time.Hour, doNothing)
				mustFireAfter(t, l, time.Millisecond)
				if used := loopDescriptors(t) - before; (used > 0) != (l.Backend() == Epoll) {
					t.Errorf("the loop uses %d descriptors", used)
				}
				if err := end(l); err != nil || loopDescriptors(t) != before {
					t.Errorf("error %v, and %d descriptors are left", err, loopDescriptors(t)-before)
				}
			})
		})
	}
}

func TestRunningOutAtAnyStepOfNewIsAnErrorAndLeaksNothing(t *testing.T) {
	var total int
	mustOpen(t, failingStep(0, 0, &total))
	if total == 0 {
		t.Fatal("New made no system call")
	}
	before := loopDescriptors(t)
	for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOSPC} {
		for step := 1; step <= total; step++ {
			for _, backend := range []Backend{Auto, Epoll} {
				l, err := New(WithBackend(backend), failingStep(step, errno, new(int)))
				if left := loopDescriptors(t) - before; l != nil || !errors.Is(err, errno) || left != 0 {
					t.Fatalf("%v at step %d on %v: New = %p, %v, and %d descriptors are left", errno, step, backend, l, err, left)
				}
			}
		}
	}
}

func TestRefusedTimerfdMakesAutoTakeWheelAndEpollFail(t *testing.T) {
	before := loopDescriptors(t)
	for _, errno := range []syscall.Errno{syscall.ENOSYS, syscall.EPERM, syscall.EACCES} {
		refuse := func(c *config) error {
			c.Kernel.NewTimer = func(timerfd.Clock) (poller.Timer, error) {
				return nil, os.NewSyscallError("timerfd_create", errno)
			}
			return nil
		}
		l := mustOpen(t, refuse)
		mustFireAfter(t, l, time.Millisecond)
		if l.Backend() != Wheel {
			t.Errorf("after %v, Backend() = %v", errno, l.Backend())
		}
		if _, err := New(refuse, WithBackend(Epoll)); !errors.Is(err, errno) {
			t.Errorf("New = %v, want %v", err, errno)
		}
	}
	if left := loopDescriptors(t) - before; left != 0 {
		t.Errorf("%d descriptors are left", left)
	}
}

func TestEINTRIsRetriedInSilence(t *testing.T) {
	var (
		log   logBook
		calls atomic.Int64
	)
	l := mustOpen(t, log.option(), beforeEpollWait(func() error {
		if calls.Add(1)%4 != 0 {
			return syscall.EINTR
		}
		return nil
	}))
	eventually(t, "many interruptions", func() bool {
		mustFireAfter(t, l, time.Millisecond)
		return calls.Load() > 40
	})
	if log.String() != "" {
		t.Errorf("logged %s", &log)
	}
}

func TestFailingEpollWaitIsLoggedAndClosesTheLoop(t *testing.T) {
	var (
		log    logBook
		broken atomic.Bool
	)
	before := loopDescriptors(t)
	l := mustOpen(t, log.option(), beforeEpollWait(func() error {
		if broken.Load() {
			return syscall.EBADF
		}
		return nil
	}))
	mustFireAfter(t, l, time.Millisecond)
	broken.Store(true)
	l.AfterFunc(time.Millisecond, doNothing)
	receive(t, "the loop to close", l.Done())
	if log.count("level=ERROR") != 1 || log.count("epoll_wait: bad file descriptor") != 1 || loopDescriptors(t) != before {
		t.Errorf("%d descriptors are left, and the log says %q", loopDescriptors(t)-before, &log)
	}
}

func TestFailingSettimeIsLoggedAndTimersStillFire(t *testing.T) {
	var log logBook
	elapsed := tamperedTimer{beforeSettime: func() error { return syscall.EINVAL }}
	l := mustOpen(t, log.option(), elapsed.on(timerfd.Monotonic))
	l.AfterFunc(time.Hour, doNothing)
	eventually(t, "the warning", func() bool { return log.count("invalid argument") > 0 })
	for range 10 {
		mustFireAfter(t, l, time.Millisecond)
	}
	if warnings := log.count("level=WARN"); warnings > 1+int(time.Since(l.engine.Base())/engine.ThrottleInterval) {
		t.Errorf("%d warnings", warnings)
	}
}

// Package timerfd reports ECANCELED and a read of no bytes alike, as ErrClockSet.
func TestWallClockEventsOfAnyKindLeaveTimersAlone(t *testing.T) {
	for name, readError := range map[string]error{
		"ECANCELED or a zero-length read": timerfd.ErrClockSet, "EAGAIN": nil, "EIO": syscall.EIO,
	} {
		t.Run(name, func(t *testing.T) {
			var hours atomic.Int64
			// With no jobs the loop answers an event by disarming, which would erase the test's next one.
			wall := tamperedTimer{beforeSettime: func() error { return errors.ErrUnsupported }, readError: readError}
			l := mustOpen(t, wall.on(timerfd.Realtime), func(c *config) error {
				c.WallNow = func() time.Time { return time.Now().Round(0).Add(time.Duration(hours.Load()) * time.Hour) }
				return nil
			})
			far := l.AfterFunc(30*time.Minute, doNothing)
			for i, step := range []int64{1, -1, 0} {
				hours.Store(step)
				if err := wall.Timer.Arm(time.Millisecond, 0); err != nil {
					t.Fatal(err)
				}
				mustFireAfter(t, l, 5*time.Millisecond)
				eventually(t, "the event to be read", func() bool { return wall.reads.Load() > int64(i) })
			}
			if wakeups := l.Stats().Wakeups; !far.Stop() || wakeups > 12 {
				t.Errorf("a far timer fired, or %d wake-ups are too many", wakeups)
			}
		})
	}
}

func TestLaterTimersComeAndGoWithoutSystemCalls(t *testing.T) {
	var calls atomic.Int64
	count := func() error { calls.Add(1); return nil }
	elapsed := tamperedTimer{beforeSettime: count}
	l := mustOpen(t, elapsed.on(timerfd.Monotonic), beforeEpollWait(count))
	l.AfterFunc(time.Hour, doNothing)
	eventually(t, "the timerfd to be armed", func() bool { return calls.Load() > 0 })
	comeAndGo(l)
	if calls.Load() > 8 || l.Stats().Wakeups != 0 {
		t.Errorf("%d system calls and %d wake-ups", calls.Load(), l.Stats().Wakeups)
	}
}

func TestDefaultLoopFallsBackAfterAnyFailure(t *testing.T) {
	l, err := New(asResident, failingStep(1, syscall.EMFILE, new(int)))
	if err != nil || l.Backend() != Wheel {
		t.Fatalf("New = %v, %v", l, err)
	}
	mustFireAfter(t, l, time.Millisecond)
}
