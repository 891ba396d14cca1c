package jobs

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/btree"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
	"github.com/tickloop/tickloop/trigger"
)

// Func is one run of a job.
type Func func(ctx context.Context) error

// Options describes a job. The zero value is the default. The caller has checked each value.
type Options struct {
	Limits
	Name        string
	Spread      float64
	AfterRun    func(*Job, Event)
	Since       time.Time
	RunAtStart  bool
	StartPaused bool
}

// Limits says how a job's runs are admitted, limited and retried.
type Limits struct {
	jobstate.Policy
	Group   *Group
	Timeout time.Duration
}

// settings is what a job keeps of its options. It never changes, so it needs no lock.
type settings struct {
	name     string
	spread   float64
	afterRun func(*Job, Event)
	limits   *Limits
}

// Jobs share the defaults, which keeps them small.
var defaultSettings = settings{limits: new(Limits)}

func (o *Options) settings() *settings {
	limits := defaultSettings.limits
	if o.Limits != *limits {
		limits = new(Limits)
		*limits = o.Limits
	} else if o.Name == "" && o.Spread == 0 && o.AfterRun == nil {
		return &defaultSettings
	}
	return &settings{name: o.Name, spread: o.Spread, afterRun: o.AfterRun, limits: limits}
}

// logAttrs names the job in the log, if it has a name.
func (s *settings) logAttrs(more ...slog.Attr) []slog.Attr {
	if s.name == "" {
		return more
	}
	return append([]slog.Attr{slog.String("job", s.name)}, more...)
}

// Job is a function on a schedule. Its shard's lock guards the fields that are not constant or
// atomic. It fills a size class of 224 bytes: what few jobs need belongs in rareState.
type Job struct {
	shard *shard // constant, like settings and serial
	*settings
	serial uint64

	state   jobstate.State
	f       Func            // nil once nothing more can start
	trigger trigger.Trigger // nil once the job has ended
	last    time.Time       // for Last
	took    time.Duration   // by the last call

	work *work      // nil unless the job is busy
	rare *rareState // made on first need

	older, newer *Job // in the shard's list

	revision atomic.Uint32 // changes with the trigger, which voids an evaluation
	slack    slack         // how late the queue may find the job

	inQueue     bool
	evaluating  bool
	followsWall bool // it is counted in the shard's wallJobs
	pending     bool // it is counted in the shard's pending
	holdsName   bool
	lastIsSet   bool // last is from Since or a run, not merely when the job was added
	hasRun      bool
	retired     bool // it has ended, and no call is running
}

func (j *Job) dueAt() time.Time { return j.state.Next }
func (j *Job) mayBeLate() slack { return j.slack }

type rareState struct {
	reason      error // why the job ended, or will when its work is done; nil means ErrFinished
	done        chan struct{}
	lastRun     *Event // nil if last and took say it all
	lastFailure *failure
}

// failure is a job's latest failed call.
type failure struct {
	err     error
	ended   time.Time
	failing bool // the latest occurrence that is over has failed
}

func (j *Job) needRare() *rareState {
	if j.rare == nil {
		j.rare = new(rareState)
	}
	return j.rare
}

// work is what a job needs only while it is busy.
type work struct {
	runs   jobstate.Work
	calls  []*call // one for each active run
	queued int     // how many of calls have not started

	skips    *Event        // those not yet reported; nil unless the job's latest event was a skip
	afterRun chan struct{} // held around AfterRun, if runs can overlap

	oneRun  [1]jobstate.Run // most jobs have no more, and so allocate nothing else
	oneCall [1]*call
}

// call is one attempt of a run: a timer that the engine's workers fire.
type call struct {
	timer engine.Timer
	named atomic.Pointer[settings] // for describe, which the engine calls without the shard's lock

	job     *Job
	run     jobstate.RunID
	queued  bool // a callback of the timer does nothing unless this is set
	seat    *seatRequest
	ctx     *runContext // set while the function is being called
	started int64       // by the engine's clock
}

// shard is a share of the jobs. mu guards its queues, its jobs and their calls, and those of its
// fields that are neither constant nor atomic.
type shard struct {
	host   *host // constant, like number
	number int

	mu      sync.Mutex
	machine jobstate.Machine // for the job that is being edited
	reading jobstate.Now     // see now
	hasNow  bool             // reading is from this hold of the lock
	filedAt time.Time        // the next time with which that job is in its queue
	closed  bool

	wall, steady queue[*Job]
	newest       *Job                // heads the list of the jobs that have not retired
	named        *btree.BTreeG[*Job] // made on first use; unlike a map, it shrinks
	wallJobs     int                 // those that follow the wall clock
	evaluations  int                 // in progress; once closed, each is a Hold on the engine

	// Used calls and work are kept while more jobs are due. Allocating them anew would make a burst
	// of jobs start the collector, which then costs as much as the runs do.
	spareCalls []*call
	spareWork  []*work

	pending, waitingForGroups       atomic.Int64
	runs, failures, skipped, missed atomic.Uint64

	_ [64]byte // keeps the next shard's lock off this one's cache lines
}

// Config is what a scheduler needs from the package that makes it public.
type Config struct {
	ErrClosed  error                     // what calls return, and jobs end with, once the engine refuses
	PanicError func(*engine.Panic) error // makes a panic the error that users see
	Observe    func(*Job, Event)         // may be nil

	PollInBubble bool // for tests whose wall clock can be stepped in a synctest bubble
}

// host is what the shards of a scheduler share.
type host struct {
	config      Config
	engine      *engine.Engine
	calls       engine.Kind[call]
	clock       clock
	watch       wallWatch
	events      eventQueue[*Job]
	wrongClocks engine.Throttle
}
