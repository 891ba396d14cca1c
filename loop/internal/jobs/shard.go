package jobs

import "github.com/tickloop/tickloop/loop/internal/jobstate"

func (sh *shard) lock() { sh.mu.Lock() }

func (sh *shard) unlock() {
	sh.hasNow = false
	sh.mu.Unlock()
}

// now reads the clocks at most once for each hold of the lock. So a shard's readings are in order, and one
// that is earlier than the one before means that the wall clock was set back.
func (sh *shard) now() *jobstate.Now {
	if !sh.hasNow {
		sh.host.clock.read(&sh.reading)
		sh.hasNow = true
	}
	return &sh.reading
}

func (sh *shard) bit() shardSet { return 1 << sh.number }

func (sh *shard) queue(steady bool) *queue[*Job] {
	if steady {
		return &sh.steady
	}
	return &sh.wall
}

func dueBefore(a, b queued[*Job]) bool {
	if a.micros != b.micros {
		return a.micros < b.micros
	}
	return a.job.serial < b.job.serial
}

// file puts j in its queue.
func (sh *shard) file(j *Job) {
	q := sh.queue(j.state.Steady)
	if q.tree == nil {
		q.tree = newTree(dueBefore)
	}
	j.inQueue, j.slack = true, slackOf(sh.host.engine.Slack().For(j.state.Next.Sub(q.now())))
	q.insert(j)
}

// wantsSpares reports whether to keep used memory for more due jobs. It is kept only while an
// evaluator is yet to visit the shard, since that evaluator drops it when the queue is drained.
func (sh *shard) wantsSpares() bool { return sh.wall.notified() || sh.steady.notified() }

func popOrNew[T any](spares *[]*T) *T {
	last := len(*spares) - 1
	if last < 0 {
		return new(T)
	}
	top := (*spares)[last]
	(*spares)[last], *spares = nil, (*spares)[:last]
	return top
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
	sh.host.events.countJobs(1)
	return true
}

// remove takes out a job that has retired.
func (sh *shard) remove(j *Job) {
	sh.releaseName(j)
	sh.unlink(j)
	sh.host.events.countJobs(-1)
	sh.dropTreesIfEmpty()
}

// dropTreesIfEmpty gives back the memory of a shard that has no job.
func (sh *shard) dropTreesIfEmpty() {
	if sh.newest == nil {
		sh.named, sh.wall.tree, sh.steady.tree = nil, nil, nil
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

// setFollowsWall keeps the wall clock watched while any job follows it.
func (sh *shard) setFollowsWall(j *Job, follows bool) {
	if j.followsWall == follows {
		return
	}
	j.followsWall = follows
	had := sh.wallJobs > 0
	if follows {
		sh.wallJobs++
	} else {
		sh.wallJobs--
	}
	if has := sh.wallJobs > 0; has != had {
		sh.host.watch.setNeeded(sh.bit(), has)
	}
}

// close empties the queues for good, and makes Shutdown wait for the triggers that are being asked.
func (sh *shard) close() {
	sh.lock()
	defer sh.unlock()
	sh.closed = true
	for range sh.evaluations {
		sh.host.engine.Hold()
	}
	sh.wall.clear()
	sh.steady.clear()
}
