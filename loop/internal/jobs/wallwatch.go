package jobs

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
)

const (
	// wallPollInterval is how often the wall clock is read where the kernel cannot report a step.
	wallPollInterval = time.Second
	// wallCheckInterval is how often it is read where the kernel has agreed to report one. Some
	// versions of gVisor agree, and then never do.
	wallCheckInterval = 30 * time.Second
	// shortestPoll is more than the wall clock's own tick on any system.
	shortestPoll = 20 * time.Millisecond
)

// wallWatch notifies the wall clock's queues when that clock may have been set. It is on while any
// job follows the clock, so its lock is taken only for the first such job, the last, and a step.
type wallWatch struct {
	poll    engine.Timer
	engine  *engine.Engine
	due     *dueShards
	canStep bool          // not in a synctest bubble, where polling would only make a long test slow
	shards  atomic.Uint64 // those with a job that follows the wall clock

	mu     sync.Mutex
	warned bool // of a kernel that refuses the watch
}

func (w *wallWatch) init(e *engine.Engine, due *dueShards, pollInBubble bool) {
	w.engine, w.due, w.canStep = e, due, !e.Fake() || pollInBubble
	engine.NewKind(e, engine.Behavior[wallWatch]{Fire: (*wallWatch).renew}).Bind(w, e.Internal)
	e.OnWallEvent(w.event)
}

// event makes the jobs that follow the wall clock notice a step. It does not block.
func (w *wallWatch) event() {
	if w.canStep {
		w.renew()
	} else {
		w.due.notify(w.shards.Load())
	}
}

func (w *wallWatch) setNeeded(shard shardSet, needed bool) {
	var changed bool
	if needed {
		changed = w.shards.Or(shard) == 0
	} else {
		changed = w.shards.And(^shard) == shard
	}
	if changed {
		w.renew()
	}
}

// renew turns the watch on or off. It notifies the queues last, so that they read the clock after
// the watch began, and no step falls between the two.
func (w *wallWatch) renew() {
	if !w.canStep {
		return
	}
	e := w.engine
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shards.Load() == 0 {
		_ = e.WatchWall(time.Time{}) // a watch that stays on only costs a wake-up at the next step
		w.poll.Stop()
		return
	}
	interval := wallCheckInterval
	// Only steps matter, so the time to watch for is far off.
	if err := e.WatchWall(e.WallNow().AddDate(1, 0, 0)); err != nil {
		interval = wallPollInterval
		if !errors.Is(err, errors.ErrUnsupported) && !w.warned {
			w.warned = true
			// This may be the reactor, which must not wait for the user's logger.
			go e.Logger().Warn("tickloop: watching the wall clock failed, reading it once a second", "error", err)
		}
	}
	// At a round time, the poll shares a wake-up with the jobs that are due then.
	now := e.WallNow()
	w.poll.Reset(max(now.Truncate(interval).Add(interval).Sub(now), shortestPoll))
	w.due.notify(w.shards.Load())
}
