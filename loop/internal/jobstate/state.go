// Package jobstate decides what a job does next, for jobs in memory and for stored ones. It takes
// no lock, reads no clock, starts no goroutine and does no I/O.
//
// A driver puts a job's [State], its [Policy] and the time into a [Machine], and calls the method
// for an event. The machine changes the state in place, and lists the [Action]s to carry out.
//
// A job is in one of three phases, and may be paused in the first:
//
//	Live      it follows its trigger; with no next time and no run, it is finished
//	LastRuns  MaxRuns was reached; the runs that have started may still be retried
//	Stopped   by ErrStop, MaxFailures or the driver; only a new trigger makes it Live again
//
// An occurrence that comes due is missed, is skipped, or becomes a run. A run is in one of four stages:
//
//	Waiting   behind another run, or held by a pause      -> Queued
//	Queued    may start, from its NotBefore time          -> Running; Waiting by a pause; gone if too late
//	Running   the job's function is being called          -> Returned
//	Returned  the result is in, and the job is still busy -> gone; Queued or Waiting for another attempt
//
// Three terms recur. A look is one consultation of the job's trigger: see [Look]. A mark is a time
// that, given to loop.Since, leads to the occurrences after it: see restart.go. A span is a stretch
// of wall-clock time whose occurrences the job has run or skipped: see [Schedule].
package jobstate

import "time"

// Phase is how far a job is from its end.
type Phase uint8

// The phases. Their values are stored.
const (
	Live Phase = iota
	LastRuns
	Stopped
)

// Stage is how far a run has come.
type Stage uint8

// The stages. Their values are stored.
const (
	Waiting Stage = iota
	Queued
	Running
	Returned
)

// State is all that a job must remember. Its JSON is a stored format, and leaves out what only jobs
// in memory use. The zero State has no schedule yet. What few jobs need is behind a pointer, so that
// an idle job is small.
type State struct {
	Schedule
	Work   *Work `json:"work,omitzero"` // may be nil while the job has no run
	counts *counts

	Phase  Phase `json:"phase,omitzero"`
	Paused bool  `json:"paused,omitzero"`
	OneOff bool  `json:"one_off,omitzero"` // the trigger is a trigger.At
	Broken bool  `json:"broken,omitzero"`  // the trigger failed, and is not asked again
	Steady bool  `json:"-"`                // the schedule is a period, and its times are by Now.Steady

	// A job is dormant if its trigger ran out only because the clock jumped forward. Next is then not
	// an occurrence. It is when the job ends, unless the clock has been set back by then.
	dormant   bool
	behind    bool // the next look takes even a single due occurrence for a missed one
	startOwed bool // RunAtStart waits for the first look
}

// counts is kept only under MaxRuns or MaxFailures.
type counts struct{ started, failuresInARow int }

// Work is a job's runs. A driver may supply an empty one, to reuse its memory.
type Work struct {
	Active  []Run `json:"active,omitempty"`  // queued, running or returned; at most Policy.AtOnce
	Waiting []Run `json:"waiting,omitempty"` // in the order in which they will start
	LastID  RunID `json:"last_id,omitzero"`
}

// IsZero reports whether there is no run. w may be nil.
func (w *Work) IsZero() bool { return w == nil || len(w.Active)+len(w.Waiting) == 0 }

// RunID tells apart the runs that one job has at one time.
type RunID uint32

// Run is the work of one occurrence, through all its attempts.
type Run struct {
	Scheduled time.Time     `json:"scheduled"`           // by the wall clock, jitter included
	Moved     time.Duration `json:"moved,omitzero"`      // how far jitter or spread moved Scheduled
	NotBefore time.Time     `json:"not_before,omitzero"` // by Now.Steady; zero if it need not wait
	Wait      time.Duration `json:"wait,omitzero"`       // the length of the wait that ends at NotBefore

	Attempt  int `json:"attempt,omitzero"`  // how many calls were started
	Failures int `json:"failures,omitzero"` // how many of them failed
	Lost     int `json:"lost,omitzero"`     // how many of the latest ones died with their process

	ID       RunID `json:"id"`
	Stage    Stage `json:"stage,omitzero"`
	Manual   bool  `json:"manual,omitzero"`   // from RunNow or Rerun: neither a pause nor Grace stops it
	MadeUp   bool  `json:"made_up,omitzero"`  // for a missed occurrence: CatchUp limits these, not KeepWaiting
	Replaced bool  `json:"replaced,omitzero"` // the job was redefined since, so its result cannot end the job
	Final    bool  `json:"final,omitzero"`    // the running call is its last, whatever the result

	again     bool      // it has Returned, and wants another attempt
	completed bool      // it has Returned, and a restart need not repeat it
	steadyDue time.Time // Scheduled by Now.Steady, for a period's run
	restart   restartPoint
}

// Info returns what the run's latest call can learn from its context.
func (r *Run) Info() Info { return Info{Scheduled: r.Scheduled, Moved: r.Moved, Attempt: r.Attempt} }

// MaxLost is how many attempts in a row may die with their process before the run is given up.
const MaxLost = 5

// Suspect reports whether the run may be what kills its process. A driver keeps suspects apart, so
// that one which only died beside another is not given up with it.
func (r *Run) Suspect() bool { return r.Lost >= 2 }

// lateness returns how long ago the run was due.
func (r *Run) lateness(now *Now) time.Duration {
	if r.steadyDue.IsZero() {
		return now.Wall.Sub(r.Scheduled)
	}
	return now.Steady.Sub(r.steadyDue)
}

// Busy reports whether the job has a run, in any stage.
func (s *State) Busy() bool { return !s.Work.IsZero() }

// Finished reports whether nothing is running or left to run.
func (s *State) Finished() bool { return s.Next.IsZero() && !s.Busy() }

// LookAt returns when the driver must next look at the trigger, or the zero time. The time is by
// Now.Steady if the job is Steady, and otherwise by Now.Wall.
func (s *State) LookAt() time.Time {
	if s.Paused {
		return time.Time{}
	}
	return s.Next
}

func (s *State) isDue(by time.Time) bool { return !s.LookAt().IsZero() && !s.Next.After(by) }

// NextOccurrence returns when the job is next due by the wall clock, or the zero time.
func (s *State) NextOccurrence(now *Now) time.Time {
	if s.dormant || s.LookAt().IsZero() {
		return time.Time{}
	}
	return now.toWall(s.Next, s.Steady)
}

// OldestScheduled returns the time of the earliest run that the schedule gave, or else now.
func (s *State) OldestScheduled(now *Now) time.Time {
	oldest := now.Wall
	s.eachRun(func(r *Run) {
		if !r.Manual {
			oldest = earlier(oldest, r.Scheduled.Round(0))
		}
	})
	return oldest
}

// NextAttempt reports whether a run waits for another attempt, and when the first such wait ends.
func (s *State) NextAttempt(now *Now) (at time.Time, waits bool) {
	s.eachRun(func(r *Run) {
		if r.Attempt > 0 && r.Stage < Running && (!waits || r.NotBefore.Before(at)) {
			at, waits = r.NotBefore, true
		}
	})
	if !waits {
		return time.Time{}, false
	}
	return now.Wall.Add(at.Sub(now.Steady)), true
}

func (s *State) eachRun(f func(*Run)) {
	for _, runs := range [...][]Run{s.Active(), s.Waiting()} {
		for i := range runs {
			f(&runs[i])
		}
	}
}

// Active returns the runs that are queued, running or returned.
func (s *State) Active() []Run {
	if s.Work == nil {
		return nil
	}
	return s.Work.Active
}

// Waiting returns the runs that are behind another, or held by a pause.
func (s *State) Waiting() []Run {
	if s.Work == nil {
		return nil
	}
	return s.Work.Waiting
}

// Run returns an active run, or nil. The pointer is valid until the next event.
func (s *State) Run(id RunID) *Run {
	active := s.Active()
	for i := range active {
		if active[i].ID == id {
			return &active[i]
		}
	}
	return nil
}
