package local

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/timerfd"
)

// C returns a channel that is ready when it is time to call Due. Call Due after each receive: that
// sets the next wake-up. Like Next, it may be early. The channel is always the same, and is never
// closed.
func (q *Queue[T]) C() <-chan time.Time {
	if q.alarm.timer == nil {
		q.alarm.timer = newPunctualTimer()
		q.startAlarm()
	}
	return q.alarm.timer.std.C
}

// Fd returns a descriptor, for epoll or poll, that is readable when it is time to call Due. Call
// Due after each event: that clears it, and sets the next wake-up. Do not read or close it.
//
// The error is [errors.ErrUnsupported] off Linux and on the fake time of testing/synctest, and
// [fs.ErrClosed] after Close.
func (q *Queue[T]) Fd() (int, error) {
	switch {
	case q.closed:
		return -1, fmt.Errorf("local: Fd after Close: %w", fs.ErrClosed)
	case gotime.Bubble() != "":
		return -1, fmt.Errorf("local: a descriptor cannot follow testing/synctest's time, use C: %w", errors.ErrUnsupported)
	case q.alarm.fd == nil:
		fd, err := timerfd.New(timerfd.Monotonic)
		if err != nil {
			return -1, fmt.Errorf("local: making the descriptor: %w", err)
		}
		q.alarm.fd = fd
		q.startAlarm()
	}
	return q.alarm.fd.Fd(), nil
}

func (q *Queue[T]) startAlarm() {
	if !q.closed {
		q.timeline.real = true
		q.setAlarm()
	}
}

// renewAlarm sets the alarm if it has gone off, or is too late. One that is merely too early is
// left to go off, since most likely another timer will come before then.
func (q *Queue[T]) renewAlarm() {
	if q.alarm.at == firstTick {
		return
	}
	tooLate := q.wakeTick() < q.alarm.at
	if tooLate || q.alarm.at != lastTick && q.alarm.at <= q.timeline.tick(q.timeline.now()) {
		q.setAlarm()
	}
}

func (q *Queue[T]) setAlarm() {
	tick := q.wakeTick()
	if tick == lastTick {
		q.alarm.stop()
		return
	}
	q.alarm.at = max(tick, baseTick)
	q.alarm.set(q.timeline.until(tick))
}

// An alarm makes C and Fd ready. Outside Due, it is set for no later than Next.
type alarm struct {
	// at is the tick that the alarm is set for, or lastTick while it is stopped. Until C or Fd is
	// called it is firstTick, so that no deadline is early enough to set it.
	at uint64

	timer *punctualTimer
	fd    *timerfd.Timer
	err   error // the first failure to set fd; it fails only if the user has closed it
}

// set arms the alarm for d from now. Like stop, it clears any signal that has not been received.
func (a *alarm) set(d time.Duration) {
	if a.timer != nil {
		a.timer.reset(d)
	}
	if a.fd != nil && a.err == nil {
		a.err = a.fd.Arm(d, 0)
	}
}

func (a *alarm) stop() {
	a.at = lastTick
	if a.timer != nil {
		a.timer.stop()
	}
	if a.fd != nil && a.err == nil {
		a.err = a.fd.Disarm()
	}
}

func (a *alarm) close() error {
	a.stop()
	a.at = firstTick
	if a.fd == nil {
		return nil
	}
	return errors.Join(a.err, a.fd.Close())
}
