package expiry

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/slack"
)

// A dispatcher takes due entries out of the shards, and calls expired for them.
//
// Each firing of its timer fills one batch and delivers it, and the next firing follows. So expiry
// takes one processor, and leaves the rest to the program. Only if it falls behind do firings run
// side by side, up to one for each processor.
//
// Before it calls expired, a firing arms a new timer. If the call blocks or panics, the new timer's
// firing finds the rest of the batch and does the same. So each blocked call holds one worker and
// nothing else.
//
// The invariant: unless a firing is filling a batch, the timer is armed for no later than the
// earliest deadline plus the slack, and no later than the helpAt of any batch in which entries wait.
type dispatcher[K comparable, V any] struct {
	m       *Map[K, V]
	loop    *loop.Loop
	expired func(K, V)

	// These two are written under mu, and read without it.
	wakeAt atomic.Int64 // what the timer is armed for
	slack  slackTracker

	shardTurn atomic.Uint32 // chooses the next shard to sweep

	mu        sync.Mutex
	running   int32           // firings and assistants; the loop's Shutdown waits for each of them
	timer     *loop.Timer     // nil until it is needed
	batches   []*batch[K, V]  // those that are being filled, or in which entries may wait
	spare     *batch[K, V]    // a list of empty batches
	shutdown  *shutdown       // nil until a firing notices the loop's Shutdown
	leftovers [][]entry[K, V] // what a closed map still holds for Drain, with holes
}

// maxLag is how overdue a key may be before more processors join in.
const maxLag = int64(2 * slack.MaxProportional)

func (d *dispatcher[K, V]) init(m *Map[K, V], l *loop.Loop, expired func(K, V)) {
	if expired == nil {
		expired = func(K, V) {}
	}
	d.m, d.loop, d.expired = m, l, expired
	d.wakeAt.Store(gotime.Never)
}

// expect makes sure that the timer fires for a deadline that was set at now. The caller must first
// call publish for the deadline's shard.
//
// The caller writes the shard's earliest and then reads wakeAt. Whoever postpones the timer first
// sets wakeAt to never, and then reads every shard's earliest. So one of the two sees the other.
func (d *dispatcher[K, V]) expect(now, deadline int64) {
	if deadline >= d.wakeAt.Load() && d.slack.covers(now, deadline) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.slack.cover(now, deadline)
	d.wakeBy(deadline)
	if d.m.counts.keys.Load() == 0 { // another call has removed the key meanwhile
		d.stopIfIdle()
	}
}

// wakeBy arms the timer for when, unless it is armed for earlier or the map is closed.
func (d *dispatcher[K, V]) wakeBy(when int64) {
	if when >= d.wakeAt.Load() || d.m.layout.Load() == nil {
		return
	}
	if d.timer == nil {
		d.timer = new(loop.Timer)
		d.timer.Init(d.loop, d)
	}
	d.wakeAt.Store(when)
	d.timer.Reset(time.Duration(when - d.m.engine.Now()))
}

// stopIfIdle stops the timer if nothing is left to expire. A pending timer would keep the map from
// being collected.
func (d *dispatcher[K, V]) stopIfIdle() {
	if d.timer == nil || d.waitingBatch(gotime.Never) != nil {
		return
	}
	wakeAt := d.wakeAt.Swap(gotime.Never) // see expect
	if d.earliest() == gotime.Never {
		d.timer.Stop()
	} else {
		d.wakeAt.Store(wakeAt)
	}
}

// earliest returns a lower bound on the deadlines that are not in a batch.
func (d *dispatcher[K, V]) earliest() int64 {
	if l := d.m.layout.Load(); l != nil {
		return l.earliest()
	}
	return gotime.Never
}

// slackAt returns how long a wake-up may be put off. In fake time there is no need to.
func (d *dispatcher[K, V]) slackAt(now int64) int64 {
	if d.m.engine.Fake() {
		return 0
	}
	return d.slack.at(now)
}

// OnTimer is the timer's callback.
func (d *dispatcher[K, V]) OnTimer(t *loop.Timer) { d.run(func() { d.fire(t) }) }

// fire is one firing of t. It releases mu while it fills a batch or calls expired.
func (d *dispatcher[K, V]) fire(t *loop.Timer) {
	// A timer cannot fire while its callback runs, so the next firing needs a new one. Stop this one,
	// because a call on the map may have armed it again since the firing began.
	t.Stop()
	d.timer = nil
	d.wakeAt.Store(gotime.Never) // see expect

	now := d.m.engine.Now()
	b := d.waitingBatch(now)
	stalled := b != nil // the firing that filled it is blocked, slow or has panicked
	if !stalled {
		if d.earliest() < now-maxLag && len(d.batches)+1 < runtime.GOMAXPROCS(0) {
			d.wakeBy(now)
		}
		b = d.newBatch(now)
	}
	d.deliver(b, now, stalled)
	d.finishForShutdown()
	if d.earliest() <= now {
		d.wakeBy(now) // more than one batch was due
	} else {
		d.stopIfIdle()
	}
}

// deliver arms the timer for the next firing, and calls expired for the entries of b. It releases mu
// during the calls. Once the loop is ending, it returns after each one.
func (d *dispatcher[K, V]) deliver(b *batch[K, V], now int64, stalled bool) {
	b.users++
	defer d.release(b)
	e, ok := b.take()
	if d.armNextFiring(now, stalled) {
		stopWatching := d.watchForShutdown()
		defer stopWatching()
	}
	d.mu.Unlock()
	defer d.mu.Lock()
	for ok {
		d.expired(e.key, e.value)
		if d.loopIsEnding() {
			return
		}
		e, ok = b.take()
	}
}

// armNextFiring restores the dispatcher's invariant. It reports whether more entries are due already.
// If an earlier firing has stalled, this one may stall too, so the next does not wait for it.
func (d *dispatcher[K, V]) armNextFiring(now int64, stalled bool) (moreIsDue bool) {
	next := d.earliest()
	switch {
	case next > now:
		next = max(next, now+d.slackAt(now))
	case stalled:
		next, moreIsDue = now, true
	default:
		// This firing will start the next when it ends. The timer is in case it blocks.
		next, moreIsDue = d.m.engine.Now()+d.slackAt(now), true
	}
	for _, b := range d.batches {
		if b.waiting() {
			next, moreIsDue = min(next, b.helpAt), true
		}
	}
	d.wakeBy(next)
	return moreIsDue
}

// waitingBatch returns a batch in which entries wait, and whose helpAt has come by now, or nil.
func (d *dispatcher[K, V]) waitingBatch(now int64) *batch[K, V] {
	d.batches = slices.DeleteFunc(d.batches, (*batch[K, V]).spent)
	for _, b := range d.batches {
		if b.waiting() && b.helpAt <= now {
			return b
		}
	}
	return nil
}

// newBatch returns a batch of entries that are due at now. It releases mu while it fills the batch.
func (d *dispatcher[K, V]) newBatch(now int64) *batch[K, V] {
	b := d.spare
	if b == nil {
		b = new(batch[K, V])
	}
	d.spare = b.nextSpare
	*b = batch[K, V]{entries: b.entries[:0]}
	d.batches = append(d.batches, b)

	d.mu.Unlock()
	b.fill(d.m, now)
	d.mu.Lock()

	d.m.fitLayout()
	b.filled, b.helpAt = true, d.m.engine.Now()+d.slackAt(now)
	return b
}

// release ends one use of b. It keeps a spent batch as a spare, if that is small beside the map.
func (d *dispatcher[K, V]) release(b *batch[K, V]) {
	b.users--
	d.batches = slices.DeleteFunc(d.batches, (*batch[K, V]).spent)
	l := d.m.layout.Load()
	if b.users > 0 || b.waiting() || l == nil || len(l.shards) == 1 {
		return
	}
	spareRoom := cap(b.entries)
	for spare := d.spare; spare != nil; spare = spare.nextSpare {
		spareRoom += cap(spare.entries)
	}
	if cap(b.entries) > 0 && int64(spareRoom) <= min(d.m.counts.keys.Load(), 16*batchWork) {
		b.nextSpare, d.spare = d.spare, b
	}
}
