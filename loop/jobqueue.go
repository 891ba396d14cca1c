package loop

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"

	"github.com/google/btree"

	"github.com/tickloop/tickloop/loop/internal/pool"
)

const (
	jobTreeDegree = 32

	// maxPlanners is how many triggers may block at once before other jobs wait for them.
	maxPlanners = 4096

	// wallPollInterval is how often the wall clock is read where the kernel cannot report a step.
	wallPollInterval = time.Second

	// longestMerge bounds the search for jobs that can share a wake-up.
	longestMerge = 256
)

// jobQueue holds the jobs that wait on one clock, and is the source of tasks for its planners.
// The scheduler's lock guards it. The reactor never takes that lock: it only calls stir.
//
// While the queue is stirred, a planner will yet look at it, and arm it when nothing more is due.
// Otherwise it is armed for wake.
type jobQueue struct {
	s        *scheduler
	isWall   bool
	canStep  bool // not in a synctest bubble, where polling would only make a long test slow
	planners *pool.Pool[*jobPlan]
	stirred  atomic.Bool

	tree  *btree.BTreeG[*Job]
	timer Timer
	wake  time.Time // zero if unarmed

	seen  time.Time  // no job's next time was reckoned from later than this
	stale []*jobPlan // for the jobs taken out of the tree when the clock went back

	watchFailures, saturations engine.Throttle
}

func dueBefore(a, b *Job) bool {
	order := a.next.Compare(b.next)
	return order < 0 || order == 0 && a.serial < b.serial
}

func (q *jobQueue) init(s *scheduler, isWall bool) {
	q.s, q.isWall, q.canStep = s, isWall, isWall && !s.loop.engine.Fake()
	q.tree = btree.NewG(jobTreeDegree, dueBefore)
	q.planners = pool.New(q, maxPlanners, q.warnSaturated)
	s.loop.timers.Bind(&q.timer, s.loop.engine.Internal)
	q.timer.handler = funcHandler(q.stir)
}

// now reads the queue's clock. The result has no monotonic reading.
func (q *jobQueue) now() time.Time {
	if q.isWall {
		return q.s.loop.engine.WallNow().Round(0)
	}
	return elapsedEpoch.Add(time.Duration(q.s.loop.engine.Now()))
}

// onWall converts a time of the queue's clock for the user.
func (q *jobQueue) onWall(t time.Time) time.Time {
	if q.isWall {
		return t
	}
	return q.s.wallAtStart().Add(t.Sub(elapsedEpoch))
}

func (q *jobQueue) stir() {
	q.stirred.Store(true)
	q.planners.ForceSpawn()
}

// saw notes a reading of the clock that a job's next time was reckoned from.
func (q *jobQueue) saw(now time.Time) {
	if now.After(q.seen) {
		q.seen = now
	}
}

func (q *jobQueue) file(j *Job) {
	if j.filed {
		return
	}
	now := q.now()
	j.filed, j.slack = true, q.s.loop.engine.Slack().For(j.next.Sub(now))
	q.tree.ReplaceOrInsert(j)
	switch {
	case q.stirred.Load():
	case now.Before(q.seen):
		q.stir()
	case q.wake.IsZero() || j.next.Before(q.wake):
		q.arm(1)
	}
}

func (q *jobQueue) unfile(j *Job) {
	if !j.filed {
		return
	}
	j.filed = false
	q.tree.Delete(j)
	if !j.next.After(q.wake) && !q.stirred.Load() {
		q.arm(1)
	}
}

// nextWake returns the latest deadline, among the first few, that keeps every job before it within its slack.
func (q *jobQueue) nextWake(few int) (wake time.Time) {
	var limit time.Time
	q.tree.Ascend(func(j *Job) bool {
		if !wake.IsZero() && j.next.After(limit) {
			return false
		}
		if own := j.next.Add(j.slack); wake.IsZero() || own.Before(limit) {
			limit = own
		}
		wake = j.next
		few--
		return few > 0
	})
	return wake
}

// arm sets the wake-up. The timer serves the wall clock too: a busy Go scheduler notices it
// sooner than it does a descriptor.
func (q *jobQueue) arm(few int) {
	q.wake = q.nextWake(few)
	poll := q.canStep && !q.watchWall()
	if q.wake.IsZero() {
		q.timer.Stop()
		return
	}
	now := q.now() // after the watch began, so that no step falls between the two
	delay := q.wake.Sub(now)
	if now.Before(q.seen) {
		delay = 0
	} else if poll {
		delay = min(delay, wallPollInterval)
	}
	q.timer.Reset(delay)
}

// watchWall reports whether the kernel will tell of a step.
func (q *jobQueue) watchWall() bool {
	l := q.s.loop
	err := l.engine.WatchWall(q.wake)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		l.engine.Warn(&q.watchFailures, "tickloop: watching the wall clock failed, reading it once a second", slog.Any("error", err))
	}
	return err == nil
}

func (q *jobQueue) warnSaturated() {
	q.s.loop.engine.Warn(&q.saturations, "tickloop: too many triggers are blocked, due jobs are waiting", slog.Int("triggers", maxPlanners))
}

// Waiting reports whether a planner should look at the queue.
func (q *jobQueue) Waiting() bool { return q.stirred.Load() }

// Take begins the plan for one job that needs it.
func (q *jobQueue) Take() (p *jobPlan, ok bool) {
	if !q.stirred.Load() {
		return nil, false
	}
	q.s.mu.Lock()
	defer q.s.mu.Unlock()
	q.stirred.Store(false) // before the clock is read, so that no event is lost
	now := q.now()
	if now.Before(q.seen) {
		q.reconsider(now)
	}
	q.seen = now

	if q.firstIsDue(now) {
		j, _ := q.tree.DeleteMin()
		j.filed = false
		p = j.beginPlan(now, whenDue)
	} else if last := len(q.stale) - 1; last >= 0 {
		p, q.stale[last], q.stale = q.stale[last], nil, q.stale[:last]
	}
	if len(q.stale) > 0 || q.firstIsDue(now) {
		q.stirred.Store(true)
	} else {
		q.stale = nil
		q.arm(longestMerge)
	}
	return p, p != nil
}

// Run completes a plan.
func (q *jobQueue) Run(p *jobPlan, _ bool) (next *jobPlan, ok bool) {
	p.complete()
	return nil, false
}

func (q *jobQueue) firstIsDue(now time.Time) bool {
	j, ok := q.tree.Min()
	return ok && !j.next.After(now)
}

// reconsider answers a backward step. A job may now have an earlier next time.
func (q *jobQueue) reconsider(now time.Time) {
	before := len(q.stale)
	q.tree.Ascend(func(j *Job) bool {
		if j.next.After(now) {
			q.stale = append(q.stale, j.beginPlan(now, afresh))
		}
		return true
	})
	for _, p := range q.stale[before:] {
		q.tree.Delete(p.job)
		p.job.filed = false
	}
}

// close empties the queue in one go.
func (q *jobQueue) close() {
	q.tree.Ascend(func(j *Job) bool {
		j.filed = false
		return true
	})
	q.tree.Clear(false)
	q.stale = nil
	q.arm(1)
}
