package nap

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const supported = true

func (*realSystem) thread() int { return unix.Gettid() }

// sleep uses raw system calls, which do not tell the scheduler. After an ordinary call the
// scheduler may give the processor away, and the caller then waits behind every other goroutine.
func (*realSystem) sleep(d time.Duration) error {
	if d <= 0 {
		return nil
	}
	// The kernel may end a thread's sleep late by that thread's timer slack, usually 50 µs.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	slack, _, errno := unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_TIMERSLACK, 0, 0)
	if errno != 0 {
		return errno
	}
	setTimerSlack(1) // the least: zero means the default
	defer setTimerSlack(slack)

	// The kernel never restarts nanosleep after a signal handler has run.
	span := unix.NsecToTimespec(int64(d))
	_, _, errno = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&span)), 0, 0)
	if errno != 0 && errno != unix.EINTR {
		return errno
	}
	return nil
}

// setTimerSlack ignores failure, which only makes a nap late by the slack.
func setTimerSlack(nanoseconds uintptr) {
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, nanoseconds, 0)
}
