package wakeup

import (
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/timerfd"
)

// process is the one waker. It holds no descriptor or memory until the first request.
var process = waker{system: &system{}}

// A waker keeps one alarm set for the earliest of its requests.
//
// While more than one wake-up is to come, a follow-up is scheduled for the alarm's time, and sets
// the alarm for the next. A lone request needs none, which saves starting a goroutine.
type waker struct {
	shards    [16]shard
	repeating repeating
	setUp     sync.Once

	// followUpAt is the time of the pending follow-up, or 0. A request that is due no sooner
	// only has to be in its shard. It is cleared before the shards are read, so either that
	// reading finds a new request, or the request's caller sees 0 and plans for itself.
	followUpAt atomic.Int64

	mu       sync.Mutex // guards the rest; taken before a shard's lock
	system   alarms
	alarmAt  int64 // 0 once the alarm is known to have gone off
	previous int64 // when it last did
}

// alarms is what a waker needs from the kernel and the runtime.
type alarms interface {
	now() int64
	// setAlarm wakes the scheduler at when, in place of any earlier setting.
	setAlarm(when int64)
	// setFollowUp calls w.followUp at about when, in place of any earlier setting.
	setFollowUp(w *waker, when int64)
}

func (w *waker) set(r *Request, now int64, d, period time.Duration) {
	when := now + int64(d)
	if d <= 0 || when < now || when == never {
		r.Cancel()
		return
	}
	if !w.shardOf(r).put(r, when, period, spacingFor(d, period)) || w.covers(when) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.covers(when) {
		w.replan()
	}
}

func (w *waker) covers(when int64) bool {
	at := w.followUpAt.Load()
	return at != 0 && at <= when
}

func (w *waker) shardOf(r *Request) *shard {
	if s := r.shard.Load(); s != nil {
		return s
	}
	w.setUp.Do(func() {
		for i := range w.shards {
			w.shards[i].repeating = &w.repeating
		}
	})
	r.shard.CompareAndSwap(nil, &w.shards[rand.N(len(w.shards))])
	return r.shard.Load()
}

func (w *waker) followUp() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replan()
}

// replan sets the alarm and the follow-up for what is pending. The caller holds w.mu.
func (w *waker) replan() {
	w.followUpAt.Store(0)
	now := w.system.now()
	if w.alarmAt != 0 && w.alarmAt <= now {
		w.previous, w.alarmAt = w.alarmAt, 0
	}
	p := plan{previous: w.previous, next: never}
	for i := range w.shards {
		w.shards[i].advance(now, &p)
	}
	switch {
	case p.wakeups == 0:
		return
	case w.alarmAt == 0 || p.next < w.alarmAt:
		w.alarmAt = p.next
		w.system.setAlarm(p.next)
	case p.next > w.alarmAt:
		// The alarm is left early. A request that keeps moving later then costs one wake-up
		// for each delay that passes, and not a system call for each move.
		p.wakeups++
	}
	if p.wakeups > 1 {
		w.system.setFollowUp(w, w.alarmAt)
		w.followUpAt.Store(w.alarmAt)
	}
}

// system implements alarms with a timerfd and a runtime timer.
type system struct {
	alarm    *timerfd.Timer
	polled   *os.File // keeps the alarm in Go's poller, for the life of the process
	followUp *time.Timer
}

func (*system) now() int64 { return int64(Since(0)) }

// setAlarm ignores failure, such as a lack of descriptors: the timers are then as late as the
// runtime makes them, and the next call tries again.
func (s *system) setAlarm(when int64) {
	if s.alarm == nil {
		alarm, err := timerfd.New(timerfd.Monotonic)
		if err != nil {
			return
		}
		s.alarm, s.polled = alarm, os.NewFile(uintptr(alarm.Fd()), "timerfd")
	}
	_ = s.alarm.Arm(time.Duration(when-s.now()), 0)
}

// followUpLead puts the follow-up ahead of the caller's timer in the runtime's order. The
// goroutine readied last runs first, and in a busy process the other waits for milliseconds.
const followUpLead = 2 * time.Microsecond

func (s *system) setFollowUp(w *waker, when int64) {
	if s.followUp == nil {
		s.followUp = time.AfterFunc(never, w.followUp)
	}
	s.followUp.Reset(time.Duration(when-s.now()) - followUpLead)
}
