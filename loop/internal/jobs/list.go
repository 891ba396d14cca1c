package jobs

import (
	"cmp"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// batchSize is how many jobs are visited in one hold of a shard's lock.
const batchSize = 128

// each visits every job that has not retired, under its shard's lock. A job that is added meanwhile
// may be left out. The shards take turns, a batch at a time, so that whoever waits for a lock gets
// it. afterBatch is called with no lock held, and reports whether to go on.
func (s *Scheduler) each(visit func(*Job), afterBatch func() bool) {
	bookmarks := make([]*Job, len(s.shards))
	defer func() {
		for i, bookmark := range bookmarks {
			if sh := &s.shards[i]; bookmark != nil {
				sh.lock()
				sh.unlink(bookmark)
				sh.dropTreesIfEmpty()
				sh.unlock()
			}
		}
	}()
	for first, more := true, true; more; first = false {
		more = false
		for i, bookmark := range bookmarks {
			if !first && bookmark == nil {
				continue
			}
			bookmarks[i] = s.shards[i].visitBatch(bookmark, visit)
			more = more || bookmarks[i] != nil
			if !afterBatch() {
				return
			}
		}
	}
}

func goOn() bool { return true }

// visitBatch goes on from a bookmark, or with none from the start of the list. It returns the next
// bookmark, or nil at the end. A bookmark is a Job with no shard, linked into the list so that it
// keeps its place while jobs leave.
func (sh *shard) visitBatch(bookmark *Job, visit func(*Job)) *Job {
	sh.lock()
	defer sh.unlock()
	j := sh.newest
	if bookmark != nil {
		j = bookmark.older
		sh.unlink(bookmark)
	}
	for visited := 0; j != nil; visited++ {
		if visited == batchSize {
			if bookmark == nil {
				bookmark = new(Job)
			}
			sh.link(bookmark, j.newer, j)
			return bookmark
		}
		older := j.older // the visit may unlink j
		if j.shard != nil {
			visit(j)
		}
		j = older
	}
	return nil
}

// Find returns the job that holds a name.
func (s *Scheduler) Find(name string) (j *Job, found bool) {
	sh := s.shardOfName(name)
	sh.lock()
	defer sh.unlock()
	if sh.named == nil {
		return nil, false
	}
	return sh.named.Get(&Job{settings: &settings{name: name}})
}

// All is an iterator over the jobs that have not ended. It holds no lock while it yields.
func (s *Scheduler) All(yield func(*Job) bool) {
	batch := make([]*Job, 0, batchSize)
	s.each(func(j *Job) {
		if j.state.Phase == jobstate.Live {
			batch = append(batch, j)
		}
	}, func() bool {
		for _, j := range batch {
			if !yield(j) {
				return false
			}
		}
		batch = batch[:0]
		return true
	})
}

// List returns the jobs that have not ended, in the order of Next. Those without a next time come
// last, and ties are in the order the jobs were added.
func (s *Scheduler) List() []*Job {
	type entry struct {
		job    *Job
		serial uint64
		next   time.Time
	}
	all := make([]entry, 0, s.Stats().Pending+batchSize) // growing it would copy megabytes without yielding
	batch := make([]entry, 0, batchSize)
	var now jobstate.Now
	s.clock.read(&now)
	s.each(func(j *Job) {
		if j.state.Phase == jobstate.Live {
			batch = append(batch, entry{j, j.serial, j.state.NextOccurrence(&now).Round(0)})
		}
	}, func() bool {
		all, batch = append(all, batch...), batch[:0]
		return true
	})

	slices.SortFunc(all, func(a, b entry) int {
		if a.next.IsZero() != b.next.IsZero() {
			return b.next.Compare(a.next)
		}
		return cmp.Or(a.next.Compare(b.next), cmp.Compare(a.serial, b.serial))
	})
	jobs := make([]*Job, len(all))
	for i, e := range all {
		jobs[i] = e.job
	}
	return jobs
}

// Close ends every job. It is for Engine.Refuse. Running calls keep their contexts.
func (s *Scheduler) Close() {
	s.events.close()
	for i := range s.shards {
		s.shards[i].close()
	}
	s.each(func(j *Job) {
		j.stop(j.edit(), s.config.ErrClosed)
		j.commit()
	}, goOn)
}

// CancelRuns cancels the contexts of the calls that still run after Close. They do not derive from
// the engine's context, whose lock every run would otherwise take twice.
func (s *Scheduler) CancelRuns() { s.each((*Job).cancelCalls, goOn) }
