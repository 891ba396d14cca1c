package poller

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/tuner"
	"github.com/tickloop/tickloop/timerfd"
)

// epoll sets a timerfd and a Go timer for the same instant. The timerfd is in an epoll set, which
// is in Go's poller.
//
// An idle Go scheduler sleeps in whole milliseconds. The timerfd ends that sleep on time, and
// readies the goroutine in Wait; if there is none, the scheduler finds the Go timer due. A busy
// scheduler polls descriptors only every 10 ms or so, and queues their goroutines last. But it
// checks its timers at every switch and runs their goroutines first, so there the Go timer wins.
type epoll struct {
	kernel  Kernel
	set     *os.File
	conn    syscall.RawConn
	elapsed Timer // never read: the clock says what is due, and arming it again clears it
	wall    Timer
	goTimer *time.Timer
	wake    func()

	target   target
	backstop backstop

	transient bool        // a goroutine stays in Wait only while near or watching is set
	near      atomic.Bool // the wake-up is at most nearWakeup away
	watching  atomic.Bool // the wall clock is watched
	closed    atomic.Bool

	// The goroutine that sets waiting owns the fields below.
	waiting atomic.Bool
	collect func(epfd uintptr) bool // p.collectReady, bound once
	sources Source
	err     error
}

const (
	// furthest keeps a timerfd within a 32-bit time_t. The Go timer covers what lies beyond.
	furthest = 10 * 365 * 24 * time.Hour
	// nearWakeup is how long a transient poller may hold a goroutine for a timer that was stopped.
	nearWakeup = 50 * time.Millisecond
)

// NewEpoll returns a Poller on timerfds. On failure it leaves no descriptor open. A transient one
// holds a goroutine in Wait only while the wall clock is watched or the wake-up is near.
func NewEpoll(kernel Kernel, wake func(), transient bool) (Poller, error) {
	gotime.StartPoller()
	epfd, err := kernel.NewSet()
	if err != nil {
		return nil, err
	}
	p := &epoll{kernel: kernel, set: os.NewFile(uintptr(epfd), "epoll"), wake: wake, transient: transient}
	p.collect = p.collectReady
	p.goTimer = stoppedTimer(func() {
		p.woke(false)
		wake()
	})
	if err := p.open(epfd); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *epoll) open(epfd int) (err error) {
	// os.NewFile keeps quiet when Go's poller refuses the descriptor; this call does not.
	if err := p.set.SetReadDeadline(time.Time{}); err != nil {
		return fmt.Errorf("adding the epoll set to Go's poller: %w", err)
	}
	p.conn, err = p.set.SyscallConn()
	if err != nil {
		return err
	}
	p.elapsed, err = p.kernel.NewTimer(timerfd.Monotonic)
	if err != nil {
		return err
	}
	p.wall, err = p.kernel.NewTimer(timerfd.Realtime)
	if err != nil {
		return err
	}
	if err := p.kernel.Watch(epfd, p.elapsed.Fd(), Elapsed); err != nil {
		return err
	}
	return p.kernel.Watch(epfd, p.wall.Fd(), Wall)
}

func (p *epoll) MaxEarly() time.Duration { return tuner.MaxEarly }

func (p *epoll) Arm(delay time.Duration, precise bool) error {
	p.setNeed(&p.near, delay <= nearWakeup)
	if delay <= 0 {
		p.backstop.forget()
		p.goTimer.Reset(0) // which wakes an idle scheduler by itself
		return nil
	}
	now := time.Now()
	plan, useTimerfd := p.target.set(now, delay, precise)
	// The Go timer comes first, so that it is due by the time the timerfd ends the scheduler's
	// sleep. Setting it may wake a thread, which takes microseconds.
	if after, set := p.backstop.plan(now, delay, !precise && useTimerfd); set {
		p.goTimer.Reset(delay - plan.Early + after)
	}
	if !useTimerfd {
		return nil
	}
	left := min(delay, furthest) - plan.Early + plan.Fallback - time.Since(now) + goTimerMargin
	return p.unlessClosed(p.elapsed.Arm(left, 0))
}

// goTimerMargin is more than the time from reading the clock to the Go timer's own reading.
const goTimerMargin = time.Microsecond

// Disarm leaves the timerfd to expire, which costs less than the call to disarm it.
func (p *epoll) Disarm() {
	p.setNeed(&p.near, false)
	p.backstop.forget()
	p.goTimer.Stop()
}

func (p *epoll) WatchWall(when time.Time) error {
	p.setNeed(&p.watching, !when.IsZero())
	if when.IsZero() {
		return p.unlessClosed(p.wall.Disarm())
	}
	if p.NeedsWaiter() {
		go p.wake()
	}
	err := p.wall.ArmWall(when, 0)
	if errors.Is(err, timerfd.ErrClockSet) {
		return nil // it is armed all the same, and the caller reads the clock next
	}
	return p.unlessClosed(err)
}

func (p *epoll) NeedsWaiter() bool { return p.watching.Load() && !p.waiting.Load() }

func (p *epoll) Vacant() bool { return p.wantsWaiter() && !p.waiting.Load() }

func (p *epoll) wantsWaiter() bool {
	return !p.closed.Load() && (!p.transient || p.near.Load() || p.watching.Load())
}

// setNeed sets or clears a reason to keep a goroutine in Wait. If no reason is left, it ends the Wait.
func (p *epoll) setNeed(reason *atomic.Bool, need bool) {
	if reason.Load() == need {
		return
	}
	reason.Store(need)
	if !p.wantsWaiter() && p.waiting.Load() {
		_ = p.set.SetReadDeadline(time.Unix(1, 0)) // fails only once closed, which ends Wait too
	}
}

func (p *epoll) unlessClosed(err error) error {
	if p.closed.Load() {
		return nil
	}
	return err
}

func (p *epoll) Wait() (Source, error) {
	// WatchWall writes watching and then reads waiting; this loop does the reverse. So either it
	// goes round again, or WatchWall starts a waiter.
	for p.wantsWaiter() && p.waiting.CompareAndSwap(false, true) {
		sources, err := p.park()
		p.waiting.Store(false)
		switch {
		case p.closed.Load():
		case err != nil:
			return 0, err
		case sources&Wall != 0:
			// Reading clears a cancellation. Whatever it says, the answer is to read the clock.
			_, _ = p.wall.Read()
			return sources, nil
		case sources != 0:
			p.woke(true)
			return sources, nil
		}
	}
	return 0, nil
}

// woke tells the tuner and the backstop of a wake-up. Only the first of the two timers counts.
func (p *epoll) woke(byTimerfd bool) {
	now := time.Now()
	if late, first := p.target.woke(!byTimerfd && p.waiting.Load(), now); first {
		p.backstop.woke(byTimerfd, late, now)
	}
}

// park waits for the epoll set in Go's poller. It returns no source if setNeed ended the wait.
func (p *epoll) park() (Source, error) {
	if p.transient {
		if err := p.set.SetReadDeadline(time.Time{}); err != nil || !p.wantsWaiter() {
			return 0, err
		}
	}
	switch err := p.conn.Read(p.collect); {
	case err == nil:
		return p.sources, p.err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, nil
	default:
		return 0, err
	}
}

// collectReady reads the epoll set, and returns false to make the goroutine park. Go's poller is
// edge-triggered, so that is safe only straight after the set was found empty.
func (p *epoll) collectReady(epfd uintptr) bool {
	for {
		p.sources, p.err = p.kernel.Ready(int(epfd))
		if !errors.Is(p.err, syscall.EINTR) {
			return p.sources != 0 || p.err != nil
		}
	}
}

func (p *epoll) Close() error {
	p.closed.Store(true)
	p.goTimer.Stop()
	err := p.set.Close()
	for _, timer := range []Timer{p.elapsed, p.wall} {
		if timer != nil {
			err = errors.Join(err, timer.Close())
		}
	}
	return err
}
