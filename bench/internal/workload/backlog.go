package workload

import (
	"time"

	"github.com/tickloop/tickloop/loop"
)

// A Backlog starts work that lasts until the process ends and calls step as it goes. It returns
// the timers that are to be measured beside it.
type Backlog func(step func()) (Timers, error)

// InlineRearming is n inline timers that re-arm for zero.
func InlineRearming(n int, opts ...loop.Option) Backlog {
	return onLoop(opts, func(l *loop.Loop, step func()) error {
		timers := make([]loop.Timer, n)
		for i := range timers {
			timers[i].Init(l, rearming(step), loop.Inline())
			timers[i].Reset(0)
		}
		return nil
	})
}

type rearming func()

func (step rearming) OnTimer(t *loop.Timer) {
	step()
	t.Reset(0)
}

// EagerJobs is n jobs with a period of 1 ns.
func EagerJobs(n int, opts ...loop.Option) Backlog {
	return onLoop(opts, func(l *loop.Loop, step func()) error { return addPeriodic(l, n, time.Nanosecond, step) })
}

// ListedJobs is n hourly jobs, one that runs every millisecond, and a goroutine that lists them without pause.
func ListedJobs(n int, opts ...loop.Option) Backlog {
	return onLoop(opts, func(l *loop.Loop, step func()) error {
		if err := addPeriodic(l, n, time.Hour, func() {}); err != nil {
			return err
		}
		go func() {
			for len(l.Jobs()) >= n {
			}
			panic("Jobs left out some jobs")
		}()
		return addPeriodic(l, 1, time.Millisecond, step)
	})
}

// WithStd is b, with the standard library's timers measured beside it.
func (b Backlog) WithStd() Backlog {
	return func(step func()) (Timers, error) {
		if _, err := b(step); err != nil {
			return Timers{}, err
		}
		return Std()
	}
}

func onLoop(opts []loop.Option, start func(l *loop.Loop, step func()) error) Backlog {
	return func(step func()) (Timers, error) {
		l, err := loop.New(opts...)
		if err != nil {
			return Timers{}, err
		}
		return loopTimers(l), start(l, step)
	}
}

func addPeriodic(l *loop.Loop, n int, period time.Duration, run func()) (err error) {
	job := asJob(run)
	for i := 0; i < n && err == nil; i++ {
		_, err = l.Every(period, job)
	}
	return err
}

// A Probe arms a timer that calls fire, and returns how long from now it is due.
type Probe func(timers Timers, fire func()) time.Duration

// Lone is a timer of 1 ms.
func Lone(timers Timers, fire func()) time.Duration {
	timers.afterFunc(time.Millisecond, fire)
	return time.Millisecond
}

// BehindBlocked is a timer due 100 µs after a callback that blocks until it has fired.
func BehindBlocked(timers Timers, fire func()) time.Duration {
	const delay = time.Millisecond + 100*time.Microsecond
	fired := make(chan struct{})
	timers.afterFunc(time.Millisecond, func() { <-fired })
	timers.afterFunc(delay, func() {
		fire()
		close(fired)
	})
	return delay
}

// LatenessBeside measures one probe after another for span, at callback entry, beside a backlog.
func LatenessBeside(backlog Backlog, probe Probe, span time.Duration) Func {
	return func(env Env) (Sample, error) {
		p := new(progress)
		timers, err := backlog(func() { p.steps.Add(1) })
		if err != nil {
			return nil, err
		}
		checkBacklog := p.watch()
		var late []time.Duration
		s, err := env.measure(func() (int, error) {
			for start := time.Now(); time.Since(start) < span; {
				var entered time.Time
				fired, armed := make(chan struct{}), time.Now()
				delay := probe(timers, func() {
					entered = time.Now()
					close(fired)
				})
				if err := await(fired, delay); err != nil {
					return 0, err
				}
				late = append(late, entered.Sub(armed)-delay)
			}
			return len(late), checkBacklog()
		})
		if err != nil {
			return nil, err
		}
		return s, s.addLateness(late)
	}
}
