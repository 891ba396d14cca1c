package loop

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"

	"github.com/google/btree"
)

// scheduler holds the jobs. An occurrence passes through three hands:
//
//	the reactor   sees a queue's timer expire, and wakes a planner   jobqueue.go
//	a planner     asks the trigger, and applies the job's policies   jobplan.go
//	a worker      calls the job's function                           jobrun.go
//
// Planners are not workers, so occurrences are skipped and counted even while every worker is busy.
//
// mu guards the scheduler, its queues and its jobs. No code of a user's is called under it. Timers
// are armed and stopped under it, but no timer needs it.
type scheduler struct {
	loop *Loop
	runs engine.Kind[jobRun]

	mu            sync.Mutex
	elapsed, wall jobQueue
	named         *btree.BTreeG[*Job] // unlike a map, it shrinks
	newest        *Job                // heads the list of all jobs that have not ended
	serial        uint64

	events          eventQueue
	pending         atomic.Int64
	skipped, missed atomic.Uint64
}

func (s *scheduler) init(l *Loop) {
	s.loop = l
	s.runs = engine.NewKind(l.engine, engine.Behavior[jobRun]{Fire: (*jobRun).fire})
	l.engine.OnWallEvent(s.wallClockEvent)
	s.elapsed.init(s, false)
	s.wall.init(s, true)
	s.named = btree.NewG(jobTreeDegree, func(a, b *Job) bool { return a.policy.name < b.policy.name })
	s.events.init(l)
}

// close ends every job. Running calls keep their contexts until the loop's own ends.
func (s *scheduler) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events.close()
	s.elapsed.close()
	s.wall.close()
	for s.newest != nil {
		s.newest.end(ErrClosed)
	}
}

// wallClockEvent runs on the reactor when the wall clock has reached the first job, or was set.
func (s *scheduler) wallClockEvent() { s.wall.stir() }

func (s *scheduler) addTo(stats *Stats) {
	stats.Pending += int(s.pending.Load())
	stats.Skipped, stats.Missed, stats.LostEvents = s.skipped.Load(), s.missed.Load(), s.events.lostCount()
}

// count keeps pending up to date with whether j is.
func (s *scheduler) count(j *Job, pending bool) {
	switch {
	case pending && !j.counted:
		s.pending.Add(1)
	case !pending && j.counted:
		s.pending.Add(-1)
	}
	j.counted = pending
}

// newJob returns a job without a timetable, and its Since time.
func (s *scheduler) newJob(f JobFunc, opts []JobOption) (*Job, time.Time, error) {
	policy, since, err := readJobOptions(opts)
	switch {
	case s.loop.engine.Refusing():
		err = ErrClosed
	case f == nil:
		err = errors.New("loop: nil JobFunc")
	}
	return &Job{s: s, policy: policy, f: f}, since, err
}

// add takes in a job whose timetable was made at now, by its queue's clock.
func (s *scheduler) add(j *Job, now, since time.Time) (*Job, error) {
	if j.last, j.lastIsSet = since, !since.IsZero(); !j.lastIsSet {
		j.last = j.queue.onWall(now)
	} else if !j.queue.isWall && since.After(j.queue.onWall(now)) {
		j.lastIsSet = false // Every does not wait for a Since in the future, so its runs replace it
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loop.engine.Refusing() {
		return nil, ErrClosed
	}
	if j.policy.name != "" {
		if s.named.Has(j) {
			return nil, fmt.Errorf("loop: the job name %q is in use", j.policy.name)
		}
		s.named.ReplaceOrInsert(j)
	}
	s.serial++
	j.serial, j.older = s.serial, s.newest
	if s.newest != nil {
		s.newest.newer = j
	}
	s.newest = j

	if j.policy.runAtStart {
		if j.startOwed = !j.next.After(now); !j.startOwed {
			j.acceptExtra()
		}
	}
	j.queue.saw(now)
	j.settle()
	return j, nil
}

func (s *scheduler) remove(j *Job) {
	if j.policy.name != "" {
		s.named.Delete(j)
	}
	if j.older != nil {
		j.older.newer = j.newer
	}
	if j.newer != nil {
		j.newer.older = j.older
	} else {
		s.newest = j.older
	}
	j.older, j.newer = nil, nil
}

// wallAtStart returns when the loop started, by the wall clock as it is now set. Until that is
// stepped the answer is always the same, so times of elapsed jobs are exactly a period apart.
func (s *scheduler) wallAtStart() time.Time {
	const tolerance = 50 * time.Millisecond // more than the wall clock's own tick on any system
	l := s.loop
	before := time.Duration(l.engine.Now())
	wall := s.wall.now()
	after := time.Duration(l.engine.Now())
	if age := wall.Sub(l.engine.Base()); age >= before-tolerance && age <= after+tolerance {
		return l.engine.Base()
	}
	return wall.Add(-before)
}

// Job returns the job that has this [Name], unless there is none or it has ended.
func (l *Loop) Job(name string) (j *Job, found bool) {
	l.jobs.mu.Lock()
	defer l.jobs.mu.Unlock()
	return l.jobs.named.Get(&Job{policy: &jobPolicy{name: name}})
}

// Jobs returns the jobs that have not ended, in the order of [Job.Next]. Those without a next
// time come last, and ties are in the order the jobs were added.
func (l *Loop) Jobs() []*Job {
	type entry struct {
		job  *Job
		next time.Time
	}
	var timed, untimed []entry
	s := &l.jobs
	start := s.wallAtStart().Round(0)
	s.mu.Lock()
	for j := s.newest; j != nil; j = j.older {
		switch {
		case !j.hasNext():
			untimed = append(untimed, entry{job: j})
		case j.queue.isWall:
			timed = append(timed, entry{j, j.next})
		default:
			timed = append(timed, entry{j, start.Add(j.next.Sub(elapsedEpoch))})
		}
	}
	s.mu.Unlock()

	slices.SortFunc(timed, func(a, b entry) int {
		return cmp.Or(a.next.Compare(b.next), cmp.Compare(a.job.serial, b.job.serial))
	})
	slices.Reverse(untimed)
	jobs := make([]*Job, 0, len(timed)+len(untimed))
	for _, e := range append(timed, untimed...) {
		jobs = append(jobs, e.job)
	}
	return jobs
}
