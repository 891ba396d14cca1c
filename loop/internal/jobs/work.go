package jobs

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/policy"
)

// work is the runs of a job that is busy.
type work struct {
	backlog []*run // waiting, in order: for an earlier run to end, or for Resume
	active  []*run // queued or running, or calling AfterRun
	madeUp  int    // how many of backlog make up for missed occurrences
	queued  int    // how many of active are queued
	one     [1]*run

	skips    *skips        // nil unless the job's latest event was a skip
	afterRun chan struct{} // held around AfterRun, if runs can overlap
}

func (j *Job) needWork() *work {
	if j.work == nil {
		j.work = j.shard.spares.work.popOrNew()
		j.work.active = j.work.one[:0]
	}
	return j.work
}

// activeRuns is an iterator.
func (j *Job) activeRuns(yield func(*run) bool) {
	if j.work != nil {
		slices.Values(j.work.active)(yield)
	}
}

// full reports whether one more run would break the job's limit on overlap and find the given
// number of places to wait in taken. Runs that are being made up keep the job busy, but take no
// such place. Runs that a pause holds back do not stand in the way of an extra one.
func (j *Job) full(places int, extra bool) bool {
	w := j.work
	if w == nil {
		return false
	}
	waiting, madeUp := len(w.backlog)-w.madeUp, w.madeUp
	if extra && j.paused {
		waiting, madeUp = 0, 0
		for _, r := range w.backlog {
			if r.extra {
				waiting++
			}
		}
	}
	return waiting-max(j.policy.AtOnce-len(w.active)-madeUp, 0) >= places
}

// admit decides, for each occurrence that has come due, whether it runs, is missed or is skipped.
func (j *Job) admit(v *evaluation) {
	due, missed := v.due, v.missed
	catchingUp := len(due) > 1 || j.behindSince
	if catchingUp && !j.behindSince && j.work != nil {
		// Occurrences that are made up wait their turn, but do not pile up over several stalls.
		excess := max(len(due)-max(j.policy.Missed.CatchUp-j.work.madeUp, 0), 0)
		due, missed = due[excess:], missed+uint64(excess)
	}
	if missed > 0 {
		j.reportMissed(j.shard.now().toWall(v.firstMissed, j.clock), missed)
	}
	if len(due) == 0 {
		return
	}
	if catchingUp {
		j.makeUp(due)
		return
	}
	places := j.policy.KeepWaiting
	if places == 0 && j.work != nil && policy.IsOneShot(j.trigger) {
		places = 1 // it has no later occurrence to stand for it
	}
	if j.full(places, false) {
		j.reportSkipped(j.shard.now().toWall(due[0].due, j.clock))
		return
	}
	r := j.newRun(due[0])
	if j.policy.SpreadMissed > 0 && (missed > 0 || v.now.Sub(r.due()) > missedAfter) {
		r.notBefore = j.spreadStart(r.due())
	}
	j.accept(r)
}

// missedAfter is how late an occurrence must be found for SpreadMissed to take it for a missed one.
const missedAfter = time.Second

// makeUp accepts missed occurrences, whatever else the job has to do.
func (j *Job) makeUp(due []occurrence) {
	notBefore := j.spreadStart(due[0].due)
	for _, o := range due {
		r := j.newRun(o)
		r.madeUp, r.notBefore = true, notBefore
		j.accept(r)
	}
}

// spreadStart returns when to start making up for an occurrence, by the engine's clock. That is
// before the next occurrence, and well within what is left of Grace.
func (j *Job) spreadStart(due time.Time) int64 {
	now, within := j.shard.now(), j.policy.SpreadMissed
	if j.next.After(now.on(j.clock)) {
		within = min(within, j.next.Sub(now.on(j.clock)))
	}
	if grace := j.policy.Missed.Grace; grace > 0 {
		within = min(within, (grace-now.on(j.clock).Sub(due))/2)
	}
	if within <= 0 {
		return 0
	}
	return engine.After(now.elapsed, rand.N(within))
}

func (j *Job) acceptExtra() {
	now := j.queue().now()
	r := j.newRun(occurrence{due: now, own: now})
	r.extra = true
	j.accept(r)
}

func (j *Job) hasRoom() bool { return len(j.work.active) < j.policy.AtOnce }

func (j *Job) accept(r *run) {
	w := j.needWork()
	if len(w.backlog) == 0 && j.hasRoom() && (r.extra || !j.paused) {
		// Its lateness counts from its own time. That of a run kept waiting does not.
		r.enqueue(j.queue().now().Sub(r.due()))
		return
	}
	if w.backlog = append(w.backlog, r); r.madeUp {
		w.madeUp++
	}
}

// dispatch queues the waiting runs that may start, and lets go of the work once it is done.
func (j *Job) dispatch() {
	w := j.work
	if w == nil {
		return
	}
	for j.hasRoom() {
		i := slices.IndexFunc(w.backlog, func(r *run) bool { return r.extra || !j.paused })
		if i < 0 {
			break
		}
		r := w.backlog[i]
		copy(w.backlog[1:], w.backlog[:i])
		if w.backlog[0], w.backlog = nil, w.backlog[1:]; r.madeUp {
			w.madeUp--
		}
		r.enqueue(0)
	}
	if len(w.active)+len(w.backlog) == 0 {
		j.flushSkips()
		j.work = nil
		j.shard.recycleWork(w)
	}
}

// holdQueuedRuns takes the scheduled runs back from the workers' queue, for a pause.
func (j *Job) holdQueuedRuns() {
	for _, r := range slices.Backward(j.queuedRuns()) {
		if !r.extra {
			r.withdraw()
			j.hold(r.successor())
		}
	}
}

// hold puts a run that was active back at the head of the backlog.
func (j *Job) hold(r *run) {
	w := j.work
	at := 0
	for at < len(w.backlog) && w.backlog[at].scheduled.Before(r.scheduled) {
		at++
	}
	if w.backlog = slices.Insert(w.backlog, at, r); r.madeUp {
		w.madeUp++
	}
}

// dropUnstartedRuns is for a job that has ended.
func (j *Job) dropUnstartedRuns() {
	w := j.work
	if w == nil {
		return
	}
	for _, r := range j.queuedRuns() {
		if r.attempt == 1 || j.phase != lastRuns {
			r.withdraw()
			r.abandon()
		}
	}
	for _, r := range w.backlog {
		r.abandon()
	}
	w.backlog, w.madeUp = nil, 0
}

func (j *Job) queuedRuns() (runs []*run) {
	for r := range j.activeRuns {
		if r.state == isQueued {
			runs = append(runs, r)
		}
	}
	return runs
}

func (j *Job) cancelRuns() {
	for r := range j.activeRuns {
		if r.state == running {
			r.ctx.cancel()
		}
	}
}
