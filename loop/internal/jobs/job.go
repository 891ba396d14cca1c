package jobs

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// phase is how far a job is from its end. It only moves forward.
type phase uint8

const (
	live     phase = iota
	lastRuns       // MaxRuns has ended it, but the runs that have started may still be retried
	stopped        // it has ended, and nothing more starts
	retired        // and no call is running
)

// Job is a function on a schedule. Its shard's lock guards the fields that are not constant or
// atomic. It fills a size class of 224 bytes: what few jobs need belongs in rareState.
type Job struct {
	shard *shard // constant, like settings
	*settings

	next   time.Time // by clock; zero if there is none; with serial, the key while inQueue
	serial uint64    // constant

	f       Func
	trigger trigger.Trigger // nil once the job has ended
	mark    time.Time       // by clock; see checkpoint.go
	handled time.Time       // the latest wall-clock occurrence dealt with; none up to it repeats
	last    time.Time
	took    time.Duration // by the last run

	work   *work      // nil unless a run is waiting, queued or running
	rare   *rareState // made on first need
	reason error      // why the job ended, or will once its work is done

	older, newer *Job // in the shard's list

	revision atomic.Uint32 // changes with the timetable, which voids an evaluation
	slack    slack         // how late next may be

	phase        phase
	clock        clock
	fixedTimes   bool // as the timetable's
	inQueue      bool
	evaluating   bool
	paused       bool
	counted      bool // in the shard's pending
	holdsName    bool
	startOwed    bool // RunAtStart waits for the first evaluation, or for Resume
	behindSince  bool // the first evaluation will find occurrences that were missed before the job was added
	lastIsSet    bool // last is from Since or a run, not merely when the job was added
	sinceMayLead bool // handled is a Since that jitter, not a step back, may have put ahead of the clock
	hasRun       bool
}

type rareState struct {
	done       chan struct{}
	runs       int       // started; counted only for MaxRuns
	failures   int       // in a row; counted only for MaxFailures
	lastRun    *Event    // nil if last and took say it all
	distrusted time.Time // the latest mark that was not believed
}

func (j *Job) needRare() *rareState {
	if j.rare == nil {
		j.rare = new(rareState)
	}
	return j.rare
}

func (j *Job) queue() *queue { return &j.shard.queues[j.clock] }

func (j *Job) hasNext() bool { return !j.paused && !j.next.IsZero() }

// Name returns the job's name, or "".
func (j *Job) Name() string { return j.name }

func logAttrs(name string) []slog.Attr {
	if name == "" {
		return nil
	}
	return []slog.Attr{slog.String("job", name)}
}

// Next returns when the job is next due, or the zero time.
func (j *Job) Next() time.Time {
	j.shard.lock()
	defer j.shard.unlock()
	switch {
	case !j.hasNext():
		return time.Time{}
	case j.clock == wallClock:
		return j.next
	}
	return j.shard.now().toWall(j.next, j.clock)
}

// Trigger returns what the job follows, or nil if that is a period or the job has ended.
func (j *Job) Trigger() trigger.Trigger {
	j.shard.lock()
	defer j.shard.unlock()
	if j.clock != wallClock {
		return nil
	}
	return j.trigger
}

// Paused reports whether the job is paused.
func (j *Job) Paused() bool {
	j.shard.lock()
	defer j.shard.unlock()
	return j.paused && j.phase == live
}

// Running reports whether the job's function is being called.
func (j *Job) Running() bool {
	j.shard.lock()
	defer j.shard.unlock()
	for r := range j.activeRuns {
		if r.state == running {
			return true
		}
	}
	return false
}

// LastRun returns the event of the call that returned last.
func (j *Job) LastRun() (e Event, ok bool) {
	j.shard.lock()
	defer j.shard.unlock()
	switch {
	case !j.hasRun:
		return Event{}, false
	case j.rare != nil && j.rare.lastRun != nil:
		return *j.rare.lastRun, true
	}
	return Event{Kind: RunFinished, Job: j, Scheduled: j.last, Duration: j.took, Count: 1}, true
}

// Done returns a channel that is closed once the job has ended and no call is running.
func (j *Job) Done() <-chan struct{} {
	j.shard.lock()
	defer j.shard.unlock()
	rare := j.needRare()
	if rare.done == nil {
		rare.done = make(chan struct{})
		if j.phase == retired {
			close(rare.done)
		}
	}
	return rare.done
}

// Err returns nil until the job ends, and then why it did.
func (j *Job) Err() error {
	j.shard.lock()
	defer j.shard.unlock()
	if j.phase == live {
		return nil
	}
	return j.reason
}

// follow replaces the job's timetable with one that was made at now.
func (j *Job) follow(table timetable, now reading) {
	if table.clock == wallClock {
		j.shard.countWallJobs(1) // first, so that the watch stays on
	}
	j.dropTimetable()
	j.clock, j.trigger, j.fixedTimes = table.clock, table.trigger, table.fixedTimes
	j.next, j.mark, j.reason = table.next, table.mark, nil
	if n := len(table.interrupted); n > 0 {
		j.handled = table.interrupted[n-1].due
	}
	if j.next.IsZero() {
		j.reason = ErrFinished
	}
	j.queue().saw(now.on(j.clock))
}

func (j *Job) dropTimetable() {
	j.queue().remove(j)
	if j.trigger != nil && j.clock == wallClock {
		j.shard.countWallJobs(-1)
	}
	j.trigger, j.next, j.evaluating = nil, time.Time{}, false
	j.revision.Add(1)
}

// settle follows every change to a job, and draws the consequences: which runs go to the workers,
// whether the job waits in its queue, and whether it is over.
func (j *Job) settle() {
	j.dispatch()
	q := j.queue()
	if g, ok := j.trigger.(*grid); ok && j.policy.FixedDelay && !j.evaluating {
		if j.work != nil {
			q.remove(j)
			j.next = time.Time{}
		} else if j.next.IsZero() {
			j.mark = q.now()
			j.next = g.afterDelay(j.mark)
		}
	}
	if j.hasNext() && !j.evaluating {
		q.insert(j)
	} else {
		q.remove(j)
	}
	// A queued run is counted as a pending timer, and stands for its job.
	if pending := j.hasNext() && (j.work == nil || j.work.queued == 0); pending != j.counted {
		if j.counted = pending; pending {
			j.shard.pending.Add(1)
		} else {
			j.shard.pending.Add(-1)
		}
	}

	switch {
	case j.reason == nil || j.work != nil || j.phase == retired:
	case j.phase == live:
		j.stop(j.reason)
	default:
		j.retire()
	}
}

// stop ends the job and frees its name. It leaves running calls alone.
func (j *Job) stop(reason error) {
	j.shard.releaseName(j)
	j.end(stopped, reason)
}

// end moves the job on to lastRuns or stopped. The first reason stands.
func (j *Job) end(to phase, reason error) {
	if j.phase >= to {
		return
	}
	if j.phase == live {
		j.reason, j.f = reason, nil
		j.dropTimetable()
	}
	j.phase = to
	j.dropUnstartedRuns()
	j.settle()
}

func (j *Job) retire() {
	j.phase = retired
	j.report(Event{Kind: JobEnded, Err: j.reason})
	j.shard.remove(j)
	if j.rare != nil && j.rare.done != nil {
		close(j.rare.done)
	}
}
