package expiry

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// A dispatcher takes due entries out of the shards, and calls expired for them.
//
// Each firing of its timer sweeps one batch and delivers it, so a mass expiry takes one processor
// and leaves the rest to the program. Before it calls expired, a firing arms another timer in its
// own place. If the call blocks or panics, that one finds the rest of the batch and does likewise,
// so each blocked call holds one worker and nothing else.
//
// The invariant: the timer is armed for at most a slack after the earliest deadline, and for at
// most a slack from now while the batch has entries left.
type dispatcher[K comparable, V any] struct {
	m        *Map[K, V]
	expired  func(K, V)
	loopDone <-chan struct{}
	exact    bool      // time is fake, so there is no slack
	spares   sync.Pool // of unarmed *loop.Timer

	// Calls on the map read these two without the lock.
	wakeAt atomic.Int64 // what the timer is armed for
	slack  slackTracker

	mu        sync.Mutex
	timer     *loop.Timer
	batch     []entry[K, V] // batch[delivered:] wait for expired; empty once none does
	delivered int
	displaced []entry[K, V] // overdue entries that Set replaced, for the next batch
	nextShard int
	closed    bool
}

// batchWork bounds how long a firing holds locks. Each chunk swept and each entry taken counts one.
const batchWork = 1024

func (d *dispatcher[K, V]) init(m *Map[K, V], l *loop.Loop, expired func(K, V)) {
	d.m, d.expired, d.loopDone = m, expired, l.Done()
	d.exact = gotime.Bubble() != ""
	d.spares.New = func() any {
		t := new(loop.Timer)
		t.Init(l, d)
		return t
	}
	d.timer = d.spares.Get().(*loop.Timer)
	d.wakeAt.Store(never)
}

// expect makes sure of a wake-up for a deadline that was set at now, and that its shard has
// published.
//
// The caller writes the shard's earliest and then reads wakeAt; a firing clears wakeAt and then
// reads every shard's earliest. So one of the two sees the other.
func (d *dispatcher[K, V]) expect(now, deadline int64) {
	if deadline >= d.wakeAt.Load() && d.slack.covers(now, deadline) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.slack.cover(now, deadline)
	d.wakeBy(deadline)
}

// displace takes an overdue entry that Set found in its way.
func (d *dispatcher[K, V]) displace(e entry[K, V]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.expired != nil && !d.closed {
		d.displaced = append(d.displaced, e)
		d.wakeBy(e.deadline)
	}
}

func (d *dispatcher[K, V]) wakeBy(when int64) {
	if when < d.wakeAt.Load() && !d.closed {
		d.wakeAt.Store(when)
		d.timer.Reset(time.Duration(when - d.m.now()))
	}
}

// OnTimer is one firing. It is the only one of t, which stays out of the spares until it ends.
func (d *dispatcher[K, V]) OnTimer(t *loop.Timer) {
	d.mu.Lock()
	if d.closed {
		d.mu.Unlock()
		return
	}
	now := d.m.now()
	stalled := len(d.batch) > 0 // the firing that swept it is blocked, slow or has panicked
	if !stalled {
		d.sweep(now)
	}

	t.Stop() // a call may have armed it since this firing began
	d.timer = d.spares.Get().(*loop.Timer)
	d.wakeAt.Store(never)
	slack, earliest := d.slackAt(now), d.earliest()
	switch more := earliest <= now || len(d.batch)-d.delivered > 1; {
	case !more:
		d.wakeBy(max(earliest, now+slack))
	case stalled:
		d.wakeBy(now)
	default:
		d.wakeBy(d.m.now() + slack)
	}

	for len(d.batch) > 0 && !d.loopClosed() {
		e := d.take()
		d.mu.Unlock()
		d.expired(e.key, e.value)
		d.mu.Lock()
	}
	if earliest <= now {
		d.wakeBy(now) // there was more than one batch
	}
	d.mu.Unlock()
	d.spares.Put(t)
}

func (d *dispatcher[K, V]) loopClosed() bool {
	select {
	case <-d.loopDone:
		return true
	default:
		return false
	}
}

func (d *dispatcher[K, V]) slackAt(now int64) int64 {
	if d.exact {
		return 0
	}
	return d.slack.at(now)
}

// earliest returns a lower bound on the deadlines that are not in the batch.
func (d *dispatcher[K, V]) earliest() int64 {
	if len(d.displaced) > 0 {
		return 0
	}
	earliest := int64(never)
	for i := range d.m.shards {
		earliest = min(earliest, d.m.shards[i].earliest.Load())
	}
	return earliest
}

// sweep fills the empty batch with entries that are due at now.
func (d *dispatcher[K, V]) sweep(now int64) {
	if len(d.displaced) > 0 {
		d.batch, d.displaced = d.displaced, d.batch
	}
	limit := len(d.batch) + batchWork
	for left := len(d.m.shards); left > 0 && len(d.batch) < limit; left-- {
		s := &d.m.shards[d.nextShard]
		d.nextShard = (d.nextShard + 1) % len(d.m.shards)
		if s.earliest.Load() > now {
			continue
		}
		s.mu.Lock()
		for ; s.table.earliest() <= now && len(d.batch) < limit; limit-- {
			d.batch = s.table.sweep(now, d.batch)
		}
		s.publish()
		s.mu.Unlock()
	}
	if d.expired == nil {
		clear(d.batch)
		d.batch = d.batch[:0]
	}
}

func (d *dispatcher[K, V]) take() entry[K, V] {
	e := d.batch[d.delivered]
	d.batch[d.delivered] = entry[K, V]{}
	if d.delivered++; d.delivered == len(d.batch) {
		d.batch, d.delivered = d.batch[:0], 0
		if cap(d.batch) > 4*batchWork {
			d.batch = nil
		}
	}
	return e
}

func (d *dispatcher[K, V]) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed, d.batch, d.delivered, d.displaced = true, nil, 0, nil
	d.timer.Stop()
}
