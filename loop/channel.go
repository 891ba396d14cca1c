package loop

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// ChanTimer is a one-shot timer for select loops. It needs no worker. After Stop or Reset
// returns, no value from before the call is received.
//
// Unlike a [time.Timer], one that is dropped without Stop is held until it fires.
type ChanTimer struct {
	// C receives the time of the expiry. It is never closed: select on [Loop.Done] too.
	C <-chan time.Time

	sender sender
}

// NewTimer returns a timer that sends on its channel after d. With a delay of zero or less the
// value is ready on return.
func (l *Loop) NewTimer(d time.Duration) *ChanTimer {
	t := new(ChanTimer)
	t.C = t.sender.init(l)
	t.Reset(d)
	return t
}

// Reset arms the timer to send after d. It reports whether that replaced an arming whose value
// had not been received.
func (t *ChanTimer) Reset(d time.Duration) bool { return t.sender.startAfter(d, 0) }

// ResetAt is Reset(time.Until(when)), except that the zero time disarms, as on a net.Conn.
func (t *ChanTimer) ResetAt(when time.Time) bool {
	if when.IsZero() {
		return t.Stop()
	}
	at, now := t.sender.timer.Engine().Deadline(when)
	return t.sender.start(at, now, 0)
}

// Stop disarms the timer. It reports whether that kept a value from being received.
func (t *ChanTimer) Stop() bool { return t.sender.stop() }

// Ticker sends at a fixed period, without drift: tick k is due k periods after the start. Ticks
// that the receiver is too slow for are dropped. It needs no worker. After Stop or Reset
// returns, no value from before the call is received.
//
// Unlike a [time.Ticker], it is not collected until it is stopped or the loop is closed, and it
// costs a wake-up for each tick also while nobody receives.
type Ticker struct {
	// C receives the time at which each tick was due. It is never closed: select on [Loop.Done] too.
	C <-chan time.Time

	sender sender
}

// NewTicker returns a running ticker. With a period of zero or less it is stopped until Reset.
func (l *Loop) NewTicker(period time.Duration) *Ticker {
	t := new(Ticker)
	t.C = t.sender.init(l)
	t.Reset(period)
	return t
}

// Reset starts the ticker again from now. A period of zero or less stops it.
func (t *Ticker) Reset(period time.Duration) {
	if period <= 0 {
		t.Stop()
		return
	}
	t.sender.startAfter(period, period)
}

// Stop stops the ticker.
func (t *Ticker) Stop() { t.sender.stop() }

// sender sends a timer's expiries on a channel. Sending and draining both happen under mu.
type sender struct {
	timer  engine.Timer // must stay first
	mu     yieldsync.Mutex
	c      chan time.Time
	next   int64 // deadline.Never while stopped
	period int64 // 0 for one shot
}

func (s *sender) init(l *Loop) <-chan time.Time {
	s.c, s.next = make(chan time.Time, 1), deadline.Never
	l.senders.Bind(s, l.engine.System)
	return s.c
}

func (s *sender) startAfter(delay, period time.Duration) (replaced bool) {
	now := s.timer.Now()
	return s.start(engine.After(now, delay), now, period)
}

func (s *sender) start(when, now int64, period time.Duration) (replaced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	replaced = s.withdraw()
	if when <= now && !s.closed() {
		s.timer.Stop()
		s.c <- time.Now() // withdraw has emptied it
		return replaced
	}
	s.next, s.period = min(when, deadline.Never-1), int64(period)
	s.timer.Arm(when, now)
	return replaced
}

func (s *sender) closed() bool { return s.timer.Engine().Context().Err() != nil }

func (s *sender) stop() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Stop()
	return s.withdraw()
}

// withdraw takes back the value that was sent or is yet to be, and reports whether there was one.
func (s *sender) withdraw() bool {
	armed := s.c != nil && s.next != deadline.Never && !s.closed()
	s.next = deadline.Never
	select {
	case <-s.c:
		return true
	default:
		return armed
	}
}

// send is the timer's callback.
func (s *sender) send() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.timer.Now()
	if now < s.next {
		return // stopped or reset since this call began
	}
	due := s.next
	if s.period == 0 {
		s.next = deadline.Never
	} else {
		due = now - (now-due)%s.period // after a stall, the latest tick stands for the rest
		s.next = gotime.After(due, s.period)
		s.timer.Arm(s.next, now)
	}
	select {
	case s.c <- s.timer.Engine().Time(due):
	default:
	}
}
