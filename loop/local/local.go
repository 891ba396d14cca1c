// Package local has timers that one goroutine owns, for event loops that must handle a timeout on
// the goroutine that holds the state: an epoll server, a packet pacer, a game tick.
//
// There is no lock, callback or goroutine. The owner waits in [Queue.Wait], on [Queue.C] or
// [Queue.Fd], or until [Queue.Next]. Then it ranges over [Queue.Due].
package local

import (
	"iter"
	"math/bits"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/minheap"
	"github.com/tickloop/tickloop/wheel"
)

// Timer is one deadline in a [Queue]. Embed it in the thing that times out, and point Value back at
// that. The zero Timer is unarmed. While it is pending it must not be copied or overwritten.
type Timer[T any] struct {
	_ noCopy
	// Value is the user's own. The queue never reads or changes it.
	Value T

	queue    *Queue[T] // nil unless pending
	deadline uint64
	// A pending timer is either in the wheel, filed at or before its deadline, or in a heap.
	entry wheel.Entry[*Timer[T]]
	index int // its place in the heap
}

// noCopy makes go vet report copies.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// Queue holds timers until they are due. Make one with [New]. It is not safe for concurrent use.
type Queue[T any] struct {
	timeline timeline
	count    int
	// horizon is the latest time given to Due. The wheel takes the deadlines that are after it and
	// within the range of ticks. The heap takes the others.
	horizon uint64
	heap    minheap.Heap[heapItem[T]]
	// Timers that are armed for the heap while Due is iterating wait in deferred, so that the
	// iteration ends.
	deferred   minheap.Heap[heapItem[T]]
	iterations int

	slack     time.Duration
	waitTimer *punctualTimer // made when Wait first parks
	alarm     alarm
	closed    bool
	wheel     wheel.Wheel[*Timer[T]]
}

// New returns an empty queue. It holds no descriptor until Fd is called.
func New[T any]() *Queue[T] { return &Queue[T]{timeline: newTimeline()} }

// Len returns the number of pending timers. A timer is pending until Due yields it.
func (q *Queue[T]) Len() int { return q.count }

// Reset arms t for d from now, and reports whether it was pending. Zero or less is due at once.
// It reads the clock; to move many timers on one reading, use ResetFrom.
func (q *Queue[T]) Reset(t *Timer[T], d time.Duration) bool {
	return q.ResetAt(t, q.timeline.now().Add(max(d, 0)))
}

// ResetFrom is ResetAt(t, now.Add(d)), at half the cost when calls in a row have the same now.
func (q *Queue[T]) ResetFrom(t *Timer[T], now time.Time, d time.Duration) bool {
	if now != q.timeline.recent.when { // not Equal: only an identical value has the same tick
		if !gotime.HasMonotonic(now) {
			return q.ResetAt(t, now.Add(d))
		}
		q.timeline.convert(now)
	}
	from := q.timeline.recent.tick
	if deadline := from + uint64(d); d > 0 && deadline > from && q.fitsWheel(deadline) {
		return q.extend(t, deadline) || q.insert(t, instant{tick: deadline}, true)
	}
	return q.ResetAt(t, now.Add(d))
}

// ResetAt arms t for when, and reports whether it was pending. The zero time disarms, as on a
// net.Conn. It reads no clock if when has a monotonic reading, as [time.Now] and sums with it do.
// It panics if t is pending in another queue.
func (q *Queue[T]) ResetAt(t *Timer[T], when time.Time) bool {
	deadline := q.timeline.recent.tick
	if when != q.timeline.recent.when {
		if when.IsZero() {
			return q.Stop(t)
		}
		deadline = q.timeline.convert(when)
	}
	forWheel := q.fitsWheel(deadline)
	if forWheel && q.extend(t, deadline) {
		return true
	}
	return q.insert(t, instant{deadline, when}, forWheel)
}

func (q *Queue[T]) fitsWheel(deadline uint64) bool {
	return deadline > q.horizon && deadline != lastTick
}

// extend moves a timer by only writing its deadline, and reports whether it could. That works if
// the timer is in the wheel at or before the new deadline. Due files it again when it gets there.
func (q *Queue[T]) extend(t *Timer[T], deadline uint64) bool {
	if t.queue != q || t.entry.Value != t || !t.entry.Scheduled() || deadline < t.entry.Deadline() {
		return false
	}
	t.deadline = deadline
	return true
}

// insert files t anew, and reports whether it was pending.
func (q *Queue[T]) insert(t *Timer[T], deadline instant, forWheel bool) bool {
	pending := q.Stop(t)
	if q.closed {
		return false
	}
	t.queue, t.deadline, t.entry.Value = q, deadline.tick, t
	q.count++
	switch {
	case forWheel:
		q.wheel.Schedule(&t.entry, deadline.tick)
	case q.iterations > 0:
		q.deferred.Push(heapItem[T]{deadline, t})
	default:
		q.heap.Push(heapItem[T]{deadline, t})
	}
	if q.withSlack(deadline.tick) < q.alarm.at && q.iterations == 0 {
		q.setAlarm()
	}
	return pending
}

// Stop disarms t, and reports whether it was pending. It panics if t is pending in another queue.
func (q *Queue[T]) Stop(t *Timer[T]) bool {
	switch {
	case t.queue == nil:
		return false
	case t.queue != q:
		panic("local: the timer is pending in another Queue; stop it there first")
	case t.entry.Value != t:
		panic("local: the timer was copied while it was pending; keep it in one place, and pass a pointer")
	case t.entry.Scheduled():
		q.wheel.Cancel(&t.entry)
	case t.index < len(q.heap) && q.heap[t.index].timer == t:
		q.heap.Remove(t.index)
	default:
		q.deferred.Remove(t.index)
	}
	t.queue = nil
	q.count--
	return true
}

// Due disarms and yields each timer whose deadline is now or earlier, in deadline order.
//
// The loop's body may stop and arm any timer. One that it stops or moves is not yielded, and one
// that it arms for now or earlier waits for the next Due, so the loop ends. Breaking out leaves the
// rest pending, and C and Fd signal for them again.
func (q *Queue[T]) Due(now time.Time) iter.Seq[*Timer[T]] {
	return func(yield func(*Timer[T]) bool) {
		limit := q.beginDue(now)
		defer q.endDue()
		for t := q.firstDue(limit); t != nil; t = q.firstDue(limit) {
			if !yield(t) {
				return
			}
		}
	}
}

func (q *Queue[T]) beginDue(now time.Time) instant {
	limit := instant{q.timeline.convert(now), now}
	q.horizon = max(q.horizon, limit.tick)
	q.iterations++
	return limit
}

func (q *Queue[T]) endDue() {
	q.iterations--
	if q.iterations > 0 {
		return
	}
	for _, item := range q.deferred {
		q.heap.Push(item)
	}
	clear(q.deferred)
	q.deferred = q.deferred[:0]
	q.renewAlarm()
}

// firstDue disarms and returns the earliest timer, unless that is after limit.
func (q *Queue[T]) firstDue(limit instant) *Timer[T] {
	var overdue *Timer[T]
	until := limit.tick
	if len(q.heap) > 0 && !limit.before(q.heap[0].instant) {
		overdue, until = q.heap[0].timer, q.heap[0].tick
	}
	// The wheel goes a tick at a time, so that a timer which was moved later finds its place in the order.
	for next, ok := q.wheel.Next(); ok && next <= until; next, ok = q.wheel.Next() {
		q.wheel.Advance(next)
		e := q.wheel.Pop()
		if e == nil {
			continue
		}
		t := e.Value
		if t.deadline == next {
			t.queue = nil
			q.count--
			return t
		}
		q.wheel.Schedule(e, refileAt(next, t.deadline))
	}
	if overdue != nil {
		q.Stop(overdue)
	}
	return overdue
}

// refileAt returns where in the wheel to put a timer that has been moved later. Such a timer will
// likely be moved again. So a far deadline is rounded down, by up to an eighth of its distance, and
// timers that keep moving share the wake-up at which they are looked at again.
func refileAt(now, deadline uint64) uint64 {
	const near, gridBits = uint64(100 * time.Millisecond), 4
	if deadline-now < near {
		return deadline
	}
	step := uint64(1) << (bits.Len64(deadline-now) - gridBits)
	return deadline &^ (step - 1)
}

// Next returns when to call Due next, or false if no timer is pending. The time is never after the
// earliest deadline plus the slack. It may be earlier, once timers have been stopped or moved later.
// Due then yields nothing, and the next answer is later.
func (q *Queue[T]) Next() (time.Time, bool) {
	first, ok := q.next()
	if !ok {
		return time.Time{}, false
	}
	return q.timeline.timeOf(first).Add(q.slack), true
}

func (q *Queue[T]) next() (first instant, ok bool) {
	first.tick, ok = q.wheel.Next()
	for _, h := range [...][]heapItem[T]{q.heap, q.deferred} {
		if len(h) > 0 && (!ok || h[0].before(first)) {
			first, ok = h[0].instant, true
		}
	}
	return first, ok
}

// Close disarms every timer and releases the descriptor. Afterwards timers stay unarmed, C is
// never ready, and Wait fails. Closing again returns nil.
func (q *Queue[T]) Close() error {
	if q.closed {
		return nil
	}
	q.closed = true
	q.wheel.Advance(lastTick)
	for e := q.wheel.Pop(); e != nil; e = q.wheel.Pop() {
		e.Value.queue = nil
	}
	for _, item := range append(q.heap, q.deferred...) {
		item.timer.queue = nil
	}
	q.heap, q.deferred, q.count = nil, nil, 0
	return q.alarm.close()
}
