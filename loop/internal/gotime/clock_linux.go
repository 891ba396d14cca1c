package gotime

import (
	"time"

	"golang.org/x/sys/unix"
)

// kernelMonotonic reads CLOCK_MONOTONIC by a system call. It stays a call, so that Clock.At is inlined.
//
//go:noinline
func kernelMonotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for a bad clock or address
	return time.Duration(now.Nano())
}
