// Package pool runs queued tasks on as few goroutines as keep the queue moving.
//
// The pool keeps one invariant: while tasks wait and the limit allows, some worker is free. A free
// worker is one that is starting, or searching for a task. So a worker that takes a task and leaves
// others behind first spawns another worker, and a task that blocks holds up no other.
//
// A worker that finds no task exits. Starting a goroutine costs no more than waking one, and an
// idle pool then holds nothing.
package pool

import (
	"context"
	"math"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/gotime"
	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Queue is a pool's source of tasks. Its methods are called from many goroutines.
type Queue[T any] interface {
	// Waiting reports whether a task can be taken. It must see a task added before a call of Wake.
	Waiting() bool
	// Take removes the next task.
	Take() (task T, ok bool)
	// Run runs a task, which may block or end the goroutine. If more is set, Run may also take the
	// next task and return it, which saves a call of Take.
	Run(task T, more bool) (next T, ok bool)
}

// Pool is a set of workers over one Queue.
type Pool[T any] struct {
	queue           Queue[T]
	limit           int64
	saturated       func()
	start           func() // a worker's body, bound once so that spawning allocates nothing
	made            time.Time
	longSlicesUntil atomic.Int64 // counted from made; 0 once that time has passed

	_     [64]byte
	state yieldsync.Int64  // packs three counts, so that they change together: all workers, those starting, and those searching
	solo  yieldsync.Uint64 // the number of the current Solo
	_     [48]byte
}

// MaxLimit is in effect no limit: it is more goroutines than a process can hold.
const MaxLimit = math.MaxInt32

const (
	countBits = 16 // for each count of free workers, of which there are only ever a few

	oneSearching = 1
	oneStarting  = 1 << countBits
	oneWorker    = 1 << (2 * countBits)

	// More searching workers than this only contend for the queue.
	maxSearching = 2
	// With this many starting, a worker whose time slice is over needs no successor.
	maxStarting = 4
)

func searching(state int64) int64 { return state % oneStarting }
func starting(state int64) int64  { return state % oneWorker / oneStarting }
func anyFree(state int64) bool    { return state%oneWorker != 0 }
func workers(state int64) int64   { return state / oneWorker }

// New returns a pool of at most limit workers. It calls saturated, which must not block, when
// tasks have to wait because all of them are busy.
func New[T any](queue Queue[T], limit int, saturated func()) *Pool[T] {
	p := &Pool[T]{queue: queue, limit: int64(min(limit, MaxLimit)), saturated: saturated, made: time.Now()}
	p.start = func() {
		pprof.SetGoroutineLabels(context.Background()) // a goroutine inherits those of its spawner
		p.state.Add(oneSearching - oneStarting)
		p.work(Solo{})
	}
	return p
}

// Workers returns how many workers there are.
func (p *Pool[T]) Workers() int { return int(workers(p.state.Load())) }

// AtLimit reports whether no more workers may be spawned.
func (p *Pool[T]) AtLimit() bool { return workers(p.state.Load()) >= p.limit }

// Wake restores the invariant. Call it after adding tasks.
//
// The caller publishes its task and then reads state. A worker that stops being free writes state
// and then calls Wake, which reads the queue. So at least one of the two sees the other.
func (p *Pool[T]) Wake() {
	if !anyFree(p.state.Load()) && p.reserve(oneStarting, false) {
		yieldsync.Go(p.start)
	}
}

// ForceSpawn is Wake, but spawns a worker even if one is free. In a busy process that one may wait
// long for a processor, while a new goroutine runs as soon as the caller blocks.
func (p *Pool[T]) ForceSpawn() {
	if p.reserve(oneStarting, true) {
		yieldsync.Go(p.start)
	}
}

// SpawnLast is ForceSpawn, but the worker starts behind the goroutines that are already waiting.
func (p *Pool[T]) SpawnLast() {
	if p.reserve(oneStarting, true) {
		GoLast(p.start)
	}
}

// Solo is a permission for one worker to run tasks without spawning another. It lasts for a given
// time, or until the next EndSolo. It suspends the invariant, so whoever grants one must soon call
// EndSolo, and then ForceSpawn, SpawnLast or Join.
type Solo struct {
	For    time.Duration // zero grants nothing
	number uint64
}

// EndSolo ends every Solo granted so far, and returns a new one for the caller to grant.
//
// A solo worker stops being free and then reads the number. The caller writes the number and then
// spawns. So either the worker sees that its Solo has ended and calls Wake itself, or the caller
// sees that the worker is no longer free.
func (p *Pool[T]) EndSolo() Solo { return Solo{number: p.solo.Add(1)} }

func (p *Pool[T]) isSolo(s Solo, elapsed time.Duration) bool {
	// elapsed can be negative if the date is past 2157, since Go then has no monotonic clock.
	return max(elapsed, 0) < s.For && p.solo.Load() == s.number
}

// Join is ForceSpawn with the calling goroutine as the new worker. It returns when that worker
// would exit, and reports whether it may have run a task.
func (p *Pool[T]) Join(solo Solo) (joined bool) {
	joined = p.reserve(oneSearching, true)
	if joined {
		p.work(solo)
	}
	return joined
}

// reserve counts one more worker, in the given free state, if a task waits and the limit allows.
func (p *Pool[T]) reserve(free int64, evenIfOneIsFree bool) bool {
	for {
		state := p.state.Load()
		if anyFree(state) && !evenIfOneIsFree || !p.queue.Waiting() {
			return false
		}
		if workers(state) >= p.limit {
			if !anyFree(state) {
				p.saturated()
			}
			return false
		}
		if p.state.CompareAndSwap(state, state+oneWorker+free) {
			return true
		}
	}
}

// work runs tasks until none is left or the time slice is over. The caller is already counted as a
// searching worker.
func (p *Pool[T]) work(solo Solo) {
	counted := int64(oneWorker + oneSearching)
	defer func() { // because a task may call runtime.Goexit
		p.state.Add(-counted)
		p.Wake()
	}()
	budget := yieldBudget{start: time.Now(), slice: p.TimeSlice()}
	for {
		task, ok := p.queue.Take()
		if !ok {
			return
		}
		counted = oneWorker
		p.state.Add(-oneSearching)
		for ok {
			if !p.isSolo(solo, budget.elapsed) {
				p.Wake()
			}
			task, ok = p.queue.Run(task, budget.spend())
		}
		counted = oneWorker + oneSearching
		state := p.state.Add(oneSearching)
		if searching(state) > maxSearching || budget.exhausted() && starting(state) >= maxStarting {
			return
		}
		if budget.exhausted() && p.queue.Waiting() {
			counted = 0 // the new worker takes this one's place
			p.handOver()
			return
		}
	}
}

// handOver replaces the calling worker, which is searching, by a new one.
func (p *Pool[T]) handOver() {
	p.state.Add(oneStarting - oneSearching)
	lastHandOver.Store(int64(time.Since(gotime.Start)))
	if p.Contended() {
		yieldsync.Go(p.start)
		return
	}
	yielded := time.Now()
	GoLast(func() {
		p.Waited(time.Since(yielded))
		p.start()
	})
}
