package engine

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/poller"
	"github.com/tickloop/tickloop/loop/internal/pool"
)

// The reactor is a role that one goroutine holds at a time. A wake-up reaches the goroutine that
// waits on the timerfd and a new one from the Go timer, and the first of them takes the role. It
// expires timers, runs the callbacks that need no worker, and sets the next wake-up. Then it gives
// up the role and runs the other callbacks as a worker. So a wake-up needs only one goroutine, and
// a callback that blocks holds up no later wake-up.

const (
	// With a backlog, the reactor yields after a time slice, so that the goroutines that it has
	// woken can run. It resumes after them, or after longestYield if that comes first.
	longestYield = int64(250 * time.Microsecond)
	// If expiring timers takes longer than longestAlone, the reactor starts a worker to run them
	// meanwhile. Usually it is done sooner, and runs them itself.
	longestAlone = int64(150 * time.Microsecond)

	// Timers are dense if a wake-up was shared by several, and the next is at most denseGap away.
	denseGap = int64(1250 * time.Microsecond)

	// Starting a goroutine wakes a second thread, which doubles the cost of a wake-up. So where
	// timers are dense, the first worker runs callbacks for up to soloTime without starting
	// another. If one blocks, the next wake-up starts those that are left, and no worker runs
	// solo for soloBackoff.
	soloTime    = 200 * time.Microsecond
	soloBackoff = int64(time.Second)

	// A callback may leave its goroutine locked to a thread, so a goroutine that has run callbacks
	// ends after that wake-up. Where timers are dense, replacing it each time would also double
	// the cost, so there one goroutine serves the wake-ups of up to longestBurst.
	longestBurst = int64(30 * time.Millisecond)
)

// reactorState belongs to the goroutine that is the reactor.
type reactorState struct {
	yielded      bool // the role was given up with a backlog left
	ranInline    bool // an inline callback has run in this wake-up
	wasSolo      bool // the last wake-up's worker was to run solo
	noSoloUntil  int64
	wakeups      atomic.Uint64 // may be read by any goroutine
	serve        func()        // Engine.serve, bound once so that a go statement allocates nothing
	resume       func()        // serveFrom(true), likewise
	waitFailures Throttle
	onFailure    func()
}

// OnFailure sets what closes the engine and its clients if waiting on the descriptors fails.
func (e *Engine) OnFailure(closeAll func()) { e.reactor.onFailure = closeAll }

// serve is the body of every goroutine that the poller starts.
func (e *Engine) serve() {
	growStack(false)
	e.serveFrom(false)
}

// growStack grows a new goroutine's stack to the size that a pass needs. That is quick now, while
// there are few frames to move. In the middle of a pass it would take several microseconds.
//
//go:noinline
func growStack(use bool) {
	if use { // never true: only the size of the frame matters
		var room [3 << 10]byte
		runtime.KeepAlive(&room)
	}
}

// serveFrom handles wake-ups until the poller no longer needs this goroutine, or its burst of
// callbacks is over. With resuming, it first continues a backlog without waiting for a wake-up.
func (e *Engine) serveFrom(resuming bool) {
	burstEnd := int64(deadline.Never)
	for ; ; resuming = false {
		// Callbacks get no labels from the caller of New, or from a callback that ran here before.
		pprof.SetGoroutineLabels(context.Background())
		if woke, ok := e.alarm.acquire(resuming); ok {
			ranCallbacks, dense := e.react(woke)
			switch {
			case ranCallbacks && dense:
				burstEnd = min(burstEnd, woke.at+longestBurst)
			case ranCallbacks:
				e.replaceWaiter()
				return
			}
		}
		if !e.waitForWakeup() {
			return
		}
		if burstEnd != deadline.Never && e.Now() >= burstEnd {
			go e.reactor.serve()
			return
		}
	}
}

// waitForWakeup waits on the poller. It reports false if this goroutine is not needed there.
func (e *Engine) waitForWakeup() bool {
	sources, err := e.alarm.poller.Wait()
	switch {
	case err != nil && e.config.Resident:
		e.Warn(&e.reactor.waitFailures, "tickloop: waiting failed, timers are less precise", slog.Any("error", err))
	case err != nil:
		e.Logger().Error("tickloop: waiting failed, closing the loop", "error", err)
		e.reactor.onFailure()
	case sources&poller.Wall != 0:
		e.onWallEvent()
	}
	return err == nil && sources != 0
}

// replaceWaiter starts a goroutine to wait on the poller in place of the caller, which is ending.
//
// A new goroutine takes the first place in its processor's queue from whichever goroutine a
// callback has just woken. While processors are contended that would delay the woken one badly,
// and the Go timer brings the wake-ups anyway. So then a waiter is started only to watch the wall clock.
func (e *Engine) replaceWaiter() {
	p := e.alarm.poller
	if p.NeedsWaiter() || p.Vacant() && !e.pool.Contended() {
		go e.reactor.serve()
	}
}

// react does the reactor's work, gives up the role, and then runs the callbacks that are due. It
// reports whether this goroutine ran any of the user's callbacks, and whether timers are dense.
func (e *Engine) react(woke wakeup) (ranCallbacks, dense bool) {
	r, now := &e.reactor, e.Now()
	if !r.yielded {
		r.wakeups.Add(1)
	}
	late := time.Duration(now - woke.at)
	e.pool.Waited(late)
	e.stall.woke(late)
	solo := e.pool.EndSolo()
	workersBehind := (*dispatcher)(e).Waiting()
	if workersBehind && r.wasSolo {
		r.noSoloUntil = now + soloBackoff
	}
	r.wasSolo, r.ranInline = false, false

	plan, backlog := e.runPasses(now)
	r.yielded, ranCallbacks = backlog, r.ranInline
	if backlog {
		// If the goroutine that resumes is slow to get a processor, this wake-up takes its place.
		e.alarm.release(deadline.Exactly(e.Now() + longestYield))
		e.pool.ForceSpawn()
		pool.GoLast(r.resume)
		return ranCallbacks, false
	}

	dense = woke.shared && plan.Best-now <= denseGap
	if dense && now >= r.noSoloUntil {
		solo.For, r.wasSolo = soloTime, !workersBehind
	}
	e.alarm.release(plan)
	switch {
	case workersBehind && !e.pool.Contended():
		// The scheduler runs a Go timer's goroutine ahead of all others. If this one worked on the
		// backlog at every wake-up, other goroutines would starve, so the worker queues behind them.
		// Under contention it would wait too long there, so this case does not apply.
		e.pool.SpawnLast()
	case e.alarm.poller.NeedsWaiter():
		e.pool.ForceSpawn()
	default:
		ranCallbacks = e.pool.Join(solo) || ranCallbacks
	}
	return ranCallbacks, dense
}

// runPasses makes passes until nothing is due, or until a time slice is over and a backlog is left.
// It has called prepareSleep by the time it returns.
func (e *Engine) runPasses(now int64) (next deadline.Plan, backlog bool) {
	returned := false
	defer func() {
		if !returned { // an inline callback called runtime.Goexit
			e.stall.leave()
			e.alarm.prepareSleep()
			e.alarm.release(deadline.Exactly(0)) // at once, on a new goroutine
		}
	}()
	until, spawnAt := now+int64(e.pool.TimeSlice()), now+longestAlone
	for {
		behind := e.pass(now, until)
		now = e.Now()
		e.alarm.prepareSleep()
		if !behind {
			next = e.plan(now)
		}
		backlog = behind || next.Best <= now
		if !backlog || now >= until {
			returned = true
			return next, backlog
		}
		e.alarm.cancelSleep()
		if behind && now >= spawnAt {
			e.pool.Wake()
		}
	}
}

// pass expires a batch of timers in every queue, and runs the callbacks that need no worker. It
// reports whether the reactor has more overdue timers to handle.
func (e *Engine) pass(now, until int64) (behind bool) {
	for _, q := range [...]*Queue{e.Internal, e.Worker, e.Job, e.System, e.Inline} {
		watermark := q.advance(now)
		behind = behind || watermark < now
		switch {
		case q.onWorkers() || q.ready.Load() == 0:
		case q == e.Inline:
			e.pool.ForceSpawn() // so that no due callback waits for the inline ones
			e.reactor.ranInline = true
			e.stall.enter(e, now)
			behind = q.runDue(watermark, until) || behind
			e.stall.leave()
		default:
			behind = q.runDue(watermark, until) || behind
		}
	}
	return behind
}

// plan chooses the next wake-up: as late as slack allows, if that serves more timers.
func (e *Engine) plan(now int64) deadline.Plan {
	plan := deadline.Exactly(deadline.Never)
	for _, q := range [...]*Queue{e.Internal, e.Worker, e.Job, e.System, e.Inline} {
		plan = plan.Merge(q.plan(now))
	}
	return plan
}
