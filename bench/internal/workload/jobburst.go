package workload

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/trigger"
)

// A JobBurst arranges for n calls of run at one time, and returns the plain timers of the same engine.
type JobBurst func(n int, at time.Time, run func()) (Timers, error)

// StdBurst is n calls of time.AfterFunc.
func StdBurst(n int, at time.Time, run func()) (Timers, error) {
	for range n {
		time.AfterFunc(time.Until(at), run)
	}
	return Std()
}

// LoopBurst is n hourly jobs on a loop with the given options.
func LoopBurst(opts ...loop.Option) JobBurst {
	return func(n int, at time.Time, run func()) (Timers, error) {
		l, err := loop.New(opts...)
		if err != nil {
			return Timers{}, err
		}
		hourly, err := trigger.Every(time.Hour, trigger.Start(at))
		job := asJob(run)
		for i := 0; i < n && err == nil; i++ {
			_, err = l.Schedule(hourly, job)
		}
		return loopTimers(l), err
	}
}

func asJob(run func()) loop.JobFunc {
	return func(context.Context) error {
		run()
		return nil
	}
}

// TimersAfterJobs measures the CPU time per run of n empty jobs that are due together, and
// the lateness of plain timers due in each of the next 100 milliseconds.
func TimersAfterJobs(burst JobBurst, n int, lead time.Duration) Func {
	const plainTimers = 100
	return func(env Env) (Sample, error) {
		var runs atomic.Int64
		allRun := make(chan struct{})
		at := time.Now().Add(env.allow(lead))
		timers, err := burst(n, at, func() {
			if runs.Add(1) == int64(n) {
				close(allRun)
			}
		})
		if err != nil {
			return nil, err
		}
		plain := Crowd{N: plainTimers, Span: plainTimers * time.Millisecond}.arm(timers, at.Add(time.Millisecond))
		runtime.GC()
		if time.Now().After(at) {
			return nil, ErrOverrun
		}
		s, err := env.measure(func() (int, error) {
			defer time.Sleep(settle) // for the work that follows the last run
			return n, errors.Join(await(allRun, time.Until(at)), await(plain.done, 0))
		})
		if err != nil {
			return nil, err
		}
		if got := runs.Load(); got != int64(n) {
			return nil, fmt.Errorf("%d jobs ran %d times", n, got)
		}
		return s, s.addLateness(plain.late)
	}
}
