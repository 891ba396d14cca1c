package jobs

import (
	"context"
	"time"

	"github.com/tickloop/tickloop/loop/internal/policy"
)

// Func is one run of a job.
type Func func(ctx context.Context) error

// Options describes a job. Start from DefaultOptions. The caller has checked each value.
type Options struct {
	Policy
	Name        string
	Spread      float64
	AfterRun    *func(Event) // a pointer, since loop.JobOption shows a type that must stay comparable
	Since       time.Time
	RunAtStart  bool
	StartPaused bool
}

// Policy says how a job's runs are admitted, limited and retried. A zero limit means none.
type Policy struct {
	Missed       policy.Missed
	Retry        policy.Retry
	Group        *Group
	Timeout      time.Duration
	SpreadMissed time.Duration
	AtOnce       int
	KeepWaiting  int
	MaxRuns      int
	MaxFailures  int
	FixedDelay   bool
}

// settings is what a job keeps of its options. It never changes, so it needs no lock.
type settings struct {
	name     string
	spread   float64
	afterRun *func(Event)
	policy   *Policy
}

// Jobs share the defaults, which keeps them small.
var (
	defaultPolicy   = Policy{AtOnce: 1, Missed: policy.Missed{CatchUp: 1}}
	defaultSettings = settings{policy: &defaultPolicy}
)

// DefaultOptions returns those of a job that was given none.
func DefaultOptions() Options { return Options{Policy: defaultPolicy} }

func (o *Options) settings() *settings {
	p := &defaultPolicy
	if o.Policy != defaultPolicy {
		p = new(Policy)
		*p = o.Policy
	} else if o.Name == "" && o.Spread == 0 && o.AfterRun == nil {
		return &defaultSettings
	}
	return &settings{name: o.Name, spread: o.Spread, afterRun: o.AfterRun, policy: p}
}

// capacity returns how many runs a job may have running or waiting, up to policy.MaxCatchUp.
func (p *Policy) capacity() int {
	return min(min(p.AtOnce, policy.MaxCatchUp)+min(p.KeepWaiting, policy.MaxCatchUp), policy.MaxCatchUp)
}

// resumes returns how many occurrences a new job takes up one by one from a checkpoint that
// was interrupted. With none, they are missed runs like any others.
func (o *Options) resumes() int {
	switch n := o.capacity(); {
	case o.StartPaused:
		return max(n, o.Missed.CatchUp)
	case n > 1:
		return n
	}
	return 0
}
