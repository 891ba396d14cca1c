// Package poller wakes the reactor: by a Go timer, and on Linux also by timerfds in an epoll set.
package poller

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Poller is the reactor's alarm clock. At the time that it is armed for, it calls its wake function
// on a new goroutine. If it has descriptors, a goroutine in Wait also returns at that time, and in an
// idle process that comes first.
type Poller interface {
	// Arm sets the wake-up, in place of the one set before. The caller serialises Arm and Disarm.
	// After an error the wake-up still comes, less precisely. With precise, it may come up to
	// MaxEarly too soon, to make up for the time that a processor takes to leave its sleep.
	// Without, it may now and then be a few milliseconds late: see backstop.
	Arm(delay time.Duration, precise bool) error
	// Disarm cancels the wake-up. Wait may report it all the same.
	Disarm()
	// MaxEarly is constant.
	MaxEarly() time.Duration

	// WatchWall makes Wait report when the wall clock reaches when or is set. The zero time ends
	// the watch. Read the wall clock after this call: a step before it is not reported. The caller
	// serialises calls. It returns errors.ErrUnsupported if the caller has to poll the clock instead.
	WatchWall(when time.Time) error

	// Wait blocks until a timerfd fires. It returns no source if the caller is not needed: there
	// are no descriptors, another goroutine is in Wait, or the poller is closed.
	Wait() (Source, error)
	// NeedsWaiter reports whether the wall clock is watched while nobody is in Wait. The caller
	// must then call Wait before it does anything that may block.
	NeedsWaiter() bool
	// Vacant reports whether Wait would wait if it were called now.
	Vacant() bool

	// Close ends Wait and releases the descriptors. It is called once, from any goroutine.
	Close() error
}

// stoppedTimer returns a Go timer for wake that is not running.
func stoppedTimer(wake func()) *time.Timer {
	timer := yieldsync.AfterFunc(time.Hour, wake)
	timer.Stop()
	return timer
}
