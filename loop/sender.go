package loop

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/weakchan"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// sender is the part of a ChanTimer or Ticker that the loop holds. It does not keep its channel
// alive, so the owner passes the channel to each call. A nil sender belongs to a zero timer.
type sender struct {
	timer engine.Timer // must stay first

	mu      yieldsync.Mutex // guards the rest; sending and draining both happen under it
	channel weakchan.Ref
	next    int64         // gotime.Never while stopped
	period  time.Duration // 0 for a ChanTimer
}

func (l *Loop) newSender() *sender {
	s := &sender{next: gotime.Never}
	l.senders.Bind(s, l.engine.System)
	s.channel.Init(s, s.timer.Shard().Number(), l.engine.Fake())
	return s
}

func (s *sender) engine() *engine.Engine {
	if s == nil {
		panic("loop: Reset on a zero ChanTimer or Ticker; use NewTimer or NewTicker")
	}
	return s.timer.Engine()
}

func (s *sender) closed() bool { return s.engine().Context().Err() != nil }

func (s *sender) startAfter(c chan time.Time, delay, period time.Duration) (replaced bool) {
	now := s.engine().Now()
	return s.start(c, engine.After(now, delay), now, period)
}

// start replaces the current arming, and reports whether its value had yet to be received.
func (s *sender) start(c chan time.Time, when, now int64, period time.Duration) (replaced bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	replaced = s.withdraw(c)
	if when <= now && !s.closed() {
		s.disarm()
		c <- time.Now() // withdraw has emptied it
		return replaced
	}
	s.next, s.period = min(when, gotime.Never-1), period
	s.channel.Hold(c)
	s.timer.Arm(when, now)
	return replaced
}

func (s *sender) stop(c chan time.Time) (withdrew bool) {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	withdrew = s.withdraw(c)
	s.disarm()
	return withdrew
}

// ChannelCollected stops a timer that nobody can receive from.
func (s *sender) ChannelCollected() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disarm()
}

func (s *sender) disarm() {
	s.next = gotime.Never
	s.timer.Stop()
	s.channel.Release()
}

// withdraw empties the channel. It reports whether a value was there, or was still to be sent.
func (s *sender) withdraw(c chan time.Time) bool {
	select {
	case <-c:
		return true
	default:
		return s.next != gotime.Never && !s.closed()
	}
}

// send is the timer's callback.
func (s *sender) send() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.timer.Now()
	if now < s.next {
		return // it was stopped or reset after this call began
	}
	if s.period == 0 {
		s.channel.Send(s.engine().Time(s.next))
		s.channel.Release()
		s.next = gotime.Never
		return
	}
	due := now - (now-s.next)%int64(s.period) // after a stall, only the latest tick is sent
	s.next = gotime.After(due, int64(s.period))
	s.timer.Arm(s.next, now)
	s.channel.Send(s.engine().Time(due))
}
