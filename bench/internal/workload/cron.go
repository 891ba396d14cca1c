package workload

import (
	"fmt"
	"time"
	_ "time/tzdata" // for machines without a zone database

	"github.com/reugn/go-quartz/quartz"
	"github.com/robfig/cron/v3"

	"github.com/tickloop/tickloop/trigger"
)

// A Spec is one schedule in the dialects of robfig/cron and go-quartz.
type Spec struct{ Cron, Quartz string }

// A Parser turns a spec into something with a Next method.
type Parser func(Spec, *time.Location) (cron.Schedule, error)

// ParseTrigger is trigger.Cron.
func ParseTrigger(spec Spec, loc *time.Location) (cron.Schedule, error) {
	return trigger.Cron(spec.Cron, trigger.In(loc))
}

// ParseDialect is trigger.Parse of text, which must mean what the Spec does.
func ParseDialect(text string) Parser {
	return func(_ Spec, loc *time.Location) (cron.Schedule, error) {
		return trigger.Parse(text, trigger.In(loc), trigger.Hash("bench"))
	}
}

// ParseRobfig is robfig/cron's standard parser.
func ParseRobfig(spec Spec, loc *time.Location) (cron.Schedule, error) {
	s, err := cron.ParseStandard(spec.Cron)
	if err != nil {
		return nil, err
	}
	s.(*cron.SpecSchedule).Location = loc
	return s, nil
}

// ParseQuartz is go-quartz's cron trigger.
func ParseQuartz(spec Spec, loc *time.Location) (cron.Schedule, error) {
	t, err := quartz.NewCronTriggerWithLoc(spec.Quartz, loc)
	return quartzSchedule{t}, err
}

type quartzSchedule struct{ trigger *quartz.CronTrigger }

func (q quartzSchedule) Next(after time.Time) time.Time {
	next, err := q.trigger.NextFireTime(after.UnixNano())
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, next)
}

func newYork() (*time.Location, error) { return time.LoadLocation("America/New_York") }

// CronNext measures Next in New York from random instants in 2025 to 2028, going
// through them for at least span. Every answer must be robfig/cron's.
func CronNext(parse Parser, spec Spec, span time.Duration) Func {
	return func(env Env) (Sample, error) {
		loc, err := newYork()
		if err != nil {
			return nil, err
		}
		schedule, err := parse(spec, loc)
		if err != nil {
			return nil, err
		}
		reference, err := ParseRobfig(spec, loc)
		if err != nil {
			return nil, err
		}
		from := cronInstants(env, loc)
		next := make([]time.Time, len(from))
		s, err := env.measure(func() (calls int, _ error) {
			for start := time.Now(); time.Since(start) < span; calls += len(from) {
				for i, t := range from {
					next[i] = schedule.Next(t)
				}
			}
			return calls, nil
		})
		for i, t := range from {
			if want := reference.Next(t); !next[i].Equal(want) {
				return nil, fmt.Errorf("next after %v is %v, want %v", t, next[i], want)
			}
		}
		return s, err
	}
}

// cronInstants leaves out the hours round a change of clocks, where the libraries' rules differ.
func cronInstants(env Env, loc *time.Location) []time.Time {
	rng, first := env.rand(delayStream), time.Date(2025, 1, 1, 0, 0, 0, 0, loc)
	var instants []time.Time
	for len(instants) < 2048 {
		t := first.Add(between(rng, 0, 4*365*24*time.Hour))
		if t.Add(-2*time.Hour).IsDST() == t.Add(2*time.Hour).IsDST() {
			instants = append(instants, t)
		}
	}
	return instants
}
