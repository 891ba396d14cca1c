package engine

import (
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// A timer's whole state machine is in this file. Each step is one critical section of the
// timer's shard, which never changes while the timer is in use.
//
// A timer is pending in one of three ways, or unarmed:
//
//	waiting    in the store                  arm puts it here, from any state
//	due        in the store's due list       advance or enqueue put it here; take starts its callback
//	deferred   flagged, outside the store    it came due while running; finish makes it due again
//
// A lazy timer goes back from due to waiting if take finds that its deadline has moved.
//
// Running is a separate flag, since a callback may arm its own timer. take sets it shortly before
// the callback begins, and finish clears it.
//
// The one step that needs no lock is moving a waiting timer later: see deadline.Entry.Extend.
const (
	running uint8 = 1 << iota
	deferred
	awaited // running, and in shard.waiters

	stateBits = iota // the other bits of Entry.Flags are the timer's kind
	stateMask = 1<<stateBits - 1
)

// shard is a share of a queue's timers. mu guards its fields and the entries of its timers.
// User code is never called under it.
type shard struct {
	// These are constant. Callers read them before they lock, so they have a cache line to themselves.
	// The padding here and below is for 64-bit systems.
	engine *Engine
	queue  *Queue
	number int
	_      [40]byte

	mu      yieldsync.Mutex
	store   *deadline.Store // made on first use, dropped on close
	pending int

	// These two are written under mu, and may be read without it.
	nextCheck yieldsync.Int64 // advance has nothing to do before this
	firstDue  yieldsync.Int64 // the deadline of the due list's head, or Never; it can be too early: see takeAndUnlock

	closed       bool
	holdsRunning bool // each running callback has a Hold on the engine
	tookLast     bool // see takeFromEitherEnd

	deferred int
	running  runningSet
	waiters  map[*Timer][]*stopWaiter
	lateness Histogram // of every callback started, so it also counts them
	_        [8]byte   // makes a whole number of cache lines, which the allocator then aligns
}

// call is a callback that take has started and finish must end. Keep it to four fields and four
// words, the most that the compiler holds in registers: with more, a burst is a sixth slower.
type call struct {
	timer *Timer
	fire  func(*Timer)
	now   int64 // the last reading of the clock before it started
	place
}

// place is where a call stands in its shard.
type place struct {
	slot int32 // in shard.running
	turn turn
}

// stopWaiter is a StopWait that found the callback running.
type stopWaiter struct {
	done    chan struct{}
	stopped bool // set before done is closed
}

func (s *shard) isPending(t *Timer) bool { return t.entry.Stored() || s.isDeferred(t) }

// isDeferred reports whether t came due while it was running. It also checks closed, because close
// does not visit such timers to clear their flag.
func (s *shard) isDeferred(t *Timer) bool { return t.entry.Flags&deferred != 0 && !s.closed }

// armAndUnlock makes t wait for when, whatever its state. The caller has locked the shard.
func (s *shard) armAndUnlock(t *Timer, when, now int64) (wasPending bool) {
	if s.store == nil && !s.openStore() {
		s.mu.Unlock()
		return false
	}
	if e := &t.entry; !e.Stored() {
		if e.Flags&deferred != 0 {
			wasPending = s.stopLocked(t)
		}
		s.pending++
		s.store.Add(e, when, now)
	} else {
		wasPending = true
		if wasDue := s.store.Move(e, when, now); wasDue {
			s.publishDue()
		}
	}
	if s.store.NextCheck() >= s.nextCheck.Load() && !s.engine.alarm.after(when) {
		s.mu.Unlock() // the usual case: the reactor will wake in time anyway
	} else {
		s.unlockAndWake(t)
	}
	return wasPending
}

// openStore makes the store, unless the shard is closed.
func (s *shard) openStore() bool {
	if !s.closed {
		s.store = s.queue.newStore()
	}
	return !s.closed
}

// unlockAndWake unlocks, and makes sure that the reactor wakes in time for t, which was just stored.
func (s *shard) unlockAndWake(t *Timer) {
	by := s.publishNextCheck(t)
	s.mu.Unlock()
	s.engine.alarm.wakeBy(by) // only after publishing: see alarm
}

// publishNextCheck shows the reactor what storing t has changed, and returns the latest time at
// which it may wake.
func (s *shard) publishNextCheck(t *Timer) (by int64) {
	if check := s.store.NextCheck(); check < s.nextCheck.Load() {
		s.nextCheck.Store(check)
		s.queue.changed.Or(1 << s.number)
		return check
	}
	// A shared wake-up lies past the next check, and may be later than this timer's slack allows.
	return s.store.Limit(&t.entry)
}

// publishDue updates firstDue and the queue's ready set after the head of the due list has changed.
func (s *shard) publishDue() {
	when := int64(deadline.Never)
	if e := s.store.FirstDue(); e != nil {
		when = e.When()
	}
	was := s.firstDue.Load()
	if was == when {
		return
	}
	s.firstDue.Store(when)
	if was == deadline.Never {
		s.queue.ready.Or(1 << s.number)
	} else if when == deadline.Never {
		s.queue.ready.And(^(1 << s.number))
	}
}

// enqueue makes t due, whatever its state.
func (s *shard) enqueue(t *Timer, due int64) (wasPending bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store != nil || s.openStore() {
		wasPending = s.stopLocked(t)
		s.pending++
		s.store.AddDue(&t.entry, due)
		s.publishDue()
	}
	return wasPending
}

func (s *shard) stop(t *Timer) bool {
	s.mu.Lock()
	stopped := s.stopLocked(t)
	s.mu.Unlock()
	return stopped
}

func (s *shard) stopLocked(t *Timer) bool {
	switch e := &t.entry; {
	case e.Stored():
		if wasDue := s.store.Remove(e); wasDue {
			s.publishDue()
		}
	case s.isDeferred(t):
		e.Flags &^= deferred
		s.deferred--
	default:
		return false
	}
	s.pending--
	return true
}

// advance makes a batch of expired timers due. It returns the shard's watermark: no timer with an
// earlier deadline is still waiting.
func (s *shard) advance(now int64, exact bool) (watermark int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store == nil {
		return now
	}
	s.store.OrderWithinSlack = !exact
	watermark = s.store.Advance(now)
	s.publishDue()
	return watermark
}

// plan says when the shard next needs advance. It is the only step that raises nextCheck.
func (s *shard) plan() deadline.Plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	plan := deadline.Exactly(deadline.Never)
	if s.store != nil {
		plan = s.store.Plan()
	}
	s.nextCheck.Store(plan.First)
	return plan
}

// take starts the first due timer, if its deadline is at most limit. It also fails if that timer
// turns out to be running or postponed, so try again while the shard is ready.
func (s *shard) take(limit, now int64) (call, bool) {
	s.mu.Lock()
	return s.takeAndUnlock(limit, now, true)
}

// longBacklog is the length of a due list from which takeFromEitherEnd alternates.
const longBacklog = 256

// takeFromEitherEnd is take for any deadline. If the due list is long, every second call starts its
// last timer. A timer that comes due behind a large burst then starts at once, while the burst
// still gets at least half of the calls.
func (s *shard) takeFromEitherEnd(now int64) (call, bool) {
	s.mu.Lock()
	if s.store != nil && s.store.DueCount() >= longBacklog {
		s.tookLast = !s.tookLast
		if s.tookLast {
			s.store.MoveLastDueToFront()
		}
	}
	return s.takeAndUnlock(anyDeadline, now, true)
}

// finish ends a call. From here on the timer's owner may reuse its memory.
func (s *shard) finish(t *Timer, slot int32) {
	s.mu.Lock()
	s.finishLocked(t, slot)
	s.mu.Unlock()
}

// finishAndTake does both under one hold of the lock, for a timer that was due by now. If the lock
// is contended it only finishes, so that the worker goes to another shard or leaves the pool.
func (s *shard) finishAndTake(t *Timer, slot int32, now int64) (call, bool) {
	if !s.mu.TryLock() {
		s.finish(t, slot)
		return call{}, false
	}
	s.finishLocked(t, slot)
	return s.takeAndUnlock(now, now, false)
}

// anyDeadline is the limit that every due timer meets.
const anyDeadline = deadline.Never - 1

// takeAndUnlock is take for a caller that has locked the shard. Unless publish is set, it may leave
// firstDue too early, which saves an atomic store for each callback of a worker's turn. Workers use
// that time only to rank the shards, and the next take corrects it.
func (s *shard) takeAndUnlock(limit, now int64, publish bool) (c call, ok bool) {
	if s.firstDue.Load() == deadline.Never {
		s.mu.Unlock()
		return call{}, false
	}
	e := s.store.FirstDue()
	t := timerOf(e)
	switch when := e.When(); {
	case when > limit:
	case e.Flags&running != 0:
		s.store.PopDue()
		e.Flags |= deferred
		s.deferred++
	case e.Lazy && s.store.ReinsertIfPostponed(e, max(now, when)):
		s.publishDue()
		s.unlockAndWake(t)
		return call{}, false
	default:
		s.store.PopDue()
		e.Flags |= running
		s.pending--
		s.lateness.Record(time.Duration(max(now-when, 0)))
		c, ok = call{timer: t, fire: s.engine.kindOf(t).fire, now: now, place: place{slot: s.running.add(t, now)}}, true
	}
	if publish || !ok || s.store.DueCount() == 0 {
		s.publishDue()
	}
	s.mu.Unlock()
	return c, ok
}

func (s *shard) finishLocked(t *Timer, slot int32) {
	e := &t.entry
	s.running.remove(slot)
	var waiters []*stopWaiter
	switch {
	case e.Flags&awaited != 0:
		waiters = s.waiters[t]
		delete(s.waiters, t)
		waiters[0].stopped = s.stopLocked(t)
	case s.isDeferred(t):
		// The worker that calls finish searches for work next, so none needs waking.
		s.deferred--
		s.store.ReturnDue(e)
		s.publishDue()
	}
	e.Flags &^= stateMask
	for _, w := range waiters {
		close(w.done)
	}
	if s.holdsRunning {
		s.engine.Release()
	}
}

// stopOrAddWaiter stops t if it is not running. Otherwise it returns a waiter, and finish stops t
// when the callback returns. Stopping t both now and then could cancel two armings, and StopWait
// can report only one.
func (s *shard) stopOrAddWaiter(t *Timer) (stopped bool, w *stopWaiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.entry.Flags&running == 0 {
		return s.stopLocked(t), nil
	}
	if s.waiters == nil {
		s.waiters = make(map[*Timer][]*stopWaiter)
	}
	w = &stopWaiter{done: make(chan struct{})}
	s.waiters[t] = append(s.waiters[t], w)
	t.entry.Flags |= awaited
	return false, w
}

// removeWaiter gives up a wait and stops t. It reports false if finish has served w first.
func (s *shard) removeWaiter(t *Timer, w *stopWaiter) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.waiters[t], w)
	if i < 0 {
		return false
	}
	s.waiters[t] = slices.Delete(s.waiters[t], i, i+1)
	if len(s.waiters[t]) == 0 {
		delete(s.waiters, t)
		t.entry.Flags &^= awaited
	}
	w.stopped = s.stopLocked(t)
	return true
}

func (s *shard) mustBeAtRest(t *Timer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isPending(t) || t.entry.Flags&running != 0 {
		panic("loop: Init on a timer that is pending or running; call StopWait first")
	}
}

// close disarms every timer for good. With hold, Engine.Wait will wait for those still running.
func (s *shard) close(hold bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store != nil {
		s.store.Discard(func(e *deadline.Entry) {
			if discard := s.engine.kindOf(timerOf(e)).discard; discard != nil {
				discard(timerOf(e))
			}
		})
	}
	s.store, s.closed, s.pending, s.deferred = nil, true, 0, 0
	s.firstDue.Store(deadline.Never)
	s.queue.ready.And(^(1 << s.number))
	s.holdsRunning = hold
	if hold {
		s.engine.unfinished.Add(int64(s.running.len()))
	}
}
