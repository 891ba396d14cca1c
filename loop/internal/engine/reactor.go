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

// The reactor is a role, held by one goroutine at a time: whichever the wake-up reaches first, the
// one waiting on the timerfd or a new one from the Go timer. It expires timers, runs the callbacks
// that need no worker, and sets the next wake-up. Only after it has given up the role does it run
// other callbacks, as a worker. So a wake-up costs one goroutine, and a callback that blocks holds
// up no later wake-up.

const (
	// With a backlog, the reactor yields after a time slice, so that the goroutines that it has
	// woken can run. It goes on after them, or after this long.
	longestYield = int64(250 * time.Microsecond)
	// The reactor expires timers for this long before it spawns a worker to run them meanwhile.
	// Usually it is done by then, and runs them itself.
	longestAlone = int64(150 * time.Microsecond)

	// Spawning a second worker wakes a second thread, which doubles the cost of a wake-up. So
	// where timers are dense, the first worker runs alone for up to soloTime. If it blocks, the
	// next wake-up, at most maxSoloGap away, finds the callbacks that it left, and rules out
	// running alone for soloBackoff. That wake-up may be the last, so it ends the solo in any case.
	soloTime    = 200 * time.Microsecond
	maxSoloGap  = int64(1250 * time.Microsecond)
	soloBackoff = int64(time.Second)
)

// reactorState belongs to the goroutine that is the reactor.
type reactorState struct {
	yielded      bool // the role was given up with a backlog left
	wasSolo      bool // the last wake-up's worker was to run alone
	noSoloUntil  int64
	wakeups      atomic.Uint64 // may be read by any goroutine
	resume       func()        // serveFrom(true), bound once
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

// growStack makes room for a pass while the stack has few frames to move. Growing in the middle of
// one would make each wake-up by the Go timer several microseconds later.
//
//go:noinline
func growStack(use bool) {
	if use { // never: the frame is what counts, and clearing it would take time
		var room [3 << 10]byte
		runtime.KeepAlive(&room)
	}
}

// serveFrom reacts to wake-ups for as long as the poller needs this goroutine. With resuming, it
// first takes up a backlog without waiting for one.
func (e *Engine) serveFrom(resuming bool) {
	for ; ; resuming = false {
		// Callbacks get no labels from the caller of New, or from a callback that ran here before.
		pprof.SetGoroutineLabels(context.Background())
		if woke, ok := e.alarm.acquire(resuming); ok {
			e.react(woke)
		}
		sources, err := e.alarm.poller.Wait()
		switch {
		case err != nil && e.config.Resident:
			e.Warn(&e.reactor.waitFailures, "tickloop: waiting failed, timers are less precise", slog.Any("error", err))
			return
		case err != nil:
			e.Logger().Error("tickloop: waiting failed, closing the loop", "error", err)
			e.reactor.onFailure()
			return
		case sources == 0:
			return
		case sources&poller.Wall != 0:
			e.onWallEvent()
		}
	}
}

// react does the reactor's work and gives up the role. It then runs the callbacks that are due.
func (e *Engine) react(woke wakeup) {
	now := e.Now()
	if !e.reactor.yielded {
		e.reactor.wakeups.Add(1)
	}
	late := time.Duration(now - woke.at)
	e.pool.Waited(late)
	e.stall.woke(late)
	solo := e.pool.EndSolo()
	workersBehind := (*dispatcher)(e).Waiting()
	if workersBehind && e.reactor.wasSolo {
		e.reactor.noSoloUntil = now + soloBackoff
	}
	e.reactor.wasSolo = false
	plan, backlog := e.runPasses(now)
	if e.reactor.yielded = backlog; backlog {
		// If the successor is slow to get a processor, the wake-up carries on in its place.
		e.alarm.release(deadline.Exactly(e.Now() + longestYield))
		e.pool.ForceSpawn()
		pool.GoLast(e.reactor.resume)
		return
	}

	// A wake-up that was shared, with the next close behind, shows that timers are dense.
	if woke.shared && plan.Best-now <= maxSoloGap && now >= e.reactor.noSoloUntil {
		solo.For, e.reactor.wasSolo = soloTime, !workersBehind
	}
	e.alarm.release(plan)
	switch {
	case workersBehind && !e.pool.Contended():
		// A goroutine from a Go timer runs first, on what is left of another's time slice. An
		// unbroken series of those would starve the rest. But where the rest do not yield,
		// running first is the only way to keep up.
		e.pool.SpawnLast()
	case e.alarm.poller.NeedsWaiter():
		e.pool.ForceSpawn()
	default:
		e.pool.Join(solo)
	}
}

// runPasses makes passes until nothing is due, or a time slice is over and a backlog is left. It ends
// with prepareSleep done.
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
		if backlog = behind || next.Best <= now; !backlog || now >= until {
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
// reports whether overdue timers are left that are not yet with the workers.
func (e *Engine) pass(now, until int64) (behind bool) {
	for _, q := range [...]*Queue{e.Internal, e.Worker, e.Job, e.System, e.Inline} {
		watermark := q.advance(now)
		behind = behind || watermark < now
		switch {
		case q.onWorkers() || q.ready.Load() == 0:
		case q == e.Inline:
			e.pool.ForceSpawn() // so that no due callback waits for the inline ones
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
