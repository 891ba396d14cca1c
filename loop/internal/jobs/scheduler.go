// Package jobs runs jobs in memory. Package jobstate decides what each job does next; this package
// drives it with shards, timers and workers. Package loop documents what the exported methods promise.
//
// One occurrence of a job goes through these files:
//
//	queue.go      the job waits in its shard's queue, whose timer fires on the reactor
//	evaluator.go  an evaluator takes the job from the queue, and asks its trigger with no lock held
//	edit.go       the state machine makes the occurrence a run, a skip or a miss
//	call.go       a worker calls the job's function
//
// Evaluators are not workers, so occurrences are skipped and counted even while every worker is busy.
//
// A job belongs to one shard for life, and that shard's lock guards it. The lock is held for one
// job or one short batch, never around a user's code, and never by the reactor. The locks of a
// group, the event queue, the wall watch and the engine's timers may be taken under it.
//
// Each file uses only those before it: clock, context, observer, queue, group, wallwatch; job (the
// shared types), shard, edit, status, call, evaluator, control, scheduler, list.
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

// Scheduler holds the jobs of one engine.
type Scheduler struct {
	host
	shards []shard
	// There is one set of evaluators for each clock, so that blocked triggers never delay Every.
	wall, steady evaluators
	lastSerial   atomic.Uint64
}

// New returns a scheduler on an engine that has not been started.
func New(e *engine.Engine, c Config) *Scheduler {
	s := &Scheduler{host: host{config: c, engine: e}, shards: make([]shard, e.Shards())}
	s.calls = engine.NewKind(e, engine.Behavior[call]{Fire: (*call).fire, Name: (*call).describe})
	s.clock.init(e)
	s.wall.init(e, s.shards, false)
	s.steady.init(e, s.shards, true)
	s.watch.init(e, &s.wall.due, c.PollInBubble)
	s.events.init(e, c.Observe)
	queues := engine.NewKind(e, engine.Behavior[queue[*Job]]{Fire: (*queue[*Job]).fire})
	for i := range s.shards {
		sh := &s.shards[i]
		sh.host, sh.number, sh.machine.Now = &s.host, i, sh.now
		for _, ev := range [...]*evaluators{&s.wall, &s.steady} {
			q := sh.queue(ev.steady)
			q.due, q.bit, q.shards = &ev.due, sh.bit(), len(s.shards)
			q.now = func() time.Time { return sh.now().On(ev.steady) }
			queues.BindShard(q, e.Internal, i)
		}
	}
	return s
}

// WallEvent makes the jobs that follow the wall clock notice a step. It does not block.
func (s *Scheduler) WallEvent() { s.watch.event() }

// Schedule adds a job that follows t by the wall clock.
func (s *Scheduler) Schedule(t trigger.Trigger, f Func, o *Options) (*Job, error) {
	var l jobstate.Look
	j, err := s.newJob(f, o, &l)
	if err != nil {
		return nil, err
	}
	if err := j.askNewTrigger(t, &l, func() error { return l.Start(t, o.Since) }); err != nil {
		return nil, err
	}
	return j.add(&l, o)
}

// Every adds a job that runs every period of elapsed time.
func (s *Scheduler) Every(period time.Duration, f Func, o *Options) (*Job, error) {
	var l jobstate.Look
	j, err := s.newJob(f, o, &l)
	if err != nil {
		return nil, err
	}
	l.StartEvery(period, o.Spread, o.Since)
	j.warnOfWrongClock(&l)
	return j.add(&l, o)
}

// newJob returns a job that has no trigger and is not yet in its shard, and begins its first look.
func (s *Scheduler) newJob(f Func, o *Options, l *jobstate.Look) (*Job, error) {
	switch {
	case s.engine.Refusing():
		return nil, s.config.ErrClosed
	case f == nil:
		return nil, errors.New("loop: nil JobFunc")
	}
	j := &Job{settings: o.settings(), serial: s.lastSerial.Add(1), f: f, state: jobstate.State{Paused: o.StartPaused}}
	if o.Name == "" {
		j.shard = s.shardAt(j.serial / jobsPerTurn)
	} else {
		j.shard = s.shardOfName(o.Name)
	}
	var now jobstate.Now
	s.clock.read(&now)
	l.Begin(&j.state, &j.limits.Policy, nil, &now)
	return j, nil
}

// jobsPerTurn unnamed jobs in a row go to one shard. They are neighbours in memory, so jobs that
// are due together are read in order, and two processors seldom write to one cache line.
const jobsPerTurn = 16

var hashSeed = maphash.MakeSeed()

func (s *Scheduler) shardAt(n uint64) *shard { return &s.shards[n&uint64(len(s.shards)-1)] }

// shardOfName places a named job by its name, so that names need no index or lock of their own.
func (s *Scheduler) shardOfName(name string) *shard { return s.shardAt(maphash.String(hashSeed, name)) }

// add puts a new job in its shard, with the trigger that l has found.
func (j *Job) add(l *jobstate.Look, o *Options) (*Job, error) {
	sh := j.shard
	sh.lock()
	defer sh.unlock()
	if sh.host.engine.Refusing() {
		return nil, sh.host.config.ErrClosed
	}
	if !sh.add(j) {
		return nil, fmt.Errorf("loop: the job name %q is in use", j.name)
	}
	m := j.edit()
	j.apply(m, l)
	j.last = l.WallNow()
	if !o.Since.IsZero() && !o.Since.Equal(l.Ahead) {
		// Every does not wait for a Since in the future, so its first run replaces that.
		j.last, j.lastIsSet = o.Since, !m.Steady || !o.Since.After(m.Now().Wall)
	}
	if o.RunAtStart {
		j.needWork()
		m.RunAtStart()
	}
	j.commit()
	return j, nil
}

// Stats is the jobs' part of loop.Stats, beyond what the engine counts of their calls.
type Stats struct {
	Pending, Queued                             int
	Runs, Failures, Skipped, Missed, LostEvents uint64
}

// Stats gathers the figures a shard at a time.
func (s *Scheduler) Stats() Stats {
	stats := Stats{LostEvents: s.events.lost.Load()}
	for i := range s.shards {
		sh := &s.shards[i]
		waiting := int(sh.waitingForGroups.Load())
		stats.Pending += int(sh.pending.Load()) + waiting
		stats.Queued += waiting
		stats.Failures += sh.failures.Load() // before Runs, so that it is never more
		stats.Runs += sh.runs.Load()
		stats.Skipped += sh.skipped.Load()
		stats.Missed += sh.missed.Load()
	}
	return stats
}
