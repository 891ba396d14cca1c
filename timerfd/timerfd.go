// Package timerfd wraps Linux's timer descriptors, timerfd_create(2).
//
// A [Timer] can be waited for with [Timer.Wait], or its descriptor can go into
// the caller's own epoll set. Unlike Go's timers it can count time in suspend,
// follow the wall clock and tell when that is set, and wake the machine.
//
// Errors from the kernel wrap their errno, for [errors.Is]. On other systems
// the package compiles, and [New] and [Clock.Now] return [errors.ErrUnsupported].
// 32-bit systems need Linux 5.1, for its 64-bit time calls.
package timerfd

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

var (
	// ErrClosed is returned by calls on a closed [Timer].
	ErrClosed = errors.New("timerfd: timer is closed")

	// ErrClockSet reports that the wall clock was set, or that the machine
	// resumed from suspend. See [Timer.ArmWall].
	ErrClockSet = errors.New("timerfd: the wall clock was set")
)

// A Timer is a kernel timer. Make one with [New] and release it with
// [Timer.Close]. Its methods are safe for concurrent use.
//
// Arming or disarming replaces the previous setting and discards unread expiries.
type Timer struct {
	clock Clock
	turn  chan struct{} // holds a token while a Wait is using file

	// Every system call holds mu for reading, so none can land on a descriptor
	// number that was closed and reused. Nothing blocks while holding it.
	mu   sync.RWMutex
	open bool
	desc descriptor
	file *os.File // nil until the first Wait; from then on it owns desc
}

// New returns a disarmed timer on clock c. Its descriptor is non-blocking and
// is closed on exec.
func New(c Clock) (*Timer, error) {
	if !c.known() {
		return nil, c.errUnknown()
	}
	desc, err := create(c)
	if err != nil {
		return nil, err
	}
	return &Timer{clock: c, turn: make(chan struct{}, 1), open: true, desc: desc}, nil
}

// Arm sets t to expire after delay, and every period from then on. A delay of
// zero or less expires at once. A period of zero means once; a negative one is
// an error. Arm allocates nothing.
//
// On [Realtime] the kernel measures delay and period as on [Monotonic]. On
// [RealtimeAlarm] it turns the delay into a date, so a step of the wall clock
// brings the expiry forward or puts it off. [BoottimeAlarm] ignores steps.
func (t *Timer) Arm(delay, period time.Duration) error {
	return t.set(relative, expiryOf(delay), period)
}

// ArmAt is like [Timer.Arm], but first expires when the timer's clock reaches
// reading; see [Clock.Now]. A past reading expires at once, and the periods
// since then count as expiries. Zero or less is taken as one nanosecond.
func (t *Timer) ArmAt(reading, period time.Duration) error {
	return t.set(absolute, expiryOf(reading), period)
}

// ArmWall is like [Timer.ArmAt] for a date, and also watches for the wall clock
// being set. It needs a timer on [Realtime] or [RealtimeAlarm]. A date before
// 1970 is taken as the start of 1970; one after April 2262 never comes.
//
// A change of the clock is reported once, as [ErrClockSet]. From [Timer.Read]
// or [Timer.Wait] it may have swallowed an expiry, so arm again. From ArmWall it
// means that the change was still unread: the timer is armed all the same.
// To miss no change, arm first and read the wall clock afterwards.
//
// Under gVisor, ArmWall may fail, or may succeed and never report a change.
// A program that must run there reads the wall clock now and again.
func (t *Timer) ArmWall(when time.Time, period time.Duration) error {
	if t.clock.base() != Realtime {
		return fmt.Errorf("timerfd: ArmWall needs a realtime clock, not %v", t.clock)
	}
	return t.set(absoluteCancelOnSet, wallExpiryOf(when), period)
}

// Disarm stops t. A [Timer.Wait] in progress goes on waiting.
func (t *Timer) Disarm() error {
	return t.set(relative, timespec{}, 0)
}

func (t *Timer) set(m mode, first timespec, period time.Duration) error {
	if period < 0 {
		return fmt.Errorf("timerfd: negative period %v", period)
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if !t.open {
		return ErrClosed
	}
	return t.desc.set(m, itimerspec{first: first, period: spanOf(period)})
}

// Remaining returns the time left until the next expiry, and the period. The
// time left is zero if t is disarmed, or was armed once and has expired.
func (t *Timer) Remaining() (left, period time.Duration, err error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if !t.open {
		return 0, 0, ErrClosed
	}
	spec, err := t.desc.get()
	return spec.first.duration(), spec.period.duration(), err
}

// Read returns the number of expiries since t was last armed or read. It never
// blocks: with none it returns 0 and a nil error. It returns [ErrClockSet] when
// the kernel reports that the wall clock was set.
func (t *Timer) Read() (uint64, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if !t.open {
		return 0, ErrClosed
	}
	return t.desc.read()
}

// Fd returns the descriptor, or -1 after [Timer.Close]. It is readable when
// [Timer.Read] has something to report. Call Read after every event: a periodic
// timer raises no further one until it is read.
//
// The descriptor still belongs to t: keep t reachable, and neither close the
// descriptor nor make it blocking. Go's own poller does not watch it until the
// first [Timer.Wait].
func (t *Timer) Fd() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if !t.open {
		return -1
	}
	return t.desc.fd
}

// Close releases the descriptor. Waits in progress and later calls return
// [ErrClosed], except that closing again returns nil.
func (t *Timer) Close() error {
	t.mu.Lock()
	wasOpen, file := t.open, t.file
	t.open = false
	t.mu.Unlock()

	switch {
	case !wasOpen:
		return nil
	case file != nil:
		// This waits for a Wait to let go of file, which may need mu to do so.
		return file.Close()
	default:
		return t.desc.close()
	}
}
