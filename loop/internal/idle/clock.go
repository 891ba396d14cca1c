package idle

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Period returns the time between ticks for the shortest armed timeout. It keeps a timeout at most
// a sixteenth late: a touch counts from the next tick, and its deadline is rounded up to a tick so
// as to need no wake-up of its own.
//
// It is a shade over a thirty-second. A tick is always a little late, and if 32 periods were
// exactly the timeout, that would round every deadline up by a whole period. A timeout too long to
// fit in 32 periods is long enough for two to be a sixteenth of it.
func Period(shortest time.Duration) time.Duration {
	period := classOf(shortest).longest() / 32
	return max(period+period/256, 1)
}

// epoch is the time between two ticks. A touch counts from the end of its epoch as measured,
// not as planned, so a stalled reactor makes timeouts late and never early.
type epoch struct {
	start  int64
	end    yieldsync.Int64
	stalls StallMark // at its end; written before end
}

func newEpoch(start int64) *epoch {
	e := &epoch{start: start}
	e.end.Store(deadline.Never)
	return e
}

// Clock is what Touch reads in place of the time. It ticks while any Timeout is armed, at a rate
// set by the shortest.
//
// Arming counts a timeout in its shard's census, and takes mu only if it is the new shortest.
// Disarming only uncounts it: the next tick finds out whether to slow down or stop.
type Clock struct {
	tick     engine.Timer // must stay first
	engine   *engine.Engine
	queues   [3]*engine.Queue
	censuses []yieldsync.Pointer[census] // for each shard of those queues, made on first use

	_        [64]byte // every Touch reads epoch, so nothing busy may share its cache line
	epoch    yieldsync.Pointer[epoch]
	shortest yieldsync.Int32 // current, or noClass while onTick searches; written under mu
	period   yieldsync.Int64 // 0 while the clock is stopped; written under mu
	recent   atomic.Int64    // a past time; while the clock ticks, about a period ago at most
	_        [64]byte

	due     atomic.Int64 // when the next tick should come, or 0
	stalled atomic.Int64 // the total length of the stalls that have ended

	mu      yieldsync.Mutex // may be taken under a Timeout's lock, and not the other way round
	current class           // the class that period is for
	entered class           // the shortest given to tickFor that the last search may have missed
}

// NewClock returns the idle clock of an engine that has not started.
func NewClock(e *engine.Engine) *Clock {
	c := &Clock{engine: e, queues: [...]*engine.Queue{e.System, e.Worker, e.Inline}}
	c.censuses = make([]yieldsync.Pointer[census], len(c.queues)*e.Shards())
	c.epoch.Store(newEpoch(0))
	c.shortest.Store(int32(noClass))
	c.current, c.entered = noClass, noClass
	engine.NewKind(e, engine.Behavior[Clock]{Fire: (*Clock).onTick}).Bind(c, e.Internal)
	e.AlignLazySorting(c.tickBefore)
	return c
}

// Ticking reports whether a tick is to come.
func (c *Clock) Ticking() bool { return c.period.Load() != 0 }

// censusOf returns the census of a shard of the System, Inline or Worker queue.
func (c *Clock) censusOf(q *engine.Queue, shard engine.Shard) *census {
	slot := &c.censuses[slices.Index(c.queues[:], q)*c.engine.Shards()+shard.Number()]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, &census{shard: shard})
	}
	return slot.Load()
}

// tickFor makes the clock tick at least often enough for a class that has been counted.
func (c *Clock) tickFor(entered class) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entered = min(c.entered, entered)
	if entered < c.current {
		c.follow(entered)
	}
}

// follow sets the period for a class, and arms the tick. It never puts off a pending tick, which
// touches already made are counting on.
func (c *Clock) follow(shortest class) {
	c.current = shortest
	if shortest == noClass {
		c.period.Store(0)
		return
	}
	period := Period(shortest.longest())
	c.period.Store(int64(period))
	now := c.engine.Now()
	c.recent.Store(now)
	c.shortest.Store(int32(shortest))
	next := c.tickAfter(now + 1)
	if when, pending := c.tick.Deadline(); !pending || next < when {
		c.due.Store(next)
		c.tick.Arm(next, now)
	}
}

// tickAfter rounds a time up to a tick.
func (c *Clock) tickAfter(when int64) int64 {
	period := max(c.period.Load(), 1)
	if past := when % period; past != 0 {
		return gotime.After(when, period-past)
	}
	return when
}

func (c *Clock) tickBefore(when int64) int64 { return when - when%max(c.period.Load(), 1) }

func (c *Clock) onTick() {
	ended := c.epoch.Swap(newEpoch(c.engine.Now()))
	ended.stalls = c.recordStall(c.engine.Now())
	ended.end.Store(c.engine.Now()) // read after the swap, so no touch of that epoch is later

	shortest := class(c.shortest.Load())
	if shortest == noClass || c.shortestIn(shortest, shortest+1) != shortest {
		// Arming counts and then reads shortest, and this writes shortest and then reads the
		// counts. So a timeout that the search misses calls tickFor.
		c.mu.Lock()
		c.entered = noClass
		c.shortest.Store(int32(noClass))
		c.mu.Unlock()
		shortest = c.shortestIn(0, noClass)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.follow(min(shortest, c.entered))
	c.entered = noClass
}

// shortestIn returns the first class from from on that any shard has in use, or else limit.
func (c *Clock) shortestIn(from, limit class) class {
	for i := 0; i < len(c.censuses) && from < limit; i++ {
		if census := c.censuses[i].Load(); census != nil {
			limit = census.shortest(from, limit)
		}
	}
	return limit
}
