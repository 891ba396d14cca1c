// Package engine keeps timers, sleeps until they are due, and runs their callbacks. It knows no
// job, idle timeout or connection: those are its clients.
//
// One firing goes through these files:
//
//	timer.go     a client arms a Timer
//	shard.go     the timer's state machine, under its shard's lock
//	alarm.go     the reactor's wake-up is brought forward, if need be
//	reactor.go   package poller calls serve, which becomes the reactor and makes a pass over the queues
//	queue.go     a queue moves the expired timers of its shards to their due lists
//	dispatch.go  a worker, or the reactor itself, takes a due timer and runs its callback
//
// A Worker or Job timer with no delay skips the reactor: see Timer.Enqueue.
//
// Locks are taken in this order:
//
//  1. a client's own lock;
//  2. one shard of any queue but Internal;
//  3. the idle clock's lock;
//  4. one shard of the Internal queue;
//  5. the alarm's lock.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/poller"
	"github.com/tickloop/tickloop/loop/internal/pool"
	"github.com/tickloop/tickloop/loop/internal/slack"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Backend is how an engine stores its deadlines and waits for them.
type Backend int

// These have the meaning and the values of their namesakes in package loop.
const (
	Auto Backend = iota
	Epoll
	Wheel
)

// Config describes an engine.
type Config struct {
	Backend Backend
	Workers int // the most callbacks on workers at once
	Slack   slack.Rule
	Spin    time.Duration
	Log     *slog.Logger // nil means whatever slog.Default is at the time
	OnPanic func(*Panic) // nil logs panics

	// Resident is for an engine that lasts as long as the process. It takes Wheel after any failure
	// of Epoll, and holds no goroutine while no wake-up is near.
	Resident bool
	// Budgeted is for the engine of package timers. Its wake-ups come from the process's budget,
	// whatever the Backend, and it never holds a goroutine while it waits.
	Budgeted bool

	// Only tests change the rest from DefaultConfig's.
	Kernel       poller.Kernel
	WallNow      func() time.Time // the wall clock of jobs
	TimeNow      func() time.Time // what converts between deadlines and time.Time
	Shards       int              // a power of two up to MaxShards; 0 goes by GOMAXPROCS
	KeepInBubble bool             // in a synctest bubble, keep Slack, Shards and the backend's store
}

// DefaultConfig returns the settings of a loop that has no options.
func DefaultConfig() Config {
	return Config{Workers: pool.MaxLimit, Slack: slack.Proportional, Kernel: poller.System(), WallNow: time.Now, TimeNow: time.Now}
}

// Engine is a reactor, a pool of workers, and the timer queues that they serve.
type Engine struct {
	gotime.Clock

	// These queues' callbacks run on the reactor, in deadline order.
	Internal *Queue // the clients' own bookkeeping: no slack, and not counted in Stats
	System   *Queue // sleeps, tickers and connections, which go on during Shutdown
	Inline   *Queue // users' inline callbacks

	// These queues take turns at the workers.
	Worker *Queue // users' callbacks
	Job    *Queue // runs of jobs

	config Config
	kinds  []kind
	alarm  alarm
	pool   *pool.Pool[call]
	turn   atomic.Uint32 // which worker queue and shard is served next

	onWallEvent func()
	tickBefore  func(when int64) int64

	ctx    context.Context
	cancel context.CancelFunc

	refusing   atomic.Bool
	refuseOnce sync.Once
	closeOnce  sync.Once
	unfinished yieldsync.Int64 // see Hold
	finish     func()          // closes finished, once
	finished   chan struct{}
	shutdown   shutdownState

	reactor reactorState
	stall   stallWatch
	reports reports
}

// New returns an engine. Make its kinds and set its hooks, and then call Start.
func New(c Config) (*Engine, error) {
	e := &Engine{Clock: gotime.NewClock(c.TimeNow), finished: make(chan struct{}), onWallEvent: func() {}}
	if e.Fake() && !c.KeepInBubble {
		if c.Backend == Epoll {
			return nil, fmt.Errorf("testing/synctest cannot drive the Epoll backend, use Auto or Wheel: %w", errors.ErrUnsupported)
		}
		// One shard makes a test's order of events repeatable.
		c.Backend, c.Slack, c.Spin, c.Shards = Wheel, 0, 0, 1
	}
	if c.Shards == 0 {
		c.Shards = shardCount(runtime.GOMAXPROCS(0))
	}
	e.config = c
	p, err := e.openPoller()
	if err != nil {
		return nil, err
	}
	e.alarm.init(e, p)
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.shutdown.ctx, e.shutdown.begin = context.WithCancel(context.Background())
	e.finish = sync.OnceFunc(func() { close(e.finished) })
	e.reactor.serve = e.serve
	e.reactor.resume = func() { e.serveFrom(true) }
	e.Hold() // until Refuse

	e.Internal = newQueue(e, min(c.Shards, 8), 0) // it holds few timers, and each shard's store takes memory
	e.System = newQueue(e, c.Shards, c.Slack)
	e.Inline = newQueue(e, c.Shards, c.Slack)
	e.Worker = newQueue(e, c.Shards, c.Slack)
	e.Job = newQueue(e, c.Shards, c.Slack)
	e.pool = pool.New((*dispatcher)(e), c.Workers, e.warnSaturated)
	return e, nil
}

// openPoller returns the poller for the configured backend. It replaces Auto by the backend chosen.
func (e *Engine) openPoller() (poller.Poller, error) {
	c := &e.config
	if e.Fake() {
		return poller.NewPortable(e.serve), nil
	}
	if c.Budgeted {
		return poller.NewBudgeted(e.serve), nil
	}
	if c.Backend != Wheel {
		p, err := poller.NewEpoll(c.Kernel, e.serve, c.Resident)
		if err == nil {
			c.Backend = Epoll
			return p, nil
		}
		if c.Backend == Epoll || !c.Resident && !refusedBySandbox(err) {
			return nil, fmt.Errorf("starting the Epoll backend: %w", err)
		}
	}
	c.Backend = Wheel
	return poller.NewPortable(e.serve), nil
}

// refusedBySandbox reports whether err means that a system call is forbidden or missing. ENOSYS
// matches ErrUnsupported.
func refusedBySandbox(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EACCES)
}

// Start starts the goroutine that waits on the Epoll backend's descriptors. A resident engine
// starts one only when a wake-up is near.
func (e *Engine) Start() {
	if e.config.Backend == Epoll && !e.config.Resident && !e.Fake() {
		go e.serve()
	}
}

// Backend returns the backend in use, never Auto.
func (e *Engine) Backend() Backend { return e.config.Backend }

// Slack returns how late timers may be, to share a wake-up.
func (e *Engine) Slack() slack.Rule { return e.config.Slack }

// Shards returns how many shards each queue but Internal has. It is a power of two.
func (e *Engine) Shards() int { return e.config.Shards }

// WallNow reads the wall clock.
func (e *Engine) WallNow() time.Time { return e.config.WallNow() }

// OnWallEvent sets what is called when the wall clock has reached the time given to WatchWall, or
// was set. It must not block.
func (e *Engine) OnWallEvent(f func()) { e.onWallEvent = f }

// WatchWall asks for a wall event at when, or at any earlier step of the clock. The zero time ends
// the watch. The caller serialises calls, and reads the wall clock after each. On
// errors.ErrUnsupported it has to poll the clock instead.
func (e *Engine) WatchWall(when time.Time) error { return e.alarm.poller.WatchWall(when) }

// AlignLazySorting lets lazy timers be sorted during the idle clock's ticks, so that sorting needs
// no wake-up of its own. tickBefore rounds a time down to such a tick.
func (e *Engine) AlignLazySorting(tickBefore func(when int64) int64) { e.tickBefore = tickBefore }
