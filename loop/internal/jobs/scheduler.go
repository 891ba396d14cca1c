// Package jobs runs functions on schedules. It is a client of the engine, and package loop
// documents what its exported methods promise.
//
// One occurrence of a job goes through these files:
//
//	queue.go       the job waits in its shard's queue, whose timer fires on the reactor
//	evaluator.go   the reactor notifies an evaluator, which takes the job from the queue
//	evaluation.go  the evaluator asks the trigger what is due and what is next, with no lock held
//	work.go        the job's policies make the occurrence a run, a skip or a miss
//	run.go         a worker calls the job's function
//
// Evaluators are not workers, so occurrences are skipped and counted even while every worker is busy.
//
// A job belongs to one shard for life, and that shard's lock guards it. The lock is held for one
// job or one short batch, never around a user's code, and never by the reactor. The locks of a
// group, the event queue, the wall watch and the engine's timers may be taken under it.
package jobs

import (
	"errors"
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// Package loop exports and documents these.
var (
	ErrStop     = jobstate.ErrStop
	ErrFinished = jobstate.ErrFinished
	ErrBusy     = jobstate.ErrBusy
)

// Config is what a scheduler needs from the package that makes it public.
type Config struct {
	ErrClosed  error                     // what calls return, and jobs end with, once the engine refuses
	PanicError func(*engine.Panic) error // makes a panic the error that users see
	Observe    func(Event)               // may be nil

	PollInBubble bool // for tests whose wall clock can be stepped in a synctest bubble
}

// Scheduler holds the jobs of one engine.
type Scheduler struct {
	config Config
	engine *engine.Engine
	runs   engine.Kind[run]
	shards []shard

	// There is one set of evaluators for each clock, so that blocked triggers never delay Every.
	wall, elapsed evaluators
	watch         wallWatch
	origin        atomic.Pointer[time.Time] // see reading.origin
	events        eventQueue

	lastSerial atomic.Uint64
	falseMarks engine.Throttle
}

// New returns a scheduler on an engine that has not been started.
func New(e *engine.Engine, c Config) *Scheduler {
	s := &Scheduler{config: c, engine: e, shards: make([]shard, e.Shards())}
	s.runs = engine.NewKind(e, engine.Behavior[run]{Fire: (*run).fire, Name: (*run).describe})
	base := e.Base()
	s.origin.Store(&base)
	s.wall.init(s, wallClock)
	s.elapsed.init(s, elapsedClock)
	s.watch.init(s)
	s.events.init(s)
	queues := engine.NewKind(e, engine.Behavior[queue]{Fire: (*queue).fire})
	for i := range s.shards {
		sh := &s.shards[i]
		sh.scheduler, sh.number = s, i
		for _, ev := range [...]*evaluators{&s.wall, &s.elapsed} {
			q := &sh.queues[ev.clock]
			q.shard, q.evaluators = sh, ev
			queues.BindShard(q, e.Internal, i)
		}
	}
	return s
}

// Schedule adds a job that follows t by the wall clock.
func (s *Scheduler) Schedule(t trigger.Trigger, f Func, o *Options) (*Job, error) {
	j, err := s.newJob(f, o)
	if err != nil {
		return nil, err
	}
	now := s.read()
	since := j.believedSince(o.Since, now.wall, 0)
	table, err := j.byTrigger(t, now.wall, start{since: since, resumes: o.resumes()})
	if err != nil {
		return nil, err
	}
	j.handled, j.sinceMayLead = since.Round(0), !table.fixedTimes
	return j.add(table, now, since, o)
}

// Every adds a job that runs every period of elapsed time.
func (s *Scheduler) Every(period time.Duration, f Func, o *Options) (*Job, error) {
	now := s.read()
	j, err := s.newJob(f, o)
	if err != nil {
		return nil, err
	}
	since := j.believedSince(o.Since, now.wall, reachOf(period, o.Spread))
	return j.add(byPeriod(period, o.Spread, now, since), now, since, o)
}

// newJob returns a job that has no timetable and is not yet in its shard.
func (s *Scheduler) newJob(f Func, o *Options) (*Job, error) {
	switch {
	case s.engine.Refusing():
		return nil, s.config.ErrClosed
	case f == nil:
		return nil, errors.New("loop: nil JobFunc")
	}
	j := &Job{settings: o.settings(), serial: s.lastSerial.Add(1), f: f}
	if j.shard = s.shardAt(j.serial / jobsPerTurn); o.Name != "" {
		j.shard = s.shardOfName(o.Name)
	}
	return j, nil
}

// jobsPerTurn unnamed jobs in a row go to one shard. They are neighbours in memory, so jobs that
// are due together are read in order, and two processors seldom write to one cache line.
const jobsPerTurn = 16

var hashSeed = maphash.MakeSeed()

func (s *Scheduler) shardAt(n uint64) *shard { return &s.shards[n&uint64(len(s.shards)-1)] }

// shardOfName places a named job by its name, so that names need no index or lock of their own.
func (s *Scheduler) shardOfName(name string) *shard { return s.shardAt(maphash.String(hashSeed, name)) }

// add puts a new job in its shard. Its timetable was made at now.
func (j *Job) add(table timetable, now reading, since time.Time, o *Options) (*Job, error) {
	if j.last = since; since.IsZero() {
		j.last = now.toWall(now.on(table.clock), table.clock)
	}
	// Every does not wait for a Since in the future, so its first run replaces that.
	j.lastIsSet = !since.IsZero() && (table.clock == wallClock || !since.After(now.wall))
	isDue := len(table.interrupted) > 0 || !table.next.After(now.on(table.clock))
	j.paused, j.startOwed = o.StartPaused, o.RunAtStart && (isDue || o.StartPaused)
	j.behindSince = !since.IsZero() && !table.next.After(now.on(table.clock))

	sh := j.shard
	sh.lock()
	defer sh.unlock()
	if sh.scheduler.engine.Refusing() {
		return nil, sh.scheduler.config.ErrClosed
	}
	if !sh.add(j) {
		return nil, fmt.Errorf("loop: the job name %q is in use", j.name)
	}
	j.follow(table, now)
	if len(table.interrupted) > 0 {
		j.makeUp(table.interrupted)
		j.startOwed = false
	} else if o.RunAtStart && !j.startOwed {
		j.acceptExtra()
	}
	j.settle()
	return j, nil
}

// Close ends every job. It is for Engine.Refuse. Running calls keep their contexts.
func (s *Scheduler) Close() {
	s.events.close()
	for i := range s.shards {
		s.shards[i].close()
	}
	s.each(func(j *Job) { j.stop(s.config.ErrClosed) }, func() {})
}

// CancelRuns cancels the contexts of the calls that still run after Close. They do not derive from
// the engine's context, whose lock every run would otherwise take twice.
func (s *Scheduler) CancelRuns() { s.each((*Job).cancelRuns, func() {}) }

// Stats is the jobs' part of loop.Stats, beyond what the engine counts of their runs.
type Stats struct {
	Pending, Queued             int
	Skipped, Missed, LostEvents uint64
}

// Stats gathers the figures a shard at a time.
func (s *Scheduler) Stats() Stats {
	stats := Stats{LostEvents: s.events.lost.Load()}
	for i := range s.shards {
		sh := &s.shards[i]
		waiting := int(sh.waitingForGroups.Load())
		stats.Pending += int(sh.pending.Load()) + waiting
		stats.Queued += waiting
		stats.Skipped += sh.skipped.Load()
		stats.Missed += sh.missed.Load()
	}
	return stats
}
