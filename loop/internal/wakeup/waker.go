package wakeup

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/tickloop/tickloop/loop/internal/gotime"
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
	budget    budget

	// followUpAt is the time of the pending follow-up, or 0. A request that is due no sooner
	// only has to be in its shard. It is cleared before the shards are read, so either that
	// reading finds a new request, or the request's caller sees 0 and plans for itself.
	followUpAt atomic.Int64

	mu       sync.Mutex // guards the rest; taken before a shard's lock
	system   alarms
	alarmAt  int64 // 0 once the alarm is known to have gone off
	exempt   bool  // the alarm is set for a request that is outside the budget
	previous int64 // when the alarm last went off
}

// alarms is what a waker needs from the kernel and the runtime.
type alarms interface {
	now() int64
	// setAlarm wakes the scheduler at when, in place of any earlier setting.
	setAlarm(when int64)
	// setFollowUp calls w.followUp at about when, in place of any earlier setting.
	setFollowUp(w *waker, when int64)
}

func (w *waker) set(r *Request, now int64, t terms) {
	if t.when <= now || t.when == gotime.Never {
		r.Cancel()
		return
	}
	if !w.shardOf(r).put(r, t) || w.covers(t) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.covers(t) {
		w.replan()
	}
}

// covers reports whether a follow-up will come in time to plan for a request.
func (w *waker) covers(t terms) bool {
	at := w.followUpAt.Load()
	return at != 0 && (at <= t.when || !t.exempt && at <= w.budget.next())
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
		if !w.exempt {
			w.budget.spend(w.alarmAt)
		}
		w.previous, w.alarmAt = w.alarmAt, 0
	}
	p := plan{previous: w.previous, affordable: w.budget.next(), next: gotime.Never}
	for i := range w.shards {
		w.shards[i].advance(now, &p)
	}
	switch {
	case p.wakeups == 0:
		return
	case w.alarmAt == 0 || p.next < w.alarmAt:
		w.alarmAt, w.exempt = p.next, p.exempt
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
