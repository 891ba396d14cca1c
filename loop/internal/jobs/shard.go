package jobs

import (
	"sync"
	"sync/atomic"

	"github.com/google/btree"
)

// shard is a share of the jobs. mu guards its queues, its jobs and their runs, and those of its
// fields that are neither constant nor atomic.
type shard struct {
	scheduler *Scheduler // constant, like number
	number    int

	mu         sync.Mutex
	reading    reading // see now
	hasReading bool
	closed     bool

	queues      [2]queue            // by clock
	newest      *Job                // heads the list of the jobs that have not retired
	named       *btree.BTreeG[*Job] // made on first use; unlike a map, it shrinks
	spares      spares
	wallJobs    int // those that follow the wall clock
	evaluations int // in progress; once closed, each is a Hold on the engine

	pending, waitingForGroups atomic.Int64
	skipped, missed           atomic.Uint64

	_ [64]byte // keeps the next shard's lock off this one's cache lines
}

func (sh *shard) lock() { sh.mu.Lock() }

func (sh *shard) unlock() {
	sh.hasReading = false
	sh.mu.Unlock()
}

// now reads the clocks once for each hold of the lock. So a shard's readings are in order, and one
// that is earlier than the one before means that the wall clock was set back.
func (sh *shard) now() reading {
	if !sh.hasReading {
		sh.reading, sh.hasReading = sh.scheduler.read(), true
	}
	return sh.reading
}

// newTree returns a B-tree that keeps one spare node, not the default 32, since there are many trees.
func newTree[T any](less btree.LessFunc[T]) *btree.BTreeG[T] {
	const degree = 32
	return btree.NewWithFreeListG(degree, less, btree.NewFreeListG[T](1))
}

// add reports false if the job's name is in use.
func (sh *shard) add(j *Job) bool {
	if j.name != "" {
		if sh.named == nil {
			sh.named = newTree(func(a, b *Job) bool { return a.name < b.name })
		}
		if sh.named.Has(j) {
			return false
		}
		sh.named.ReplaceOrInsert(j)
		j.holdsName = true
	}
	sh.link(j, nil, sh.newest)
	sh.scheduler.events.countJobs(1)
	return true
}

// remove takes out a job that has retired. The last one takes the empty trees' memory with it.
func (sh *shard) remove(j *Job) {
	sh.releaseName(j)
	sh.unlink(j)
	sh.scheduler.events.countJobs(-1)
	if sh.newest == nil {
		sh.named, sh.queues[wallClock].tree, sh.queues[elapsedClock].tree = nil, nil, nil
	}
}

func (sh *shard) releaseName(j *Job) {
	if j.holdsName {
		j.holdsName = false
		sh.named.Delete(j)
	}
}

// link puts j in the list between two neighbours, either of which may be nil.
func (sh *shard) link(j, newer, older *Job) {
	j.newer, j.older = newer, older
	if older != nil {
		older.newer = j
	}
	if newer != nil {
		newer.older = j
	} else {
		sh.newest = j
	}
}

func (sh *shard) unlink(j *Job) {
	if j.older != nil {
		j.older.newer = j.newer
	}
	if j.newer != nil {
		j.newer.older = j.older
	} else {
		sh.newest = j.older
	}
	j.older, j.newer = nil, nil
}

// countWallJobs keeps the wall clock watched while any job follows it.
func (sh *shard) countWallJobs(change int) {
	had := sh.wallJobs > 0
	if sh.wallJobs += change; had != (sh.wallJobs > 0) {
		sh.scheduler.watch.setNeeded(sh, !had)
	}
}

// close empties the queues for good, and makes Shutdown wait for the triggers that are being asked.
func (sh *shard) close() {
	sh.lock()
	defer sh.unlock()
	sh.closed = true
	for range sh.evaluations {
		sh.scheduler.engine.Hold()
	}
	for i := range sh.queues {
		sh.queues[i].clear()
	}
}
